"""The inner loops where the time goes, shaped so that each loaded value is used several times.

`dot_rows` and `add_rows` take any `rows` of a table and up to eight of `vectors`, over a `span` of
columns whose ends are multiples of 8. With one vector they are bound by the cache's bandwidth; with
eight they do three times as much arithmetic a second.
"""

from typing import Any

from survsel.glm._compiled import registers
from survsel.glm._compiled.kernel import (
    INTERPRETED,
    Floats,
    Ints,
    expression,
    formula,
    in_python,
    routine,
)
from survsel.glm._compiled.registers import WIDTH, load, row_starts

Span = tuple[int, int]

#: The most vectors in one product.
MOST = 8
_CACHED = 2048
#: Vectors that meet four rows at a time: half of the registers then hold sums or weights.
_ABREAST = registers.COUNT // 8


@expression
def padded(length: int) -> int:
    """Rounded up to whole cache lines."""
    return length + 7 & -8


@formula
def breadth(vectors: int) -> int:
    """How many vectors a product works on for this many: the last is repeated."""
    return 1 if vectors == 1 else vectors + _ABREAST - 1 & -_ABREAST


@formula
def room(rows: int, vectors: int) -> int:
    """How many sums or weights a product of these sizes touches."""
    return (rows + 3 & -4) * breadth(vectors)


@formula
def tile(length: int, vectors: int) -> int:
    """How much of their length keeps this many vectors in the nearest cache."""
    return _CACHED // vectors & -8 if length * vectors > 2 * _CACHED else 2 * _CACHED


def _products(many: int) -> tuple[Any, Any]:
    """Both products, on `many` vectors at a time. Each turn fetches some of the next four rows."""
    block, fetched = 4 * many, many // 2

    @routine
    def dot(sums: Floats, table: Any, rows: Ints, vectors: Any, which: Ints, span: Span) -> None:
        stride = breadth(which.size)
        for q in range(0, rows.size, 4):
            x = row_starts(table, rows, q, 4)
            later, shift = (q + 4, 0) if q + 4 < rows.size else (0, span[1] - span[0])
            for k in range(0, which.size, many):
                v, found = row_starts(vectors, which, k, many), registers.zeros(block)
                coming = row_starts(table, rows, later + k // 2, fetched)
                for i in range(span[0], span[1], WIDTH):
                    found = registers.add_outer(found, load(table, x, i), load(vectors, v, i))
                    registers.prefetch(table, coming, shift + i)
                registers.add_totals(sums, q * stride + k, stride, found)

    @routine
    def add(weights: Floats, table: Any, rows: Ints, vectors: Any, which: Ints, span: Span) -> None:
        stride = breadth(which.size)
        for q in range(0, rows.size, 4):
            x = row_starts(table, rows, q, 4)
            later, shift = (q + 4, 0) if q + 4 < rows.size else (0, span[1] - span[0])
            for k in range(0, which.size, many):
                v = row_starts(vectors, which, k, many)
                w = registers.spread(weights, q * stride + k, stride, many)
                coming = row_starts(table, rows, later + k // 2, fetched)
                for i in range(span[0], span[1], WIDTH):
                    added = registers.add_inner(load(vectors, v, i), load(table, x, i), w)
                    registers.store(vectors, v, i, added)
                    registers.prefetch(table, coming, shift + i)

    return dot, add


_dot_one, _add_one = _products(1)
_dot_many, _add_many = _products(_ABREAST)


def _plain_dot(sums: Any, table: Any, rows: Any, vectors: Any, which: Any, span: Any) -> None:
    by_row = sums[: room(rows.size, which.size)].reshape(-1, breadth(which.size))
    by_row[: rows.size, : which.size] += table[rows, slice(*span)] @ vectors[which, slice(*span)].T


def _plain_add(weights: Any, table: Any, rows: Any, vectors: Any, which: Any, span: Any) -> None:
    by_row = weights[: room(rows.size, which.size)].reshape(-1, breadth(which.size))
    vectors[which, slice(*span)] += by_row[: rows.size, : which.size].T @ table[rows, slice(*span)]


@in_python(_plain_dot)
@formula
def dot_rows(sums: Floats, table: Any, rows: Ints, vectors: Any, which: Ints, span: Span) -> None:
    """sums[q × breadth + k] += table[rows[q]] @ vectors[which[k]]"""
    if which.size == 1:
        _dot_one(sums, table, rows, vectors, which, span)
    else:
        _dot_many(sums, table, rows, vectors, which, span)


@in_python(_plain_add)
@formula
def add_rows(
    weights: Floats, table: Any, rows: Ints, vectors: Any, which: Ints, span: Span
) -> None:
    """vectors[which[k]] += Σ weights[q × breadth + k] table[rows[q]]"""
    for place in range(rows.size * breadth(which.size), room(rows.size, which.size)):
        weights[place] = 0.0
    if which.size == 1:
        _add_one(weights, table, rows, vectors, which, span)
    else:
        _add_many(weights, table, rows, vectors, which, span)


@routine
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@routine
def total(a: Floats) -> float:
    result = 0.0
    for i in range(a.size):
        result += a[i]
    return result


@routine
def add(out: Floats, weight: float, a: Floats) -> None:
    """out += weight * a"""
    for i in range(out.size):
        out[i] += weight * a[i]


@formula
def accumulate(out: Floats, a: Floats, running: float) -> float:
    """out = running + cumsum(a)"""
    whole = 0 if INTERPRETED else a.size - a.size % WIDTH
    for i in range(0, whole, WIDTH):
        running = registers.accumulate(out, a, i, running, False)
    for i in range(whole, a.size):
        out[i] = running = running + a[i]
    return running


@formula
def accumulate_backwards(out: Floats, a: Floats, running: float) -> float:
    whole = 0 if INTERPRETED else a.size - a.size % WIDTH
    for i in range(a.size - 1, whole - 1, -1):
        out[i] = running = running + a[i]
    for i in range(whole - WIDTH, -1, -WIDTH):
        running = registers.accumulate(out, a, i, running, True)
    return running


@routine
def fill(out: Floats, value: float) -> None:
    for i in range(out.size):
        out[i] = value
