"""Each way of storing the quadratic model, and the changes from one to another."""

import numpy as np
import pytest
from scipy import sparse

from survsel.glm.solver import run
from tests.glm.cases import FAMILIES, certified, simulate

pytestmark = pytest.mark.filterwarnings("error")
every_family = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture
def stored(monkeypatch):
    """For each model that takes over from the first, whether it stores its Hessian."""
    modes, make = [], run.new_quadratic

    def watched(*arguments, **keywords):
        model = make(*arguments, **keywords)
        modes.append(model.stored)
        return model

    monkeypatch.setattr(run, "new_quadratic", watched)
    return modes


@every_family
def test_a_model_too_large_to_store_is_certified_matrix_free(family, stored, monkeypatch):
    monkeypatch.setattr(run, "MAX_STORED", 8)
    path = certified(*simulate(family, 300, 40), family, l1_ratio=0.5, upper=0.5)
    assert path.df.max() > 30
    assert set(stored) == {False}


@every_family
@pytest.mark.parametrize("groups", [None, np.arange(400) // 4])
def test_many_sparse_columns_are_certified_matrix_free(family, groups, stored):
    X, y = simulate(family, 2000, 400, correlation=0)
    X = sparse.csc_array(X * (X > 1.5))
    path = certified(X, y, family, lambdas=np.geomspace(0.1, 0.003, 12), groups=groups)
    assert path.df.max() > 256
    assert set(stored) == {False}


@every_family
def test_more_columns_in_groups_than_rows_are_certified_matrix_free(family, stored):
    X, y = simulate(family, 300, 1500, correlation=0)
    lambdas = np.geomspace(0.1, 0.005, 12)
    assert certified(X, y, family, lambdas=lambdas, groups=np.arange(1500) // 15).df.max() > 512
    assert False in stored


def test_a_matrix_free_model_that_stalls_gives_way_to_a_stored_one(stored):
    X, y = simulate("binomial", 60, 270, correlation=0.98)
    certified(
        sparse.csc_array(X), y, "binomial", lambdas=np.geomspace(0.1, 1e-4, 6), l1_ratio=0.001
    )
    assert stored[-2:] == [False, True]


def test_a_hessian_keeps_its_values_when_it_is_given_more_room(stored):
    X, y = simulate("gaussian", 30, 900, correlation=0)
    assert certified(X, y, "gaussian", l1_ratio=0.01).df.max() > 300
    assert len(stored) > 1
    assert all(stored)


def test_a_wide_cox_model_near_saturation_stays_matrix_free(stored, monkeypatch):
    monkeypatch.setattr(run, "_GROUPED_STORED", 100)
    X, y = simulate("cox", 100, 1000, correlation=0)
    path = certified(X, y, "cox", lambdas=np.geomspace(0.2, 0.002, 20), groups=np.arange(1000) // 5)
    assert path.df.max() > 200
    assert set(stored) == {False}
