"""Find the header and the patients among a sheet's titles, units, blank rows, totals and notes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile, zip_longest
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from survsel.data.dates import day
from survsel.data.findings import Finding, counted
from survsel.data.io.source import Source
from survsel.data.io.table import (
    Cells,
    RawTable,
    as_list,
    column_names,
    distinct,
    name_key,
    plain_numbers,
    take,
)
from survsel.data.numerals import decimal_mark, numeral
from survsel.data.spelling import MISSING, UNKNOWN, YES_NO, fold, tidy
from survsel.errors import InputError

HEAD_ROWS = 100  # the header is looked for in this many rows
_JUDGED_COLUMNS = 60  # and by this many columns, so that a gene panel costs no more
_SUBHEADERS = 6  # the most rows between the names and the patients
_RULE = re.compile(r"[-–—=_:]*")
_SUMMARY = re.compile(
    r"(grand|sub-?|column)?(totals?|sum|mean|average|avg|median|sd|std|stdev|min|max|minimum"
    r"|maximum|count|summe|gesamt|mittelwert|moyenne|totale|итого|合计|总计|小计|合計|總計"
    r"|平均值?|均值|합계)(\(.*\)|[:=].*)?"
)

_SUBTOTALS = {"total", "subtotal", "sub-total", "小计", "合计"}
_PROSE = re.compile(r"^\W|[:：，。]|\S+ \S+ \S")  # unlike a lone name or identifier

Row = Sequence[Any]


@dataclass(frozen=True)
class Header:
    cells: list[Any]
    row: int  # counted from 1
    body: int  # how many rows come before the data
    has_hints: bool
    skipped: int = 0  # rows of units, types or other names between it and the data


def find_header(head: list[Row], hints: Sequence[str], given: int | None, file: str) -> Header:
    """The header among the first rows: the one with the hinted names, or else the wordiest."""
    keys = {name_key(hint) for hint in hints}
    shown = [[tidy(cell) for cell in row[:_JUDGED_COLUMNS]] for row in head]
    filled = [sum(map(bool, row)) for row in shown]
    if not any(filled):
        raise InputError(f"{file} is empty.")

    def has_hints(i: int) -> bool:
        return bool(keys) and keys <= {name_key(cell) for cell in head[i]}

    if given is not None:
        if given > len(head) or not filled[given - 1]:
            raise InputError(f"Row {given} of {file} is empty, so it cannot be the --header-row.")
        at = given - 1
    else:
        usual = median(filter(None, filled))
        wide = [2 * count > usual for count in filled]
        wordy = [len(set(filter(_is_word, row))) * w for row, w in zip(shown, wide, strict=True)]
        # Rows marked # describe the columns, and the names come after them.
        first = wide.index(True)
        if 1 < (marked := _marked(shown[first:])) < min(10, len(shown) - first):
            wordy[: first + marked] = [0] * (first + marked)
        if not any(wordy):
            raise InputError(f"{file} has no row of column names. Add one, or give --header-row.")
        at = next(i for i, score in enumerate(wordy) if score >= 0.8 * max(wordy))
        if (
            at == first + 1
            and not shown[first][0]
            and filled[first] == filled[at] - 1 > 2 * wordy[at]
        ):
            at = first  # a matrix with an empty corner, whose samples are numbered
        if keys and not has_hints(at):
            at = next((i for i in range(min(at + 10, len(head))) if wordy[i] and has_hints(i)), at)

    cells, body = list(head[at]), at + 1
    if given is None and at and filled[at - 1] > 1 and len(head[at - 1]) == len(cells):
        cells = _merged(head[at - 1], cells)
    # --header-row may choose one of the marked rows: the others, and the names, are no patients.
    marked = _marked(shown[at:]) - 1
    marked = marked if 0 < marked < _SUBHEADERS else 0
    skipped = marked + _subheaders(shown[body + marked :])
    if skipped and any(b and not a for a, b in zip_longest(shown[at], shown[body])):
        lower = list(filter(None, shown[body]))
        named = 2 * len(set(lower)) > len(lower)  # and not one unit under every sample
        cells = _merged(cells, head[body]) if named else _merged(head[body], cells)
        body, skipped = body + 1, skipped - 1
    hinted = bool(keys) and keys <= set(map(name_key, cells))
    return Header(cells, at + 1, body + skipped, hinted, skipped)


def _marked(rows: list[list[str]]) -> int:
    """How many rows in a run start with #."""
    return sum(1 for _ in takewhile(lambda row: row and row[0].startswith("#"), rows))


def _is_gap(text: str) -> bool:
    return fold(text) in MISSING or fold(text) in UNKNOWN or bool(_RULE.fullmatch(text))


def _is_word(text: str) -> bool:
    return numeral(text) is None and not _is_gap(text) and day(text) is None


