"""Run resamples on this machine's cores or on a Dask cluster. No statistics."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from survsel.analysis.outcome import NotEstimable
from survsel.analysis.result import Resamples
from survsel.errors import ConvergenceError, InputError

T = TypeVar("T")
Progress = Callable[[str, int, int], None]

# What a resample may run into although the whole cohort is fine. Anything else is a bug.
CANNOT_FIT = (InputError, ConvergenceError, NotEstimable, np.linalg.LinAlgError)

# Above this many cells the time goes to kernels that release the GIL, and threads share the data.
# Below it the time goes to Python, which needs processes.
_THREADS_FROM_CELLS = 500_000
_TRIAL_SECONDS = 0.25
_PROCESS_START_SECONDS = 2.0


@dataclass(frozen=True)
class Task:
    """One resample: `function(study, *arguments)`."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    cost: int = 1  # roughly, against the other tasks; it weights the progress


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a resample that could not be fitted."""

    reason: str


def tally(results: Sequence[Any]) -> Resamples:
    reasons = Counter(result.reason for result in results if isinstance(result, Failure))
    return Resamples(len(results), dict(reasons.most_common()))


def require_most(resamples: Resamples, what: str) -> None:
    """The few resamples that happened to fit would describe another, easier problem."""
    if 2 * resamples.failed >= resamples.drawn:
        raise NotEstimable(
            f"{resamples.failed} of {resamples.drawn} {what} could not be fitted. "
            f"The commonest reason: {next(iter(resamples.failures))}"
        )


def interruptibly(function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Call from another thread: Python sees Ctrl-C only once a compiled call has returned."""
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function(*arguments, **keywords))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future.result()


class Workers:
    """Where resamples run. Results come back in the tasks' order and are the same anywhere."""

    def __init__(self, jobs: int | None = None, cluster: Any = None) -> None:
        self.jobs = effective_n_jobs(jobs or -1)
        self.cluster = cluster

    def run(
        self, study: Any, tasks: Mapping[str, Sequence[Task]], cells: int, progress: Progress
    ) -> dict[str, list[Any]]:
        """Each kind of task's results. `cells` is the size of the data in `study`."""
        # Kinds are shuffled together evenly, so that the pace so far foretells the rest.
        places = sorted(
            ((kind, i) for kind in tasks for i in range(len(tasks[kind]))),
            key=lambda place: place[1] / len(tasks[place[0]]),
        )
        queue = [tasks[kind][i] for kind, i in places]
        results = {kind: [None] * len(tasks[kind]) for kind in tasks}
        done, total = 0, sum(task.cost for task in queue)
        progress("Resampling", done, total)
        for position, result in self._finish(study, queue, cells):
            kind, i = places[position]
            results[kind][i] = result
            done += queue[position].cost
            progress("Resampling", done, total)
        return results

    def _finish(self, study: Any, queue: list[Task], cells: int) -> Iterator[tuple[int, Any]]:
        waiting = list(enumerate(queue))
        if self.cluster is not None:
            with self.cluster.holding(study) as fetch:
                yield from _in_parallel(_attempt_fetched, fetch, waiting, n_jobs=-1)
        elif self.jobs > 1 and cells >= _THREADS_FROM_CELLS:
            yield from _in_parallel(_attempt, study, waiting, n_jobs=self.jobs, prefer="threads")
        else:
            yield from self._here_then_in_processes(study, waiting)

    def _here_then_in_processes(
        self, study: Any, waiting: list[tuple[int, Task]]
    ) -> Iterator[tuple[int, Any]]:
        """Start here, and hand over the rest only if that pays for starting the processes."""
        began, done, left = time.perf_counter(), 0, sum(task.cost for _, task in waiting)
        for position, task in waiting:
            spent = time.perf_counter() - began
            if spent > _TRIAL_SECONDS and done:
                saving = spent * left / done * (1 - 1 / self.jobs)
                if saving > _PROCESS_START_SECONDS:
                    # Workers on the same data as the caller's need no temporary copy on disk.
                    options = {"n_jobs": self.jobs, "max_nbytes": None}
                    yield from _in_parallel(_attempt_apart, study, waiting[position:], **options)
                    return
            yield interruptibly(_attempt, study, position, task)
            done, left = done + task.cost, left - task.cost


@contextmanager
def open_workers(jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    """Connect now, so that a wrong address is refused before the long work."""
    connection: AbstractContextManager[Any] = nullcontext()
    if scheduler is not None:
        try:
            from survsel.analysis.cluster import connect
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'survsel[dask]'.") from None
        connection = connect(scheduler)
    with connection as cluster:
        yield Workers(jobs, cluster)


def _in_parallel(
    attempt: Callable[..., Any], study: Any, waiting: Iterable[tuple[int, Task]], **options: Any
) -> Iterator[tuple[int, Any]]:
    parallel = Parallel(return_as="generator_unordered", batch_size=1, **options)
    return parallel(delayed(attempt)(study, position, task) for position, task in waiting)


def _attempt(study: Any, position: int, task: Task) -> tuple[int, Any]:
    try:
        return position, task.function(study, *task.arguments)
    except CANNOT_FIT as error:
        return position, Failure(str(error))


def _attempt_apart(study: Any, position: int, task: Task) -> tuple[int, Any]:
    # BLAS sums in another order on more threads, and the results must not depend on the worker.
    with threadpool_limits(1):
        return _attempt(study, position, task)


def _attempt_fetched(fetch: Callable[[], Any], position: int, task: Task) -> tuple[int, Any]:
    return _attempt(fetch(), position, task)
