"""Dealing rows into folds."""

from typing import Any

import numpy as np

from survsel.errors import InputError
from survsel.glm.checks import codes, whole_number


def make_folds(
    n: int, k: int, *, classes: Any = None, clusters: Any = None, seed: Any = 0
) -> np.ndarray:
    """A fold from 0 to k - 1 for each of n rows.

    Folds are as even in size, and in each of `classes`, as can be. Rows with the same label in
    `clusters` share a fold; a cluster counts in the last of its rows' classes in sorted order.
    """
    k = whole_number(k, "folds", 2)
    unit = np.arange(n) if clusters is None else codes(clusters, "clusters", n)[1]
    units = int(unit.max()) + 1
    if k > units:
        what = "rows" if clusters is None else "clusters"
        raise InputError(f"{k} folds need at least {k} {what}, but there are {units}. Use fewer.")
    rng = np.random.default_rng(seed)
    order = rng.permutation(units)
    if classes is not None:
        kind = np.zeros(units, np.int64)
        np.maximum.at(kind, unit, codes(classes, "classes", n)[1])
        order = order[np.argsort(kind[order], kind="stable")]
    fold = np.empty(units, np.int64)
    fold[order] = rng.permutation(k)[np.arange(units) % k]
    return fold[unit]
