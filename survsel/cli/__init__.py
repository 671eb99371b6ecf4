"""The command line: arguments, progress and exit codes. Each command imports what it needs."""

import atexit
import gc
import io
import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from survsel import __version__
from survsel.cli.options import READING, SectionedCommand, given, in_sections, settings_options
from survsel.cli.progress import INTERRUPTED, working
from survsel.cli.size import size
from survsel.errors import ConvergenceError, InputError
from survsel.settings import OF_A_SAVED_MODEL, SETTINGS, Settings

if TYPE_CHECKING:
    from survsel.studyfile import Study

BAD_INPUT, FAILED = 2, 1
_PATH = click.Path(path_type=Path, readable=False)  # whoever opens it says what is wrong with it
_DATA = in_sections("Reading the file", "Outcome", "Candidates")
_SPEED = ("quick", "seed", "jobs")
_json = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON. Without --out, no file is written."
)


def _out(help: str, metavar: str = "DIR") -> Any:
    return click.option("--out", type=_PATH, metavar=metavar, help=help)


class _Commands(click.Group):
    command_class = SectionedCommand

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **options: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            # Windows gives a file or a pipe its legacy code page, which lacks λ and most names.
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        # Imports make half a million objects that last. Searching them for garbage, again and
        # again and once more at the end, would take a tenth of a small analysis.
        gc.set_threshold(30_000)
        atexit.register(gc.freeze)
        # On Windows click would expand the wildcards of --predictors as file names.
        options["windows_expand_args"] = False
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            message, code = f"Error: {error}", BAD_INPUT
        except ConvergenceError as error:
            message, code = f"Error: {error}", FAILED
        except MemoryError:
            message, code = "Error: Out of memory. Try --jobs 1, or fewer --predictors.", FAILED
        except KeyboardInterrupt:
            message, code = "Interrupted.", INTERRUPTED
        _say(message, err=True)
        ctx.exit(code)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with: survsel demo",
)
@click.version_option(__version__, message="survsel %(version)s")
def main() -> None:
    """Which features matter for an outcome, how sure that is, and how well they predict."""


@main.command(short_help="Analyse an example cohort, and write its report.")
@click.argument("name", type=click.Choice(["breast-cancer", "poisoning"]), default="breast-cancer")
@_out("The folder for the data and the report. Default: NAME-demo.")
@_json
@settings_options(_SPEED, others_hidden=True)
def demo(name: str, out: Path | None, as_json: bool, **options: Any) -> None:
    """Analyse a real breast cancer trial, or a simulated pesticide poisoning cohort.

    The data and the study file are written beside the report, to change and rerun.
    """
    from tempfile import TemporaryDirectory

    from survsel.demo import write_study
    from survsel.studyfile import read_study

    overrides = given(options)
    with TemporaryDirectory() as scratch:
        study = read_study(write_study(name, Path(scratch)), overrides)
        if out is None and as_json:
            _analyse(study, None, as_json)
            return
    out = out or Path(f"{name}-demo")
    _check_folder(out)
    study_file = write_study(name, out)
    _analyse(read_study(study_file, overrides), out, as_json)
    _say(
        f"\nThis was the study in {study_file}, which `survsel run` repeats. On your own file:\n"
        "  survsel inspect cohort.xlsx\n"
        "  survsel select cohort.xlsx --time TIME_COLUMN --event EVENT_COLUMN",
        err=as_json,
    )


