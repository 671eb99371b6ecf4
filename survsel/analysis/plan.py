"""A study's plan: what every resample needs, and how many of each the cohort gets."""

from dataclasses import dataclass, replace

from survsel.analysis.forest import check_growable
from survsel.analysis.procedure import Procedure
from survsel.analysis.screening import Screen
from survsel.analysis.splits import Seed
from survsel.data.records import Cohort
from survsel.errors import InputError
from survsel.glm.surv import Surv
from survsel.outcomes import Outcome
from survsel.settings import Settings
from survsel.stats.horizons import choose_horizons
from survsel.stats.measures import Scorer

_PAIRS_FOR_TEN_FOLDS = 500  # a tenth of the pairs share a fold; with fewer, five folds keep more
_SCORE_ITEMS = 5


@dataclass(frozen=True)
class Effort:
    """Defaults for a cohort's size. One draw of folds decides less as the rows grow."""

    repeats: int  # of the folds that tune the final model
    pairs: int
    outer_repeats: int
    bootstrap_samples: int
    outer_folds: int = 10

    @classmethod
    def for_size(cls, rows: int, columns: int) -> "Effort":
        cells = rows * columns
        if rows > 20_000:
            return cls(1, 25, 1, 50)
        if rows > 5_000 or cells > 1_000_000:
            return cls(2, 50, 1, 100)
        if rows > 1_000 or cells > 100_000:
            return cls(5, 50, 2, 200)
        return cls(10, 50, 5, 200)


def prediction_times(cohort: Cohort, settings: Settings) -> tuple[float, ...]:
    """`--horizon`, checked against this cohort's follow-up, or a default. None but for Cox."""
    outcome = cohort.outcome
    if outcome.censored and cohort.y.start is not None:
        outcome = replace(outcome, y=Surv(cohort.y.time, cohort.y.event))
    limit = settings.censor_at
    reached = limit is not None and limit <= cohort.y.time.max()
    return choose_horizons(outcome, settings.horizon or ([limit] if limit and reached else []))


def check_thresholds(outcome: Outcome, settings: Settings) -> None:
    if settings.threshold and not (
        outcome.predicts_risk and getattr(outcome.y, "start", None) is None
    ):
        raise InputError(
            "--threshold needs a risk that can be scored: a yes/no outcome, or survival "
            "without start times. Leave it out."
        )


@dataclass(frozen=True, eq=False)
class Plan:
    """It is all that a worker is sent, and nothing in it was fitted to the cohort."""

    cohort: Cohort
    procedure: Procedure  # as resamples run it: on one draw of folds, and one thread
    scorer: Scorer
    effort: Effort
    root: int  # the user's seed
    score_items: int = 0  # the most that a bedside score may have; 0 for no score

    @classmethod
    def of(cls, cohort: Cohort, settings: Settings) -> "Plan":
        always = cohort.constraints.always
        if not cohort.constraints.penalty_factor.any():
            raise InputError(
                "--always names every candidate, which leaves nothing to select. For a model "
                "without a penalty, use --lambda 0."
            )
        if settings.max_features is not None and settings.max_features < len(always):
            raise InputError(
                f"--max-features {settings.max_features} is fewer than the {len(always)} variables "
                "that --always keeps, which count towards it. Raise it, or keep fewer."
            )
        outcome = cohort.outcome
        if settings.compare_forest:
            check_growable(outcome)
        times = prediction_times(cohort, settings)
        check_thresholds(outcome, settings)
        # Rows that enter late can be given risks from time zero, but those cannot be scored.
        scorer = Scorer(outcome, times if times and cohort.y.start is None else ())
        screen = settings.screen_p, settings.screen_top
        procedure = Procedure(
            penalty=settings.penalty,
            l1_ratio=settings.l1_ratio,
            lambda_=settings.lambda_,
            max_features=None if settings.keeps_all else settings.max_features,
            stop_early=True,
            start_late=True,
            folds=settings.folds,
            horizons=times,
            screen=Screen(*screen) if any(screen) else None,
        )
        scaled = Effort.for_size(cohort.n, len(cohort.terms.columns))
        asked, bootstrap = settings.validation_repeats, settings.validation == "bootstrap"
        effort = Effort(
            settings.repeats or scaled.repeats,
            settings.pairs or scaled.pairs,
            # Beside a bootstrap, outer folds serve only the curves and the comparisons.
            1 if bootstrap else asked or scaled.outer_repeats,
            (asked or scaled.bootstrap_samples) if bootstrap else 0,
            10 if outcome.comparable_pairs >= _PAIRS_FOR_TEN_FOLDS else 5,
        )
        items = settings.max_features or max(_SCORE_ITEMS, len(always))
        return cls(cohort, procedure, scorer, effort, settings.seed, items * settings.points)

    @property
    def cells(self) -> int:
        return self.cohort.n * len(self.cohort.terms.columns)

    @property
    def horizons(self) -> tuple[float, ...]:
        return self.scorer.horizons

    def seed(self, *path: int) -> Seed:
        return (self.root, *map(int, path))

    def final_procedure(self, jobs: int | None) -> Procedure:
        """For the whole cohort: more draws of folds and, where that is cheap, the whole path."""
        return replace(
            self.procedure,
            repeats=self.effort.repeats,
            stop_early=self.cells > 100_000,
            start_late=False,
            jobs=jobs,
        )
