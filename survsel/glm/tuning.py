"""From a penalty's name to one model: tune λ, the elastic net's mix and the relaxed lasso's γ."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from survsel.errors import InputError
from survsel.glm.cv import CrossValidation, cross_validate
from survsel.glm.measures import RANK_MEASURES
from survsel.glm.path import Path, fit_path
from survsel.glm.problem import factors_by_column
from survsel.glm.reweighting import REWEIGHTED

MIXES = (1.0, 0.75, 0.5, 0.25, 0.1)  # a tie goes to the sparser model
# Ridge loss is flat and smooth in λ, and every point has all columns, so a coarse grid will do.
COARSE_LAMBDAS = 25

# No adaptive weight exceeds this multiple of the strongest column's. Without a ceiling, one
# coefficient that happens to be near zero would set the scale of λ, differently in every fold.
_WEIGHT_CEILING = 100.0
_STEPS_AT_THE_CAP = 30

#: From a mask of a fold's training rows, that fold's penalty factors.
FoldFactors = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Coefficients:
    """A linear predictor."""

    coef: np.ndarray
    intercept: float

    @classmethod
    def at(cls, path: Path, index: int, gamma: float = 1.0) -> "Coefficients":
        """At one of a path's λs."""
        if gamma == 1.0:
            return cls(path.coef[index].copy(), float(path.intercept[index]))
        lambda_ = path.lambdas[index]
        return cls(path.coef_at(lambda_, gamma), float(path.intercept_at(lambda_, gamma)))

    def eta(self, X: Any, offset: np.ndarray | None) -> np.ndarray:
        eta = X @ self.coef + self.intercept
        return eta if offset is None else eta + offset


@dataclass(frozen=True, eq=False)
class Fit:
    """What was chosen, and what it was chosen from."""

    model: Coefficients
    lambda_: float
    gamma: float
    path: Path  # has a point at exactly `lambda_`, and the chosen l1_ratio
    arguments: dict[str, Any]  # with which fit_path gives that path, the λs apart
    cv: CrossValidation | None = None  # its choices keep within `max_features`
    mixes: dict[float, float] = field(default_factory=dict)  # l1_ratio -> loss, if it was tuned

    @property
    def index_min(self) -> int:
        return self.cv.index_min if self.cv else 0

    @property
    def index_1se(self) -> int:
        return self.cv.index_1se if self.cv else 0


def membership(coef: np.ndarray, owner: np.ndarray | None) -> np.ndarray:
    """For a path of coefficients, whether each variable has a column in the model at each λ."""
    if owner is None:
        return coef != 0
    return np.logical_or.reduceat(coef != 0, np.flatnonzero(np.diff(owner, prepend=-1)), axis=1)


