"""A censored outcome, by partial likelihood."""

from itertools import pairwise
from math import lgamma
from typing import Any

import numpy as np

from survsel.errors import InputError
from survsel.glm._compiled.kernel import FloatRows, IntRows, kernel
from survsel.glm.checks import case_weights, codes
from survsel.glm.concordance import concordance
from survsel.glm.families import risk_sets as sets
from survsel.glm.families.base import Family, RowLoss
from survsel.glm.surv import as_surv


class Cox(Family):
    """loss = (ℓ_saturated - ℓ) / Σw, where ℓ is the log partial likelihood (Cox 1972).

    Ties are Breslow's or Efron's. A row censored at an event's time is at risk for it. With
    competing events in the outcome, the risk sets are Fine and Gray's, with censoring estimated in
    each stratum from the rows that have weight.
    """

    name = "cox"
    fold_measures = ("deviance", "C")
    evaluate = staticmethod(sets.evaluate)
    value = staticmethod(sets.value)
    curve = staticmethod(sets.curve)
    has_intercept = False
    early_stop = (4, 1e-3, True)

    def __init__(
        self, y: Any, weights: Any = None, ties: str = "breslow", strata: Any = None
    ) -> None:
        self.y = y = as_surv(y)
        self.ties, n = ties, len(y)
        plain = sets.SQUARES if ties == "breslow" else sets.FRESH_RISK
        self.state_rows = plain if y.start is None else sets.STATE_ROWS
        if n == 0:
            raise InputError("y has no rows.")
        plain = sets.TIE_START if ties == "breslow" else sets.ABSENT
        rows = plain if y.start is None else sets.ABSENT + 1
        self.ints = ints = np.zeros((rows, n + 1), np.int64)
        if strata is None:
            self.strata, self.labels, bounds = None, [None], np.array([0, n])
            self.order = np.argsort(y.time)
        else:
            self.labels, self.strata = codes(strata, "strata", n)
            bounds = np.append(0, np.cumsum(np.bincount(self.strata)))
            self.order = np.lexsort((y.time, self.strata))
        time, self._event = y.time[self.order], y.event[self.order]
        ints[sets.COUNTS, sets.N_STRATA] = len(self.labels)
        ints[sets.STRATA, : len(bounds)] = bounds
        ints[sets.BEGINS, 1:n] = sets.NEW_TIME * (time[1:] != time[:-1])
        ints[sets.BEGINS, bounds] = sets.NEW_STRATUM
        if y.start is not None:
            start = y.start[self.order]
            for a, b in pairwise(bounds):
                before = np.searchsorted(time[a:b], start[a:b], side="right")
                ints[sets.ABSENT, a:b] = np.where(before > 0, a + before - 1, -1)
        self._weigh(case_weights(weights, n))

    def _tables(self, share: np.ndarray) -> np.ndarray:
        competing = self.y.competing
        floats = np.zeros(
            (sets.UNCENSORED if competing is None else sets.COMPETING + 1, len(share))
        )
        floats[sets.SHARE], floats[sets.DEATH] = share, share * self._event
        if self.ties == "efron":
            self.ints = self.ints.copy()
        _charge_deaths(floats, self.ints, self.ties == "efron")
        if competing is not None:
            _estimate_censoring(floats, self.ints, self.arrange(competing))
        return floats

    def check_fittable(self, intercept: bool) -> None:
        if not np.count_nonzero(self.floats[sets.DEATH]):
            raise InputError("There are no events in the rows used: event is 0 in every one.")

    def classes(self) -> np.ndarray:
        return self.y.event if self.y.competing is None else self.y.event + 2 * self.y.competing

    def separable(self) -> list[np.ndarray]:
        return [self.y.event]

    @classmethod
    def inverse_link(cls, eta: np.ndarray) -> np.ndarray:
        """The relative hazard."""
        return np.exp(eta)

    def row_losses(self) -> dict[str, RowLoss]:
        return {}

    def fold_score(self, measure: str, rows: np.ndarray, eta: np.ndarray) -> np.ndarray:
        y, weights = self.y[rows], self.weights[rows]
        strata = None if self.strata is None else self.strata[rows]
        if measure == "C":
            return concordance(y, eta, weights, strata)
        return 2 * Cox(y, weights, self.ties, strata).loss(eta)

    def baseline(self, eta: Any) -> dict[Any, tuple[np.ndarray, np.ndarray]]:
        """For each stratum, its event times and the cumulative hazard there at eta = 0."""
        assert self.order is not None
        n = len(self.y)
        state = self._evaluate(eta)[2]
        segments = int(state[sets.SUMS, n])
        lengths = np.diff(state[sets.BOUNDS, : segments + 1]).astype(np.int64)
        level = np.repeat(state[sets.LEVEL, :segments], lengths)
        curves: dict[Any, tuple[np.ndarray, np.ndarray]] = {}
        for stratum, label in enumerate(self.labels):
            a, b = self.ints[sets.STRATA, stratum : stratum + 2]
            at = a + np.flatnonzero(state[sets.HAZARD, a:b])
            with np.errstate(over="ignore"):
                jumps = np.exp(np.log(state[sets.HAZARD, at]) - level[at])
            curves[label] = (self.y.time[self.order[at]], np.cumsum(jumps))
        return curves


@kernel
def _charge_deaths(floats: FloatRows, ints: IntRows, efron: bool) -> None:
    """Fill in the deaths at each time, Efron's ties and the saturated likelihood."""
    start = deaths = ties = 0
    weight = saturated = 0.0
    for i in range(floats.shape[1]):
        weight += floats[sets.DEATH, i]
        deaths += floats[sets.DEATH, i] > 0
        if not ints[sets.BEGINS, i + 1]:
            continue
        if deaths:
            saturated -= weight * np.log(weight)
        if efron and deaths > 1:
            saturated -= weight * (lgamma(deaths + 1.0) / deaths - np.log(deaths))
            ints[sets.TIE_START, ties], ints[sets.TIE_END, ties] = start, i + 1
            ints[sets.TIE_DEATHS, ties] = deaths
            ties += 1
        else:
            floats[sets.CHARGE, start] = weight
        start, deaths, weight = i + 1, 0, 0.0
    ints[sets.COUNTS, sets.N_TIES], floats[sets.SATURATED, 0] = ties, saturated


@kernel
def _estimate_censoring(floats: FloatRows, ints: IntRows, competing: Any) -> None:
    """Kaplan–Meier for censoring, where events of either kind come first at a tied time."""
    for stratum in range(ints[sets.COUNTS, sets.N_STRATA]):
        first, end = ints[sets.STRATA, stratum], ints[sets.STRATA, stratum + 1]
        later = floats[sets.COMPETING]  # Until it is filled in, the weight of the rows after each.
        running = 0.0
        for i in range(end - 1, first - 1, -1):
            later[i] = running
            running += floats[sets.SHARE, i]
        uncensored, censored = 1.0, 0.0
        for i in range(first, end):
            remaining = later[i]
            floats[sets.UNCENSORED, i] = uncensored
            later[i] = 1 / uncensored if competing[i] and uncensored > 0 else 0.0
            if not competing[i]:
                censored += floats[sets.SHARE, i] - floats[sets.DEATH, i]
            if ints[sets.BEGINS, i + 1] and censored > 0:
                uncensored, censored = uncensored * remaining / (remaining + censored), 0.0
