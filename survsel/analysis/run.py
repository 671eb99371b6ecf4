"""A study, from table to result."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from survsel.analysis import (
    benchmarks,
    comparison,
    effects,
    external,
    instability,
    performance,
    predictions,
    score,
    splits,
    stability,
    subgroups,
    summary,
    validation,
)
from survsel.analysis.adequacy import Adequacy
from survsel.analysis.comparison import Rival, Rivals
from survsel.analysis.evidence import weigh
from survsel.analysis.extent import Extent
from survsel.analysis.forest import Forest
from survsel.analysis.imputations import Imputations
from survsel.analysis.instability import Instability
from survsel.analysis.omissions import Omissions
from survsel.analysis.plan import Plan
from survsel.analysis.procedure import Training
from survsel.analysis.records import Benchmark, Centres, Method, OtherMethods, Part, Performance
from survsel.analysis.result import Analysis
from survsel.analysis.splits import Stream
from survsel.analysis.validation import OuterFolds
from survsel.bayes.posterior import Posterior, bayesian_lasso, check_samplable
from survsel.bayes.scores import Explanation, explain_fit
from survsel.data.cohort import prepare
from survsel.data.records import Cohort
from survsel.parallel import Failure, Progress, Task, Workers, interruptibly, open_workers
from survsel.settings import Settings
from survsel.stats.assumptions import Assumptions
from survsel.stats.describe import TableOne, table_one
from survsel.stats.effects import EffectTable
from survsel.stats.evidence.result import Evidence
from survsel.stats.inference import Inference
from survsel.stats.measures import left_out

_COST_OF_DESCRIBING = 30  # where a half-sample costs 2


def analyse(source: Any, settings: Settings, progress: Progress | None = None) -> Analysis:
    """Read a file or DataFrame, select features, and find how stable and how good the model is.

    `progress(stage, done, total)` is called as each stage starts and advances. Whatever is going
    to be refused is refused before the resampling starts.
    """
    progress = progress or (lambda stage, done, total: None)
    progress("Reading", 0, 1)
    cohort = predictions.row_names(source, prepare(source, settings))
    cohort, unseen = external.set_aside(cohort, settings)
    # Captions are keyed by the columns as the file spells them from here on.
    settings = replace(settings, labels=cohort.labels, units=cohort.units)
    if settings.bayes:
        check_samplable(cohort.n, len(cohort.terms.columns), cohort.family)
    plan = Plan.of(cohort, settings)
    jobs = 1 if _why_not_resample(cohort, settings) else settings.jobs
    # One BLAS thread gives the same sums, and so the same results, whatever `jobs` is.
    with threadpool_limits(1), open_workers(jobs, settings.scheduler, plan.cells) as workers:
        return Run(plan, settings, progress).run(unseen, workers)


def _why_not_resample(cohort: Cohort, settings: Settings) -> str | None:
    return "--quick skips resampling." if settings.quick else splits.why_too_small(cohort.outcome)


@dataclass(frozen=True, eq=False)
class Resampled:
    """What resampling adds to the selection."""

    performance: Performance
    halves: stability.Summary | None = None
    methods: tuple[Method, ...] = ()
    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    subgroups: dict[str, dict[str, Part]] = field(default_factory=dict)
    centres: Centres | None = None
    instability: Instability | None = None
    outer: OuterFolds | None = None  # where they validated the model


@dataclass(frozen=True, eq=False)
class Described:
    """What the whole cohort shows without resampling."""

    evidence: Evidence | None
    inference: Inference | None
    univariable: EffectTable | None
    refit: EffectTable | None
    assumptions: Assumptions
    table_one: TableOne


class Run:
    """One analysis under way. Making it selects the features; `run` does the rest."""

    def __init__(self, plan: Plan, settings: Settings, progress: Progress) -> None:
        self.plan, self.settings, self.progress = plan, settings, progress
        self.outcome, self.omitted = plan.scorer.outcome, Omissions()
        # How many variables each half-sample gives to the selection that bounds false ones.
        self.first = 0
        if settings.max_false is not None:
            pairs = plan.effort.pairs
            self.first = stability.variables_per_half(plan.cohort, settings.max_false, pairs)

        progress("Selecting", 0, 1)
        self.procedure = plan.final_procedure(settings.jobs)
        self.training = Training.of(plan.cohort)
        seed = plan.seed(Stream.TUNING)
        select, fitted = partial(self.procedure.select, self.training, seed), None
        if not self.procedure.needs_folds:  # The curve is only for show, so it may fail.
            fitted = self.omitted.attempt("cross_validation", partial(select, with_curve=True))
        fitted = fitted or interruptibly(select)
        assert fitted.fit is not None
        summary.require_candidates(fitted)
        self.fit, self.selected = fitted.fit, fitted.selected
        model = interruptibly(lambda: fitted.model)
        self.own = model.predictions(plan.cohort)
        self.apparent = plan.scorer.values(self.own)
        cuts = performance.risk_cuts(plan, settings, self.own)
        card = None
        if plan.score_items:
            card = self.omitted.attempt("score", score.require_card, fitted, plan.score_items)
        self.model = replace(
            model, risk_cuts=cuts, score=card, title=settings.title, simulated=settings.simulated
        )
        self.decisions = performance.decisions(self.model, settings)
        self.rivals = Rivals(fitted, plan.effort.pairs)
        if reasons := left_out(self.outcome):
            self.omitted["measures"] = " ".join(reasons)

    @cached_property
    def imputations(self) -> Imputations:
        seed = self.plan.seed(Stream.IMPUTATION)
        return Imputations.draw(self.training, seed, self.settings.imputations)

    @cached_property
    def described(self) -> Described:
        omitted, seed = self.omitted, self.plan.seed(Stream.EVIDENCE)
        evidence = omitted.attempt("evidence", lambda: weigh(self.imputations, seed))
        supported = evidence.supported if evidence else ()
        inference = omitted.attempt(
            "inference", lambda: effects.infer(self.rivals, self.imputations, supported)
        )
        return Described(
            evidence,
            inference,
            *self._conventional_tables(),
            interruptibly(effects.assumptions, self.rivals.fitted),
            interruptibly(table_one, self.plan.cohort),
        )

    def run(self, unseen: external.Unseen | None, workers: Workers) -> Analysis:
        plan, fit, omitted = self.plan, self.fit, self.omitted
        cohort, tested = plan.cohort, None
        development = external.development(self.model, cohort, unseen, self.settings)
        self.model = replace(self.model, development=development)
        if unseen is not None:
            tested = external.validate_externally(
                plan, unseen, self.model, self.own, self.decisions
            )
        resampled, described = self._resample(workers), self.described
        posterior = omitted.attempt("posterior", self._posterior) if self.settings.bayes else None

        self.progress("Summarising", 0, 1)
        evidence, inference = described.evidence, described.inference
        halves = resampled.halves.stability if resampled.halves else None
        others = OtherMethods(resampled.methods, described.univariable, described.refit)
        fitted = self.rivals.fitted
        features = summary.features(fitted, fit, resampled.halves, inference, evidence, others)
        return Analysis(
            settings=self.settings,
            family=cohort.family,
            source=cohort.source,
            counts=cohort.counts,
            outcome=cohort.outcome_columns,
            n=cohort.n,
            patients=cohort.outcome.patients,
            events=cohort.outcome.events,
            competing_events=None
            if cohort.outcome.competing is None
            else int(cohort.outcome.competing.sum()),
            findings=(
                *cohort.findings,
                *summary.model_findings(self.procedure, fit, halves, resampled.performance),
                *subgroups.findings(resampled.subgroups, resampled.centres),
                *described.assumptions.findings,
            ),
            table_one=described.table_one,
            lambda_=fit.lambda_,
            intercept=self.model.intercept,
            selected=sorted(self.selected, key=lambda name: -abs(features[name].strength)),
            features=features,
            model=self.model,
            extent=Extent.of(self.model, cohort),
            sample_size=omitted.attempt(
                "sample_size", Adequacy.of, cohort, plan.horizons, resampled.performance
            ),
            tuning=summary.tuning(fitted, fit),
            evidence=evidence,
            stability=halves,
            performance=resampled.performance,
            cohorts=tested,
            benchmarks=resampled.benchmarks,
            subgroups=resampled.subgroups,
            centres=resampled.centres,
            instability=resampled.instability,
            inference=inference,
            comparison=others,
            score=score.assess(plan, self.model, resampled.outer, unseen, self.decisions),
            assumptions=described.assumptions,
            explanation=omitted.attempt("explanation", self._explanation),
            posterior=posterior,
            predictions=predictions.out_of_fold(cohort, resampled.outer, self.model.risk_cuts)
            if self.settings.keep_predictions and resampled.outer
            else None,
            omitted=dict(omitted),
        )

    def _resample(self, workers: Workers) -> Resampled:
        plan, omitted = self.plan, self.omitted
        if reason := _why_not_resample(plan.cohort, self.settings):
            omitted.update(stability=reason, validation=reason, comparison=reason)
            return Resampled(performance.apparent_only(plan, self.apparent))

        omitted.attempt("stability", stability.require_selection, plan.procedure)
        selects = "stability" not in omitted
        keys = self._method_keys(selects)
        wanted = stability.request(self.fit, self.first)
        folds = validation.outer_folds(plan)
        tasks = {
            # No resample needs it, so the other cores do not wait for it.
            "described": [Task(lambda _: self.described, (), _COST_OF_DESCRIBING, local=True)],
            "rivals": [comparison.whole_cohort_task(self.fit, keys)] if keys else [],
            "halves": stability.tasks(plan, wanted) if selects else instability.tasks(plan),
            "folds": validation.fold_tasks(plan, folds, keys),
            "bootstrap": validation.bootstrap_tasks(plan),
            "centres": subgroups.centre_tasks(plan),
            **benchmarks.tasks(plan.cohort, folds),
        }
        results = workers.run(plan, tasks, self.progress)

        whole, halves, watched = self.rivals.fitted, None, results["halves"]
        if selects:
            halves = omitted.attempt("stability", stability.summarise, whole, watched, wanted)
            watched = [half.watched for half in watched if isinstance(half, stability.Half)]
        methods = [
            comparison.describe(plan, key, self._fit_stable(halves))
            if key == "stable"
            else results["rivals"][0][key]
            for key in keys
        ]
        outer = OuterFolds(plan, results["folds"])
        validated = omitted.attempt(
            "validation",
            performance.validated,
            *(plan, self.apparent, outer, results["bootstrap"], self.decisions, omitted),
        )
        if validated is None:
            return Resampled(performance.apparent_only(plan, self.apparent), halves, tuple(methods))
        own = outer.predicted()
        return Resampled(
            validated,
            halves,
            tuple(performance.validated_methods(plan, methods, outer)),
            benchmarks.cross_validated(plan, own, results),
            subgroups.subgroups(plan, own),
            subgroups.centres(plan, results["centres"]),
            omitted.attempt("instability", instability.summarise, whole, watched),
            outer,
        )

    def _method_keys(self, selects: bool) -> tuple[str, ...]:
        if self.settings.no_compare:
            self.omitted["comparison"] = "--no-compare skips the other methods."
            return ()
        stable = selects and self.settings.compare_stable
        return comparison.method_keys(self.plan, stable, self.settings.compare_forest)

    def _fit_stable(self, halves: stability.Summary | None) -> Rival | Forest | Failure:
        if halves is None:
            return Failure(self.omitted["stability"])
        self.rivals.stable = np.flatnonzero(halves.stable)
        return self.rivals.attempt(["stable"])["stable"]

    def _conventional_tables(self) -> tuple[EffectTable | None, EffectTable | None]:
        if self.settings.no_compare:
            self.omitted.update(dict.fromkeys(("univariable", "refit"), "--no-compare skips it."))
            return None, None
        fitted = self.rivals.fitted
        return (
            self.omitted.attempt(
                "univariable", lambda: effects.univariable(fitted, self.imputations)
            ),
            self.omitted.attempt("refit", lambda: effects.refit(fitted, self.imputations)),
        )

    def _explanation(self) -> Explanation:
        fit, training = self.fit, self.training
        return explain_fit(
            fit.path,
            training.X,
            training.cohort.y,
            fit.lambda_,
            effective_rows=effects.worth_in_rows(self.rivals.fitted),
            **fit.arguments,
        )

    def _posterior(self) -> Posterior:
        return bayesian_lasso(
            self.training.X,
            self.plan.cohort.y,
            lambda_=self.fit.lambda_,
            effective_rows=effects.worth_in_rows(self.rivals.fitted),
            seed=self.settings.seed,
            progress=lambda done, total: self.progress("Sampling the posterior", done, total),
            **self.fit.arguments,
        )
