"""How well does the model predict? The whole procedure, scored on rows that it did not see."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survsel.analysis import comparison, splits
from survsel.analysis.comparison import Rivals
from survsel.analysis.evaluation import Score
from survsel.analysis.plan import Plan
from survsel.analysis.points import scorecard
from survsel.analysis.splits import Split, Stream
from survsel.model.model import Model
from survsel.model.predicted import Predicted
from survsel.parallel import CANNOT_FIT, Failure, Task
from survsel.stats.measures import Scorer

OWN = ""  # the key of the analysis's own model, among the other methods'
POINTS = "points"  # that of its bedside score
_ALL_REFITS = 5_000  # rows; above it, three folds' models show well enough how much they differ


@dataclass(frozen=True, eq=False)
class Tested:
    """What the models of one split's training rows predict for every row of the cohort."""

    split: Split
    predicted: dict[str, Predicted | Failure]
    optimism: dict[str, float]  # a bootstrap sample's: each score on it, less that on the cohort
    model: Model | None = None  # where each row's predictions are to be kept


def outer_folds(plan: Plan) -> list[Split]:
    effort = plan.effort
    return splits.outer_folds(
        plan.cohort.outcome, effort.outer_folds, effort.outer_repeats, plan.seed()
    )


def fold_tasks(plan: Plan, folds: Sequence[Split], methods: tuple[str, ...]) -> list[Task]:
    cost = 3 + comparison.cost(methods, plan.effort.pairs)
    return [Task(fit_and_predict, (split, methods, plan.score_items), cost) for split in folds]


def bootstrap_tasks(plan: Plan) -> list[Task]:
    seeds = (plan.seed(Stream.BOOTSTRAP, k) for k in range(plan.effort.bootstrap_samples))
    return [Task(fit_and_predict, (splits.bootstrap(plan.cohort.outcome, s),), 4) for s in seeds]


def fit_and_predict(
    plan: Plan, split: Split, methods: tuple[str, ...] = (), score_items: int = 0
) -> Tested:
    """The whole procedure, each other method and any score, on a split's training rows."""
    cohort = plan.cohort
    procedure = replace(plan.procedure, start_late="lasso_1se" not in methods)
    fitted = procedure.fit(split.training(cohort), split.seed)
    own = fitted.predictions(cohort)
    if split.resampled:
        sample = Scorer(fitted.training.cohort.outcome, plan.horizons)
        inside, outside = sample.values(own.take(split.train)), plan.scorer.values(own)
        return Tested(split, {}, {key: inside[key] - outside[key] for key in inside})
    chosen = comparison.chosen_key(plan.procedure)
    predicted: dict[str, Predicted | Failure] = dict.fromkeys([OWN, *methods], own)
    others = [key for key in methods if key != chosen]
    for key, rival in Rivals(fitted, plan.effort.pairs).attempt(others).items():
        predicted[key] = rival if isinstance(rival, Failure) else rival.predict(cohort)
    if score_items:
        try:
            card = scorecard(fitted, score_items)
            predicted[POINTS] = card.predictions(cohort, plan.procedure.horizons)
        except CANNOT_FIT as error:
            predicted[POINTS] = Failure(str(error))
    return Tested(split, predicted, {}, None if cohort.rows is None else fitted.model)


def optimism_corrected(found: Score, samples: Sequence[Tested | Failure]) -> Score:
    """Harrell's correction: the apparent value less the mean optimism.

    It stays too high when candidates are many, so its limits are those that the cross-validation
    `found`, widened to hold it.
    """
    measure = found.measure
    optimism = [s.optimism.get(measure.key, math.nan) for s in samples if isinstance(s, Tested)]
    known = list(filter(math.isfinite, optimism))
    if found.apparent is None or 2 * len(known) <= len(samples):
        return found
    value = float(np.clip(found.apparent - np.mean(known), measure.lowest, measure.highest))
    if found.low is None or found.high is None:
        return replace(found, validated=value)
    return replace(found, validated=value, low=min(found.low, value), high=max(found.high, value))


class OuterFolds:
    """The results of `fold_tasks`, arranged by repeat."""

    def __init__(self, plan: Plan, results: Sequence[Tested | Failure]) -> None:
        self.results, self.n, self.count = results, plan.cohort.n, plan.effort.outer_folds

    def _each(self, key: str) -> list[Predicted | Failure]:
        return [r.predicted[key] if isinstance(r, Tested) else r for r in self.results]

    def failures(self, key: str) -> Counter[str]:
        return Counter(found.reason for found in self._each(key) if isinstance(found, Failure))

    def predicted(self, key: str = OWN) -> Predicted:
        """One method's out-of-fold predictions."""
        each = self._each(key)
        made = [found for found in each if isinstance(found, Predicted)]
        folds = np.zeros((len(each) // self.count, self.n), dtype=int)
        eta = np.full(folds.shape, np.nan)
        risk = np.full((*folds.shape, made[0].risk.shape[2] if made else 0), np.nan)
        for position, (result, found) in enumerate(zip(self.results, each, strict=True)):
            repeat, fold = divmod(position, self.count)
            if isinstance(result, Tested):
                folds[repeat, (rows := result.split.test)] = fold
                if isinstance(found, Predicted):
                    eta[repeat, rows], risk[repeat, rows] = found.eta[0, rows], found.risk[0, rows]
        if not (kept := made[: self.count if self.n <= _ALL_REFITS else 3]):
            return Predicted(eta, risk, folds)
        refits = Predicted(np.vstack([f.eta for f in kept]), np.vstack([f.risk for f in kept]))
        return Predicted(eta, risk, folds, refits)
