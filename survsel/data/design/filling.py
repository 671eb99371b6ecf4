"""What a model makes of a gap: its mean given the patient's other values, never the outcome.

One mean, spread and correlation matrix serve every pattern of gaps. Without correlations, a gap
is simply its column's centre.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from survsel.data.rounding import round_step, to_digits, to_step
from survsel.data.schema import Schema

FEWEST = 5  # patients who must carry a column's variation, or it would describe them
MOST_LINKED = 120  # columns: the work grows as the cube of a row's gaps among them
_FEWEST_TOGETHER = 10  # rows that record both of two columns
_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Filling:
    schema: Schema
    centre: np.ndarray  # per coded column (on the log scale where logged)
    linked: np.ndarray  # the coded columns that are correlated with another, ascending
    spread: np.ndarray  # of each of those
    correlation: np.ndarray  # among them; positive definite

    @classmethod
    def learn(
        cls, schema: Schema, coded: np.ndarray, patient: np.ndarray | None = None
    ) -> "Filling":
        known = ~np.isnan(coded)
        count = known.sum(axis=0)
        scores = np.where(known, coded, 0.0)
        centre = scores.sum(axis=0) / np.maximum(count, 1)
        scores -= centre
        scores *= known
        spread = np.sqrt(np.einsum("ij,ij->j", scores, scores) / np.maximum(count, 1))
        scores /= np.where(spread > 1e-12 * np.abs(centre), spread, np.inf)
        common = _carriers(scores, patient) >= FEWEST
        chosen = _worth_linking(scores, count, common)
        correlation, shift = _correlations(scores.take(chosen, 1), known.take(chosen, 1))
        centre[chosen] -= shift * spread[chosen]
        # Filled with its share, a level of one patient would vary more as a flag for "missing"
        # than as itself. And the mean of a number that one patient dominates is that patient's.
        rare = ~common & schema.indicator
        shares = np.where(rare, centre > 0.5, centre)
        some = np.bincount(schema.owner, shares)[schema.owner] > 0
        centre = np.where(some | (schema.level < 0) | ~_in_category(schema), shares, centre)
        for j in np.flatnonzero(~common & ~schema.indicator & (count > 0)):
            values = np.sort(coded[known[:, j], j])
            centre[j] = values[len(values) // 4 : len(values) - len(values) // 4].mean()
        return cls._of(schema, _as_shares(schema, centre), chosen, spread[chosen], correlation)

    @classmethod
    def _of(
        cls,
        schema: Schema,
        centre: np.ndarray,
        linked: np.ndarray,
        spread: np.ndarray,
        correlation: np.ndarray,
    ) -> "Filling":
        """Without the links that link nothing."""
        kept = np.count_nonzero(correlation, axis=0) > 1
        return cls(schema, centre, linked[kept], spread[kept], correlation[np.ix_(kept, kept)])

    def rounded(self, widths: np.ndarray) -> "Filling":
        """With the few digits that can be published. `widths` are the coded columns' ranges."""
        centre = [
            to_step(value, round_step(width / 500)) if width > 0 else to_digits(value, 3)
            for value, width in zip(self.centre.tolist(), widths.tolist(), strict=True)
        ]
        spread = np.array([to_digits(value, 2) for value in self.spread.tolist()])
        correlation = self.correlation.round(2) + 0.0
        while len(spread) and np.linalg.eigvalsh(correlation)[0] < 0.005:
            correlation = np.trunc(95 * correlation) / 100 + 0.0
            np.fill_diagonal(correlation, 1.0)
        shares = _as_shares(self.schema, np.array(centre))
        return self._of(self.schema, shares, self.linked, spread, correlation)

    def subset(self, schema: Schema, kept: np.ndarray) -> "Filling":
        """For the schema of some variables, whose coded columns `kept` marks."""
        inside = kept[self.linked]
        linked = (np.cumsum(kept) - 1)[self.linked[inside]]
        correlation = self.correlation[np.ix_(inside, inside)]
        return self._of(schema, self.centre[kept], linked, self.spread[inside], correlation)

    def apply(self, coded: np.ndarray) -> np.ndarray:
        """Fill the gaps of `coded`, in place."""
        gaps = np.isnan(coded)
        np.copyto(coded, self.centre, where=gaps)
        hidden = gaps[:, self.linked]
        rows = np.flatnonzero(hidden.any(axis=1))
        if rows.size:
            block, centre = np.ix_(rows, self.linked), self.centre[self.linked]
            scores = self._expected((coded[block] - centre) / self.spread, hidden[rows])
            coded[block] = np.where(hidden[rows], centre + self.spread * scores, coded[block])
            coded[rows] = _as_shares(self.schema, coded[rows])
        return coded

    @cached_property
    def _precision(self) -> np.ndarray:
        return np.linalg.inv(self.correlation)

    def _expected(self, scores: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """With P the inverse correlation, a row's gaps g are -P[g, g]⁻¹ P[g, known] scores."""
        pull, counts = -scores @ self._precision, gaps.sum(axis=1)
        for count in np.unique(counts):
            alike = np.flatnonzero(counts == count)
            for rows in np.array_split(alike, math.ceil(len(alike) * count**2 / _BLOCK_CELLS)):
                own = np.nonzero(gaps[rows])[1].reshape(len(rows), count)
                inner = self._precision[own[:, :, None], own[:, None, :]]
                solved = np.linalg.solve(inner, pull[rows[:, None], own][..., None])
                scores[rows[:, None], own] = solved[..., 0]
        return scores

    def to_dict(self) -> dict[str, Any]:
        names = ("linked", "spread", "correlation")
        return {"fill": self.centre.tolist()} | {k: getattr(self, k).tolist() for k in names}

    @classmethod
    def from_dict(cls, schema: Schema, stored: dict[str, Any]) -> "Filling":
        centre, spread = (np.array(stored[key], dtype=float) for key in ("fill", "spread"))
        linked = np.array(stored["linked"], dtype=int)
        correlation = np.array(stored["correlation"], dtype=float).reshape(2 * linked.shape)
        if not (
            centre.shape == (len(schema.columns),)
            and spread.shape == linked.shape
            and np.isin(linked, np.arange(len(centre))).all()
            and np.isfinite([*centre, *spread, *correlation.flat]).all()
            and (spread > 0).all()
            and (np.linalg.eigvalsh(correlation) > 0).all()
        ):
            raise ValueError("the values that fill gaps do not match the variables")
        return cls(schema, centre, linked, spread, correlation)


def _carriers(scores: np.ndarray, patient: np.ndarray | None) -> np.ndarray:
    """About how many patients make each column vary: a rare level's own, or a third of them."""
    squares = scores * scores
    if patient is not None:
        order = np.argsort(patient, kind="stable")
        squares = np.add.reduceat(squares[order], np.unique(patient[order], return_index=True)[1])
    return squares.sum(axis=0) ** 2 / (np.einsum("ij,ij->j", squares, squares) + 1e-300)


def _worth_linking(scores: np.ndarray, count: np.ndarray, common: np.ndarray) -> np.ndarray:
    """Every column if they are few. Else those with most gaps, and their closest partners."""
    columns = np.flatnonzero(common)
    if len(columns) <= MOST_LINKED:
        return columns
    gappy = columns[np.argsort(count[columns], kind="stable")[: MOST_LINKED // 2]]
    gappy = gappy[count[gappy] < len(scores)]
    z = np.abs(scores[:, gappy].T @ scores) / np.sqrt(count[gappy, None])
    closeness = z.max(axis=0, initial=0) * common
    closeness[gappy] = np.inf
    best = np.argsort(-closeness, kind="stable")[:MOST_LINKED]
    return np.sort(best[closeness[best] ** 2 > 2 * math.log(z.size + 2)])


def _correlations(scores: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's, from the rows that record both; and how far off each column's mean is, in SDs.

    Those that chance could give become zero, so unrelated variables add no noise to a gap.
    """
    rows, width = scores.shape
    if not width:
        return np.zeros((0, 0)), np.zeros(0)
    gappy = ~known.all(axis=0)
    recorded = known.compress(gappy, axis=1).astype(float)

    def where_recorded(values: np.ndarray) -> np.ndarray:
        """[j, k]: the sum of column j, over the rows that record column k."""
        totals = np.repeat(values.sum(axis=0)[:, None], width, axis=1)
        totals[:, gappy] = values.T @ recorded
        return totals

    together = np.minimum.outer(count := known.sum(axis=0), count)
    together[np.ix_(gappy, gappy)] = recorded.T @ recorded
    together, sums, squares = np.maximum(together, 1), where_recorded(scores), scores * scores
    variance = np.maximum(where_recorded(squares) - sums**2 / together, 1e-9)
    r = (scores.T @ scores - sums * sums.T / together) / np.sqrt(variance * variance.T)
    # Two rare or skewed columns are correlated by a few coincidences far more easily.
    tails = np.maximum(squares.T @ squares / together / (1 + 2 * r * r), 1)
    chance = max(4.0, 2 * math.log(width)) * tails / together
    r *= (1 - (chance / np.maximum(r * r, chance)) ** 2) * (together >= _FEWEST_TOGETHER)
    r[variance * variance.T < 1e-3] = 0  # one is constant where the other is recorded
    np.fill_diagonal(r, 0)
    # Pairs taken one at a time need not agree, and a category's levels add up to one.
    least = max(min(width / rows, 0.5), 0.02)
    r *= min(1.0, (1 - least) / max(-np.linalg.eigvalsh(r)[0], 1e-9))
    np.fill_diagonal(r, 1)
    # Where the others are high when a column is recorded, its recorded mean is high too.
    precision = np.linalg.inv(r)
    return r, -np.einsum("jk,kj->j", precision, sums / together.diagonal()) / precision.diagonal()


def _in_category(schema: Schema) -> np.ndarray:
    """Which coded columns are among several that add up to one."""
    return np.bincount(schema.owner)[schema.owner] > 1


def _as_shares(schema: Schema, coded: np.ndarray) -> np.ndarray:
    """In place: indicators within 0 and 1, and each category's adding up to one."""
    coded[..., schema.indicator] = coded[..., schema.indicator].clip(0, 1)
    if (inside := _in_category(schema)).any():
        _, first, which = np.unique(schema.owner[inside], return_index=True, return_inverse=True)
        totals = np.add.reduceat(coded[..., inside], first, axis=-1)
        coded[..., inside] /= np.where(totals > 0, totals, 1.0)[..., which]
    return coded
