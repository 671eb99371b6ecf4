"""A sparse matrix gives what the same dense one gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from survsel.glm.cv import cross_validate
from tests.parity.cases import FAMILIES, GLMNET, GROUPS

KINDS = ["simulated-lasso", "simulated-enet-weights-offset-factors", "unstandardized", "limits"]
NAMES = [
    *(f"{family}-{kind}" for family in FAMILIES for kind in [*KINDS, "wide", "relax", "groups"]),
    "gaussian-no-intercept",
    "cox-efron-start-stop-strata-weights",
]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("container", [sparse.csc_matrix, sparse.csr_array])
def test_sparse_equals_dense(name, container):
    case = (GLMNET | GROUPS)[name]
    X = case.X * (np.random.default_rng(0).random(case.X.shape) < 0.4)
    X[:, -1] = 0
    dense, thin = (
        cross_validate(matrix, case.y, case.family, folds=case.folds, tol=1e-9, **case.options)
        for matrix in (X, container(X))
    )
    assert_allclose(thin.path.lambdas, dense.path.lambdas, rtol=1e-7)
    assert_allclose((thin.path.coef - dense.path.coef) * X.std(axis=0), 0, atol=1e-7)
    assert_allclose(thin.path.intercept, dense.path.intercept, atol=1e-6)
    assert_allclose(thin.mean, dense.mean, rtol=1e-7)
