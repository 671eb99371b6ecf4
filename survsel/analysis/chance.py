"""How often a shuffled copy of a term would be selected, in the same half-samples.

A copy enters a half-sample's model when its score against that model's residuals passes λ. Over
the half-samples one copy's scores are about normal, with the residuals' inner products as their
covariance, so thousands of copies cost one small matrix product. Each copy keeps its luck from one
half-sample to the next, as a real noise variable does. Where there is a screen, the copy must
pass that too, by its score against the screen's residuals.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from survsel.analysis.procedure import Fitted, Training
from survsel.data.constraints import mean_factor
from survsel.glm.tuning import Coefficients

LEVEL = 0.025  # a term beats chance when fewer of its copies than this do as well
_COPIES = 2000


@dataclass(frozen=True, eq=False)
class Entry:
    """What it takes to enter one half-sample's model."""

    residuals: np.ndarray  # the loss's gradient, summed within each of the cohort's patients
    bar: float  # the score per SD that a column with a penalty factor of 1 must pass
    margins: dict[int, float]  # each selected term's score, were it left out, over its bar
    screen: tuple[np.ndarray, float] | None = None  # its unit residuals, and the p that passes


def entry(fitted: Fitted, patient: np.ndarray, patients: int) -> Entry:
    """`patient` numbers the training rows' patients, among the whole cohort's."""
    fit, training = fitted.fit, fitted.training
    assert fit is not None
    X, outcome, owner = training.X, training.cohort.outcome, training.design.owner
    at = int(np.abs(fit.path.lambdas - fit.lambda_).argmin())
    penalized = Coefficients.at(fit.path, at)  # before any relaxing
    family, eta = outcome.make_family(), penalized.eta(X, outcome.offset)
    gradient = family.gradient(eta)
    factor, sd = training.cohort.constraints.penalty_factor, np.maximum(fit.path.scale, 1e-300)
    used = fit.arguments["penalty_factor"]
    free = (factor > 0) & np.isfinite(used)
    weights = used[free] / factor[free] if free.any() else np.ones(1)
    bar = fit.lambda_ * fit.path.l1_ratio * float(weights[0]) / mean_factor(used)
    if fitted.procedure.penalty == "unilasso" or not np.allclose(weights, weights[0]):
        # The weights were learned. A copy would be weighed like the columns that stayed out.
        out = (penalized.coef == 0) & free & (fit.path.scale > 0)
        bar = float(np.max(np.abs(gradient @ X[:, out]) / (sd * factor)[out], initial=0))
    bar, margins, mean = max(bar, 1e-100), {}, X.mean(axis=0)
    for term in training.terms_in(penalized.coef * (factor > 0)).tolist():
        own = slice(*np.searchsorted(owner, [term, term + 1]))
        Z = X[:, own] - mean[own]
        scores = family.gradient(eta - Z.dot(penalized.coef[own])) @ Z / (sd * factor)[own]
        margins[term] = float(_size(scores, fitted.procedure.penalty == "group") / bar)
    screen = None
    if screened := fitted.screened:
        null = np.bincount(patient, screened.residuals, patients)
        screen = (null / np.linalg.norm(null)).astype(np.float32), screened.level
    return Entry(np.bincount(patient, gradient, patients).astype(np.float32), bar, margins, screen)


def _size(scores: np.ndarray, grouped: bool) -> np.ndarray:
    """What is held against the bar, from the scores of a term's columns on the last axis."""
    return np.sqrt(np.mean(scores**2, axis=-1)) if grouped else np.abs(scores).max(axis=-1)


def against_copies(
    training: Training,
    entries: Sequence[Entry],
    frequency: np.ndarray,
    grouped: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """For each term, its copies' mean frequency, and whether its own is beyond chance."""
    screens = [e.screen for e in entries if e.screen]
    residuals = np.array([*(e.residuals for e in entries), *(null for null, _ in screens)])
    bars = np.array([e.bar for e in entries] + [1.0] * len(screens))[:, None]
    levels = np.array([level for _, level in screens])[:, None]
    root = _root((residuals @ residuals.T).astype(float)) / bars
    owner, factor = training.design.owner, training.cohort.constraints.penalty_factor
    first, widths = np.unique(owner, return_index=True, return_counts=True)[1:]
    singles = [root @ rng.standard_normal((len(root), _COPIES))]

    def copies(term: int) -> tuple[np.ndarray, np.ndarray]:
        own = slice(first[term], first[term] + widths[term])
        while len(singles) < widths[term]:
            singles.append(root @ rng.standard_normal((len(root), _COPIES)))
        Z = training.X[:, own] - training.X[:, own].mean(axis=0)
        Z = Z / np.maximum(np.linalg.norm(Z, axis=0), 1e-300)
        independent, correlation = np.stack(singles[: widths[term]], axis=-1), Z.T @ Z
        scores = independent[: len(entries)] @ _root(correlation).T
        margins = _size(scores / factor[own], grouped)
        if screens:
            variances, axes = np.linalg.eigh(correlation)
            tested = independent[len(entries) :] @ axes[:, variances > 1e-9]
            margins *= (tested**2).sum(axis=-1) > chdtri(tested.shape[-1], levels)
        return (margins > 1).mean(axis=0), margins.mean(axis=0)

    chance, beyond = np.full(len(first), np.nan), np.zeros(len(first), dtype=bool)
    single = None  # every lone column has the same copies
    for term in np.flatnonzero(
        (factor[first] > 0) & ((widths == 1) | (frequency >= 0.25))
    ).tolist():
        if widths[term] == 1:
            single = single or copies(term)
        frequencies, margins = single if single and widths[term] == 1 else copies(term)
        chance[term] = frequencies.mean()
        if frequency[term] > chance[term] or frequency[term] == 1:
            # A category of many levels is always in, whatever it is. Then the margin decides.
            margin = np.mean([e.margins.get(term, 0.0) for e in entries])
            tied = (frequencies == frequency[term]) & (margins >= margin)
            beyond[term] = np.mean((frequencies > frequency[term]) | tied) < LEVEL
    return chance, beyond


def _root(covariance: np.ndarray) -> np.ndarray:
    """The symmetric one, which has no signs for rounding to flip."""
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.sqrt(values.clip(0))) @ vectors.T
