"""A continuous outcome."""

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Floats, IntRows, kernel
from survsel.glm.distributions import GAUSSIAN
from survsel.glm.families.base import Family


@kernel
def _evaluate(
    floats: FloatRows, ints: IntRows, eta: Floats, gradient: Floats, state: FloatRows
) -> float:
    share, y, curvature = floats[0], floats[1], state[0]
    loss = 0.0
    for i in range(eta.size):
        miss = eta[i] - y[i]
        gradient[i], curvature[i] = share[i] * miss, share[i]
        loss += share[i] * miss * miss
    return loss / 2


class Gaussian(Family):
    """Identity link: loss = weighted mean of (y - eta)² / 2."""

    name = "gaussian"
    distribution = GAUSSIAN
    evaluate = staticmethod(_evaluate)
    constant_hessian = True
    early_stop = (1, 1e-5, True)

    def null_intercept(self, offset: np.ndarray) -> float:
        return self.mean(self.y - offset)

    def ridge_divisor(self, offset: np.ndarray, intercept: bool) -> float:
        spread = self.y - offset - (self.null_intercept(offset) if intercept else 0.0)
        return self.mean(spread**2) ** 0.5 or 1.0
