"""Share calls between this machine's cores.

Small cohorts spend their time in Python, so they need processes, which take as long to start as
such a cohort takes to resample. This process therefore works too, from the first moment, and the
others join in when they are ready.
"""

import importlib
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

T = TypeVar("T")

_IDLE_SECONDS = 120  # processes wait this long for another analysis


def interruptibly(function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Call from another thread: Python sees Ctrl-C only once a compiled call has returned."""
    (result,) = share([partial(function, *arguments, **keywords)], threads=1)
    return result


class Processes:
    """Further processes. Making this starts them, and does not wait."""

    def __init__(self, count: int) -> None:
        self.pool = _pool(count)
        try:
            self.ready = [self.pool.submit(int) for _ in range(count)]
        except RuntimeError:  # The last analysis stopped them, or one was killed.
            _pool.cache_clear()
            self.pool = _pool(count)
            self.ready = [self.pool.submit(int) for _ in range(count)]

    def call(self, function: Callable[[], T]) -> T:
        try:
            return self.pool.submit(function).result()
        except RuntimeError:  # Stopped, or killed for memory. The result is the same from here.
            return function()

    def stop(self) -> None:
        self.pool.shutdown(wait=False, kill_workers=True)


def share(
    calls: Iterable[Callable[[], T]], threads: int, processes: Processes | None = None
) -> Iterator[T]:
    """The calls' results as they finish. The caller only waits, so Ctrl-C reaches it at once."""
    waiting = deque(calls)
    finished: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
    count = len(waiting)

    def work(run: Callable[[Callable[[], T]], T], ready: Future[Any] | None) -> None:
        if ready is not None and ready.exception() is not None:
            return
        with suppress(IndexError):  # Another lane took the last call.
            while waiting:
                call = waiting.popleft()
                try:
                    finished.put((run(call), None))
                except BaseException as error:
                    finished.put((None, error))
                    return

    lanes: list[tuple[Any, ...]] = [(lambda call: call(), None)] * threads
    if processes is not None:
        # Two calls in flight each, so that a process never waits for its next.
        lanes += [(processes.call, ready) for ready in processes.ready] * 2
    try:
        for lane in lanes:
            threading.Thread(target=work, args=lane, daemon=True).start()
        for _ in range(count):
            result, error = finished.get()
            if error is not None:
                raise error
            yield result
    finally:
        waiting.clear()


@lru_cache(maxsize=1)
def _pool(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, initializer=_start_process)


def _start_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    importlib.import_module("survsel.analysis.validation")
    threadpool_limits(1)  # after the import, which loads the libraries
