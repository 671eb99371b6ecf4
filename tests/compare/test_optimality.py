import numpy as np
import pytest

from survsel import Surv, fit_path
from survsel.compare.optimality import kkt_violation, scores


def test_late_entry_does_not_cancel_a_small_risk_set():
    # Two pairs that never meet: in each, the first of two equal patients fails.
    y = Surv([1, 1, 3, 3], [1, 0, 1, 0], start=[0, 0, 2, 2])
    X = np.array([[0, 1], [0, 0], [100, 0], [100, 0]], float)
    score = scores(X, y, "cox", np.zeros(1), np.array([[1.0, 0.0]]))[1]
    assert score[0] == pytest.approx([0, 0.5 / 4], abs=1e-12)


def test_an_excluded_column_does_not_set_its_groups_penalty():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 4))
    y = X[:, 1] + rng.normal(size=50)
    options = {"groups": [0, 0, 1, 1], "penalty_factor": [0.1, 0.1, 1, 1], "exclude": [0]}
    path = fit_path(X, y, **options)
    kkt = kkt_violation(X, y, "gaussian", path.lambdas, path.intercept, path.coef, **options)
    assert kkt.max() <= 1e-4


@pytest.mark.skipif(np.finfo(np.longdouble).maxexp <= 1024, reason="no type wider than float64")
@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_risks_may_span_more_than_float64(ties):
    # The first death is certain. The second is of one of two equal patients.
    y = Surv([1, 2, 3], [1, 1, 0])
    X = np.array([[2000, 0], [0, 1], [0, 0]], float)
    score = scores(X, y, "cox", np.zeros(1), np.array([[1.0, 0.0]]), ties=ties)[1]
    assert score[0] == pytest.approx([0, 0.5 / 3], abs=1e-12)