@dataclass(frozen=True)
class Tuner:
    """A penalty, and the rule that chooses its strength.

    `penalty` is "lasso", "ridge", "elastic-net", "adaptive", "relaxed", "group" (a lasso that is
    given `groups`), "mcp", "scad" or "unilasso". `lambda_` is "min", "1se" or a number, which is
    fitted exactly.
    """

    penalty: str = "lasso"
    l1_ratio: float | None = None  # of the elastic net; None tunes it, on the same folds as λ
    lambda_: str | float = "min"
    max_features: int | None = None  # variables, penalized or not
    n_lambdas: int = 100
    stop_early: bool = False
    start_late: bool = False  # for a caller that wants no λ but the one that "min" chooses
    jobs: int | None = 1
    measure: str = "deviance"
    #: The λ that keeps to a cap shrinks the effects far too much, so γ is tuned under it.
    relax_capped: bool = True

    @property
    def relaxes(self) -> bool:
        return self.penalty == "relaxed" or (self.relax_capped and self.max_features is not None)

    @property
    def mixes(self) -> tuple[float, ...]:
        if self.penalty == "elastic-net":
            return MIXES if self.l1_ratio is None else (self.l1_ratio,)
        return (0.0,) if self.penalty == "ridge" else (1.0,)

    @property
    def needs_folds(self) -> bool:
        tuned = self.penalty == "adaptive" or self.relaxes or len(self.mixes) > 1
        return tuned or isinstance(self.lambda_, str)

    def tune(
        self,
        X: Any,
        y: Any,
        folds: Any,
        owner: np.ndarray | None = None,
        fold_factors: FoldFactors | None = None,
        **arguments: Any,
    ) -> Fit:
        """Choose a model. `arguments` are fit_path's, without `l1_ratio` and `relax`.

        `folds` are ids, or None unless `needs_folds`. `owner` gives each column's variable, in
        ascending order, where `max_features` is to count several columns as one. `fold_factors`
        is for a `penalty_factor` that was learned from the outcome, as a screen's is.
        """
        given = None if isinstance(self.lambda_, str) else self.lambda_
        if self.penalty in REWEIGHTED:
            arguments["penalty"] = self.penalty
        if folds is None and given is not None:
            return self._at_given(X, y, owner, given, 1.0, arguments | {"l1_ratio": self.mixes[0]})
        fits = [
            self._tune(X, y, folds, owner, fold_factors, arguments | {"l1_ratio": mix})
            for mix in self.mixes
        ]
        losses = [_loss(fit, given) for fit in fits]
        best = fits[int(np.argmin(_sign(fits[0].cv) * np.array(losses)))]
        if len(fits) > 1:
            best = replace(best, mixes=dict(zip(self.mixes, losses, strict=True)))
        point = self._off_the_grid(best, owner)
        if point is None:
            return best
        exact = self._at_given(X, y, owner, *point, best.arguments)
        return replace(exact, cv=best.cv, mixes=best.mixes)

    def _cross_validate(self, X: Any, y: Any, folds: Any, **arguments: Any) -> CrossValidation:
        late = self.start_late and self.lambda_ == "min" and self.max_features is None
        ends = {"stop_early": self.stop_early, "start_late": late}
        arguments = {"n_lambdas": self.n_lambdas} | ends | arguments
        return cross_validate(
            X, y, folds=folds, measure=self.measure, n_jobs=self.jobs, **arguments
        )

    def _tune(
        self,
        X: Any,
        y: Any,
        folds: Any,
        owner: np.ndarray | None,
        fold_factors: FoldFactors | None,
        arguments: dict[str, Any],
    ) -> Fit:
        if self.penalty == "adaptive":
            arguments, fold_factors = self._adaptive(X, y, folds, fold_factors, arguments)
        own: dict[str, Any] = {"relax": self.relaxes, "fold_factors": fold_factors}
        if self.relaxes and self.max_features is not None:
            # Refits are costly, and those past the cap only serve the report's figure.
            grid: dict[str, Any] = {"n_lambdas": self.n_lambdas}
            path = fit_path(X, y, **grid | arguments)
            end = self._points_allowed(path, owner) + 1 if self.stop_early else None
            own |= {"lambdas": path.lambdas[:end], "stop_early": False}
        cv = self._cross_validate(X, y, folds, **arguments | own)
        cv = cv.within(self._points_allowed(cv.path, owner))
        cautious = self.lambda_ == "1se"
        index, gamma = (cv.index_1se, cv.gamma_1se) if cautious else (cv.index_min, cv.gamma_min)
        model, lambda_ = Coefficients.at(cv.path, index, gamma), float(cv.path.lambdas[index])
        return Fit(model, lambda_, float(gamma), cv.path, arguments, cv)

    def _off_the_grid(self, fit: Fit, owner: np.ndarray | None) -> tuple[float, float] | None:
        """The λ and γ to fit exactly, if they are not those of a cross-validated point."""
        cv, cap = fit.cv, self.max_features
        assert cv is not None
        lambdas, allowed = cv.path.lambdas, self._points_allowed(cv.path, owner)
        if not isinstance(self.lambda_, str):
            if allowed < len(lambdas) and self.lambda_ < lambdas[allowed - 1]:
                return self.lambda_, cv.best_at(allowed - 1)[0]
            return self.lambda_, fit.gamma if self.penalty == "relaxed" else 1.0
        if self.lambda_ == "min" and cap is not None and allowed < len(lambdas):
            # The next λ is better, but jumps from below the cap to above it.
            gamma, beyond = cv.best_at(allowed)
            room = membership(cv.path.coef[:allowed], owner)[-1].sum() < cap
            if room and beyond < cv.best_at(cv.index_min)[1]:
                return float(lambdas[allowed]), gamma
        return None

    def _points_allowed(self, path: Path, owner: np.ndarray | None) -> int:
        """How far the path goes before it first holds more than `max_features` variables."""
        if self.max_features is None:
            return len(path.lambdas)
        sizes = membership(path.coef, owner).sum(axis=1)
        over = sizes > self.max_features
        if over[0]:
            raise InputError(
                f"At most {self.max_features} features are allowed, but {sizes[0]} are in the "
                "model at the largest λ. Allow more, or leave fewer unpenalized."
            )
        return int(np.argmax(over)) if over.any() else len(over)

    def _at_given(
        self,
        X: Any,
        y: Any,
        owner: np.ndarray | None,
        lambda_: float,
        gamma: float,
        arguments: dict[str, Any],
    ) -> Fit:
        """At `lambda_`, or else at the least λ above it that keeps within `max_features`."""

        def at(lambdas: Any) -> Path:
            own: dict[str, Any] = {"lambdas": lambdas, "relax": gamma < 1}
            return fit_path(X, y, **arguments | own)

        path, index = at([lambda_]), 0
        if self.max_features and membership(path.coef, owner).sum() > self.max_features:
            path = fit_path(X, y, **arguments)
            above = path.lambdas[self._points_allowed(path, owner) - 1]
            # Two variables may enter between neighbouring λs, so look between them.
            path = at(np.linspace(above, max(lambda_, 0.9 * above), _STEPS_AT_THE_CAP))
            index = self._points_allowed(path, owner) - 1
        model = Coefficients.at(path, index, gamma)
        return Fit(model, float(path.lambdas[index]), gamma, path, arguments)

    def _adaptive(
        self, X: Any, y: Any, folds: Any, fold_base: FoldFactors | None, arguments: dict[str, Any]
    ) -> tuple[dict[str, Any], FoldFactors]:
        """Zou's (2006) lasso with weights 1/|first-stage effect per SD|, refitted in each fold.

        Weights from all rows would carry each fold's held-out outcomes into its model.
        """
        given, names = arguments.get("penalty_factor"), arguments.get("names")
        names = getattr(X, "columns", None) if names is None else names
        base = factors_by_column({} if given is None else given, names, X.shape[1])
        # Ridge effects say little where columns outnumber rows; there the first stage is a lasso.
        first: dict[str, Any] = arguments | {
            "l1_ratio": float(X.shape[1] >= X.shape[0]),
            "lambdas": None,
        }
        coarse = {"n_lambdas": COARSE_LAMBDAS, "stop_early": True, "fold_factors": fold_base}
        tuned = self._cross_validate(X, y, folds, **first | coarse)
        second = arguments | {"penalty_factor": _adaptive_factor(tuned.path, tuned.index_min, base)}

        weights = arguments.get("weights")
        weights = np.ones(X.shape[0]) if weights is None else np.asarray(weights, dtype=float)

        def fold_factors(training: np.ndarray) -> np.ndarray:
            own: dict[str, Any] = {"weights": weights * training, "lambdas": [tuned.lambda_min]}
            own["penalty_factor"] = fold_base(training) if fold_base else base
            return _adaptive_factor(fit_path(X, y, **first | own), 0, own["penalty_factor"])

        return second, fold_factors


def _adaptive_factor(path: Path, index: int, base: np.ndarray) -> np.ndarray:
    effects = np.abs(path.coef[index] * path.scale) * (base > 0)
    if not effects.any():
        return base
    return base / np.maximum(effects / effects.max(), 1 / _WEIGHT_CEILING)


def _sign(cv: CrossValidation | None) -> int:
    """By the measure that was really used: in small folds, "auc" becomes the deviance."""
    return -1 if cv and cv.measure in RANK_MEASURES else 1


def _loss(fit: Fit, given: float | None) -> float:
    """The cross-validated measure at the given λ, or else its best."""
    assert fit.cv is not None
    if given is None:
        return float(fit.cv.mean[fit.index_min])
    return float(np.interp(given, fit.cv.path.lambdas[::-1], fit.cv.mean[::-1]))
