"""What all charts share: size, style, labels that stay text, and rows for long names."""

import io
import math
import unicodedata
import warnings
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import matplotlib
import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from scipy.optimize import isotonic_regression

from brazo.presentation.language import Translator
from brazo.presentation.text import Numeral, figure, printable

WIDTH, HEIGHT, LINE = 4.6, 3.1, 0.18  # inches; this width is legible on a phone
FONT = 9.5
LINE_LENGTH, MOST_LINES = 44, 4
INK, FAINT = "#222222", "#e3e3e3"
# Okabe and Ito's colours come first. Each series also has its own dashes and marker, or hatching.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#555555"]
COLOURS += ["#332288", "#882255", "#117733", "#8c510a", "#aa44cc"]
END_LENGTH = 15  # of a line of a label at a curve's end
DASHES = ["-", "--", "-.", ":"]
MARKERS = "osD^vP*X<>ph"
HATCHES = ["", "////", "....", "xxxx", "\\\\\\\\", "||||", "----"]
SAVING: Any = {"pdf.fonttype": 42, "ps.fonttype": 42, "savefig.dpi": 300, "svg.hashsalt": "brazo"}


class Chart(Figure):
    """A Matplotlib figure that shows itself in Jupyter and saves with embedded fonts."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(SAVING):
            super().savefig(*arguments, **options)

    def svg(self) -> str:
        """For a page. Text stays text, so the browser's fonts cover any script."""
        unstamped = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            self.savefig(buffer := io.StringIO(), format="svg", metadata=unstamped)
        return "<svg" + buffer.getvalue().partition("<svg")[2]

    def _repr_svg_(self) -> str:
        return self.svg()


def series_style(index: int, points: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
        "markevery": (0.06 + 0.037 * index % 0.3, 0.3) if points > 2 else None,
        "markersize": 4.5,
        "linewidth": 1.5,
    }


def fill_style(index: int) -> dict[str, Any]:
    colour = COLOURS[index % len(COLOURS)]
    return {"facecolor": colour, "edgecolor": "white", "hatch": HATCHES[index % len(HATCHES)]}


