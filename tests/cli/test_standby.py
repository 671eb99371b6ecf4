import multiprocessing
import os
import signal
import subprocess
import sys
import time

import pytest

from survsel.cli import standby as module
from survsel.cli.standby import standby
from survsel.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forking is for Linux")
HOME = os.getpid()


@pytest.fixture(autouse=True)
def forks(monkeypatch):
    """Other tests leave idle threads behind."""
    monkeypatch.setattr(module, "can_fork", lambda: True)
    yield
    assert not [p for p in multiprocessing.active_children() if p.name.startswith("ForkProcess")]


def test_calls_go_to_a_copy_that_has_prepared():
    with standby(lambda: os.environ.update(PREPARED="yes"), 2) as call:
        assert call(os.getpid) != HOME
        assert call(os.getenv, "PREPARED") == "yes"


def test_one_job_makes_no_copy():
    with standby(int, 1) as call:
        assert call(os.getpid) == HOME


@pytest.mark.parametrize("prepare", [lambda: os._exit(1), lambda: 1 / 0])
def test_calls_are_made_here_once_the_copy_has_died(prepare):
    with standby(prepare, 2) as call:
        assert [call(os.getpid), call(os.getpid)] == [HOME, HOME]


def fail(kind):
    raise kind("No room.")


@pytest.mark.parametrize("kind", [InputError, KeyError])
def test_errors_reach_the_caller(kind):
    with standby(int, 2) as call, pytest.raises(kind, match="No room"):
        call(fail, kind)


def interrupted(path):
    try:
        os.kill(os.getppid(), signal.SIGUSR1)
        time.sleep(60)
    finally:
        path.touch()


def test_an_interrupted_call_tidies_up_before_the_block_ends(tmp_path):
    usual = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), standby(int, 2) as call:
            call(interrupted, tmp_path / "tidied")
    finally:
        signal.signal(signal.SIGUSR1, usual)
    assert (tmp_path / "tidied").exists()


KILLED = """
import os
from survsel.cli.standby import standby
with standby(int, 2):
    os._exit(3)
"""


def test_the_copy_ends_with_a_parent_that_is_killed():
    """The output is only closed once no process has it."""
    done = subprocess.run([sys.executable, "-c", KILLED], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (3, b"")
