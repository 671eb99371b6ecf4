"""The group lasso against converged adelie, and against its own optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from survsel.compare.optimality import kkt_violation
from survsel.glm.path import fit_path
from tests.parity.cases import GROUPS, answers


@pytest.mark.parametrize("name", GROUPS)
def test_group_lasso_is_adelies(name):
    case, adelie = GROUPS[name], answers("adelie")[name]
    path = fit_path(case.X, case.y, case.family, tol=1e-9, **case.options)
    assert_allclose((path.coef - adelie["coef"]) * case.X.std(axis=0), 0, atol=1e-6)
    assert_allclose(path.intercept, adelie["intercept"], atol=1e-5)
    assert ((path.coef != 0) == (adelie["coef"] != 0)).all()


@pytest.mark.parametrize("name", GROUPS)
def test_scattered_groups_enter_whole_and_are_optimal(name):
    case = GROUPS[name]
    groups = np.array([2, 0, 1, 0, 3, 2, 0, 3])
    options = case.options | {"groups": groups}
    del options["lambdas"]
    path = fit_path(case.X, case.y, case.family, **options)
    answer = path.lambdas, path.intercept, path.coef
    assert kkt_violation(case.X, case.y, case.family, *answer, **options).max() <= 1e-4
    assert not path.coef[0].any()
    assert path.coef[1].any()
    for group in range(4):
        entered = path.coef[:, groups == group] != 0
        assert (entered.all(axis=1) == entered.any(axis=1)).all()
