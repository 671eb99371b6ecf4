"""Hessians that are rounded or borrowed change the steps, and not where they end."""

import numpy as np
import pytest

from survsel import cross_validate, fit_path
from survsel.glm.path_fit import PathFit
from survsel.glm.problem import Problem
from survsel.glm.solver.loan import NO_LOAN
from tests.glm.cases import FAMILIES, certified, simulate

pytestmark = pytest.mark.filterwarnings("error")


def solved(X, y, family, loan=NO_LOAN, **options):
    problem = Problem(X, y, family, **options)
    fit = PathFit(problem, problem.family, None, loan)
    fit.advance()
    return fit


@pytest.mark.parametrize(("n", "p"), [(150, 70), (700, 300), (1301, 90)])
def test_a_rounded_hessian_has_six_digits(n, p):
    X, y = simulate("gaussian", n, p)
    model = solved(X + 1e6, y, "gaussian", lambdas=[1e-3])._solver.model
    used = model.status["n_slots"]
    assert model.status["rough"]
    Z = np.column_stack([(X - X.mean(axis=0)) / X.std(axis=0), np.ones(n)])[:, model.columns[:used]]
    np.testing.assert_allclose(model.hessian[:used, :used], Z.T @ Z / n, atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_duplicate_columns_still_share_their_effect_evenly(family):
    X, y = simulate(family, 150, 70)
    X[:, 69] = X[:, 0]
    coef = certified(X, y, family, lambdas=[0.004]).coef[0]
    assert coef[0] == pytest.approx(coef[69], rel=1e-3)
    assert coef[0] > 0.1


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_float32_neither_overflows_nor_underflows_on_extreme_rates(unit):
    X, y = simulate("poisson", 200, 60)
    plain = fit_path(X, y, "poisson", lambdas=[0.02])
    scaled = fit_path(X, unit * y, "poisson", lambdas=[0.02 * unit])
    np.testing.assert_allclose(scaled.coef, plain.coef, atol=2e-5)


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_folds_that_borrow_a_hessian_score_as_those_that_do_not(family):
    X, y = simulate(family, 4000, 30)
    folds = np.arange(4000) // 400
    loan = solved(X, y, family).lend(100)
    assert loan.start > 0
    status = solved(X[400:], y[400:], family, loan)._solver.model.status
    assert status["may_round"] and not status["may_borrow"]  # It has taken the loan.
    X[:, 29] = np.arange(4000) < 3  # constant in the first fold's training rows
    borrowing = cross_validate(X, y, family, folds=folds)
    exact = cross_validate(X, y, family, folds=folds, tol=1e-9)  # too tight to borrow
    # A gradient that is off by tol × λ moves the score by less than that.
    assert (abs(borrowing.mean - exact.mean) < 1e-4 * exact.path.lambdas).all()


def test_a_column_for_every_level_does_not_rule_out_a_rounded_hessian():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(3)[rng.choice(3, 900, p=[0.5, 0.3, 0.2])] for _ in range(20)])
    y = X @ rng.normal(size=60) + rng.logistic(size=900) > 0
    certified(X, y, "binomial")
    assert solved(X, y, "binomial")._solver.model.status["may_round"]


def test_a_wrong_loan_is_given_up():
    X, y = simulate("binomial", 4000, 30)
    loan = solved(X, y, "binomial").lend(100)
    fit = solved(
        X, y, "binomial", loan._replace(hessian=np.eye(31, dtype=np.float32) / 50, start=1.0)
    )
    assert not fit._solver.model.status["borrowed"]
    np.testing.assert_allclose(fit.path().coef, fit_path(X, y, "binomial").coef, atol=1e-4)
