"""A yes/no outcome."""

import numpy as np

from survsel.glm._compiled.elementary import exp, log
from survsel.glm._compiled.kernel import FloatRows, Floats, IntRows, kernel
from survsel.glm.checks import indicator
from survsel.glm.concordance import auc
from survsel.glm.distributions import BINOMIAL
from survsel.glm.families.base import Family, RowLoss

#: glmnet scores probabilities from 1e-5 to 1 - 1e-5.
_SUREST = np.log(1e5 - 1)


@kernel
def _evaluate(
    floats: FloatRows, ints: IntRows, eta: Floats, gradient: Floats, state: FloatRows
) -> float:
    share, y, curvature = floats[0], floats[1], state[0]
    loss = 0.0
    for i in range(eta.size):  # Apart from the rest, it keeps the processor busier.
        curvature[i] = exp(-abs(eta[i]))
    for i in range(eta.size):
        # In terms of the margin, a well-predicted row keeps the precision of its tiny gradient.
        sign = 2 * y[i] - 1
        margin = sign * eta[i]
        odds = curvature[i]
        larger = 1 / (1 + odds)
        gradient[i] = -sign * share[i] * (odds * larger if margin > 0 else larger)
        curvature[i] = share[i] * odds * larger * larger
        loss += share[i] * (log(1 + odds) - (0.0 if margin > 0 else margin))
    return loss


class Binomial(Family):
    """y in {0, 1}, logit link: loss = weighted mean of log(1 + e^eta) - y eta."""

    name = "binomial"
    distribution = BINOMIAL
    fold_measures = ("auc",)
    evaluate = staticmethod(_evaluate)
    early_stop = (1, 1e-5, False)

    def _outcome(self, y: np.ndarray) -> np.ndarray:
        return indicator(y, "y").astype(np.float64)

    def check_fittable(self, intercept: bool) -> None:
        super().check_fittable(intercept=True)

    def null_intercept(self, offset: np.ndarray) -> float:
        return np.log(self.mean(self.y) / self.mean(1 - self.y)) - self.mean(offset)

    def classes(self) -> np.ndarray:
        return self.y

    def separable(self) -> list[np.ndarray]:
        return [self.y == 1, self.y == 0]

    def row_losses(self) -> dict[str, RowLoss]:
        plain = super().row_losses()
        return {
            "deviance": lambda y, eta: plain["deviance"](y, eta.clip(-_SUREST, _SUREST)),
            "class": lambda y, eta: ((self.inverse_link(eta) > 0.5) != y).astype(np.float64),
            # glmnet adds the errors up over both classes.
            "mse": lambda y, eta: 2 * plain["mse"](y, eta),
            "mae": lambda y, eta: 2 * plain["mae"](y, eta),
        }

    def fold_score(self, measure: str, rows: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return auc(self.y[rows], eta, self.weights[rows])
