"""Worker processes, from joblib's executor, that end when this process does."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

_IDLE_SECONDS = 120  # new processes wait this long for more work
# As in the caller, so that the sums are the same.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

KEPT: dict[int, ProcessPoolExecutor] = {}  # the last pool of new processes, by its size


@contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    """Copies of this process where that is safe, and otherwise new ones, kept for the next time.

    A copy is ready at once, where a new one takes 2 s: a third of a small analysis.
    """
    fork = _can_fork()
    pool = _pool(count, context=multiprocessing.get_context("fork")) if fork else _kept(count)
    try:
        if fork:
            with warnings.catch_warnings():  # Python counts the idle threads of C libraries too.
                warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
                pool.submit(int)
        yield pool
    except BaseException:
        KEPT.clear()
        pool.shutdown(kill_workers=True)
        raise
    if fork:
        pool.shutdown()


def _can_fork() -> bool:
    """Another thread might hold a lock, and the system libraries of macOS do not survive it."""
    return sys.platform == "linux" and threading.active_count() == 1


def _kept(count: int) -> ProcessPoolExecutor:
    if count not in KEPT:
        KEPT.clear()
        KEPT[count] = _pool(count, timeout=_IDLE_SECONDS, env=_ONE_THREAD)
    return KEPT[count]


def _pool(count: int, **options: Any) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, initializer=_start, initargs=_lifeline(), **options)


@cache
def _lifeline() -> tuple[Any, Any]:
    """A pipe that nothing is written to. The system closes it however this process ends."""
    return multiprocessing.Pipe(duplex=False)


def _start(reader: Any, writer: Any) -> None:
    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            reader.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    writer.close()
    threading.Thread(target=end_with_parent, daemon=True).start()
