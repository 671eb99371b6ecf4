"""Paths and cross-validation against converged R glmnet 5.0."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survsel.compare.optimality import column_sd, kkt_violation
from survsel.glm.cv import cross_validate
from tests.parity.cases import GLMNET, answers

R = answers("r")
RELAXED = [name for name, case in GLMNET.items() if case.options.get("relax")]


@cache
def fitted(name):
    case = GLMNET[name]
    return cross_validate(
        case.X, case.y, case.family, folds=case.folds, tol=1e-9, **case.options, **case.scoring
    )


def violation(case, lambdas, intercept, coef):
    grid = {"lambdas", "n_lambdas", "lambda_min_ratio", "relax"}
    options = {key: value for key, value in case.options.items() if key not in grid}
    return kkt_violation(case.X, case.y, case.family, lambdas, intercept, coef, **options)


@pytest.mark.parametrize("name", GLMNET)
def test_grid_and_early_stop_are_glmnets(name):
    assert_allclose(fitted(name).path.lambdas, R[name]["lambdas"], rtol=1e-6)


@pytest.mark.parametrize("name", GLMNET)
def test_coefficients_are_glmnets(name):
    case, r, path = GLMNET[name], R[name], fitted(name).path
    points = r["points"]
    error = (path.coef[points] - r["coef"]) * column_sd(case.X)
    assert np.abs(error).max() <= 1e-6
    assert ((path.coef[points] != 0) == (r["coef"] != 0)).all()
    if case.family != "cox":
        shift = path.intercept[points] - r["intercept"]
        assert_allclose(shift + (path.coef[points] - r["coef"]) @ case.X.mean(axis=0), 0, atol=1e-6)
    assert_allclose(path.deviance_ratio[points], r["deviance_ratio"], atol=1e-6)
    assert path.null_deviance == pytest.approx(r["null_deviance"], rel=1e-8)


@pytest.mark.parametrize("name", GLMNET)
def test_referee_confirms_the_certificate(name):
    path = fitted(name).path
    assert violation(GLMNET[name], path.lambdas, path.intercept, path.coef).max() <= 1.1e-9


@pytest.mark.parametrize("name", [name for name in GLMNET if name not in RELAXED])
def test_cross_validation_is_cv_glmnets(name):
    cv, r = fitted(name), R[name]
    if "ridge" in name:  # at given λs; record.R says why
        case = GLMNET[name]
        options = case.options | {"lambdas": r["lambdas"], "folds": case.folds, "tol": 1e-9}
        cv = cross_validate(case.X, case.y, case.family, **options)
    assert_allclose(cv.mean, r["mean"], rtol=1e-6)
    assert_allclose(cv.se, r["se"], rtol=1e-5)
    assert_allclose([cv.lambda_min, cv.lambda_1se], r["chosen"], rtol=1e-6)


@pytest.mark.parametrize("name", RELAXED)
def test_relaxed_refits_and_their_tuning_are_glmnets(name):
    cv, r = fitted(name), R[name]
    refit = cv.path.relaxed.coef[r["points"]]
    assert_allclose((refit - r["refit"]) * column_sd(GLMNET[name].X), 0, atol=1e-6)
    assert_allclose([cv.lambda_min, cv.lambda_1se], r["chosen"], rtol=1e-6)
    assert [cv.gamma_min, cv.gamma_1se] == list(r["gamma"])


@pytest.mark.parametrize("name", GLMNET)
def test_referee_accepts_rs_answer_and_rejects_a_nudged_one(name):
    case, r = GLMNET[name], R[name]
    lambdas = r["lambdas"][r["points"]]
    assert (violation(case, lambdas, r["intercept"], r["coef"]) * lambdas).max() < 1e-8
    assert (violation(case, lambdas, r["intercept"], r["coef"] * 0.99) * lambdas).max() > 1e-4
