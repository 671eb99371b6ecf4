import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import wait
from pathlib import Path

import pytest

from survsel.analysis import cores, workers
from survsel.analysis.cores import Processes
from survsel.analysis.workers import Failure, Pace, Task, Workers
from survsel.errors import InputError
from tests.analysis.frames import run, simulate


def quietly(stage, done, total):
    pass


@pytest.fixture(autouse=True)
def _new_processes(monkeypatch):
    """Whether this process may fork depends on the threads that other tests left behind."""
    monkeypatch.setattr(cores, "_can_fork", lambda *harmless: False)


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


def test_kinds_of_task_are_mixed_evenly_and_results_keep_their_order():
    def note(order, name):
        order.append(name)
        return name

    tasks = {kind: [Task(note, (name,)) for name in kind] for kind in ("abcd", "XY")}
    order, seen = [], []
    results = Workers().run(order, tasks, lambda stage, done, total: seen.append(done / total))
    assert "".join(order) == "aXbcYd"
    assert results == {"abcd": list("abcd"), "XY": list("XY")}
    assert (seen[0], seen[-1], seen) == (0, 1, sorted(seen))


def test_progress_replaces_the_guessed_costs_by_measured_times():
    pace = Pace({"cheap": [Task(int, ())] * 4, "dear": [Task(int, (), 3)] * 2})
    assert pace.record("cheap", 1, seconds=1) == 100  # 1 of a guessed 4 + 6
    assert pace.record("dear", 3, seconds=8) == 450  # 9 of 4 + 16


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


FORKING = """
import os, threading, warnings
from survsel.analysis.cores import Processes
from frames import run, simulate

warnings.simplefilter("error", DeprecationWarning)
frame, used, call = simulate(p=30), [], Processes.call
Processes.call = lambda self, f: used.append(self.forked) or call(self, f)
alone = run(frame, jobs=1, pairs=20).to_dict()
for _ in range(2):
    assert run(frame, jobs=2, pairs=20).to_dict() == alone
    assert threading.active_count() == 1
assert used and all(used)

threading.Thread(target=threading.Event().wait, daemon=True).start()
processes = Processes(1)
assert not processes.forked and processes.call(os.getpid) != os.getpid()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is for Linux")
def test_a_script_forks_its_workers_unless_it_has_threads_of_its_own():
    here = Path(__file__).parent
    done = subprocess.run([sys.executable, "-c", FORKING], cwd=here, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
