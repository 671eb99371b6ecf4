import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

from survsel.errors import InputError
from survsel.simulate import simulate_poisoning, write_poisoning_study


def test_the_cohort_has_the_founding_shape_and_follows_its_seed():
    frame = simulate_poisoning().frame
    candidates = frame.drop(columns=["Case", "Days", "Outcome"])
    assert (candidates.nunique() > 2).sum() == 5
    assert (candidates.nunique() == 2).sum() == 43
    assert frame["HP or HD"].equals(frame["HP"] | frame["HD"])
    pd.testing.assert_frame_equal(frame, simulate_poisoning().frame)
    assert not frame.equals(simulate_poisoning(seed=1).frame)


def test_a_cox_fit_to_a_large_cohort_finds_the_true_effects_and_none_for_treatments():
    cohort = simulate_poisoning(8000, seed=1)
    frame = cohort.frame.dropna()
    truth = cohort.true_effects | {"Intubation": 0, "CRRT": 0, "Heart rate": 0}
    fit = PHReg(frame["Days"], frame[list(truth)], frame["Outcome"] == "Died", ties="efron").fit()
    assert np.abs((fit.params - list(truth.values())) / fit.bse).max() < 3.5
    died = (frame["Outcome"] == "Died").groupby(frame["Intubation"]).mean()
    assert died[1] > 1.5 * died[0]


def test_every_sheet_says_that_it_is_simulated(tmp_path):
    sheets = pd.read_excel(simulate_poisoning(20).save(tmp_path / "a.xlsx"), None, header=None)
    assert ["SIMULATED" in sheet.iloc[0, 0] for sheet in sheets.values()] == [True, True]


def test_a_study_file_that_the_user_edited_is_kept(tmp_path):
    write_poisoning_study(tmp_path).write_text("edited")
    assert write_poisoning_study(tmp_path).read_text() == "edited"


def test_a_number_of_patients_that_is_not_one_is_refused():
    with pytest.raises(InputError, match="whole number of patients"):
        simulate_poisoning(0)
