"""The other ways in which papers build a model, fitted to the same training rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survsel.analysis.curves import with_curves
from survsel.analysis.evaluation import Score
from survsel.analysis.forest import Forest
from survsel.analysis.hierarchy import with_main_effects
from survsel.analysis.plan import Plan
from survsel.analysis.procedure import Fitted, Procedure, Training
from survsel.analysis.records import Method
from survsel.analysis.splits import Stream
from survsel.analysis.stability import stable_variables
from survsel.data.expansion import bendable
from survsel.data.findings import listing
from survsel.data.records import Cohort
from survsel.glm.tuning import Coefficients, Fit
from survsel.model.predicted import Predicted
from survsel.parallel import CANNOT_FIT, Failure, Task
from survsel.stats.stepwise import FullModel, Refit, backward_aic, fit_unpenalized

LABELS = {
    "lasso_min": "Lasso at lambda.min",
    "lasso_1se": "Lasso at lambda.1se",
    "curves": "With curves",
    "stable": "Stable features alone",
    "ridge": "Ridge",
    "full": "Full model, unpenalized",
    "backward": "Backward elimination by AIC",
    "forest": "Random forest",
}
_PENALTY_LABELS = {
    "elastic-net": "Elastic net",
    "adaptive": "Adaptive lasso",
    "relaxed": "Relaxed lasso",
    "group": "Group lasso",
    "mcp": "MCP",
    "scad": "SCAD",
    "unilasso": "Univariable-guided lasso",
}


def chosen_key(procedure: Procedure) -> str:
    """The method that is the analysis's own model: one of `LABELS`, or else "chosen"."""
    if procedure.max_features is not None or procedure.screen:
        return "chosen"
    keys: dict[tuple[str, str | float], str] = {
        ("lasso", "min"): "lasso_min",
        ("lasso", "1se"): "lasso_1se",
        ("ridge", "min"): "ridge",
    }
    return keys.get((procedure.penalty, procedure.lambda_), "chosen")


def method_keys(plan: Plan, stable: bool, forest: bool = False) -> tuple[str, ...]:
    wanted = {"stable": stable, "curves": bool(bendable(plan.cohort)), "forest": forest}
    others = [key for key in LABELS if wanted.get(key, True)]
    return tuple(dict.fromkeys([chosen_key(plan.procedure), *others]))


def label(key: str, procedure: Procedure) -> str:
    if key != "chosen":
        return LABELS[key]
    rule, cap = procedure.lambda_, procedure.max_features
    text = _PENALTY_LABELS.get(procedure.penalty, procedure.penalty.capitalize())
    text += f" at lambda.{rule}" if isinstance(rule, str) else f" at λ = {rule:g}"
    text += ", after screening" * bool(procedure.screen)
    return text if cap is None else f"{text}, at most {cap} feature{'s' * (cap != 1)}"


@dataclass(frozen=True, eq=False)
class Rival:
    """Another method's model of the same training rows."""

    fitted: Fitted
    warning: str | None = None

    @property
    def selected(self) -> tuple[str, ...]:
        return self.fitted.selected

    @property
    def coefficients(self) -> dict[str, float]:
        coef, columns = self.fitted.coefficients.coef, self.fitted.training.design.columns
        return {columns[j]: float(coef[j]) for j in np.flatnonzero(coef)}

    def predict(self, cohort: Cohort) -> Predicted:
        """Enough for the main measure."""
        return Predicted.frozen(self.fitted.eta(cohort))


