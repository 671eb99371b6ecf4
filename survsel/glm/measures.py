"""How cross-validation scores a fold's held-out rows."""

from collections.abc import Callable

import numpy as np

from survsel.errors import InputError, suggestion
from survsel.glm.concordance import auc, concordance
from survsel.glm.families.base import Family
from survsel.glm.families.cox import Cox

#: Measures of which more is better.
RANK_MEASURES = ("auc", "C")

_RowLoss = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _squared(y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return (y - mean) ** 2


def _absolute(y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.abs(y - mean)


def _binomial_deviance(y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return -2 * np.log(np.clip(np.abs(1 - y - mean), 1e-5, 1 - 1e-5))


def _poisson_deviance(y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return 2 * (y * np.log(np.where(y > 0, y, 1.0) / np.clip(mean, 1e-300, 1e300)) - (y - mean))


# The binomial errors are doubled because glmnet adds them up over both classes.
_MEASURES: dict[str, dict[str, _RowLoss | None]] = {
    "gaussian": {"deviance": _squared, "mse": _squared, "mae": _absolute},
    "binomial": {
        "deviance": _binomial_deviance,
        "class": lambda y, mean: ((mean > 0.5) != y).astype(np.float64),
        "auc": None,
        "mse": lambda y, mean: 2 * _squared(y, mean),
        "mae": lambda y, mean: 2 * _absolute(y, mean),
    },
    "poisson": {"deviance": _poisson_deviance, "mse": _squared, "mae": _absolute},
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
                losses = self._row_loss(y, family.inverse_link(eta))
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
