"""Rank measures in O(n log n)."""

from typing import Annotated, Any

import numpy as np

from survsel.errors import InputError
from survsel.glm._compiled.kernel import FloatRows, Floats, IntRows, Ints, kernel, routine
from survsel.glm.checks import case_weights, codes, finite, indicator
from survsel.glm.surv import Surv, as_surv


def concordance(
    y: Any, risk: Any, weights: Any = None, strata: Any = None, *, event_weights: Any = None
) -> Any:
    """Harrell's C: how often the patient who has the event first has the higher risk.

    A pair counts when one has the event while the other, in the same stratum, is at risk and does
    not have it at that same time. It weighs w_i w_j, and equal risks score ½. After a competing
    event, a patient stays comparable with all later events (Wolbers et al. 2009). NaN if there is
    no pair.

    `risk` has shape (n,), or (m, n) for m values of C. `event_weights` multiplies the pairs in
    which a row is the earlier event, as Uno's C needs.
    """
    y = as_surv(y)
    n, table = len(y), np.atleast_2d(np.asarray(risk, np.float64))
    if table.shape[1] != n:
        raise InputError(f"There are {table.shape[1]} risks, but y has {n} rows.")
    if np.isnan(table).any():
        raise InputError("The risks hold NaN. Concordance needs a risk for every row.")
    stratum = np.zeros(n, np.int64) if strata is None else codes(strata, "strata", n)[1]
    time = y.time if y.competing is None else np.where(y.competing, np.inf, y.time)
    start = np.full(n, -np.inf) if y.start is None else y.start
    joining, leaving = np.lexsort((y.event, -time, stratum)), np.lexsort((-start, stratum))
    weights = case_weights(weights, n)
    leading = (
        weights if event_weights is None else weights * finite(event_weights, "event_weights", n)
    )
    out = np.empty(len(table))
    _concordance(
        np.require(table, None, ["C", "W"]), np.argsort(table), time, start, y.event, stratum,
        weights, leading, joining, leaving, np.empty(n, np.int64), np.zeros(n + 1), out,
    )  # fmt: skip
    return out if np.ndim(risk) == 2 else float(out[0])


def auc(y: Any, score: Any, weights: Any = None) -> Any:
    """The area under the ROC curve for a 0/1 outcome, with pairs weighed as in `concordance`."""
    event = indicator(y, "y")
    return concordance(Surv(np.ones(len(event)), event), score, weights)


@kernel
def _concordance(
    risks: FloatRows,
    orders: IntRows,
    time: Floats,
    start: Floats,
    event: Annotated[np.ndarray, bool, 1],
    stratum: Ints,
    weights: Floats,
    leading: Floats,
    joining: Ints,
    leaving: Ints,
    rank: Ints,
    tree: Floats,
    out: Floats,
) -> None:
    # Go back in time, with the weight of those at risk in a Fenwick tree over the ranks of risk.
    n = time.size
    for m in range(out.size):
        risk, order = risks[m], orders[m]
        for a in range(n):
            tied = a > 0 and risk[order[a]] == risk[order[a - 1]]
            rank[order[a]] = rank[order[a - 1]] if tied else a + 1
            tree[a + 1] = 0.0
        agreeing = pairs = 0.0
        joined = left = 0
        for a in range(n):
            i = joining[a]
            if not event[i]:
                continue
            while joined < a:
                j = joining[joined]
                if event[j] and time[j] == time[i] and stratum[j] == stratum[i]:
                    break
                _add(tree, rank[j], weights[j])
                joined += 1
            while stratum[leaving[left]] < stratum[i] or start[leaving[left]] >= time[i]:
                _add(tree, rank[leaving[left]], -weights[leaving[left]])
                left += 1
            if joined > left:
                agreeing += leading[i] * (_below(tree, rank[i] - 1) + _below(tree, rank[i])) / 2
                pairs += leading[i] * _below(tree, n)
        out[m] = agreeing / pairs if pairs > 0 else np.nan


@routine
def _add(tree: np.ndarray, rank: int, weight: float) -> None:
    while rank < tree.size:
        tree[rank] += weight
        rank += rank & -rank


@routine
def _below(tree: np.ndarray, rank: int) -> float:
    """The weight with a rank of at most `rank`."""
    weight = 0.0
    while rank > 0:
        weight += tree[rank]
        rank -= rank & -rank
    return weight
