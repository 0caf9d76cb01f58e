"""Charts of a simulation's result."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from brazo.presentation.canvas import COLOURS, INK, Canvas, Chart, fill_style, series_style
from brazo.presentation.text import Text, figure
from brazo.problems.summary import arm_labels

FEW_POLICIES = 3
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


def _lines(canvas: Canvas, result: Any, field: str) -> list[tuple[float, str, str]]:
    ends = []
    for index, (label, outcome) in enumerate(result.items()):
        t, values = outcome.curve.t, getattr(outcome.curve, field)
        canvas.axes.plot(t, values, **(style := series_style(index, len(t))))
        ends.append((float(values[-1]), label, style["color"]))
    return ends


def bound_of(result: Any) -> float | None:
    """The Lai-Robbins coefficient, where there is one to draw."""
    problem = getattr(result, "problem", None)
    drawn = problem and problem.has_bound and problem.means.ndim == 1
    return (
        float(problem.lai_robbins())
        if problem and drawn and np.isfinite(problem.lai_robbins())
        else None
    )


def regret(result: Any, *, log: bool = False, lang: str = "en") -> Chart:
    """Mean cumulative regret, with a band that holds nine in ten of the best policy's runs.

    Where some policies lose ten times as much as others, regret has a logarithmic scale. With
    `log`, time has one instead, the Lai-Robbins bound is drawn, and policies that lose far more
    than the best leave by the top.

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
    ends, best = _lines(canvas, result, "regret"), result[result.best].curve
    colour = COLOURS[list(result).index(result.best) % len(COLOURS)]
    band = canvas.axes.fill_between(best.t, best.low, best.high, color=colour, alpha=0.15, lw=0)
    entries: list[Any] = [(band, Text("90% of the runs of {policy}", policy=result.best))]
    finals = sorted(end[0] for end in ends)
    top, least = max(finals[-1], best.high[-1]), best.regret[-1]
    if log:
        top = min(top, max(1.3 * finals[len(finals) // 2], 3 * least)) if least > 0 else top
        if slope := bound_of(result):
            heights = slope * np.log(best.t)
            canvas.axes.plot(best.t, heights, color=INK, lw=1, dashes=(8, 3))
            label = Text("Lai-Robbins bound, {value}", value=figure(heights[-1], 3))
            ends.append((heights[-1], label, INK))
            top = max(top, min(heights[-1], 4 * top))
    if not log and len(finals) > FEW_POLICIES and 0 < 10 * least < top:
        canvas.axes.set_yscale("log")
        canvas.axes.set_ylim(least / 4, 1.2 * top)
        canvas.axes.yaxis.set_major_locator(LogLocator(subs=(1, 3) if top < 1000 * least else (1,)))
        canvas.axes.yaxis.set_minor_locator(NullLocator())
        canvas.number_ticks(canvas.axes.yaxis)
        canvas.axes.set_ylabel(
            canvas.say(Text("{label} (log scale)", label=Text("Cumulative regret")))
        )
    else:  # regret is negative only against an adversary
        canvas.axes.set_ylim(1.04 * min(0, best.low.min()), 1.04 * (top if top > 0 else 1))
    shown = canvas.axes.get_ylim()[1]
    for line, (height, name, _) in zip(canvas.axes.lines, ends, strict=True):
        if height > shown:
            entries.append((line, Text("{name} (leaves by the top)", name=name)))
    canvas.label_ends([end for end in ends if end[0] <= shown])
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
    canvas.axes.set_ylim(0, 1.03)
    canvas.label_ends(_lines(canvas, result, "best_share"))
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
