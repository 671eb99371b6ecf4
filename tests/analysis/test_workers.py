import os
import signal
import threading

import pytest

from survsel.analysis import workers
from survsel.analysis.workers import Failure, Task, Workers
from survsel.errors import InputError
from tests.analysis.frames import run, simulate


def quietly(stage, done, total):
    pass


@pytest.fixture
def hand_over_at_once(monkeypatch):
    monkeypatch.setattr(workers, "_TRIAL_SECONDS", 0)
    monkeypatch.setattr(workers, "_PROCESS_START_SECONDS", 0)


def test_results_are_identical_in_one_process_in_several_and_in_threads(
    monkeypatch, hand_over_at_once
):
    frame, given = simulate(p=30), {"validation": "bootstrap", "validation_repeats": 4}
    alone = run(frame, jobs=1, **given).to_dict()
    assert run(frame, jobs=2, **given).to_dict() == alone
    monkeypatch.setattr(workers, "_THREADS_FROM_CELLS", 0)
    assert run(frame, jobs=3, **given).to_dict() == alone
    assert run(frame, seed=1, **given).to_dict()["performance"] != alone["performance"]


def test_long_work_is_handed_to_other_processes(hand_over_at_once):
    tasks = {"where": [Task(lambda study: os.getpid(), ())] * 6}
    assert set(Workers(2).run(None, tasks, 0, quietly)["where"]) - {os.getpid()}


def test_progress_is_weighted_by_cost_and_the_kinds_are_mixed():
    tasks = {"cheap": [Task(pow, (k,)) for k in range(4)], "dear": [Task(max, (9,), 10)] * 2}
    seen = []
    results = Workers(1).run(2, tasks, 0, lambda stage, done, total: seen.append((done, total)))
    assert results == {"cheap": [1, 2, 4, 8], "dear": [9, 9]}
    assert seen == [(done, 24) for done in (0, 1, 11, 12, 13, 23, 24)]


def test_a_fit_that_fails_is_a_result_but_a_bug_is_not():
    def refuse(study):
        raise InputError("No events.")

    assert Workers(1).run(1, {"a": [Task(refuse, ())]}, 0, quietly) == {
        "a": [Failure("No events.")]
    }
    with pytest.raises(ZeroDivisionError):
        Workers(1).run(1, {"a": [Task(divmod, (0,))]}, 0, quietly)


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_does_not_wait_for_the_running_fit(jobs):
    release, finished = threading.Event(), threading.Event()

    def long_fit(study):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(60)
        finished.set()

    with pytest.raises(KeyboardInterrupt):
        Workers(jobs).run(None, {"a": [Task(long_fit, ())]}, 10**9, quietly)
    assert not finished.is_set()
    release.set()
