"""The procedure again with curves, which shows what straight lines cost."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from survsel.analysis.procedure import Fitted
from survsel.data.constraints import mean_factor
from survsel.data.expansion import bendable, with_terms
from survsel.data.terms.curve import BEND_FACTOR, Curve

MOST_CURVES = 30
_PIECE = 2**18  # values


def with_curves(fitted: Fitted) -> Fitted:
    """As `--curve '*'` would give, on the same rows and folds, but for at most `MOST_CURVES`."""
    training = fitted.training
    names = bendable(training.cohort)
    if len(names) > MOST_CURVES:
        names = _promising(fitted, names)[:MOST_CURVES]
        names = names if _would_bend(fitted, names) else []
    if not names:
        return fitted
    expanded = training.expanded(with_terms(training.cohort, set(names)))
    return replace(fitted.procedure, start_late=True).select(expanded, fitted.seed)


def _residuals(fitted: Fitted) -> np.ndarray:
    training, outcome = fitted.training, fitted.training.cohort.outcome
    return outcome.make_family().gradient(fitted.coefficients.eta(training.X, outcome.offset))


def _would_bend(fitted: Fitted, names: list[str]) -> bool:
    """Whether any bend's score passes its penalty. If not, the fit is the same with curves."""
    fit, training = fitted.fit, fitted.training
    assert fit is not None
    if fitted.procedure.penalty == "unilasso":  # Its λ is on another scale than the scores.
        return True
    bar = (
        BEND_FACTOR * fit.lambda_ * fit.path.l1_ratio / mean_factor(fit.arguments["penalty_factor"])
    )
    residuals, terms = _residuals(fitted), training.design.terms
    for name in names:
        x = training.X[:, terms.columns_of([name])]
        if np.abs(residuals @ Curve(terms[name].inputs).learn(x).encode(x)[:, 1:]).max() > bar:
            return True
    return False


def _promising(fitted: Fitted, names: list[str]) -> list[str]:
    """Those that bend beyond chance among so many, then those in the model, strongest first.

    Neither choice favours chance bends, which the tuning folds would then take for real.
    """
    training, residuals = fitted.training, _residuals(fitted)
    columns = training.design.columns_of(names)
    # A few columns at a time, whose temporaries stay in the cache.
    pieces = np.array_split(columns, 1 + len(columns) // max(8, _PIECE // len(residuals)))
    sd, z = np.hstack([_bend_scores(training.X.T[some], residuals) for some in pieces])
    bent = np.where(z > ndtri(1 - 0.025 / len(names)), z, 0.0)
    strength = np.abs(fitted.coefficients.coef[columns]) * sd
    return [names[j] for j in np.lexsort((-strength, -bent)) if bent[j] or strength[j]]


def _bend_scores(Z: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Each row's SD, and the score statistic for a V shape in it."""
    Z = Z - Z.mean(axis=1, keepdims=True)
    variance = np.vecdot(Z, Z) / len(residuals)
    bends = np.minimum(np.abs(Z), 2 * np.sqrt(variance)[:, None])
    slopes = np.vecdot(Z, bends) / (len(residuals) * variance)
    bends -= bends.mean(axis=1, keepdims=True) + Z * slopes[:, None]
    z = np.abs(bends @ residuals) / np.sqrt(bends**2 @ residuals**2 + 1e-300)
    return np.array([np.sqrt(variance), z])
