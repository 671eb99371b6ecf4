import numpy as np
import pytest

from survsel import Surv
from survsel.glm.families import make_family
from tests.glm.cases import cox_by_definition

TIED = Surv([5, 2, 2], [0, 1, 1])


def test_efron_shrinks_the_risk_set_between_tied_deaths():
    # Two of three equal risks die together: denominators 3 then 2, against 2 then 1 if saturated.
    efron = make_family("cox", TIED, ties="efron")
    assert 6 * efron.loss(np.zeros(3)) == pytest.approx(2 * np.log(3 * 2 / (2 * 1)))
    assert efron.baseline(np.zeros(3))[None][1] == pytest.approx([1 / 3 + 1 / 2])


def test_breslow_uses_the_whole_risk_set_for_both():
    breslow = make_family("cox", TIED)
    assert 6 * breslow.loss(np.zeros(3)) == pytest.approx(2 * np.log(3 * 3 / (2 * 2)))
    assert breslow.baseline(np.zeros(3))[None][1] == pytest.approx([2 / 3])


def test_fine_gray_keeps_a_competing_event_at_risk_by_its_chance_of_being_uncensored():
    # Competing at 1; one of the three who remain is censored at 2; at 3 the risk set is 2 + 2/3.
    y = Surv([1, 2, 3, 4], [0, 0, 1, 0], competing=[1, 0, 0, 0])
    times, hazard = make_family("cox", y).baseline(np.zeros(4))[None]
    assert (times, hazard) == ([3], pytest.approx([1 / (2 + 2 / 3)]))


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize(
    ("late_entry", "span"), [(False, 1), (False, 200), (False, 20_000), (True, 1), (True, 900)]
)
@pytest.mark.parametrize("seed", range(4))
def test_running_sums_equal_the_definition_however_far_eta_spans(ties, late_entry, span, seed):
    rng = np.random.default_rng(seed)
    n = 60
    time = rng.integers(1, 25, n).astype(float)
    y = Surv(
        time, rng.random(n) < 0.7, start=np.floor(time * rng.random(n)) if late_entry else None
    )
    weights, strata = rng.exponential(size=n) * (rng.random(n) < 0.9), rng.integers(2, size=n)
    # Half the cases are a good model's: risk falls with time, so late risk sets are tiny.
    eta = span * (rng.random(n) if seed % 2 else 1 - time / 25) + rng.normal(size=n)
    family = make_family("cox", y, weights, ties, strata)
    expected, gradient = cox_by_definition(y, eta, weights, ties, strata)
    at_zero = cox_by_definition(y, np.zeros(n), weights, ties, strata)[0]
    assert family.loss(eta) - family.loss(np.zeros(n)) == pytest.approx(expected - at_zero)
    np.testing.assert_allclose(family.gradient(eta), gradient, atol=1e-11)
