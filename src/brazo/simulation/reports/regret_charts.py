"""Charts of a simulation's result."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from brazo.presentation.canvas import COLOURS, DASHES, INK, Canvas, Chart, fill_style, series_style
from brazo.presentation.text import Text, figure
from brazo.problems.summary import arm_labels

BANDED_POLICIES = 3
NAMED_ARMS = 5


def _unwrapped(result: Any) -> Any:
    return getattr(result, "result", result)


def _over_time(result: Any, y_label: str, log: bool, lang: str) -> Canvas:
    grouped = hasattr(result, "groups")
    label = Text("Share of each group's horizon") if grouped else Text("Round")
    canvas = Canvas(lang, Text("{label} (log scale)", label=label) if log else label, y_label)
    if log:
        canvas.log_time()
    if grouped:
        canvas.percent_ticks(canvas.axes.xaxis)
    canvas.axes.margins(x=0.02)
    return canvas


def _lines(canvas: Canvas, result: Any, field: str) -> list[tuple[Artist, str]]:
    entries: list[tuple[Artist, str]] = []
    for index, (label, outcome) in enumerate(result.items()):
        t, values = outcome.curve.t, getattr(outcome.curve, field)
        entries.append((canvas.axes.plot(t, values, **series_style(index, len(t)))[0], label))
    return entries


def regret(result: Any, *, log: bool = False, lang: str = "en") -> Chart:
    """Mean cumulative regret. Bands hold nine runs in ten, for the three best policies.

    With `log`, time is logarithmic, the Lai-Robbins slope is drawn, and policies that lose
    far more than the best leave by the top.

    Returns
    -------
    matplotlib.figure.Figure
        The chart. With `lang="es"`, its words are Spanish.

    Examples
    --------
    >>> bz.charts.regret(bz.simulate("A", ["thompson", "ucb1"])).savefig("regret.svg")
    """
    result = _unwrapped(result)
    canvas = _over_time(result, Text("Cumulative regret"), log, lang)
    entries = _lines(canvas, result, "regret")
    leaders = sorted(result, key=lambda label: result[label].mean)[:BANDED_POLICIES]
    for index, (label, outcome) in enumerate(result.items()):
        if label in leaders:
            curve, colour = outcome.curve, COLOURS[index % len(COLOURS)]
            canvas.axes.fill_between(curve.t, curve.low, curve.high, color=colour, alpha=0.1, lw=0)
            dashes = DASHES[index % len(DASHES)]
            canvas.axes.plot(curve.t, np.c_[curve.low, curve.high], dashes, color=colour, lw=0.5)
    band = Text("Regret of 90% of runs")
    if len(result) > BANDED_POLICIES:
        band = Text("90% of runs, best 3")
    entries.append((Patch(color=INK, alpha=0.15, lw=0), band))
    best, problem = result[result.best].curve, getattr(result, "problem", None)
    if log and problem and problem.has_bound and problem.means.ndim == 1:
        # Only its slope has meaning, so it is drawn to end where the best policy does.
        slope = problem.lai_robbins()
        heights = best.regret[-1] + slope * np.log(best.t / best.t[-1])
        line = canvas.axes.plot(best.t, heights, color=INK, lw=1, dashes=(8, 3))[0]
        entries.append((line, Text("Bound's slope, {c}", c=figure(slope))))
    tallest = max(
        max(result[label].mean for label in result), *(result[k].curve.high[-1] for k in leaders)
    )
    top = min(tallest, 7 * best.regret[-1]) if log else tallest
    lowest = min(0, *(result[k].curve.low.min() for k in leaders))  # against an adversary
    canvas.axes.set_ylim(1.04 * lowest, 1.04 * (top if top > 0 else max(tallest, 1)))
    canvas.legend(entries)
    return canvas.chart


def best_share(result: Any, *, lang: str = "en") -> Chart:
    """The share of all pulls so far that went to a best arm.

    Returns
    -------
    matplotlib.figure.Figure
        The chart. With `lang="es"`, its words are Spanish.

    Examples
    --------
    >>> bz.charts.best_share(bz.simulate("A", ["thompson", "ucb1"])).savefig("best_share.svg")
    """
    result = _unwrapped(result)
    canvas = _over_time(result, Text("Pulls on the best arm so far"), False, lang)
    canvas.legend(_lines(canvas, result, "best_share"))
    canvas.axes.set_ylim(0, 1.03)
    canvas.percent_ticks(canvas.axes.yaxis)
    return canvas.chart


def _shares(result: Any) -> tuple[list[str], np.ndarray]:
    """Arms' names, and each policy's regret on each. Across groups, arms are matched by rank."""
    if not hasattr(result, "groups"):
        return arm_labels(result.problem), np.array([o.regret_by_arm for o in result.values()])
    shares = np.zeros((len(result), max(part.problem.arms for part in result.groups.values())))
    for part in result.groups.values():
        order = np.atleast_2d(part.problem.gaps).mean(axis=0).argsort()
        shares[:, : len(order)] += [outcome.regret_by_arm[order] for outcome in part.values()]
    names: list[str] = [Text("Arm ranked {n}", n=rank + 1) for rank in range(shares.shape[1])]
    return names, shares / len(result.groups)


def regret_by_arm(result: Any, *, lang: str = "en") -> Chart:
    """Each policy's mean regret, split into gap times pulls for the costliest arms.

    Returns
    -------
    matplotlib.figure.Figure
        The chart. With `lang="es"`, its words are Spanish.

    Examples
    --------
    >>> bz.charts.regret_by_arm(bz.simulate("A", ["thompson", "ucb1"])).savefig("regret_by_arm.svg")
    """
    result = _unwrapped(result)
    names, shares = _shares(result)
    order = [arm for arm in (-shares.sum(axis=0)).argsort(kind="stable") if shares[:, arm].any()]
    cut = len(order) if len(order) <= NAMED_ARMS + 1 else NAMED_ARMS
    named, rest = order[:cut], order[cut:]
    parts = [(names[arm], shares[:, arm]) for arm in named]
    if rest:
        parts.append((Text("{n:,} other arms", n=len(rest)), shares[:, rest].sum(axis=1)))
    canvas = Canvas(lang, Text("Mean regret"))
    rows, entries = canvas.rows(list(result)), []
    lost, gained = np.zeros((2, len(result)))
    for index, (name, widths) in enumerate(parts):
        start = np.where(widths < 0, gained, lost)
        entries.append((canvas.axes.barh(rows, widths, 1, start, **fill_style(index))[0], name))
        lost, gained = lost + widths.clip(0), gained + widths.clip(None, 0)
    canvas.axes.set_xlim(1.03 * gained.min(), 1.03 * (lost.max() or 1))
    if entries:
        canvas.legend(entries)
    return canvas.chart


def spread(result: Any, *, lang: str = "en") -> Chart:
    """The final regret of single runs, out to the unluckiest one in a hundred.

    Returns
    -------
    matplotlib.figure.Figure
        The chart. With `lang="es"`, its words are Spanish.

    Examples
    --------
    >>> bz.charts.spread(bz.simulate("A", ["thompson", "ucb1"])).savefig("spread.svg")
    """
    result = _unwrapped(result)
    canvas = Canvas(lang, Text("Final regret of one run"))
    rows, axes = canvas.rows(list(result)), canvas.axes
    q = np.array([o.quantile([0.05, 0.25, 0.5, 0.75, 0.95, 0.99]) for o in result.values()]).T
    axes.hlines(rows, q[0], q[4], color=INK, lw=1)
    box = axes.barh(rows, q[3] - q[1], 0.8, q[1], color="#a6cee3", edgecolor=INK, lw=0.6, zorder=2)
    marks: dict[str, Any] = {"linestyle": "", "color": INK, "clip_on": False, "zorder": 3}
    median = axes.plot(q[2], rows, marker="|", markersize=11, markeredgewidth=2, **marks)[0]
    worst = axes.plot(q[5], rows, marker="x", markersize=6, **marks)[0]
    axes.set_xlim(1.04 * min(q.min(), 0), 1.04 * (max(q.max(), 0) or 1))
    canvas.legend(
        [
            (median, Text("Median")),
            (box[0], Text("Middle half")),
            (Line2D([], [], color=INK, lw=1), Text("90% of runs")),
            (worst, Text("Worst 1% start here")),
        ]
    )
    return canvas.chart
