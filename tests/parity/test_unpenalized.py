"""At λ = 0, and where glmnet itself is wrong, the references are unpenalized fitters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose

from survsel.glm.path import fit_path
from tests.parity.cases import COXPH, GLMNET, answers, extras, real

R = answers("r")


def unpenalized(case):
    return fit_path(case.X, case.y, case.family, lambdas=[0], tol=1e-9, **case.options)


def assert_same_per_sd(case, ours, theirs):
    assert_allclose((ours - theirs) * case.X.std(axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("name", COXPH)
def test_cox_and_fine_gray_are_survivals(name):
    assert_same_per_sd(COXPH[name], unpenalized(COXPH[name]).coef[0], R[name]["coef"])


def test_fine_gray_is_cmprsks():
    name = "coxph-fine-gray-untied-breslow"
    assert_same_per_sd(COXPH[name], unpenalized(COXPH[name]).coef[0], R[name]["cmprsk"])


def test_a_large_mean_does_not_change_a_cox_path_as_it_does_glmnets():
    case, r = GLMNET["cox-simulated-lasso"], R["cox-simulated-lasso"]  # R was given centred columns
    path = fit_path(case.X + 140, case.y, "cox", lambdas=r["lambdas"][r["points"]], tol=1e-9)
    assert_same_per_sd(case, path.coef, r["coef"])


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_glms_are_statsmodels(family):
    case = real(family)
    weights, offset = extras(case)["weights"], extras(case)["offset"]
    model = sm.GLM(
        case.y,
        sm.add_constant(case.X),
        getattr(sm.families, family.capitalize())(),
        var_weights=weights,
        offset=offset,
    ).fit(tol=1e-13)
    path = unpenalized(case.but(weights=weights, offset=offset))
    assert_same_per_sd(case, path.coef[0], model.params[1:])
    assert path.intercept[0] == pytest.approx(model.params[0], abs=1e-6)


def test_efron_cox_is_lifelines():
    case = real("cox")
    strata = np.arange(len(case.X)) % 2
    table = pd.DataFrame(case.X).assign(time=case.y.time, event=case.y.event, stratum=strata)
    precise = {"precision": 1e-12, "r_precision": 1e-16}
    model = CoxPHFitter().fit(table, "time", "event", strata="stratum", fit_options=precise)
    path = unpenalized(case.but(ties="efron", strata=strata))
    assert_same_per_sd(case, path.coef[0], model.params_.to_numpy())
