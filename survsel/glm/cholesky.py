"""An upper Cholesky factor R (R'R = M) that follows columns as they enter and leave.

The factor is the leading k × k block of a larger table. `count` is 0, 1, 2, …; `scratch` holds at
least `PANEL` values.
"""

import numpy as np

from survsel.glm.compiled import routine
from survsel.glm.vectors import add_rows, dot, dot_rows

PANEL = 8
#: Each diagonal entry is raised by this share, so that duplicate columns split their effect.
JITTER = 1e-11


@routine
def factorise(r: np.ndarray, k: int, count: np.ndarray, scratch: np.ndarray) -> None:
    """Overwrite the upper triangle of M with R. `scratch` needs k more values."""
    least = scratch[PANEL:]
    for i in range(k):
        least[i] = JITTER * r[i, i] + 1e-300
        r[i, i] += least[i]
    for top in range(0, k, PANEL):
        for i in range(top, k):
            done = min(i - top, PANEL)
            for q in range(done):
                scratch[q] = -r[top + q, i]
            row = r[i][i:k]
            add_rows(row, r, count[top : top + done], i, scratch)
            if done < PANEL:
                root = np.sqrt(max(row[0], least[i]))
                inverse = 1 / root
                for c in range(row.size):
                    row[c] *= inverse
                row[0] = root


@routine
def forward(r: np.ndarray, v: np.ndarray, count: np.ndarray, scratch: np.ndarray) -> None:
    """v = R'⁻¹ v"""
    for top in range(0, v.size, PANEL):
        bottom = min(top + PANEL, v.size)
        for i in range(top, bottom):
            value = v[i]
            for q in range(top, i):
                value -= r[q, i] * v[q]
            v[i] = value * (1 / r[i, i])
            scratch[i - top] = -v[i]
        add_rows(v[bottom:], r, count[top:bottom], bottom, scratch)


@routine
def solve(r: np.ndarray, v: np.ndarray, count: np.ndarray, scratch: np.ndarray) -> None:
    """v = M⁻¹ v"""
    forward(r, v, count, scratch)
    for top in range((v.size - 1) // PANEL * PANEL, -1, -PANEL):
        bottom = min(top + PANEL, v.size)
        for q in range(PANEL):
            scratch[q] = 0.0
        dot_rows(scratch, r, count[top:bottom], bottom, v[bottom:])
        for i in range(bottom - 1, top - 1, -1):
            value = v[i] - scratch[i - top]
            for q in range(bottom - 1, i, -1):
                value -= r[i, q] * v[q]
            v[i] = value * (1 / r[i, i])


@routine
def append(
    r: np.ndarray, column: np.ndarray, diagonal: float, count: np.ndarray, scratch: np.ndarray
) -> None:
    """Extend M by `column` (overwritten) and its `diagonal` entry."""
    k = column.size
    forward(r, column, count, scratch)
    for i in range(k):
        r[i, k] = column[i]
    least = JITTER * diagonal + 1e-300
    r[k, k] = np.sqrt(max(diagonal + least - dot(column, column), least))


@routine
def remove(r: np.ndarray, k: int, place: int, carried: np.ndarray) -> None:
    """Delete row and column `place` of M, by rotating that row of R into those below it."""
    for i in range(place):
        row = r[i][place:k]
        for c in range(row.size - 1):
            row[c] = row[c + 1]
    for c in range(place + 1, k):
        carried[c] = r[place, c]
    for i in range(place + 1, k):
        below, above, rest = r[i][i:k], r[i - 1][i - 1 : k - 1], carried[i:k]
        inverse = 1 / np.sqrt(below[0] ** 2 + rest[0] ** 2)
        cos, sin = below[0] * inverse, rest[0] * inverse
        for c in range(below.size):
            above[c], rest[c] = cos * below[c] + sin * rest[c], cos * rest[c] - sin * below[c]
