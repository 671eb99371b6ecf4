"""How cross-validation scores a fold's held-out rows."""

import numpy as np

from survsel.errors import InputError, suggestion
from survsel.glm.families.base import Family

#: Measures of which more is better.
RANK_MEASURES = ("auc", "C")


def badness(measure: str, scores: np.ndarray) -> np.ndarray:
    """With the sign that makes less better, and a missing score worst."""
    return np.where(np.isnan(scores), np.inf, -scores if measure in RANK_MEASURES else scores)


def mean_over_folds(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each repeat's mean over the folds that have a score, and those folds' shares in it."""
    known = ~np.isnan(scores)
    shares = weights[..., None, None] * known
    with np.errstate(all="ignore"):
        shares /= shares.sum(axis=1, keepdims=True)
        return (shares * np.where(known, scores, 0.0)).sum(axis=1), shares


class FoldScorer:
    """One of a family's measures as cv.glmnet applies it, given how many rows a fold holds."""

    def __init__(self, family: Family, name: str, grouped: bool, fold_size: float) -> None:
        known = [*family.row_losses(), *family.fold_measures]
        name = {"c": "C", "c_index": "C"}.get(str(name).lower(), str(name).lower())
        if name not in known:
            raise InputError(
                f"The {family.name} family has no measure '{name}'.{suggestion(name, known)} "
                f"It has {', '.join(known)}."
            )
        self.name = "deviance" if name == "auc" and fold_size < 10 else name
        self._family, self._row_loss = family, family.row_losses().get(self.name)
        #: Whether the standard error is taken over rows, not folds.
        self.by_row = self._row_loss is not None and (not grouped or fold_size < 3)
        self.is_mean_square = family.constant_hessian and name != "mae" and not self.by_row
        #: Whether a fold's score is what its rows add to the deviance of all, and not `score`.
        self.all_rows = (
            self._row_loss is None and self.name == "deviance" and (grouped or fold_size < 10)
        )

    def score(self, held_out: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fold's weighted mean score, and mean squared score, for each row of `eta`."""
        family = self._family
        if self._row_loss is None:
            mean = family.fold_score(self.name, held_out, eta)
            return mean, mean**2
        weights = family.weights[held_out]
        with np.errstate(over="ignore", invalid="ignore"):
            losses = self._row_loss(family.y[held_out], eta)
            share = weights / weights.sum()
            mean = losses @ share
            return mean, losses**2 @ share if self.by_row else mean**2
