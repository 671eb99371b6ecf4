"""The one procedure: impute, expand, screen, tune and select, from one cohort's rows alone.

The analysis runs it once on the cohort, and then again on the training rows of every split. The
model that it returns is the one that is validated, saved, and predicts.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from survsel.analysis import splits
from survsel.analysis.hierarchy import with_main_effects
from survsel.analysis.screening import Screen, Screened
from survsel.analysis.splits import Seed, Stream
from survsel.data.design import Design
from survsel.data.records import Cohort
from survsel.errors import InputError
from survsel.glm.cv import cross_validate
from survsel.glm.tuning import COARSE_LAMBDAS, Coefficients, Fit, Tuner, membership
from survsel.model.model import Model
from survsel.model.predicted import Predicted
from survsel.outcomes import Outcome
from survsel.stats.columns import Columns

LEAST_FOLDS = 3
LEAST_COMPETING_EVENTS = 10  # with fewer, everyone gets the same competing hazard


@dataclass(frozen=True, eq=False)
class Training:
    """Training rows, with the design that was learned on them."""

    cohort: Cohort
    design: Design
    X: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort) -> "Training":
        return cls(
            cohort, *Design.learn_and_encode(cohort.terms, cohort.values, cohort.outcome.clusters)
        )

    @property
    def coded(self) -> np.ndarray:
        """The variables' own columns, with their gaps filled. It may be X itself."""
        terms = self.design.terms
        return self.X if terms.are_plain else self.X.take(terms.coded_columns, axis=1)

    def expanded(self, cohort: Cohort) -> "Training":
        """The same rows as a cohort with more terms. Their gaps are filled already."""
        coded = self.coded
        terms = cohort.terms.learn(coded)
        return Training(cohort, replace(self.design, terms=terms), terms.encode(coded))

    @cached_property
    def columns(self) -> Columns:
        return Columns.of(self.design.terms, self.X)

    def terms_in(self, coef: np.ndarray) -> np.ndarray:
        """Positions of the terms with any column in the model."""
        return np.unique(self.design.owner[coef != 0])

    def names_in(self, coef: np.ndarray) -> tuple[str, ...]:
        return tuple(self.design.terms.names[j] for j in self.terms_in(coef))

    def membership(self, coef: np.ndarray) -> np.ndarray:
        return membership(coef, self.design.owner)


@dataclass(frozen=True)
class Procedure(Tuner):
    """A tuner that draws its own folds, and takes weights, strata and limits from the cohort."""

    folds: int = 10
    repeats: int = 1
    horizons: tuple[float, ...] = ()  # at which its models give risks
    screen: Screen | None = None

    @property
    def selects(self) -> bool:
        return self.mixes != (0.0,) or self.screen is not None

    def variant(self, penalty: str) -> "Procedure":
        """Another penalty at lambda.min, on every candidate, tuned on the same folds."""
        return replace(
            self,
            penalty=penalty,
            l1_ratio=None,
            lambda_="min",
            max_features=None,
            screen=None,
            n_lambdas=COARSE_LAMBDAS if penalty == "ridge" else self.n_lambdas,
            stop_early=True,
            start_late=penalty == "ridge",  # The lasso also serves lambda.1se.
        )

    def fit(self, cohort: Cohort, seed: Seed, *, with_curve: bool = False) -> "Fitted":
        """`with_curve` cross-validates even where λ is given."""
        return self.select(Training.of(cohort), seed, with_curve=with_curve)

    def select(self, training: Training, seed: Seed, *, with_curve: bool = False) -> "Fitted":
        """`fit`, for rows whose design has been learned already."""
        cohort, terms = training.cohort, training.design.terms
        outcome, constraints = cohort.outcome, cohort.constraints
        folds = self._folds(outcome, seed) if self.needs_folds or with_curve else None
        arguments: dict[str, Any] = outcome.arguments | {
            "penalty_factor": constraints.penalty_factor,
            "groups": constraints.groups if self.penalty == "group" else None,
            "lower": constraints.lower,
            "upper": constraints.upper,
            "names": terms.columns,
        }
        if self.screen:
            fit, screened = self.screen.tune(self.tune, cohort, training.columns, folds, arguments)
        else:
            fit, screened = self.tune(training.X, outcome.y, folds, terms.owner, **arguments), None
        fit = with_main_effects(fit, terms, training.X, outcome.y, self.max_features)
        return Fitted(self, training, seed, fit.model, fit, screened)

    def fold_count(self, outcome: Outcome) -> int:
        """No more folds than can each hold an event; 0 where that leaves too few."""
        count = min(self.folds, outcome.informative_patients)
        return count if count >= LEAST_FOLDS else 0

    def _folds(self, outcome: Outcome, seed: Seed) -> np.ndarray:
        if count := self.fold_count(outcome):
            return splits.fold_ids(outcome, count, seed, self.repeats)
        raise InputError(
            f"Cross-validation needs at least {LEAST_FOLDS} {outcome.words.informative}, and "
            f"there are {outcome.informative_patients}."
        )


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a procedure made of some rows."""

    procedure: Procedure
    training: Training
    seed: Seed
    coefficients: Coefficients  # over all of the design's columns
    fit: Fit | None = None  # the path that they were chosen from, if there is one
    screened: Screened | None = None

    @cached_property
    def selected(self) -> tuple[str, ...]:
        return self.training.names_in(self.coefficients.coef)

    @cached_property
    def model(self) -> Model:
        """Made on demand, since a half-sample needs only the selection."""
        return self._build(publish=True)

    def predictions(self, cohort: Cohort) -> Predicted:
        """Those of `model`. Where there is no gap, it need not learn how to fill one."""
        gaps = cohort.has_gaps or self.training.cohort.has_gaps
        return (self.model if gaps else self._build(publish=False)).predictions(cohort)

    def _build(self, publish: bool) -> Model:
        return Model.build(
            self.training.cohort,
            self.training.design,
            self.coefficients.coef,
            self.coefficients.intercept,
            competing_coef=self._competing_coef,
            horizons=self.procedure.horizons,
            publish=publish,
        )

    def eta(self, cohort: Cohort) -> np.ndarray:
        """The model's linear predictor, for a rival that needs no baseline to be compared."""
        design, found = self.training.design, self.coefficients
        if not cohort.has_gaps:  # a subset of thousands is slow to make
            return found.eta(design.matrix(cohort), cohort.outcome.offset)
        kept = replace(found, coef=found.coef[design.columns_of(self.selected)])
        return kept.eta(design.subset(self.selected).matrix(cohort), cohort.outcome.offset)

    @cached_property
    def _competing_coef(self) -> np.ndarray | None:
        """Cause-specific risks need the competing cause's hazard: a lasso on the selected terms."""
        training, procedure = self.training, self.procedure
        outcome = training.cohort.outcome
        if outcome.competing is None or outcome.y.competing is not None or not self.selected:
            return None
        other = outcome.competing_cause
        if other.informative_patients < LEAST_COMPETING_EVENTS:
            return None
        columns = training.design.columns_of(self.selected)
        cv = cross_validate(
            training.X[:, columns],
            other.y,
            folds=procedure._folds(other, (*self.seed, Stream.COMPETING)),
            **other.arguments,
            stop_early=True,
            n_jobs=procedure.jobs,
        )
        coef = np.zeros(training.X.shape[1])
        coef[columns] = cv.path.coef[cv.index_min]
        return coef
