"""How much one patient's prediction depends on the sample (Riley and Collins 2023).

Models of half the patients scatter about the cohort's own as a bootstrap's would.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survsel.analysis import splits
from survsel.analysis.plan import Plan
from survsel.analysis.procedure import Fitted
from survsel.data.records import Cohort
from survsel.errors import NotEstimable
from survsel.parallel import Task
from survsel.stats.calibration import quantile_groups
from survsel.stats.curves import floats

PAIRS = 20  # of the half-samples that are asked
_MOST_ROWS = 1000


@dataclass(frozen=True)
class Instability:
    """In groups of rising prediction: means over their patients, of whom there are ten or more."""

    horizon: float | None
    predicted: tuple[float, ...]  # by the model
    low: tuple[float, ...]  # the range that holds 95% of other samples' predictions for one patient
    high: tuple[float, ...]
    mean_gap: float  # between the model's prediction and another sample's
    samples: int


def watch(fitted: Fitted, cohort: Cohort) -> np.ndarray:
    """The predictions for an even sample of the cohort's rows."""
    watched = cohort.take(np.arange(0, cohort.n, -(-cohort.n // _MOST_ROWS)))
    return fitted.predictions(watched).response(watched.outcome)[0]


def tasks(plan: Plan) -> list[Task]:
    """For a penalty that selects nothing, and so has no half-samples of its own."""
    halves = splits.halves(plan.cohort.outcome, min(PAIRS, plan.effort.pairs), plan.seed())
    return [Task(_watch_half, (split,), 2) for split in halves]


def _watch_half(plan: Plan, split: splits.Split) -> np.ndarray:
    return watch(plan.procedure.fit(split.training(plan.cohort), split.seed), plan.cohort)


def summarise(fitted: Fitted, others: Sequence[object]) -> Instability:
    own = watch(fitted, fitted.training.cohort)
    table = np.array([o for o in others if isinstance(o, np.ndarray) and np.isfinite(o).all()])
    if len(table) < 10:
        raise NotEstimable("Too few half-samples were fitted to show how predictions vary.")
    limits = np.quantile(table, [0.025, 0.975], axis=0, method="median_unbiased")
    lines = np.array([own, *limits])
    means = np.array([lines[:, rows].mean(axis=1) for rows in quantile_groups(own, 10)[1]]).T
    horizon = max(fitted.model.horizons, default=None)
    predicted, low, high = map(floats, means)
    return Instability(horizon, predicted, low, high, float(abs(table - own).mean()), len(table))
