"""Minimise the penalized quadratic model by sweeps of block coordinate descent, accelerated.

This serves what the active-set method cannot: groups, and models too large to store. It is also
quicker under a large ridge term.
"""

from survsel.glm._compiled.kernel import Floats, routine
from survsel.glm._compiled.references import detached
from survsel.glm.penalty import Penalty, crosses, is_free, norm
from survsel.glm.solver import anderson, cholesky
from survsel.glm.solver.packed import bending, clear, couple
from survsel.glm.solver.quadratic import Quadratic
from survsel.glm.solver.state import SolverState
from survsel.glm.solver.sweep import move, sweep

_MAX_SWEEPS = 300
#: The model is only an approximation, so stop once its violation has fallen to this share.
_ENOUGH = 0.03
#: Matrix-free least squares errs only by float32's rounding, and a pass costs several sweeps.
_ENOUGH_IF_EXACT = 1e-3


def _minimise(
    solver: SolverState, beta: Floats, gradient: Floats, lam: float, tol: float, floor: float
) -> int:
    """Move `beta`, and `gradient` with it, towards the model's minimum. Returns the sweeps made."""
    model, packed = solver.model, solver.model.packed
    used, history, steepest = model.status.n_slots, model.sweep_history, floor
    for s in range(used):
        model.x[s], model.slope[s] = beta[model.columns[s]], gradient[model.columns[s]]
        steepest = max(steepest, abs(model.slope[s]))
    if not model.stored:
        clear(packed, steepest)
    exact = solver.rules.constant_hessian and not model.stored
    mixed = history[-1][: used + (used if model.stored else packed.state.size)]

    # Ill-conditioning stalls sweeps. Try Newton once they have cost as much as it does.
    newton_period = anderson.DEPTH * (3 + used // 50)
    target = worst = 0.0
    for made in range(1, _MAX_SWEEPS + 1):
        row = (made - 1) % anderson.DEPTH
        previous, worst = worst, sweep(solver, lam, tol, floor, history[anderson.DEPTH + row])
        if made == 1:
            target = max(0.7 * tol, (_ENOUGH_IF_EXACT if exact else _ENOUGH) * worst)
        # A sweep meets the violations from before it; it leaves them smaller by the latest rate.
        if not worst * (worst / previous if worst < previous else 1.0) > target:
            break
        couple(solver.loss, packed, model.spare[0])
        kept, known = history[row], min(made, anderson.DEPTH)
        _keep(model, kept)
        if model.stored and made % newton_period == 0:
            _newton_step(solver.penalty, model, lam, mixed[:used])
            _approach(solver, lam, kept, 0.0, mixed[:used], 12)
        elif made % 2 == 0 and anderson.mix(
            history, known, used, model.arange, model.scratch, mixed
        ):
            bent = bending(packed)
            _recall(model, mixed)
            _approach(solver, lam, kept, bent, mixed[:used], 1)
    for s in range(used):
        beta[model.columns[s]], gradient[model.columns[s]] = model.x[s], model.slope[s]
    return made


#: A plain lasso does without descent, which would be a fifth of its wait for the compiler.
descent_address, minimise_by_descent = detached(_minimise)


@routine
def _keep(model: Quadratic, out: Floats) -> None:
    """Write the iterate, and then its slopes or its packed state. Mixing those saves a product."""
    used, state = model.status.n_slots, model.packed.state
    x, slope, rest = model.x, model.slope, out[used:]
    for s in range(used):
        out[s] = x[s]
    for s in range(used if model.stored else 0):
        rest[s] = slope[s]
    for i in range(state.size):
        rest[i] = state[i]


@routine
def _recall(model: Quadratic, kept: Floats) -> None:
    used, state = model.status.n_slots, model.packed.state
    x, slope, rest = model.x, model.slope, kept[used:]
    for s in range(used):
        x[s] = kept[s]
    for s in range(used if model.stored else 0):
        slope[s] = rest[s]
    for i in range(state.size):
        state[i] = rest[i]


@routine
def _approach(
    solver: SolverState, lam: float, kept: Floats, bent: float, proposal: Floats, tries: int
) -> None:
    """Move to `proposal`, or a half, a quarter, … of the way, if the model is lower there.

    If it never is, return to `kept`, whose `bending` was `bent`.
    """
    penalty, model = solver.penalty, solver.model
    for _ in range(tries):
        for s in range(proposal.size):
            j, old = model.columns[s], kept[s]
            value = 0.0 if old == 0 or crosses(penalty, j, old, proposal[s]) else proposal[s]
            value = min(max(value, penalty.lower[j]), penalty.upper[j])
            if value != model.x[s]:
                move(solver, s, value)
            proposal[s] = (value + old) / 2
        couple(solver.loss, model.packed, model.spare[0])
        if _rise(penalty, model, lam, kept) + bending(model.packed) <= bent:
            return
        _recall(model, kept)


@routine
def _rise(penalty: Penalty, model: Quadratic, lam: float, kept: Floats) -> float:
    """Of the penalized model from `kept` to the iterate, leaving out a matrix-free `bending`."""
    x, used = model.x, model.status.n_slots
    rise = 0.0
    start = 0
    while start < used:
        first = model.columns[start]
        size, ridge = penalty.size[first], lam * penalty.l2[first]
        rise += lam * penalty.l1[first] * (norm(x, start, size) - norm(kept, start, size))
        for s in range(start, start + size):
            slope = (model.slope[s] + kept[used + s]) / 2 if model.stored else model.slope[s]
            rise += (x[s] - kept[s]) * (slope + ridge * (x[s] + kept[s]) / 2)
        start += size
    return rise


@routine
def _newton_step(penalty: Penalty, model: Quadratic, lam: float, out: Floats) -> None:
    """Newton's proposal for the groups that are in: away from 0, a group's norm is smooth."""
    x, step, active = model.x, model.step, model.listed
    k, model.status.factored = 0, False
    for s in range(out.size):
        out[s], active[k] = x[s], s
        k += x[s] != 0 and is_free(penalty, model.columns[s], x[s])
    start = end = 0
    length = 1.0
    for a in range(k):
        s = active[a]
        while end <= s:
            start, end = end, end + penalty.size[model.columns[end]]
            length = norm(x, start, end - start)
        bend, ridge = (
            lam * penalty.l1[model.columns[s]] / length,
            lam * penalty.l2[model.columns[s]],
        )
        step[a] = -model.slope[s] - (bend + ridge) * x[s]
        for b in range(a + 1):
            t = active[b]
            own = bend * ((s == t) - x[s] * x[t] / length**2) if t >= start else 0.0
            model.factor[a, b] = model.hessian[s, t] + own + ridge * (s == t)
    cholesky.extend(model.factor, 0, k, model.arange, model.scratch)
    cholesky.solve(model.factor, step[:k], model.arange, model.scratch)
    for a in range(k):
        out[active[a]] += model.scratch[0, a]
