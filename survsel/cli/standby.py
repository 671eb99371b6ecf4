"""A copy of this process that imports what the report needs while this one reads and selects.

Those imports take 0.7 s, and the second core has nothing else to do until resampling starts.
"""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from joblib import effective_n_jobs

from survsel.errors import InputError
from survsel.parallel.processes import can_fork, forking

#: call(function, *arguments), for what can be pickled
Call = Callable[..., Any]


def _here(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@contextmanager
def standby(prepare: Callable[[], object], jobs: int | None) -> Iterator[Call]:
    """Calls are made in a copy that has run `prepare`, or here if there is none or it has died."""
    if effective_n_jobs(jobs or -1) == 1 or not can_fork():
        yield _here
        return
    ours, theirs = multiprocessing.Pipe()
    copy = multiprocessing.get_context("fork").Process(target=_serve, args=(prepare, theirs, ours))

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            ours.send((function, arguments))
            answer = ours.recv()
        except (EOFError, OSError):
            return function(*arguments)
        if isinstance(answer, InputError):
            raise answer
        return answer

    with ours:
        with theirs, suppress(OSError), forking():
            copy.start()
        try:
            yield call
        finally:
            if copy.is_alive():
                copy.terminate()
                copy.join()


def _serve(prepare: Callable[[], object], ours: Any, theirs: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    theirs.close()  # so that the pipe ends with the parent
    # After any other error the parent makes the call itself, and so shows it.
    with suppress(Exception):
        prepare()
        while True:
            function, arguments = ours.recv()
            # As an exception, it lets a folder that is half written be put back.
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
            try:
                answer = function(*arguments)
            except InputError as error:
                answer = error
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            ours.send(answer)
