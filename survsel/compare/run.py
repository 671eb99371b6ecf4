"""`survsel compare`: from a file and its settings to a comparison with R glmnet."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from survsel.analysis.plan import Plan
from survsel.analysis.procedure import Training
from survsel.compare import bridge
from survsel.compare.bridge import SharedProblem
from survsel.compare.optimality import column_sd, implied_lambda
from survsel.compare.result import Comparison, Side
from survsel.compare.saved import read_saved
from survsel.data.cohort import prepare
from survsel.data.findings import listing
from survsel.data.records import Cohort
from survsel.errors import InputError
from survsel.glm.cv import CrossValidation, cross_validate
from survsel.glm.path import fit_path
from survsel.glm.tuning import Coefficients, Fit
from survsel.parallel import interruptibly
from survsel.settings import SETTINGS, Settings

_SHARED = ("l1_ratio", "weights", "offset", "strata", "ties", "penalty_factor", "lower", "upper")


def compare(
    source: Any,
    settings: Settings,
    *,
    rscript: str = "Rscript",
    against: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Fit one design, at the same λs and on the same folds, here and in R glmnet.

    With `against`, a file of coefficients saved from R, no R is needed.
    """
    _refuse_what_glmnet_lacks(settings)
    if against is None:
        rscript = bridge.find_r(rscript)
    cohort, problem, fit = _set_up(source, settings)
    if against is None:
        lambda_, sides, notes = _live(problem, fit, settings, rscript)
    else:
        lambda_, sides, notes = _saved(cohort, problem, settings, Path(against))
    scale, gap = column_sd(problem.X, cohort.outcome.weights), sides[-1].coef - sides[0].coef
    if np.max(np.abs(gap) * scale) > max(1e-3, 100 * np.std(problem.X @ gap)):
        notes.append(
            "The coefficients differ but the predictions hardly do: some columns are collinear,"
            " and an effect can be shared out among them in many equally good ways."
        )
    return Comparison(
        problem.family,
        cohort.n,
        problem.columns,
        scale,
        lambda_,
        sides,
        (*notes, *_general_notes(cohort, settings)),
        settings.simulated,
    )


def export(source: Any, settings: Settings, folder: str | os.PathLike[str]) -> str:
    """Write the data and the R script into `folder`, and say how to use them."""
    _refuse_what_glmnet_lacks(settings)
    folder = Path(folder)
    if taken := [name for name in bridge.FILES if (folder / name).exists()]:
        raise InputError(f"'{folder}' already holds {listing(taken)}. Export to a new folder.")
    cohort, problem, fit = _set_up(source, settings)
    cv, _ = _cross_validate(problem, fit)
    lambda_, gamma = _point(cv, settings)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        bridge.write_problem(folder, problem, cv.path.lambdas, np.ravel(cv.folds), lambda_, gamma)
    except OSError as error:
        raise InputError(f"Cannot write to '{folder}': {error.strerror}.") from None
    return (
        f"Wrote {listing(bridge.FILES, quote=False)} to {folder}.\n"
        f"data.csv holds the rows of {cohort.outcome.patients:,}{' simulated' * settings.simulated}"
        " patients: keep it as you keep the original.\n"
        "In that folder, run: Rscript glmnet.R\n"
        f"Here, lambda.min is {cv.lambda_min:.7g} and lambda.1se is {cv.lambda_1se:.7g}. To compare"
        " the coefficients, repeat this command with, in place of --export:\n"
        f"  --against coefficients_converged.csv --lambda {lambda_!r}"
    )


