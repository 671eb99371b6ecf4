import subprocess
from importlib import import_module

import pytest
from numba.core import event

from survsel import precompile
from survsel.glm._compiled import kernel
from survsel.glm.solver.path_loop import solve_path


@pytest.fixture
def started(monkeypatch):
    """The processes that are started, each of which would last a minute."""
    processes, start = [], subprocess.Popen

    def recorded(*arguments, **options):
        processes.append(start(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(precompile, "_SCRIPT", "import time; time.sleep(60)")
    monkeypatch.setattr(precompile, "effective_n_jobs", lambda jobs: 2 if jobs < 0 else jobs)
    monkeypatch.setattr(subprocess, "Popen", recorded)
    return processes


def compiling(dispatcher):
    with event.trigger_event("numba:compile", data={"dispatcher": dispatcher}):
        pass


@pytest.mark.parametrize(
    ("jobs", "compiled", "count"), [(None, solve_path, 1), (1, solve_path, 0), (None, print, 0)]
)
def test_a_process_starts_only_for_the_solver_and_a_spare_core(started, jobs, compiled, count):
    with precompile.sharing_compilation(jobs):
        compiling(compiled)
        compiling(compiled)
    assert len(started) == count


def test_ctrl_c_ends_the_process(started):
    with pytest.raises(KeyboardInterrupt), precompile.sharing_compilation(2):
        compiling(solve_path)
        raise KeyboardInterrupt
    assert started[0].returncode not in (None, 0)


def test_the_analysis_goes_on_where_no_process_can_start(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.executable", str(tmp_path / "gone"))
    with precompile.sharing_compilation(2):
        compiling(solve_path)


@pytest.mark.parametrize("name", precompile.MODULES)
def test_each_module_has_kernels_to_compile_and_the_solver_is_not_one(name, monkeypatch):
    found = []
    monkeypatch.setattr(kernel, "entry_point", found.append)
    kernel.compile_annotated(import_module(f"survsel.{name}"))
    assert found and solve_path not in found
