"""The unpenalized rivals of the lasso: the full model, and backward elimination."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from survsel.errors import NotEstimable
from survsel.outcomes import Outcome
from survsel.stats.columns import Columns
from survsel.stats.likelihood import SEPARATED, Likelihood, Maximum, invert, quadratic

_RUNAWAY = 10.0  # a log ratio across a column's range


@dataclass(frozen=True, eq=False)
class Refit:
    coef: np.ndarray  # one per column of X; 0 for reference levels and dropped columns
    intercept: float
    variables: tuple[str, ...]
    aic: float  # up to a constant that depends on the outcome alone
    diverged: tuple[str, ...] = ()  # no finite estimate: their coefficients are merely large


def _aic(model: Likelihood, fit: Maximum) -> float:
    size = len(fit.information)
    if model.outcome.linear:
        return model.n * math.log(max(2 * fit.loss / model.n, 1e-300)) + 2 * size
    return 2 * fit.loss + 2 * size


def _refit(model: Likelihood, fit: Maximum, free: np.ndarray) -> Refit:
    diverged = model.diverged(fit, free)
    kept = [variable for variable, block in model.blocks.items() if block[0] in free]
    infinite = tuple(variable for variable in kept if diverged[model.blocks[variable]].any())
    return Refit(*model.original(fit.beta), tuple(kept), _aic(model, fit), infinite)


class FullModel:
    """Maximum likelihood on all the columns."""

    def __init__(self, columns: Columns, outcome: Outcome) -> None:
        self.model = Likelihood(columns, outcome)
        self.fit = self.model.fit()
        diverged = self.model.diverged(self.fit)
        if diverged.any() and diverged[self.model.lead :].all():
            raise NotEstimable(SEPARATED)

    def refit(self) -> Refit:
        return _refit(self.model, self.fit, np.arange(len(self.fit.beta)))


def fit_unpenalized(columns: Columns, outcome: Outcome) -> Refit:
    return FullModel(columns, outcome).refit()


def backward_aic(full: FullModel, always: Collection[str] = ()) -> Refit:
    """From the full model, drop the variable that lowers AIC most, until none does.

    This is R's `step(direction="backward")`. To save time, a variable is not refitted in a round
    where a generous bound shows that it cannot be the one to go.
    """
    model, fit, free = full.model, full.fit, np.arange(len(full.fit.beta))
    bounds, exact_at = _Bounds(model, always), fit.beta
    while True:
        inverse, aic, best = invert(fit.information), _aic(model, fit), None
        best_aic = aic
        for least, k in bounds.in_order(fit, free, inverse):
            if aic + least >= best_aic:
                break
            at = np.searchsorted(free, bounds.blocks[k])
            rest, beta = np.ones(len(free), bool), fit.beta.copy()
            rest[at] = False
            beta[free] -= _quotient(beta[free[at]], inverse, at) @ inverse[at]
            beta[free[at]] = 0.0
            start = Maximum(beta, model.null_loss, fit.information[rest][:, rest])
            smaller = model.maximise(free[rest], start, tol=1e-5)
            bounds.learn(k, 2 * (smaller.loss - fit.loss))
            if _aic(model, smaller) < best_aic:
                best, best_aic = (k, smaller, free[rest]), _aic(model, smaller)
        if best is None:
            break
        k, fit, free = best
        bounds.left[k] = False
        if np.linalg.norm(fit.beta - exact_at) > 0.15 and not model.outcome.linear:
            start = Maximum(fit.beta, math.inf, fit.information)
            fit, exact_at = model.maximise(free, start, tol=1e-5, exact=True), fit.beta
    return _refit(model, model.fit(free, Maximum(fit.beta, math.inf, fit.information)), free)


def _quotient(effects: np.ndarray, covariance: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The effects of the columns `at`, divided by their covariance."""
    if len(at) == 1:
        return effects / covariance[at[0], at[0]]
    return np.linalg.solve(covariance[at][:, at], effects)


class _Bounds:
    """About the least that dropping each variable could add to AIC.

    At first that is its Wald statistic, discounted. After a refit, the likelihood ratio that it
    gave is carried forward, less an allowance for how far the fit has moved in the variable's rows.
    """

    def __init__(self, model: Likelihood, always: Collection[str]) -> None:
        self.model = model
        self.blocks = [block for name, block in model.blocks.items() if name not in always]
        self.sizes = np.array([len(block) for block in self.blocks], dtype=int)
        self.first = np.array([block[0] for block in self.blocks], dtype=int)
        self.left = np.ones(len(self.blocks), dtype=bool)
        self.wald, self.ratio, self.wald_then, self.drift = np.zeros((4, len(self.blocks)))
        self.reach: dict[int, np.ndarray] = {}  # for those refitted: each row's share in them
        self.beta = model.null

    def learn(self, k: int, ratio: float) -> None:
        self.ratio[k], self.wald_then[k], self.drift[k] = ratio, self.wald[k], 0.0
        if k not in self.reach:
            squares = np.mean(self.model.Z[:, self.blocks[k]] ** 2, axis=1)
            self.reach[k] = (squares / self.model.n).astype(np.float32)

    def in_order(
        self, fit: Maximum, free: np.ndarray, inverse: np.ndarray
    ) -> Iterator[tuple[float, int]]:
        model, variance = self.model, np.ones(len(fit.beta))
        variance[free] = inverse.diagonal()
        # Wald's statistic strays from the likelihood ratio as the effect across a column grows.
        sizes = np.abs(fit.beta) * model.spread
        self.wald, size = (fit.beta**2 / variance)[self.first], sizes[self.first]
        for k in np.flatnonzero(self.left & (self.sizes > 1)):
            block, at = self.blocks[k], np.searchsorted(free, self.blocks[k])
            self.wald[k] = quadratic(fit.beta[block], inverse[at][:, at])
            size[k] = sizes[block].max()
        if model.outcome.linear:
            gain = model.n * np.log1p(self.wald / max(2 * fit.loss, 1e-300))
        else:
            self.reach = {k: shares for k, shares in self.reach.items() if self.left[k]}
            if self.reach:
                moved = np.abs(model.Z @ (fit.beta - self.beta)).clip(0, 1).astype(np.float32)
                self.drift[list(self.reach)] += [shares @ moved for shares in self.reach.values()]
            self.beta = fit.beta
            # An effect on its way to infinity has a Wald statistic that means nothing.
            change = np.where(size > _RUNAWAY, 1.0, self.wald / np.maximum(self.wald_then, 1e-300))
            carried = self.ratio * change.clip(0, 1) * np.exp(-0.03 - self.drift)
            gain = np.maximum(self.wald * (1 - np.clip(0.5 * size, 0.05, 0.6)), carried)
        changes, left = gain - 2 * self.sizes, np.flatnonzero(self.left)
        order = left[np.argsort(changes[left], kind="stable")]
        return zip(changes[order].tolist(), order.tolist(), strict=True)
