"""A methods paragraph written from what was really run, and how to run it again."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

from survsel import studyfile
from survsel.data.findings import counted
from survsel.report import text
from survsel.report.blocks import Block, Code, Heading, Items, Paragraph, Table
from survsel.report.sections.references import References
from survsel.report.wording import Wording

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "matplotlib")


def section(wording: Wording) -> Iterator[Block]:
    cite = References()
    for part in (_data, _model, _checks):
        if sentences := list(part(wording, cite)):
            yield Paragraph(" ".join(sentences))
    yield Heading("References")
    yield Items(cite.cited, numbered=True)


def _data(wording: Wording, cite: References) -> Iterator[str]:
    analysis, settings = wording.analysis, wording.analysis.settings
    features = analysis.features.values()
    if settings.simulated:
        yield "The data were simulated."
    yield (
        f"We analysed {wording.cohort}, and {counted(len(features), 'candidate predictor')} of "
        f"{wording.outcome}."
    )
    if settings.missing == "drop":
        yield "Patients with any missing predictor were excluded."
    elif any(feature.missing for feature in features):
        yield (
            "Missing numeric values were replaced by the median, and missing categories by the "
            "proportion in each level"
            + ", learned afresh within each resample"
            * bool(analysis.stability or analysis.performance.method)
            + "."
        )
    if logged := [f.variable.name for f in features if f.variable.log]:
        yield f"We log-transformed {wording.labels(logged)}."
    if any(len(feature.terms) > 1 for feature in features):
        yield "A variable with more than two levels had one indicator for each level."
    yield (
        "Predictors were standardised for penalization and entered linearly, without interactions."
    )
    if analysis.outcome.weights:
        yield f"Rows were weighted by {wording.label(analysis.outcome.weights)}."
    if analysis.n != analysis.patients:
        yield "A patient's rows stayed together in every split."


def _model(wording: Wording, cite: References) -> Iterator[str]:
    analysis, settings, tuning = (
        wording.analysis,
        wording.analysis.settings,
        wording.analysis.tuning,
    )
    schema, cox = analysis.model.design.schema, analysis.family == "cox"
    papers = [settings.penalty, *["cox-lasso"] * (cox and settings.penalty == "lasso")]
    article = "an" if wording.penalty[0] in "aeiou" else "a"
    yield (
        f"We fitted a {wording.model} regression model with {article} {wording.penalty} penalty "
        f"{cite(*papers)}"
        + (f", using {settings.ties.capitalize()}'s method for ties." if cox else ".")
    )
    if schema.strata:
        yield (
            f"Each level of {wording.labels([s.name for s in schema.strata])} had its own "
            "baseline hazard."
        )
    if analysis.outcome.start:
        yield (
            "Follow-up was in (start, stop] intervals, which allow delayed entry and changing "
            "values."
        )
    if wording.competing == "fine-gray":
        yield (
            f"Competing events were handled through the subdistribution hazard {cite('fine-gray')}."
        )
    elif wording.competing:
        yield (
            "Competing events were censored for selection, and absolute risks are cumulative "
            "incidences from the hazards of both causes."
        )
    if schema.exposure:
        yield f"The logarithm of {wording.label(schema.exposure)} was the offset."
    if forced := [name for name, feature in analysis.features.items() if feature.always]:
        yield f"We kept {wording.labels(forced)} in the model, unpenalized."
    if settings.penalty == "adaptive":
        yield "The adaptive weights came from a first penalized fit, repeated within each fold."
    if settings.penalty == "group":
        blocks = f", as did {text.listed(list(settings.group))}" if settings.group else ""
        yield f"The levels of a variable entered or left together{blocks}."
    if limited := list(dict.fromkeys([*settings.lower, *settings.upper])):
        yield f"Limits were set on the coefficients of {wording.labels(limited)}."
    value = f"λ = {text.significant(analysis.lambda_)}"
    if tuning.rule == "given":
        yield f"The penalty was fixed at {value}, on the scale of glmnet {cite('glmnet')}."
    else:
        rule = (
            "minimised"
            if tuning.rule == "min"
            else "was the largest within one standard error of the minimum of"
        )
        repeats = f", averaged over {tuning.repeats} repeats" if tuning.repeats > 1 else ""
        yield (
            f"The penalty ({value}, on the scale of glmnet {cite('glmnet')}) {rule} the "
            f"{wording.loss} in "
            f"{tuning.folds}-fold cross-validation{repeats}."
        )
    if settings.max_features:
        yield f"At most {counted(settings.max_features, 'predictor')} could enter."
    if settings.penalty == "elastic-net":
        yield (
            f"The mixing parameter was {'tuned to' if tuning.mixes else 'fixed at'} "
            f"{tuning.l1_ratio:g}."
        )
    if settings.penalty == "relaxed":
        yield f"The relaxation parameter was tuned to γ = {tuning.gamma:g}."


def _checks(wording: Wording, cite: References) -> Iterator[str]:
    analysis, performance = wording.analysis, wording.analysis.performance
    if found := analysis.stability:
        yield (
            "To assess stability we repeated the whole procedure on "
            f"{found.resamples.drawn // 2:,} "
            f"complementary pairs of half-samples {cite('stability', 'pairs')}, and called a "
            f"predictor stable if it was selected in at least {text.percent(found.threshold)}."
        )
        if found.index:
            yield f"Nogueira's index summarised their agreement {cite('index')}."
        if control := found.error_control:
            yield (
                "A second selection bounded the expected number of false selections at "
                f"{text.compact(control.bound, 2)} {cite('pairs')}."
            )
    measures = text.listed([wording.measure(s.measure) for s in performance.scores.values()], 20)
    if performance.method == "cv":
        repeats = f"{performance.repeats} repeats of " if performance.repeats > 1 else ""
        yield (
            f"Performance ({measures}) was estimated by {repeats}nested {performance.folds}-fold "
            f"cross-validation, with tuning and selection redone in every fold {cite('nested')}."
        )
    elif performance.bootstrap and performance.method:
        yield (
            f"Performance ({measures}) was corrected for optimism with "
            f"{performance.bootstrap.drawn:,} bootstrap samples of the whole procedure "
            f"{cite('harrell')}."
        )
    else:
        yield f"Only apparent performance ({measures}) was computed, without internal validation."
    curves = performance.curves
    judged = ["calibration"] * bool(curves.calibration or curves.slope)
    judged += [f"net benefit {cite('decision')}"] if curves.net_benefit else []
    if judged:
        yield f"We assessed {text.listed(judged)} on out-of-fold predictions."
    if external := analysis.external:
        where = (
            "set aside at random beforehand"
            if external.kind == "holdout"
            else "of a separate cohort"
        )
        yield f"The frozen model was tested on {counted(external.n, 'patient')} {where}."
    if inference := analysis.inference:
        yield {
            "debiased": "Intervals and p-values came from the debiased lasso on all candidates "
            "{}, with Holm's adjustment of the p-values.",
            "split-sample": "Family-wise p-values came from repeated sample splitting {}.",
        }[inference.method].format(cite(inference.method))
    if checked := analysis.assumptions:
        tests = [f"proportional hazards {cite('hazards')}"] if checked.proportional_hazards else []
        if tests := tests + ["linearity"] * bool(checked.linearity):
            yield f"We checked {text.listed(tests)} by score tests."
    methods = analysis.comparison.methods
    if others := [m.label for m in methods if not m.chosen and m.selected is not None]:
        yield f"For comparison we also fitted: {'; '.join(s[0].lower() + s[1:] for s in others)}."
    if posterior := analysis.posterior:
        yield (
            f"The posterior of the Bayesian lasso {cite('bayes')} at the same λ was drawn by "
            f"{posterior.sampler} sampling."
        )
    yield f"Analyses used survsel {version('survsel')} in Python {platform.python_version()}."


def reproduction(wording: Wording) -> Iterator[Block]:
    analysis, source = wording.analysis, wording.analysis.source
    from_file = source.name != "DataFrame"
    yield Paragraph(
        "Use the command “survsel run study.toml” beside this report, or this one beside the data"
        + ("." if from_file else ", after saving the DataFrame as data.csv.")
    )
    yield Code(studyfile.command(analysis.settings, source.name if from_file else None))
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    rows = [["Input", source.name], ["Its SHA-256", source.sha256]]
    if (external := analysis.external) and external.kind == "file":
        rows += [
            ["Validation input", external.source.name],
            ["Its SHA-256", external.source.sha256],
        ]
    rows += [
        ["Seed", str(analysis.settings.seed)],
        [
            "Software",
            f"survsel {version('survsel')}, Python {platform.python_version()}, {libraries}",
        ],
        ["Optimality", f"The worst KKT violation on the path is {analysis.tuning.kkt:.1e} × λ."],
    ]
    yield Table("reproduction", "What was run", ["Item", "Value"], rows, prose=(0, 1))