@dataclass(eq=False)
class Rivals:
    """Fits each method to the rows, and tunes it on the folds, that gave `fitted`."""

    fitted: Fitted
    pairs: int
    stable: np.ndarray | None = None  # positions; found here unless given

    def attempt(self, keys: Sequence[str]) -> dict[str, Rival | Forest | Failure]:
        methods: dict[str, Callable[[], Rival | Forest]] = {
            "lasso_min": lambda: self._lasso_at("min"),
            "lasso_1se": lambda: self._lasso_at("1se"),
            "curves": lambda: Rival(with_curves(self.fitted)),
            "stable": self._stable,
            "ridge": lambda: self._rival(self._tuned("ridge").model),
            "full": lambda: self._unpenalized(self._full.refit()),
            "backward": self._backward,
            "forest": lambda: Forest.grow(self.fitted.training, self.fitted.seed),
            chosen_key(self.fitted.procedure): lambda: Rival(self.fitted),
        }
        results: dict[str, Rival | Forest | Failure] = {}
        for key in keys:
            try:
                results[key] = methods[key]()
            except CANNOT_FIT as error:
                results[key] = Failure(str(error))
        return results

    def _rival(self, coefficients: Coefficients, warning: str | None = None) -> Rival:
        return Rival(replace(self.fitted, coefficients=coefficients, fit=None), warning)

    def _lasso_at(self, rule: str) -> Rival:
        fit, training = self._lasso, self.fitted.training
        assert fit.cv is not None
        lambda_ = fit.cv.lambda_min if rule == "min" else fit.cv.lambda_1se
        fit = replace(fit, model=self.lasso(rule), lambda_=lambda_)
        terms, y = training.design.terms, training.cohort.y
        return self._rival(with_main_effects(fit, terms, training.X, y).model)

    def lasso(self, rule: str) -> Coefficients:
        cv = self._lasso.cv
        assert cv is not None
        return Coefficients.at(cv.path, cv.index_min if rule == "min" else cv.index_1se)

    @cached_property
    def _lasso(self) -> Fit:
        fit, procedure = self.fitted.fit, self.fitted.procedure
        plain = procedure.penalty == "lasso" and not (procedure.max_features or procedure.screen)
        return fit if fit and fit.cv and plain else self._tuned("lasso")

    def _tuned(self, penalty: str) -> Fit:
        fit = (
            self.fitted.procedure.variant(penalty)
            .select(self.fitted.training, self.fitted.seed)
            .fit
        )
        assert fit is not None
        return fit

    @cached_property
    def _full(self) -> FullModel:
        training = self.fitted.training
        return FullModel(training.columns, training.cohort.outcome)

    def _backward(self) -> Rival:
        cohort = self.fitted.training.cohort
        rival = self._unpenalized(backward_aic(self._full, cohort.constraints.always))
        complete = len(cohort.terms.with_parents(rival.selected)) == len(rival.selected)
        return rival if complete else self._refitted(rival.selected)

    def _stable(self) -> Rival:
        cohort, stable = self.fitted.training.cohort, self.stable
        if stable is None:
            stable = stable_variables(self.fitted, self.pairs)
        return self._refitted(
            {*(cohort.terms.names[j] for j in stable), *cohort.constraints.always}
        )

    def _refitted(self, terms: Collection[str]) -> Rival:
        cohort = self.fitted.training.cohort
        kept = cohort.terms.with_parents(terms)
        columns = self.fitted.training.columns.only(kept)
        return self._unpenalized(fit_unpenalized(columns, cohort.outcome), kept)

    def _unpenalized(self, refit: Refit, terms: Collection[str] | None = None) -> Rival:
        columns = self.fitted.training.columns
        coef = np.zeros(len(columns.names))
        coef[slice(None) if terms is None else columns.positions(terms)] = refit.coef
        warning = f"No finite estimate for {listing(refit.diverged)}: the outcomes are separated."
        return self._rival(Coefficients(coef, refit.intercept), warning if refit.diverged else None)


def cost(keys: Sequence[str], pairs: int) -> int:
    """Of fitting these methods, where a half-sample costs 2."""
    return 2 * len(keys) + 4 * pairs * ("stable" in keys) + 40 * ("forest" in keys)


def whole_cohort_task(fit: Fit, keys: Sequence[str]) -> Task:
    """The methods' own features. The stable ones are known only after the half-samples."""
    known = [key for key in keys if key != "stable"]
    return Task(_on_whole_cohort, (fit, known), cost(known, 0))


def _on_whole_cohort(plan: Plan, fit: Fit, keys: Sequence[str]) -> dict[str, Method]:
    training, procedure = Training.of(plan.cohort), plan.final_procedure(jobs=1)
    fitted = Fitted(procedure, training, plan.seed(Stream.TUNING), fit.model, fit)
    rivals = Rivals(fitted, 0).attempt(keys)
    return {key: describe(plan, key, rival) for key, rival in rivals.items()}


def describe(plan: Plan, key: str, rival: Rival | Forest | Failure) -> Method:
    """A method's fit to the whole cohort, yet to be validated."""
    named = key, label(key, plan.procedure), key == chosen_key(plan.procedure)
    if isinstance(rival, Failure):
        return Method(*named, None, {}, None, None, rival.reason)
    measure = plan.scorer.measures[0]
    score = Score.of(measure, plan.scorer.value(measure, rival.predict(plan.cohort)))
    return Method(*named, rival.selected, rival.coefficients, score, None, rival.warning)
