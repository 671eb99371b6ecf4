"""Simulated cohorts as files would hold them, each with the settings that name its outcome."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.workloads import simulate

Cohort = tuple[pd.DataFrame, dict[str, Any]]


def survival(n: int, p: int, rng: np.random.Generator) -> Cohort:
    X, y = simulate("cox", n, p, set(), rng)
    table = pd.DataFrame(X.round(3)).add_prefix("x")
    table = table.assign(time=np.ceil(1000 * y.time), event=y.event.astype(int))
    return table, {"time": "time", "event": "event"}


def registry(n: int, p: int, rng: np.random.Generator) -> Cohort:
    """Nine columns in ten are rare yes/no, and a yes/no outcome."""
    X, y = simulate("binomial", n, p, {"rare"}, rng)
    table = with_gaps(pd.DataFrame(X.round(2)).add_prefix("x"), rng)
    return table.assign(y=y.astype(int)), {"outcome": "y"}


def categories(n: int, p: int, rng: np.random.Generator) -> Cohort:
    """Three to eight uneven levels each. Every other column bears on a yes/no outcome."""
    columns, eta = {}, np.full(n, -1.5)
    for j in range(p):
        levels = 3 + j % 6
        codes = rng.choice(levels, n, p=rng.dirichlet(np.full(levels, 3.0)))
        columns[f"x{j}"] = np.array(list("abcdefgh"))[codes]
        eta += j % 2 * rng.normal(0, 0.35, levels)[codes]
    return pd.DataFrame(columns).assign(y=rng.binomial(1, expit(eta))), {"outcome": "y"}


def with_gaps(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Every other candidate loses up to a tenth of its values."""
    shares = rng.uniform(0, 0.1, table.shape[1]) * (np.arange(table.shape[1]) % 2 == 0)
    return table.mask(rng.random(table.shape) < shares * table.columns.str.startswith("x"))
