"""Coding, imputation and terms: learned on training rows, and replayed on other rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from survsel.data.design.filling import Filling
from survsel.data.records import Cohort
from survsel.data.rounding import round_step, to_digits, to_step
from survsel.data.schema import Schema, Variable
from survsel.data.terms import Terms

_RANGE_STEPS = 8  # a published range ends on a round step that fits it at least this often


@dataclass(frozen=True, eq=False)
class _Rows:
    """Training rows. What they teach is worked out when first needed, which is often never."""

    schema: Schema
    values: np.ndarray = field(repr=False)
    patient: np.ndarray | None = field(repr=False)

    @cached_property
    def filling(self) -> Filling:
        return Filling.learn(self.schema, self.schema.code(self.values), self.patient)

    @cached_property
    def range(self) -> np.ndarray:
        # A variable that these rows never record becomes a constant, and one that has a logarithm.
        return np.nan_to_num([np.fmin.reduce(self.values), np.fmax.reduce(self.values)], nan=1.0)

    def subset(self, schema: Schema, kept: list[int]) -> "_Rows":
        if len(kept) == len(self.schema.variables):  # Its filling may be known already.
            return self
        return _Rows(schema, self.values.take(kept, axis=1), self.patient)

    def published(self) -> "_Summary":
        schema = self.schema
        ends = [_outwards(v, *pair) for v, pair in zip(schema.variables, self.range.T, strict=True)]
        low, high = np.array(ends).reshape(-1, 2).T
        widths = np.where(schema.indicator, 1.0, np.ptp(schema.code(self.range), axis=0))
        return _Summary(self.filling.rounded(widths), np.array([low, high]))


@dataclass(frozen=True, eq=False)
class _Summary:
    """All that a model keeps of its training rows, rounded so that none of it is a patient's."""

    filling: Filling
    range: np.ndarray

    def subset(self, schema: Schema, kept: list[int]) -> "_Summary":
        columns = np.isin(self.filling.schema.owner, kept)
        return _Summary(self.filling.subset(schema, columns), self.range[:, kept])

    def published(self) -> "_Summary":
        return self


@dataclass(frozen=True, eq=False)
class Design:
    """Turns variables into the columns that a model is fitted on.

    A gap becomes its mean given the row's other variables in this design (see `Filling`).
    Every resample of a cohort gets the same columns: a level that its rows lack is all zero.
    """

    terms: Terms
    learned: _Rows | _Summary

    @classmethod
    def learn(cls, cohort: Cohort) -> "Design":
        return cls.learn_and_encode(cohort.terms, cohort.values, cohort.outcome.clusters)[0]

    @classmethod
    def learn_and_encode(
        cls, terms: Terms, values: np.ndarray, patient: np.ndarray | None = None
    ) -> tuple["Design", np.ndarray]:
        """The design of these training rows, and its columns for them."""
        design = cls(terms, _Rows(terms.schema, values, patient))
        coded = design._filled(values)
        design = replace(design, terms=terms.learn(coded))
        return design, design.terms.encode(coded)

    @property
    def schema(self) -> Schema:
        return self.terms.schema

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.schema.variables

    @property
    def columns(self) -> tuple[str, ...]:
        """Names of the design columns: `age`, `log(bili)`, `smoker`, `sex=Male`."""
        return self.terms.columns

    @property
    def owner(self) -> np.ndarray:
        """For each design column, the position of its term."""
        return self.terms.owner

    @property
    def filling(self) -> Filling:
        return self.learned.filling

    @property
    def fill(self) -> np.ndarray:
        """Per coded column: what a gap becomes in a row of which nothing else is known."""
        return self.filling.centre

    @property
    def low(self) -> np.ndarray:
        """Per variable: where the training range starts, untransformed."""
        return self.learned.range[0]

    @property
    def high(self) -> np.ndarray:
        return self.learned.range[1]

    def matrix(self, cohort: Cohort) -> np.ndarray:
        """The cohort's rows without gaps, as a new array. It may hold more variables than this."""
        if cohort.schema is self.schema:
            return self.encode(cohort.values)
        return self.encode(cohort.values.take(cohort.schema.positions(self.schema.names), axis=1))

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Design columns from one column of values per variable (NaN where missing)."""
        return self.terms.encode(self._filled(values))

    def _filled(self, values: np.ndarray) -> np.ndarray:
        coded = self.schema.code(values)
        return self.filling.apply(coded) if np.isnan(coded).any() else coded

    def columns_of(self, terms: Iterable[str]) -> np.ndarray:
        return self.terms.columns_of(terms)

    def subset(self, names: Iterable[str], publish: bool = True) -> "Design":
        """The design of these terms alone, in this design's order, fit to be published.

        It fills gaps from its own variables, and keeps no training row. Without `publish` it keeps
        them and learns nothing yet, which gives the same columns for rows that have no gap.
        """
        terms = self.terms.subset(names)
        kept = self.schema.positions(terms.schema.names)
        learned = self.learned.subset(terms.schema, kept)
        return Design(terms, learned.published() if publish else learned)

    def to_dict(self) -> dict[str, Any]:
        if isinstance(self.learned, _Rows):
            return self.subset(self.terms.names).to_dict()
        terms = {"terms": self.terms.to_list(), "columns": list(self.columns)}
        ends = {"low": self.low.tolist(), "high": self.high.tolist()}
        return self.schema.to_dict() | terms | ends | self.filling.to_dict()

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Design":
        schema = Schema.from_dict(stored)
        if not len(stored["low"]) == len(stored["high"]) == len(schema.variables):
            raise ValueError("the design's stored ranges do not match its variables")
        ends = np.array([stored["low"], stored["high"]], dtype=float)
        summary = _Summary(Filling.from_dict(schema, stored), ends)
        return cls(Terms.from_list(schema, stored["terms"]), summary)


def _outwards(variable: Variable, low: float, high: float) -> tuple[float, float]:
    """A range's exact ends are two patients' values."""
    if variable.kind != "number":
        return 0.0, float(max(len(variable.levels) - 1, 1))
    if low == high:
        return to_digits(low, 2, math.floor), to_digits(high, 2, math.ceil)
    step = round_step((high - low) / _RANGE_STEPS)
    start = to_step(low, step, math.floor)
    if variable.log:
        start = max(start, to_digits(low, 1, math.floor))
    return start, to_step(high, step, math.ceil)
