"""Which rows each resample holds.

Every split is stratified by event and keeps a patient's rows together. Every resample draws from
its own generator, so its result does not depend on which worker runs it, or when.
"""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from survsel.data.cohort import Cohort
from survsel.glm.folds import make_folds

# Each half-sample then has five to tune on, and each outer fold one to score.
LEAST_EVENTS = 10
LEAST_PATIENTS = 20


class Stream(IntEnum):
    """Independent sources of randomness. Their numbers fix every seeded result."""

    TUNING = 0
    HOLDOUT = 1
    PAIRS = 2
    HALF = 3
    OUTER_FOLDS = 4
    OUTER_FIT = 5
    BOOTSTRAP = 6
    EXTERNAL = 7
    COMPETING = 8


# The user's seed followed by the path to one resample, such as (seed, Stream.HALF, pair, side).
Seed = tuple[int, ...]


def generator(seed: Seed) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed[0], spawn_key=seed[1:]))


def folds(cohort: Cohort, count: int, seed: Seed, repeats: int = 1) -> np.ndarray:
    """Fold ids, one row of them per repeat."""
    rng, classes = generator(seed), _classes(cohort)
    return np.array(
        [
            make_folds(cohort.n, count, classes=classes, clusters=cohort.clusters, seed=rng)
            for _ in range(repeats)
        ]
    )


def holdout(cohort: Cohort, fraction: float, seed: Seed) -> np.ndarray:
    """A mask of the rows of that fraction of the patients."""
    rng = generator(seed)
    patient, groups = _patients_by_class(cohort)
    chosen = [rng.permutation(group)[: round(fraction * len(group))] for group in groups]
    return np.isin(patient, np.concatenate(chosen))


def bootstrap_rows(cohort: Cohort, seed: Seed) -> np.ndarray:
    """The rows of patients drawn with replacement, each as often as its patient was drawn."""
    rng = generator(seed)
    patient, groups = _patients_by_class(cohort)
    drawn = np.concatenate([rng.choice(group, len(group)) for group in groups])
    return np.repeat(np.arange(cohort.n), np.bincount(drawn, minlength=len(drawn))[patient])


def with_copies(cohort: Cohort, rows: np.ndarray) -> Cohort:
    """The cohort of rows that repeat. Copies count as one patient, so no split parts them."""
    sample = cohort.take(rows)
    return sample if sample.clusters is not None else replace(sample, clusters=rows)


def informative_patients(cohort: Cohort) -> int:
    """Patients with an event, with a count above zero, or in the rarer class; otherwise all."""
    patient = _patient(cohort)

    def having(rows: np.ndarray) -> int:
        if cohort.weights is not None:
            rows = rows & (cohort.weights > 0)
        return int(np.count_nonzero(np.bincount(patient[rows])))

    event = _event(cohort)
    return min(having(event), having(~event)) if cohort.family == "binomial" else having(event)


def comparable_pairs(cohort: Cohort) -> float:
    """About how many pairs of patients C or AUC can compare; infinite for other families."""
    event = cohort.event
    if event is None:
        return np.inf
    if cohort.family == "binomial":
        return float(event.sum() * (~event).sum())
    strata = np.zeros(cohort.n, dtype=int) if cohort.strata is None else cohort.strata
    codes = np.unique(strata, return_inverse=True)[1]
    others = np.bincount(codes) * cohort.patients / cohort.n - 1
    # An event meets about half of the others in its stratum while they are still at risk.
    return float(np.bincount(codes, event) @ others.clip(0) / 2)


def describe_informative(cohort: Cohort) -> str:
    """What `informative_patients` counts, as the end of a sentence."""
    return {
        "cox": "patients with an event",
        "binomial": "patients with the rarer outcome",
        "poisson": "patients with a count above zero",
        "gaussian": "patients",
    }[cohort.family]


def why_too_small(cohort: Cohort) -> str | None:
    """Why the cohort cannot be resampled, if it cannot."""
    for have, need, what in (
        (cohort.patients, LEAST_PATIENTS, "patients"),
        (informative_patients(cohort), LEAST_EVENTS, describe_informative(cohort)),
    ):
        if have < need:
            return f"Resampling needs at least {need} {what}, and this cohort has {have}."
    return None


def _event(cohort: Cohort) -> np.ndarray:
    if cohort.family == "poisson":
        return cohort.y > 0
    event = cohort.event
    return np.ones(cohort.n, dtype=bool) if event is None else event


def _classes(cohort: Cohort) -> np.ndarray:
    """Censored 0, competing event 1, event 2: a patient's class is the highest of their rows'."""
    classes = 2 * _event(cohort).astype(np.int64)
    return classes if cohort.competing is None else classes + cohort.competing


def _patient(cohort: Cohort) -> np.ndarray:
    if cohort.clusters is None:
        return np.arange(cohort.n)
    return np.unique(cohort.clusters, return_inverse=True)[1]


def _patients_by_class(cohort: Cohort) -> tuple[np.ndarray, list[np.ndarray]]:
    patient = _patient(cohort)
    classes = np.zeros(patient.max() + 1, dtype=np.int64)
    np.maximum.at(classes, patient, _classes(cohort))
    return patient, [np.flatnonzero(classes == value) for value in np.unique(classes)]
