"""Decide what a column is: number, yes/no, category, date, identifier or free text."""

import re
from dataclasses import replace

import numpy as np

from survsel.data import limits
from survsel.data.columns import Cells, Column
from survsel.data.dates import day
from survsel.data.spelling import words
from survsel.errors import InputError

_MOST_LEVELS = 100  # more than this is free text, unless the user says otherwise
_FEW = 10  # up to this many distinct values may be levels whatever they look like

_PATIENT = "patient|pat|pt|subject|subj|participant|person|individual|child|case|record|study"
_NUMBER = "id|no|nr|num|number|code|identifier|key"
_NAMES_PATIENT = re.compile(
    rf"(({_PATIENT}|unique|anon|u|p|s|e) ?)?id|({_PATIENT}|hospital|chart|nhs|medical record) ?"
    rf"({_NUMBER})|({_NUMBER}) ({_PATIENT})|patient|subject|participant|person|identifier|mrn"
    r"|usubjid|seqn|(患者|病人|病例|研究)?(编号|id)|住院号|病案号|病历号|身份证号?"
)
_NAMES_ROW = re.compile(
    r"no|nr|obs|index|serial|seq|row ?(names?|no|number)?|rownames|case|record|sample|number|序号|"
)
_NAMES_PERSON = re.compile(r"((patient|full|first|last|sur|given|family) ?)?name|initials|姓名")
_NAMES_DATE = re.compile(r"\b(date|dob|datum|dt)\b|日期")


def read_column(cells: Cells, *, categorical: bool = False, as_is: bool = False) -> Column:
    """The column in the role that its cells and name show. `as_is` makes it usable if it can be."""
    try:
        if categorical:
            return _category(cells, merge=not as_is)
        column = _by_content(cells, as_is)
        if np.isnan(column.values).all():
            return replace(column, role="empty")
        return column if as_is else _identifier_or(column, cells)
    except InputError as error:
        gaps = cells.spread(dict.fromkeys(cells.present, 0.0))
        return Column(cells.name, "unreadable", gaps, problem=str(error))


def names_patient(name: str) -> bool:
    """Whether a header says that its column tells patients apart."""
    return _NAMES_PATIENT.fullmatch(" ".join(words(name))) is not None


def _by_content(cells: Cells, as_is: bool) -> Column:
    table, name = cells.table, cells.name
    if cells.plain is not None and name not in table.factors:
        return _number(cells)
    if (flags := cells.yes_no()) is not None:
        return flags
    labels = table.value_labels.get(name)
    if name in table.factors or (labels and all(cells.raw[i] in labels for i in cells.known)):
        return _text(cells, as_is)
    if not cells.known:
        return Column(name, "empty", cells.spread({}))
    rows = cells.counts[cells.known].sum()
    if 2 * sum(cells.counts[i] for i in cells.known if day(cells.raw[i])) > rows:
        try:
            return cells.dates()
        except InputError:
            if as_is:
                raise
            return cells.levels(role="date")  # it is left out, so its order need not be settled
    if not _mostly_numbers(cells) or (as_is and _is_banded(cells)):
        return _text(cells, as_is)
    try:
        return _number(cells)
    except InputError as error:
        if _named_identifier(name, len(cells.known), rows):
            return cells.levels(role="identifier")
        raise InputError(f"{error} To read the column as labels, give --categorical.") from None


def _number(cells: Cells) -> Column:
    column = cells.numbers()
    values = column.values
    if not (
        values[0] > 1 or values[0] < 0 or ((values != 0) & (values != 1) & (values == values)).any()
    ):
        return replace(column, role="yes/no", levels=("no", "yes"))
    if _NAMES_DATE.search(" ".join(words(cells.name))) and np.nanmin(values) > 15_000:
        try:
            return cells.dates()
        except InputError:
            pass
    return column


