"""Minimise the penalized quadratic model exactly, by an active-set method.

With the active columns and their signs fixed, the minimum is one linear solve. Step towards it
until a coefficient reaches zero or a limit, drop that column and solve again; then admit the
columns that the model wants. Ill-conditioning, which stalls coordinate descent, costs nothing here.
"""

import numpy as np

from survsel.glm._compiled.kernel import Floats, formula, routine
from survsel.glm._compiled.vectors import dot_rows, padded
from survsel.glm.penalty import Penalty, is_free, violation
from survsel.glm.solver import cholesky
from survsel.glm.solver.quadratic import Quadratic, give_up_loan
from survsel.glm.solver.state import SolverState

_MAX_ROUNDS = 50
#: Columns that stay in, and nearer than this to being collinear, need their own Hessian.
_LOAN_PIVOT = 1e-3


@routine
def minimise_exactly(
    solver: SolverState, beta: Floats, gradient: Floats, lam: float, floor: float, rank: int
) -> None:
    """Move `beta` to the minimum of the model, and the loss's `gradient` as the model has it.

    `rank` is the most that the model's Hessian can have.
    """
    penalty, model, status = solver.penalty, solver.model, solver.model.status
    _minimise(solver, beta, gradient, lam, floor, rank)
    if status.borrowed and cholesky.least_pivot(model.factor, status.n_active) < _LOAN_PIVOT:
        give_up_loan(solver.z, solver.loss, model)
        _minimise(solver, beta, gradient, lam, floor, rank)
    start, x, slope = model.start, model.x, model.slope
    for s in range(status.n_slots):
        j = np.uint64(model.columns[s])
        ridge = penalty.l2[j] * (lam * start[s] + status.ridge_lambda * (x[s] - start[s]))
        beta[j], gradient[j] = x[s], slope[s] - ridge


@routine
def _minimise(
    solver: SolverState, beta: Floats, gradient: Floats, lam: float, floor: float, rank: int
) -> None:
    """From `beta`, leaving the minimum in the model's `x` and `slope`."""
    penalty, model = solver.penalty, solver.model
    status, columns = model.status, model.columns[: model.status.n_slots]
    start, x, slope = model.start, model.x, model.slope
    for s in range(columns.size):
        j = np.uint64(columns[s])
        start[s] = x[s] = beta[j]
        model.start_slope[s] = slope[s] = gradient[j] + lam * penalty.l2[j] * beta[j]
        _take_side(penalty, model, np.uint64(s), j, lam, beta[j] > 0)
    for row in range(status.n_active - 1, -1, -1):
        slot = np.uint64(model.active[row])
        if not model.low[slot] < x[slot] < model.high[slot]:
            _drop(model, row)

    inactive = _list_inactive(model)
    for attempt in range(_MAX_ROUNDS):
        factored = status.n_active
        # Many columns want in only until those that are in have moved.
        bar = 0.25 * solver.rules.tol if attempt else np.inf
        _admit(penalty, model, inactive, lam, bar, floor, max(rank, factored + 2))
        if attempt and status.n_active == factored:
            break
        _update_factor(penalty, model, factored, lam)
        while not _step(model):
            pass
        inactive = _list_inactive(model)
        _update_slopes(penalty, model, inactive)


@formula
def _take_side(penalty: Penalty, model: Quadratic, s: int, j: int, lam: float, up: bool) -> None:
    """Keep slot s to one side of 0, where the penalty is smooth."""
    l1 = lam * penalty.l1[j]
    lower, upper = penalty.lower[j], penalty.upper[j]
    model.lasso_slope[s] = l1 if up else -l1
    model.low[s] = 0.0 if up & (l1 > 0) else lower
    model.high[s] = 0.0 if (not up) & (l1 > 0) else upper


@routine
def _list_inactive(model: Quadratic) -> int:
    inactive = 0
    for s in range(model.status.n_slots):
        model.listed[np.uint64(inactive)] = s
        inactive += model.factor_row[s] < 0
    return inactive