def _width(text: str) -> float:
    """In average letters."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return (
        len(text)
        + 0.9 * wide
        + 0.25 * sum(map(str.isupper, text))
        + 0.5 * sum(c in "MWmw@" for c in text)
    )


def wrapped(name: str, length: float = LINE_LENGTH) -> str:
    """Broken over a few lines, at spaces where it has them. Tables give longer names in full."""
    rest, lines = printable(name), list[str]()
    while rest and len(lines) < MOST_LINES:
        end = min(len(rest), int(length))
        while _width(rest[:end]) > length:
            end -= 1
        if end < len(rest) and " " in rest[end // 2 : end]:
            end = rest.rindex(" ", 0, end) + 1
        lines.append(rest[:end].rstrip())
        rest = rest[end:]
    return "\n".join(lines) + "…" * bool(rest)


class Canvas:
    """One pair of axes, or a column of `panels` on one scale. Everything written on it is
    translated, and never read as mathematics.
    """

    def __init__(
        self, lang: str, x_label: str, y_label: str = "", height: float = HEIGHT, panels: int = 1
    ) -> None:
        self.say = Translator(lang)
        self.chart = Chart((WIDTH, height), layout="constrained")
        self.panels = self.chart.subplots(panels, sharex=True, sharey=True, squeeze=False)[:, 0]
        self.axes: Axes = self.panels[-1]
        for axes in self.panels:
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=FONT, length=3, colors=INK)
            axes.grid(color=FAINT, linewidth=0.7)
            axes.set_axisbelow(True)
        for axis, label in ((self.axes.xaxis, x_label), (self.panels[panels // 2].yaxis, y_label)):
            axis.set_label_text(wrapped(self.say(label)), fontsize=FONT, parse_math=False)
            ticks = 3 if panels > 1 and axis is not self.axes.xaxis else 5
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))
            self.number_ticks(axis)

    def title(self, panel: Axes, text: str) -> None:
        panel.set_title(wrapped(self.say(text)), loc="left", fontsize=FONT, parse_math=False)

    def number_ticks(self, axis: Axis) -> None:
        def label(value: float, _: int) -> str:
            low, high = sorted(axis.get_view_interval())
            digits = 3 + max(0, math.ceil(math.log10(max(abs(value) / (high - low), 1))))
            return self.say(figure(0 if abs(value) < 1e-12 * (high - low) else value, digits))

        axis.set_major_formatter(FuncFormatter(label))

    def percent_ticks(self, axis: Axis) -> None:
        axis.set_major_formatter(FuncFormatter(lambda v, _: self.say(Numeral(f"{100 * v:.4g}%"))))

    def dates(self, times: Sequence[datetime]) -> np.ndarray:
        """Make the horizontal axis span these times. Returns their places on it."""
        places, locator = dates.date2num(times), dates.AutoDateLocator(minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
        self.axes.xaxis.set_major_locator(locator)
        self.axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        self.axes.set_xlim(places.min(), max(places.max(), places.min() + 5 / 86_400))
        return np.asarray(places)

    def log_time(self) -> None:
        def label(value: float, _: int) -> str:
            raised = str(round(math.log10(value))).translate(
                str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
            )
            return f"10{raised}" if value > 1000 else self.say(figure(value))

        self.axes.set_xscale("log")
        self.axes.xaxis.set_major_locator(LogLocator(numticks=9))
        self.axes.xaxis.set_minor_locator(NullLocator())
        self.axes.xaxis.set_major_formatter(FuncFormatter(label))

    def legend(self, entries: Sequence[tuple[Artist, str]]) -> None:
        """Below the axes; the chart grows to hold it."""
        labels = [wrapped(self.say(label)) for _, label in entries]
        columns = 2 if max(map(_width, labels)) <= LINE_LENGTH / 2 else 1
        lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
        self.chart.set_figheight(self.chart.get_figheight() + LINE * lines)
        legend = self.chart.legend(
            [handle for handle, _ in entries],
            [""] * len(entries),
            loc="outside lower left",
            ncols=columns,
            fontsize=FONT,
            frameon=False,
            handlelength=2.6,
            labelspacing=0.3,
            columnspacing=1,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, parse_math=False)

    def label_ends(self, ends: Sequence[tuple[float, str, str]]) -> None:
        """Names lines at their ends, from (height, label, colour). Set the limits first."""
        axes, scale = self.axes, self.axes.yaxis.get_transform()
        low, high = scale.transform(axes.get_ylim())
        ends = sorted(ends, key=lambda end: end[0])
        heights = (scale.transform([end[0] for end in ends]) - low) / (high - low)
        labels = [wrapped(self.say(label), END_LENGTH) for _, label, _ in ends]
        sizes = np.array([label.count("\n") + 1.1 for label in labels]) * LINE * 0.85
        self.chart.set_figheight(max(self.chart.get_figheight(), sizes.sum() + 1))
        sizes /= self.chart.get_figheight() - 0.8
        # The nearest places that keep their order and do not overlap.
        stacked = sizes.cumsum() - sizes / 2
        slack = isotonic_regression(heights.clip(0, 1) - stacked).x.clip(0, max(1 - sizes.sum(), 0))
        for label, height, place, end in zip(labels, heights, stacked + slack, ends, strict=True):
            link = {
                "arrowstyle": "-",
                "color": end[2],
                "lw": 0.8,
                "relpos": (0, 0.5),
                "shrinkA": 1,
                "shrinkB": 0,
            }
            axes.annotate(
                label,
                (1, min(max(height, 0), 1)),
                (1.07, place),
                "axes fraction",
                arrowprops=link,
                va="center",
                fontsize=FONT - 1,
                color=INK,
                parse_math=False,
            )

    def rows(self, names: Sequence[str], height: float = 1.0) -> np.ndarray:
        """A row for each name, which stands above it. Returns the rows' centres, in lines."""
        axes, y, centres = self.axes, 0.0, []
        for name in names:
            label = wrapped(self.say(name), LINE_LENGTH + 6)
            y -= label.count("\n") + 1.25
            place = axes.get_yaxis_transform()
            text = axes.text(
                0.008, y, label, transform=place, fontsize=FONT, va="bottom", parse_math=False
            )
            text.set_in_layout(False)
            centres.append(y - height / 2 - 0.1)
            y -= height + 0.2
        axes.set_ylim(y - 0.2, 0)
        axes.yaxis.set_major_locator(NullLocator())
        axes.spines["left"].set_visible(False)
        self.chart.set_figheight(0.6 - LINE * y)
        return np.array(centres)
