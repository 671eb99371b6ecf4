"""Numba's compiler, without the work that kernels have no use for.

Each piece says what is lost without it. They lean on Numba's internals, so its version is capped.
"""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, types

# For closures, `with`, array expressions and `literal_unroll`, none of which a kernel may use.
_IDLE_PASSES = {
    "WithLifting",
    "InlineClosureLikes",
    "RewriteSemanticConstants",
    "MakeFunctionToJitFunction",
    "FindLiterallyCalls",
    "LiteralUnroll",
    "LiteralPropagationSubPipelinePass",
    "NopythonRewrites",
}


# Instructions, before optimising. A call costs nothing beside so many.
_LARGE = 1000
_OPERATORS = (bool, *(getattr(operator, name) for name in operator.__all__))
_typed_afresh = types.Function.get_call_type
_typed_before = cache(partial(_typed_afresh, kws={}))


class _Library(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """LLVM inlines any function with one caller, and optimises it again at every level."""
        for function in module.functions:
            size = sum(len(block.instructions) for block in function.blocks)
            if size > _LARGE and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)


class _Kernel(_Library):
    """A kernel with its own copies of the routines that it calls, all optimised together.

    Otherwise it calls whichever copy was loaded first. Copies are optimised apart and order their
    sums differently, so the process that compiled would round unlike those that load the cache.
    """

    def add_linking_library(self, library: Any) -> None:
        if library not in self._linking_libraries:
            super().add_linking_library(library)
            for callee in getattr(library, "callees", ()):
                self.add_linking_library(callee)

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and not function.is_declaration:
                # An "internal" copy of another kernel would take over that name, and its address.
                function.linkage = "private"
        # Numba's own runs a first round for reference counts, which kernels do not keep.
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Routine(_Library):
    """A routine that is only kept for kernels to copy, along with its `callees`.

    Numba would make machine code of it, and again of each caller with all that it calls, which
    nearly doubles the wait.
    """

    def finalize(self) -> None:
        self.callees, self._linking_libraries = self._linking_libraries, []
        super().finalize()

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module
        self._final_module = binding.parse_assembly(
            "\n".join(str(v) for v in self._shared_module.global_variables if "NumbaEnv" in v.name)
        )
        for function in self._shared_module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"


@contextmanager
def _operators_typed_once() -> Iterator[None]:
    """Numba tries every meaning of `+` at each use, three times over: half of its typing.

    It compiles under a lock, so nobody else's function sees this.
    """
    before = types.Function.get_call_type

    def typed(self: Any, context: Any, given: Any, named: Any) -> Any:
        if named or self.typing_key not in _OPERATORS:
            return _typed_afresh(self, context, given, named)
        return _typed_before(self, context, tuple(given))

    types.Function.get_call_type = typed  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        types.Function.get_call_type = before  # type: ignore[method-assign]


class KernelCompiler(compiler.Compiler):
    library: Any = _Kernel

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with _operators_typed_once():
            return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].__name__ not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


class RoutineCompiler(KernelCompiler):
    library = _Routine
