"""Two exact changes of variable that make a problem square before the solver sees it."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from survsel.glm.checks import refuse_gaps
from survsel.glm.coordinates import Coordinates, scaled_penalty
from survsel.glm.families.base import Family
from survsel.glm.families.gaussian import Gaussian
from survsel.glm.matrix import aligned, dense_matrix, typical_row
from survsel.glm.penalty import Penalty
from survsel.glm.problem import Problem
from survsel.glm.solver import MAX_HELD
from survsel.glm.vectors import padded

_TILE = 2**17  # values per piece of X that is copied on its way to a product


def _square_root(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An upper trapezoid R of full row rank, and pivots, with R'R = gram[pivots][:, pivots]."""
    factor, pivots, rank, _ = lapack.dpstrf(gram.T, overwrite_a=True)
    return np.triu(factor[:rank]), pivots - 1


def _with_intercept(columns: np.ndarray) -> np.ndarray:
    dense = aligned(len(columns) + 1, padded(columns.shape[1]))
    dense[:] = 0.0
    dense[:-1, : columns.shape[1]] = columns
    return dense


class Compression:
    """Tall least squares depends on the rows only through their Gram matrix.

    So its square root can stand in for them: p + 1 rows with the same loss and the same gradient. A
    fold's Gram is the whole less its held-out rows.
    """

    @staticmethod
    def suits(problem: Problem) -> bool:
        n, p = problem.X.shape
        dense = isinstance(problem.X, np.ndarray)
        tall = n >= 2 * p and n * p > 10_000 and p < MAX_HELD
        return problem.family.constant_hessian and problem.intercept and dense and tall

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._y = problem.family.y - problem.offset
        rows = np.flatnonzero(problem.family.weights)
        self._origin = self._typical(rows)
        self._gram = self._gram_of(rows, self._origin)
        if len(rows) < len(self._y):
            unread = np.isfinite(problem.X[problem.family.weights == 0]).all(axis=0)
            refuse_gaps(problem.X, problem.names, np.flatnonzero(~unread))

    def _typical(self, rows: np.ndarray) -> np.ndarray:
        return np.append(typical_row(self._problem.X, rows), typical_row(self._y, rows))

    def _gram_of(self, rows: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """Σ w v v', where v is a row of (X - origin, y - origin, 1)."""
        X, weights = self._problem.X, self._problem.family.weights
        p = X.shape[1]
        step = max(_TILE // p, p // 2)
        by_row = abs(X.strides[0]) > abs(X.strides[1])
        tile = np.empty((min(step, len(rows)), p + 2), order="C" if by_row else "F")
        gram, plain = np.zeros((p + 2, p + 2)), (weights == 1).all()
        with np.errstate(invalid="ignore", over="ignore"):  # Refused by name later.
            for start in range(0, len(rows), step):
                some = rows[start : start + step]
                part = tile[: len(some)]
                at = slice(some[0], some[-1] + 1) if some[-1] - some[0] < len(some) else some
                np.subtract(X[at], origin[:p], out=part[:, :p])
                part[:, p], part[:, p + 1] = self._y[at] - origin[p], 1.0
                if not plain:
                    part *= np.sqrt(weights[at])[:, None]
                gram += part.T @ part
        return gram

    def coordinates(self, problem: Problem, family: Family) -> Coordinates:
        gram, origin = self._gram, self._origin
        p = len(origin) - 1
        if family is not problem.family:
            held_out = np.flatnonzero(family.weights != problem.family.weights)
            gram = gram - self._gram_of(held_out, origin)
            spread = np.diag(gram)[:-1] - gram[-1, :-1] ** 2 / gram[-1, -1]
            if (spread < 1e-3 * np.diag(self._gram)[:-1]).any():  # Too much has cancelled.
                rows = np.flatnonzero(family.weights)
                origin = self._typical(rows)
                gram = self._gram_of(rows, origin)
        order = np.append(problem.columns, p)
        with np.errstate(invalid="ignore", over="ignore"):
            mean = gram[-1, order] / gram[-1, -1]
            covariance = gram[np.ix_(order, order)] / gram[-1, -1] - np.outer(mean, mean)
        sd = np.sqrt(np.maximum(np.diag(covariance), 0.0))
        scale, penalty = scaled_penalty(problem, sd[:p], sd[p] or 1.0)
        scale[p] = penalty.lower[p] = penalty.upper[p] = 0.0

        units = np.where(sd > 0, sd, 1.0)
        root, pivots = _square_root(covariance / units / units[:, None])
        rank = max(len(root), 1)
        columns = np.zeros((p + 1, rank))
        columns[pivots, : len(root)] = root.T * (units[pivots, None] * np.sqrt(rank))
        z = dense_matrix(_with_intercept(columns[:p])).viewed(np.zeros(p + 1), scale)
        mean += origin[order]
        return Coordinates(
            z,
            Gaussian(columns[p]),
            np.zeros(rank),
            penalty,
            np.zeros(p + 1),
            sd[:p],
            mean[:p],
            mean[p],
        )


class Rotation:
    """Wide ridge has its solution in the span of the rows, so n columns can stand in for p."""

    @staticmethod
    def suits(problem: Problem) -> bool:
        n, p = problem.X.shape
        dense = isinstance(problem.X, np.ndarray)
        return problem.l1_ratio == 0 and problem.limits is None and dense and p > 1.5 * n

    def __init__(self, wide: Coordinates) -> None:
        self._wide = wide
        z, l2, n = wide.z, wide.penalty.l2, len(wide.offset)
        self._kept = np.flatnonzero((l2 == 0)[:-1] & (z.scale[:-1] > 0))
        # Under these multipliers every penalized column has the same penalty.
        self._even = np.divide(1.0, np.sqrt(l2), out=np.zeros(len(l2)), where=l2 > 0)
        self._used = wide.family.real[0] > 0
        kernel, step = np.zeros((n, n)), max(_TILE // n, n // 2)
        for start in range(0, len(l2), step):
            some = slice(start, start + step)
            part = z.dense[some, :n] - z.center[some, None]
            part *= (z.scale * self._even)[some, None]
            kernel += part.T @ part
        self._root, self._pivots = _square_root(kernel * self._used * self._used[:, None])

        rank, width = len(self._root), len(self._root) + len(self._kept) + 1
        columns = np.empty((width - 1, n))
        columns[:rank, self._pivots] = self._root
        columns[rank:] = (z.dense[self._kept, :n] - z.center[self._kept, None]) * z.scale[
            self._kept, None
        ]
        center, scale, l1, l2 = np.zeros(width), np.ones(width), np.zeros(width), np.zeros(width)
        center[-1], scale[-1], l2[:rank] = -1.0, z.scale[-1], 1.0
        upper = np.where(scale > 0, np.inf, 0.0)
        # A violation here can be up to √rank times larger along one of the original columns.
        along = (wide.penalty.reach * self._even)[self._even > 0].min(initial=1.0) / np.sqrt(
            rank + 1
        )
        reach = np.where(l2 > 0, along, wide.penalty.reach.min())
        self.coordinates = wide._replace(
            z=dense_matrix(_with_intercept(columns)).viewed(center, scale),
            penalty=Penalty(l1, l2, -upper, upper, np.ones(width, np.int64), reach, reach),
            start=np.append(np.zeros(width - 1), wide.start[-1]),
        )

    def widen(self, narrow: np.ndarray) -> np.ndarray:
        """Standardised coefficients of the original columns."""
        z, rank = self._wide.z, len(self._root)
        dual = np.zeros((len(narrow), z.dense.shape[1]))
        dual[:, self._pivots[:rank]] = solve_triangular(self._root[:, :rank], narrow[:, :rank].T).T
        beta = self._correlate(dual) * self._even**2
        beta[:, self._kept], beta[:, -1] = narrow[:, rank:-1], narrow[:, -1]
        return beta

    def certify(self, beta: np.ndarray, lambdas: np.ndarray, floors: np.ndarray) -> np.ndarray:
        """The certificate of `widen`'s result, on the original columns."""
        z, family, offset, penalty = self._wide[:4]
        raw, n, state = beta * z.scale, len(offset), family.new_state()
        etas = (raw @ z.dense)[:, :n] - (raw @ z.center)[:, None] + offset
        residuals = np.zeros((len(beta), z.dense.shape[1]))
        for eta, residual in zip(etas, residuals, strict=True):
            family.evaluate(family.real, family.index, eta, residual[:n], state)
        gaps = self._correlate(residuals)
        gaps += np.multiply(beta, np.outer(lambdas, penalty.l2), out=raw)
        gaps /= np.maximum(np.outer(lambdas, penalty.unit), floors[:, None], out=raw)
        return np.abs(gaps, out=gaps).max(axis=1)

    def _correlate(self, vectors: np.ndarray) -> np.ndarray:
        z = self._wide.z
        products = vectors @ z.dense.T
        products -= np.outer(vectors.sum(axis=1), z.center)
        products *= z.scale
        return products
