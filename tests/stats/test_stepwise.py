import numpy as np
import pytest

from survsel.errors import NotEstimable
from survsel.outcomes import make_outcome
from survsel.stats.likelihood import Likelihood
from survsel.stats.stepwise import FullModel, backward_aic, fit_unpenalized
from tests.stats.reference.cohort import OUTCOMES, VARIABLES, R, X, draw, named

FAMILIES = ["cox", "binomial", "gaussian", "poisson"]


@pytest.mark.parametrize("case", R["step"])
def test_backward_elimination_keeps_what_rs_step_keeps(case):
    full = FullModel(named(X, VARIABLES), OUTCOMES[case])
    assert list(backward_aic(full).variables) == R["step"][case]


def test_backward_elimination_keeps_what_it_is_told_to():
    full = FullModel(named(X, VARIABLES), OUTCOMES["efron"])
    assert "noise1" in backward_aic(full, ["noise1"]).variables


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(3))
def test_skipping_hopeless_refits_does_not_change_the_elimination(family, seed):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(120, 12)) + 0.7 * rng.normal(size=(120, 1))
    X = np.column_stack([latent[:, :3], np.exp(latent[:, 3] / 2), latent[:, 4:] > 1.3 + 0.5 * seed])
    outcome, kept = draw(family, 0.5 * X[:, 0] + 0.7 * X[:, 5] - 0.5, rng), list(range(12))

    def aic(columns):
        fit = Likelihood(named(X[:, columns], [str(j) for j in columns]), outcome).fit()
        misfit = 120 * np.log(2 * fit.loss / 120) if outcome.linear else 2 * fit.loss
        return misfit + 2 * len(fit.beta)

    while kept and aic(best := min(([k for k in kept if k != j] for j in kept), key=aic)) < aic(
        kept
    ):
        kept = best
    columns = named(X, [str(j) for j in range(12)])
    found = backward_aic(FullModel(columns, outcome))
    assert found.variables == tuple(map(str, kept))
    assert found.aic == pytest.approx(aic(kept))


def test_complete_separation_and_too_many_columns_are_refused():
    with pytest.raises(NotEstimable, match="separate"):
        fit_unpenalized(
            named(X, VARIABLES), make_outcome("binomial", (X[:, 0] + 9 * X[:, 1] > 70) * 1.0)
        )
    with pytest.raises(NotEstimable, match=r"200 coefficients .* from 160 patients"):
        FullModel(named(np.eye(160, 200), [str(j) for j in range(200)]), OUTCOMES["gaussian"])
