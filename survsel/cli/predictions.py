"""Predictions as CSV and as JSON."""

from pathlib import Path
from typing import Any

import pandas as pd

from survsel.errors import InputError
from survsel.files import write_text
from survsel.report.spreadsheet import as_text

_LAST_HEADERS = b",imputed,out_of_range"


def numbered(predictions: pd.DataFrame) -> pd.DataFrame:
    """With the input file's row numbers as the first column."""
    name = "row"
    while name in predictions:
        name = "file_" + name
    return predictions.rename_axis(name).reset_index()


def records(predictions: pd.DataFrame) -> list[dict[str, Any]]:
    known = predictions.notna() & ~predictions.isin([float("inf"), -float("inf")])
    return predictions.astype(object).where(known, None).to_dict("records")


def as_csv(predictions: pd.DataFrame) -> str:
    """Identifiers and names stay text in a spreadsheet: none is run as a formula."""
    table = predictions.copy()
    for name in table.select_dtypes(exclude="number"):
        spelled = {value: as_text(str(value)) for value in table[name].dropna().unique()}
        table[name] = table[name].map(spelled)
    return table.to_csv(index=False, header=list(map(as_text, table)), lineterminator="\n")


def check_target(path: Path, inputs: list[Path]) -> None:
    """Refuse to replace anything but earlier predictions."""
    if path.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"Predictions are written as CSV, so --out cannot be '{path}'.")
    try:
        if not path.exists():
            return
        if any(given.exists() and path.samefile(given) for given in inputs):
            raise InputError(f"--out '{path}' would overwrite the input. Choose another name.")
        with path.open("rb") as file:
            header = file.readline(100_000).rstrip()
    except OSError as error:
        raise InputError(f"Cannot write '{path}': {error.strerror}.") from None
    if header and not header.endswith(_LAST_HEADERS):
        raise InputError(f"'{path}' holds something other than predictions. Choose another --out.")


def save(predictions: pd.DataFrame, path: Path) -> None:
    # Without the byte-order mark Excel reads UTF-8 in the local code page.
    write_text(path, "\ufeff" + as_csv(predictions))
