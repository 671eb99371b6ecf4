"""What cv.glmnet has no counterpart for. Agreement with it is tested in tests/parity."""

import numpy as np
import pytest
from scipy import sparse

from survsel import InputError, Surv, cross_validate, fit_path
from tests.glm.cases import FAMILIES, outcome, simulate

pytestmark = pytest.mark.filterwarnings("error")


def mean_squared_errors(X, y, folds, lambdas, factors=lambda training: None):
    errors = np.empty((len(y), len(lambdas)))
    for fold in set(folds):
        out = folds == fold
        path = fit_path(X[~out], y[~out], lambdas=lambdas, penalty_factor=factors(~out))
        errors[out] = (y[out, None] - path.predict(X[out])) ** 2
    return errors.mean(axis=0)


@pytest.mark.parametrize("n", [100, 3000])
def test_a_fold_equals_a_fit_to_its_training_rows_even_if_a_column_is_constant_there(n):
    X, y = simulate("gaussian", n)
    X[:, 6], X[:, 7], X[0, 5] = 0.1, np.arange(n) == 0, 1e7
    folds, lambdas = np.arange(n) % 5, [0.3, 0.05, 0.001]
    cv = cross_validate(X, y, folds=folds, lambdas=lambdas)
    np.testing.assert_allclose(cv.mean, mean_squared_errors(X, y, folds, lambdas), rtol=1e-6)


def test_fold_factors_see_only_training_rows_and_set_that_folds_penalty():
    X, y = simulate("gaussian")
    folds, lambdas = np.arange(len(y)) % 4, [0.3, 0.05]

    def factors(training):
        weight = 1 / np.abs(X[training].T @ y[training])
        return weight / weight.mean()

    cv = cross_validate(X, y, folds=folds, lambdas=lambdas, fold_factors=factors)
    np.testing.assert_allclose(
        cv.mean, mean_squared_errors(X, y, folds, lambdas, factors), rtol=1e-6
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_threads_do_not_change_the_result(family):
    X, y = simulate(family, 200, 60)
    one, two = (cross_validate(X, y, family, n_jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(one.mean, two.mean)


def test_repeats_average_the_means_and_the_squared_errors():
    X, y = simulate("cox")
    cv = cross_validate(X, y, repeats=3, seed=4)
    singles = [cross_validate(X, y, folds=ids) for ids in cv.folds]
    assert len({ids.tobytes() for ids in cv.folds}) == 3
    np.testing.assert_allclose(cv.mean, np.mean([one.mean for one in singles], axis=0))
    np.testing.assert_allclose(cv.se**2, np.mean([one.se**2 for one in singles], axis=0))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("n", [100, 600])
def test_stopping_early_skips_the_tail_and_keeps_the_choice(family, n):
    X, y = simulate(family, n, 90, seed=2)
    whole, short = cross_validate(X, y, family), cross_validate(X, y, family, stop_early=True)
    assert len(short.mean) < len(whole.mean)
    assert (short.index_min, short.index_1se) == (whole.index_min, whole.index_1se)
    np.testing.assert_allclose(short.mean, whole.mean[: len(short.mean)], rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_starting_late_skips_the_large_lambdas_and_keeps_the_choice(family):
    X, y = simulate(family, 6000, 20, seed=2)
    whole = cross_validate(X, y, family, stop_early=True)
    late = cross_validate(X, y, family, stop_early=True, start_late=True)
    skipped = np.isnan(late.mean).sum()
    assert skipped == np.isnan(late.se).sum() >= 10
    assert late.index_min == whole.index_min
    np.testing.assert_allclose(late.mean[skipped:], whole.mean[skipped:], rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_ridge_starts_late_on_a_coarse_grid_and_keeps_the_choice(family):
    X, y = simulate(family, 6000, 20, seed=2)
    ridge = {"l1_ratio": 0, "n_lambdas": 25, "stop_early": True}
    whole = cross_validate(X, y, family, tol=1e-7, **ridge)
    late = cross_validate(X, y, family, tol=1e-7, start_late=True, **ridge)
    skipped = np.isnan(late.mean).sum()
    assert skipped >= 10
    assert late.index_min == whole.index_min
    np.testing.assert_allclose(late.mean[skipped:], whole.mean[skipped:], rtol=1e-6)


@pytest.mark.parametrize("dispersed", [False, True])
def test_ridge_scores_its_large_lambdas_where_the_columns_are_noise(dispersed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 100))
    y = rng.poisson(200 * rng.gamma(0.5, 2, 1000) if dispersed else np.full(1000, 3.0))
    whole = cross_validate(X, y, "poisson", l1_ratio=0, n_lambdas=25)
    late = cross_validate(X, y, "poisson", l1_ratio=0, n_lambdas=25, start_late=True)
    assert whole.index_min < 10
    np.testing.assert_allclose(late.mean, whole.mean, rtol=1e-5)


def test_a_late_fold_keeps_to_its_limits_and_leaves_out_a_column_that_it_lacks():
    X, y = simulate("binomial", 6000, 20, seed=2)
    folds = np.arange(6000) % 10
    X[:, -1] = (folds == 0) & (y == 1) & (X[:, -1] > 0)
    upper = np.append(0.5, np.full(19, np.inf))
    given = {"folds": folds, "upper": upper, "tol": 1e-7}
    whole = cross_validate(X, y, "binomial", **given)
    late = cross_validate(X, y, "binomial", start_late=True, **given)
    skipped = np.isnan(late.mean).sum()
    assert skipped >= 10
    assert whole.path.coef[skipped, -1] > 0
    assert whole.path.coef[skipped, 0] == 0.5
    np.testing.assert_allclose(late.mean[skipped:], whole.mean[skipped:], rtol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("outlier", [1e2, -1e3, 1e5])
def test_a_late_start_keeps_the_choice_where_an_outlier_ruins_one_fold(family, l1_ratio, outlier):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1500, 10))
        y = outcome(family, X[:, :2] @ [-0.6, 0.6], rng)
        X[0, 0] = outlier
        grid = {"l1_ratio": l1_ratio, "n_lambdas": 100 if l1_ratio else 25}
        whole, late = (cross_validate(X, y, family, start_late=s, **grid) for s in (False, True))
        assert late.index_min == whole.index_min


def test_a_capped_path_never_starts_late():
    X, y = simulate("binomial", 6000, 20, seed=2)
    assert np.isfinite(
        cross_validate(X, y, "binomial", max_features=19, start_late=True).mean
    ).all()


def test_a_late_start_goes_back_where_aic_takes_noise_for_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 30))
    y = rng.poisson(200 * rng.gamma(0.5, 2, 1000))  # far more dispersed than Poisson counts
    whole = cross_validate(X, y, "poisson", stop_early=True)
    late = cross_validate(X, y, "poisson", stop_early=True, start_late=True)
    assert whole.index_min < len(whole.mean) - 35
    np.testing.assert_allclose(late.mean, whole.mean, rtol=1e-5)


def test_stopping_early_waits_for_two_columns_that_only_matter_by_their_difference():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(600, 40))
    y = 0.5 * X[:, 2] + 0.6 * X[:, 1] + rng.normal(size=600)
    X[:, 1] = X[:, 0] + 0.03 * X[:, 1]
    whole, short = cross_validate(X, y), cross_validate(X, y, stop_early=True)
    assert short.index_min == whole.index_min > 60


