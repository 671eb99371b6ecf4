"""The penalty on standardised coefficients, and how far a point is from optimal under it.

    λ Σ_groups l1 ‖β_group‖ + λ Σ_j l2_j β_j² / 2,   lower ≤ β ≤ upper

A column on its own is a group of one. A group's columns are neighbours, here and in every list of
columns.
"""

from typing import NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import Floats, Ints, formula, interface, routine

#: weight(size, concavity): a concave penalty's slope at `size` times λ, as a share of the lasso's
weight_address, _call_weight = interface(float, float, float)


class Penalty(NamedTuple):
    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats  # lower = upper = 0 locks a column out
    size: Ints  # of the column's group
    certificate_unit: Floats  # the certificate measures this column's violation in λ times this
    solver_unit: Floats  # and the solver in λ times this, which is never larger
    # A concave penalty is a lasso whose `l1` is `l1_at_zero` times a weight that falls with |β|.
    concave: bool = False
    l1_at_zero: Floats = np.empty(0)
    size_per_beta: Floats = np.empty(0)  # at λ = 1
    fixed_slope: Floats = np.empty(0)  # a further lasso term, which λ does not scale
    weight_at: int = 0
    mean_weight_at: int = 0  # over sizes from 0, which gives the penalty's value
    concavity: float = 0.0


@routine
def reweight(penalty: Penalty, columns: Ints, beta: Floats, lam: float) -> float:
    """Set `l1` to a concave penalty's slope at `beta`. Returns its largest change, in λs."""
    change = 0.0
    q = 0
    while penalty.concave and lam > 0 and q < columns.size:
        j = columns[q]
        l1, size = penalty.l1_at_zero[j], norm(beta, j, penalty.size[j]) * penalty.size_per_beta[j]
        if size > 0:
            l1 *= _call_weight(penalty.weight_at, (size / lam, penalty.concavity))
        l1 += penalty.fixed_slope[j] / lam
        change = max(change, abs(l1 - penalty.l1[j]) / penalty.solver_unit[j])
        for member in range(j, j + penalty.size[j]):
            penalty.l1[member] = l1
        q += penalty.size[j]
    return change


@formula
def violation(beta: float, slope: float, l1: float, lower: float, upper: float) -> float:
    """How steeply the objective falls along one coefficient, given its smooth part's slope."""
    up = -slope - (l1 if beta >= 0 else -l1) if beta < upper else 0.0
    down = slope + (l1 if beta > 0 else -l1) if beta > lower else 0.0
    return max(up, down, 0.0)


@formula
def norm(v: Floats, start: int, size: int) -> float:
    if size == 1:
        return abs(v[start])
    squares = 0.0
    for j in range(start, start + size):
        squares += v[j] * v[j]
    return np.sqrt(squares)


@routine
def worst_violation(
    penalty: Penalty, columns: Ints, beta: Floats, gradient: Floats, lam: float, floor: float
) -> tuple[float, float]:
    """The worst KKT violation over `columns` as the solver, and as the certificate, measures it."""
    strict = certified = check = 0.0
    after_group = 0
    for q in range(columns.size):
        j = np.uint64(columns[q])
        l1 = lam * penalty.l1[j]
        if penalty.size[j] == 1:
            if beta[j] == 0 and abs(gradient[j]) <= l1:
                continue
            slope = gradient[j] + lam * penalty.l2[j] * beta[j]
            check += slope
            gap = violation(beta[j], slope, l1, penalty.lower[j], penalty.upper[j])
        elif q < after_group:
            continue
        else:
            after_group = q + penalty.size[j]
            gap = _group_violation(penalty, np.int64(j), beta, gradient, lam)
            check += gap
        tight = max(lam * penalty.solver_unit[j], floor)
        unit = max(lam * penalty.certificate_unit[j], floor)
        if (gap > strict * tight) | (gap > certified * unit):
            strict, certified = max(strict, gap / tight), max(certified, gap / unit)
    return (strict, certified) if abs(check) < np.inf else (np.inf, np.inf)


@routine
def _group_violation(
    penalty: Penalty, start: int, beta: Floats, gradient: Floats, lam: float
) -> float:
    size, l1 = penalty.size[start], lam * penalty.l1[start]
    length = norm(beta, start, size)
    shrink = l1 / length if length > 0 else 0.0
    squares = 0.0
    for j in range(start, start + size):
        if penalty.lower[j] < penalty.upper[j]:
            squares += (gradient[j] + (lam * penalty.l2[j] + shrink) * beta[j]) ** 2
    return np.sqrt(squares) - (0.0 if length > 0 else l1)


@routine
def penalty_value(penalty: Penalty, columns: Ints, beta: Floats, lam: float) -> float:
    """The penalty on `columns`, divided by λ."""
    value = 0.0
    after_group = 0
    for q in range(columns.size):
        j = np.uint64(columns[q])
        value += 0.5 * penalty.l2[j] * beta[j] * beta[j]
        if q >= after_group:
            after_group = q + penalty.size[j]
            l1, length = penalty.l1[j], norm(beta, np.int64(j), penalty.size[j])
            if penalty.concave and lam > 0 and length > 0:
                arguments = length * penalty.size_per_beta[j] / lam, penalty.concavity
                l1 = penalty.l1_at_zero[j] * _call_weight(penalty.mean_weight_at, arguments)
                l1 += penalty.fixed_slope[j] / lam
            value += l1 * length
    return value


@formula
def is_open(penalty: Penalty, start: int) -> bool:
    """Whether any column of the group at `start` may move."""
    found = False
    for j in range(start, start + penalty.size[start]):
        found |= penalty.lower[j] < penalty.upper[j]
    return found


@formula
def is_free(penalty: Penalty, j: int, value: float) -> bool:
    """Whether the penalty is smooth around this value of coefficient j."""
    return penalty.lower[j] < value < penalty.upper[j] and (value != 0 or penalty.l1[j] == 0)


@formula
def crosses(penalty: Penalty, j: int, old: float, new: float) -> bool:
    """Whether coefficient j passes its penalty's kink at 0 between these values."""
    return old * new < 0 and penalty.l1[j] > 0 and penalty.size[j] == 1
