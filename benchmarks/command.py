"""Suites that time the default command as a user waits for it, beside another checkout's."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import survsel
from benchmarks import cohorts
from benchmarks.tables import duration, header, row

HERE = Path(survsel.__file__).parents[1]
Shapes = dict[str, Callable[[np.random.Generator], cohorts.Cohort]]
SMALL: Shapes = {
    "300 × 12, Cox": partial(cohorts.survival, 300, 12),
    "1,700 × 100, rare yes/no with gaps, logistic": partial(cohorts.registry, 1700, 100),
}
LARGE: Shapes = {
    "50,000 × 20 categories, logistic": partial(cohorts.categories, 50_000, 20),
    "100,000 × 100, Cox": partial(cohorts.survival, 100_000, 100),
}


def wall_time(arguments: Sequence[str], folder: Path, checkout: Path = HERE, **env: str) -> float:
    """Of `survsel` with these arguments, without the benchmarks' limit of one thread."""
    usual = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "survsel", *arguments],
        cwd=folder,
        env=usual | {"PYTHONPATH": str(checkout.resolve())} | env,
        capture_output=True,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(f"survsel {' '.join(arguments)}: {done.stderr.decode()}")
    return time.perf_counter() - began


def options(settings: dict[str, Any]) -> list[str]:
    """Keywords as the command line spells them."""
    words = []
    for name, value in settings.items():
        for each in value if isinstance(value, list) else [value]:
            words += [f"--{name.replace('_', '-')}", *([] if each is True else [str(each)])]
    return words


def _select(cohort: cohorts.Cohort, folder: Path) -> list[str]:
    """Write the cohort, and give the command that analyses it."""
    cohort[0].to_csv(folder / "cohort.csv", index=False)
    return ["select", "cohort.csv", *options(cohort[1])]


def _analyse(arguments: list[str], folder: Path, checkout: Path, **env: str) -> float:
    shutil.rmtree(folder / "cohort-report", ignore_errors=True)
    return wall_time(arguments, folder, checkout, **env)


def _first_run(arguments: list[str], folder: Path, checkout: Path) -> float:
    """As after an installation: Python's files are compiled, and no kernel is."""
    with TemporaryDirectory() as name:
        copy, kernels = Path(name), shutil.ignore_patterns("*.nbi", "*.nbc")
        shutil.copytree(checkout / "survsel", copy / "survsel", ignore=kernels)
        return _analyse(arguments, folder, copy, NUMBA_CACHE_DIR=str(copy / "kernels"))


def _row(name: str, run: Callable[[Path], float], checkouts: list[Path], turns: int) -> str:
    """The checkouts take turns, so that a drift in the machine's speed favours neither."""
    times = np.min([[run(checkout) for checkout in checkouts] for _ in range(turns)], axis=0)
    return row([name, *map(duration, times), *(f"**{t / times[0]:.2f}×**" for t in times[1:])])


def _defaults(
    shapes: Shapes, seed: int, checkouts: list[Path], folder: Path, turns: int
) -> Iterator[str]:
    yield f"\n### The default command (wall time, all cores; simulated with seed {seed})\n"
    yield header("Command", "Time", *("Baseline", "Speed-up") * (len(checkouts) - 1))
    for shape in SMALL.values():  # fills each checkout's cache of kernels
        arguments = _select(shape(np.random.default_rng(seed)), folder)
        for checkout in checkouts:
            _analyse([*arguments, "--pairs", "2", "--validation-repeats", "1"], folder, checkout)
    for name, shape in shapes.items():
        arguments = _select(shape(np.random.default_rng(seed)), folder)
        yield _row(f"`select`, {name}", partial(_analyse, arguments, folder), checkouts, turns)


def everyday(seed: int, baseline: Path | None) -> Iterator[str]:
    checkouts = [HERE, *filter(None, [baseline])]
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        yield from _defaults(SMALL, seed, checkouts, folder, 3)
        name, shape = next(iter(SMALL.items()))
        select = _select(shape(np.random.default_rng(seed)), folder)
        first, quick = partial(_first_run, select, folder), [*select, "--quick"]
        yield _row(f"The first `select` after installing, {name}", first, checkouts, 1)
        yield _row(f"`select --quick`, {name}", partial(_analyse, quick, folder), checkouts, 3)
        # The last report is the baseline's, whose model every later release can read.
        for arguments in (["predict", "cohort-report/model.json", "cohort.csv"], ["--help"]):
            yield _row(f"`{arguments[0]}`", partial(wall_time, arguments, folder), checkouts, 3)


def large(seed: int, baseline: Path | None) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        yield from _defaults(LARGE, seed, [HERE, *filter(None, [baseline])], Path(folder), 1)