@main.command(short_help="Show how a file's columns are read, without fitting.")
@click.argument("file", type=_PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@settings_options(_DATA, others_hidden=True)
def inspect(file: Path, as_json: bool, **options: Any) -> None:
    """Show how each column of FILE is read, what is missing, the findings and the likely outcomes.

    With the outcome named, the checks that need it run too.
    """
    settings = Settings(**given(options))
    from survsel.overview import Overview

    _show(Overview.of(file, settings), as_json)


@main.command(short_help="Select features from a file, validate them and write a report.")
@click.argument("file", type=_PATH)
@_out("The folder for the report. Default: FILE's name with -report.")
@_json
@settings_options(SETTINGS)
def select(file: Path, out: Path | None, as_json: bool, **options: Any) -> None:
    """Select the features of FILE that matter for an outcome, validate them and write a report.

    FILE has a row for each patient: CSV, Excel, SPSS, Stata, SAS, R or Parquet.

    \b
      survsel select cohort.xlsx --time days --event died
      survsel select cohort.csv --outcome readmitted --drop ward --always age
    """
    from survsel.studyfile import Study

    if file.suffix == ".toml":
        raise InputError(f"'{file}' is a study file. Give it to `survsel run`.")
    _analyse(Study(file, Settings(**given(options))), out, as_json)


@main.command(short_help="Run the analysis that a study file describes.")
@click.argument("study", type=_PATH)
@_out("The folder for the report. Default: the study's out, or its name with -report.")
@_json
@settings_options(_SPEED, others_hidden=True)
def run(study: Path, out: Path | None, as_json: bool, **options: Any) -> None:
    """Run the analysis in STUDY, a TOML file such as the study.toml beside every report.

    Any option of `survsel select` given here replaces the file's setting.
    """
    from survsel.studyfile import read_study

    _analyse(read_study(study, given(options)), out, as_json)


@main.command(short_help="Predict for new patients from a saved model.")
@click.argument("model", type=_PATH)
@click.argument("file", type=_PATH)
@click.option(
    "--time",
    "--times",
    "--horizon",
    "times",
    type=float,
    multiple=True,
    metavar="TIME",
    help="When to give survival and risk. Repeatable. Default: the report's horizons.",
)
@_out("Write a .csv or .xlsx file instead of printing.", "FILE")
@_json
@click.option("--id", "keep", metavar="COL", help="The identifier to keep, and to --join by.")
@settings_options(READING)
def predict(
    model: Path,
    file: Path,
    times: tuple[float, ...],
    out: Path | None,
    as_json: bool,
    keep: str | None,
    **options: Any,
) -> None:
    """Predict for each row of FILE with MODEL, the model.json beside a report.

    FILE needs only the model's variables, as they were first recorded. The predictions are
    printed as CSV, with the rows' identifiers and a mark on imputed and out-of-range values.
    """
    from survsel.data.findings import counted
    from survsel.model.model import load_model
    from survsel.report import predictions

    if out is not None:
        predictions.check_target(out, [model, file, *map(Path, options["join"])])
    fitted = load_model(model)
    predicted = fitted.predict(file, times or None, id=keep, **given(options))
    table = predictions.numbered(predicted)
    if out is not None:
        predictions.save(table, out)
        _say(f"Wrote predictions for {counted(len(table), 'row')} to {out}", err=True)
    if as_json:
        _print_json(predictions.records(table))
    elif out is None:
        click.echo(predictions.as_csv(table), nl=False)
    for note in predicted.attrs["notes"]:
        _say(f"Note: {note}", err=True)
    for mark, what in (("imputed", "an imputed value"), ("out_of_range", "a value out of range")):
        if count := (table[mark] != "").sum():
            _say(f"Note: {counted(count, 'row')} with {what}; see the {mark} column.", err=True)
    if fitted.family == "cox" and not (times or fitted.horizons):
        _say("Note: add --time to get survival and risk at that time.", err=True)
    if fitted.simulated:
        _say("Note: this model was fitted to simulated data. It is not for patients.", err=True)


@main.command(short_help="Test a saved model on other cohorts, and write a report.")
@click.argument("model", type=_PATH)
@click.argument("files", metavar="FILE...", type=_PATH, nargs=-1, required=True)
@_out("The folder for the report. Default: the first FILE's name with -validation.")
@_json
@click.option(
    "--recalibrate",
    is_flag=True,
    help="Also write a model with its slope, and intercept or baseline, fitted to these patients.",
)
@settings_options(OF_A_SAVED_MODEL)
def validate(
    model: Path,
    files: tuple[Path, ...],
    out: Path | None,
    as_json: bool,
    recalibrate: bool,
    **options: Any,
) -> None:
    """Test MODEL, the model.json beside a report, on the cohort in each FILE.

    A FILE needs the model's variables and its outcome, which is read as it was for the model
    unless options say otherwise. Several cohorts are set side by side, and pooled.
    """
    from survsel import study

    with working() as progress:
        progress("Testing", 0, 1)
        result = study.validate(model, *files, recalibrate=recalibrate, **given(options))
    if not as_json:
        _say(str(result))
    if out is not None or not as_json:
        _say("\nWriting the report...", err=True)
        folder = result.save(out)
        _say(f"Open {folder / 'report.html'} (or report.docx).", err=as_json)
        if recalibrate:
            _say(f"The recalibrated model is {folder / 'model.json'}.", err=as_json)
    if as_json:
        _print_json(result.to_dict())


@main.command(short_help="Set a fit beside the same fit in your own R glmnet.")
@click.argument("file", type=_PATH)
@_out("The folder for the figures and the plot. Default: FILE's name with -compare.")
@_json
@click.option("--rscript", default="Rscript", metavar="PATH", help="The program that runs R.")
@click.option("--against", type=_PATH, metavar="FILE", help="Use coefficients saved from R.")
@click.option(
    "--export",
    type=_PATH,
    metavar="DIR",
    help="Write the data (patients' rows) and an R script to run elsewhere, and stop.",
)
@settings_options((*_DATA, *in_sections("Model"), "seed"), others_hidden=True)
def compare(
    file: Path,
    out: Path | None,
    as_json: bool,
    rscript: str,
    against: Path | None,
    export: Path | None,
    **options: Any,
) -> None:
    """Run the same design, λs and folds through survsel and R glmnet, and print both.

    FILE is a table of patients, or a study file.
    """
    from survsel.studyfile import study_of

    study = study_of(file, given(options))
    for option, value in (("--against", against), ("--out", out), ("--json", as_json)):
        if export is not None and value:
            raise InputError(f"--export compares nothing here, so it cannot go with {option}.")
    from survsel.compare import run as bridge

    if export is not None:
        _say(bridge.export(study.data, study.settings, export))
        return
    with working() as progress:
        progress("Fitting here and in R" if against is None else "Fitting", 0, 1)
        comparison = bridge.compare(study.data, study.settings, rscript=rscript, against=against)
    _show(comparison, as_json)
    if out is not None or not as_json:
        out = out or Path(f"{file.stem}-compare")
        comparison.save(out)
        _say(f"\nThe figures and the plot are in {out}", err=as_json)


main.add_command(size)


def _analyse(study: "Study", out: Path | None, as_json: bool) -> None:
    from survsel.report.save import predictions_file
    from survsel.study import conduct

    saving = out is not None or not as_json
    study = replace(study, out=out or study.out)
    if saving:
        _check_folder(study.folder, study.inputs, study.settings.keep_predictions)
    with working() as progress:
        result = conduct(study, progress)
    if not as_json:
        _say(str(result))
    if saving:
        _say("\nWriting the report...", err=True)
        result.save()
        _say(f"Open {study.folder / 'report.html'} (or report.docx).", err=as_json)
        if result.predictions is not None:
            _say(f"Each patient's predictions are in {predictions_file(study.folder)}", err=as_json)
    if as_json:
        _print_json(result.to_dict())


def _check_folder(
    folder: Path, inputs: tuple[Path, ...] = (), keeps_predictions: bool = False
) -> None:
    """Refuse a folder that cannot take the report now, and not after the long work."""
    from survsel.report.save import check

    check(folder, inputs, keeps_predictions)


def _show(result: Any, as_json: bool) -> None:
    if as_json:
        _print_json(result.to_dict())
    else:
        _say(str(result))


def _print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=1, allow_nan=False, default=str))


def _say(text: str, err: bool = False) -> None:
    from survsel.report.text import printable

    click.echo(printable(text), err=err)  # names from a file must not steer the terminal
