"""The loss's Hessian in the coefficients of a list of columns, extended as the list grows.

It is taken at `loss.lagged`. Only the steps depend on it, and the certificate does not, so where
many columns come at once their products may be in float32.
"""

from typing import Annotated, NamedTuple

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Floats, Ints, routine
from survsel.glm._compiled.vectors import MOST, breadth, dot_rows, fill, padded, room, total
from survsel.glm.families.loss import Loss, curve
from survsel.glm.solver.matrix import aligned
from survsel.glm.solver.products import Matrix, correlate, load_column

#: Fewer new columns, or patients, do not repay converting the other columns to float32.
WORTH_ROUNDING, _FEWEST = 12, 128
# Columns that meet each reading of the others; how many of those are held; and patients at a time.
_BATCH, _PANEL, _TILE = 64, 48, 640

SingleRows = Annotated[np.ndarray, np.float32, 2]


class Singles(NamedTuple):
    """Workspace in float32."""

    curved: Annotated[np.ndarray, np.float32, 3]  # by tile of patients, new column and patient
    panel: SingleRows


def new_singles(patients: int, memory: np.ndarray) -> Singles:
    """Laid over `memory`, in which nothing need last. Empty if it would not pay."""
    tiles, single = -(-patients // _TILE), memory.view(np.float32)
    width = -(-patients // tiles) + 15 & -16
    batch = min(single.size // (tiles * width), _BATCH) & -MOST
    batch, panel = (batch, _PANEL) if batch >= WORTH_ROUNDING and patients >= _FEWEST else (0, 0)
    curved = single[: tiles * batch * width].reshape(tiles, batch, width)
    return Singles(curved, aligned(panel, width, np.float32))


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
def extend_roughly(
    z: Matrix,
    loss: Loss,
    columns: Ints,
    old: int,
    v: Floats,
    singles: Singles,
    arange: Ints,
    out: FloatRows,
) -> None:
    """`extend_hessian` to seven digits, for a dense matrix."""
    tiles, batch, width = singles.curved.shape
    # Relative to the whole curvature nothing overflows, and what underflows is negligible.
    n, unit = loss.offset.size, total(loss.lagged[0][: loss.offset.size]) + 1e-300
    for top in range(old, columns.size, batch):
        end = min(top + batch, columns.size)
        for s in range(top, end):
            load_column(z, columns[s], v)
            curve(loss, loss.lagged, v)
            fill(out[s][:end], 0.0)
            for t in range(tiles):
                _narrow(v[t * width : n], 0.0, 1 / unit, singles.curved[t, s - top])
        for t in range(tiles):
            for first in range(0, end, _PANEL):
                for q in range(min(_PANEL, end - first)):
                    j = columns[first + q]
                    _narrow(z.dense[j][t * width : n], z.center[j], z.scale[j], singles.panel[q])
                for s in range(top, end, MOST):
                    which = arange[s - top : min(s + MOST, end) - top]
                    rows = arange[: max(min(_PANEL, s + which.size - first), 0)]
                    fill(z.sums[: room(rows.size, which.size)], 0.0)
                    dot_rows(z.sums, singles.panel, rows, singles.curved[t], which, (0, width))
                    for k in range(which.size):
                        row, sums = out[s + k][first:], z.sums[k:]
                        for q in range(rows.size):
                            row[q] += unit * sums[np.uint64(q * breadth(which.size))]
    _mirror(loss, old, columns.size, out)


@routine
def extend_from(loss: Loss, whole: SingleRows, columns: Ints, old: int, out: FloatRows) -> None:
    """`extend_hessian` by looking the entries up in one of every column."""
    for s in range(old, columns.size):
        for t in range(s + 1):
            out[s, t] = whole[columns[s], columns[t]]
    _mirror(loss, old, columns.size, out)


@routine
def _narrow(x: Floats, center: float, scale: float, out: Floats) -> None:
    """As much of (x - center) × scale as fits, and then zeros."""
    count = min(x.size, out.size)
    for i in range(count):
        value = np.float32((x[i] - center) * scale)
        out[i] = np.float32(0.0) if abs(value) < np.float32(1e-18) else value
    for i in range(count, out.size):
        out[np.uint64(i)] = 0.0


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
