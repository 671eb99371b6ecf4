import numpy as np
import pytest

from survsel import cross_validate
from survsel.glm.problem import Problem
from survsel.glm.solver import matrix, run
from tests.glm.cases import certified, outcome


def rare(family, dtype=float):
    """Five numbers, 33 rare columns, one that is nearly always 1, and a constant."""
    rng = np.random.default_rng(0)
    X = (rng.random((600, 40)) < 0.06).astype(dtype)
    X[:, ::8], X[:, 1], X[:, 2] = rng.normal(size=(600, 5)), 1 - X[:, 1], 7
    X[:, 3] *= rng.integers(1, 4, 600)  # a dose
    return X, outcome(family, X[:, :6] @ [0.5, -1, 0, 1, -1, 1], rng)


def test_only_columns_that_seldom_leave_their_usual_value_are_compressed():
    z = Problem(*rare("gaussian")).working_copy[0]
    compressed = np.diff(z.starts) > 0
    assert not compressed[::8].any()
    assert compressed[1]
    assert compressed.sum() > 30
    assert z.only_value[:5].tolist() == [0, -1, 0, 0, 1]


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_compressing_rare_columns_changes_no_result(family, dtype, monkeypatch):
    X, y = rare(family, dtype)
    options = {"folds": 3, "n_lambdas": 12, "lambda_min_ratio": 0.02, "tol": 1e-10}
    compressed = cross_validate(X, y, family, **options)
    monkeypatch.setattr(matrix, "_ROWS_TO_COMPRESS", 10**9)
    plain = cross_validate(X, y, family, **options)
    np.testing.assert_allclose(compressed.path.coef, plain.path.coef, atol=1e-8)
    np.testing.assert_allclose(compressed.mean, plain.mean, rtol=1e-8)


def test_partly_compressed_columns_are_certified_matrix_free(monkeypatch):
    monkeypatch.setattr(run, "MAX_STORED", 8)
    assert certified(*rare("binomial"), "binomial", groups=np.arange(40) // 2).df.max() > 30
