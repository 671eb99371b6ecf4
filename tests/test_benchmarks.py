"""That the benchmarks are fair; nothing here depends on a time."""

import json
import sys

import pytest

from benchmarks import command, features, tables
from benchmarks.peers import Entry, Peer
from benchmarks.race import Bench, Race, race
from benchmarks.workloads import load
from survsel.glm.path import fit_path


@pytest.mark.parametrize(
    "name",
    [
        "cox pbc efron weights strata",
        "cox 300x20 start-stop groups frame",
        "binomial 2000x200 sparse",
        "gaussian ISLR/Hitters enet fortran",
        "poisson 200x30 binary float32",
    ],
)
def test_the_shared_grid_starts_at_lambda_max(name):
    work = load(name)
    path = fit_path(work.X, work.y, work.family, n_lambdas=2, **work.options)
    assert work.lambdas[0] == pytest.approx(path.lambdas[0], rel=1e-5)


def test_a_peer_solves_the_same_problem_and_is_refereed():
    pytest.importorskip("sksurv")
    peer = Peer([sys.executable, "-m", "benchmarks.peer", "scikit-survival"])
    try:
        plain, efron = (race(load(n), Bench([peer], 0, 600)) for n in ("cox pbc", "cox pbc efron"))
    finally:
        peer.close()
    assert plain.ours.kkt <= 1e-4 < plain.peers[peer.name].kkt < 0.01
    assert efron.peers == {peer.name: Entry()}


def test_a_feature_does_the_same_work_as_a_call_and_as_a_command(tmp_path):
    make, _ = features.FEATURES["Interactions"]
    job = make(features.Input(tmp_path, seed=1, rows=150, columns=4))
    command.wall_time([*job.arguments, "--out", "report"], tmp_path)
    written = json.loads((tmp_path / "report" / "result.json").read_text(encoding="utf-8"))
    assert written["coefficients"] == job.call().to_dict()["coefficients"] != {}


def test_the_command_is_that_of_the_checkout_named(tmp_path):
    (package := tmp_path / "old" / "survsel").mkdir(parents=True)
    (package / "__init__.py").write_text("raise SystemExit('the baseline ran')")
    with pytest.raises(RuntimeError, match="the baseline ran"):
        command.wall_time(["--help"], tmp_path, package.parent)


def test_the_speedup_is_over_the_fastest_peer_that_got_half_way(tmp_path):
    peers = {
        "gave up": Entry(0.1, 0.5, 4),
        "loose": Entry(3.0, 2.0, 74),
        "slow": Entry(60, timed_out=True),
        "lacking": Entry(),
    }
    result = Race("cox toy", (1000, 5), Entry(1.5, 9e-5, 100), peers)
    assert tables.race_row(result, list(peers)) == (
        "| cox toy | 1,000 × 5 | 1.5 s (9e-5) | 100 ms (5e-1, 4 λ) | 3 s (2, 74 λ) | over 60 s"
        " | – | **2.0×** |"
    )
    tables.chart([result], tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
