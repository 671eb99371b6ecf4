"""Time survsel and its peers on one thread. docs/benchmarks.md describes the method."""

import argparse
import os
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

# The peers inherit these, and BLAS reads them when it loads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

from benchmarks import command, features, product, scale, tables, workloads
from benchmarks.peers import Peer
from benchmarks.race import Bench, Race, race
from survsel.glm._compiled.registers import WIDTH

# Suite -> title and workloads. Those named cv... time a 10-fold cross-validation.
RACES = {
    "path": ("A whole path", workloads.CORE),
    "cv": ("10-fold cross-validation", workloads.CORE),
    "variants": ("Ridge, elastic net, Efron ties, weights, the default grid", workloads.VARIANTS),
    "structure": ("Strata, (start, stop] rows and groups", workloads.STRUCTURE),
    "sparse": ("A sparse path", workloads.SPARSE),
    "large": ("Paths with most of a thousand columns in", workloads.LARGE),
    "close": ("Where the peers come nearest: paths", workloads.CLOSE),
    "cv-close": ("Where the peers come nearest: cross-validation", workloads.CLOSE[:3]),
    "slower": ("Wide groups and sparse data", workloads.SLOWER),
    "concave": ("MCP and SCAD", workloads.CONCAVE),
    "seen": ("Other tuned workloads: paths", workloads.SEEN),
    "unseen": ("Unseen workloads: paths", workloads.UNSEEN),
    "cv-unseen": ("Unseen workloads: cross-validation", workloads.UNSEEN),
    "cv-seen": ("Other tuned workloads: cross-validation", workloads.SEEN),
    "cv-large": ("Cross-validation with most of a thousand columns in", workloads.LARGE),
}
OTHERS = {
    "estimators": product.estimators,
    "select": product.select,
    "cores": product.cores,
    "readers": product.readers,
    "outputs": product.outputs,
    "memory": scale.memory,
    "scaling": scale.scaling,
    "biobank": scale.biobank,
}
COMMANDS = {"command-line": command.everyday, "command-large": command.large}
FEATURES = {"features": features.functions, "features-command": features.commands}
SUITES = [*RACES, *OTHERS, *COMMANDS, *FEATURES]
ON_REQUEST = ["cv-seen", "cv-large", "biobank", "command-large"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", help=f"of {', '.join(SUITES)}; default: all but {ON_REQUEST}")
    add("-w", "--workload", action="append", help='race this one instead, e.g. "cox pbc efron"')
    add("--r", action="append", default=[], metavar="RSCRIPT", help="an R with glmnet; repeatable")
    add("--adelie", metavar="PYTHON", help="a Python that has adelie")
    add("--python", help="a Python that has pybiglasso and skglm")
    add("--grpreg", metavar="RSCRIPT", help="an R with grpreg")
    add("--no-peers", action="store_true", help="time survsel alone")
    add("--budget", type=float, default=0.4, help="seconds of repeats for each timing (0.4)")
    add("--limit", type=float, default=60, help="seconds after which a peer is stopped (60)")
    add("--baseline", type=Path, metavar="DIR", help="a checkout to time the command against")
    add("--cohort-seed", type=int, default=0, help="of the command's and features' cohorts (0)")
    add("--out", type=Path, help="a folder for results.md and chart.png")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {sorted(unknown)}; choose from {', '.join(SUITES)}")
    if options.baseline and not (options.baseline / "survsel").is_dir():
        parser.error(f"--baseline {options.baseline} holds no survsel folder")
    everything = [suite for suite in SUITES if suite not in ON_REQUEST]
    options.suites = options.suites or (["path"] if options.workload else everything)
    return options


def peer_commands(options: argparse.Namespace) -> list[list[str]]:
    commands = [[rscript, "benchmarks/peer.R"] for rscript in options.r]
    commands.append([sys.executable, "-m", "benchmarks.peer", "scikit-survival"])
    if options.adelie:
        commands.append([options.adelie, "-m", "benchmarks.peer", "adelie"])
    for package in ("pybiglasso", "skglm") if options.python else ():
        commands.append([options.python, "-m", "benchmarks.peer", package])
    if options.grpreg:
        commands.append([options.grpreg, "benchmarks/peer.R", "grpreg"])
    return [] if options.no_peers else commands


def machine() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("survsel", "numpy", "numba"))
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores with {64 * WIDTH}-bit"
        " vectors, Python"
        f" {platform.python_version()}, {libraries}. Times are CPU time on one thread;"
        " in brackets, the worst KKT violation as a share of λ."
    )


def run_races(suite: str, names: list[str], bench: Bench, done: list[Race]) -> Iterator[str]:
    cv = suite.startswith("cv")
    concave = any({"mcp", "scad"} & set(name.split()) for name in names)
    kinds = ("grpreg", "skglm") if concave else ("glmnet", "scikit", "adelie", "pybiglasso")
    peers = [peer.name for peer in bench.peers if peer.name.startswith("glmnet" if cv else kinds)]
    bench = replace(bench, peers=[peer for peer in bench.peers if peer.name in peers])
    yield f"\n### {RACES[suite][0]}\n\n{tables.race_header(peers)}"
    for name in names:
        done.append(race(workloads.load(name), bench, cv=cv))
        yield tables.race_row(done[-1], peers)
        for contender, entry in {"survsel": done[-1].ours, **done[-1].peers}.items():
            if entry.failure:
                print(f"{name}, {contender}: {entry.failure}", file=sys.stderr)
    yield tables.race_summary(done)


def run_suites(options: argparse.Namespace, bench: Bench) -> Iterator[str]:
    yield machine()
    charted = False
    for suite in options.suites:
        began = time.monotonic()
        if suite in RACES:
            races: list[Race] = []
            yield from run_races(suite, options.workload or RACES[suite][1], bench, races)
            if options.out and not charted:
                tables.chart(races, options.out / "chart.png")
                charted = True
        elif suite in FEATURES:
            yield from FEATURES[suite](options.cohort_seed)
        elif suite in COMMANDS:
            yield from COMMANDS[suite](options.cohort_seed, options.baseline)
        else:
            yield from OTHERS[suite](bench)
        print(f"({suite} took {time.monotonic() - began:.0f} s)", file=sys.stderr)


def main() -> None:
    options = parse()
    with ExitStack() as stack:
        peers = []
        for words in peer_commands(options):
            peers.append(Peer(words))
            stack.callback(peers[-1].close)
        outputs = [sys.stdout]
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)
            outputs.append(
                stack.enter_context(open(options.out / "results.md", "w", encoding="utf-8"))
            )
        for line in run_suites(options, Bench(peers, options.budget, options.limit)):
            for output in outputs:
                print(line, file=output, flush=True)


if __name__ == "__main__":
    main()
