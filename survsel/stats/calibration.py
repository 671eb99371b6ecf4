"""Whether predictions are as large as what happened."""

import math
from dataclasses import dataclass, replace

import numpy as np

from survsel.data.rounding import round_step_up
from survsel.errors import NotEstimable
from survsel.glm.distributions import BINOMIAL
from survsel.model.predicted import Predicted, over_repeats
from survsel.outcomes import Outcome, rows_by_label
from survsel.stats.columns import Columns
from survsel.stats.estimate import LINE, POSITIVE, SHARE, Estimate, Interval, Range
from survsel.stats.likelihood import Likelihood
from survsel.stats.refit import refit_table
from survsel.stats.risksets import Incidence
from survsel.stats.target import Target

SMALLEST_GROUP = 10
_SPAN = 0.75  # the share of patients behind each point of the smooth curve
_SMOOTH_POINTS = 25
_BINS = 20


@dataclass(frozen=True)
class Band:
    """A curve with pointwise 95% limits."""

    x: tuple[float, ...]
    y: tuple[float, ...]
    low: tuple[float | None, ...]
    high: tuple[float | None, ...]


@dataclass(frozen=True)
class Calibration:
    """Observed against predicted risks, means or rates: in groups, smoothed, and in the large."""

    horizon: float | None
    predicted: tuple[float, ...]  # in up to ten groups of rising prediction
    observed: tuple[float, ...]
    low: tuple[float | None, ...]  # 95% limits of `observed`
    high: tuple[float | None, ...]
    sizes: tuple[int, ...]
    observed_mean: float
    predicted_mean: float
    ratio: Interval | None  # observed over expected; none for a measurement
    intercept: Interval | None  # what the linear predictor, or a risk's logit, is short by
    smooth: Band | None
    edges: tuple[float, ...]  # of the predictions' histogram, whose end bins hold the extremes
    counts: tuple[int, ...]


def calibration_slope(outcome: Outcome, predicted: Predicted, inflation: float = 1.0) -> Interval:
    """The coefficient of the linear predictor in a new model; an offset stays an offset.

    1 is ideal; below 1 the predictions are too extreme, and above 1 too timid. Out of fold, one
    model is fitted with its own baseline or intercept for each repeat and fold.
    """
    eta = predicted.eta if outcome.offset is None else predicted.eta - outcome.offset
    value = None if predicted.folds is None else _within_folds(outcome, eta, predicted.folds)
    known, mean = over_repeats(eta)
    effect = refit_table(Columns.single(mean, "slope"), outcome.take(known)).effects[0]
    if effect.estimate is None or effect.high is None:
        raise NotEstimable(
            "There is no calibration slope: the predictions are all alike, or separate the "
            "outcomes completely."
        )
    value = effect.estimate if value is None else value
    half_width = (effect.high - effect.estimate) * math.sqrt(inflation)
    if predicted.refits is not None:  # How far a model is shrunk varies with the draw of its folds.
        offset = 0.0 if outcome.offset is None else outcome.offset
        sizes = np.std(predicted.refits.eta - offset, axis=1)
        half_width = math.hypot(half_width, 1.96 * value * sizes.std() / max(sizes.mean(), 1e-300))
    return Interval(value, value - half_width, value + half_width)


