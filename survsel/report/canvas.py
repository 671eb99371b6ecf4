"""The look of every figure, and a figure as SVG and PNG."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
import matplotlib.rcsetup
import matplotlib.style
import png
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from survsel.errors import InputError
from survsel.parallel import Failure, Task, Workers
from survsel.report import blocks, fonts
from survsel.report.blocks import PAGE_WIDTH, Document, Picture
from survsel.report.text import printable, wrap

BLUE, RED, INK, GREY, PALE = "#2166ac", "#b2182b", "#1c2430", "#6b7480", "#d9dde3"
AMBER = "#e69f00"  # between BLUE and RED, and so much lighter that colour-blind readers see it
# Okabe and Ito's colours, which colour-blind readers tell apart; the dashes do so in grey print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b87f00", "#3f9fd4", "#1c2430")
DASHES: tuple[Any, ...] = ("-", (0, (5, 2)), (0, (1, 1.3)), (0, (6, 1.5, 1, 1.5)), (0, (3, 3)))
DPI = 300
_SMALL = 4.5  # inches

_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "text.color": INK,
    "text.hinting": "no_hinting",  # no use at 300 dpi, and letters measure as in the SVG
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e9ecf0",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.handlelength": 2.4,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "hatch.linewidth": 0.6,
    "svg.hashsalt": "survsel",  # the same figure gives the same bytes
}


def ink() -> Any:
    """The colour of text and of plain lines, in the style that is in force."""
    return mpl.rcParams["text.color"]


def lettering(points: float) -> float:
    """A size in the report's style, in proportion to the font size that is in force."""
    return points * mpl.rcParams["font.size"] / _STYLE["font.size"]


def line_style(index: int) -> dict[str, Any]:
    """The colour and dash of the `index`th of several curves."""
    colours = mpl.rcParams["axes.prop_cycle"].by_key().get("color", COLOURS)
    return {"color": colours[index % len(colours)], "linestyle": DASHES[index % len(DASHES)]}


def ordered_style(index: int, count: int) -> dict[str, Any]:
    """The colour and dash of the `index`th of two or three groups, from low risk to high."""
    colours = (BLUE, AMBER, RED) if count == 3 else (BLUE, RED)
    return {"color": colours[index], "linestyle": DASHES[count - 1 - index]}


@contextmanager
def _styled(users: bool = False) -> Iterator[None]:
    """The report's style, or with `users`, as much of it as they have not chosen otherwise."""
    style = {**_STYLE, "font.family": list(fonts.base_families())}
    if users:
        chosen = {key for key in style if mpl.rcParams[key] != mpl.rcParamsDefault[key]}
        if mpl.rcParams["font.sans-serif"] != mpl.rcParamsDefault["font.sans-serif"]:
            chosen.add("font.family")
        if "font.size" in chosen:
            chosen |= {"axes.titlesize", "legend.fontsize"}
        style = {key: style[key] for key in style.keys() - chosen} | {"text.parse_math": False}
    with mpl.rc_context(), warnings.catch_warnings():
        matplotlib.style.use([style] if users else ["default", style])
        # `fonts` says it once, with the remedy.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def _settle_text(texts: Iterable[Text]) -> None:
    """Keep each label literal, and in a font that has its characters, whenever it is drawn."""
    texts = [text for text in texts if text.get_text()]
    own = mpl.rcParams["font.family"]
    families = [*own, *fonts.families_for("".join(text.get_text() for text in texts))]
    for text in texts:
        text.set_text(printable(text.get_text()))
        text.set_parse_math(False)
        text.set_fontfamily(own if text.get_text().isascii() else list(dict.fromkeys(families)))


def _measure_once(text: Any) -> None:
    """matplotlib would measure a label eight times. From here on, only its words may change."""
    if measure := getattr(text, "_get_layout", None):
        known = cache(lambda words, renderer: measure(renderer))
        text._get_layout = lambda renderer: known(text.get_text(), renderer)


class _ReportFigure(Figure):
    """Unlike a user's figure, it takes the size that its drawing asks for."""


def _room(ax: Axes) -> float:
    """The inches across that a user's axes and their labels have."""
    place, figure = ax.get_subplotspec(), ax.figure
    share = len(place.colspan) / place.get_gridspec().ncols if place else ax.get_position().width
    return share * figure.bbox.width / figure.dpi


def is_small(ax: Axes) -> bool:
    """Whether it is a user's panel with no room for a column of text beside it."""
    return not isinstance(ax.figure, _ReportFigure) and _room(ax) < _SMALL


