from dataclasses import replace

import numpy as np
import pytest

from survsel.analysis import comparison, splits, validation
from survsel.analysis.evaluation import Score
from survsel.analysis.plan import Plan
from survsel.analysis.procedure import Procedure
from survsel.glm.concordance import concordance
from survsel.glm.surv import Surv
from survsel.model.predicted import Predicted
from survsel.outcomes import Measure
from tests.analysis.frames import cohort_of, run, settings, simulate, with_competing


def plan_of(frame, **given):
    return Plan.of(cohort_of(frame, **given), settings(**given))


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("family", ["cox", "binomial"])
def test_a_resample_predicts_what_its_published_model_would(family, gaps):
    frame = simulate(family, gaps=False)
    frame.loc[150:, "x1"] = np.nan if gaps else 0.0  # in no training row
    plan = plan_of(frame, family=family, curve="x0")
    fitted = plan.procedure.fit(plan.cohort.take(np.arange(120)), (0,))
    found = fitted.predictions(plan.cohort)
    assert ("model" in vars(fitted)) == gaps
    published = fitted.model.predictions(plan.cohort)
    np.testing.assert_array_equal(found.eta, published.eta)
    np.testing.assert_array_equal(found.risk, published.risk)


def tampered(cohort, rows):
    """Other predictors, gaps and follow-up in these rows. Their events keep the folds the same."""
    values, time = cohort.values.copy(), cohort.y.time.copy()
    values[rows, :6] = 40 + 9 * values[rows, :6]
    values[rows[::2], 0] = np.nan
    values[rows, 6] = 0
    time[rows] /= 50
    y = Surv(time, cohort.y.event, competing=cohort.y.competing)
    return replace(cohort, values=values, outcome=replace(cohort.outcome, y=y))


@pytest.mark.parametrize(
    "given",
    [
        {"compare_stable": True, "pairs": 2},
        {"penalty": "adaptive"},
        {"penalty": "elastic-net"},
        {"penalty": "relaxed", "max_features": 3},
        {"competing": 2, "event_value": 1},
        {"competing": 2, "event_value": 1, "competing_model": "fine-gray"},
    ],
    ids=str,
)
def test_nothing_learned_from_a_held_out_row_reaches_its_folds_model(given):
    """Wreck all the held-out rows but one. That patient's predictions must not move by one bit."""
    frame = with_competing(simulate()) if "competing" in given else simulate()
    frame.loc[::2, "x2"] = np.nan
    plan = plan_of(frame, **given)
    methods = comparison.method_keys(plan, "compare_stable" in given)

    split = splits.outer_folds(plan.cohort.outcome, 10, 1, (0,))[3]

    def predictions(cohort, witness):
        found = validation.fit_and_predict(replace(plan, cohort=cohort), split, methods).predicted
        assert len(found) == 1 + len(methods)
        row = rows[witness]
        return [(p.eta[0, row], *p.risk[0, row]) for p in found.values()]

    rows = split.test
    witness = np.flatnonzero(np.isnan(plan.cohort.values[rows, 2]))[0]  # needs an imputed value
    before = predictions(plan.cohort, witness)
    assert predictions(tampered(plan.cohort, np.delete(rows, witness)), witness) == before
    # The check can fail: the same damage to one training row moves the predictions.
    training_row = np.setdiff1d(np.arange(plan.cohort.n), rows)[:1]
    assert predictions(tampered(plan.cohort, training_row), witness) != before


def test_nothing_learned_from_one_half_reaches_the_others_model():
    cohort = cohort_of(simulate())
    half, other = splits.halves(cohort.outcome, 1, (0,))
    fitted, again = (
        Procedure().fit(half.training(c), half.seed) for c in (cohort, tampered(cohort, half.test))
    )
    assert np.array_equal(again.training.X, fitted.training.X)
    assert np.array_equal(again.coefficients.coef, fitted.coefficients.coef)
    assert np.array_equal(other.train, half.test)


def test_empty_models_do_not_give_an_interval_of_no_width():
    result = run(simulate(), lambda_=9, no_compare=True)
    found = result.performance.main
    assert found.validated == 0.5
    assert found.high - 0.5 == pytest.approx(1.96 / np.sqrt(12 * result.events), rel=0.03)


def test_a_measure_that_most_folds_lack_is_not_reported():
    scorer = plan_of(simulate()).scorer
    eta = np.where(np.arange(160) < 70, np.arange(160.0), np.nan)
    assert scorer.estimate(scorer.measures[0], Predicted.frozen(eta)) is None


def test_small_strata_get_fewer_folds_and_no_c_from_a_handful_of_pairs():
    frame = simulate(n=32)
    assert run(frame, no_compare=True).performance.folds == 5
    result = run(frame, strata="ward", no_compare=True)
    assert result.performance.main.validated is None
    assert "Harrell's C" in result.omitted["measures"]
    found = run(frame, strata="ward", validation_repeats=5, no_compare=True).performance.main
    assert found.validated - found.low > 0.1


def test_optimism_by_hand():
    samples = [validation.Tested(None, {}, {"r2": optimism}) for optimism in (0.1, 0.2, 0.15)]
    found = validation.optimism_corrected(Score(Measure("r2", ""), 0.55, 0.2, 0.1, 0.3), samples)
    assert (found.low, found.validated, found.high) == pytest.approx((0.1, 0.4, 0.4))


@pytest.mark.parametrize("method", [{}, {"validation": "bootstrap", "validation_repeats": 40}])
def test_validated_c_is_near_what_the_model_achieves_in_new_patients(method):
    result = run(simulate(n=300, p=25, effect=0.6), no_compare=True, **method)
    new = simulate(n=10_000, p=25, effect=0.6, seed=9)
    eta = result.model.predict(new)["linear_predictor"].to_numpy()
    truth = concordance(Surv(new["time"], new["died"]), eta)
    found = result.performance.main
    assert result.performance.method == method.get("validation", "cv")
    assert found.validated < found.apparent
    assert found.low < truth < found.high < found.low + 0.2


def test_on_noise_the_apparent_c_is_high_and_the_validated_one_is_chance():
    frames = [simulate(n=100, p=60, effect=0, seed=seed) for seed in range(8)]
    found = [run(f, lambda_=0.06, pairs=1, no_compare=True).performance.main for f in frames]
    assert np.mean([score.apparent for score in found]) > 0.65
    assert np.mean([score.validated for score in found]) == pytest.approx(0.5, abs=0.04)
