"""A table of raw cells, whatever format it came from, and how options name its columns."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from survsel.data import findings
from survsel.data.findings import Finding, listing
from survsel.data.io.source import Source
from survsel.data.spelling import fold, tidy
from survsel.errors import InputError, suggestion

# A column's cells: Arrow text from a delimited file, or a NumPy array of numbers or of objects.
Cells = Any
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[ _]+(?=\d)")


class SeveralTables(InputError):
    """A file has several sheets, or R objects, that could be the cohort."""

    def __init__(self, names: list[str], file: str) -> None:
        super().__init__(names, file)
        self.names, self.file = names, file

    def __str__(self) -> str:
        return f"{self.file} holds several tables: {listing(self.names)}. Choose one with --sheet."


@dataclass(frozen=True, eq=False)
class Match:
    """Which sample of a joined table each row was given."""

    source: Source
    places: np.ndarray  # -1 for none


@dataclass(frozen=True, eq=False)
class RawTable:
    """Named columns of cells, one row per record, before any value is interpreted."""

    cells: dict[str, Cells]
    rows: np.ndarray  # each row's number, as a spreadsheet shows it
    source: Source
    decimal: str | None = "."  # the decimal mark that the file's text shows, if it shows one
    unnamed: frozenset[str] = frozenset()  # columns without a header, called `column 3`
    factors: frozenset[str] = frozenset()  # columns that the format declares to be categories
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    row_names: np.ndarray | None = None  # an R table's, or a DataFrame's index if it has no name
    exact: frozenset[str] = frozenset()  # columns, such as genes, that only their own name finds
    matches: tuple[Match, ...] = ()  # with each table that was joined

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.cells:
            names.setdefault(name_key(name), []).append(name)
        return names

    def find(self, name: str, *, exact: bool = False) -> str | None:
        """The column of this name; unless it or the search is `exact`, despite case and spaces."""
        if tidy(name) in self.cells:
            return tidy(name)
        alike = [] if exact else self._by_key.get(name_key(name), [])
        matches = [match for match in alike if match not in self.exact]
        if len(matches) > 1:
            raise InputError(f"'{name}' could be any of {listing(matches)}. Spell it exactly.")
        return matches[0] if matches else None

    def in_panel(self, name: str) -> bool:
        """Whether it is one of hundreds that were joined, as genes are: all are measurements."""
        return len(self.exact) > 200 and name in self.exact

    def needs_exact(self, name: str) -> bool:
        """Whether a name that differs only in case or spaces could be some other column."""
        return name in self.exact or len(self._by_key[name_key(name)]) > 1

    def resolve(self, name: str, option: str) -> str:
        """The column that an option names."""
        if (found := self.find(name)) is not None:
            return found
        if "," in name and all(map(self.find, parts := name.split(","))):
            repeated = findings.option(option, *map(str.strip, parts))
            raise InputError(f"{option} takes one column at a time, so repeat it: {repeated}.")
        hint = suggestion(name, self.cells) or f" Its columns are {listing(list(self.cells))}."
        if self.source.header_row is not None and not hint.startswith(" Did"):
            hint += f" If row {self.source.header_row} is not the header, give --header-row"
            hint += "; if the names are garbled, --encoding." if not self.source.sheet else "."
        raise InputError(f"{self.source.name} has no column '{name}' ({option}).{hint}")

    def expand(self, patterns: Iterable[str], option: str) -> list[str]:
        """The columns that these names or wildcards (* and ?) match."""
        found: list[str] = []
        for pattern in patterns:
            if self.find(pattern) is not None or not set(pattern) & set("*?"):
                found.append(self.resolve(pattern, option))
                continue
            glob = re.escape(name_key(pattern)).replace(r"\*", ".*").replace(r"\?", ".")
            matches = re.compile(glob).fullmatch
            names = [name for key, same in self._by_key.items() if matches(key) for name in same]
            if not names:
                raise InputError(f"No column of {self.source.name} matches '{pattern}' ({option}).")
            found += names
        return list(dict.fromkeys(found))


def name_key(name: Any) -> str:
    """A column's name without case, spaces or underscores, except that x1_1 is not x11."""
    return fold(_BETWEEN_DIGITS.sub("\u00b7", tidy(name))).replace("_", "")


def choose_table(
    headers: Mapping[str, Iterable[Any]], hints: Sequence[str], wanted: str | None, file: str
) -> str:
    """The table that --sheet names; else the one with the hinted columns; else the only one."""
    if wanted is not None:
        return pick_table(wanted, list(headers), file)
    keys = set(map(name_key, hints))
    names = [name for name, header in headers.items() if keys <= set(map(name_key, header))]
    if len(names := names or list(headers)) > 1:
        raise SeveralTables(names, file)
    return names[0]


def pick_table(wanted: str, names: list[str], file: str) -> str:
    """The sheet or R object that --sheet names, or numbers from 1."""
    matches = [n for n in names if n == wanted] or [n for n in names if fold(n) == fold(wanted)]
    if matches:
        return matches[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(
        f"{file} has no --sheet '{wanted}': it has {listing(names)}.{suggestion(wanted, names)}"
    )


def column_names(header: Sequence[Any], file: str) -> tuple[list[str], frozenset[str]]:
    """Tidy names, and those among them that were made up for an empty header cell."""
    given = [tidy(cell) for cell in header]
    names = [name or f"column {j + 1}" for j, name in enumerate(given)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{file} has more than one column called {listing(repeated)}. Give each column its "
            "own name."
        )
    return names, frozenset(name for name, own in zip(names, given, strict=True) if not own)


def distinct(cells: Cells) -> tuple[np.ndarray, list[Any]]:
    """The distinct cells in order of appearance (None if empty), and each row's place in them."""
    if isinstance(cells, np.ndarray):
        codes, found = pd.factorize(cells, use_na_sentinel=False)
        return codes, [None if pd.isna(cell) is True else cell for cell in found.tolist()]
    encoded = cells.dictionary_encode(null_encoding="encode").combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def take(cells: Cells, rows: np.ndarray) -> Cells:
    return cells[rows] if isinstance(cells, np.ndarray) else cells.take(pa.array(rows))


def as_list(cells: Cells) -> list[Any]:
    return cells.tolist() if isinstance(cells, np.ndarray) else cells.to_pylist()


def plain_numbers(cells: Cells, decimal: str | None) -> np.ndarray | None:
    """The column as floats if every cell is an ordinary number or empty: the fast, usual case."""
    if isinstance(cells, np.ndarray):
        return cells.astype(float, copy=False) if cells.dtype.kind in "fiu" else None
    import pyarrow.compute as pc

    if decimal == ",":
        # A point would be a thousands mark here, so make sure that it fails the cast.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    try:
        cells[:100].cast(pa.float64())  # A cast that fails goes on to the end, and slowly.
        numbers = cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    # Beside whole hundreds, the point of 1.020 could be a thousands mark.
    fraction = numbers != np.floor(numbers) if decimal is None else None
    if fraction is not None and (fraction & (numbers == numbers)).any():
        return None if (abs(numbers[~fraction]) >= 100).any() else numbers
    return numbers