def _mostly_numbers(cells: Cells) -> bool:
    """Whether this is a measurement, perhaps with stray words, and not a set of labels."""
    numerals = {i: number for i, number in cells.numerals.items() if number is not None}
    share = cells.counts[list(numerals)].sum() / cells.counts[cells.known].sum()
    strays = len(cells.known) - len(numerals)
    if len(numerals) > _FEW:
        return bool(share >= 0.8 or strays <= _FEW)
    if _is_banded(cells):
        return False
    bare = cells.counts[[i for i, number in numerals.items() if not number.unit]].sum()
    one_unit = len({number.unit.casefold() for number in numerals.values()}) == 1
    if not strays and one_unit:
        return True
    fractions = sum((number.point or number.comma or 0) % 1 > 0 for number in numerals.values())
    return bool(bare >= (0.5 if fractions > 2 else 0.9) * cells.counts[cells.known].sum())


def _is_banded(cells: Cells) -> bool:
    """A few bands, such as `<50`, `50-70` and `>70`, or `0`, `1` and `2+`."""
    if len(cells.known) > _FEW:
        return False
    exact = [n.point for n in cells.numerals.values() if n is not None and not n.limit]
    band = re.compile(r"([<>≤≥]=?[\d.,]+|[\d.,]+(\+|(-|–|~|to)[\d.,]+))\D*")
    bands = sum(band.fullmatch(cells.keys[i]) is not None for i in cells.known)
    counts = len(exact) <= 6 and all(value is not None and value % 1 == 0 for value in exact)
    return bands > 0 and counts and bands + len(exact) == len(cells.known) > 1


def _text(cells: Cells, as_is: bool) -> Column:
    count, rows = len({cells.keys[i] for i in cells.present}), cells.counts[cells.present].sum()
    many = count > _MOST_LEVELS or (count > _FEW and 3 * count > rows) or count == rows > 3
    if as_is or not many:
        return _category(cells, merge=not as_is)
    coded = sum(bool(re.fullmatch(r"\S*\d\S*", cells.texts[i])) for i in cells.present)
    identifier = 2 * count > rows and coded > 0.9 * len(cells.present)
    return cells.levels(role="identifier" if identifier else "free text")


def _category(cells: Cells, *, merge: bool) -> Column:
    column = cells.levels(merge=merge)
    if len(column.levels) > limits.LEVELS:
        raise InputError(
            f"Column '{cells.name}' has {len(column.levels):,} levels, and the limit for a "
            f"category is {limits.LEVELS:,}. Combine levels, or leave it out with --drop."
        )
    return column


def _named_identifier(name: str, count: int, rows: int) -> bool:
    parts = words(name)
    if names_patient(name):
        return count > min(5, rows - 1)
    if _NAMES_PERSON.fullmatch(" ".join(parts)):
        return 2 * count > rows
    if _NAMES_ROW.fullmatch(" ".join(parts)):
        return count == rows
    return "id" in parts[-1:] + parts[:1] and count > _FEW and 5 * count > rows


def _identifier_or(column: Column, cells: Cells) -> Column:
    """An identifier is known by its name, or by whole numbers that were issued, not measured."""
    if column.role in ("yes/no", "date") or (column.role == "number" and column.values[0] % 1 > 0):
        return column
    values = column.values[~np.isnan(column.values)]
    if column.role == "number" and (values % 1).any():
        return column
    count = len(np.unique(values))
    issued = False
    if column.role == "number" and count == len(values) >= 20:
        low, high = values.min(), values.max()
        serial = high - low < 1.25 * count + (count >= 100) * count
        long = low >= 1e6 and high < 10 * low and (values % 10).any()
        issued = serial or long
    if issued or _named_identifier(column.name, count, len(values)):
        return cells.levels(role="identifier")
    if column.role == "number" and words(column.name)[-1:] == ["id"] and count <= _MOST_LEVELS:
        return _category(cells, merge=True)  # site_id: a label, however it is numbered
    return column
