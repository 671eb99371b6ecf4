"""A study from end to end: a table and settings in, a result that can be read and saved out."""

import os
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from survsel.analysis.result import Analysis
from survsel.analysis.revalidation import Revalidation, revalidate
from survsel.errors import InputError
from survsel.model.model import Model, load_model, model_file
from survsel.parallel import Progress
from survsel.settings import Settings
from survsel.studyfile import Study, read_study, study_of

if TYPE_CHECKING:
    import pandas as pd

    from survsel.compare.result import Comparison
    from survsel.overview import Overview


class _Readable:
    """A result in a terminal, a notebook or a script."""

    @cached_property
    def tables(self: Any) -> "dict[str, pd.DataFrame]":
        """The report's tables, by the names of their CSV files, as DataFrames of numbers."""
        from survsel.report.sections import compose
        from survsel.report.spreadsheet import frames

        return frames(compose(self))

    def __str__(self: Any) -> str:
        from survsel.report.terminal import summary

        return summary(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self: Any) -> str:
        from survsel.report.html import fragment

        return fragment(self)


@dataclass(frozen=True, eq=False, repr=False)
class Result(_Readable, Analysis):
    """What `select` and `run` return.

    Print it for a summary. `selected` lists the chosen variables, `model` predicts, `to_dict()`
    gives everything as plain values, and `save()` writes the report. It holds no patient's row,
    unless `keep_predictions` asked for `predictions`.
    """

    study: Study  # where the data came from, without any DataFrame

    def save(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write the report, its figures and tables, the model and the study file; all or nothing.

        The folder defaults to the study file's `out`, or else to the name of the study or data
        file followed by `-report`. Only files that survsel wrote there are ever replaced.
        """
        from survsel.report.save import save

        folder = self.study.folder if folder is None else Path(folder)
        save(self, folder, inputs=self.study.inputs)
        return folder


@dataclass(frozen=True, eq=False, repr=False)
class Validation(_Readable, Revalidation):
    """What `validate` returns.

    Print it for a summary. `each` has every cohort's scores and curves, `recalibrated` is the
    updated model if one was asked for, and `save()` writes the report. It holds no patient's row.
    """

    inputs: tuple[Path, ...]

    def save(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write the report, its figures and tables, and any recalibrated model; all or nothing.

        The folder defaults to the first file's name followed by `-validation`.
        """
        from survsel.report.save import save_validation

        if folder is None:
            source = self.cohorts.first.source.name
            folder = f"{'survsel' if source == 'DataFrame' else Path(source).stem}-validation"
        save_validation(self, Path(folder), self.inputs)
        return Path(folder)


def select(data: Any, *, progress: Progress | None = None, **settings: Any) -> Result:
    """Select the features that matter for an outcome, and say how sure and how predictive they are.

    Parameters
    ----------
    data : DataFrame or path
        A row for each patient: text, Excel, SPSS, Stata, SAS, R or Parquet.
    progress : callable, optional
        Called as ``progress(stage, done, total)``.
    **settings
        `time` and `event`, or `outcome`; then any other field of `survsel.Settings`. They are the
        options of `survsel select`, with `_` for `-`, and `lambda_` for `--lambda`.

    Raises
    ------
    InputError
        If the data or the settings cannot be used. The message names the cause and the fix.

    Examples
    --------
    >>> result = select("cohort.xlsx", time="days", event="died", drop="ward")  # doctest: +SKIP
    >>> result.save("report")  # doctest: +SKIP
    """
    return conduct(Study(data, Settings.from_mapping(settings)), progress)


def run(
    path: str | os.PathLike[str], *, progress: Progress | None = None, **overrides: Any
) -> Result:
    """Run the analysis that a study file describes. Keywords replace the file's settings.

    Nothing is written until `Result.save` is called.
    """
    return conduct(read_study(path, overrides), progress)


def conduct(study: Study, progress: Progress | None = None) -> Result:
    from survsel.analysis.run import analyse
    from survsel.precompile import sharing_compilation

    with sharing_compilation(study.settings.jobs):
        analysis = analyse(study.data, study.settings, progress)
    record = study.record()
    parts = {part.name: getattr(analysis, part.name) for part in fields(Analysis)}
    parts["settings"] = record.settings
    return Result(**parts, study=record)


def validate(
    model: Model | str | os.PathLike[str], *tables: Any, recalibrate: bool = False, **settings: Any
) -> Validation:
    """Test a saved model on any number of cohorts, without its training data.

    Parameters
    ----------
    model : Model or path
        Or a model file, or the folder of a report.
    *tables : DataFrame or path
        A cohort each, with the model's variables and its outcome.
    recalibrate : bool
        Also fit a new slope, and intercept or baseline hazard, to all the cohorts together.
    **settings
        `rescale`, `horizon`, `threshold`, `missing`, and those of `select` that say how to read
        a file and its outcome. By default the outcome is read as it was for the model.
    """
    if not isinstance(model, Model | str | os.PathLike):
        raise InputError("Give the model first: a model file, a report's folder or `result.model`.")
    if len(tables) == 1 and isinstance(tables[0], list | tuple):
        tables = tuple(tables[0])
    path = None if isinstance(model, Model) else model_file(model)
    found = revalidate(
        model if isinstance(model, Model) else load_model(model), tables, settings, recalibrate
    )
    record = Study(path, found.settings).record()
    parts = {part.name: getattr(found, part.name) for part in fields(Revalidation)}
    parts["settings"] = record.settings
    return Validation(**parts, inputs=record.inputs)


def inspect(data: Any, **settings: Any) -> "Overview":
    """How each column would be read, what is missing, the findings and the likely outcomes.

    Nothing is fitted. It takes `select`'s settings, and needs none of them.
    """
    from survsel.overview import Overview

    return Overview.of(data, Settings.from_mapping(settings))


def compare_glmnet(
    data: Any,
    *,
    rscript: str = "Rscript",
    against: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> "Comparison":
    """Fit the same design, λs and folds here and in your own R glmnet, and set them side by side.

    It takes `select`'s settings; `data` may be a study file, whose settings they replace.
    `rscript` is the program that runs R; `against` is a file of
    coefficients saved from R, to compare with instead of running it.
    """
    from survsel.compare.run import compare

    study = study_of(data, settings)
    return compare(study.data, study.settings, rscript=rscript, against=against)
