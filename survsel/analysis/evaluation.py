"""The one evaluation of predictions for unseen rows: out of fold, in a subgroup, or elsewhere."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from survsel.analysis.omissions import Omissions
from survsel.errors import NotEstimable
from survsel.model.predicted import Predicted, over_repeats
from survsel.outcomes import Measure
from survsel.stats.calibration import (
    Calibration,
    calibration_curve,
    calibration_slope,
    quantile_groups,
    varying_folds,
)
from survsel.stats.curves import Classification, NetBenefit, Roc, classify, net_benefit, roc_curve
from survsel.stats.estimate import Estimate, Interval, Range
from survsel.stats.groups import RiskGroups, risk_groups
from survsel.stats.measures import Scorer, key_at
from survsel.stats.pooling import pool, poolable
from survsel.stats.target import Target

_SLOPE = Measure("calibration_slope", "Calibration slope", None, -math.inf, math.inf, "one")


@dataclass(frozen=True)
class Score:
    """One measure of performance."""

    measure: Measure  # key, label, horizon
    apparent: float | None = None  # on the rows that the model was fitted to
    validated: float | None = None
    low: float | None = None  # 95% limits of the validated value
    high: float | None = None

    @classmethod
    def of(cls, measure: Measure, apparent: float | None, found: Interval | None = None) -> "Score":
        """With None for NaN."""
        values = [apparent, *((found.value, found.low, found.high) if found else ())]
        return cls(measure, *(v if v is not None and math.isfinite(v) else None for v in values))

    @property
    def interval(self) -> Interval | None:
        return None if self.validated is None else Interval(self.validated, self.low, self.high)

    @property
    def poolable(self) -> bool:
        return (found := self.interval) is not None and poolable(found, scale_of(self.measure))


@dataclass(frozen=True)
class Pooling:
    """A random-effects summary of one measure."""

    score: Score
    prediction: Interval | None  # where a new cohort's own value should lie
    tau: float  # the SD between cohorts, on the logit or log scale where the measure has bounds
    cohorts: int


@dataclass(frozen=True)
class Curves:
    """One entry per horizon for Cox."""

    slope: Interval | None = None
    calibration: tuple[Calibration, ...] = ()
    roc: tuple[Roc, ...] = ()
    net_benefit: tuple[NetBenefit, ...] = ()
    risk_groups: RiskGroups | None = None
    thresholds: tuple[Classification, ...] = ()


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Score]  # the main measure first, and those of calibration last
    curves: Curves
    chance_p: float | None  # one-sided, of the main measure being no better than chance

    @property
    def main(self) -> Score:
        return next(iter(self.scores.values()))

    @property
    def beats_chance(self) -> bool:
        return self.chance_p is not None and self.chance_p < 0.05


@dataclass(frozen=True)
class Decisions:
    """How predictions are put to use."""

    cuts: Sequence[float] | None = None  # of risk groups; None takes thirds, for survival
    horizon: float | None = None  # of the risk that is cut: the model's last
    thresholds: Sequence[float] = ()


def scale_of(measure: Measure) -> Range:
    return Range(measure.lowest, measure.highest)


def score(measure: Measure, apparent: float | None, found: Estimate | None) -> Score:
    return Score.of(measure, apparent, found.interval(scale_of(measure)) if found else None)


def evaluate(
    scorer: Scorer,
    predicted: Predicted,
    omitted: Omissions,
    apparent: Mapping[str, float] | None = None,
    decisions: Decisions | None = None,
    smooth: bool = True,
) -> Evaluation:
    """Every measure with its interval, and the curves. `decisions` adds those about acting.

    The `smooth` calibration curve is the costliest part, and no score needs it.
    """
    outcome, main = scorer.outcome, scorer.measures[0]
    estimates = {measure: scorer.estimate(measure, predicted) for measure in scorer.measures}
    scores = [score(m, (apparent or {}).get(m.key), found) for m, found in estimates.items()]
    first = estimates[main]
    inflation = first.inflation if first else 1.0
    slope = omitted.attempt("slope", calibration_slope, outcome, predicted, inflation)
    means = {t: mean for t, mean in scorer.means(predicted).items() if np.isfinite(mean).any()}
    tried = [omitted.attempt("calibration", _calibration, *pair, smooth) for pair in means.items()]
    calibrations = tuple(filter(None, tried))
    scores += _calibration_scores(slope, calibrations)
    curves = Curves(slope, calibrations)
    if decisions is not None:
        risks = means.items() if outcome.predicts_risk else ()
        groups = None
        if outcome.censored or decisions.cuts is not None:
            groups = omitted.attempt(
                "risk_groups", _groups, scorer, predicted, decisions, inflation
            )
        refits = scorer.means(predicted.refits) if predicted.refits else {}
        classified = [
            omitted.attempt("thresholds", classify, *pair, threshold, refits.get(pair[0]))
            for pair in risks
            for threshold in decisions.thresholds
        ]
        curves = Curves(
            *(slope, calibrations),
            tuple(filter(None, [omitted.attempt("roc", _roc, *pair, predicted) for pair in risks])),
            tuple(filter(None, [omitted.attempt("net_benefit", net_benefit, *p) for p in risks])),
            groups,
            tuple(filter(None, classified)),
        )
    chance_p = first.p_above(main.chance) if first else None
    return Evaluation({found.measure.key: found for found in scores}, curves, chance_p)


def _calibration(target: Target, predicted: np.ndarray, smooth: bool) -> Calibration:
    known, mean = over_repeats(predicted)
    target = target if known.all() else Target(target.outcome.take(known), target.horizon)
    return calibration_curve(target, mean, smooth)


def _calibration_scores(slope: Interval | None, curves: Sequence[Calibration]) -> Iterator[Score]:
    if slope:
        yield Score.of(_SLOPE, None, slope)
    for curve in curves:
        for key, label, lowest, better, found in (
            ("observed_expected", "Observed over expected", 0.0, "one", curve.ratio),
            ("calibration_intercept", "Calibration intercept", -math.inf, "zero", curve.intercept),
        ):
            if (time := curve.horizon) is not None:
                key, label = key_at(key, time), f"{label} at {time:.10g}"
            if found:
                yield Score.of(Measure(key, label, time, lowest, math.inf, better), None, found)


def _roc(target: Target, risk: np.ndarray, predicted: Predicted) -> Roc:
    if predicted.folds is not None:  # Empty models would rank patients by their fold alone.
        varying_folds(risk, predicted.folds, "ROC curve")
    return roc_curve(target, risk)


def _groups(
    scorer: Scorer, predicted: Predicted, decisions: Decisions, inflation: float
) -> RiskGroups:
    outcome = scorer.outcome
    risk = predicted.response(outcome)
    if predicted.folds is not None:
        varying_folds(risk, predicted.folds, "figure of risk groups")
    known, mean = over_repeats(risk)
    if not known.any():
        raise NotEstimable("There are no risk groups, since no risk could be predicted.")
    cuts = quantile_groups(mean, 3)[0] if decisions.cuts is None else decisions.cuts
    labels = outcome.words.groups(len(cuts) + 1)
    return risk_groups(outcome.take(known), mean, cuts, labels, decisions.horizon, inflation)


def pool_scores(each: Sequence[Mapping[str, Score]]) -> dict[str, Pooling]:
    """Each measure that at least two cohorts have, pooled on its own stretched scale."""
    measures = {key: found.measure for scores in each for key, found in scores.items()}
    pooled = {}
    for key, measure in measures.items():
        intervals = [found for scores in each if key in scores and (found := scores[key].interval)]
        if summary := pool(intervals, scale_of(measure)):
            pooled[key] = Pooling(
                Score.of(measure, None, summary.mean),
                summary.prediction,
                summary.tau,
                summary.cohorts,
            )
    return pooled
