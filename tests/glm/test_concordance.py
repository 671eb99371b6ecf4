import numpy as np
import pytest

from survsel import Surv
from survsel.glm.concordance import auc, concordance


def test_auc_counts_a_tie_as_half():
    # The case at 2 beats one control and ties the other; the case at 3 beats both.
    assert auc([0, 0, 1, 1], [1, 2, 2, 3]) == (1 + 0.5 + 2) / 4


def test_there_is_no_concordance_without_a_comparable_pair():
    assert np.isnan(concordance(Surv([1, 2, 2], [0, 1, 1]), [1, 2, 3]))


@pytest.mark.parametrize("seed", range(12))
def test_the_tree_equals_counting_all_pairs(seed):
    rng = np.random.default_rng(seed)
    n = 70
    time, event = rng.integers(1, 12, n), rng.random(n) < 0.6
    start = np.floor(time * rng.random(n)) if seed % 3 == 1 else None
    competing = ~event & (rng.random(n) < 0.5) if seed % 3 == 2 else None
    risk, strata = rng.integers(9, size=n), rng.integers(1 + seed % 4, size=n)
    weights, event_weights = rng.exponential(size=(2, n))

    outlives = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    if competing is not None:
        outlives |= competing
    if start is not None:
        outlives &= start < time[:, None]
    pairs = (
        outlives * (strata == strata[:, None]) * np.outer(weights * event_weights * event, weights)
    )
    expected = (pairs * (np.sign(risk[:, None] - risk) + 1) / 2).sum() / pairs.sum()

    y = Surv(time, event, start=start, competing=competing)
    found = concordance(y, [risk, -risk], weights, strata, event_weights=event_weights)
    assert found == pytest.approx([expected, 1 - expected])
