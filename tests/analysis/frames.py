"""Simulated cohorts for tests of whole analyses. Only x0 (harmful) and x1 (protective) matter."""

import numpy as np
import pandas as pd

from survsel.analysis.run import analyse
from survsel.data.cohort import prepare
from survsel.settings import Settings

ROLES = {
    "cox": {"time": "time", "event": "died"},
    "binomial": {"outcome": "y", "family": "binomial"},
    "gaussian": {"outcome": "y", "family": "gaussian"},
    "poisson": {"outcome": "y", "family": "poisson"},
}
FEW = {"pairs": 5, "validation_repeats": 1, "repeats": 1, "folds": 5}


def simulate(family="cox", n=160, p=6, seed=0, effect=0.9, gaps=True):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    eta = effect * (X[:, 0] - X[:, 1])
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(p)])
    frame["ward"] = rng.choice(["east", "north", "west"], n)
    if gaps:
        frame.loc[rng.random(n) < 0.08, "x1"] = np.nan
    if family == "cox":
        death, censoring = rng.exponential(10 * np.exp(-eta)), rng.exponential(25, n)
        return frame.assign(time=np.minimum(death, censoring), died=(death <= censoring) * 1)
    if family == "binomial":
        return frame.assign(y=rng.binomial(1, 1 / (1 + np.exp(-1.5 * eta))))
    if family == "poisson":
        return frame.assign(y=rng.poisson(np.exp(0.5 + eta / 2)))
    return frame.assign(y=5 + eta + rng.normal(size=n))


def settings(family="cox", **given):
    few = {} if given.get("quick") else FEW
    return Settings(**ROLES[family] | few | {"jobs": 1} | given)


def cohort_of(frame, family="cox", **given):
    return prepare(frame, settings(family, **given))


def run(frame, family="cox", progress=None, **given):
    return analyse(frame, settings(family, **given), progress)


def split_follow_up(frame):
    """Each patient as two (start, stop] rows, with x2 changing between them."""
    frame = frame.assign(patient=[f"P{k:04d}" for k in range(len(frame))])
    cut = frame["time"] * np.random.default_rng(0).uniform(0.2, 0.8, len(frame))
    early = frame.assign(start=0.0, time=cut, died=0, x2=frame["x2"] / 2)
    return pd.concat([early, frame.assign(start=cut)], ignore_index=True)


def with_competing(frame):
    """A third of the deaths become code 2, more often where x1 is high."""
    chance = np.where(frame["x1"] > 0, 0.5, 0.2)
    other = (np.random.default_rng(1).random(len(frame)) < chance) & (frame["died"] == 1)
    return frame.assign(died=np.where(other, 2, frame["died"]))
