"""The matrix-free model works in float32, and none of that may show in a result."""

import numpy as np
import pytest
from scipy import sparse

from survsel import Surv, cross_validate, fit_path
from survsel.glm.solver import run
from tests.glm.cases import FAMILIES, simulate

pytestmark = pytest.mark.filterwarnings("error")
SHORT = {"n_lambdas": 8, "lambda_min_ratio": 0.02}


@pytest.fixture
def same_matrix_free(monkeypatch):
    """Check that a path is the same with no Hessian to fall back on."""

    def check(X, y, family, **options):
        stored = fit_path(X, y, family, tol=1e-9, **SHORT, **options)
        monkeypatch.setattr(run, "MAX_STORED", 4)
        free = fit_path(X, y, family, tol=1e-9, **SHORT, **options)
        assert free.df.max() > 10
        np.testing.assert_allclose(free.coef, stored.coef, atol=1e-7 * abs(stored.coef).max())

    return check


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("groups", [None, np.arange(30) // 3])
def test_a_tolerance_beyond_float32_is_reached(family, groups, same_matrix_free):
    same_matrix_free(*simulate(family, 150, 30), family, groups=groups)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_an_outcome_may_lie_beyond_the_range_of_float32(scale, same_matrix_free):
    X, y = simulate("gaussian", 50, 30)
    same_matrix_free(X, y * scale, "gaussian")


def test_a_sparse_matrix_may_hold_a_column_with_a_large_mean(monkeypatch):
    X, y = simulate("binomial", 200, 30)
    X[:, 2:] *= X[:, 2:] > 1
    centred = fit_path(X, y, "binomial", **SHORT)
    monkeypatch.setattr(run, "MAX_STORED", 4)
    X[:, :2] += 1e7
    shifted = fit_path(sparse.csc_array(X), y, "binomial", **SHORT)
    assert shifted.df.max() > 10
    np.testing.assert_allclose(shifted.coef, centred.coef, atol=1e-3)


def test_cox_rows_are_coupled_under_ties_strata_late_entry_and_zero_weights(same_matrix_free):
    X, y = simulate("cox", 200, 30)
    rng = np.random.default_rng(0)
    stop = np.ceil(10 * y.time)
    same_matrix_free(
        sparse.csc_array(X * (X > 1)),
        Surv(stop, y.event, start=stop * rng.uniform(0, 0.5, 200)),
        "cox",
        ties="efron",
        strata=np.arange(200) % 2,
        weights=rng.integers(3, size=200),
    )


def test_a_path_that_waits_holds_no_packed_columns(monkeypatch):
    monkeypatch.setattr(run, "MAX_STORED", 4)
    held, advance = [], run.Solver.advance

    def watched(solver, *arguments):
        certified = advance(solver, *arguments)
        held.append(0 if solver.model.stored else solver.model.packed.starts.max())
        return certified

    monkeypatch.setattr(run.Solver, "advance", watched)
    cross_validate(*simulate("binomial", 150, 300), "binomial", folds=3, stop_early=True)
    assert len(held) > 4
    assert not any(held)
