"""One sweep of block coordinate descent on the quadratic model, stored or matrix-free."""

import numpy as np

from survsel.glm._compiled.kernel import Floats, routine
from survsel.glm._compiled.vectors import add, fill
from survsel.glm.penalty import Penalty, norm
from survsel.glm.solver.packed import advance, project
from survsel.glm.solver.quadratic import Quadratic
from survsel.glm.solver.state import SolverState

_GROUP_STEPS = 10


@routine
def sweep(solver: SolverState, lam: float, tol: float, floor: float, steps: Floats) -> float:
    """Update each group once, and write the `steps`. Returns the largest violation on the way."""
    penalty, model = solver.penalty, solver.model
    x, slope, trial = model.x, model.trial_slope, model.trial
    fill(steps[: model.status.n_slots], 0.0)
    worst = 0.0
    end = 0
    while end < model.status.n_slots:
        start, first = end, model.columns[end]
        size, l1 = penalty.size[first], lam * penalty.l1[first]
        end, out = start + size, l1 > 0
        for a in range(size):
            slope[a], trial[a] = model.slope[start + a], x[start + a]
            out &= trial[a] == 0
            if not model.stored:
                slope[a] += project(solver.z, model.packed, first + a, start + a)
        unit = max(lam * penalty.solver_unit[first], floor)
        # At the λ where a group would just enter, rounding must not let it in.
        if out and norm(slope, 0, size) <= l1 + 1e-3 * tol * unit:
            continue
        worst = max(worst, _minimise_group(penalty, model, start, lam) / unit)
        for a in range(size):
            steps[start + a] = trial[a] - x[start + a]
            move(solver, start + a, trial[a])
    return worst


@routine
def _minimise_group(penalty: Penalty, model: Quadratic, start: int, lam: float) -> float:
    """Proximal gradient steps within one group (one is exact for one column); its violation."""
    slope, trial, step = model.trial_slope, model.trial, model.step
    first, stiffness = model.columns[start], model.stiffness[start]
    size, l1 = penalty.size[first], lam * penalty.l1[first]
    ridged = stiffness + lam * penalty.l2[first]
    lower, upper, block = penalty.lower[first:], penalty.upper[first:], model.blocks[start:]
    longest = 0.0
    for _ in range(_GROUP_STEPS):
        for a in range(size):
            step[a] = 0.0 if lower[a] == upper[a] else stiffness * trial[a] - slope[a]
        length = norm(step, 0, size)
        shrink = (1 - l1 / length) / ridged if length > l1 else 0.0
        squares = 0.0
        for a in range(size):
            value = min(max(shrink * step[a], lower[a]), upper[a])
            step[a], trial[a] = value - trial[a], value
            squares += step[a] * step[a]
        longest = max(longest, squares)
        # The other groups will move the minimum, so it is not worth finding closely.
        if size == 1 or squares <= 0.5 * longest:
            break
        for a in range(size):
            change = 0.0
            for b in range(size):
                change += block[a, b] * step[b]
            slope[a] += change
    return ridged * np.sqrt(longest)


@routine
def move(solver: SolverState, s: int, value: float) -> None:
    """Set slot s of the iterate, and keep the slopes or the image in step."""
    model = solver.model
    step, model.x[s] = value - model.x[s], value
    if step == 0:
        return
    if model.stored:
        add(model.slope[: model.status.n_slots], step, model.hessian[s])
    else:
        advance(solver.z, model.packed, model.columns[s], s, step)
