"""A quick version of the simulation study: six cohorts a scenario, with fewer resamples.

Figures are pooled over scenarios, and each limit is the full study's goal widened by about two
Monte Carlo standard errors.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from studies.simulation.scenarios import SCENARIOS
from studies.simulation.study import RESULTS, run_cohort, table


@pytest.fixture(scope="module")
def rows():
    fewer = {"pairs": 10, "repeats": 1, "validation_repeats": 1}
    return pd.DataFrame(run_cohort(name, seed, **fewer) for name in SCENARIOS for seed in range(6))


def test_validation_finds_nothing_in_noise(rows):
    assert rows.query("scenario == 'noise'").validated.mean() == pytest.approx(0.5, abs=0.05)


def test_validated_c_and_auc_are_near_the_truth_and_apparent_ones_are_not(rows):
    ranked = rows.query("scenario in ['founding', 'cox', 'logistic']")
    assert abs((ranked.validated - ranked.truth).mean()) < 0.035
    assert (ranked.apparent - ranked.validated).mean() > 0.02
    assert ranked.truth.between(ranked.low, ranked.high).mean() >= 0.8


def test_stability_drops_most_noise_and_keeps_real_effects(rows):
    assert rows.noise_stable.mean() <= 1.3
    assert rows.noise_stable.sum() < 0.25 * rows.noise_selected.sum()
    large = rows.query("scenario in ['cox', 'logistic']")
    assert large.real_selected_stable.sum() >= 0.8 * large.real_selected.sum()


def test_p_values_and_intervals_hold(rows):
    methods = rows.groupby("scenario").method.agg(set)
    assert methods["founding"] == methods["strong"] == methods["noise"] == {"split-sample"}
    assert (rows.noise_significant > 0).mean() <= 0.14
    assert rows.real_significant.sum() > len(rows)
    assert 0.92 <= rows.covered.sum() / rows.intervals.sum() <= 0.99
    assert rows.failed_resamples.sum() == 0


def test_the_founding_shape_has_sixty_events_ties_and_gaps():
    frame = SCENARIOS["founding"].draw(15_000, np.random.default_rng(0))
    candidates = frame.drop(columns=["days", "died"])
    assert 150 * frame.died.mean() == pytest.approx(60, abs=2)
    assert ((candidates.nunique() == 2).sum(), candidates.shape[1]) == (43, 48)
    assert frame.days.nunique() == 28
    assert candidates.isna().any().sum() == 16


def test_the_manual_shows_the_recorded_results():
    page = Path(__file__).parents[2] / "docs" / "simulation.md"
    assert table(pd.read_csv(RESULTS)) in page.read_text(encoding="utf-8")
