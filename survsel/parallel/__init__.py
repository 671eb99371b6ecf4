"""Run tasks on this machine's cores or on a Dask cluster, with the same results anywhere.

`joblib.Parallel` would be shorter, but a small cohort gains nothing from it. Threads wait for each
other, since half of its time is spent in Python, and joblib's processes take about as long to
start (2 s) as it takes to resample, while the caller stands idle. So this process works from the
first moment, and others join in when they are ready.
"""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from joblib import effective_n_jobs
from joblib.externals.loky.backend.reduction import dumps
from joblib.parallel import get_active_backend
from numpy.linalg import LinAlgError

from survsel.errors import ConvergenceError, InputError, NotEstimable
from survsel.parallel.processes import KEPT, process_pool

T = TypeVar("T")
Progress = Callable[[str, int, int], None]

# What a resample may run into although the whole cohort is fine. Anything else is a bug.
CANNOT_FIT = (InputError, ConvergenceError, NotEstimable, LinAlgError)

# From this many cells the time goes to kernels that release the GIL, and threads share the data.
_THREADS_FROM_CELLS = 500_000
# Unless `jobs` says otherwise, a small cohort does not get a process on every core of a server.
_LEAST_PROCESSES = 3
_CELLS_PER_PROCESS = 5_000
_WAKE = 0.1  # seconds; on Windows Ctrl-C does not end a wait


@dataclass(frozen=True)
class Task:
    """One resample, or other piece of work: `function(study, *arguments)`."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    cost: int = 1  # a guess against the other tasks, for the progress bar
    local: bool = False  # it needs what only this process holds, so it is never sent elsewhere


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a resample that could not be fitted."""

    reason: str


_Lane = Callable[[list[Task]], Future[list[Any]]]  # starts a batch of tasks somewhere


@dataclass(frozen=True)
class Workers:
    """Where tasks run: in `threads` here and in `processes` more, or on a Dask `client`."""

    threads: int = 1
    processes: int = 0
    client: Any = None

    @classmethod
    def here(cls, jobs: int | None, cells: int = 0) -> "Workers":
        """This machine's workers for data of `cells` values."""
        cores = effective_n_jobs(jobs or -1)
        if cells >= _THREADS_FROM_CELLS:
            return cls(cores)
        worthwhile = max([_LEAST_PROCESSES + cells // _CELLS_PER_PROCESS, *KEPT])
        return cls(1, min(cores - 1, jobs or worthwhile))

    def run(
        self,
        study: Any,
        tasks: Mapping[str, Sequence[Task]],
        progress: Progress,
        stage: str = "Resampling",
    ) -> dict[str, list[Any]]:
        """Each kind of task's results, in the tasks' order."""
        done, total = 0, sum(task.cost for kind in tasks for task in tasks[kind])
        others = max(self.threads + self.processes - 1, 0)

        def start(kind: str, i: int) -> float:
            """Kinds are shuffled together evenly, so that the pace so far foretells the rest.

            A long task starts while there is still enough left to keep the other cores busy.
            """
            return i / len(tasks[kind]) * max(1 - others * tasks[kind][i].cost / max(total, 1), 0)

        places = ((kind, i) for kind in tasks for i in range(len(tasks[kind])))
        left = {(kind, i): tasks[kind][i] for kind, i in sorted(places, key=lambda p: start(*p))}
        results: dict[str, list[Any]] = {kind: [None] * len(tasks[kind]) for kind in tasks}
        progress(stage, done, total)
        # If a process is killed, as for want of memory, this one does what is left.
        for workers in (self, Workers()):
            with suppress(BrokenExecutor), ExitStack() as stack:
                for (kind, i), result in workers._share(study, dict(left), stack):
                    results[kind][i] = result
                    done += left.pop((kind, i)).cost
                    progress(stage, done, total)
        return results

    def _elsewhere(self, study: Any, stack: ExitStack) -> list[_Lane]:
        """A lane for each batch that may be under way outside this process."""
        if self.client is not None:
            from survsel.parallel.cluster import lanes

            return stack.enter_context(lanes(self.client, study, _attempt))
        if not self.processes:
            return []
        pool: Any = stack.enter_context(process_pool(self.processes))
        # Pickled now, before any task here can add to the study's caches half way through.
        lane: _Lane = partial(pool.submit, _attempt_pickled, bytes(dumps(study)))
        return [lane] * 2 * self.processes  # Two lanes each spare them a wait.

    def _share(self, study: Any, tasks: dict[T, Task], stack: ExitStack) -> Iterator[tuple[T, Any]]:
        """Each task's key and result, as they finish."""
        if not tasks:
            return
        elsewhere = self._elsewhere(study, stack)  # Processes are copied before any thread starts.
        threads: list[Any] = [stack.enter_context(_thread()) for _ in range(max(self.threads, 1))]
        here: list[_Lane] = [partial(thread.submit, _attempt, study) for thread in threads]
        local = deque(key for key, task in tasks.items() if task.local)
        waiting = deque(key for key, task in tasks.items() if not task.local)

        def next_batch(lane: _Lane) -> list[T]:
            if lane in here:
                queue = local if local or not self.threads else waiting
                return [queue.popleft()] if queue else []
            # A trip elsewhere costs a tenth of a small fit, so it takes several at first.
            size = 1 + len(waiting) // (8 * (self.threads + len(elsewhere)))
            return [waiting.popleft() for _ in range(size)] if waiting else []

        # An empty batch comes back once its process has imported what the study needs.
        busy: dict[Future[list[Any]], tuple[_Lane, list[T]]] = {
            lane([]): (lane, []) for lane in elsewhere + here
        }
        unfinished = len(tasks)
        while unfinished:
            for future in wait(busy, _WAKE, FIRST_COMPLETED).done:
                lane, keys = busy.pop(future)
                yield from zip(keys, future.result(), strict=True)
                unfinished -= len(keys)
                if keys := next_batch(lane):
                    busy[lane([tasks[key] for key in keys])] = lane, keys


@contextmanager
def open_workers(jobs: int | None, scheduler: str | None, cells: int) -> Iterator[Workers]:
    """Workers for data of `cells` values. Open them first, so a wrong address is refused early.

    A Dask backend that the caller chose with `joblib.parallel_config` is used too.
    """
    client: Any = getattr(get_active_backend()[0], "client", None)
    if scheduler is None and client is None:
        yield Workers.here(jobs, cells)
        return
    try:
        from survsel.parallel.cluster import connect
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'survsel[dask]'.") from None
    with nullcontext(client) if scheduler is None else connect(scheduler) as client:
        yield Workers(0, client=client)


def interruptibly(function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Call from another thread: Python sees Ctrl-C only once a compiled call has returned."""
    with _thread() as thread:
        future = thread.submit(function, *arguments, **keywords)
        while not wait([future], _WAKE).done:
            pass
    return future.result()


@contextmanager
def _thread() -> Iterator[ThreadPoolExecutor]:
    """Ctrl-C does not wait for it. Python's exit does, since it could abort otherwise."""
    pool, interrupted = ThreadPoolExecutor(1), False
    try:
        yield pool
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        pool.shutdown(wait=not interrupted)


def _attempt_pickled(study: bytes, batch: list[Task]) -> list[Any]:
    return _attempt(pickle.loads(study), batch)


def _attempt(study: Any, batch: list[Task]) -> list[Any]:
    results = []
    for task in batch:
        try:
            results.append(task.function(study, *task.arguments))
        except CANNOT_FIT as error:
            results.append(Failure(str(error)))
    return results
