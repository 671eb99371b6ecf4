"""How kernels are declared, compiled and called. With NUMBA_DISABLE_JIT=1 they are plain Python."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from inspect import get_annotations
from types import ModuleType
from typing import Annotated, Any

import numpy as np
from numba import config, from_dtype, njit, types
from numba.core import cgutils, event
from numba.extending import intrinsic, register_jitable

from survsel.glm._compiled.cache import KernelCache
from survsel.glm._compiled.compiler import KernelCompiler, RoutineCompiler

INTERPRETED = bool(config.DISABLE_JIT)  # type: ignore[attr-defined]

# Annotations that `entry_point` compiles for: a dtype, and the dimensions of a contiguous array.
Floats = Annotated[np.ndarray, np.float64, 1]
FloatRows = Annotated[np.ndarray, np.float64, 2]
Ints = Annotated[np.ndarray, np.int64, 1]
IntRows = Annotated[np.ndarray, np.int64, 2]
#: Values of X, in the precision that `entry_point` is given.
DataRows = Annotated[np.ndarray, None, 2]

# Sums may be reordered, so that they vectorise, but a NaN stays a NaN and fails every test.
# Kernels never allocate, so they skip reference counting (`_nrt`), which dominates on small data.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "nogil": True,
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, and keep the result on disk."""
    if INTERPRETED:
        return np.errstate(all="ignore")(function)
    compiled = njit(**_OPTIONS | options, pipeline_class=KernelCompiler)(function)
    compiled._cache = KernelCache(function)
    return compiled


def routine(function: Callable[..., Any], **options: Any) -> Any:
    """For functions that only kernels and routines call. Any other call crashes."""
    if INTERPRETED:
        return function
    inner: dict[str, Any] = {"no_cpython_wrapper": True, "pipeline_class": RoutineCompiler}
    compiled = njit(**_OPTIONS | inner | options)(function)
    template = compiled.get_call_template
    # Numba would compile it again for each constant that it is called with.
    compiled.get_call_template = lambda given, named: template(
        tuple(map(types.unliteral, given)), named
    )
    return compiled


def formula(function: Callable[..., Any]) -> Any:
    """A routine that is inlined into loops, with its arithmetic left in order."""
    return routine(function, fastmath={"contract"}, forceinline=True)


#: For an expression that both Python and compiled code call.
expression: Any = register_jitable(inline="always")
#: For what Numba has no words for: the function returns a signature, and a builder of LLVM code.
instructions: Any = intrinsic(prefer_literal=True)


def in_python(plain: Callable[..., Any]) -> Callable[[Any], Any]:
    """Say what a function that only compiles means, for use when nothing is compiled."""
    return lambda compiled: plain if INTERPRETED else compiled


def scalars(**fields: type) -> np.dtype:
    """A record of named numbers that kernels can assign to, as they cannot to a tuple's."""
    plain = np.dtype(list(fields.items()), align=True)
    return np.dtype((np.record, plain)) if INTERPRETED else plain


def _numba_type(hint: Any, precision: Any = None) -> Any:
    if hasattr(hint, "_fields"):
        fields = [_numba_type(each, precision) for each in get_annotations(hint).values()]
        return types.BaseTuple.from_types(fields, hint)
    dtype, dimensions = getattr(hint, "__metadata__", (hint, 0))
    element = from_dtype(np.dtype(precision if dtype is None else dtype))
    return types.Array(element, dimensions, "C") if dimensions else element


@cache
def entry_point(function: Any, precision: Any = np.float64) -> Callable[..., Any]:
    """Compile, or load, a kernel for its annotations. The result does not check its arguments.

    Numba's own check of a named tuple runs in Python, and takes longer than a small fit.
    """
    if INTERPRETED:
        return function
    return function.compile(annotated_types(function, precision))


def annotated_types(function: Any, precision: Any) -> tuple[Any, ...]:
    hints = [hint for name, hint in get_annotations(function.py_func).items() if name != "return"]
    return tuple(_numba_type(hint, precision) for hint in hints)


def compile_annotated(module: ModuleType) -> None:
    """Compile those of a module's own kernels whose annotations give every type."""
    for each in vars(module).values():
        if isinstance(getattr(each, "_cache", None), KernelCache):
            own, hints = each.__module__ == module.__name__, get_annotations(each.py_func).values()
            if own and np.ndarray not in hints and Any not in hints:
                entry_point(each)


def interface(result: Any, *parameters: Any) -> tuple[Callable[[Any], int], Any]:
    """For kernels of one signature: `address(kernel)`, and a compiled `call(address, arguments)`.

    Calling by address lets one compiled solver serve every family and every penalty.
    """
    returned, given = (
        _numba_type(result) if result else types.void,
        tuple(map(_numba_type, parameters)),
    )

    @cache
    @in_python(lambda function: function)
    def address(function: Any) -> int:
        return address_for(function, given)

    return address, caller(returned, given)


def address_for(function: Any, given: tuple[Any, ...]) -> int:
    function.compile(given)
    found = function.overloads[given]
    return found.library.get_pointer_to_function(found.fndesc.llvm_func_name)


def caller(returned: Any, given: tuple[Any, ...] | None = None) -> Any:
    """A compiled `call(address, arguments)`. Without `given` types, they are the arguments' own."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, taken = context.call_conv, tuple(signature.args[1])
        kind = convention.get_function_type(returned, taken).as_pointer()
        target, arguments = (
            builder.inttoptr(values[0], kind),
            cgutils.unpack_tuple(builder, values[1]),
        )
        status, value = convention.call_function(builder, target, returned, taken, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    @in_python(lambda function, arguments: function(*arguments))
    @instructions
    def call(_: Any, at: Any, arguments: Any) -> Any:
        return returned(at, types.Tuple(given) if given else arguments), build

    return call


@contextmanager
def on_compile(callback: Callable[[], object], only: Any = None) -> Iterator[None]:
    """Call `callback` once if, in the block, any kernel or `only` is compiled and not loaded."""
    once = cache(callback)

    class Listener(event.Listener):
        def on_start(self, started: Any) -> None:
            if only in (None, started.data["dispatcher"]):
                once()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
