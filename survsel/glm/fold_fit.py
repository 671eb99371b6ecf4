"""One fold of a cross-validation: its path, and that path's score on the held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from survsel.errors import InputError
from survsel.glm._compiled.kernel import FloatRows, Floats, Ints, entry_point, kernel
from survsel.glm._compiled.references import refer
from survsel.glm._compiled.vectors import MOST, padded
from survsel.glm.compression import Compression
from survsel.glm.families.loss import Loss, value
from survsel.glm.measures import FoldScorer
from survsel.glm.path_fit import PathFit
from survsel.glm.problem import Problem
from survsel.glm.result import interpolate
from survsel.glm.solver.loan import Loan
from survsel.glm.solver.matrix import aligned, transpose
from survsel.glm.solver.products import Matrix, combine

GAMMAS = (1.0, 0.75, 0.5, 0.25, 0.0)
#: Predictions that are scored at a time.
_PIECE = 2**16
_MEMBERS, _UNKNOWN = np.arange(MOST), np.empty(0)


@dataclass(frozen=True, eq=False)
class Shared:
    """What the folds share."""

    problem: Problem
    compression: Compression | None
    scorer: FoldScorer
    factors: Callable[[np.ndarray], Any] | None
    loan: Loan


class FoldFit:
    """One fold's path. It fills `scores`: mean scores and mean squared scores, by γ and λ.

    It begins at the `first` λ.
    """

    def __init__(
        self, shared: Shared, ids: np.ndarray, fold: int, scores: np.ndarray, first: int
    ) -> None:
        self._problem, self._scorer, self._shared = shared.problem, shared.scorer, shared
        self._ids, self._fold, self._scores = ids, fold, scores
        self._fit: PathFit | None = None
        self._done = first

    def extend(self, lambdas: np.ndarray, last: bool) -> None:
        """Score the λs that are new. A fit is only kept, with its memory, while more may come."""
        new, self._done = slice(self._done, len(lambdas)), len(lambdas)
        if new.start < new.stop:
            fit = self._fit = self._fit or self._start(lambdas[new.start] if new.start else np.inf)
            fit.advance(float(lambdas[-1]))
            if last:
                fit.release()
            self._score(fit, lambdas, new)
        if last:
            self.release()

    def release(self) -> None:
        if self._fit:
            self._fit.release()
        self._fit = None
        self.__dict__.pop("_losses", None)

    def _score(self, fit: PathFit, lambdas: np.ndarray, new: slice) -> None:
        solved = fit.solutions()
        on_the_grid = self._problem.lambdas is not None and len(solved.lambdas) >= len(lambdas)
        for g, gamma in enumerate(GAMMAS[: self._scores.shape[1]]):
            beta = gamma * solved.beta[0] + (1 - gamma) * solved.beta[1] if g else solved.beta[0]
            beta = beta[new] if on_the_grid else interpolate(solved.lambdas, beta, lambdas[new])
            if self._scorer.all_rows:
                known = solved.loss[0][new] if on_the_grid and gamma == 1 else _UNKNOWN
                self._losses(
                    solved.columns, np.ascontiguousarray(beta), known, self._scores[0, g, new]
                )
            else:
                self._score_rows(fit, solved.columns, beta, self._scores[:, g, new])

    def _score_rows(
        self, fit: PathFit, columns: np.ndarray, beta: np.ndarray, out: np.ndarray
    ) -> None:
        problem = self._problem
        intercept, used, coef = fit.coordinates.restore(problem, columns, beta)
        compression, gram = self._shared.compression, fit.coordinates.held_out
        if compression and gram is not None and self._scorer.is_mean_square:
            mean = compression.mean_square(gram, intercept, used, coef)
            if mean is not None:
                out[0], out[1] = mean, mean**2
                return
        rows = problem.held_out(fit.family)
        if isinstance(problem.X, np.ndarray):
            table = np.empty((len(used) + 1, len(rows)))
            transpose(problem.X, rows, used, np.zeros(len(used)), table)
            table[-1] = 1.0
        else:
            from scipy.sparse import vstack

            table = vstack([problem.X[:, used][rows].T, np.ones((1, len(rows)))], "csr")
        coef = np.concatenate([coef, intercept[:, None]], axis=1)
        step = max(MOST, len(used) // 16, _PIECE // len(rows))
        for some in (slice(start, start + step) for start in range(0, len(coef), step)):
            eta = coef[some] @ table
            if problem.has_offset:
                eta += problem.offset[rows]
            out[:, some] = self._scorer.score(rows, eta)

    @cached_property
    def _losses(self) -> Callable[..., None]:
        """`_added_deviance`, with all but its last four arguments."""
        assert self._fit
        (z, training, offset), whole = self._fit.coordinates[:3], self._problem.family
        all_rows = whole.compiled(offset)
        both = all_rows, training.compiled(state=all_rows.state)
        ratio = training.total_weight / (whole.weights @ (self._ids == self._fold))
        scratch = np.empty((MOST, len(z.scale))), aligned(MOST + 1, padded(len(offset)))
        added = entry_point(_added_deviance, z.dense.dtype)
        return partial(added, z, *both, ratio, *scratch, _MEMBERS)

    def _start(self, highest: float) -> PathFit:
        problem = self._problem
        weights = problem.family.weights * (self._ids != self._fold)
        try:
            if self._shared.factors:
                problem = problem.with_factors(self._shared.factors(weights > 0))
            family, shared = problem.family.weighted(weights), self._shared
            return PathFit(problem, family, shared.compression, shared.loan, highest)
        except InputError as error:
            error.args = (f"One fold's training rows cannot be fitted. {error}",)
            raise


@kernel
def _added_deviance(
    z: Matrix,
    whole: Loss,
    training: Loss,
    ratio: float,
    spread: FloatRows,
    etas: FloatRows,
    arange: Ints,
    columns: Ints,
    beta: FloatRows,
    known: Floats,
    out: Floats,
) -> None:
    """What the held-out rows add to the deviance (Verweij and van Houwelingen 1993), per weight.

    `ratio` is the training weight over theirs, and `known` the training losses, or empty.
    """
    z = refer(z)
    for first in range(0, beta.shape[0], MOST):
        members = arange[: beta.shape[0] - first]
        for member in members:
            for q in range(columns.size):
                spread[member, columns[q]] = beta[first + member, q]
        combine(z, columns, spread, members, whole.offset, etas)
        for member in members:
            k, eta = first + member, etas[member]
            fitted = known[k] if known.size else value(training, eta, etas[MOST])
            out[k] = 2 * ((1 + ratio) * value(whole, eta, etas[MOST]) - ratio * fitted)
