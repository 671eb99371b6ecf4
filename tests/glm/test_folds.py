import numpy as np

from survsel.glm.folds import make_folds


def test_folds_are_even_in_size_and_in_events():
    event = np.arange(103) < 17
    folds = make_folds(103, 10, classes=event, seed=3)
    assert set(np.bincount(folds)) == {10, 11}
    assert set(np.bincount(folds[event])) == {1, 2}


def test_a_clusters_rows_share_a_fold():
    patient = np.random.default_rng(0).integers(30, size=200)
    folds = make_folds(200, 5, classes=np.arange(200) < 20, clusters=patient)
    assert len(set(zip(patient, folds, strict=True))) == 30
    assert set(folds) == set(range(5))
