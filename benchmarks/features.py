"""Suites that time each feature on a small input, and on one with ten times as much of something.

The effort is fixed, since the default shrinks as cohorts grow and would hide the growth.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import survsel
from benchmarks import cohorts
from benchmarks.command import options, wall_time
from benchmarks.tables import duration, header, row
from benchmarks.timing import best_time

MOST_GROWTH = 12
_QUICK = {"repeats": 1, "quick": True}
_RESAMPLED = {"repeats": 1, "pairs": 2, "validation_repeats": 1}
_ALONE = _RESAMPLED | {"no_compare": True}  # or the other methods would hide the feature


@dataclass(frozen=True)
class Input:
    """A simulated cohort, and how much is asked of it."""

    folder: Path
    seed: int
    rows: int = 400
    columns: int = 20
    imputations: int = 5
    centres: int = 3

    def cohort(self, kind: Callable[..., cohorts.Cohort] = cohorts.survival) -> cohorts.Cohort:
        return kind(self.rows, self.columns, np.random.default_rng(self.seed))

    def write(self, table: pd.DataFrame, name: str = "cohort.csv") -> str:
        table.to_csv(self.folder / name, index=False)
        return str(self.folder / name)


@dataclass(frozen=True)
class Job:
    """The same work as a call and as a command."""

    call: Callable[[], Any]
    arguments: list[str]


def _select(given: Input, cohort: cohorts.Cohort | None = None, **settings: Any) -> Job:
    table, outcome = cohort or given.cohort()
    file, settings = given.write(table), outcome | settings
    call = partial(survsel.select, file, jobs=1, **settings)
    return Job(call, ["select", file, "--json", *options(settings)])


def _with_columns(given: Input, **added: Callable[[pd.DataFrame], Any]) -> cohorts.Cohort:
    table, outcome = given.cohort()
    return table.assign(**added), outcome


def _imputed(given: Input) -> Job:
    return _select(given, given.cohort(cohorts.registry), imputations=given.imputations, **_QUICK)


def _benchmark(given: Input) -> Job:
    cohort = _with_columns(given, score=lambda table: (table.x0 + table.x1 + table.x2).round())
    return _select(given, cohort, benchmark="score", **_ALONE)


def _by_site(setting: str, given: Input) -> Job:
    given = replace(given, rows=3 * given.rows)  # so that thirty sites can each be scored
    cohort = _with_columns(given, site=lambda t: "site " + (t.index % given.centres).astype(str))
    return _select(given, cohort, **{setting: "site"}, **_ALONE)


def _joined(given: Input) -> Job:
    """Genes in rows, as expression files hold them."""
    table, outcome = replace(given, columns=10 * given.columns).cohort()
    table.index = pd.Index([f"P{k:05}" for k in table.index], name="patient")
    genes = given.write(table.filter(like="x").T.reset_index(names="gene"), "genes.csv")
    clinical = table[list(outcome.values())].reset_index(), outcome
    return _select(given, clinical, id="patient", join=genes, **_QUICK)


def _forest(given: Input) -> Job:
    cohort = replace(given, rows=given.rows // 4).cohort(cohorts.registry)
    return _select(given, cohort, compare_forest=True, **_RESAMPLED)


def _recalibrated(given: Input) -> Job:
    """Each centre is a cohort of `rows`, and the model comes from one more."""
    table, outcome = replace(given, rows=given.rows * (given.centres + 1)).cohort()
    own, *others = (table[k :: given.centres + 1] for k in range(given.centres + 1))
    model = survsel.select(own, **outcome, quick=True).model.save(given.folder / "model.json")
    files = [given.write(other, f"centre{k}.csv") for k, other in enumerate(others)]
    call = partial(survsel.validate, model, *files, recalibrate=True, jobs=1)
    return Job(call, ["validate", str(model), *files, "--recalibrate", "--json"])


def _size(given: Input) -> Job:
    known: dict[str, Any] = {"parameters": given.columns, "c": 0.75, "rate": 0.07, "follow_up": 2}
    return Job(
        partial(survsel.sample_size, "cox", **known), ["size", "--family=cox", *options(known)]
    )


def _reported(given: Input) -> Job:
    """Drawing takes longer than most features, so they are all drawn in this one report."""
    cohort = _with_columns(
        given,
        site=lambda table: "site " + (table.index % given.centres).astype(str),
        score=lambda table: (table.x0 + table.x1).round(),
    )
    settings = {"curve": "x0", "interaction": "x1:x2", "points": True, "holdout": 0.2}
    settings |= {"benchmark": "score", "centre": "site", "subgroup": "site"}
    job, out = _select(given, cohort, **settings, **_RESAMPLED), str(given.folder / "report")
    return Job(lambda: job.call().save(out), [*job.arguments, "--out", out])


_BOTH = ("rows", "columns")
# Feature -> its job, and what is to grow. The command is timed on the first of those.
FEATURES: dict[str, tuple[Callable[[Input], Job], tuple[str, ...]]] = {
    "Evidence and effects": (partial(_select, **_QUICK), _BOTH),
    "The other methods": (partial(_select, **_RESAMPLED), _BOTH),
    "Multiple imputation": (_imputed, ("imputations", *_BOTH)),
    "Curves": (partial(_select, curve="*", **_QUICK), _BOTH),
    "Interactions": (partial(_select, interaction="x0:*", **_QUICK), _BOTH),
    "Screening": (partial(_select, screen_p=0.05, **_QUICK), ("columns", "rows")),
    "MCP": (partial(_select, penalty="mcp", **_QUICK), _BOTH),
    "SCAD": (partial(_select, penalty="scad", **_QUICK), _BOTH),
    "uniLasso": (partial(_select, penalty="unilasso", **_QUICK), _BOTH),
    "Bedside score": (partial(_select, points=True, **_ALONE), _BOTH),
    "A benchmark score": (_benchmark, ("rows",)),
    "Subgroups (thrice the rows)": (partial(_by_site, "subgroup"), ("rows",)),
    "Centres (thrice the rows)": (partial(_by_site, "centre"), ("centres", "rows")),
    "External validation": (partial(_select, holdout=0.3, **_QUICK), ("rows",)),
    "`validate` and recalibration": (_recalibrated, ("centres", "rows")),
    "Sample size": (_size, ("columns",)),
    "A joined matrix (ten genes a column)": (_joined, ("columns",)),
    "Random forest (a quarter of the rows)": (_forest, ("rows",)),
    "Seven features at once, with the report": (_reported, ("rows",)),
}


def _rows(
    name: str, sizes: Sequence[str], seed: int, seconds: Callable[[Job, Path], float]
) -> Iterator[str]:
    def timed(**grown: Any) -> float:
        with TemporaryDirectory() as folder:
            return seconds(FEATURES[name][0](Input(Path(folder), seed, **grown)), Path(folder))

    small = timed()
    for size in sizes:
        start = getattr(Input, size)
        large = timed(**{size: 10 * start})
        growth = f"{large / small:.1f}×" + " (too steep)" * (large > MOST_GROWTH * small)
        times = f"{duration(small)} → {duration(large)}"
        yield row([name, f"{start:,} → {10 * start:,} {size}", times, growth])


def _heading(how: str, seed: int) -> str:
    shape = f"{Input.rows} × {Input.columns}, simulated with seed {seed}"
    return f"\n### Each feature {how}, from {shape}\n\n" + header(
        "Feature", "Input", "Time", "Growth"
    )


def functions(seed: int) -> Iterator[str]:
    yield _heading("in Python (CPU time, one thread)", seed)
    for name, (make, sizes) in FEATURES.items():
        with TemporaryDirectory() as folder:
            make(Input(Path(folder), seed)).call()  # imports, and loads the kernels
        yield from _rows(name, sizes, seed, lambda job, _: best_time(job.call, 0.2)[0])


def commands(seed: int) -> Iterator[str]:
    yield _heading("as a command (wall time, all cores)", seed)
    for name, (_, sizes) in FEATURES.items():
        yield from _rows(
            name, sizes[:1], seed, lambda job, folder: wall_time(job.arguments, folder)
        )