def test_an_unpenalized_column_that_separates_in_one_fold_only_does_not_stop_the_run():
    X, y = simulate("binomial")
    X[:, 7], y[:3] = np.arange(len(y)) < 3, [0, 0, 1]
    cv = cross_validate(X, y, "binomial", folds=np.arange(len(y)) % 5, penalty_factor=[1] * 7 + [0])
    assert np.isfinite(cv.mean).all()
    assert cv.path.coef[cv.index_min, 0] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 500}, "500 folds need at least 500 rows"),
        ({"folds": [1, 2]}, "one label per row"),
        ({"folds": np.ones(120)}, "same fold"),
        ({"folds": [([0, 1], [2])]}, "not .train, test. pairs"),
        ({"seed": -1}, "seed must be"),
        ({"measure": "auc"}, "no measure 'auc'"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        cross_validate(*simulate("cox"), **options)


def test_glmnets_name_for_the_mix_is_pointed_to_ours():
    with pytest.raises(TypeError, match="The mix is l1_ratio"):
        cross_validate(*simulate("cox"), alpha=0.5)


def test_a_fold_without_training_events_is_named():
    X, y = simulate("cox")
    with pytest.raises(InputError, match=r"One fold's training rows.*no events"):
        cross_validate(X, Surv(y.time, np.arange(len(X)) == 0))


@pytest.mark.parametrize("noise", [1, 1e-7])
@pytest.mark.parametrize("groups", [None, [2, 0, 1, 0, 2, 1, 3, 3]])
def test_tall_squared_errors_from_gram_matrices_are_those_of_the_rows(noise, groups):
    rng = np.random.default_rng(0)
    X, offset, weights = rng.normal(50, size=(900, 8)), rng.normal(size=900), rng.random(900)
    y = X[:, :3] @ [1, -2, 0.5] + offset + noise * rng.normal(size=900)
    given = {"offset": offset, "weights": weights, "groups": groups, "lambdas": [1, 0.01, 1e-6]}
    by_fold, by_row = (cross_validate(X, y, grouped=g, **given) for g in (True, False))
    np.testing.assert_allclose(by_fold.mean, by_row.mean, rtol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "cox"])
@pytest.mark.parametrize("seed", range(8))
def test_a_path_waits_while_a_limit_of_0_holds_back_its_strongest_column(family, seed):
    """Until another column enters, the share explained is 0 give or take rounding."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 60))
    y = outcome(family, X[:, :2] @ [-1.0, 0.35], rng)
    cv = cross_validate(sparse.csc_matrix(X), y, family, lower=0)
    assert len(cv.path.lambdas) == 100
    given = cross_validate(X, y, family, lower=0, lambdas=cv.path.lambdas)
    np.testing.assert_allclose(cv.mean, given.mean, rtol=5e-3)


def test_ridge_folds_go_on_where_a_loose_point_looks_like_no_gain():
    """At ridge's first λs, `tol` allows more than a point gains on columns so alike."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 90)) + 5 * rng.normal(size=(4000, 1))
    y = outcome("binomial", 0.3 * X[:, 0], rng)
    given = {"l1_ratio": 0, "standardize": False}
    cv, tight = (cross_validate(X, y, "binomial", tol=tol, **given) for tol in (1e-4, 1e-8))
    np.testing.assert_allclose(cv.mean[20:], tight.mean[20:], rtol=2e-3)