def _refuse_what_glmnet_lacks(settings: Settings) -> None:
    lacking = {
        "group lasso (--penalty group)": settings.penalty == "group",
        "adaptive lasso (--penalty adaptive)": settings.penalty == "adaptive",
        f"{settings.penalty} penalty": settings.penalty in ("mcp", "scad", "unilasso"),
        "tuning of the elastic net's mix (give --l1-ratio)": settings.penalty == "elastic-net"
        and settings.l1_ratio is None,
        "Fine-Gray model (--competing-model fine-gray)": settings.competing_model == "fine-gray",
        "screening (--screen-p, --screen-top)": bool(settings.screen_p or settings.screen_top),
        "rule that keeps main effects (--interaction)": bool(settings.interaction),
        "cap on variables (--max-features)": settings.max_features is not None,
        "repeated cross-validation (--repeats)": (settings.repeats or 1) > 1,
    }
    if named := [name for name, given in lacking.items() if given]:
        raise InputError(f"glmnet has no {' and no '.join(named)}, so that cannot be compared.")


def _set_up(source: Any, settings: Settings) -> tuple[Cohort, SharedProblem, Fit]:
    """The problem as `select` poses it, and a first fit, which gives the λs and the folds."""
    cohort = prepare(source, settings)
    training, plan = Training.of(cohort), Plan.of(cohort, settings)
    if training.X.shape[1] < 2:
        raise InputError("glmnet needs at least two columns, and there is one.")
    procedure = replace(plan.procedure, stop_early=False, start_late=False)
    fit = interruptibly(procedure.select, training, plan.seed(0), with_curve=True).fit
    assert fit is not None
    options = {key: fit.arguments[key] for key in _SHARED}
    relax = settings.penalty == "relaxed"
    problem = SharedProblem(
        training.X, cohort.y, cohort.family, training.design.columns, options, relax
    )
    return cohort, problem, fit


def _cross_validate(problem: SharedProblem, fit: Fit) -> tuple[CrossValidation, float]:
    """At exactly the λs that R is given, with the seconds that it takes."""
    if fit.cv is None:
        raise InputError("There are too few events to cross-validate. Use --against and --lambda.")
    lambdas = np.union1d(fit.cv.path.lambdas, [fit.lambda_])[::-1]
    began = time.perf_counter()
    cv = interruptibly(
        cross_validate,
        problem.X,
        problem.y,
        problem.family,
        folds=np.ravel(fit.cv.folds),
        lambdas=lambdas,
        relax=problem.relax,
        n_jobs=1,
        names=problem.columns,
        **problem.options,
    )
    return cv, time.perf_counter() - began


def _point(cv: CrossValidation, settings: Settings) -> tuple[float, float]:
    """The λ and γ at which coefficients are compared."""
    if settings.lambda_ == "1se":
        return float(cv.lambda_1se), float(cv.gamma_1se)
    lambda_ = cv.lambda_min if settings.lambda_ == "min" else settings.lambda_
    return float(lambda_), float(cv.gamma_min)


def _live(
    problem: SharedProblem, fit: Fit, settings: Settings, rscript: str
) -> tuple[float, tuple[Side, ...], list[str]]:
    cv, seconds = _cross_validate(problem, fit)
    path, (lambda_, gamma) = cv.path, _point(cv, settings)
    index = int(np.argmin(np.abs(path.lambdas - lambda_)))
    model = Coefficients.at(path, index, gamma)
    kkt = problem.violation(path.lambdas, path.intercept, path.coef)
    sides = [
        Side(
            "survsel",
            model.coef,
            None if problem.family == "cox" else model.intercept,
            kkt[index],
            kkt.max(),
            cv.lambda_min,
            cv.lambda_1se,
            problem.selected(path.coef[cv.index_min]),
            problem.selected(path.coef[cv.index_1se]),
            seconds,
            path.lambdas,
            cv.mean,
        )
    ]
    warnings = []
    with TemporaryDirectory(prefix="survsel-") as name:
        folder = Path(name)
        bridge.write_problem(folder, problem, path.lambdas, np.ravel(cv.folds), lambda_, gamma)
        bridge.run_r(rscript, folder)
        for label in ("default", "converged"):
            side, summary = bridge.read_side(folder, label, problem, lambda_)
            sides.append(side)
            if summary["warning"]:
                warnings.append(f"{side.name}, warned: {summary['warning']}")
    notes = _live_notes(problem, summary["version"], gamma)
    return lambda_, tuple(sides), [*notes, *warnings]


