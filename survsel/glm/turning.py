"""Which λs a cross-validation needs to score, to be sure of the best."""

import numpy as np

from survsel.glm.measures import badness, mean_over_folds
from survsel.glm.path_fit import PathFit

#: A path may end when its best score is this many λs back.
_PAST_BEST = 10
#: The same for ridge's late start. No column enters, so its score is smooth.
_PAST_RIDGE = 2
#: In an X of no more values than this, a look at the curve costs as much as several λs.
_SMALL = 5000
#: A λ whose AIC is this far above the least is a candidate for skipping.
_HOPELESS = 60


def is_tall(n: int, p: int) -> bool:
    """Whether the whole path's AIC is worth having, as a guess at where the best will be."""
    return 5 * p <= n and n * p > _SMALL


def first_look(full: PathFit, n: int, p: int) -> int:
    """After how many λs to look first at whether the score has turned."""
    if is_tall(n, p):
        # Two columns that only matter by their difference enter late, after the score has turned
        # once. On so many rows AIC sees that.
        return int(full.aic().argmin()) + _PAST_BEST + 4
    if 5 * p <= n:
        return len(full.grid)
    return _PAST_BEST + (5 if n * p > _SMALL else 12)


def late_start(full: PathFit, ridged: int) -> int:
    """How many λs of a tall path lie so far before the least AIC that they may be skipped.

    `ridged` is the number of columns for ridge, and 0 for a lasso.
    """
    aic = full.aic()
    # AIC counts ridge's columns at every λ, though they cost from nothing up to that.
    near = int(np.argmax(aic < aic.min() + _HOPELESS + 2 * ridged))
    skipped = near - _PAST_RIDGE if ridged else min(near, int(aic.argmin()) - _PAST_BEST - 4)
    return skipped if skipped >= _PAST_BEST else 0


def began_in_time(scores: np.ndarray, weights: np.ndarray, ridged: int) -> bool:
    """Whether the deviances since a late start, read backwards, have turned.

    AIC cannot see a held-out outlier, so no fold may be wild at the best λ.
    """
    best = badness("deviance", mean_over_folds(scores, weights)[0].mean(axis=0)).argmin()
    folds = scores[:, :, 0, best][weights > 0]
    middle, past = np.median(folds), _PAST_RIDGE if ridged else _PAST_BEST
    tame = folds.max() <= middle + 4 * (middle - folds.min())
    return bool(tame) and not next_look(scores[..., ::-1], weights, "deviance", 0, past)


def next_look(
    scores: np.ndarray, weights: np.ndarray, measure: str, size: int, past: int = _PAST_BEST
) -> int:
    """0 if the best score is ten λs back, and the last worse by two paired standard errors.

    One fold that runs wild inflates those, so twenty λs back it is enough that most are worse.
    """
    means = badness(measure, mean_over_folds(scores, weights)[0].mean(axis=0))
    end = means.shape[1]
    gamma, best = divmod(int(means.argmin()), end)
    if end - best > past:
        last = int(means[:, -1].argmin())
        changes = scores[:, :, last, -1] - scores[:, :, gamma, best]
        changes = badness(measure, changes[np.isfinite(changes)])
        folds, rise = len(changes) / len(scores), means[last, -1] - means[gamma, best]
        if folds > 1 and rise > 2 * changes.std() / (folds - 1) ** 0.5:
            return 0
        if end - best > 2 * _PAST_BEST and np.count_nonzero(changes > 0) > 0.6 * len(changes):
            return 0
    return max(end + (6 if size > _SMALL else 8), best + _PAST_BEST + 4)
