"""A cohort's candidates, or a model's terms, side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from survsel.data.schema import Schema
from survsel.data.terms.base import Term
from survsel.data.terms.curve import Curve
from survsel.data.terms.interaction import Interaction

TERMS: dict[str, type[Term]] = {kind.kind: kind for kind in (Term, Curve, Interaction)}


@dataclass(frozen=True, eq=False)
class Terms:
    """A schema's terms side by side. Where none learns anything, every resample shares them."""

    schema: Schema
    each: tuple[Term, ...]

    @classmethod
    def plain(cls, schema: Schema) -> "Terms":
        return cls(schema, tuple(Term((variable,)) for variable in schema.variables))

    @cached_property
    def are_plain(self) -> bool:
        """Whether the design's columns are the coded columns themselves."""
        return self.names == self.schema.names and all(term.is_plain for term in self.each)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(term.name for term in self.each)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for term in self.each for column in term.columns)

    @cached_property
    def owner(self) -> np.ndarray:
        """For each design column, the position of its term."""
        return np.repeat(np.arange(len(self.each)), [len(term.columns) for term in self.each])

    @cached_property
    def categories(self) -> frozenset[str]:
        return frozenset(term.name for term in self.each if term.needs_reference)

    @cached_property
    def coded_columns(self) -> list[int]:
        """Where the variables' own columns are, among a cohort's candidates' columns."""
        place = {column: j for j, column in enumerate(self.columns)}
        return [place[column] for column in self.schema.columns]

    @cached_property
    def parents(self) -> dict[str, tuple[str, ...]]:
        """For each term that cannot be in a model without others, those others."""
        return {term.name: term.parents for term in self.each if term.parents}

    def with_parents(self, names: Iterable[str]) -> set[str]:
        return {needed for name in names for needed in (name, *self.parents.get(name, ()))}

    def __contains__(self, name: str) -> bool:
        return name in self._position

    def __getitem__(self, name: str) -> Term:
        return self.each[self._position[name]]

    @cached_property
    def _position(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    def positions(self, names: Iterable[str]) -> list[int]:
        return [self._position[name] for name in names]

    def columns_of(self, names: Iterable[str]) -> np.ndarray:
        """Positions of the design columns that these terms make, ascending."""
        kept = np.zeros(len(self.each), dtype=bool)
        kept[self.positions(names)] = True
        return np.flatnonzero(kept[self.owner])

    def subset(self, names: Iterable[str]) -> "Terms":
        """These terms, in this order, over the variables that they need."""
        kept = tuple(self.each[j] for j in sorted(set(self.positions(names))))
        needed = {variable.name for term in kept for variable in term.inputs}
        variables = tuple(self.schema.variables[j] for j in sorted(self.schema.positions(needed)))
        return Terms(replace(self.schema, variables=variables), kept)

    def learn(self, coded: np.ndarray) -> "Terms":
        if self.are_plain:
            return self
        each = (t if t.is_plain else t.learn(coded[:, self._inputs(t)]) for t in self.each)
        return replace(self, each=tuple(each))

    def encode(self, coded: np.ndarray) -> np.ndarray:
        if self.are_plain:
            return coded
        # One pass copies the plain terms, of which there may be thousands, and makes room.
        sources: list[int] = []
        others = {}
        for term in self.each:
            if not term.is_plain:
                others[len(sources)] = term
            sources += self._inputs(term) if term.is_plain else [0] * len(term.columns)
        X = coded.take(np.array(sources, dtype=int), axis=1)
        for first, term in others.items():
            X[:, first : first + len(term.columns)] = term.encode(coded[:, self._inputs(term)])
        return X

    def _inputs(self, term: Term) -> list[int]:
        return [j for variable in term.inputs for j in self._spans[variable.name]]

    @cached_property
    def _spans(self) -> dict[str, range]:
        edges = np.searchsorted(self.schema.owner, np.arange(len(self.schema.names) + 1)).tolist()
        return dict(zip(self.schema.names, map(range, edges, edges[1:]), strict=False))

    def to_list(self) -> list[dict[str, Any]]:
        return [term.to_dict() for term in self.each]

    @classmethod
    def from_list(cls, schema: Schema, stored: Sequence[dict[str, Any]]) -> "Terms":
        def term(kind: str, inputs: list[str], **learned: Any) -> Term:
            variables = tuple(schema.variables[j] for j in schema.positions(inputs))
            return TERMS[kind](variables, **learned)

        return cls(schema, tuple(term(**entry) for entry in stored))
