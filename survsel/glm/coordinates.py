"""The standardised problem that the solver sees, and the way back to the caller's scale."""

from typing import NamedTuple

import numpy as np

from survsel.glm.families.base import Family
from survsel.glm.matrix import moments
from survsel.glm.penalty import Penalty
from survsel.glm.problem import Problem
from survsel.glm.products import Matrix


class Coordinates(NamedTuple):
    z: Matrix
    family: Family
    offset: np.ndarray  # in the kernels' order
    penalty: Penalty
    start: np.ndarray
    sd: np.ndarray
    mean: np.ndarray  # what the intercept absorbs of each column
    level: float = 0.0  # and of the outcome

    def restore(self, problem: Problem, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Intercepts and coefficients on the caller's scale, in the caller's column order."""
        coef = beta[:, :-1] * self.z.scale[:-1]
        if problem.limits is not None:  # Rescaling must not round a coefficient past its limit.
            for limit, edge in zip(problem.limits, self.penalty[2:4], strict=True):
                coef = np.where((beta == edge)[:, :-1] & (coef != 0), limit, coef)
        intercept = np.zeros(len(beta))
        if problem.intercept:
            intercept += self.level + beta[:, -1] - coef @ self.mean
        if problem.group is not None:
            coef = coef[:, np.argsort(problem.columns)]
        return intercept, coef


def standardised(problem: Problem, family: Family) -> Coordinates:
    """The problem on its rows, under the weights of `family`."""
    z, origin = problem.working_copy
    mean, sd = moments(z, family.real[0])
    offset = family.arrange(problem.offset)
    scale, penalty = problem.standardise(sd, family.ridge_divisor(offset, problem.intercept))
    center, start = np.empty(len(scale)), np.zeros(len(scale))
    center[:-1] = mean if problem.intercept or not family.has_intercept else -origin
    center[-1] = -1.0
    if problem.intercept:
        start[-1] = family.null_intercept(offset)
    z = Matrix(z.dense, z.values, z.rows, z.starts, center, scale)
    return Coordinates(z, family, offset, penalty, start, sd, origin + mean)
