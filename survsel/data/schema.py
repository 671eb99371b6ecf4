"""What a cohort's variables are, and how they are coded as columns. No row's values are here."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

POOL = "(rare levels)"  # stands for the labels that too few patients hold to be shown


@dataclass(frozen=True)
class Variable:
    """One candidate predictor. Its values are numbers, 0/1, or positions in `levels`."""

    name: str
    kind: Literal["number", "yes/no", "category"]
    levels: tuple[str, ...] = ()  # ("no", "yes") for yes/no; empty for a number
    log: bool = False  # the design takes its natural logarithm; stored values are untransformed
    date: bool = False  # a number that counts days since 1970-01-01
    unit: str = ""  # typed beside each number in the training file, such as "mg"
    exact: bool = False  # in new rows, only this very name will do, as for a gene
    pooled: bool = False  # it had rare labels: an unknown one is POOL, or without that level, a gap
    marks: str = ""  # it is a yes/no that says whether this column is missing

    @property
    def source(self) -> str:
        """The column of a file that it is read from."""
        return self.marks or self.name

    @property
    def coded_levels(self) -> range:
        """A category's levels that get a column: the second of two, otherwise all."""
        count = len(self.levels) if self.kind == "category" else 0
        return range(1, 2) if count == 2 else range(count)

    @property
    def columns(self) -> tuple[str, ...]:
        """Names of its coded columns: `age`, `log(bili)`, `smoker`, `sex=Male`."""
        if self.kind == "category":
            return tuple(f"{self.name}={self.levels[code]}" for code in self.coded_levels)
        return (f"log({self.name})" if self.log else self.name,)


@dataclass(frozen=True)
class Compound:
    """How cells of the training file that held more than one value were taken apart."""

    kind: Literal["pair", "ticks", "tags"]  # 180/90, a list such as 2,5, or `age: 61`
    column: str  # empty for tags, which are gathered from any column
    keys: tuple[str, ...]  # the options or the tags, folded
    names: tuple[str, ...]  # the parts; that of the pooled options, if any, comes last
    pooled: bool = False  # it had rare options, so an unknown one is not refused


@dataclass(frozen=True)
class Schema:
    """The variables, and all else that reading new rows needs. Every resample shares one."""

    variables: tuple[Variable, ...]
    strata: tuple[Variable, ...] = ()  # categories whose combination labels a stratum
    exposure: str | None = None  # the column whose logarithm is the offset
    id: str | None = None  # the column that names the patient
    na: tuple[str, ...] = ()  # declared missing codes, as VALUE or COLUMN=VALUE
    identifiers: tuple[str, ...] = ()  # columns left out as such, to copy beside predictions
    compounds: tuple[Compound, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for variable in self.variables for column in variable.columns)

    @cached_property
    def owner(self) -> np.ndarray:
        """For each coded column, the position of its variable."""
        widths = [len(variable.columns) for variable in self.variables]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def level(self) -> np.ndarray:
        """For each coded column, the code of the level that it marks, or -1."""
        codes = [code for variable in self.variables for code in variable.coded_levels or [-1]]
        return np.array(codes, dtype=int)

    @cached_property
    def logged(self) -> np.ndarray:
        """Which coded columns are logarithms."""
        return np.array([variable.log for variable in self.variables], dtype=bool)[self.owner]

    @cached_property
    def indicator(self) -> np.ndarray:
        """Which coded columns are 0/1: yes/no variables and levels."""
        return np.array([v.kind != "number" for v in self.variables], dtype=bool)[self.owner]

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    def positions(self, names: Iterable[str]) -> list[int]:
        return [self._position[name] for name in names]

    def span(self, name: str) -> range:
        """Where a variable's coded columns are."""
        j = self._position[name]
        return range(*np.searchsorted(self.owner, [j, j + 1]))

    def code(self, values: np.ndarray) -> np.ndarray:
        """The coded columns, as a new array, from a column per variable. Gaps stay NaN."""
        coded = np.take(values, self.owner, axis=1)
        if (levels := self.level >= 0).any():
            np.copyto(coded, coded == self.level, where=levels & ~np.isnan(coded))
        coded[:, self.logged] = np.log(coded[:, self.logged])
        return coded

    def to_dict(self) -> dict[str, Any]:
        def plain(variables: tuple[Variable, ...]) -> list[dict[str, Any]]:
            return [asdict(v) | {"levels": list(v.levels)} for v in variables]

        return {
            "variables": plain(self.variables),
            "strata": plain(self.strata),
            "exposure": self.exposure,
            "id": self.id,
            "na": list(self.na),
            "identifiers": list(self.identifiers),
            "compounds": [
                asdict(c) | {"keys": list(c.keys), "names": list(c.names)} for c in self.compounds
            ],
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Schema":
        def typed(key: str) -> tuple[Variable, ...]:
            return tuple(Variable(**v | {"levels": tuple(v["levels"])}) for v in stored[key])

        lists = {key: tuple(stored[key]) for key in ("na", "identifiers")}
        lists["compounds"] = tuple(
            Compound(**c | {"keys": tuple(c["keys"]), "names": tuple(c["names"])})
            for c in stored.get("compounds", ())
        )
        return cls(typed("variables"), typed("strata"), stored["exposure"], stored["id"], **lists)
