"""An exact change of variable that makes tall least squares square before the solver sees it."""

import numpy as np

from survsel.glm._compiled.kernel import kernel
from survsel.glm._compiled.vectors import MOST, dot_rows, padded
from survsel.glm.checks import refuse_gaps
from survsel.glm.coordinates import Coordinates, scaled_penalty
from survsel.glm.families.base import Family
from survsel.glm.problem import Problem
from survsel.glm.solver.matrix import aligned, dense_matrix, square_root, transpose, typical_row
from survsel.glm.solver.run import MAX_STORED

#: Rows that go through one product, and the values of X that are copied at a time.
_ROWS, _TILE = 256, 2**16


class Compression:
    """Tall least squares depends on the rows only through their Gram matrix.

    So its square root can stand in for them: p + 1 rows with the same loss and the same gradient. A
    fold's Gram is the whole less its held-out rows.
    """

    @classmethod
    def of(cls, problem: Problem) -> "Compression | None":
        """None where it does not apply, or would not pay."""
        n, p = problem.X.shape
        dense = isinstance(problem.X, np.ndarray)
        tall = n >= 2.5 * p and n * p > 4000 and p < MAX_STORED
        suits = problem.family.constant_hessian and problem.intercept and dense and tall
        return cls(problem) if suits else None

    def __init__(self, problem: Problem) -> None:
        self._problem, self._places = problem, problem.columns.argsort()
        self._y = problem.family.y - problem.offset
        rows = problem.family.weights.nonzero()[0]
        self._origin = self._typical(rows)
        self._gram = self._gram_of(rows, self._origin)
        if len(rows) < len(self._y):
            unread = np.isfinite(problem.X[problem.family.weights == 0]).all(axis=0)
            refuse_gaps(problem.X, problem.names, np.flatnonzero(~unread))

    def _typical(self, rows: np.ndarray) -> np.ndarray:
        problem = self._problem
        return np.append(typical_row(problem.X, rows)[problem.columns], typical_row(self._y, rows))

    def _gram_of(self, rows: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """Σ w v v', where v is a row of (X - origin, y - origin, 1).

        For i ≤ j, its entry (i, j) is at [j // 8, 8 i + j % 8].
        """
        problem, size = self._problem, padded(len(origin) + 1)
        step = min(_ROWS * max(_TILE // (_ROWS * size), 1), len(rows))
        tile, gram = aligned(size, padded(step) | 8), np.zeros((size // MOST, size * MOST))
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            transpose(problem.X, some, problem.columns, origin, tile)
            _add_gram(tile, self._y, problem.family.weights, some, origin, np.arange(size), gram)
        return gram

    def coordinates(self, problem: Problem, family: Family) -> Coordinates:
        gram, origin, held_out = self._gram, self._origin, None
        p = len(origin) - 1
        if family is not problem.family:
            held_out = self._gram_of(problem.held_out(family), origin)
            gram = gram - held_out
        mean, sd, correlation = np.empty(p + 1), np.empty(p + 1), np.zeros((p + 1, p + 1))
        if _correlations(gram, self._gram, mean, sd, correlation) and gram is not self._gram:
            rows = np.flatnonzero(family.weights)
            origin = self._typical(rows)
            _correlations(self._gram_of(rows, origin), self._gram, mean, sd, correlation)
        scale, penalty = scaled_penalty(problem, sd[:p], sd[p] or 1.0)
        scale[p] = penalty.lower[p] = penalty.upper[p] = 0.0

        root, pivots = square_root(correlation)
        rank = max(len(root), 1)
        dense = aligned(p + 1, padded(rank))
        dense[:] = 0.0
        dense[pivots, : len(root)] = root.T * (sd[pivots, None] * rank**0.5)
        stand_in = family.with_outcome(dense[p, :rank].copy())
        dense[p] = 0.0
        z = dense_matrix(dense).viewed(np.zeros(p + 1), scale, (sd * scale).max())
        mean += origin
        offset, start = np.zeros(rank), np.zeros(p + 1)
        return Coordinates(z, stand_in, offset, penalty, start, sd[:p], mean[:p], mean[p], held_out)

    def mean_square(
        self, gram: np.ndarray, intercept: np.ndarray, columns: np.ndarray, coef: np.ndarray
    ) -> np.ndarray | None:
        """Each point's mean squared error on the rows of `gram`; None if too much cancels."""
        p, origin = len(self._origin) - 1, self._origin
        at = np.append(self._places[columns], (p, p + 1))
        weights = np.ones((len(coef), len(at)))
        weights[:, :-2], weights[:, -2] = coef, -1.0
        weights[:, -1] = intercept + coef @ origin[at[:-2]] - origin[p]
        low, high = np.minimum.outer(at, at), np.maximum.outer(at, at)
        square = gram[high // MOST, low * MOST + high % MOST]
        errors = np.einsum("ij,ij->i", weights @ square, weights)
        exact = errors > 1e-6 * (weights**2 @ square.diagonal())
        return errors / square[-1, -1] if exact.all() else None


@kernel
def _add_gram(
    tile: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    origin: np.ndarray,
    arange: np.ndarray,
    gram: np.ndarray,
) -> None:
    p, plain = origin.size - 1, True
    for i, row in enumerate(rows):
        tile[p, i], tile[p + 1, i] = y[row] - origin[p], np.sqrt(weights[row])
        plain &= weights[row] == 1
    for j in range(0 if plain else p + 1):
        column, root = tile[j], tile[p + 1]
        for i in range(rows.size):
            column[i] *= root[i]
    for start in range(0, rows.size, _ROWS):
        stop = min(start + _ROWS, padded(rows.size))
        for top in range(0, arange.size, MOST):
            sums, upto = gram[top // MOST], min(top + MOST, p + 2)
            dot_rows(sums, tile, arange[:upto], tile, arange[top : top + MOST], (start, stop))


@kernel
def _correlations(
    gram: np.ndarray, whole: np.ndarray, mean: np.ndarray, sd: np.ndarray, out: np.ndarray
) -> bool:
    """Means, SDs and the lower triangle of correlations. True if much of `whole` has cancelled."""
    ones = gram[mean.size // MOST, mean.size % MOST :: MOST]
    weight, cancelled = ones[mean.size], False
    for j in range(mean.size):
        products = gram[j // MOST, j % MOST :: MOST]
        mean[j] = ones[j] / weight
        variance = products[j] / weight - mean[j] ** 2
        cancelled |= variance * weight < 1e-3 * whole[j // MOST, j * MOST + j % MOST]
        sd[j] = 0.0 if variance < 0 else np.sqrt(variance)
        for i in range(j + 1):
            covariance = products[i] / weight - mean[i] * mean[j]
            out[j, i] = covariance / sd[i] / sd[j] if sd[i] > 0 and sd[j] > 0 else 0.0
    return cancelled
