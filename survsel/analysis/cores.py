"""Share calls between this machine's cores.

Small cohorts spend half their time in Python, so they need processes. A copy of this one is ready
at once, but is only safe on Linux while no other thread might hold a lock. A new one takes as long
to start as such a cohort takes to resample, so it is kept for the next analysis. Either way this
process works too, from the first moment, and the others join in when they are ready.
"""

import importlib
import multiprocessing
import signal
import sys
import threading
import warnings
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

#: Names for threads that do not rule out forking: one that only waits, and one that ends first.
LOCK_FREE, PASSING = "survsel-lock-free", "survsel-passing"
_IDLE_SECONDS = 120  # processes wait this long for another analysis


def interruptibly(function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Call from another thread: Python sees Ctrl-C only once a compiled call has returned."""
    (result,) = share([partial(function, *arguments, **keywords)], threads=1)
    return result


class Processes:
    """Further processes. New ones start at once, while copies wait until the kernels are loaded."""

    def __init__(self, count: int) -> None:
        self.count, self.forked = count, False
        self.pool: Any = None
        self.ready: list[Future[Any]] = []
        if not _can_fork(LOCK_FREE, PASSING):
            self.start()

    def start(self) -> None:
        """Does not wait for them."""
        if self.pool is not None:
            return
        if _can_fork(LOCK_FREE):
            self.forked = True
            with warnings.catch_warnings():  # Python counts the idle threads of C libraries too.
                warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
                self._use(_forked_pool(self.count))
            return
        try:
            self._use(_kept_pool(self.count))
        except RuntimeError:  # The last analysis stopped them, or one was killed.
            _kept_pool.cache_clear()
            self._use(_kept_pool(self.count))

    def _use(self, pool: ProcessPoolExecutor) -> None:
        self.pool, self.ready = pool, [pool.submit(int) for _ in range(self.count)]

    def call(self, function: Callable[[], T]) -> T:
        try:
            return self.pool.submit(function).result()
        except RuntimeError:  # Stopped, or killed for memory. The result is the same from here.
            return function()

    def stop(self) -> None:
        if self.pool is not None:
            self.pool.shutdown(wait=False, kill_workers=True)

    def finish(self) -> None:
        """Copies go, with their threads here, so that the next analysis can make its own."""
        if self.forked:
            self.pool.shutdown()


def share(
    calls: Iterable[Callable[[], T]], threads: int, processes: Processes | None = None
) -> Iterator[T]:
    """The calls' results as they finish. The caller only waits, so Ctrl-C reaches it at once."""
    waiting = deque(calls)
    finished: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
    count = len(waiting)

    def work(run: Callable[[Callable[[], list[T]]], list[T]], ready: Future[Any] | None) -> None:
        if ready is not None and ready.exception() is not None:
            return
        # A trip to another process costs a tenth of a small fit, so it takes several at first.
        while batch := _take(waiting, 1 if ready is None else 1 + len(waiting) // (8 * len(lanes))):
            try:
                for result in run(partial(_call_each, batch)):
                    finished.put((result, None))
            except BaseException as error:
                finished.put((None, error))
                return

    lanes: list[tuple[Any, ...]] = [(lambda call: call(), None)] * threads
    if processes is not None:
        processes.start()
        # Two batches in flight each, so that a process never waits for its next.
        lanes += [(processes.call, ready) for ready in processes.ready] * 2
    started = [threading.Thread(target=work, args=lane, daemon=True) for lane in lanes]
    try:
        for thread in started:
            thread.start()
        for _ in range(count):
            result, error = finished.get()
            if error is not None:
                raise error
            yield result
    finally:
        waiting.clear()
    for thread in started[:threads]:
        thread.join()


def _take(waiting: deque[T], count: int) -> list[T]:
    taken: list[T] = []
    with suppress(IndexError):  # Another lane took the last.
        while len(taken) < count:
            taken.append(waiting.popleft())
    return taken


def _call_each(calls: list[Callable[[], T]]) -> list[T]:
    return [call() for call in calls]


def _can_fork(*harmless: str) -> bool:
    others = [thread for thread in threading.enumerate() if thread.name not in harmless]
    return sys.platform == "linux" and len(others) == 1


def _forked_pool(count: int) -> ProcessPoolExecutor:
    context = multiprocessing.get_context("fork")
    return ProcessPoolExecutor(
        count, timeout=_IDLE_SECONDS, context=context, initializer=_ignore_interrupts
    )


@lru_cache(maxsize=1)
def _kept_pool(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, initializer=_start_process)


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does


def _start_process() -> None:
    _ignore_interrupts()
    importlib.import_module("survsel.analysis.validation")
    threadpool_limits(1)  # after the import, which loads the libraries