def _shrink(ax: Axes) -> None:
    """Smaller letters, unless the user has chosen their size. Call it within `_styled`."""
    if mpl.rcParams["font.size"] == _STYLE["font.size"]:
        mpl.rcParams.update({"font.size": 7, "legend.fontsize": 6.5, "legend.handlelength": 1.6})
        ax.tick_params(labelsize=7)
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set_fontsize(7)


@contextmanager
def drawing(
    ax: Axes | None, size: tuple[float, float] | None = (PAGE_WIDTH, 3.8)
) -> Iterator[Axes]:
    """Draw on `ax`, or on a new pyplot figure of `size` inches, following the user's style."""
    if ax is not None and isinstance(ax.figure, _ReportFigure):  # `laid_out` does the rest
        if size:  # A panel has none of its own.
            ax.figure.set_size_inches(size)
        yield ax
        return
    with _styled(users=True):
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
        theirs = {ax.title: ax.get_title(), **{text: text.get_text() for text in ax.texts}}
        if cramped := is_small(ax) and _room(ax) < 0.9 * (size or (PAGE_WIDTH,))[0]:
            _shrink(ax)
        yield ax
        if cramped:
            letters = round(100 * _room(ax) / float(ax.xaxis.label.get_fontsize()))
            ax.set_xlabel(wrap(ax.get_xlabel(), letters, 3))
            ax.set_ylabel(wrap(ax.get_ylabel(), letters * 3 // 4, 3))
            ax.locator_params(axis="x", nbins=4)
        _settle_text(text for text in ax.findobj(Text) if theirs.get(text) != text.get_text())


def laid_out(draw: Callable[[Axes], object]) -> Figure:
    """The figure with its layout fixed, so that no format works it out again."""
    with _styled():
        # The report says it once, and not for each of its figures.
        warnings.filterwarnings("ignore", category=fonts.MissingFontWarning)
        figure = _ReportFigure(figsize=(PAGE_WIDTH, 3.8), dpi=DPI, layout="constrained")
        FigureCanvasAgg(figure)
        draw(figure.add_subplot())
        for ax in figure.axes:
            _settle_text(texts := ax.findobj(Text))
            for text in texts:
                _measure_once(text)
        engine = figure.get_layout_engine()
        assert engine is not None
        engine.execute(figure)
        figure.set_layout_engine(None)
    return figure


def picture(draw: Callable[[Axes], object]) -> Picture:
    """In the SVG, letters are outlines, so it looks the same on a computer without the fonts."""
    figure, svg = laid_out(draw), io.BytesIO()
    with _styled():
        raster = _png(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    width, height = map(float, figure.get_size_inches())
    return Picture(svg.getvalue(), raster, width, height)


def _png(figure: Figure) -> bytes:
    """Pillow would try five filters on each row, which triples the time and gives a larger file."""
    canvas: Any = figure.canvas
    canvas.draw()
    height, width, _ = canvas.buffer_rgba().shape
    image = Image.frombuffer("RGBA", (width, height), canvas.buffer_rgba(), "raw", "RGBA", 0, 1)
    pixels = memoryview(image.tobytes("raw", "RGB"))  # journals reject an alpha channel
    per_metre, out = round(DPI / 0.0254), io.BytesIO()
    writer = png.Writer(
        width,
        height,
        greyscale=False,
        compression=2,
        x_pixels_per_unit=per_metre,
        y_pixels_per_unit=per_metre,
        unit_is_meter=True,
    )
    writer.write_packed(out, [pixels[i : i + 3 * width] for i in range(0, len(pixels), 3 * width)])
    return out.getvalue()


def pictures(document: Document, jobs: int | None = 1) -> dict[str, Picture]:
    """Every figure of the document, by name, drawn on up to `jobs` cores."""
    drawings = {figure.name: figure.draw for figure in document.every(blocks.Figure)}
    # The nomogram comes late and takes longest, so last it would keep the other cores waiting.
    tasks = {name: [Task(_named_picture, (name,))] for name in reversed(drawings)}
    results = Workers.here(jobs).run(drawings, tasks, lambda *_: None)
    for (result,) in results.values():
        if isinstance(result, Failure):
            raise InputError(result.reason)
    return {name: results[name][0] for name in drawings}


def _named_picture(drawings: dict[str, Callable[[Axes], object]], name: str) -> Picture:
    return picture(drawings[name])
