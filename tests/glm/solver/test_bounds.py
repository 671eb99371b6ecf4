"""Columns that a bound clears are never multiplied, so the referee must agree on them."""

import numpy as np
import pytest

from survsel import fit_path
from tests.glm.cases import FAMILIES, certified, simulate

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("case", ["weights", "uncentred", "groups", "limits"])
def test_wide_paths_are_optimal_on_every_column(family, case):
    X, y = simulate(family, 80, 900, seed=3)
    rng = np.random.default_rng(0)
    options = {
        "weights": {"weights": rng.lognormal(0, 2, 80) * (rng.random(80) < 0.9)},
        "uncentred": {"intercept": False},
        "groups": {"groups": np.arange(900) // 3, "standardize": False},
        "limits": {"lower": 0, "penalty_factor": rng.uniform(0.3, 3, 900)},
    }[case]
    certified(X * rng.uniform(0.3, 3, 900) + rng.normal(0, 2, 900), y, family, **options)


def test_a_column_that_is_in_only_between_two_checked_points_is_found():
    """Column 0 is like the residual's bend: its gradient is small at both ends of a block."""
    X, y = simulate("gaussian", 100, 400, seed=5, correlation=0)
    path = fit_path(X, y)
    residual = y[:, None] - path.predict(X)
    ends = np.column_stack([np.ones(100), residual[:, [5, 7, 15]]])
    bend = residual[:, 11] - ends @ np.linalg.lstsq(ends, residual[:, 11])[0]
    pull = np.abs(bend @ residual[:, 11]) / 100 / bend.std() / path.lambdas[11]
    X = np.column_stack([bend, X])
    factor = np.append(0.7 * pull, np.ones(400))
    found = certified(X, y, "gaussian", lambdas=path.lambdas[:24], penalty_factor=factor)
    assert found.coef[8:15, 0].any()
    assert not found.coef[[7, 15], 0].any()
