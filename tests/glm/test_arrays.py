"""Containers and memory layouts that must not change, or silently spoil, a fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from survsel import InputError, Surv, cross_validate, fit_path
from tests.glm.cases import simulate


def test_a_sparse_matrix_over_strided_values_fits_as_its_copy_does():
    X, y = simulate("gaussian", 100)
    plain = sparse.csc_array(X)
    values = np.column_stack([plain.data, -plain.data])[:, 0]
    strided = sparse.csc_array((values, plain.indices, plain.indptr), shape=X.shape)
    np.testing.assert_array_equal(fit_path(strided, y).coef, fit_path(plain, y).coef)


def test_names_may_be_an_index():
    X, y = simulate("gaussian", 100)
    names = pd.Index([f"x{j}" for j in range(X.shape[1])])
    assert not fit_path(X, y, names=names, exclude=["x0"]).coef[:, 0].any()


def test_dates_are_not_read_as_nanoseconds():
    dates = pd.Series(pd.to_datetime(["2020-01-01", None, "2020-03-01"]))
    with pytest.raises(InputError, match="'seen' of X holds dates"):
        fit_path(pd.DataFrame({"seen": dates}), [1, 2, 4])
    with pytest.raises(InputError, match="time holds dates or durations"):
        Surv(dates - dates[0], [1, 0, 1])


def test_a_cap_that_leaves_no_point_is_named():
    X, y = simulate("gaussian", 100)
    with pytest.raises(InputError, match="max_features=1"):
        cross_validate(X, y, lambdas=[1e-3], max_features=1)
