import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from survsel import InputError, fit_path
from tests.glm.cases import simulate

X, Y = simulate("binomial")


def test_coefficients_are_linear_in_lambda_between_points_and_flat_beyond():
    path = fit_path(X, Y, "binomial", lambdas=[0.1, 0.02])
    first, last = path.coef
    np.testing.assert_allclose(
        path.coef_at([5, 0.08, 0]), [first, 0.75 * first + 0.25 * last, last]
    )


def test_predictions_are_the_linear_predictor_or_its_inverse_link():
    offset = X[:, 7]
    path = fit_path(X, Y, "binomial", offset=offset)
    eta = path.intercept[30] + X @ path.coef[30] + offset
    np.testing.assert_allclose(path.predict(X, offset=offset)[:, 30], eta)
    response = path.predict(X, path.lambdas[30], kind="response", offset=offset)
    np.testing.assert_allclose(response, expit(eta))
    with pytest.raises(InputError, match="fitted with an offset"):
        path.predict(X)


def test_a_frames_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    path = fit_path(frame, Y, "binomial")
    np.testing.assert_allclose(path.predict(frame.iloc[:, ::-1], 0.02), path.predict(X, 0.02))
    with pytest.raises(InputError, match="no column 'c'"):
        path.predict(frame.drop(columns="c"))


def test_gamma_zero_is_least_squares_on_the_selected_columns():
    X, y = simulate("gaussian")
    path = fit_path(X, y, lambdas=[0.2], relax=True)
    used = path.coef[0] != 0
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(X)), X[:, used]]), y)[0]
    np.testing.assert_allclose(path.coef_at(0.2, gamma=0)[used], expected[1:])
    assert path.intercept_at(0.2, gamma=0) == pytest.approx(expected[0])
