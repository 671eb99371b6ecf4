import os
import signal
import threading
from concurrent.futures import wait

import pytest

from survsel.analysis import workers
from survsel.analysis.cores import Processes
from survsel.analysis.workers import Failure, Task, Workers
from survsel.errors import InputError
from tests.analysis.frames import run, simulate


def quietly(stage, done, total):
    pass


def test_results_are_identical_in_one_process_in_several_and_in_threads(monkeypatch):
    frame, given = simulate(p=30), {"validation": "bootstrap", "validation_repeats": 4}
    alone = run(frame, jobs=1, **given).to_dict()
    assert run(frame, seed=1, **given).to_dict()["performance"] != alone["performance"]

    wait(Processes(1).ready)  # or this process would finish before the other had started
    elsewhere, call = [], Processes.call
    monkeypatch.setattr(Processes, "call", lambda *a: elsewhere.append(a) or call(*a))
    assert run(frame, jobs=2, **given).to_dict() == alone
    assert elsewhere

    monkeypatch.setattr(workers, "_THREADS_FROM_CELLS", 0)
    assert run(frame, jobs=3, **given).to_dict() == alone


def test_the_work_of_a_killed_process_is_done_here():
    def die_if_elsewhere(home):
        if os.getpid() != home:
            os.kill(os.getpid(), signal.SIGKILL)
        return home

    processes = Processes(1)
    wait(processes.ready)
    assert processes.call(os.getpid) != os.getpid()
    tasks = {"a": [Task(die_if_elsewhere, ())] * 4}
    assert Workers(0, processes).run(os.getpid(), tasks, quietly) == {"a": [os.getpid()] * 4}


def test_progress_is_weighted_by_cost_and_the_kinds_are_mixed():
    tasks = {"cheap": [Task(pow, (k,)) for k in range(4)], "dear": [Task(max, (9,), 10)] * 2}
    seen = []
    results = Workers().run(2, tasks, lambda stage, done, total: seen.append((done, total)))
    assert results == {"cheap": [1, 2, 4, 8], "dear": [9, 9]}
    assert seen == [(done, 24) for done in (0, 1, 11, 12, 13, 23, 24)]


def test_a_fit_that_fails_is_a_result_but_a_bug_is_not():
    def refuse(study):
        raise InputError("No events.")

    assert Workers().run(1, {"a": [Task(refuse, ())]}, quietly) == {"a": [Failure("No events.")]}
    with pytest.raises(IndexError):
        Workers().run([], {"a": [Task(list.pop, ())]}, quietly)


def test_ctrl_c_does_not_wait_for_the_running_fit_or_start_another():
    release, begun, finished = threading.Event(), [], threading.Event()

    def long_fit(study):
        begun.append(threading.current_thread())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(60)
        finished.set()

    with pytest.raises(KeyboardInterrupt):
        Workers().run(None, {"a": [Task(long_fit, ())] * 3}, quietly)
    assert not finished.is_set()
    release.set()
    begun[0].join()
    assert len(begun) == 1
