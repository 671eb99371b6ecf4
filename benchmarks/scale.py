"""Suites on size: memory, growth with ten times the data, and the largest jobs."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse

import survsel
from benchmarks.product import OUTCOME
from benchmarks.race import Bench
from benchmarks.tables import duration, header, row
from benchmarks.timing import best_time
from benchmarks.workloads import SPARSE, load, simulate, simulated_table
from survsel.glm.solver import run

Call = Callable[[], Any]
# Shapes on which something other than X is the larger part: see docs/benchmarks.md.
BEYOND = [
    "cox 100000x20",
    "gaussian 200x10000",
    "gaussian 2000x2000",
    "gaussian 2000x2000 default-grid",
    "binomial 500000x10",
    "cox 500000x10",
]


def peak_bytes(call: Call) -> int:
    """The most that the call has allocated at once, NumPy's and Numba's arrays included."""
    run._unused.clear()  # Or a small fit would not be charged for its own.
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _megabytes(size: float) -> str:
    return f"{size / 1e6:,.{int(size < 1e8)}f} MB"


def _fits(name: str) -> tuple[int, Call, Call]:
    """The size of X, its path and its cross-validation."""
    work = load(name)
    X = work.X
    parts = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (np.asarray(X),)
    arguments = {"family": work.family, "lambdas": work.lambdas, **work.options}
    # This loads the kernels.
    survsel.cross_validate(X, work.y, work.family, folds=2, lambdas=[1e9], **work.options)
    return (
        sum(part.nbytes for part in parts),
        partial(survsel.fit_path, X, work.y, **arguments),
        partial(survsel.cross_validate, X, work.y, n_jobs=1, **arguments),
    )


def memory(bench: Bench) -> Iterator[str]:
    yield "\n### Peak memory beyond the caller's X\n"
    yield header("Workload", "X", "Path", "Cross-validation")
    names = ["cox 100000x100", "binomial 100000x100 float32", "gaussian 100000x100 frame"]
    for name in [*names, "gaussian 500x20000", *BEYOND, *SPARSE]:
        size, *calls = _fits(name)
        peaks = [peak_bytes(call) for call in (calls[:1] if name in SPARSE else calls)]
        cells = [f"{_megabytes(peak)} ({peak / size:.2f} X)" for peak in peaks]
        yield row([name, _megabytes(size), *cells, "–"][:4])


def _stages(n: int, p: int, folder: Path) -> dict[str, Call]:
    from survsel.data.cohort import prepare

    table, file = simulated_table(n, p), folder / f"{n}x{p}.csv"
    table.to_csv(file, index=False)
    _, path, cv = _fits(f"cox {n}x{p}")
    # The effort is fixed, since the default shrinks as cohorts grow and would hide the growth.
    effort: dict[str, Any] = {"repeats": 1, "pairs": 2, "validation_repeats": 1, "jobs": 1}
    analyse = partial(survsel.select, table, **OUTCOME, **effort)
    result = analyse()
    return {
        "read and check": partial(prepare, file, survsel.Settings(**OUTCOME)),
        "path": path,
        "path with strata": _fits(f"cox {n}x{p} strata")[1],
        "path with (start, stop]": _fits(f"cox {n}x{p} start-stop")[1],
        "cross-validation": cv,
        "`select`": analyse,
        "report": partial(result.save, folder / f"{n}x{p}"),
        "predict": partial(result.model.predict, table),
    }


def scaling(bench: Bench) -> Iterator[str]:
    yield "\n### Ten times the rows, or the columns (Cox, simulated)\n"
    yield header("Stage", "From", "To", "Time", "Growth", "Peak memory", "Growth")
    for shapes in ([(2000, 20), (20_000, 20)], [(150, 500), (150, 5000)]):
        with TemporaryDirectory() as folder:
            small, large = (_stages(n, p, Path(folder)) for n, p in shapes)
            for stage in small:
                calls = small[stage], large[stage]
                small[stage]()
                t0, t1 = (best_time(call, bench.budget)[0] for call in calls)
                m0, m1 = map(peak_bytes, calls)
                times = f"{duration(t0)} → {duration(t1)}", f"{t1 / t0:.1f}×"
                sizes = f"{_megabytes(m0)} → {_megabytes(m1)}", f"{m1 / m0:.1f}×"
                yield row([stage, *(f"{n:,} × {p:,}" for n, p in shapes), *times, *sizes])


def biobank(bench: Bench) -> Iterator[str]:
    yield "\n### The largest jobs (Cox, simulated)\n"
    yield header("Job", "Time", "Peak memory beyond X")
    survsel.select(simulated_table(200, 5), quick=True, **OUTCOME)  # imports, loads the kernels
    X, y = simulate("cox", 500_000, 500, set(), np.random.default_rng(0))
    call = partial(survsel.cross_validate, X, y, n_jobs=1)
    seconds, peak = best_time(partial(peak_bytes, call), 0)
    cell = f"{_megabytes(peak)} ({peak / X.nbytes:.2f} X)"
    yield row(["Cross-validation, 500,000 × 500", duration(seconds), cell])
    for n, p in ((100_000, 100), (500, 20_000)):
        seconds, _ = best_time(partial(survsel.select, simulated_table(n, p), jobs=1, **OUTCOME), 0)
        yield row([f"`select`, {n:,} × {p:,}", duration(seconds), "–"])
