"""The standardised problem that the solver sees, and the way back to the caller's scale."""

from typing import Annotated, NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import Floats, entry_point, kernel
from survsel.glm.checks import refuse_gaps
from survsel.glm.families.base import Family
from survsel.glm.penalty import Penalty
from survsel.glm.problem import Problem
from survsel.glm.solver.matrix import moments
from survsel.glm.solver.products import Matrix


class Coordinates(NamedTuple):
    z: Matrix
    family: Family
    offset: np.ndarray  # in the kernels' order
    penalty: Penalty
    start: np.ndarray
    sd: np.ndarray
    mean: np.ndarray  # what the intercept absorbs of each column
    level: float = 0.0  # and of the outcome
    held_out: np.ndarray | None = None  # if compressed, the Gram matrix of a fold's other rows

    def restore(
        self, problem: Problem, columns: np.ndarray, beta: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Intercepts, columns of X and their coefficients, all as the caller knows them.

        `beta` has a row for each point. Its `columns` begin with the intercept.
        """
        used, effects = columns[1:], beta[:, 1:]
        coef = effects * self.z.scale[used]
        if problem.limits is not None:  # Rescaling must not round a coefficient past its limit.
            for limit, edge in zip(problem.limits, self.penalty[2:4], strict=True):
                coef = np.where((effects == edge[used]) & (coef != 0), limit[used], coef)
        if not problem.intercept:
            return np.zeros(len(beta)), problem.columns[used], coef
        return self.level + beta[:, 0] - coef @ self.mean[used], problem.columns[used], coef


def standardised(problem: Problem, family: Family) -> Coordinates:
    """The problem on its rows, under the weights of `family`."""
    z, origin = problem.working_copy
    mean, sd = moments(z, family.floats[0])
    offset = family.arrange(problem.offset) if problem.has_offset else problem.offset
    scale, penalty = scaled_penalty(problem, sd, family.ridge_divisor(offset, problem.intercept))
    center, start = np.empty(len(scale)), np.zeros(len(scale))
    centred = problem.intercept or not family.has_intercept
    center[:-1] = mean if centred else -origin
    center[-1] = -1.0
    if problem.intercept:
        start[-1] = family.null_intercept(offset)
    lengths = np.hypot(sd, mean - center[:-1]) * scale[:-1]
    z = z.viewed(center, scale, max(lengths[lengths.argmax()], 1.0))
    return Coordinates(z, family, offset, penalty, start, sd, origin + mean)


def scaled_penalty(
    problem: Problem, sd: np.ndarray, ridge_divisor: float
) -> tuple[np.ndarray, Penalty]:
    """For columns with these SDs: their multipliers, and the penalty on the multiplied columns.

    Both end with an entry for the intercept. The solver always works on unit SDs; without
    `standardize`, the penalty makes up for that.
    """
    p, used = len(sd), (sd > 0) & ~problem.excluded
    if not sd[sd.argmax()] < np.inf:  # It finds a NaN too.
        refuse_gaps(problem.X, problem.names, np.sort(problem.columns[~np.isfinite(sd)]))
    if problem.group is not None and not problem.standardize:
        sd = np.sqrt(np.bincount(problem.group, sd**2 * used)[problem.group] / problem.size[:p])
    scale, l1, l2, lower, upper, *units = np.empty((7, p + 1))
    penalty = Penalty(l1, l2, lower, upper, problem.size, units[0], units[1])
    mix = problem.l1_ratio, (1 - problem.l1_ratio) / ridge_divisor
    flags = problem.standardize, problem.intercept
    entry_point(_scale_penalty)(sd, used, problem.factor, *mix, *flags, scale, penalty)
    if problem.limits is not None:
        for limit, scaled in zip(problem.limits, (lower, upper), strict=True):
            np.divide(limit, scale[:p], out=scaled[:p], where=used)
    return scale, penalty


@kernel
def _scale_penalty(
    sd: Floats,
    used: Annotated[np.ndarray, bool, 1],
    factor: Floats,
    lasso: float,
    ridge: float,
    standardize: bool,
    intercept: bool,
    scale: Floats,
    out: Penalty,
) -> None:
    unit, tight = out.certificate_unit, out.solver_unit
    p, lightest = sd.size, np.inf
    for j in range(p + 1):
        inverse = 1 / sd[j] if j < p and sd[j] > 0 else 1.0
        is_used, weight = (used[j], factor[j]) if j < p else (intercept, 0.0)
        scale[j], unit[j] = inverse if is_used else 0.0, 1.0 if standardize else inverse
        out.l1[j] = lasso * weight * unit[j] * np.sqrt(out.size[j])
        out.l2[j] = ridge * weight * unit[j] ** 2
        out.lower[j], out.upper[j] = (-np.inf, np.inf) if is_used else (0.0, 0.0)
        # A lightly penalized column is held to its own penalty, an unpenalized one to the lightest.
        tight[j] = unit[j] * min(weight, 1.0)
        if is_used and tight[j] > 0:
            lightest = min(lightest, tight[j])
    for j in range(p + 1):
        if tight[j] == 0:
            tight[j] = min(unit[j], lightest)
