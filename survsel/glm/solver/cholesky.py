"""The inverse S of a lower Cholesky factor (S'S = M⁻¹), which follows columns in and out.

With the inverse, a solve is two products that share one reading of S, and no value waits for the
one before it. S is the leading k × k block of a larger table, whose rows are 0 for a `PANEL` and
more past the diagonal, and end with M's diagonal. `arange` is 0, 1, 2, …; `scratch` has
`SCRATCH_ROWS` rows.
"""

import numpy as np

from survsel.glm._compiled.kernel import FloatRows, Floats, Ints, routine
from survsel.glm._compiled.vectors import (
    MOST,
    add_rows,
    breadth,
    dot_rows,
    fill,
    padded,
    room,
    tile,
)

#: Rows of S that go through one product with several vectors.
PANEL = 32
# Rows of `scratch`, after one for each vector.
_SUMS, _SQUARES, SCRATCH_ROWS = MOST, MOST + 1, MOST + 2
#: Each diagonal entry is raised by this share, so that duplicate columns split their effect.
JITTER = 1e-11


def width(k: int) -> int:
    """How long the rows of S and of its scratch must be.

    An odd number of cache lines keeps a column's entries in different cache sets.
    """
    return max(padded(k) + PANEL + 8, MOST * min(padded(k), PANEL)) | 8


@routine
def extend(s: FloatRows, done: int, k: int, arange: Ints, scratch: FloatRows) -> None:
    """Overwrite rows done..k - 1, which hold M's up to the diagonal, with those of S."""
    squares = scratch[_SQUARES]
    for top in range(done, k, MOST):
        new = arange[top : min(top + MOST, k)]
        end = padded(top + new.size)
        for member, i in enumerate(new):
            fill(s[i][i + 1 : end + PANEL], 0.0)
            fill(scratch[member][:end], 0.0)
            squares[member] = 0.0
        _apply(s, arange[:top], s, new, scratch, arange[: new.size])
        for member, i in enumerate(new):
            _apply(
                s, arange[top:i], s, new[member : member + 1], scratch, arange[member : member + 1]
            )
            row, solved = s[i], scratch[member]
            diagonal = row[-1] = row[i]
            rest = diagonal * (1 + JITTER) - squares[member]
            if not rest > 1e-4 * diagonal:
                # The jitter of the columns that nearly make up this one is left over in any case.
                # Rounding must not take that away, or each such row would be larger than the last.
                for c in range(i):
                    diagonal += s[c, -1] * solved[c] ** 2
                rest = max(abs(rest), JITTER * diagonal + 1e-300)
            pivot = 1 / np.sqrt(rest)
            for c in range(i):
                row[c] = -pivot * solved[c]
            row[i] = pivot


@routine
def least_pivot(s: FloatRows, k: int) -> float:
    """The least share of a column that those before it leave unexplained."""
    most = 1.0
    for i in range(k):
        most = max(most, s[i, i] ** 2 * s[i, -1])
    return 1 / most


@routine
def solve(s: FloatRows, v: Floats, arange: Ints, scratch: FloatRows) -> None:
    """Put M⁻¹ v in row 0 of `scratch`."""
    k, right = v.size, scratch[1]
    first = 0
    while first < k and v[first] == 0:  # As it is for all but the columns that have just entered.
        first += 1
    for c in range(padded(k)):
        scratch[0, c], right[c] = 0.0, v[c] if c < k else 0.0
    _apply(s, arange[first:k], scratch, arange[1:2], scratch, arange[:1])


@routine
def remove(s: FloatRows, k: int, place: int, scratch: FloatRows) -> None:
    """Delete row and column `place` of M, by rotating that column of S into one row, which goes."""
    carried, squares = scratch[0], s[place, place] ** 2
    fill(carried[place : padded(k)], 0.0)
    for c in range(place):
        carried[c] = s[place, c]
    for i in range(place + 1, k):
        below, above = s[i], s[i - 1]
        above[-1], before = below[-1], np.sqrt(squares)
        squares += below[place] ** 2
        inverse = 1 / np.sqrt(squares)
        cos, sin = before * inverse, below[place] * inverse
        for c in range(padded(i)):
            here, following = below[c], below[c + 1]
            value = here if c < place else following
            above[c], carried[c] = cos * value - sin * carried[c], cos * carried[c] + sin * value


@routine
def _apply(
    s: FloatRows, rows: Ints, vectors: FloatRows, which: Ints, scratch: FloatRows, into: Ints
) -> None:
    """With T these rows of S and v each vector: add T'T v to `scratch`, and |T v|² to its sum."""
    sums, squares, stride = scratch[_SUMS], scratch[_SQUARES], breadth(which.size)
    q = 0
    while q < rows.size:
        panel = rows[q : q + (PANEL if stride > 1 else 8) - rows[q] % 8]
        stop = padded(panel[-1] + 1)
        fill(sums[: room(panel.size, which.size)], 0.0)
        step = tile(stop, stride)
        for start in range(0, stop, step):
            dot_rows(sums, s, panel, vectors, which, (start, min(start + step, stop)))
        for start in range(0, stop, step):
            add_rows(sums, s, panel, scratch, into, (start, min(start + step, stop)))
        for member in range(into.size):
            found = 0.0
            for r in range(panel.size):
                found += sums[np.uint64(r * stride + member)] ** 2
            squares[into[member]] += found
        q += panel.size
