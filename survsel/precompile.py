"""On a first run, compile the other kernels on a second core while this process does the solver.

Only the disk cache joins the two. Whatever has not reached it when it is needed is compiled here.
"""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module

import numpy as np
from joblib import effective_n_jobs

from survsel.glm._compiled.kernel import compile_annotated, on_compile
from survsel.glm.solver.descent import descent_address
from survsel.glm.solver.path_loop import solve_path

#: Where the kernels are that an analysis needs after the solver, in the order that it needs them.
MODULES = (
    "glm.families.risk_sets",
    "glm.families.binomial",
    "glm.families.base",
    "glm.solver.run",
    "glm.result",
    "glm.fold_fit",
    "glm.concordance",
    "stats.evidence.chain",
    "glm.unpenalized",
    "glm.families.gaussian",
    "glm.families.poisson",
)
# With this process's path, so that it finds the same copy of the package.
_SCRIPT = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.compile_the_rest()"


def compile_the_rest() -> None:
    gc.set_threshold(30_000)  # as the command does: most of what Numba makes is kept
    descent_address(np.dtype(np.float64))
    for name in MODULES:
        compile_annotated(import_module(f"survsel.{name}"))


@contextmanager
def sharing_compilation(jobs: int | None) -> Iterator[None]:
    """The second process starts only if the solver is compiled in the block, and ends with it."""

    def start() -> None:
        if sys.executable and effective_n_jobs(jobs or -1) > 1:
            command, nowhere = [sys.executable, "-c", _SCRIPT, *sys.path], subprocess.DEVNULL
            with suppress(OSError):
                process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
                stack.enter_context(process)
                stack.callback(process.kill)  # A kernel is cached whole or not at all.

    with ExitStack() as stack, on_compile(start, solve_path):
        yield