def varying_folds(
    score: np.ndarray, folds: np.ndarray, what: str
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows and scores of each fold whose model tells patients apart."""
    blocks = [
        (rows, own[rows])
        for own, fold in zip(score, folds, strict=True)
        for rows in rows_by_label(fold)
    ]
    varying = [(rows, x) for rows, x in blocks if np.ptp(x) > 1e-10 * np.abs(x).max(initial=1.0)]
    if 2 * len(varying) < len(blocks):
        raise NotEstimable(f"There is no {what}, because most folds selected nothing.")
    return varying


def _within_folds(outcome: Outcome, eta: np.ndarray, folds: np.ndarray) -> float:
    # A fold without events says nothing about the slope, and has no finite intercept.
    blocks = [
        b
        for b in varying_folds(eta, folds, "calibration slope")
        if outcome.take(b[0]).effective_size
    ]
    if not blocks:
        raise NotEstimable("There is no calibration slope, because the folds are too small.")
    stacked = replace(outcome.take(np.concatenate([rows for rows, _ in blocks])), clusters=None)
    block = np.repeat(np.arange(len(blocks)), [len(rows) for rows, _ in blocks])
    X = np.concatenate([x - x.mean() for _, x in blocks])[:, None]
    if not outcome.censored:
        X = np.column_stack([X, block[:, None] == np.arange(1, len(blocks))])
    elif stacked.strata is None:
        stacked = replace(stacked, strata=block)
    else:
        labels, codes = np.unique(stacked.strata, return_inverse=True)
        stacked = replace(stacked, strata=block * len(labels) + codes)
    names = ["slope", *map(str, range(1, X.shape[1]))]
    model = Likelihood(Columns(X, names, names), stacked)
    fit = model.fit()
    if "slope" not in model.blocks or model.diverged(fit)[model.lead]:
        raise NotEstimable("There is no calibration slope: the predictions separate the outcomes.")
    return float(model.original(fit.beta)[0][0])


def calibration_curve(target: Target, predicted: np.ndarray, smooth: bool = True) -> Calibration:
    """A group has about ten events or more. One not followed to the horizon is left out."""
    outcome = target.outcome
    if len(outcome) < 2 * SMALLEST_GROUP:
        raise NotEstimable(f"A calibration curve needs at least {2 * SMALLEST_GROUP} patients.")
    size = outcome.effective_size
    count = int(np.clip(size // (20 if size == len(outcome) else 10), 3, 10))
    points = []
    for rows in quantile_groups(predicted, min(count, len(outcome) // 10))[1]:
        group = Target(outcome.take(rows), target.horizon)
        # Ten rows can be one patient's.
        if 2 * group.outcome.patients >= SMALLEST_GROUP and (found := observed(group)):
            mean = group.mean(predicted[rows]).value
            points.append((mean, found.value, found.low, found.high, len(rows)))
    if not points or observed(target) is None:
        raise NotEstimable("There is no calibration curve: nobody was followed to the horizon.")
    seen, expected = target.ratio(target.values), target.mean(predicted)
    edges = _round_grid(predicted, _BINS)
    counts = np.histogram(predicted.clip(edges[0], edges[-1]), edges)[0]
    means, values, low, high, sizes = zip(*points, strict=True)
    return Calibration(
        *(target.horizon, means, values, low, high, sizes, seen.value, expected.value),
        ratio=None if outcome.linear else _ratio(seen, expected),
        intercept=_intercept(target, predicted, seen),
        smooth=_smooth(target, predicted) if smooth and len(points) > 2 else None,
        edges=tuple(edges.tolist()),
        counts=tuple(counts.tolist()),
    )


def quantile_groups(score: np.ndarray, count: int) -> tuple[list[float], list[np.ndarray]]:
    """Cuts, and the rows of up to `count` groups. Equal scores stay together in the lower one."""
    cuts: list[float] = []
    below = 0
    for cut in np.quantile(score, np.arange(1, count) / count):
        reached = int((score <= cut).sum())
        if reached == len(score):  # the highest score is so common that it makes its own group
            cut = score[score < cut].max(initial=-np.inf)
            reached = int((score <= cut).sum())
        if min(reached - below, len(score) - reached) >= SMALLEST_GROUP:
            cuts.append(_between(score[score <= cut].max(), score[score > cut].min()))
            below = reached
    return cuts, rows_by_label(np.searchsorted(cuts, score))


def _between(low: float, high: float) -> float:
    """The roundest number between two patients' scores, since a cut is published."""
    middle = (low + high) / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((cut for cut in rounded if low < cut < high), float(low))


def observed(target: Target) -> Interval | None:
    """The risk, mean or rate of all its rows; None if they were not followed to the horizon."""
    outcome = target.outcome
    if target.horizon is not None and Incidence(outcome).known_until < target.horizon:
        return None
    found = replace(target.ratio(target.values), size=outcome.patients)
    if _scale(outcome) is POSITIVE and not found.value:
        return Interval(0.0, 0.0, float(-np.log(0.025) / target.weights.sum()))
    return found.interval(_scale(outcome), counted=outcome.predicts_risk and not outcome.weighted)


def _scale(outcome: Outcome) -> Range:
    return SHARE if outcome.predicts_risk else LINE if outcome.linear else POSITIVE


def _ratio(seen: Estimate, expected: Estimate) -> Interval | None:
    if not (seen.value > 0 and expected.value > 0):
        return None
    ratio = seen.value / expected.value
    influence = (seen.influence - ratio * expected.influence) / expected.value
    return Estimate(ratio, influence, seen.size).interval(POSITIVE)


def _intercept(target: Target, predicted: np.ndarray, seen: Estimate) -> Interval | None:
    """The shift that makes the mean prediction right: the intercept beside a slope held at 1."""
    scale = _scale(target.outcome)
    if not scale.lowest < seen.value < scale.highest:
        return None
    distribution = BINOMIAL if scale is SHARE else target.outcome.distribution
    eta = distribution.link(predicted.clip(scale.lowest + 1e-12, scale.highest - 1e-12))
    shift, reach = 0.0, math.inf if scale is LINE else 1.0
    for _ in range(100):
        mean = distribution.inverse_link(eta + shift)
        expected, slope = target.mean(mean), target.mean(distribution.variance(mean)).value
        step = (seen.value - expected.value) / slope
        shift += min(max(step, -reach), reach)
        if abs(step) < 1e-10 * (1 + abs(shift) + abs(seen.value)):
            return Estimate(shift, (seen - expected).influence / slope, seen.size).interval()
    return None


def _smooth(target: Target, predicted: np.ndarray) -> Band:
    """Loess: local lines with tricube weights. The libraries' take no weights, and give no band."""
    scale, points = _scale(target.outcome), []
    grid = _round_grid(predicted, _SMOOTH_POINTS)[1:-1]
    for x in grid.tolist():
        gap = predicted - x
        reach = max(np.quantile(abs(gap), _SPAN), 1e-300) * 1.001
        weights = target.weights * (1 - np.minimum(abs(gap) / reach, 1) ** 3) ** 3
        Z = np.array([np.ones_like(gap), gap / reach])
        information = (Z * weights) @ Z.T
        if np.linalg.cond(information) > 1e8:
            continue
        solver = np.linalg.solve(information, Z * weights)
        line, leverage = solver @ target.values, (solver * Z).sum(axis=0)
        residuals = (target.values - line @ Z) / np.maximum(1 - leverage, 0.01)
        found = target.estimate(float(line[0]), solver[0] * residuals)
        limits = found.interval(SHARE if scale is SHARE else LINE)
        points.append(
            (x, *np.clip([limits.value, limits.low, limits.high], scale.lowest, None).tolist())
        )
    return Band(*(tuple(point[k] for point in points) for k in range(4)))


def _round_grid(predicted: np.ndarray, count: int) -> np.ndarray:
    """About `count` round steps that cover all but the extremes."""
    low, high = np.quantile(predicted, [0.025, 0.975]).tolist()
    least = max((high - low) / count, 1e-3 * max(abs(low), abs(high)), 1e-12)
    step = round_step_up(least, (1, 2, 2.5, 5))
    return step * np.arange(math.floor(low / step), math.floor(high / step) + 2)
