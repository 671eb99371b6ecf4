"""A borrowed Hessian changes the steps, and not where they end."""

import numpy as np
import pytest

from survsel import cross_validate, fit_path
from survsel.glm.path_fit import PathFit
from survsel.glm.problem import Problem
from survsel.glm.solver.loan import NO_LOAN
from tests.glm.cases import simulate

pytestmark = pytest.mark.filterwarnings("error")


def solved(X, y, family, loan=NO_LOAN, **options):
    problem = Problem(X, y, family, **options)
    fit = PathFit(problem, problem.family, None, loan)
    fit.advance()
    return fit


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_duplicate_columns_share_their_effect_evenly_under_a_loan(family):
    X, y = simulate(family, 4000, 30)
    X[:, 29] = X[:, 0]
    coef = solved(X[400:], y[400:], family, solved(X, y, family).lend(100)).path().coef[-1]
    assert coef[0] == pytest.approx(coef[29], rel=1e-3)
    assert coef[0] > 0.1


def test_nothing_is_lent_that_float32_cannot_hold():
    X, y = simulate("poisson", 4000, 30)
    assert solved(X, 1e40 * y, "poisson").lend(100) is NO_LOAN


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_folds_that_borrow_a_hessian_score_as_those_that_do_not(family):
    X, y = simulate(family, 4000, 30)
    folds = np.arange(4000) // 400
    loan = solved(X, y, family).lend(100)
    assert loan.start > 0
    for start, waiting in ((loan.start, False), (0.0, True)):
        fold = solved(X[400:], y[400:], family, loan._replace(start=start))
        assert fold._solver.model.status["may_borrow"] == waiting
    X[:, 29] = np.arange(4000) < 3  # constant in the first fold's training rows
    borrowing = cross_validate(X, y, family, folds=folds)
    exact = cross_validate(X, y, family, folds=folds, tol=1e-9)  # too tight to borrow
    # A gradient that is off by tol × λ moves the score by less than that.
    assert (abs(borrowing.mean - exact.mean) < 1e-4 * exact.path.lambdas).all()


def test_a_wrong_loan_is_given_up():
    X, y = simulate("binomial", 4000, 30)
    loan = solved(X, y, "binomial").lend(100)
    fit = solved(
        X, y, "binomial", loan._replace(hessian=np.eye(31, dtype=np.float32) / 50, start=1.0)
    )
    assert not fit._solver.model.status["borrowed"]
    np.testing.assert_allclose(fit.path().coef, fit_path(X, y, "binomial").coef, atol=1e-4)
