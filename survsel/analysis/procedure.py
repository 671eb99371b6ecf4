"""The selection procedure: imputation, coding, tuning and selection, from one cohort's rows alone.

The analysis runs it once on the cohort, and then again on the training rows of every resample.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survsel.analysis import resampling
from survsel.analysis.resampling import Seed
from survsel.data.cohort import Cohort
from survsel.data.design import Design
from survsel.errors import InputError
from survsel.glm.tuning import COARSE_LAMBDAS, Fit, Tuner, membership

LEAST_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Training:
    """Training rows, with the design that was learned on them."""

    cohort: Cohort
    design: Design
    X: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort) -> "Training":
        design = Design.learn(cohort)
        return cls(cohort, design, design.matrix(cohort))

    def variables_in(self, coef: np.ndarray) -> np.ndarray:
        """Positions of the variables with any column in the model."""
        return np.unique(self.design.owner[coef != 0])

    def names_in(self, coef: np.ndarray) -> tuple[str, ...]:
        return tuple(self.design.schema.names[j] for j in self.variables_in(coef))

    def owners(self, columns: Any = slice(None)) -> list[str]:
        """The name of each column's variable."""
        return [self.design.schema.names[j] for j in self.design.owner[columns]]

    def membership(self, coef: np.ndarray) -> np.ndarray:
        return membership(coef, self.design.owner)


@dataclass(frozen=True)
class Procedure(Tuner):
    """A tuner that draws its own folds, and takes weights, strata and limits from the cohort."""

    ties: str = "breslow"
    folds: int = 10
    repeats: int = 1

    @property
    def selects(self) -> bool:
        return self.mixes != (0.0,)

    def variant(self, penalty: str) -> "Procedure":
        """Another penalty at lambda.min, tuned on the same folds."""
        return replace(
            self,
            penalty=penalty,
            l1_ratio=None,
            lambda_="min",
            max_features=None,
            n_lambdas=COARSE_LAMBDAS if penalty == "ridge" else self.n_lambdas,
            stop_early=True,
        )

    def fit(self, training: Training, seed: Seed, *, with_curve: bool = False) -> Fit:
        """Tune and select. `with_curve` cross-validates even where λ is given."""
        cohort, constraints = training.cohort, training.cohort.constraints
        folds = self._folds(cohort, seed) if self.needs_folds or with_curve else None
        return self.tune(
            training.X,
            cohort.y,
            folds,
            training.design.owner,
            family=cohort.family,
            weights=cohort.weights,
            offset=cohort.offset,
            strata=cohort.strata,
            ties=self.ties,
            penalty_factor=constraints.penalty_factor,
            groups=constraints.groups if self.penalty == "group" else None,
            lower=constraints.lower,
            upper=constraints.upper,
            names=training.design.columns,
        )

    def fold_count(self, cohort: Cohort) -> int:
        """No more folds than can each hold an event; 0 where that leaves too few."""
        count = min(self.folds, resampling.informative_patients(cohort))
        return count if count >= LEAST_FOLDS else 0

    def _folds(self, cohort: Cohort, seed: Seed) -> np.ndarray:
        if count := self.fold_count(cohort):
            return resampling.folds(cohort, count, seed, self.repeats)
        raise InputError(
            f"Cross-validation needs at least {LEAST_FOLDS} "
            f"{resampling.describe_informative(cohort)}, and there are "
            f"{resampling.informative_patients(cohort)}."
        )
