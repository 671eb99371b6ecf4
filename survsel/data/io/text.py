"""A text file's encoding, separator and records."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import chardet

from survsel.data import limits
from survsel.data.io.layout import HEAD_ROWS
from survsel.data.io.packed import unpacked
from survsel.errors import InputError

# Rows of digits drown the few words that show an encoding, so only the top is judged. A guess
# needs this confidence, and this lead over any other reading: docs/files.md has the trial.
_JUDGED_BYTES, _CONFIDENCE, _LEAD = 512, 0.02, 2
# Not Big5 or Thai, which are guessed with confidence for text as plain as "°C".
_TRUSTED = re.compile("utf|cp125[0-4]|gb18030|cp932|shift_jis|cp949|euc_kr")
_DELIMITERS = [",", ";", "\t", "|"]
_COMMON = ("cp1252", "cp1250", "cp1251", "gb18030", "big5", "cp932", "cp949")


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    delimiter: str = ","
    padded: bool = False  # a space stands between the delimiter and a quoted cell

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(unpacked(self.path), self.encoding)

    def split(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        lines = map(str.strip, lines) if self.delimiter == " " else lines
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)

    def records(self, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each record, with the number of the line on which it ends."""
        with self.open() as file:
            reader, last = self.split(file, strict=strict), 0
            try:
                for record in reader:
                    yield (last := reader.line_num), record
            except csv.Error:
                raise InputError(
                    f"Line {last + 1} of {self.path.name} has a quotation mark that is not closed "
                    "properly. Correct it, or export the file again if it was cut short."
                ) from None


def detect_encoding(path: Path) -> str:
    """The encoding that the top of the file shows; where it shows none for sure, UTF-8."""
    with unpacked(path) as file:
        top = file.read(2 * _JUDGED_BYTES)
    era = chardet.EncodingEra.MODERN_WEB
    best, *others = chardet.detect_all(
        top, ignore_threshold=True, encoding_era=era, max_bytes=_JUDGED_BYTES
    )
    if best["encoding"] is None and b"\0" in top:
        raise InputError(f"{path.name} is not a table: it holds binary data. Export it as CSV.")

    def reading(guess: Any) -> str:
        return top[:_JUDGED_BYTES].decode(guess["encoding"] or "ascii", "ignore")

    rival = next((guess["confidence"] for guess in others if reading(guess) != reading(best)), 0)
    name = best["encoding"] or "ascii"
    trusted = _TRUSTED.match(codecs.lookup(name).name)
    return name if trusted and best["confidence"] >= max(_CONFIDENCE, _LEAD * rival) else "utf-8"


def undecodable(file: str, encoding: str, error: UnicodeError) -> InputError:
    """Ask for --encoding, and show how a word of the file would read under the common ones."""
    word = re.search(rb"[A-Za-z]{0,20}[\x80-\xff][@-\xff]*", getattr(error, "object", b""))
    readings = []
    for name in _COMMON if word else ():
        with suppress(UnicodeError):
            readings.append(f"'{word and word[0].decode(name)[:20]}' with --encoding {name}")
    return InputError(
        f"{file} is not {encoding.removesuffix('-sig')} text. Save it again as UTF-8, or give "
        "its --encoding if every text file of this run has the same one."
        + (f" One word reads {'; '.join(readings)}." if readings else "")
    )


def count_lines(text: TextFile) -> int:
    """The number of lines. A file past the limits, or in another encoding, goes no further."""
    lines, size, last = 0, 0, "\n"
    with text.open() as file:
        while chunk := file.read(1 << 20):
            lines, size, last = lines + chunk.count("\n"), size + len(chunk), chunk[-1]
            limits.check_size(text.path.name, lines - HEAD_ROWS, 1)
            limits.check_bytes(text.path.name, size, limits.FILE_BYTES, "Keep what the study needs")
    return lines + (last != "\n")


def with_dialect(text: TextFile) -> TextFile:
    with text.open() as file:
        sample = file.read(12_000).replace("\0", "")
    if sample.lstrip().startswith(("<!", "<?xml", "<html", "<table", "{", "%PDF")):
        raise InputError(f"{text.path.name} is not a table of rows. Save it as CSV or xlsx.")
    if declared := re.match(r'"?sep=(.)"?\n', sample):
        return replace(text, delimiter=declared[1])
    if sample.count("\n") > 2:
        sample = sample[: sample.rindex("\n")]
    # Spaces and apostrophes are common inside cells, so they only count as a last resort.
    sample = sample.replace("'", "").replace("\\", "")
    delimiter = max(_DELIMITERS, key=sample.count)
    if 2 * sample.count(delimiter) < sample.count("\n") and text.path.suffix.lower() != ".csv":
        delimiter = " "
    if any(other in sample for other in _DELIMITERS if other != delimiter):
        import clevercsv  # It takes 0.2 s, and is only needed to choose.

        dialect = clevercsv.Detector().detect(re.sub(" +", "", sample), delimiters=_DELIMITERS)
        delimiter = (dialect and dialect.delimiter) or delimiter
    return replace(text, delimiter=delimiter, padded=f'{delimiter} "' in sample)
