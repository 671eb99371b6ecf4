"""A Dask cluster as joblib's backend, with the study sent to each worker once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from distributed import Client, WorkerPlugin, get_worker
from joblib import parallel_config
from joblib._dask import DaskDistributedBackend
from threadpoolctl import threadpool_limits

from survsel.errors import InputError

_CONNECT_SECONDS = 10


class Cluster:
    def __init__(self, client: Client) -> None:
        self.client = client

    @contextmanager
    def holding(self, study: Any) -> Iterator[Callable[[], Any]]:
        """Send joblib's tasks to the cluster. Yields what a task calls to get its worker's study.

        Scattered data would be lost with the last worker that holds it. A plugin stays with the
        scheduler, which hands it to every worker that joins or is restarted.
        """
        name = f"survsel-{uuid4().hex}"
        self.client.register_plugin(_Holder(study), name=name)
        try:
            with parallel_config(backend=_Backend(client=self.client)):
                yield partial(_held, name)
        finally:
            self.client.unregister_worker_plugin(name)


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at '{address}' ({error}). Start one, or remove --scheduler."
        ) from None
    with client:
        if not client.nthreads():
            raise InputError(f"The Dask scheduler at '{address}' has no workers. Start some.")
        yield Cluster(client)


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        # Told that the cluster has one thread, joblib would run the tasks in this process.
        return max(super().effective_n_jobs(n_jobs), 2)


class _Holder(WorkerPlugin):
    def __init__(self, study: Any) -> None:
        self.study = study

    def setup(self, worker: Any) -> None:
        self.limits = threadpool_limits(1)  # as on one machine, so that the sums are the same

    def teardown(self, worker: Any) -> None:
        self.limits.restore_original_limits()


def _held(name: str) -> Any:
    holder: Any = get_worker().plugins[name]
    return holder.study
