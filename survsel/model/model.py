"""The fitted model as users meet it: built from a fit, it predicts from raw rows and is saved."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from survsel.data.design import Design
from survsel.data.findings import listing
from survsel.data.records import Cohort
from survsel.model import file
from survsel.model.coarse import publishable_risk
from survsel.model.equation import Equation
from survsel.settings import Settings

if TYPE_CHECKING:
    import pandas as pd


class Model(Equation):
    """A fitted model. It holds no patient's values, so it is the same in memory and in its file."""

    @classmethod
    def build(
        cls,
        cohort: Cohort,
        design: Design,
        coef: np.ndarray,
        intercept: float | None,
        *,
        competing_coef: np.ndarray | None = None,
        horizons: Iterable[float] = (),
        publish: bool = True,
    ) -> "Model":
        """Freeze a fit to `cohort`. Both sets of coefficients are over all of `design.columns`.

        Terms whose coefficients are all zero are left out. A cause-specific model without
        `competing_coef` gives everyone the same hazard of the competing event. `publish` is that
        of `Design.subset`: without it, the model must not leave the resample that it scores.
        """
        used = coef != 0 if competing_coef is None else (coef != 0) | (competing_coef != 0)
        names = [design.terms.names[j] for j in np.unique(design.owner[used])]
        columns, design = design.columns_of(names), design.subset(names, publish)
        coef = np.array(coef[columns], dtype=float)
        competing_coef = None if competing_coef is None else competing_coef[columns]
        absolute_risk, horizons = None, tuple(map(float, horizons))
        if cohort.outcome.censored:
            X = design.matrix(cohort)
            other = None if competing_coef is None else X @ competing_coef
            absolute_risk = publishable_risk(cohort.outcome, X @ coef, other, horizons)
        outcome, time = (
            cohort.outcome_columns.outcome or cohort.outcome_columns.event,
            cohort.outcome_columns.time,
        )
        shown = {
            *design.schema.names,
            outcome,
            time,
            *(stratum.name for stratum in design.schema.strata),
        }
        units = {name: text for name, text in cohort.units.items() if name in shown}
        if time is not None and cohort.outcome_columns.origin is not None:
            units[time] = "days"
        return cls(
            cohort.family,
            design,
            coef,
            None if cohort.outcome.censored else float(intercept or 0.0),
            absolute_risk,
            competing_coef,
            horizons,
            outcome,
            time,
            labels={name: text for name, text in cohort.labels.items() if name in shown},
            units=units,
        )

    def __repr__(self) -> str:
        variables = listing(self.variables) or "no variables"
        note = ", from simulated data" if self.simulated else ""
        return f"<survsel.Model: {self.family}, of '{self.outcome}' on {variables}{note}>"

    def predict(
        self,
        data: Any,
        times: ArrayLike | None = None,
        *,
        id: str | None = None,
        sheet: str | None = None,
        header_row: int | None = None,
        encoding: str | None = None,
        na: str | Iterable[str] = (),
        join: Any = (),
        sample: str | Iterable[str] = (),
    ) -> "pd.DataFrame":
        """Predict for raw new rows, which need only the model's variables, in any order.

        Parameters
        ----------
        data : DataFrame or path
        times : number or numbers, optional
            For a Cox model, when to give survival and risk. By default, the analysis's horizons.
        id : str, optional
            A column to keep, if the rows' identifier is not recognised as one.
        sheet, header_row, encoding, na, join, sample
            How to read the file, as for `select`. Tables are joined by `id`, or else by the
            identifier that the model was fitted with.

        Returns
        -------
        DataFrame
            A row for each row given, under the DataFrame's index or the file's row numbers. The
            rows' identifiers come first, then `linear_predictor`; then `risk` (binomial), `mean`
            (Gaussian, Poisson) or `relative_hazard` with `survival_T` and `risk_T` for each time
            (Cox), or with `expected_T` for recurrent events; `risk_group`, if the model has groups;
            `points`, with the score's own `score_risk`, `score_mean`, `score_risk_T` or
            `score_expected_T`, if it has a bedside score;
            then `imputed` and `out_of_range`, which name the variables concerned.
            `attrs["notes"]` says which rows were skipped, and how many were matched in a join.

        Raises
        ------
        InputError
            For an absent column, a time past follow-up, or an unseen level or stratum (unless rare
            ones were pooled in training: it then joins them, and is marked as out of range).
        """
        from survsel.model.table import predictions_table  # pandas, which a fold does without

        reading = Settings.from_mapping(
            {"sheet": sheet, "header_row": header_row, "encoding": encoding, "na": na}
            | {"join": join, "sample": sample}
        )
        return predictions_table(self, data, times, id, reading)

    def to_dict(self) -> dict[str, Any]:
        """What the model file holds."""
        return file.to_dict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Model":
        return file.from_dict(cls, stored)

    def to_json(self) -> str:
        """The model file's text."""
        return file.to_json(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the model file. An existing file is replaced only if it is a model file too."""
        file.write(self, Path(path))
        return Path(path)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a `model.json` written by this or any earlier release, or the folder that holds it."""
    return file.read(Model, model_file(path))


def model_file(path: str | os.PathLike[str]) -> Path:
    return Path(path, "model.json") if os.path.isdir(path) else Path(path)