@routine
def _admit(
    penalty: Penalty,
    model: Quadratic,
    inactive: int,
    lam: float,
    tol: float,
    floor: float,
    most: int,
) -> None:
    """Make active the slots that are off 0 and, up to `most` in all, those violated by `tol`.

    Past the Hessian's rank a column can only replace another, and many at once spoil the factor.
    """
    x, slope = model.x, model.slope
    for q in range(inactive):
        s, active = np.uint64(model.listed[q]), model.status.n_active
        j = np.uint64(model.columns[s])
        gap = violation(x[s], slope[s], lam * penalty.l1[j], penalty.lower[j], penalty.upper[j])
        wanted = active < most and gap > tol * max(lam * penalty.solver_unit[j], floor)
        if wanted or is_free(penalty, j, x[s]):
            _take_side(penalty, model, s, j, lam, (x[s] if x[s] != 0 else -slope[s]) > 0)
            model.active[active], model.factor_row[s], model.status.n_active = s, active, active + 1


@routine
def _update_slopes(penalty: Penalty, model: Quadratic, inactive: int) -> None:
    """Of the inactive slots. `_step` knows those of the active ones."""
    x, start, moved, used = model.x, model.start, model.moved[0], model.status.n_slots
    changes, stop = model.slope_change, padded(used)
    for q in range(stop):
        moved[q], changes[q] = x[q] - start[q] if q < used else 0.0, 0.0
    dot_rows(
        changes, model.hessian, model.listed[:inactive], model.moved, model.arange[:1], (0, stop)
    )
    for q in range(inactive):
        s = np.uint64(model.listed[q])
        ridge = model.status.ridge_lambda * penalty.l2[np.uint64(model.columns[s])] * moved[s]
        model.slope[s] = model.start_slope[s] + changes[q] + ridge


@routine
def _update_factor(penalty: Penalty, model: Quadratic, factored: int, lam: float) -> None:
    """Bring the active slots from row `factored` onwards into the factor."""
    if not model.status.factored:
        model.status.factored, model.status.ridge_lambda, factored = True, lam, 0
    active = model.active[: model.status.n_active]
    for a in range(factored, active.size):
        row, target = model.hessian[active[a]], model.factor[a]
        for b in range(a + 1):
            target[b] = row[np.uint64(active[b])]
        target[a] += model.status.ridge_lambda * penalty.l2[model.columns[active[a]]]
    cholesky.extend(model.factor, factored, active.size, model.arange, model.scratch)


@routine
def _step(model: Quadratic) -> bool:
    """Go as far towards the active set's minimum as signs and limits allow. True on arrival."""
    active, pull = model.active[: model.status.n_active], model.step
    x, slope, lasso, low, high = model.x, model.slope, model.lasso_slope, model.low, model.high
    for a in range(active.size):
        s = np.uint64(active[a])
        pull[a] = -slope[s] - lasso[s]
    cholesky.solve(model.factor, pull[: active.size], model.arange, model.scratch)

    step, room = model.scratch[0], model.headroom
    length = 1.0
    for a in range(active.size):
        s = np.uint64(active[a])
        room[a] = 2.0
        if (x[s] + step[a] < low[s]) | (x[s] + step[a] > high[s]):
            room[a] = min(((high[s] if step[a] > 0 else low[s]) - x[s]) / step[a], 1.0)
            length = min(length, room[a])
    for a in range(active.size):
        s = np.uint64(active[a])
        slope[s] = (length - 1) * pull[a] - lasso[s]
        x[s] += length * step[a]
        if room[a] <= length:
            x[s] = high[s] if step[a] > 0 else low[s]
    for a in range(active.size - 1, -1, -1):
        if room[np.uint64(a)] <= length:
            _drop(model, a)
    return model.status.n_active == active.size


@routine
def _drop(model: Quadratic, row: int) -> None:
    active = model.status.n_active
    if model.status.factored:
        cholesky.remove(model.factor, active, row, model.scratch)
    model.factor_row[model.active[row]] = -1
    for a in range(row, active - 1):
        model.active[a] = model.active[a + 1]
        model.factor_row[model.active[a]] = a
    model.status.n_active = active - 1