def _merged(upper: Row, lower: Row) -> list[Any]:
    """The names of a header in two rows: the lower cell, or the one above an empty one."""
    return [below if tidy(below) else above for above, below in zip_longest(upper, lower)]


def _subheaders(rows: list[list[str]]) -> int:
    """How many of the first rows hold units, types or other names, and no patient."""

    def valueless(row: list[str]) -> bool:
        return all(_is_gap(c) or (_is_word(c) and fold(c) not in YES_NO) for c in row)

    top = list(takewhile(valueless, rows[:_SUBHEADERS]))
    below = list(zip_longest(*rows[len(top) :], fillvalue=""))
    heads = [_heads(row, below) for row in takewhile(lambda r: not any(r) or _heads(r, below), top)]
    return max((i + 1 for i, is_heading in enumerate(heads) if is_heading), default=0)


def _heads(row: list[str], columns: list[tuple[str, ...]]) -> bool:
    """Whether a row has words or only dashes above numbers, and no cell like those below it."""
    dashes = all(_RULE.fullmatch(cell) for cell in row)
    above_numbers = 0
    for cell, column in zip(row, columns, strict=False):
        if not cell or (_is_gap(cell) and not dashes):
            continue
        present = [below for below in column if not _is_gap(below)]
        if sum(map(_is_word, present)) < 0.1 * len(present) and (dashes or cell not in column):
            above_numbers += 1
        elif not dashes and _shape(cell) in map(_shape, column):
            return False
    # Above so few patients, one word may be a patient's "pending" beside their name.
    few = len(columns[0]) < 3 if columns else True
    return above_numbers > (few and not dashes and sum(map(bool, row)) > 1)


def _shape(text: str) -> str:
    return re.sub(r"\d+", "0", text)


def file_decimal(rows: Sequence[Any]) -> str | None:
    """The decimal mark that the text in these rows shows."""
    texts = (cell for row in rows for cell in row[:400] if isinstance(cell, str))
    return decimal_mark(map(numeral, islice((t for t in texts if "." in t or "," in t), 2000)))


def build_table(
    header: Header, columns: list[Cells], source: Source, decimal: str | None
) -> RawTable:
    """The table under a header, without the rows and columns that hold no data."""
    titles = header.cells + [None] * (len(columns) - len(header.cells))
    names, unnamed = column_names(titles, source.name)
    cells = {
        name: column
        for name, column in zip(names, columns, strict=True)
        if name not in unnamed or any(map(tidy, distinct(column)[1]))
    }
    blank, other = _not_patients(cells) if cells else (np.ones(0, bool), np.ones(0, bool))
    kept = np.flatnonzero(~(blank | other))
    if not len(kept):
        raise InputError(f"{source.name} has no rows of data below its header (row {header.row}).")
    if len(kept) < len(blank):
        cells = {name: take(column, kept) for name, column in cells.items()}
    rows = kept + header.body + 1
    findings = []
    if skipped := int(other.sum()) + header.skipped:
        message = f"Not read as patients: {counted(skipped, 'row')} of totals, notes or headings."
        findings.append(Finding("skipped_rows", (), message))
    source = replace(source, rows=len(rows), columns=len(cells), header_row=header.row)
    source = replace(source, first_row=int(rows[0]), last_row=int(rows[-1]))
    return RawTable(cells, rows, source, decimal, unnamed, findings=tuple(findings))


