"""Proximal Newton: take one or more path points from a guess to optimality on the working set.

Each round evaluates the points that are pending. `_judge` says of each whether it is optimal, and
whether its last step was good; `_step` then moves it to the minimum of the quadratic model.
"""

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Floats, Ints, routine
from survsel.glm._compiled.vectors import fill, total
from survsel.glm.families.loss import evaluate
from survsel.glm.penalty import Penalty, crosses, is_free, penalty_value, reweight, worst_violation
from survsel.glm.solver import anderson
from survsel.glm.solver.active_set import minimise_exactly
from survsel.glm.solver.descent import minimise_by_descent
from survsel.glm.solver.path_state import BLOCK, RING, PathState, extrapolate, keep_signs
from survsel.glm.solver.products import combine, correlate
from survsel.glm.solver.quadratic import (
    Quadratic,
    add_columns,
    crowding,
    forget_hessian,
)
from survsel.glm.solver.state import SolverState

SOLVED, FULL, STUCK = range(3)
# What a point needs next: nothing, an evaluation, a step, or a new Hessian and a step.
_OPTIMAL, _EVALUATE, _STEP, _REFRESH = range(4)
#: After this many steps, what is left of a violation may be rounding error.
_PATIENCE = 10
#: A column joins the model once its gradient reaches this share of what it needs to enter.
_NEAR = 0.98
_MAX_REWEIGHTINGS = 50


@routine
def converge(solver: SolverState, working: Ints, first: int, stop: int) -> int:
    """Solve points first..stop - 1 in step, from the point before them (or point 0's start)."""
    path, rules = solver.path, solver.rules
    _begin(solver, working, first, stop)
    pending, alone = path.pending[: stop - first], stop - first == 1
    for iteration in range(rules.max_iterations):
        # Round 0 corrects the guesses by the model alone.
        if iteration:
            _evaluate(solver, working, pending)
        floor = rules.floor * (1.0 if iteration > _PATIENCE or path.lambdas[first] == 0 else 0.01)
        left, may_refresh = 0, True
        for k in pending:
            is_due = solver.model.status.n_slots == 0 or _can_borrow(solver, first)
            need = _REFRESH if is_due else _STEP
            if iteration:
                need = _judge(solver, working, k, floor, may_refresh, alone)
            elif k == 1 and solver.loan.guess.size:  # It is far from point 0, and its Hessian.
                _copy(working, solver.loan.guess, path.beta[1])
                forget_hessian(solver.model)
                need = _EVALUATE
            elif k:
                extrapolate(path, working, k, rules.ridged, not solver.penalty.concave)
            else:
                need = _EVALUATE
            pending[left] = k
            left += need != _OPTIMAL
            if need == _REFRESH:
                # A guess may be wild, and the curvature there with it.
                _refresh(solver, working, k if iteration else first - 1)
                if _can_borrow(solver, first):
                    solver.model.status.borrowed, solver.model.status.may_borrow = True, False
                may_refresh = False
            if need >= _STEP and not _step(solver, working, k, floor, iteration, alone):
                return FULL
        if left == 0:
            return SOLVED
        pending = pending[:left]
    for k in pending:
        _return_to_best(path, working, k)
    return STUCK


@routine
def _can_borrow(solver: SolverState, k: int) -> bool:
    return k > 0 and solver.model.status.may_borrow and solver.path.lambdas[k] <= solver.loan.start


@routine
def _begin(solver: SolverState, working: Ints, first: int, stop: int) -> None:
    """List the points as pending, each with the point before them as its best so far."""
    path, status, known = solver.path, solver.model.status, max(first - 1, 0)
    size = penalty_value(solver.penalty, working, path.beta[known % RING], path.lambdas[first])
    for k in range(first, stop):
        path.pending[k - first] = k
        objective = path.loss[known] + path.lambdas[k] * size if k else np.inf
        _set_best(path, working, k, known, objective, np.inf)
    # A factor's ridge term lags too, unless the factor is cheap beside a pass over the data.
    cheap = status.n_active**2 < 20 * solver.loss.offset.size
    if solver.rules.ridged and (cheap or path.lambdas[first] < 0.7 * status.ridge_lambda):
        status.factored = False
    status.steps_remembered = 0


