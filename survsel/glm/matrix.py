"""The one working copy of X, and its weighted means and SDs."""

from typing import Any

import numpy as np

from survsel.glm.compiled import kernel
from survsel.glm.products import Matrix, raw_moments

_NO_FLOATS = np.empty(0)
_NO_ROWS = np.empty(0, np.uint32)
_NO_STARTS = np.empty(0, np.int64)


def padded(n: int) -> int:
    """The length of a vector of n patients: whole cache lines."""
    return -(-n // 8) * 8


def aligned(rows: int, width: int) -> np.ndarray:
    """An empty table that starts on a cache line; wide vector loads are slower across two."""
    buffer = np.empty(rows * width + 8)
    start = -buffer.__array_interface__["data"][0] % 64 // 8
    return buffer[start : start + rows * width].reshape(rows, width)


def typical_row(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The median of three of `rows`. Subtracting it removes a large mean without rounding."""
    a, b, c = X[rows[0]], X[rows[len(rows) // 2]], X[rows[-1]]
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)).astype(np.float64)


def copy_columns(X: Any, rows: np.ndarray, columns: np.ndarray) -> tuple[Matrix, np.ndarray]:
    """X[rows][:, columns] less an origin, not standardised yet; and that origin."""
    n, p = len(rows), len(columns)
    if isinstance(X, np.ndarray):
        origin = typical_row(X, rows)[columns]
        dense = aligned(p + 1, padded(n))
        dense[p] = dense[:, n:] = 0.0
        by_row = abs(X.strides[0]) > abs(X.strides[1])
        source = X.view()
        source.flags.writeable = False  # One compiled version serves read-only input too.
        _transpose(source, rows, columns, origin, 16 if by_row else n, dense)
        return dense_matrix(dense, _NO_FLOATS, _NO_FLOATS), origin
    if (np.diff(rows) != 1).any() or n != X.shape[0]:
        X = X[rows]
    if (np.diff(columns) != 1).any():
        X = X[:, columns]
    starts = np.append(X.indptr, X.indptr[-1]).astype(np.int64)
    # SciPy keeps strided views as they are given, and the solver's entry point checks no layout.
    values = np.require(X.data, None, "C")
    indices = np.require(X.indices, np.int32, "C").view(np.uint32)
    return Matrix(np.empty((0, 0)), values, indices, starts, _NO_FLOATS, _NO_FLOATS), np.zeros(p)


def dense_matrix(dense: np.ndarray, center: np.ndarray, scale: np.ndarray) -> Matrix:
    return Matrix(dense, _NO_FLOATS, _NO_ROWS, _NO_STARTS, center, scale)


def moments(z: Matrix, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each stored column's mean and SD under weights that sum to 1. A constant has SD exactly 0."""
    p = max(z.dense.shape[0], z.starts.size - 1) - 1
    mean, sd = np.empty(p), np.empty(p)
    _moments(z, weights, int(weights.argmax()), np.count_nonzero(weights), mean, sd)
    return mean, sd


@kernel
def _transpose(
    X: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    origin: np.ndarray,
    tile: int,
    out: np.ndarray,
) -> None:
    for start in range(0, rows.size, tile):
        some = rows[start : start + tile]
        for q in range(columns.size):
            j, zero, target = np.uint64(columns[q]), origin[q], out[q][start:]
            for i in range(some.size):
                target[i] = X[np.uint64(some[i]), j] - zero


@kernel
def _moments(
    z: Matrix, weights: np.ndarray, heaviest: int, used: int, mean: np.ndarray, sd: np.ndarray
) -> None:
    # Deviations from one of the column's own values are exactly 0 if it is constant.
    for j in range(mean.size):
        about = 0.0
        if z.dense.size:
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