def _not_patients(cells: dict[str, Cells]) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the blank rows, and of the notes, totals and repeated headers."""
    (name, first), width = next(iter(cells.items())), len(cells)
    blank, other = np.zeros((2, len(first)), dtype=bool)
    sparse = _sparse_rows(list(cells.values()), most=2 if width > 4 else 1)
    for row, texts in sparse.items():
        blank[row] = not texts
        other[row] = len(texts) == 1 and texts[0].startswith(("# ", "```"))
    other[_headings(first, name)] = width > 1

    # Notes and totals are only ever taken from the end, up to the last row that is a patient.
    judged = list(islice(cells.values(), _JUDGED_COLUMNS))
    other |= _legend(judged, blank) & ~blank
    filled = np.flatnonzero(~(blank | other))
    for row in filled[:0:-1][:HEAD_ROWS].tolist():
        if row in sparse and width > 1:
            text = sparse[row][0]
            above = max((i for i in range(row - HEAD_ROWS, row) if i not in sparse), default=0)
            set_apart = blank[max(above, 0) : row].any()
            prose = width > 2 and _PROSE.search(text)
            if _is_word(text) and (set_apart or prose or _only_word(first, text)):
                other[row] = True
                continue
        if not _is_summary(judged, row) and not _holds_means(judged, row):
            break
        other[row] = True
    return blank, other


def _legend(columns: list[Cells], blank: np.ndarray) -> np.ndarray:
    """A mask of the narrow block below a blank row that starts with words under numbers."""
    start = len(blank)
    for row in range(len(blank) - 1, max(len(blank) - HEAD_ROWS, 5), -1):
        texts = [(column, tidy(as_list(column[row : row + 1])[0])) for column in columns]
        texts = [(column, text) for column, text in texts if text]
        if len(texts) > min(len(columns) / 2, 4):
            break
        if (
            blank[row - 1]
            and all(_is_word(text) for _, text in texts)
            and any(_only_word(*pair) for pair in texts)
        ):
            start = row
    return np.arange(len(blank)) >= start


def _sparse_rows(columns: list[Cells], most: int) -> dict[int, list[str]]:
    """The filled cells of each row that has at most `most` of them."""
    rows = np.arange(len(columns[0]))
    counts = np.zeros(len(rows), dtype=int)
    for column in columns:
        part = take(column, rows)
        if isinstance(part, np.ndarray):
            counts += pd.notna(part)
        else:
            import pyarrow.compute as pc

            counts += pc.match_substring_regex(part, r"[^\s\x1a]").fill_null(False).to_numpy()
        rows, counts = rows[counts <= most], counts[counts <= most]
        if not len(rows):
            return {}
    sparse: dict[int, list[str]] = {row: [] for row in rows.tolist()}
    if len(rows := rows[counts > 0]):
        for column in columns:
            for row, cell in zip(rows.tolist(), as_list(take(column, rows)), strict=True):
                if text := tidy(cell):
                    sparse[row].append(text)
    return sparse


def _headings(column: Cells, name: str) -> np.ndarray:
    """The rows where the first column repeats its header or announces a subtotal."""
    codes, cells = distinct(column)
    headings = [
        i
        for i, cell in enumerate(cells)
        if cell == name or (type(cell) is str and cell.strip(" :：").casefold() in _SUBTOTALS)
    ]
    rows = np.flatnonzero(np.isin(codes, headings))
    # They stand in a column of numbers or identifiers; among a few levels, they are one more.
    return rows if len(cells) > 2 * len(rows) + 20 else rows[:0]


def _only_word(column: Cells, text: str) -> bool:
    """Whether the text stands in a column that begins with numbers."""
    top = [tidy(cell) for cell in as_list(column[:20])]
    return text not in top[:-1] and sum(map(_is_word, top)) <= 1 and sum(map(bool, top)) > 5


def _is_summary(columns: list[Cells], row: int) -> bool:
    """Whether a row is labelled as a total or mean, or holds the sums of the rows above."""
    cells = [(column, as_list(column[row : row + 1])[0]) for column in columns]
    cells = [(column, cell) for column, cell in cells if tidy(cell)]
    for column, cell in cells:
        if cell == "MAX" and any(_value(c) < _value(as_list(top[:1])[0]) for top, c in cells[1:]):
            return False  # no maximum, but the gene of that name
        if _SUMMARY.fullmatch(fold(cell)):
            # "Total" is also a kind of gastrectomy: a label stands alone among numbers.
            alone = all(not _is_word(tidy(c)) or _SUMMARY.fullmatch(fold(c)) for _, c in cells)
            if alone and (cell not in as_list(column[:row]) or len(cells) < len(columns) / 2):
                return len(columns) > 1
    sums = 0
    for column, cell in cells[:6]:
        total = _value(cell)
        if total and row >= 10 and abs(total) > max(map(abs, map(_value, as_list(column[:10])))):
            above = _values(column[: min(row, 20_000)])
            sums += bool(np.isclose(above.sum(), total, rtol=1e-6) and np.count_nonzero(above) > 5)
    return sums >= 2 or sums == len(cells) == 1


def _holds_means(columns: list[Cells], row: int) -> bool:
    """Whether a row without a label is the means of those above, more exactly than chance."""
    exact = 0
    for column in columns if 10 <= row <= 20_000 else ():
        cell = tidy(as_list(column[row : row + 1])[0])
        if not cell:
            continue
        above = _values(column[:row]) if numeral(cell) else np.zeros(0)
        rounding = max(0.51 / 10 ** len(re.sub(r"^[^.,]*.?", "", cell)), 1e-9 * abs(_value(cell)))
        if not len(above) or abs(_value(cell) - np.mean(above)) > rounding:
            return False
        exact += bool(rounding < 0.02 * np.std(above))
    return exact >= 3


def _values(column: Cells) -> np.ndarray:
    """Of the cells that hold a number."""
    if (plain := plain_numbers(column, ".")) is not None:
        return plain[np.isfinite(plain)]
    return np.array([_value(cell) for cell in as_list(column) if numeral(cell)])


def _value(cell: Any) -> float:
    number = numeral(cell)
    return 0.0 if number is None else number.point or number.comma or 0.0
