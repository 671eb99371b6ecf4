"""The loss's Hessian in the coefficients of a list of columns, extended as the list grows.

It is taken at `loss.lagged`.
"""

from typing import Annotated

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Ints, routine
from survsel.glm._compiled.vectors import MOST, padded, total
from survsel.glm.families.loss import Loss, curve
from survsel.glm.solver.products import Matrix, correlate, load_column

SingleRows = Annotated[np.ndarray, np.float32, 2]


@routine
def extend_hessian(
    z: Matrix, loss: Loss, columns: Ints, old: int, spare: FloatRows, arange: Ints, out: FloatRows
) -> None:
    """From the Hessian of the first `old` columns to that of them all."""
    for top in range(old, columns.size, len(spare)):
        end = min(top + len(spare), columns.size)
        for s in range(top, end):
            v = spare[s % len(spare)]
            load_column(z, columns[s], v)
            curve(loss, loss.lagged, v)
        correlate(z, columns[:end], spare, arange[top:end], out, arange)
    _mirror(loss, old, columns.size, out)


@routine
def extend_from(loss: Loss, whole: SingleRows, columns: Ints, old: int, out: FloatRows) -> None:
    """`extend_hessian` by looking the entries up in one of every column."""
    for s in range(old, columns.size):
        for t in range(s + 1):
            out[s, t] = whole[columns[s], columns[t]]
    _mirror(loss, old, columns.size, out)


@routine
def _mirror(loss: Loss, old: int, size: int, out: FloatRows) -> None:
    """Complete rows and columns old..size - 1 from their lower triangle, and pad them with 0."""
    for top in range(old, size, MOST):
        end = min(top + MOST, size)
        for t in range(end):
            for s in range(end, padded(end)):
                out[np.uint64(t), np.uint64(s)] = 0.0
            for s in range(max(top, t), end):
                out[np.uint64(t), np.uint64(s)] = out[np.uint64(s), np.uint64(t)]
    # Rounding must not leave a column with no curvature, or a negative one.
    least = 1e-14 * total(loss.lagged[0][: loss.offset.size]) + 1e-30
    for s in range(old, size):
        out[s, s] = max(out[s, s], 0.0) + least
