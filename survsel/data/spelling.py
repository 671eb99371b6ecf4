"""How people spell names, levels, missing values, and yes and no."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

# Each spelling is written as `fold` leaves it.
_MISSING = r"""na n/a n.a nan null <na> nat missing (blank) (null) \n ? ?? . .. ... / -- --- – — ——
    #n/a #na #div/0! #value! #ref! #num! #name? #null! 缺失"""
_UNKNOWN = """- unknown unk nd n.d n/d nk notdone notknown notrecorded notavailable notapplicable
    notmeasured notreported nodata 不详 未知 未查 未测 未做"""
MISSING = frozenset(["", *_MISSING.split()])  # in any column
UNKNOWN = frozenset(_UNKNOWN.split())  # missing too, except that a category may have such a level
YES_NO = {
    **dict.fromkeys(["1", "yes", "y", "true", "t", "是", "有"], 1.0),
    **dict.fromkeys(["0", "no", "n", "false", "f", "否", "无"], 0.0),
}

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b\u200e\u200f\ufeff]")
_WORD, _CAMEL_JOINT = re.compile(r"[^\W\d_]+|\d+"), re.compile(r"(?<=[a-z])(?=[A-Z])")
_WHOLE = re.compile(r"(-?\d+)[.,]0+")


def is_yes_no(keys: Iterable[str]) -> bool:
    """Whether folded cells all spell yes or no. N beside T or F is some other pair of levels."""
    seen = set(keys)
    return seen <= YES_NO.keys() and not (seen & {"y", "n"} and seen & {"t", "f"})


def spelled_out(keys: list[str]) -> list[str]:
    """A column's folded cells, with M and F in full where they stand beside Male and Female."""
    full = {word[0]: word for word in ("male", "female") if word in keys}
    return [full.get(key, key) for key in keys] if full else keys


def tidy(cell: Any) -> str:
    """A cell as text, without stray spaces or invisible characters. 2.0 is `2`."""
    if type(cell) is str and cell.isascii() and cell.isprintable():
        return " ".join(cell.split())
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, float):
        return f"{cell + 0.0:.15g}"
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", str(cell))).split())


def fold(cell: Any) -> str:
    """What is left once case, spaces, letter width and a closing full stop are ignored."""
    if type(cell) is str and cell.isascii() and cell.isalnum():
        return cell.lower()
    text = "".join(unicodedata.normalize("NFKC", tidy(cell)).casefold().split())
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.removesuffix(".") if text[-2:-1].isalnum() else text


def words(name: str) -> list[str]:
    """The words of a column's name, in lower case: `PatientID_2` has patient, id and 2."""
    return _WORD.findall(_CAMEL_JOINT.sub(" ", name).casefold())


def natural_order(level: str) -> list[Any]:
    """A sort key that puts `stage 2` before `stage 10`, and `<20` before `20-50` before `>50`."""
    key = fold(level)
    parts = re.split(r"([0-9]{1,18})", re.sub(r"^[<>≤≥]=?(?=[0-9])", "", key))
    numbered = [int(part) if i % 2 else part for i, part in enumerate(parts)]
    return [numbered[:2], key.startswith((">", "≥")) - key.startswith(("<", "≤")), numbered, level]


def quoted(cell: Any) -> str:
    """A cell for a message."""
    text = tidy(cell)
    return f"'{text}'" if len(text) <= 40 else f"'{text[:39]}…'"
