"""How cross-validation scores a fold's held-out rows."""

from collections.abc import Callable

import numpy as np

from survsel.errors import InputError, suggestion
from survsel.glm.concordance import auc, concordance
from survsel.glm.families.base import Family
from survsel.glm.families.binomial import Binomial
from survsel.glm.families.cox import Cox
from survsel.glm.families.gaussian import Gaussian
from survsel.glm.families.poisson import Poisson

#: Measures of which more is better.
RANK_MEASURES = ("auc", "C")

#: Each row's loss, from its outcome and its linear predictor.
_RowLoss = Callable[[np.ndarray, np.ndarray], np.ndarray]
#: glmnet keeps probabilities from 1e-5 to 1 - 1e-5.
_SUREST = np.log(1e5 - 1)


def _error(family: type[Family], size: np.ufunc, times: float = 1.0) -> _RowLoss:
    def loss(y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        errors = size(y - family.inverse_link(eta))
        return errors if times == 1 else times * errors

    return loss


def _binomial_deviance(y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    return 2 * np.log1p(np.exp(((1 - 2 * y) * eta).clip(-_SUREST, _SUREST)))


def _poisson_deviance(y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    eta = eta.clip(-690.0, 690.0)
    return 2 * (np.exp(eta) - y * (eta + (1 - np.log(np.where(y > 0, y, 1.0)))))


def _errors(family: type[Family], times: float = 1.0) -> dict[str, _RowLoss | None]:
    return {"mse": _error(family, np.square, times), "mae": _error(family, np.absolute, times)}


_MEASURES: dict[str, dict[str, _RowLoss | None]] = {
    "gaussian": {"deviance": _error(Gaussian, np.square), **_errors(Gaussian)},
    "binomial": {
        "deviance": _binomial_deviance,
        "class": lambda y, eta: ((Binomial.inverse_link(eta) > 0.5) != y).astype(np.float64),
        "auc": None,
        **_errors(Binomial, 2.0),  # glmnet adds them up over both classes.
    },
    "poisson": {"deviance": _poisson_deviance, **_errors(Poisson)},
    "cox": {"deviance": None, "C": None},
}


class Measure:
    """A measure as cv.glmnet applies it, given how many rows a fold holds."""

    def __init__(self, family: Family, name: str, grouped: bool, fold_size: float) -> None:
        known = _MEASURES[family.name]
        name = {"c": "C", "c_index": "C"}.get(str(name).lower(), str(name).lower())
        if name not in known:
            raise InputError(
                f"The {family.name} family has no measure '{name}'.{suggestion(name, known)} "
                f"It has {', '.join(known)}."
            )
        self.name = "deviance" if name == "auc" and fold_size < 10 else name
        self._family, self._row_loss = family, known[self.name]
        #: Whether the standard error is taken over rows, not folds.
        self.by_row = self._row_loss is not None and (not grouped or fold_size < 3)
        self.is_mean_square = family.name == "gaussian" and name != "mae" and not self.by_row
        #: Whether a fold's score is what its rows add to the deviance of all, and not `score`.
        self.all_rows = (
            self._row_loss is None and self.name == "deviance" and (grouped or fold_size < 10)
        )

    def score(self, held_out: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fold's weighted mean score, and mean squared score, for each row of `eta`."""
        family = self._family
        y, weights = family.y[held_out], family.weights[held_out]
        if self._row_loss is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                losses = self._row_loss(y, eta)
                share = weights / weights.sum()
                mean = losses @ share
                return mean, losses**2 @ share if self.by_row else mean**2
        if self.name == "auc":
            mean = auc(y, eta, weights)
        else:
            assert isinstance(family, Cox)
            strata = None if family.strata is None else family.strata[held_out]
            if self.name == "C":
                mean = concordance(y, eta, weights, strata)
            else:
                mean = 2 * Cox(y, weights, family.ties, strata).loss(eta)
        return mean, mean**2
