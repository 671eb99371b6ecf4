"""Products with the standardised matrix Z. Only this file and `matrix.py` know about sparsity.

Column j of Z is (x_j - center_j) * scale_j and is never formed, so folds share one copy of X and
sparse input stays sparse. The intercept is a last column of zeros with a centre of -1.

Several path points can go through one product. Point k keeps its vectors in row k modulo the
number of rows, whatever the table.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from survsel.glm.compiled import routine
from survsel.glm.vectors import add_rows, dot, dot_rows, dot_rows_with_four, fill, total

# Patients per tile: tiles of a few columns and all the points stay in the cache.
_COMBINE_TILE = 512
_CORRELATE_TILE = 2048
_COLUMN_TILE = 8


class Matrix(NamedTuple):
    dense: np.ndarray  # one row per column of X, padded with zeros; no rows when sparse
    values: np.ndarray  # compressed sparse columns; empty when dense
    rows: np.ndarray
    starts: np.ndarray
    center: np.ndarray
    scale: np.ndarray  # 1 / SD, or 0 for a column that is left out


@routine
def combine(
    z: Matrix,
    columns: np.ndarray,
    beta: np.ndarray,
    points: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """out[k] = Z[:, columns] @ beta[k, columns], for each k in points."""
    for lane in range(points.size):
        shift = 0.0
        for q in range(columns.size):
            j = columns[q]
            scratch[lane, q] = beta[points[lane] % beta.shape[0], j] * z.scale[j]
            shift -= scratch[lane, q] * z.center[j]
        eta = out[points[lane] % out.shape[0]]
        fill(eta, shift)
        if z.values.size:
            for q in range(columns.size):
                values, rows = _sparse_column(z, columns[q])
                weight = scratch[lane, q]
                for i in range(values.size):
                    eta[rows[i]] += weight * values[i]
    if z.dense.size:
        tile = _COMBINE_TILE if points.size > 1 else 4 * _COMBINE_TILE
        for start in range(0, out.shape[1], tile):
            for lane in range(points.size):
                eta = out[points[lane] % out.shape[0]][start : start + tile]
                add_rows(eta, z.dense, columns, start, scratch[lane])


@routine
def correlate(
    z: Matrix,
    columns: np.ndarray,
    vectors: np.ndarray,
    points: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """out[k, columns] = Z[:, columns].T @ vectors[k], for each k in points."""
    ring = vectors.shape[0]
    for lane in range(-(-points.size // 4) * 4):
        fill(scratch[lane][: columns.size], 0.0)
        if z.values.size and lane < points.size:
            for q in range(columns.size):
                scratch[lane, q] = raw_dot(z, columns[q], vectors[points[lane] % ring])
    if z.dense.size:
        # Two or three vectors are read as four: loading the columns is the cost.
        last = points.size - 1
        tile = _CORRELATE_TILE if last else 8 * _CORRELATE_TILE
        width = _COLUMN_TILE if last > 3 else columns.size + 1
        for start in range(0, vectors.shape[1], tile):
            stop = start + tile
            for q in range(0, columns.size, width):
                some = columns[q : q + width]
                for lane in range(0, last, 4):
                    four = (
                        vectors[points[lane] % ring][start:stop],
                        vectors[points[lane + 1] % ring][start:stop],
                        vectors[points[min(lane + 2, last)] % ring][start:stop],
                        vectors[points[min(lane + 3, last)] % ring][start:stop],
                    )
                    sums = (
                        scratch[lane][q:],
                        scratch[lane + 1][q:],
                        scratch[lane + 2][q:],
                        scratch[lane + 3][q:],
                    )
                    dot_rows_with_four(sums, z.dense, some, start, four)
                if last % 4 == 0:
                    v = vectors[points[last] % ring][start:stop]
                    dot_rows(scratch[last][q:], z.dense, some, start, v)
    for lane in range(points.size):
        whole = total(vectors[points[lane] % ring])
        result = out[points[lane] % out.shape[0]]
        for q in range(columns.size):
            j = np.uint64(columns[q])
            result[j] = (scratch[lane, q] - z.center[j] * whole) * z.scale[j]


@routine
def load_column(z: Matrix, j: int, out: np.ndarray) -> None:
    """out = Z[:, j]"""
    center, scale = z.center[j], z.scale[j]
    if z.dense.size:
        x = z.dense[j]
        for i in range(out.size):
            out[i] = (x[i] - center) * scale
    else:
        fill(out, -center * scale)
        values, rows = _sparse_column(z, j)
        for i in range(values.size):
            out[rows[i]] += values[i] * scale


@routine
def raw_dot(z: Matrix, j: int, v: np.ndarray) -> float:
    """x_j @ v, without centring or scaling."""
    if z.dense.size:
        return dot(v, z.dense[j])
    values, rows = _sparse_column(z, j)
    result = 0.0
    for i in range(values.size):
        result += values[i] * v[rows[i]]
    return result


@routine
def raw_add(z: Matrix, j: int, step: float, weights: np.ndarray, out: np.ndarray) -> None:
    """out += step * weights * x_j, without centring or scaling."""
    if z.dense.size:
        x = z.dense[j]
        for i in range(out.size):
            out[i] += step * weights[i] * x[i]
    else:
        values, rows = _sparse_column(z, j)
        for i in range(values.size):
            out[rows[i]] += step * weights[rows[i]] * values[i]


@routine
def raw_moments(z: Matrix, j: int, weights: np.ndarray, about: float) -> tuple[float, float]:
    """Σ w (x - about) and Σ w (x - about)², over the stored entries of x_j."""
    first = second = 0.0
    if z.dense.size:
        x = z.dense[j]
        for i in range(weights.size):
            first += weights[i] * (x[i] - about)
            second += weights[i] * (x[i] - about) ** 2
    else:
        values, rows = _sparse_column(z, j)
        for i in range(values.size):
            first += weights[rows[i]] * (values[i] - about)
            second += weights[rows[i]] * (values[i] - about) ** 2
    return first, second


@register_jitable(inline="always")
def _sparse_column(z: Matrix, j: int) -> tuple[np.ndarray, np.ndarray]:
    return z.values[z.starts[j] : z.starts[j + 1]], z.rows[z.starts[j] : z.starts[j + 1]]
