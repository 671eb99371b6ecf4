"""Containers and memory layouts that must not change, or silently spoil, a fit."""

import tracemalloc
from functools import partial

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


@pytest.mark.parametrize("family", ["binomial", "cox"])
@pytest.mark.parametrize(("n", "p", "dtype"), [(20_000, 110, float), (20_000, 220, np.float32)])
def test_a_cross_validation_needs_under_half_of_x_beyond_its_working_copy(family, n, p, dtype):
    X, y = simulate(family, n, p)
    X = X.astype(dtype)
    run = partial(cross_validate, X, y, family, n_lambdas=5, n_jobs=1)
    run()  # loads the kernels
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.nbytes < peak < 1.5 * X.nbytes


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
