"""Minimise the penalized quadratic model exactly, by an active-set method.

With the active columns and their signs fixed, the minimum is one linear solve. Step towards it
until a coefficient reaches zero or a limit, drop that column and solve again; then admit the
columns that the model wants. Ill-conditioning, which stalls coordinate descent, costs nothing here.
"""

import numpy as np

from survsel.glm import cholesky
from survsel.glm.compiled import formula, routine
from survsel.glm.penalty import Penalty, is_free, violation
from survsel.glm.quadratic import (
    ACTIVE,
    BASE,
    FACTORED,
    HELD,
    POINT,
    SCRATCH,
    SIGN,
    SLOPE,
    START_SLOPE,
    STEP,
    Model,
)
from survsel.glm.vectors import dot

_MAX_ROUNDS = 50


@routine
def minimise_exactly(
    penalty: Penalty,
    model: Model,
    beta: np.ndarray,
    gradient: np.ndarray,
    lam: float,
    tol: float,
    floor: float,
) -> None:
    """Move `beta`, where the loss has `gradient`, to the minimum of the model."""
    held = model.tally[HELD]
    v = model.vectors
    base, x, start_slope, slope, sign = v[BASE], v[POINT], v[START_SLOPE], v[SLOPE], v[SIGN]
    for s in range(held):
        j = model.held[s]
        base[s] = x[s] = beta[j]
        start_slope[s] = slope[s] = gradient[j] + lam * penalty.l2[j] * beta[j]
        sign[s] = 1.0 if beta[j] > 0 else -1.0
    for place in range(model.tally[ACTIVE] - 1, -1, -1):
        s = model.active[place]
        if not is_free(penalty, model.held[s], x[s]):
            _drop(model, place)

    for attempt in range(_MAX_ROUNDS):
        factored = active = model.tally[ACTIVE]
        for s in range(held):
            if model.place[s] >= 0:
                continue
            j = model.held[s]
            gap = violation(x[s], slope[s], lam * penalty.l1[j], penalty.lower[j], penalty.upper[j])
            if is_free(penalty, j, x[s]) or gap > 0.25 * tol * max(lam * penalty.reach[j], floor):
                sign[s] = 1.0 if (x[s] if x[s] != 0 else -slope[s]) > 0 else -1.0
                model.active[active], model.place[s] = s, active
                active += 1
        if attempt and active == factored:
            break
        model.tally[ACTIVE] = active
        _update_factor(penalty, model, factored, lam)
        while not _step(penalty, model, lam):
            pass
        moved = v[STEP][:held]
        for s in range(held):
            moved[s] = x[s] - base[s]
        for s in range(held):
            if model.place[s] < 0:
                ridge = model.ridge[0] * penalty.l2[model.held[s]] * moved[s]
                slope[s] = start_slope[s] + ridge + dot(moved, model.hessian[s])
    for s in range(held):
        beta[model.held[s]] = x[s]


@routine
def _update_factor(penalty: Penalty, model: Model, factored: int, lam: float) -> None:
    """Bring the active slots from place `factored` onwards into the factor."""
    if not model.tally[FACTORED]:
        model.tally[FACTORED], model.ridge[0], factored = 1, lam, 0
    active = model.active[: model.tally[ACTIVE]]
    for a in range(factored, active.size):
        row, target = model.hessian[active[a]], model.factor[a]
        for b in range(a + 1):
            target[b] = row[np.uint64(active[b])]
        target[a] += model.ridge[0] * penalty.l2[model.held[active[a]]]
    cholesky.extend(model.factor, factored, active.size, model.numbers, model.scratch)


@routine
def _step(penalty: Penalty, model: Model, lam: float) -> bool:
    """Go as far towards the active set's minimum as signs and limits allow. True on arrival."""
    v = model.vectors
    x, slope, sign, pull, active = v[POINT], v[SLOPE], v[SIGN], v[STEP], model.tally[ACTIVE]
    for a in range(active):
        s = model.active[a]
        pull[a] = -slope[s] - lam * penalty.l1[model.held[s]] * sign[s]
    cholesky.solve(model.factor, pull[:active], model.numbers, model.scratch)

    step, room = model.scratch[0][:active], v[SCRATCH]
    length = 1.0
    for a in range(step.size):
        s = model.active[a]
        gap = _edge(penalty, model.held[s], sign[s], step[a], lam) - x[s]
        room[a] = gap / step[a] if abs(gap) < abs(step[a]) else 2.0
        length = min(length, room[a])
    for a in range(step.size):
        s = model.active[a]
        j = model.held[s]
        slope[s] = (length - 1) * pull[a] - lam * penalty.l1[j] * sign[s]
        if room[a] <= length:
            x[s], sign[s] = _edge(penalty, j, sign[s], step[a], lam), 0.0
        else:
            x[s] += length * step[a]
    for a in range(step.size - 1, -1, -1):
        if sign[model.active[a]] == 0:
            _drop(model, a)
    return model.tally[ACTIVE] == step.size


@formula
def _edge(penalty: Penalty, j: int, sign: float, direction: float, lam: float) -> float:
    """The first kink or limit that coefficient j meets in this direction."""
    if sign * direction < 0 and lam * penalty.l1[j] > 0:
        return 0.0
    return penalty.upper[j] if direction > 0 else penalty.lower[j]


@routine
def _drop(model: Model, place: int) -> None:
    active = model.tally[ACTIVE]
    if model.tally[FACTORED]:
        cholesky.remove(model.factor, active, place, model.scratch)
    model.place[model.active[place]] = -1
    for a in range(place, active - 1):
        model.active[a] = model.active[a + 1]
        model.place[model.active[a]] = a
    model.tally[ACTIVE] = active - 1
