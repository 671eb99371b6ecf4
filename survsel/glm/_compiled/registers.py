"""The processor's vector registers as a Numba type, for the products in `vectors.py`.

Left to itself, the compiler surrounds each loop with code for odd lengths and adds up its registers
one by one, which on a few hundred patients costs as much as the loop. These functions take tuples
of registers. Positions count from an array's first value, whatever its shape.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.cgutils import pack_array, unpack_tuple
from numba.core.registry import cpu_target
from numba.extending import models, register_model

from survsel.glm._compiled.kernel import instructions

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
#: Values in a register. It divides 8, and vectors are padded to a multiple of that.
WIDTH = 8 if "+avx512f" in _FEATURES else 4 if "+avx" in _FEATURES else 2
COUNT = 32 if "+avx512f" in _FEATURES or "+neon" in _FEATURES else 16

_VECTOR, _INT = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)


class _Register(types.Type):
    pass


@register_model(_Register)
class _RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Register) -> None:
        super().__init__(manager, kind, _VECTOR)


def _registers(count: int) -> Any:
    return types.UniTuple(_Register("register"), count)


def _address(context: Any, b: Any, kind: Any, array: Any, at: Any, count: int) -> Any:
    """A pointer to `count` values of an array. With 0, they need not exist."""
    fields = context.make_array(kind)(context, b, array)
    if context.enable_boundscheck and count:
        cgutils.do_boundscheck(context, b, b.add(at, at.type(count - 1)), fields.nitems)
    values = ir.VectorType(context.get_value_type(kind.dtype), count or 1)
    return b.bitcast(b.gep(fields.data, [at]), values.as_pointer())


def _addresses(context: Any, b: Any, kind: Any, values: Any, count: int) -> list[Any]:
    table, starts, i = values[:3]
    return [_address(context, b, kind, table, b.add(s, i), count) for s in unpack_tuple(b, starts)]


def _four_rows(b: Any, at: Any, stride: Any) -> list[Any]:
    return [b.add(at, b.mul(stride, at.type(row))) for row in range(4)]


def _pick(b: Any, first: Any, second: Any, places: Any) -> Any:
    return b.shuffle_vector(first, second, ir.VectorType(_INT, len(places))(list(places)))


def _plus_product(b: Any, onto: Any, x: Any, y: Any) -> Any:
    return b.fadd(onto, b.fmul(x, y, flags=["contract"]), flags=["contract"])


@instructions
def row_starts(_: Any, table: Any, rows: Any, q: Any, count: Any) -> Any:
    """Where rows[q : q + count] begin. Past its end the last repeats, so none are left over."""

    def build(context: Any, b: Any, _: Any, values: Any) -> Any:
        width = b.extract_value(context.make_array(table)(context, b, values[0]).shape, 1)
        listed = context.make_array(rows)(context, b, values[1])
        last, starts = b.sub(listed.nitems, width.type(1)), []
        for step in range(count.literal_value):
            at = b.add(values[2], width.type(step))
            at = b.select(b.icmp_signed("<", at, last), at, last)
            starts.append(b.mul(width, b.load(b.gep(listed.data, [at]))))
        return pack_array(b, starts, width.type)

    return types.UniTuple(types.int64, count.literal_value)(table, rows, types.int64, count), build


@instructions
def load(_: Any, table: Any, starts: Any, i: Any) -> Any:
    """A register of float64 from column i of each row."""

    def build(context: Any, b: Any, _: Any, values: Any) -> Any:
        loaded = [b.load(at, align=4) for at in _addresses(context, b, table, values, WIDTH)]
        return pack_array(b, [x if x.type == _VECTOR else b.fpext(x, _VECTOR) for x in loaded])

    return _registers(starts.count)(table, starts, types.int64), build


@instructions
def store(_: Any, table: Any, starts: Any, i: Any, registers: Any) -> Any:
    """The reverse of `load`. A row that repeats keeps its first register."""

    def build(context: Any, b: Any, _: Any, values: Any) -> None:
        targets = _addresses(context, b, table, values, WIDTH)
        for x, at in reversed(list(zip(unpack_tuple(b, values[3]), targets, strict=True))):
            b.store(x, at, align=8)

    return types.void(table, starts, types.int64, registers), build


@instructions
def prefetch(_: Any, table: Any, starts: Any, i: Any) -> Any:
    """Start fetching from memory what a later `load` will want."""

    def build(context: Any, b: Any, _: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(b.module, kind, "llvm.prefetch.p0")
        for at in _addresses(context, b, table, values, 0):
            b.call(fetch, [b.bitcast(at, cgutils.voidptr_t), _INT(0), _INT(2), _INT(1)])  # into L2

    return types.void(table, starts, types.int64), build


@instructions
def zeros(_: Any, count: Any) -> Any:
    def build(context: Any, b: Any, *_: Any) -> Any:
        return pack_array(b, [_VECTOR(None)] * count.literal_value)

    return _registers(count.literal_value)(count), build


@instructions
def spread(_: Any, array: Any, at: Any, stride: Any, count: Any) -> Any:
    """A register full of each of `count` values from array[at] on, in four rows `stride` apart."""

    def build(context: Any, b: Any, _: Any, values: Any) -> Any:
        rows = _four_rows(b, *values[1:3])
        places = [b.add(row, row.type(k)) for row in rows for k in range(count.literal_value)]
        each = [b.load(_address(context, b, array, values[0], place, 1)) for place in places]
        return pack_array(b, [_pick(b, value, value, [0] * WIDTH) for value in each])

    return _registers(4 * count.literal_value)(array, types.int64, types.int64, count), build


@instructions
def add_outer(_: Any, sums: Any, x: Any, v: Any) -> Any:
    """sums[r, k] + x[r] v[k], with `sums` flattened."""

    def build(context: Any, b: Any, _: Any, values: Any) -> Any:
        onto, xs, vs = (unpack_tuple(b, each) for each in values)
        pairs = [(one, other) for one in xs for other in vs]
        return pack_array(b, [_plus_product(b, s, *p) for s, p in zip(onto, pairs, strict=True)])

    return sums(sums, x, v), build


@instructions
def add_inner(_: Any, v: Any, x: Any, weights: Any) -> Any:
    """v[k] + Σ x[r] weights[r, k], with `weights` flattened."""

    def build(context: Any, b: Any, _: Any, values: Any) -> Any:
        vs, xs, ws = (unpack_tuple(b, each) for each in values)
        for place, weight in enumerate(ws):
            r, k = divmod(place, len(vs))
            vs[k] = _plus_product(b, vs[k], xs[r], weight)
        return pack_array(b, vs)

    return v(v, x, weights), build


@instructions
def accumulate(_: Any, out: Any, array: Any, at: Any, running: Any, backwards: Any) -> Any:
    """One register of out = running + cumsum(array), from `at`. Returns the new running sum."""

    def build(context: Any, b: Any, _: Any, values: Any) -> Any:
        sums = b.load(_address(context, b, array, values[1], values[2], WIDTH), align=8)
        way = 1 if backwards.literal_value else -1
        for power in range(WIDTH.bit_length() - 1):
            sources = [each + way * 2**power for each in range(WIDTH)]
            # Shifting zeros in would be simpler, but some processors take four times as long.
            added = b.fadd(sums, _pick(b, sums, sums, [source % WIDTH for source in sources]))
            places = [at + WIDTH * (0 <= source < WIDTH) for at, source in enumerate(sources)]
            sums = _pick(b, sums, added, places)
        before = b.insert_element(_VECTOR(None), values[3], _INT(0))
        target = _address(context, b, out, values[0], values[2], WIDTH)
        b.store(b.fadd(sums, _pick(b, before, before, [0] * WIDTH)), target, align=8)
        return b.fadd(values[3], b.extract_element(sums, _INT(0 if way > 0 else WIDTH - 1)))

    return types.float64(out, array, types.int64, types.float64, backwards), build


@instructions
def add_totals(_: Any, array: Any, at: Any, stride: Any, registers: Any) -> Any:
    """Add each register's total to the value that `spread` would fill it with."""

    def build(context: Any, b: Any, _: Any, values: Any) -> None:
        parts, count = unpack_tuple(b, values[3]), registers.count // 4
        for _ in range(WIDTH.bit_length() - 1):  # Each round adds neighbouring values.
            length = parts[0].type.count * min(len(parts), 2)
            pairs = zip(parts[::2], parts[1::2] or parts, strict=True)
            parts = [b.fadd(*(_pick(b, *p, range(k, length, 2)) for k in (0, 1))) for p in pairs]
        for row, place in enumerate(_four_rows(b, *values[1:3])):
            part, first = divmod(row * count, parts[0].type.count)
            totals = _pick(
                b, parts[part], parts[(part + 1) % len(parts)], range(first, first + count)
            )
            target = _address(context, b, array, values[0], place, count)
            b.store(b.fadd(b.load(target, align=8), totals), target, align=8)

    return types.void(array, types.int64, types.int64, registers), build
