import os
import subprocess
import sys

import numba
import pytest

from survsel.glm._compiled import cache, compiler
from survsel.glm._compiled.kernel import interface, kernel

SCRIPT = """
import numpy as np, survsel
from survsel.glm._compiled.kernel import on_compile
X = np.random.default_rng(0).normal(size=(40, 3))
with on_compile(lambda: print("compiling")):
    survsel.cross_validate(X, survsel.Surv(np.arange(40), np.ones(40)))
print("done")
"""


def test_a_second_process_loads_the_kernels_instead_of_compiling():
    for _ in range(2):
        run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert run.stdout == "done\n", run.stderr


def test_a_cache_from_other_sources_is_not_read(tmp_path, monkeypatch):
    """Its index names that release's classes, which may since have gone."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "_sources", lambda _: "older")
    kernel(half)(1.0)
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(index.read_bytes().replace(b"numba.core", b"gone.since"))
    with pytest.raises(ModuleNotFoundError):
        kernel(half)(1.0)
    monkeypatch.setattr(cache, "_sources", lambda _: "newer")
    assert kernel(half)(1.0) == 0.5


def test_a_save_that_is_cut_short_leaves_no_older_kernel_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel(half)(1.0)
    monkeypatch.setattr(cache, "_sources", lambda _: "newer")
    monkeypatch.setattr(cache._Files, "_save_data", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        kernel(half)(1.0)
    assert kernel(half)._cache._cache_file._load_index() == {}


def test_each_signature_is_saved_under_a_name_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache._Files, "_load_index", lambda _: {})  # as when two save at once
    for value in (1.0, 1, 1.0):
        kernel(half)(value)
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


SMALL_FITS = """
import numpy as np, scipy.sparse, survsel
rng = np.random.default_rng(0)
X, counts = rng.normal(size=(30, 4)), rng.poisson(1, 30)
options = {"n_lambdas": 4, "lambda_min_ratio": 0.1, "folds": 2, "tol": 1e-10}
for data, y, family, own in (
    (X, counts, "gaussian", {"groups": [0, 0, 1, 1]}),
    (scipy.sparse.csc_array(X), counts > 0, "binomial", {}),
    (X, counts, "poisson", {"l1_ratio": 0.5}),
    (X, survsel.Surv(counts, X[:, 0] > -1), "cox", {"ties": "efron", "relax": True}),
):
    print(*survsel.cross_validate(data, y, family, **options, **own).mean)
"""


def test_small_fits_run_as_plain_python_and_give_the_compiled_answers(capsys):
    exec(SMALL_FITS)
    plain = subprocess.run(
        [sys.executable, "-W", "error", "-c", SMALL_FITS],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    compiled = list(map(float, capsys.readouterr().out.split()))
    assert list(map(float, plain.stdout.split())) == pytest.approx(compiled), plain.stderr


def half(x):
    return x / 2


def test_a_kernel_keeps_its_address_when_another_copies_it(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiler, "_LARGE", 0)
    inner = kernel(half)
    before = interface(float, float)[0](inner)
    assert kernel(lambda x: inner(x) + 1)(1.0) == 1.5
    assert interface(float, float)[0](inner) == before
