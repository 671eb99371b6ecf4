"""Figures as elements of one page, at half the size that embedded SVG files would take."""

import re
from xml.etree import ElementTree

from markupsafe import Markup

_PIXELS_PER_POINT = 1.6


def _rounded(numbers: str) -> str:
    return re.sub(r"(?<=\.\d\d)\d+\b", "", " ".join(numbers.split()))


class InlineFigures:
    """Call it with each figure in page order: a letter's outline is kept only the first time.

    matplotlib names what it defines by font and glyph, or by a hash of its content, so one name
    means the same in every figure. Names from the data are only in comments, which parsing drops.
    """

    def __init__(self) -> None:
        self._defined: set[str] = set()

    def __call__(self, svg: bytes) -> Markup:
        root = ElementTree.fromstring(svg)
        self._shorten(root)
        for side in ("width", "height"):
            points = float(root.attrib[side].removesuffix("pt"))
            root.set(side, f"{points * _PIXELS_PER_POINT:.0f}")
        return Markup(ElementTree.tostring(root, encoding="unicode"))

    def _shorten(self, element: ElementTree.Element) -> None:
        element.tag, element.text, element.tail = element.tag.rpartition("}")[2], None, None
        attributes = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
        for name, value in attributes.items():
            # A scale needs all its digits.
            if name in ("d", "x", "y") or (name == "transform" and "scale" not in value):
                attributes[name] = _rounded(value)
        if element.tag == "g":
            attributes.pop("id", None)
        elif "id" in attributes:
            self._defined.add(attributes["id"])
        element.attrib = attributes
        kept = []
        for child in element:
            # The one style rule would apply to the whole page: report.css has it for figures.
            if child.get("id") in self._defined or child.tag.endswith(("}style", "}metadata")):
                continue
            self._shorten(child)
            bare = child.tag == "g" and not child.attrib
            kept += list(child) if bare or (child.tag == "defs" and not len(child)) else [child]
        element[:] = kept
