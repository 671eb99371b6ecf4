"""Coefficients that a user saved from R, matched by name to the design's columns."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from survsel.data.schema import Schema, Variable
from survsel.errors import InputError, suggestion
from survsel.files import read_text
from survsel.report.spreadsheet import as_text

_HOW = 'In R: write.csv(as.matrix(coef(fit, s = "lambda.min")), "coefficients.csv")'


@dataclass(frozen=True, eq=False)
class Saved:
    coef: np.ndarray  # one per design column; 0 where the file has none
    intercept: float | None
    references: list[int]  # columns of the levels that R's model.matrix left out


def read_saved(path: Path, schema: Schema) -> Saved:
    coef, intercept, shift = np.zeros(len(schema.columns)), None, 0.0
    exact, loose = _spellings(schema)
    listed: dict[int, str] = {}
    for name, value in _rows(path):
        if name == "(Intercept)":
            intercept = value
            continue
        matches = exact.get(name) or loose.get(_letters(name))
        if not matches:
            raise InputError(
                f"'{name}' in '{path}' is no column here.{suggestion(name, schema.columns)}"
                " Give the settings (--categorical, --log, --as-is) that make R's columns."
            )
        if len(matches) > 1:
            either = " or ".join(f"'{schema.columns[j]}'" for j, _ in sorted(matches))
            raise InputError(
                f"'{name}' in '{path}' could be {either}. Write the one that is meant."
            )
        ((j, opposite),) = matches
        if j in listed:
            raise InputError(
                f"'{listed[j]}' and '{name}' in '{path}' are both the column '{schema.columns[j]}'."
                " Keep one."
            )
        listed[j] = name
        coef[j] = -value if opposite else value
        shift += value if opposite else 0
    return Saved(
        coef, None if intercept is None else intercept + shift, _references(schema, listed)
    )


def _rows(path: Path) -> list[tuple[str, float]]:
    """Names and values, as write.csv, write.csv2 or write.table leave them."""
    lines = [line for line in read_text(path).splitlines() if line.strip(",; \t")]
    for delimiter in ";\t, ":
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        if rows and all(len(row) >= 2 for row in rows[1:] or rows):
            break
    else:
        raise InputError(f"'{path}' must have a name and a coefficient on each line. {_HOW}")
    if len(rows[0]) < 2 or not rows[0][0] or _value(rows[0][-1]) is None:
        rows = rows[1:]
    if all(len(row) == 3 and row[0].isdigit() for row in rows):  # a data frame's row numbers
        rows = [row[1:] for row in rows]
    if not rows or any(len(row) != 2 for row in rows):
        raise InputError(f"'{path}' must hold the coefficients of exactly one λ. {_HOW}")
    pairs = []
    for name, cell in rows:
        if (value := _value(cell)) is None:
            raise InputError(f"The coefficient of '{name}' in '{path}' is '{cell}', not a number.")
        pairs.append((name, value))
    return pairs


def _value(cell: str) -> float | None:
    try:  # a sparse matrix prints zero as a dot
        value = 0.0 if cell.strip() == "." else float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if np.isfinite(value) else None


def _letters(name: str) -> str:
    """What is left of a name whichever way R has quoted it or made it syntactic."""
    return "".join(filter(str.isalnum, name.casefold()))


def _spellings(schema: Schema) -> tuple[dict[str, set[tuple[int, bool]]], ...]:
    """Name -> (column, whether the name marks the column's other level), exactly and loosely."""
    exact, pasted, loose = defaultdict(set), defaultdict(set), defaultdict(set)
    for j, column in enumerate(schema.columns):
        for name in (column, as_text(column)):
            exact[name].add((j, False))
        for name, opposite in _r_names(column, schema.variables[schema.owner[j]]):
            pasted[name.replace("=", "")].add((j, opposite))
            for form in (name, f"factor({name})", f"as.factor({name})", f"X{name}"):
                loose[_letters(form)].add((j, opposite))
    return pasted | exact, loose


def _r_names(column: str, variable: Variable) -> list[tuple[str, bool]]:
    names = [(column, False)]
    if len(variable.levels) == 2:
        pairs = [variable.levels]
        if variable.kind == "yes/no":
            pairs += [("0", "1"), ("FALSE", "TRUE"), ("N", "Y")]
        for first, second in pairs:
            names += [(f"{variable.name}={first}", True), (f"{variable.name}={second}", False)]
    return names


def _references(schema: Schema, listed: dict[int, str]) -> list[int]:
    missing = defaultdict(list)
    for j in np.flatnonzero(schema.level >= 0).tolist():
        if j not in listed and len(schema.variables[schema.owner[j]].levels) > 2:
            missing[schema.owner[j]].append(j)
    return [columns[0] for columns in missing.values() if len(columns) == 1]
