"""Pieces that several figures share: rows of names, labelled curves, ratio axes and legends."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from statistics import fmean
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator
from rich.cells import chop_cells

from survsel.errors import InputError
from survsel.report import text
from survsel.report.blocks import PAGE_WIDTH
from survsel.report.canvas import GREY, ink, is_small, lettering, line_style
from survsel.report.ticks import round_ratios, round_values

if TYPE_CHECKING:
    from survsel.report.captions import Reported

T = TypeVar("T")
MOST_ROWS = 25
MOST_LABELLED = 14


def required(part: T | None, analysis: Reported, figure: str, *keys: str) -> T:
    """`part`, or an error that says why the result lacks it."""
    if part:
        return part
    omitted = getattr(analysis, "omitted", {})
    reasons = [omitted[key] for key in keys if key in omitted]
    raise InputError(" ".join([f"This result has nothing to draw for {figure}.", *reasons]))


def mark_simulated(analysis: Reported, ax: Axes) -> Axes:
    """A figure travels without its report, so it must say so itself."""
    if analysis.settings.simulated and not ax.figure.get_supxlabel():
        ax.figure.supxlabel("Simulated data", x=0.99, ha="right", fontsize=lettering(7), color=GREY)
    return ax


def row_labels(names: Sequence[str], room: int = 34, lines: int = 2) -> list[str]:
    """Names that fit one figure. Those that differ still differ, however they are shortened."""
    labels = {name: text.wrap(name, room, lines) for name in names}
    for alike in _alike(labels):
        for name, kept in zip(alike, _differences(alike, room * lines // 3), strict=True):
            labels[name] = text.wrap(kept, room, lines)
    for alike in _alike(labels):
        for name in alike:
            labels[name] = f"{text.wrap(name, room - 5, lines)} ({list(labels).index(name) + 1})"
    return [labels[name] for name in names]


def _alike(labels: dict[str, str]) -> list[list[str]]:
    """Each set of names that share a label."""
    sharing: dict[str, list[str]] = {}
    for name, label in labels.items():
        sharing.setdefault(label, []).append(name)
    return [names for names in sharing.values() if len(names) > 1]


def _shared_start(names: Sequence[str]) -> str:
    agreed = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in agreed)


def _differences(names: Sequence[str], lead: int) -> list[str]:
    """How the names begin, and then only the words in which they differ."""
    start = re.sub(r"[A-Za-z0-9]{1,10}$", "", _shared_start(names))
    rests = [name[len(start) :] for name in names]
    ending = re.sub(r"^[A-Za-z0-9]{1,10}", "", _shared_start([rest[::-1] for rest in rests])[::-1])
    if text.width(start) > lead:
        start = chop_cells(start, lead)[0].rstrip() + "… "
    return [start + rest.removesuffix(ending) + "…" * bool(ending) for rest in rests]


def rows_size(labels: Sequence[str], margin: float = 0.9) -> tuple[float, float]:
    pitch = 0.32 if any("\n" in label for label in labels) else 0.23
    return PAGE_WIDTH, margin + pitch * max(len(labels), 2)


def name_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Name rows 0, 1, ... from the top."""
    ax.set_yticks(range(len(labels)), labels, linespacing=1.05)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def beside_rows(ax: Axes, values: Sequence[str]) -> None:
    """A column of text to the right of the rows, where there is room for it."""
    for row, value in enumerate(() if is_small(ax) else values):
        ax.text(
            1.02, row, value, transform=ax.get_yaxis_transform(), va="center", fontsize=lettering(8)
        )


def legend_above(ax: Axes, columns: int, **options: Any) -> None:
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=min(columns, 2) if is_small(ax) else columns,
        borderaxespad=0.2,
        columnspacing=1.2,
        **options,
    )


def plain_numbers() -> FuncFormatter:
    """Tick labels without a separate power of ten, which a reader would overlook."""

    def label(value: float, _: int) -> str:
        return text.compact(value, 6)

    return FuncFormatter(label)


def ratio_axis(ax: Axes, low: float, high: float, reverse: bool = False, along: str = "x") -> None:
    """A logarithmic axis with plain round numbers on it."""
    ticks = [tick for tick in round_ratios(low, high) if low <= tick <= high]
    if len(ticks) < 4 and high / low < 8:
        ticks = [tick for tick in round_values(low, high, 7) if low <= tick <= high]
    elif len(ticks) > 8:
        ticks = [tick for tick in ticks if f"{tick:e}".startswith("1")]
        ticks = ticks[:: 1 + len(ticks) // 7]
    ax.set(**{f"{along}scale": "log", f"{along}lim": (high, low) if reverse else (low, high)})
    axis = ax.xaxis if along == "x" else ax.yaxis
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(plain_numbers())


def lambda_axis(ax: Axes, lambdas: np.ndarray, pad: float = 1.0) -> None:
    low, high = float(lambdas.min()), float(lambdas.max())
    pad = pad if high > low else 2.0
    ratio_axis(ax, low / pad, high * pad, reverse=True)
    ax.set_xlabel("Penalty λ (log scale; weaker to the right)")


def _spread(wanted: np.ndarray, gap: float) -> np.ndarray:
    """Heights in [0, 1], at least `gap` apart and as near as possible to those wanted."""
    order = np.argsort(wanted, kind="stable")
    steps = gap * np.arange(len(wanted))
    # Isotonic regression. Importing SciPy's would take as long as drawing a figure.
    pools: list[list[float]] = []
    for height in wanted[order] - steps:
        pools.append([height])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    placed = np.empty(len(wanted))
    placed[order] = steps + np.clip([fmean(p) for p in pools for _ in p], 0, 1 - steps[-1])
    return placed


def labelled_curves(
    ax: Axes, x: np.ndarray, named: np.ndarray, names: Sequence[str], others: np.ndarray
) -> None:
    """Curves (one a column) that are named where they end on the right, over grey ones.

    The limits of y must be set already.
    """
    segments = [np.column_stack([x, curve]) for curve in others.T]
    ax.add_collection(LineCollection(segments, colors="#c3c9d1", linewidths=0.6), autolim=False)
    if not names:
        return
    labels = row_labels(names, 30, 2 if len(names) <= 8 else 1)
    gap = 0.1 if any("\n" in label for label in labels) else 0.056
    bottom, top = ax.get_ylim()
    ends, leaders = (named[-1] - bottom) / (top - bottom), list[Line2D]()
    for index, (label, end, height) in enumerate(
        zip(labels, ends, _spread(ends, gap), strict=True)
    ):
        style = line_style(index)
        ax.plot(x, named[:, index], **style)
        leader: dict[str, Any] = {"transform": ax.transAxes, "clip_on": False, "in_layout": False}
        leaders += ax.plot([1, 1.04], [end, height], color=style["color"], lw=0.5, **leader)
        ax.plot([1.04, 1.1], [height, height], **style, **leader)
        ax.text(
            1.11,
            height,
            label,
            transform=ax.transAxes,
            va="center",
            fontsize=lettering(8),
            color=ink(),
        )

    def follow(ax: Axes) -> None:
        """Point each name at where its curve now leaves the axes."""
        (bottom, top), order = ax.get_ylim(), np.argsort(x)
        for line, curve in zip(leaders, named[order].T, strict=True):
            end = (np.interp(ax.get_xlim()[1], x[order], curve) - bottom) / (top - bottom)
            line.set_ydata([end, np.asarray(line.get_ydata())[1]])
            line.set_visible(bool(0 <= end <= 1))

    for change in ("xlim_changed", "ylim_changed"):
        ax.callbacks.connect(change, follow)
