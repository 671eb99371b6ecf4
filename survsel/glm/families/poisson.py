"""Counts or rates."""

import numpy as np

from survsel.glm._compiled.elementary import exp
from survsel.glm._compiled.kernel import FloatRows, Floats, IntRows, kernel
from survsel.glm.checks import refuse
from survsel.glm.distributions import POISSON
from survsel.glm.families.base import Family


@kernel
def _evaluate(
    floats: FloatRows, ints: IntRows, eta: Floats, gradient: Floats, state: FloatRows
) -> float:
    share, y, log_y, curvature = floats[0], floats[1], floats[2], state[0]
    loss = 0.0
    for i in range(eta.size):
        mean = exp(eta[i])
        gradient[i], curvature[i] = share[i] * (mean - y[i]), share[i] * mean
        loss += share[i] * (mean - y[i] + y[i] * (log_y[i] - eta[i]))
    return loss


class Poisson(Family):
    """y ≥ 0, log link: loss = weighted mean of y log(y / μ) - (y - μ), with μ = e^eta."""

    name = "poisson"
    distribution = POISSON
    evaluate = staticmethod(_evaluate)
    early_stop = (4, 1e-4, True)

    def _outcome(self, y: np.ndarray) -> np.ndarray:
        refuse(y < 0, y, "y", "is negative", "The Poisson family needs counts or rates.")
        return y

    def _tables(self, share: np.ndarray) -> np.ndarray:
        return np.array([share, self.y, np.log(np.where(self.y > 0, self.y, 1.0))])

    def check_fittable(self, intercept: bool) -> None:
        # Equal counts over unequal exposures are unequal rates.
        super().check_fittable(intercept=False)

    def separable(self) -> list[np.ndarray]:
        return [self.y > 0]

    def null_intercept(self, offset: np.ndarray) -> float:
        top = offset.max()
        return float(np.log(self.mean(self.y) / self.mean(np.exp(offset - top))) - top)
