"""Tables as CSV files that Excel opens properly."""

import csv
import io
import re
from dataclasses import replace

from survsel.report.blocks import Cell, Level, Number, Table
from survsel.report.text import printable

_MONTH = "jan|feb|mar|march|apr|april|may|jun|june|jul|july|aug|sep|sept|oct|nov|dec"
# What a spreadsheet would run as a formula, or turn into a date (the gene SEPT2, the band 1-3).
_NOT_LEFT_ALONE = re.compile(rf"\s*([=+\-@＝＋－＠]|(\d+[-/]\d+|({_MONTH})[- ]?\d+)$)", re.I)


def as_text(text: str) -> str:
    """Text that a spreadsheet keeps as text: where needed, an apostrophe goes before it."""
    text = printable(text)
    return "'" + text if _NOT_LEFT_ALONE.match(text) else text


def _fields(cell: Cell, with_interval: bool) -> list[object]:
    if isinstance(cell, Number):
        interval = [float(end) for end in cell.interval] if cell.interval else ["", ""]
        value = "" if cell.value is None else f"{cell.value:.15g}"
        return [value, *interval] if with_interval else [value]
    text = as_text(f"{cell.variable}: {cell.text}" if isinstance(cell, Level) else cell)
    return [text, "", ""] if with_interval else [text]


def render(table: Table, banner: str = "") -> bytes:
    """Every row, numbers at full precision, and the ends of an interval in columns of their own."""
    if banner:
        rows = [[*row, banner] for row in table.rows]
        table = replace(table, header=[*table.header, "Note"], rows=rows)
    intervals = [
        any(isinstance(cell, Number) and cell.interval for cell in column)
        for column in zip(table.header, *table.rows, strict=True)
    ]
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(
        as_text(name + suffix)
        for name, split in zip(table.header, intervals, strict=True)
        for suffix in (("", ": lower", ": upper") if split else ("",))
    )
    writer.writerows(
        [
            field
            for cell, split in zip(row, intervals, strict=True)
            for field in _fields(cell, split)
        ]
        for row in table.rows
    )
    # Without the byte-order mark Excel reads UTF-8 in the local code page.
    return out.getvalue().encode("utf-8-sig")
