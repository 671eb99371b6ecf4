"""Simulated cohorts with known true effects. No row is a real patient."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtri

CORRELATION = 0.3  # between neighbouring candidates' latent normal variables
LEVELS, SHARES = np.array(["a", "b", "c", "d"]), [0.4, 0.3, 0.2, 0.1]
FOLLOW_UP_DAYS = 28


@dataclass(frozen=True)
class Scenario:
    """Candidates are x1... (standard normal), b1... (yes/no) and c1... (four levels)."""

    label: str
    family: str
    patients: int
    numbers: int
    binaries: int = 0
    categories: int = 0
    effects: dict[str, float] = field(default_factory=dict)  # by column, on the link scale
    intercept: float = 0.0  # for Cox, the log cumulative hazard by day 28
    rarest: float = 0.1  # prevalences fall geometrically from 50% to this
    gaps: float = 0.0  # the share missing, in each number and in every fourth yes/no column
    test_patients: int = 50_000

    @property
    def real(self) -> set[str]:
        return {column.split("=")[0] for column in self.effects}

    @property
    def settings(self) -> dict[str, str]:
        if self.family == "cox":
            return {"time": "days", "event": "died"}
        exposure = {"exposure": "years"} if self.family == "poisson" else {}
        return {"outcome": "y", "family": self.family} | exposure

    def draw(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        noise = rng.standard_normal((self.numbers + self.binaries + self.categories, n))
        noise[1:] *= np.sqrt(1 - CORRELATION**2)
        latent = iter(lfilter([1], [1, -CORRELATION], noise, axis=0))
        columns = {f"x{j + 1}": next(latent) for j in range(self.numbers)}
        for j, prevalence in enumerate(np.geomspace(0.5, self.rarest, self.binaries)):
            columns[f"b{j + 1}"] = (next(latent) > ndtri(1 - prevalence)).astype(float)
        for j in range(self.categories):
            columns[f"c{j + 1}"] = LEVELS[np.digitize(next(latent), ndtri(np.cumsum(SHARES)[:-1]))]

        eta = np.full(n, self.intercept)
        for column, effect in self.effects.items():
            name, _, level = column.partition("=")
            eta += effect * (columns[name] == level if level else columns[name])
        if self.gaps:
            names = list(columns)
            for name in names[: self.numbers] + names[self.numbers :: 4]:
                columns[name] = np.where(rng.random(n) < self.gaps, np.nan, columns[name])
        return pd.DataFrame(columns | self._outcome(eta, rng))

    def _outcome(self, eta: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        n = len(eta)
        if self.family == "cox":  # a falling Weibull hazard, recorded in whole days
            death = FOLLOW_UP_DAYS * (rng.exponential(size=n) / np.exp(eta)) ** (1 / 0.7)
            leaves = np.minimum(rng.exponential(100, n), FOLLOW_UP_DAYS)
            return {"days": np.ceil(np.minimum(death, leaves)), "died": (death < leaves) * 1}
        if self.family == "binomial":
            return {"y": (rng.logistic(size=n) < eta) * 1}
        if self.family == "gaussian":
            return {"y": eta + rng.normal(0, 1.5, n)}
        years = rng.uniform(0.5, 2, n)  # negative binomial: variance = mean + mean² / 2
        return {"years": years, "y": rng.poisson(years * np.exp(eta) * rng.gamma(2, 1 / 2, n))}


def _twenty(label: str, family: str, patients: int, intercept: float, size: float = 1) -> Scenario:
    effects = {"x1": 0.5, "x4": -0.4, "x7": 0.3, "b2": 0.7, "c1=c": 0.5, "c1=d": 1.0}
    scaled = {column: size * effect for column, effect in effects.items()}
    return Scenario(label, family, patients, 10, 8, 2, scaled, intercept)


def _founding(label: str, intercept: float, size: float = 1) -> Scenario:
    effects = {"x1": 0.6, "x3": -0.45, "b6": 0.8, "b15": 1.1}
    scaled = {column: size * effect for column, effect in effects.items()}
    return Scenario(label, "cox", 150, 5, 43, 0, scaled, intercept, rarest=0.03, gaps=0.05)


# A scenario's position is part of its cohorts' seeds: add new ones at the end.
SCENARIOS = {
    "founding": _founding("Cox 150 × 48", intercept=-1.2),
    "cox": _twenty("Cox 400 × 20", "cox", 400, intercept=-0.7),
    "noise": Scenario("Noise 100 × 500", "cox", 100, 500, intercept=-0.1, test_patients=20_000),
    "logistic": _twenty("Logistic 400 × 20", "binomial", 400, intercept=-1.2, size=1.5),
    "gaussian": _twenty("Gaussian 200 × 20", "gaussian", 200, intercept=0.0, size=1.25),
    "poisson": _twenty("Poisson 300 × 20", "poisson", 300, intercept=0.0, size=0.75),
    "strong": _founding("Cox 150 × 48, strong", intercept=-1.85, size=2),
}
