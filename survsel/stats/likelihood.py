"""The unpenalized likelihood of a design: its contrasts and its maxima."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from survsel.data.findings import counted
from survsel.errors import NotEstimable
from survsel.glm.unpenalized import End, Goal, Newton
from survsel.outcomes import Outcome
from survsel.stats.columns import Columns

MAX_COLUMNS = 2000  # a dense information matrix beyond this takes minutes per analysis
_BLOCK_ROWS = 512  # transposed at a time, so that they stay in the cache
SEPARATED = "The predictors separate the outcomes, so there is no unpenalized fit."


def _jittered(information: np.ndarray, routine: Callable[[np.ndarray], Any]) -> np.ndarray:
    """Apply a LAPACK routine to the Cholesky factor.

    With a jitter, so that a coefficient on its way to infinity gets a huge variance.
    """
    scale = max(information.diagonal().max(), 1e-6)
    for jitter in (1e-13, 1e-9):
        factor, failed = lapack.dpotrf(information + jitter * scale * np.eye(len(information)))
        if not failed and np.isfinite(found := routine(factor)[0]).all():
            return found
    raise NotEstimable(SEPARATED)


def solve(information: np.ndarray, right: np.ndarray) -> np.ndarray:
    if not len(information):
        return right.copy()
    return _jittered(information, lambda factor: lapack.dpotrs(factor, right))


def invert(information: np.ndarray) -> np.ndarray:
    if not len(information):
        return information.copy()
    root = _jittered(information, lapack.dtrtri)
    return root @ root.T


def independent(information: np.ndarray) -> np.ndarray:
    """The columns that earlier ones do not already determine, by Cholesky steps in order."""
    size = len(information)
    floor = 1e-10 * information.diagonal().max(initial=1.0)
    factor, failed = lapack.dpotrf(information)
    if not failed and (factor.diagonal() ** 2 > floor).all():
        return np.arange(size)
    factor = np.zeros((size, size))
    for j in range(size):
        rest = information[j:, j] - factor[j:, :j] @ factor[j, :j]
        if rest[0] > floor:
            factor[j:, j] = rest / np.sqrt(rest[0])
    return np.flatnonzero(factor.diagonal())


@dataclass(frozen=True, eq=False)
class Maximum:
    beta: np.ndarray
    loss: float  # half the deviance
    information: np.ndarray  # of the free coefficients, at a point near `beta`


def quadratic(vector: np.ndarray, covariance: np.ndarray) -> float:
    """v' C⁻¹ v, leaving out directions without variance."""
    if len(vector) == 1:
        return float(vector[0] ** 2 / covariance[0, 0]) if covariance[0, 0] > 0 else 0.0
    return max(float(vector @ np.linalg.pinv(covariance, hermitian=True) @ vector), 0.0)


def reference_levels(given: Columns, outcome: Outcome) -> dict[str, int]:
    """Which of each category's columns is its commonest level."""
    totals = outcome.unit_weights @ given.X if given.categories else np.zeros(0)
    return {
        term: int(np.argmax(totals[columns]))
        for term, columns in given.by_term.items()
        if term in given.categories
    }


class Contrasts:
    """A family on standardised columns, the intercept first if there is one.

    Constant columns are left out, and so is each category's reference: by default its commonest
    level. Losses and information are sums over rows, with weights of mean 1.
    """

    def __init__(
        self,
        given: Columns,
        outcome: Outcome,
        family: Any = None,
        levels: dict[str, int] | None = None,
    ) -> None:
        self.given, self.outcome, self.n = given, outcome, len(outcome)
        self.family = outcome.make_family() if family is None else family
        self.offset = np.zeros(self.n) if outcome.offset is None else outcome.offset
        self.lead = int(not outcome.censored)  # columns before the first predictor
        self.levels = levels or reference_levels(given, outcome)
        self.references = {
            t: at[self.levels[t]] for t, at in given.by_term.items() if t in self.levels
        }
        weights, table = outcome.unit_weights, np.ones((self.lead + len(given.names), self.n))
        rows = table[self.lead :]
        for first in range(0, self.n, _BLOCK_ROWS):
            rows[:, first : first + _BLOCK_ROWS] = given.X[first : first + _BLOCK_ROWS].T
        self._range = np.ptp(rows, axis=1)
        self.mean = rows @ weights / self.n
        rows -= self.mean[:, None]
        self.sd = np.sqrt(np.array([row**2 @ weights for row in rows]) / self.n)
        usable = (self._range > 0) & (self.sd > 0)
        usable[list(self.references.values())] = False
        self.columns = np.flatnonzero(usable)  # of X, one per predictor in Z
        for k, j in enumerate(self.columns.tolist()):  # in place, since X may be large
            np.divide(rows[j], self.sd[j], out=rows[k])
        self.Z = table[: self.lead + len(self.columns)].T

    @cached_property
    def spread(self) -> np.ndarray:
        """The range of each column of Z."""
        return np.append(np.ones(self.lead), self._range[self.columns] / self.sd[self.columns])

    @cached_property
    def blocks(self) -> dict[str, np.ndarray]:
        """Each term's columns of Z."""
        blocks: dict[str, list[int]] = {}
        for k, j in enumerate(self.columns.tolist()):
            blocks.setdefault(self.given.owners[j], []).append(self.lead + k)
        return {term: np.array(block) for term, block in blocks.items()}

    def eta(self, beta: np.ndarray) -> np.ndarray:
        return self.Z @ beta + self.offset

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        """Observed less expected, times the row's weight."""
        return -self.n * self.family.gradient(eta)

    def score(self, beta: np.ndarray) -> np.ndarray:
        return self.residuals(self.eta(beta)) @ self.Z

    def information(self, beta: np.ndarray) -> np.ndarray:
        return (
            self.n * self.family.hessian(self.Z, self.eta(beta)) if len(beta) else np.zeros((0, 0))
        )

    def original(self, beta: np.ndarray) -> tuple[np.ndarray, float]:
        """Coefficients for the columns of X, and the intercept."""
        coef = np.zeros(len(self.sd))
        coef[self.columns] = beta[self.lead :] / self.sd[self.columns]
        return coef, float(beta[0] - self.mean @ coef) if self.lead else 0.0

    def standardised(self, coef: np.ndarray, intercept: float) -> np.ndarray:
        """The coefficients of Z that give the same linear predictor: the inverse of `original`."""
        coef = coef.copy()
        for term, reference in self.references.items():
            intercept += coef[reference]
            coef[self.given.by_term[term]] -= coef[reference]
        level = np.full(self.lead, intercept + self.mean @ coef)
        return np.append(level, (coef * self.sd)[self.columns])