@routine
def _judge(
    solver: SolverState, working: Ints, k: int, floor: float, may_refresh: bool, alone: bool
) -> int:
    """What point k needs, now that it has been evaluated.

    If the objective has not fallen, a plain Newton step is shortened, since it points downhill. A
    guess or a mixed step need not, so the point goes back to its best iterate. A reweighted step
    nearly always does, and goes back only after two shortenings.
    """
    penalty, path, rules, status = solver.penalty, solver.path, solver.rules, solver.model.status
    beta, gradient, lam = path.beta[k % RING], path.gradient[k % RING], path.lambdas[k]
    reweight(penalty, working, beta, lam)
    gap, path.kkt[k] = worst_violation(penalty, working, beta, gradient, lam, floor)
    if gap <= rules.tol and path.loss[k] < np.inf:
        return _OPTIMAL
    best, best_beta = path.best[k % path.best.size], path.best_beta[k % path.best.size]
    objective = path.loss[k] + lam * penalty_value(penalty, working, beta, lam)
    if objective <= best.objective * (1 + 1e-10) + rules.slack and gap < np.inf:
        stale = (
            may_refresh
            and not rules.constant_hessian
            and _is_stale(solver.model, gap, best.gap, alone)
        )
        _set_best(path, working, k, k, objective, gap)
        return _REFRESH if stale or status.n_slots == 0 else _STEP
    if best.shortenings and abs(total(beta)) < np.inf:
        _shorten(working, best_beta, beta, 0.3)
        status.passes_lost, best.shortenings = np.inf, best.shortenings - 1
        return _EVALUATE
    _return_to_best(path, working, k)
    best.failed, status.factored, status.steps_remembered = True, False, 0
    return _STEP if rules.constant_hessian else _REFRESH


@routine
def _is_stale(model: Quadratic, gap: float, previous: float, alone: bool) -> bool:
    """Refresh once the passes lost to an old Hessian would have paid for a new one."""
    if previous == np.inf:
        return False
    share = 1.0 if alone else 0.4  # of a pass that one point in step costs
    if model.status.borrowed and gap < 0.1 * previous:  # A fold's own would do little better.
        share /= 4
    model.status.passes_lost += share * (1.0 if gap < 0.7 * previous else 3.0)
    return model.status.passes_lost > (2.5 + model.status.n_slots / 20 if model.stored else 0.0)


@routine
def _step(
    solver: SolverState, working: Ints, k: int, floor: float, iteration: int, alone: bool
) -> bool:
    """Move point k to the model's minimum, and accelerate. False if the model needs more room."""
    penalty, model, path = solver.penalty, solver.model, solver.path
    beta, gradient, lam = path.beta[k % RING], path.gradient[k % RING], path.lambdas[k]
    best, best_beta = path.best[k % path.best.size], path.best_beta[k % path.best.size]
    reweight(penalty, working, beta, lam)
    # On many rows, adding to the Hessian costs a pass whether for one column or for eight.
    near = _NEAR - 0.25 * crowding(model) if alone else 0.0
    z, loss, loan = solver.z, solver.loss, solver.loan.hessian
    if not add_columns(z, loss, penalty, model, loan, working, beta, gradient, near * lam):
        return False
    # Only now does the model hold every column that the guess has moved. Sweeps mend it as well.
    if not iteration and model.stored:
        keep_signs(penalty, model, path, working, k)
    _minimise(solver, beta, gradient, lam, floor, iteration)
    if penalty.concave and not best.failed:
        _settle_weights(solver, beta, gradient, lam, floor, iteration)
        best.shortenings = 2
    elif iteration:
        if alone and not penalty.concave:  # Mixing would be drawn to saddle points.
            model.status.steps_remembered = _accelerate(penalty, model, beta, best_beta)
        best.shortenings = solver.rules.max_iterations if model.status.steps_remembered < 2 else 0
    if iteration and not solver.rules.constant_hessian:
        _limit_step(working, best_beta, beta)
    return True


@routine
def _settle_weights(
    solver: SolverState, beta: Floats, gradient: Floats, lam: float, floor: float, iteration: int
) -> None:
    """Reweight a concave penalty and minimise again, on the model alone, until the two agree.

    Where the penalty's curvature nearly cancels the loss's that is slow, so the weights are taken
    ahead of the iterate, with Nesterov's momentum, which restarts when it overshoots.
    """
    penalty, model = solver.penalty, solver.model
    columns, before, ahead = model.columns[: model.status.n_slots], model.before, solver.path.ahead
    _copy(columns, beta, ahead)
    change = reweight(penalty, columns, beta, lam)
    # Unless the loss is quadratic, the model is not worth solving to the end.
    enough = max(solver.rules.tol / 4, 0.0 if solver.rules.constant_hessian else 0.2 * change)
    run = 0
    for _ in range(_MAX_REWEIGHTINGS):
        if change <= enough:
            break
        for s, j in enumerate(columns):
            before[s] = beta[j]
        _minimise(solver, beta, gradient, lam, floor, iteration)
        onwards = 0.0
        for s, j in enumerate(columns):
            onwards += (beta[j] - ahead[j]) * (beta[j] - before[s])
        run = run + 1 if onwards > 0 else 0
        for s, j in enumerate(columns):
            ahead[j] = beta[j] + run / (run + 2) * (beta[j] - before[s]) * (beta[j] != 0)
        change = reweight(penalty, columns, ahead, lam)


