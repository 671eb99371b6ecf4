"""Each row's influence on a concordance, in O(n log n)."""

import numpy as np

from survsel.glm._compiled.kernel import kernel
from survsel.glm.concordance import _add, _below
from survsel.glm.surv import Surv


class Pairs:
    """The pairs that `concordance` compares. Event i meets j if enters[j] < ends[i] < ends[j]."""

    def __init__(self, y: Surv, strata: np.ndarray | None = None) -> None:
        time = y.time if y.competing is None else np.where(y.competing, np.inf, y.time)
        start = np.full(len(y), -1.0) if y.start is None else y.start
        codes = np.unique([time, start], return_inverse=True)[1].reshape(2, -1)
        # Strata follow one another, so that no row of one is at risk in the next.
        first = 0 if strata is None else strata * (2 * codes.max() + 2)
        self.event = y.event
        self.ends, self.enters = first + 2 * codes[0] + ~y.event, first + 2 * codes[1] + 1
        self.by_end, self.by_entry = np.argsort(self.ends), np.argsort(self.enters)

    def influence(self, risk: np.ndarray, weights: np.ndarray, leading: np.ndarray) -> np.ndarray:
        """(A row's agreeing pairs − C × its pairs) / all pairs. `leading` weighs the event."""
        rank = np.unique(risk, return_inverse=True)[1] + 1
        ends, enters = (self.ends, self.by_end), (self.enters, self.by_entry)
        leading = leading * self.event

        def before(askers: tuple, points: tuple, weight: np.ndarray, equal: int) -> np.ndarray:
            out, (tree, level) = np.empty((2, len(rank))), np.zeros((2, len(rank) + 1))
            _sum_before(askers[0] + equal, askers[1], *points, rank, weight, tree, level, out)
            return out

        lower, met = before(ends, enters, weights, 0) - before(ends, ends, weights, 1)
        missed, led = before(ends, ends, leading, 0) - before(enters, ends, leading, 0)
        pairs = leading @ met
        if pairs <= 1e-9:
            return np.zeros(len(rank))
        share = leading @ lower / pairs
        return (leading * (lower - share * met) + weights * (led - missed - share * led)) / pairs


@kernel
def _sum_before(
    limits: np.ndarray,
    askers: np.ndarray,
    keys: np.ndarray,
    points: np.ndarray,
    rank: np.ndarray,
    weights: np.ndarray,
    tree: np.ndarray,
    level: np.ndarray,  # the weight at each rank
    out: np.ndarray,
) -> None:
    """For each row, the weight of those with a key below its limit: of lower rank, and in all."""
    added, total = 0, 0.0
    for i in askers:
        while added < points.size and keys[points[added]] < limits[i]:
            j = points[added]
            if weights[j]:
                _add(tree, rank[j], weights[j])
                level[rank[j]] += weights[j]
                total += weights[j]
            added += 1
        out[0, i] = _below(tree, rank[i] - 1) + level[rank[i]] / 2 if added else 0.0
        out[1, i] = total
