"""Hand a named tuple from one compiled function to the next by its address.

Numba passes one by value, at seven words an array. The solver's hold some seventy arrays, and
copying those at each call is much of the work of a small fit.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

from survsel.glm._compiled.kernel import (
    address_for,
    annotated_types,
    caller,
    in_python,
    instructions,
    kernel,
)


class _Reference(types.Type):
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"&{record}")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.record.instance_class.__name__, ()


@register_model(_Reference)
class _Address(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.record).get_value_type().as_pointer())


@in_python(lambda record: record)
@instructions
def refer(_: Any, record: Any) -> Any:
    """A stand-in with the same fields, valid until the calling function returns."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return _Reference(record)(record), build


def detached(function: Callable[..., int]) -> tuple[Callable[[Any], int], Any]:
    """For a routine that few fits need: `address(precision)`, which compiles it, and a `call`.

    Its first argument is a reference.
    """
    compiled = kernel(function, no_cpython_wrapper=True)

    @cache
    @in_python(lambda precision: compiled)
    def address(precision: Any) -> int:
        record, *others = annotated_types(compiled, precision)
        return address_for(compiled, (_Reference(record), *others))

    return address, caller(types.int64)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:  # type: ignore[override]
        field = dict(zip(kind.record.fields, kind.record, strict=True)).get(name)
        return _Reference(field) if isinstance(field, types.BaseNamedTuple) else field


@lower_getattr_generic(_Reference)
def _field(context: Any, builder: Any, kind: _Reference, address: Any, name: str) -> Any:
    index = kind.record.fields.index(name)
    field = cgutils.gep_inbounds(builder, address, 0, index)
    return field if isinstance(kind.record[index], types.BaseNamedTuple) else builder.load(field)
