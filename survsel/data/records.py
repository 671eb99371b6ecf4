"""A checked cohort, as arrays."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from survsel.data.findings import Finding
from survsel.data.io.source import Source
from survsel.data.io.table import Match
from survsel.data.schema import Schema, Variable
from survsel.data.terms import Terms
from survsel.outcomes import Outcome


@dataclass(frozen=True)
class Counts:
    """The flow from the rows that were read to the rows that are analysed."""

    read: int
    left_out: dict[str, int] = field(default_factory=dict)  # reason, such as "no outcome" -> rows
    events_left_out: int = 0  # among those rows

    def without(self, reason: str, rows: np.ndarray, events: np.ndarray | None) -> "Counts":
        """The counts once these rows are left out too."""
        left_out = self.left_out | {reason: self.left_out.get(reason, 0) + int(rows.sum())}
        lost = 0 if events is None else int(events[rows].sum())
        return Counts(self.read, left_out, self.events_left_out + lost)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class OutcomeColumns:
    """The outcome's columns, spelled as in the file, and how they were read."""

    time: str | None = None
    other_times: tuple[str, ...] = ()  # follow-up ends at the latest of these and `time`
    event: str | None = None
    origin: str | None = None  # with it, `time` is a date and follow-up is in days
    start: str | None = None
    outcome: str | None = None
    weights: str | None = None
    event_values: tuple[str, ...] = ()  # values of `event`, or of a binary `outcome`, that count
    competing_values: tuple[str, ...] = ()
    other_values: tuple[str, ...] = ()  # censored, or not a case


@dataclass(frozen=True, eq=False)
class Constraints:
    """`always`, `group`, `lower` and `upper` as arrays over the design columns, for fit_path."""

    penalty_factor: np.ndarray  # 0 for an `always` variable, otherwise 1
    groups: np.ndarray  # integer labels: one for a named block, one for each other variable
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    always: tuple[str, ...] = ()  # variables, spelled as in the file
    blocks: dict[str, tuple[str, ...]] = field(default_factory=dict)  # name -> variables


@dataclass(frozen=True, eq=False)
class Grouping:
    """Centres, or the levels of a subgroup."""

    name: str
    levels: tuple[str, ...]
    codes: np.ndarray  # positions in `levels`; -1 for a row in none

    def rows(self) -> dict[str, np.ndarray]:
        return {level: np.flatnonzero(self.codes == k) for k, level in enumerate(self.levels)}

    def take(self, rows: np.ndarray) -> "Grouping":
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True, eq=False)
class Cohort:
    """The rows to analyse, gaps included. `take` subsets the arrays and shares all else."""

    outcome: Outcome
    values: np.ndarray  # (n, variables) floats: numbers, 0/1 or level codes; NaN where missing
    terms: Terms  # the candidates, before anything is learned
    outcome_columns: OutcomeColumns
    constraints: Constraints
    source: Source
    counts: Counts
    findings: tuple[Finding, ...] = ()
    labels: dict[str, str] = field(default_factory=dict)  # the settings', by the file's spelling
    units: dict[str, str] = field(default_factory=dict)
    benchmarks: dict[str, np.ndarray] = field(default_factory=dict)  # existing scores, by column
    subgroups: dict[str, Grouping] = field(default_factory=dict)
    centres: Grouping | None = None
    unusable: dict[str, str] = field(default_factory=dict)  # validation only: variable -> why
    unknown: dict[str, int] = field(default_factory=dict)  # likewise: variable -> rows pooled
    identifiers: dict[str, np.ndarray] = field(default_factory=dict)  # as read, for --validate
    rows: np.ndarray | None = None  # under --keep-predictions: what the file calls each row
    matches: tuple[Match, ...] = ()  # the samples that were joined to the rows as read

    @property
    def family(self) -> str:
        return self.outcome.family

    @property
    def y(self) -> Any:
        """As `fit_path` takes it."""
        return self.outcome.y

    @property
    def schema(self) -> Schema:
        return self.terms.schema

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self.schema.variables

    @property
    def n(self) -> int:
        """Rows, of which a patient may have several."""
        return len(self.values)

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.values).any())

    def take(self, rows: np.ndarray) -> "Cohort":
        """The cohort of these rows (indices, which may repeat, or a mask)."""
        return replace(
            self,
            outcome=self.outcome.take(rows),
            values=self.values[rows],
            rows=None if self.rows is None else self.rows[rows],
            benchmarks={name: score[rows] for name, score in self.benchmarks.items()},
            subgroups={name: grouping.take(rows) for name, grouping in self.subgroups.items()},
            centres=self.centres and self.centres.take(rows),
        )
