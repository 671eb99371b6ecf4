"""Products with the standardised matrix Z, whether X is dense or sparse.

Column j of Z is (x_j - center_j) * scale_j and is never formed, so folds share one copy of X and
sparse input stays sparse. The intercept is a last column of zeros with a centre of -1.

Up to eight path points can go through one product. Point k keeps its vectors in row k modulo the
number of rows, whatever the table.
"""

from typing import Annotated, NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import (
    DataRows,
    FloatRows,
    Floats,
    Ints,
    expression,
    formula,
    routine,
)
from survsel.glm._compiled.vectors import (
    MOST,
    add_rows,
    breadth,
    dot_rows,
    fill,
    room,
    tile,
    total,
)

#: Columns whose sums are gathered at a time.
_CHUNK = 256


class Matrix(NamedTuple):
    is_sparse: bool  # if so, `dense` has no rows
    dense: DataRows  # one row per column of X, padded with zeros
    # Compressed sparse columns. Beside `dense`, a quicker copy of the columns that are mostly 0.
    values: Floats
    rows: Annotated[np.ndarray, np.uint32, 1]
    starts: Ints
    only_value: Floats = np.empty(0)  # by column: the one that it stores, as yes/no does, or else 0
    center: Floats = np.empty(0)
    scale: Floats = np.empty(0)  # 1 / SD, or 0 for a column that is left out
    longest: float = np.inf  # a bound on the weighted root mean square of each column of Z
    sums: Floats = np.empty(0)  # workspace
    which: Ints = np.empty(0, np.int64)  # workspace
    listed: Ints = np.empty(0, np.int64)  # workspace

    def viewed(self, center: np.ndarray, scale: np.ndarray, longest: float = np.inf) -> "Matrix":
        """The same values under one fit's centres and scales, for one thread."""
        sums, lists = np.empty((_CHUNK + 1) * MOST), np.empty(MOST + _CHUNK, np.int64)
        return Matrix(*self[:6], center, scale, longest, sums, lists[:MOST], lists[MOST:])


@routine
def combine(
    z: Matrix, columns: Ints, beta: FloatRows, points: Ints, offset: Floats, out: FloatRows
) -> None:
    """out[k] = offset + Z[:, columns] @ beta[k, columns], for each k in points."""
    which, stride = z.which[: points.size], breadth(points.size)
    for member in range(points.size):
        which[member] = points[member] % out.shape[0]
        coefficients, eta, shift = beta[points[member] % beta.shape[0]], out[which[member]], 0.0
        for q in range(columns.size):
            j = np.uint64(columns[q])
            shift -= coefficients[j] * z.scale[j] * z.center[j]
        for i in range(offset.size):
            eta[i] = offset[i] + shift
        for j in columns[: columns.size if z.values.size else 0]:
            values, rows = sparse_column(z, j)
            weight, only = coefficients[j] * z.scale[j], z.only_value[j]
            for i in range(values.size):
                eta[rows[i]] += weight * (only if only else values[i])
    length = z.dense.shape[1]
    step = tile(length, stride)
    for first in range(0, columns.size, _CHUNK):
        some = columns[first : first + _CHUNK]
        if z.starts.size:
            some = z.listed[: _list_dense(z, some)]
        for member in range(points.size):
            coefficients = beta[points[member] % beta.shape[0]]
            for q in range(some.size):
                j = np.uint64(some[q])
                z.sums[np.uint64(q * stride + member)] = coefficients[j] * z.scale[j]
        for start in range(0, length, step):
            add_rows(z.sums, z.dense, some, out, which, (start, min(start + step, length)))


@routine
def correlate(
    z: Matrix, columns: Ints, vectors: FloatRows, points: Ints, out: FloatRows, targets: Ints
) -> None:
    """out[k, targets] = Z[:, columns].T @ vectors[k], for each k in points."""
    which, stride, length = z.which[: points.size], breadth(points.size), z.dense.shape[1]
    sums, totals, step = z.sums, z.sums[-MOST:], tile(length, stride)
    center, scale, mixed = z.center, z.scale, z.starts.size > 0
    for member in range(points.size if columns.size else 0):
        which[member] = points[member] % vectors.shape[0]
        totals[member] = total(vectors[which[member]])
    for first in range(0, columns.size, _CHUNK):
        some, places = columns[first : first + _CHUNK], targets[first:]
        dense = z.listed[: _list_dense(z, some)] if mixed else some
        fill(sums[: room(dense.size, points.size)], 0.0)
        for start in range(0, length, step):
            dot_rows(sums, z.dense, dense, vectors, which, (start, min(start + step, length)))
        for member in range(points.size):
            result, whole, at = out[points[member] % out.shape[0]], totals[member], member
            for q in range(some.size):
                j = np.uint64(some[q])
                if mixed and _is_compressed(z, some[q]):
                    raw = raw_dot(z, some[q], vectors[which[member]])
                else:
                    raw, at = sums[np.uint64(at)], at + stride
                result[np.uint64(places[q])] = (raw - center[j] * whole) * scale[j]


@routine
def _list_dense(z: Matrix, columns: Ints) -> int:
    count = 0
    for j in columns:
        z.listed[count] = j
        count += not _is_compressed(z, j)
    return count


@formula
def _is_compressed(z: Matrix, j: int) -> bool:
    return z.is_sparse or (z.starts.size > 0 and z.starts[j] < z.starts[j + 1])


@routine
def load_column(z: Matrix, j: int, out: Floats) -> None:
    """out = Z[:, j]"""
    center, scale = z.center[j], z.scale[j]
    if not z.is_sparse:
        x = z.dense[j]
        for i in range(out.size):
            out[i] = (x[i] - center) * scale
    else:
        fill(out, -center * scale)
        values, rows = sparse_column(z, j)
        for i in range(values.size):
            out[rows[i]] += values[i] * scale


@routine
def raw_dot(z: Matrix, j: int, v: Floats) -> float:
    """x_j @ v for a compressed column, without centring or scaling."""
    values, rows = sparse_column(z, j)
    result, only = 0.0, z.only_value[j]
    for i in range(values.size):
        result += (only if only else values[i]) * v[rows[i]]
    return result


@routine
def raw_moments(z: Matrix, j: int, weights: Floats, about: float) -> tuple[float, float]:
    """Σ w (x - about) and Σ w (x - about)², over the stored entries of x_j."""
    first = second = 0.0
    if not z.is_sparse:
        x = z.dense[j]
        for i in range(weights.size):
            first += weights[i] * (x[i] - about)
            second += weights[i] * (x[i] - about) ** 2
    else:
        values, rows = sparse_column(z, j)
        for i in range(values.size):
            first += weights[rows[i]] * (values[i] - about)
            second += weights[rows[i]] * (values[i] - about) ** 2
    return first, second


@expression
def sparse_column(z: Matrix, j: int) -> tuple[np.ndarray, np.ndarray]:
    return z.values[z.starts[j] : z.starts[j + 1]], z.rows[z.starts[j] : z.starts[j + 1]]
