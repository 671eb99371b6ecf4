import numpy as np
import pytest

from survsel.analysis import resampling
from tests.analysis.frames import cohort_of, simulate, split_follow_up


@pytest.fixture(scope="module")
def single():
    return cohort_of(simulate())


@pytest.fixture(scope="module")
def double():
    return cohort_of(split_follow_up(simulate()), start="start", id="patient")


def parted(clusters, labels):
    """How many patients have rows under more than one label."""
    return len(set(zip(clusters, labels, strict=True))) - len(set(clusters))


@pytest.mark.parametrize("count", [2, 10])
def test_folds_share_the_events_evenly(single, count):
    for ids in resampling.folds(single, count, (0, 1), repeats=3):
        assert np.ptp(np.bincount(ids, single.event, minlength=count)) <= 1


def test_a_patients_rows_stay_together_in_every_kind_of_split(double):
    assert parted(double.clusters, resampling.folds(double, 10, (0, 1))[0]) == 0
    assert parted(double.clusters, resampling.holdout(double, 0.3, (0, 1))) == 0
    copies = np.bincount(resampling.bootstrap_rows(double, (0, 1)), minlength=double.n)
    assert copies.max() > 1
    assert parted(double.clusters, copies) == 0


def test_a_bootstraps_copies_share_a_fold(single):
    rows = resampling.bootstrap_rows(single, (0, 1))
    sample = resampling.with_copies(single, rows)
    assert (sample.n, sample.events) == (single.n, single.events)
    assert len(set(rows)) < 0.75 * single.n
    assert parted(rows, resampling.folds(sample, 10, (0, 2))[0]) == 0


def test_a_holdout_takes_its_fraction_of_the_events_and_of_the_rest(single):
    held = resampling.holdout(single, 0.3, (0, 1))
    assert held[single.event].sum() == round(0.3 * single.events)
    assert held[~single.event].sum() == round(0.3 * (single.n - single.events))


def test_seeds_that_differ_anywhere_give_different_streams():
    seeds = [(0,), (0, 0), (0, 0, 0), (1,), (0, 1), (1, 0), (0, 1, 0)]
    assert len({resampling.generator(seed).random() for seed in seeds}) == len(seeds)
    assert resampling.generator((3, 1)).random() == resampling.generator((3, 1)).random()