class Likelihood(Contrasts):
    """Contrasts that can be fitted without a penalty: few enough, and linearly independent."""

    def __init__(
        self,
        given: Columns,
        outcome: Outcome,
        family: Any = None,
        levels: dict[str, int] | None = None,
    ) -> None:
        wanted = given.contrasts
        if wanted + 1 >= outcome.patients or wanted >= outcome.effective_size:
            raise NotEstimable(
                f"{counted(wanted, 'coefficient')} cannot be estimated without a penalty from "
                f"{describe_size(outcome)}."
            )
        if wanted > MAX_COLUMNS:
            raise NotEstimable(f"Unpenalized fits are limited to {MAX_COLUMNS:,} coefficients.")
        super().__init__(given, outcome, family, levels)
        self.null = np.zeros(self.Z.shape[1])
        self.null[: self.lead] = self.family.null_intercept(self.offset)
        self._newton = Newton(self.Z, self.family, self.offset)
        information = self.information(self.null)
        kept = independent(information / self.n)
        if len(kept) < len(self.null):
            self.Z, self.null = self.Z[:, kept], self.null[kept]
            self.columns = self.columns[kept[self.lead :] - self.lead]
            self._newton = Newton(self.Z, self.family, self.offset)
            information = information[np.ix_(kept, kept)]
        self.null_information = information

    @cached_property
    def null_loss(self) -> float:
        return self.n * self.family.loss(self.eta(self.null))

    def information(self, beta: np.ndarray) -> np.ndarray:
        return self._newton.information(beta) if len(beta) else np.zeros((0, 0))

    def maximise(
        self,
        free: np.ndarray | None = None,
        start: Maximum | None = None,
        tol: float = 1e-10,
        exact: bool = False,
    ) -> Maximum:
        """Newton's method on the `free` coefficients, reusing the information while it serves.

        Under separation it stops where the likelihood has all but reached its supremum. A `start`
        whose loss turns out to be above `start.loss` is abandoned for the null model.
        """
        free = np.arange(len(self.null)) if free is None else free
        first = start or Maximum(self.null, np.inf, self.null_information[free][:, free])
        goal = Goal(tol, first.loss, 200, exact)
        end, beta, loss, information = self._newton.maximise(
            first.beta, free, first.information, goal
        )
        if end <= End.STALLED:
            return Maximum(beta, loss, information)
        if end == End.BAD_START and start:
            return self.maximise(free, tol=tol, exact=exact)
        raise NotEstimable(
            SEPARATED if end == End.SINGULAR else "The unpenalized fit did not converge."
        )

    def fit(self, free: np.ndarray | None = None, start: Maximum | None = None) -> Maximum:
        """The maximum, with the exact information there."""
        return self.maximise(free, start, exact=True)

    def diverged(self, fit: Maximum, free: np.ndarray | None = None) -> np.ndarray:
        """True for each coefficient whose information has vanished on the way to infinity."""
        free = np.arange(len(self.null)) if free is None else free
        variance = invert(fit.information).diagonal()
        at_null = invert(self.null_information[np.ix_(free, free)]).diagonal()
        diverged = np.zeros(len(self.null), dtype=bool)
        diverged[free] = (variance * self.spread[free] ** 2 > 1e5) & (variance > 1e4 * at_null)
        diverged[: self.lead] = False
        return diverged


def describe_size(outcome: Outcome) -> str:
    """`60 events`: the quantity behind `effective_size`, in words."""
    size = outcome.effective_size
    if size == outcome.patients:
        return counted(size, "patient")
    if outcome.measured is None:
        return f"{counted(size, 'patient')} with the rarer outcome"
    return counted(size, "event")