@routine
def _minimise(
    solver: SolverState, beta: Floats, gradient: Floats, lam: float, floor: float, iteration: int
) -> None:
    """Move to the quadratic model's minimum, by the method that suits it."""
    model, rules, status = solver.model, solver.rules, solver.model.status
    # A ridge term changes the factor at every λ, but while it is large a few sweeps will do.
    status.descent_is_slow |= iteration > _PATIENCE // 2
    ridged = rules.ridged and lam > 0
    if model.stored and not rules.grouped and (status.descent_is_slow or not ridged):
        rank = beta.size if ridged else solver.loss.offset.size
        minimise_exactly(solver, beta, gradient, lam, floor, rank)
        return
    # Among correlated columns, each can be content when it is visited and not after the others.
    tol = rules.tol * (0.01 if iteration > _PATIENCE else 1.0)
    sweeps = minimise_by_descent(rules.descent_at, (solver, beta, gradient, lam, tol, floor))
    status.descent_is_slow |= sweeps > 2 + status.n_slots // 60


@routine
def _set_best(
    path: PathState, working: Ints, k: int, source: int, objective: float, gap: float
) -> None:
    """Make point `source` the place that point k falls back to."""
    row = k % path.best.size
    _copy(working, path.beta[source % RING], path.best_beta[row])
    _copy(working, path.gradient[source % RING], path.best_gradient[row])
    best = path.best[row]
    best.objective, best.gap, best.shortenings, best.failed = objective, gap, 0, False


@routine
def _return_to_best(path: PathState, working: Ints, k: int) -> None:
    _copy(working, path.best_beta[k % path.best.size], path.beta[k % RING])
    _copy(working, path.best_gradient[k % path.best.size], path.gradient[k % RING])


@routine
def _copy(columns: Ints, source: Floats, target: Floats) -> None:
    for q in range(columns.size):
        target[np.uint64(columns[q])] = source[np.uint64(columns[q])]


@routine
def _shorten(working: Ints, start: Floats, beta: Floats, share: float) -> None:
    for j in working:
        beta[j] = start[j] + share * (beta[j] - start[j])


@routine
def _limit_step(working: Ints, start: Floats, beta: Floats) -> None:
    """Where the curvature has vanished, the model's minimum is absurdly far: go part way."""
    length = size = 0.0
    for q in range(working.size):
        j = np.uint64(working[q])
        length, size = max(length, abs(beta[j] - start[j])), max(size, abs(start[j]))
    if length > 5 + size:
        _shorten(working, start, beta, (5 + size) / length)


@routine
def _evaluate(solver: SolverState, working: Ints, points: Ints) -> None:
    """One pass over the data: the loss, the residual and the working gradient at each point."""
    path, spare = solver.path, solver.model.spare
    eta, several = spare[0], points.size > 1
    _predict(solver, working, points, path.residual if several else spare[:1])
    for k in points:
        residual = path.residual[k % BLOCK]
        for i in range(eta.size if several else 0):
            eta[i] = residual[i]
        path.loss[k] = evaluate(solver.loss, eta, residual, solver.loss.state)
    correlate(solver.z, working, path.residual, points, path.gradient, working)


@routine
def _refresh(solver: SolverState, working: Ints, k: int) -> None:
    """Empty the model, and take its curvature from now on at point k."""
    model = solver.model
    _predict(solver, working, model.arange[k : k + 1], model.spare[:1])
    evaluate(solver.loss, model.spare[0], model.spare[1], solver.loss.lagged)
    forget_hessian(model)


@routine
def _predict(solver: SolverState, working: Ints, points: Ints, out: FloatRows) -> None:
    path, found = solver.path, 0
    beta = path.beta[points[0] % RING]
    for q in range(working.size):
        j = path.nonzero[np.uint64(found)] = working[q]
        used = beta[np.uint64(j)] != 0
        for other in range(1, points.size):
            used |= path.beta[points[other] % RING, j] != 0
        found += used
    combine(solver.z, path.nonzero[:found], path.beta, points, solver.loss.offset, out)


@routine
def _accelerate(penalty: Penalty, model: Quadratic, beta: Floats, start: Floats) -> int:
    """Make up for the Hessian's lag from the recent steps, while the active set stays the same.

    Returns how many steps it now remembers.
    """
    history, remembered = model.newton_history, model.status.steps_remembered
    columns, row = model.columns[: model.status.n_slots], remembered % anderson.DEPTH
    if not remembered:  # Columns that join later were at 0, and still, until then.
        for older in range(2 * anderson.DEPTH):
            fill(history[older][columns.size : model.columns.size], 0.0)
    for s, j in enumerate(columns):
        if is_free(penalty, j, start[j]) != is_free(penalty, j, beta[j]):
            return 0
        history[row, s], history[anderson.DEPTH + row, s] = beta[j], beta[j] - start[j]
    mixed, used = model.proposal[: columns.size], min(remembered + 1, anderson.DEPTH)
    if remembered and anderson.mix(history, used, mixed.size, model.arange, model.scratch, mixed):
        for s, j in enumerate(columns):
            if not is_free(penalty, j, beta[j]):
                mixed[s] = beta[j]
            elif not is_free(penalty, j, mixed[s]) or crosses(penalty, j, beta[j], mixed[s]):
                return 0
        for s, j in enumerate(columns):
            beta[j] = mixed[s]
    return remembered + 1
