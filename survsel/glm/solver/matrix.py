"""The one working copy of X, and its weighted means and SDs."""

from ctypes import addressof, c_char
from typing import Any

import numpy as np
from scipy.linalg import lapack

from survsel.glm._compiled.kernel import Floats, entry_point, kernel
from survsel.glm._compiled.references import refer
from survsel.glm._compiled.vectors import padded
from survsel.glm.solver.products import Matrix, raw_moments

#: A column is quicker compressed if at most this share of it is not 0, among so many rows or more.
_RARE, _ROWS_TO_COMPRESS = 0.25, 500
_NOT_SPARSE = np.empty(0), np.empty(0, np.uint32), np.empty(0, np.int64)


def aligned(rows: int, width: int, dtype: Any = np.float64) -> np.ndarray:
    """An empty table that starts on a cache line; wide vector loads are slower across two."""
    buffer = np.empty(rows * width + 16, dtype)
    start = -addressof(c_char.from_buffer(buffer.data)) % 64 // buffer.itemsize
    return np.ndarray((rows, width), dtype, buffer, start * buffer.itemsize)


def typical_row(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The median of three of `rows`. Subtracting it removes a large mean without rounding."""
    a, b, c = X[rows[0]], X[rows[len(rows) // 2]], X[rows[-1]]
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)).astype(np.float64)


def copy_columns(X: Any, rows: np.ndarray, columns: np.ndarray) -> tuple[Matrix, np.ndarray]:
    """X[rows][:, columns] less an origin, not standardised yet; and that origin."""
    n, p = len(rows), len(columns)
    if isinstance(X, np.ndarray):
        dense, origin = aligned(p + 1, padded(n), X.dtype), np.zeros(p)
        if X.dtype == np.float64:
            origin = typical_row(X, rows)[columns]
        transpose(X, rows, columns, origin, dense)
        if X.dtype == np.float32:
            _shift_exactly(dense[:p], n, origin)
        return _with_rare_columns_compressed(dense, n), origin
    if (np.diff(rows) != 1).any() or n != X.shape[0]:
        X = X[rows]
    if (np.diff(columns) != 1).any():
        X = X[:, columns]
    starts = np.append(X.indptr, X.indptr[-1]).astype(np.int64)
    # SciPy keeps strided views as they are given, and the solver's entry point checks no layout.
    values = np.require(X.data, None, "C")
    indices = np.require(X.indices, np.int32, "C").view(np.uint32)
    return _with_only_values(Matrix(True, np.empty((0, 0)), values, indices, starts)), np.zeros(p)


def _with_only_values(z: Matrix) -> Matrix:
    """Products that need not read a column's values take a fifth less time."""
    only, filled = np.zeros(len(z.starts)), np.flatnonzero(np.diff(z.starts))
    low, high = (end.reduceat(z.values, z.starts[filled]) for end in (np.minimum, np.maximum))
    only[filled] = np.where(low == high, low, 0.0)
    return z._replace(only_value=only)


def _with_rare_columns_compressed(dense: np.ndarray, n: int) -> Matrix:
    """If most are rare, as diagnoses and the levels of a category are."""
    if n < _ROWS_TO_COMPRESS:
        return dense_matrix(dense)
    some = dense[:: max(len(dense) // 32, 1), : n : n // 64]
    if 2 * np.count_nonzero(some) > some.size:
        return dense_matrix(dense)
    counts = (dense != 0).view(np.uint8).sum(axis=1, dtype=np.uint32).astype(np.int64)
    counts[counts > _RARE * n] = 0
    if 2 * np.count_nonzero(counts) < len(dense):
        return dense_matrix(dense)
    starts = np.append(0, counts.cumsum())
    z = Matrix(False, dense, np.empty(starts[-1]), np.empty(starts[-1], np.uint32), starts)
    entry_point(_compress, dense.dtype)(z)
    return _with_only_values(z)


def transpose(
    X: np.ndarray, rows: np.ndarray, columns: np.ndarray, origin: np.ndarray, out: np.ndarray
) -> None:
    """Write (X[rows][:, columns] - origin).T into `out`, and 0 into the rest of it."""
    source = X.view()
    source.flags.writeable = False  # One compiled version serves read-only input too.
    _transpose(source, rows, columns, origin, out)


def dense_matrix(dense: np.ndarray) -> Matrix:
    return Matrix(False, dense, *_NOT_SPARSE)


def square_root(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An upper trapezoid R of full row rank, and pivots, with R'R = gram[pivots][:, pivots].

    `gram` is given as its lower triangle, with 0 above, and is overwritten.
    """
    factor, pivots, rank, _ = lapack.dpstrf(gram.T, overwrite_a=True)
    return factor[:rank], pivots - 1


def moments(z: Matrix, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each stored column's mean and SD under weights that sum to 1. A constant has SD exactly 0."""
    p = max(z.dense.shape[0], z.starts.size - 1) - 1
    mean, sd = np.empty(p), np.empty(p)
    entry_point(_moments, z.dense.dtype)(z, weights, mean, sd)
    return mean, sd


@kernel
def _transpose(
    X: np.ndarray, rows: np.ndarray, columns: np.ndarray, origin: np.ndarray, out: np.ndarray
) -> None:
    n, p = rows.size, columns.size
    # Tiles that use the whole of each cache line that they read. Long runs are written fastest,
    # but rows that lie a power of two apart crowd each other out of the cache.
    down, across = (512, 32) if X.strides[0] % 1024 else (32, 128)
    if abs(X.strides[0]) <= abs(X.strides[1]):
        down, across = n + 1, p + 1
    for first in range(0, p, across):
        for start in range(0, n, down):
            some = rows[start : start + down]
            for q in range(first, min(first + across, p)):
                j, zero, target = np.uint64(columns[q]), origin[q], out[q][start:]
                for i in range(some.size):
                    target[i] = X[np.uint64(some[i]), j] - zero
    for q in range(out.shape[0]):
        for i in range(n if q < p else 0, out.shape[1]):
            out[q, i] = 0.0


@kernel
def _compress(z: Matrix) -> None:
    for j in range(len(z.dense)):
        x, at, end, i = z.dense[j], np.uint64(z.starts[j]), np.uint64(z.starts[j + 1]), 0
        while at < end:  # A zero is written too, and then overwritten: a branch would be slower.
            z.values[at], z.rows[at] = x[i], i
            at, i = at + np.uint64(x[i] != 0), i + 1


@kernel
def _shift_exactly(single: np.ndarray, n: int, origin: np.ndarray) -> None:
    """Subtracting in float32 is exact within a factor of 2, and needless beyond it."""
    for q in range(origin.size):
        x, first, far = single[q][:n], single[q, 0], 0
        for i in range(n):
            far += not abs(x[i] - first) <= np.float32(0.25) * abs(first)
        if not far:
            origin[q] = first
            for i in range(n):
                x[i] -= first


@kernel
def _moments(matrix: Matrix, weights: Floats, mean: Floats, sd: Floats) -> None:
    z, heaviest, used = refer(matrix), 0, 0
    for i in range(weights.size):
        heaviest, used = i if weights[i] > weights[heaviest] else heaviest, used + (weights[i] > 0)
    # Deviations from one of the column's own values are exactly 0 if it is constant.
    for j in range(mean.size):
        about = 0.0
        if not z.is_sparse:
            about = z.dense[j, heaviest]
        elif z.starts[j + 1] - z.starts[j] >= used:
            stored = 0
            for i in range(z.starts[j], z.starts[j + 1]):
                if weights[z.rows[i]] > 0:
                    stored, about = stored + 1, z.values[i]
            about = about if stored == used else 0.0
        first, second = raw_moments(z, j, weights, about)
        variance = second - first * first
        mean[j], sd[j] = about + first, 0.0 if variance < 0 else np.sqrt(variance)
