import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from survsel import parallel
from survsel.errors import InputError
from survsel.parallel import Failure, Task, Workers, processes
from tests.analysis.frames import run, simulate


def quietly(stage, done, total):
    pass


@pytest.fixture(autouse=True)
def _new_processes(monkeypatch):
    """Whether this process may fork depends on the threads that other tests left behind."""
    monkeypatch.setattr(processes, "_can_fork", lambda: False)


def test_results_are_identical_in_one_process_in_several_and_in_threads(monkeypatch):
    frame, given = simulate(p=30), {"validation": "bootstrap", "validation_repeats": 4}
    alone = run(frame, jobs=1, **given).to_dict()
    assert run(frame, seed=1, **given).to_dict()["performance"] != alone["performance"]

    monkeypatch.setattr(parallel, "_THREADS_FROM_CELLS", 0)
    assert run(frame, jobs=3, **given).to_dict() == alone

    # With no lane here, or this process would finish before the other had started.
    monkeypatch.setattr(Workers, "here", lambda *_: Workers(0, 1))
    assert run(frame, jobs=2, **given).to_dict() == alone


def test_the_work_of_a_killed_process_is_done_here_and_the_next_run_gets_a_new_one():
    def die_if_elsewhere(home):
        if os.getpid() != home:
            os.kill(os.getpid(), signal.SIGKILL)
        return home

    home, elsewhere = os.getpid(), Workers(0, 1)
    tasks = {"a": [Task(die_if_elsewhere, ())] * 4}
    assert elsewhere.run(home, tasks, quietly) == {"a": [home] * 4}
    assert elsewhere.run(0, {"a": [Task(lambda _: os.getpid(), ())]}, quietly) != {"a": [home]}


def test_the_report_reuses_the_processes_that_its_analysis_started(monkeypatch):
    monkeypatch.setattr(parallel, "effective_n_jobs", lambda jobs: 16 if jobs < 0 else jobs)
    monkeypatch.setattr(parallel, "KEPT", {})
    assert Workers.here(None).processes == 3
    parallel.KEPT[Workers.here(None, cells=25_000).processes] = "started"
    assert (Workers.here(None).processes, Workers.here(2).processes) == (8, 1)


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


def test_a_local_task_stays_here_while_the_others_go_elsewhere():
    lock = threading.Lock()  # which cannot be pickled
    tasks = {
        "sent": [Task(lambda _: os.getpid(), ())] * 3,
        "kept": [Task(lambda _, held: os.getpid(), (lock,), local=True)],
    }
    results = Workers(0, 1).run(0, tasks, quietly)
    assert results["kept"] == [os.getpid()]
    assert os.getpid() not in results["sent"]


def test_other_tasks_do_not_wait_for_a_local_one():
    begun = threading.Event()
    tasks = {
        "kept": [Task(threading.Event.wait, (60,), local=True)],
        "other": [Task(threading.Event.set, ())],
    }
    assert Workers(2).run(begun, tasks, quietly)["kept"] == [True]


def test_long_tasks_start_early_enough_to_leave_no_core_idle(monkeypatch):
    monkeypatch.setattr(Workers, "_elsewhere", lambda *_: [])  # so that one thread sees the order
    tasks = {
        "short": [Task(list.append, (".",))] * 12,
        "long": [Task(list.append, ("L",), 6)] * 2,
    }
    alone, shared = [], []
    Workers().run(alone, tasks, quietly)
    Workers(1, 3).run(shared, tasks, quietly)
    assert ("".join(alone), "".join(shared)) == (".L......L.....", ".L.L..........")


def test_progress_counts_tasks_by_their_cost():
    tasks, seen = {"cheap": [Task(int, ())] * 2, "dear": [Task(int, (), 3)]}, []
    Workers().run(0, tasks, lambda *step: seen.append(step), "Adding")
    assert seen == [("Adding", done, 5) for done in (0, 1, 4, 5)]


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
from survsel.parallel import Task, Workers
from frames import run, simulate

def is_a_copy(_):
    return hasattr(os, "marked")

def forked():
    return Workers(0, 1).run(0, {"a": [Task(is_a_copy, ())]}, lambda *_: None)["a"][0]

os.marked = True
warnings.simplefilter("error", DeprecationWarning)
frame = simulate(p=30)
assert run(frame, jobs=2, pairs=10).to_dict() == run(frame, jobs=1, pairs=10).to_dict()
assert forked() and forked()
threading.Thread(target=threading.Event().wait, daemon=True).start()
assert not forked()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is for Linux")
def test_a_script_forks_its_workers_unless_it_has_threads_of_its_own():
    beside = Path(__file__).parents[1] / "analysis"
    command = [sys.executable, "-c", FORKING]
    done = subprocess.run(command, cwd=beside, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


STUCK = """
import os, sys, time
from survsel.parallel import Task, Workers, processes

def stuck(_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(120)

processes._can_fork = lambda: sys.argv[1] == "fork"
Workers(0, 2).run(0, {"a": [Task(stuck, ())] * 2}, lambda *_: None)
"""


def alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("start", "end"), [("fork", "SIGTERM"), ("spawn", "SIGKILL")])
def test_workers_end_with_their_parent(start, end):
    with subprocess.Popen([sys.executable, "-c", STUCK, start], stdout=subprocess.PIPE) as parent:
        workers = [int(parent.stdout.readline()) for _ in range(2)]
        assert all(map(alive, workers))
        parent.send_signal(signal.Signals[end])
    deadline = time.monotonic() + 30
    while any(map(alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(alive, workers))