def _live_notes(problem: SharedProblem, version: str, gamma: float) -> Iterator[str]:
    yield (
        f"This is glmnet {version}. A KKT violation of 0 is the exact optimum. A difference that"
        " the converged run does not share is only glmnet stopping early."
    )
    yield "Both used one draw of folds. `select` averages several, so its λ can differ from these."
    if problem.relax:
        yield f"Coefficients are relaxed with γ = {gamma:g}; violations are of the penalized fit."
    if problem.family == "cox" and problem.options["ties"] == "efron":
        yield (
            "cv.glmnet scores an Efron fit with Breslow's likelihood, and survsel with Efron's, so"
            " the curves and the chosen λs can differ."
        )
    if problem.family == "cox" and int(version.split(".")[0]) < 5:
        yield (
            "Before 5.0, glmnet divides the Cox deviance by events, not rows, so its curve is on"
            " another scale and its lambda.1se can differ."
        )


def _saved(
    cohort: Cohort, problem: SharedProblem, settings: Settings, file: Path
) -> tuple[float, tuple[Side, ...], list[str]]:
    if problem.relax:
        raise InputError("--against cannot go with --penalty relaxed: the file does not give γ.")
    saved, notes = read_saved(file, cohort.schema), []
    kept = np.setdiff1d(np.arange(len(problem.columns)), saved.references)
    if saved.references:
        notes.append(
            f"The file lacks {listing([problem.columns[j] for j in saved.references])}, as R's"
            " model.matrix drops a reference level, so survsel's fit here does too. `select` keeps"
            " every level, and can choose differently."
        )
        problem = problem.of_columns(kept)
    cox = problem.family == "cox"
    intercept = 0.0 if cox else np.nan if saved.intercept is None else saved.intercept
    X, y, family, theirs = problem.X, problem.y, problem.family, saved.coef[kept]

    if isinstance(settings.lambda_, str):
        lambda_ = implied_lambda(X, y, family, intercept, theirs, **problem.options)
        if not lambda_ > 0:
            raise InputError(
                f"The coefficients in '{file}' do not tell which λ they are for. Give it with"
                " --lambda (in R, fit$lambda.min)."
            )
        notes.append(
            "λ was inferred from the saved coefficients, and is only as exact as they are. Give"
            " R's value with --lambda."
        )
    else:
        lambda_ = settings.lambda_
    path = fit_path(X, y, family, lambdas=[lambda_], names=problem.columns, **problem.options)
    ours = np.zeros_like(saved.coef)
    ours[kept] = path.coef[0]

    def side(name: str, coef: np.ndarray, intercept: float) -> Side:
        kkt = problem.violation([lambda_], [intercept], coef[None, kept])[0]
        return Side(name, coef, None if cox else intercept, kkt)

    sides = side("survsel", ours, path.intercept[0]), side("saved from R", saved.coef, intercept)
    notes.append(
        "A KKT violation of 0 is the exact optimum. glmnet's default threshold often leaves 0.001"
        " to 0.5; more suggests other rows, columns or settings."
    )
    if cox and sides[1].kkt > 0.01:
        notes.append(
            "glmnet 5.0 also misses the Cox optimum where a column's mean is large beside its SD."
            " Refit on scale(x, scale = FALSE), which changes no coefficient of the true solution."
        )
    return lambda_, sides, notes


def _general_notes(cohort: Cohort, settings: Settings) -> Iterator[str]:
    if gaps := int(np.isnan(cohort.values).any(axis=1).sum()):
        yield (
            f"Gaps in {gaps:,} of the rows were imputed once, before fitting. For R's na.omit, use"
            " --missing drop."
        )
    if settings.competing:
        yield "Competing events are censored, as in the cause-specific model of the event."
    unused = [
        SETTINGS[name].option for name in settings.given() if SETTINGS[name].section == "Validation"
    ]
    if unused:
        yield f"glmnet has nothing like {listing(unused, quote=False)}, so that was not compared."
