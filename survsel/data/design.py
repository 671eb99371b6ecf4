"""Imputation and coding: learned on training rows, stored, and applied unchanged to other rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from survsel.data.schema import Schema, Variable

if TYPE_CHECKING:
    from survsel.data.cohort import Cohort

_BLOCK_CELLS = 2_000_000  # sorting works on a copy, so take this many cells at a time


@dataclass(frozen=True, eq=False)
class Design:
    """Turns variables into the columns that a model is fitted on.

    A missing number becomes the training median. A missing yes/no or category becomes each
    level's training share, which, unlike the commonest level, has no ties to break by name.
    Every resample of a cohort gets the same columns: a level that its rows lack is all zero.
    """

    schema: Schema
    fill: np.ndarray  # per design column: what a gap becomes (on the log scale where logged)
    low: np.ndarray  # per variable: the training range, untransformed
    high: np.ndarray

    @classmethod
    def learn(cls, cohort: "Cohort") -> "Design":
        return cls.of(cohort.schema, cohort.values)

    @classmethod
    def of(cls, schema: Schema, values: np.ndarray) -> "Design":
        low, median, high = _range_and_median(values)
        fill = median[schema.owner]
        fill[schema.logged] = np.log(fill[schema.logged])
        if schema.indicator.any():
            codes = values[:, schema.owner[schema.indicator]]
            level = schema.level[schema.indicator]
            marked = (codes == np.where(level < 0, 1, level)).sum(axis=0)
            fill[schema.indicator] = marked / np.maximum((~np.isnan(codes)).sum(axis=0), 1)
        return cls(schema, fill, low, high)

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.schema.variables

    @property
    def columns(self) -> tuple[str, ...]:
        """Names of the design columns: `age`, `log(bili)`, `smoker`, `sex=Male`."""
        return self.schema.columns

    @property
    def owner(self) -> np.ndarray:
        """For each design column, the position of its variable in `variables`."""
        return self.schema.owner

    def matrix(self, cohort: "Cohort") -> np.ndarray:
        """The cohort's rows without gaps, as a new array. It may hold more variables than this."""
        if cohort.schema is self.schema:
            return self.encode(cohort.values)
        return self.encode(cohort.values[:, cohort.positions(self.schema.names)])

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Design columns from one column of values per variable (NaN where missing)."""
        schema = self.schema
        matrix = np.take(values, schema.owner, axis=1)
        gaps = np.isnan(matrix)
        levels = schema.level >= 0
        matrix[:, levels] = matrix[:, levels] == schema.level[levels]
        matrix[:, schema.logged] = np.log(matrix[:, schema.logged])
        np.copyto(matrix, self.fill, where=gaps)
        return matrix

    def columns_of(self, variables: Iterable[str]) -> np.ndarray:
        """Positions of the design columns that these variables make, ascending."""
        wanted = set(variables)
        kept = np.array([name in wanted for name in self.schema.names], dtype=bool)
        return np.flatnonzero(kept[self.owner])

    def subset(self, variables: Iterable[str]) -> "Design":
        """The design of these variables alone. They keep this design's order."""
        columns = self.columns_of(variables)
        kept = np.unique(self.owner[columns])
        schema = replace(self.schema, variables=tuple(self.variables[j] for j in kept))
        return Design(schema, self.fill[columns], self.low[kept], self.high[kept])

    def to_dict(self) -> dict[str, Any]:
        learned = {key: getattr(self, key).tolist() for key in ("fill", "low", "high")}
        return self.schema.to_dict() | {"columns": list(self.columns)} | learned

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Design":
        schema = Schema.from_dict(stored)
        fill, low, high = (np.array(stored[key], dtype=float) for key in ("fill", "low", "high"))
        if len(fill) != len(schema.columns) or not len(low) == len(high) == len(schema.variables):
            raise ValueError("the design's stored values do not match its variables")
        return cls(schema, fill, low, high)


def _range_and_median(values: np.ndarray) -> np.ndarray:
    """Rows of minimum, median and maximum, ignoring gaps."""
    summary = np.empty((3, values.shape[1]))
    step = max(1, _BLOCK_CELLS // max(len(values), 1))
    for first in range(0, values.shape[1], step):
        block = values[:, first : first + step].T.copy()
        block.sort(axis=1)  # gaps go last
        last = np.maximum((~np.isnan(block)).sum(axis=1) - 1, 0)
        each = np.arange(len(block))
        median = (block[each, last // 2] + block[each, (last + 1) // 2]) / 2
        summary[:, first : first + step] = block[:, 0], median, block[each, last]
    # A variable that these rows never record becomes a constant, and one that has a logarithm.
    return np.nan_to_num(summary, nan=1.0)
