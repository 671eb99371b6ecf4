from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from survsel.stats.refit import refit_table, univariable_table
from survsel.stats.stepwise import FullModel, backward_aic, fit_unpenalized
from tests.stats.reference.cohort import DATA, NAMES, OUTCOMES, VARIABLES, R, X, named


@pytest.mark.parametrize("case", R["fits"])
def test_the_refit_equals_coxph_glm_and_lm(case):
    table = refit_table(named(X, NAMES, VARIABLES), OUTCOMES[case])
    assert [e.estimate for e in table.effects] == pytest.approx(R["fits"][case]["coef"], abs=1e-7)
    assert [e.reference for e in table.effects[-3:]] == [None, "grade=b", "grade=b"]
    assert table.robust == (case in ("weighted", "clustered", "fine_gray", "poisson"))
    if not table.robust:
        assert [e.se for e in table.effects] == pytest.approx(R["fits"][case]["se"], rel=1e-6)


def test_intervals_and_the_joint_test_equal_statsmodels():
    fit = sm.OLS(DATA["gaussian"], sm.add_constant(np.delete(X, 6, axis=1))).fit()
    table = refit_table(named(X, NAMES, VARIABLES), OUTCOMES["gaussian"])
    assert np.array([(e.low, e.high) for e in table.effects]) == pytest.approx(fit.conf_int()[1:])
    assert [e.p_value for e in table.effects] == pytest.approx(fit.pvalues[1:])
    assert table.p_values["grade"] == pytest.approx(float(fit.f_test(np.eye(8)[6:]).pvalue))
    refit = fit_unpenalized(named(X, VARIABLES), OUTCOMES["gaussian"])
    assert X @ refit.coef + refit.intercept == pytest.approx(fit.fittedvalues)


def test_a_univariable_odds_ratio_is_the_two_by_two_tables():
    cells = np.bincount(2 * DATA["drug"] + DATA["binomial"])
    effect = univariable_table(named(X, NAMES, VARIABLES), OUTCOMES["binomial"]).effects[2]
    assert np.exp(effect.estimate) == pytest.approx(cells[0] * cells[3] / cells[1] / cells[2])
    assert effect.se == pytest.approx(np.sqrt((1 / cells).sum()))


@pytest.mark.parametrize("case", ["breslow", "binomial", "poisson"])
def test_a_separating_column_is_named_and_the_others_keep_their_limit(case):
    outcome = OUTCOMES[case]
    spared = np.zeros(160, dtype=bool)
    spared[np.flatnonzero(DATA["event" if case == "breslow" else case] == 0)[:4]] = True
    wide, names = np.column_stack([X[:, :3], spared]), [*NAMES[:3], "rare"]
    table = refit_table(named(wide, names), outcome)
    assert table.effects[3].estimate is table.p_values["rare"] is None
    assert "'rare'" in table.notes[0]
    assert fit_unpenalized(named(wide, names), outcome).diverged == ("rare",)
    rest = refit_table(named(X[~spared, :3], names[:3]), outcome.take(~spared))
    for ours, limit in zip(table.effects, rest.effects, strict=False):
        assert (ours.estimate, ours.se) == pytest.approx((limit.estimate, limit.se), rel=1e-5)


def test_duplicate_constant_and_stratum_columns_get_no_estimate():
    extra = np.column_stack([X, 3 * X[:, 0], np.full(160, 0.1), DATA["centre"] == "east"])
    more = ["again", "flat", "east"]
    table = refit_table(named(extra, NAMES + more, VARIABLES + more), OUTCOMES["late_strata"])
    estimates = [e.estimate for e in table.effects]
    assert estimates[:7] == pytest.approx(R["fits"]["late_strata"]["coef"], abs=1e-7)
    assert estimates[7:] == [None] * 3
    assert "'again', 'flat' and 'east'" in table.notes[0]


@pytest.mark.parametrize("case", ["weighted", "gaussian", "poisson"])
def test_units_of_columns_and_weights_do_not_change_p_values(case):
    outcome = replace(OUTCOMES[case], weights=DATA["w"])
    rescaled = X * [1e-8, 1e8, 1, 1, 1, 1, 1, 1] + [0, 0, 0, 1e6, 0, 0, 0, 0]
    other = refit_table(
        named(rescaled, NAMES, VARIABLES), replace(outcome, weights=1e4 * DATA["w"])
    )
    expected = refit_table(named(X, NAMES, VARIABLES), outcome).p_values
    assert other.p_values == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("case", ["breslow", "binomial"])
def test_a_model_without_columns_can_be_fitted(case):
    assert refit_table(named(X[:, :0], []), OUTCOMES[case]).effects == ()
    assert backward_aic(FullModel(named(X[:, 3:4], ["noise1"]), OUTCOMES[case])).variables == ()
