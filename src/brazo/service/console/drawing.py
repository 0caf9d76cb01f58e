"""Lift and traffic over time. Drawing holds up decisions, so a chart is reused for a while."""

import math
import threading
import time
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from brazo.analysis import claims
from brazo.presentation.text import quoted
from brazo.store.status import Status
lazy from brazo.presentation.canvas import INK, Canvas, fill_style, series_style

CHARTED = 5  # arms beside the control; the rest are counted
PATIENCE = 80  # times what a chart cost to draw, before newer points are worth another
MOST_KEPT = 64
Points = list[dict[str, Any]]


class Drawn(NamedTuple):
    title: str
    caption: str
    svg: str


_drawing = threading.Lock()  # Matplotlib's settings are global
_kept: dict[Any, tuple[float, float, list[Drawn]]] = {}  # its last point, its expiry, its charts


def pictures(status: Status, points: Points) -> list[Drawn]:
    if len(points) < 2:
        return []
    base = status["control"] or status["arms"][0]["name"]
    best = {arm["name"] for arm in claims.ranked(status)[:CHARTED]}
    shown = best if status["control"] is None else best | {base}
    key = status["name"], points[0]["time"], len(status["arms"]), frozenset(shown)
    with _drawing:
        last, expiry, drawn = _kept.pop(key, (math.nan, 0.0, []))
        if last != points[-1]["time"] and time.monotonic() >= expiry:
            start, drawn = time.thread_time(), []
            if status["segments"] is None and shown - {base}:
                drawn.append(_lift(Canvas("en", "Time (UTC)"), status, points, shown, base))
            drawn.append(_traffic(Canvas("en", "Time (UTC)"), status, points, shown))
            last = points[-1]["time"]
            expiry = time.monotonic() + PATIENCE * (time.thread_time() - start)
        _kept[key] = last, expiry, drawn
        if len(_kept) > MOST_KEPT:
            del _kept[next(iter(_kept))]
    return drawn


def _times(canvas: Canvas, points: Points) -> np.ndarray:
    canvas.percent_ticks(canvas.axes.yaxis)
    return canvas.dates([datetime.fromtimestamp(point["time"], UTC) for point in points])


def _left_out(status: Status, shown: set[str]) -> str:
    count = len(status["arms"]) - len(shown)
    return f"{count} other arm{'s' * (count > 1)}" * (count > 0)


def _lift(canvas: Canvas, status: Status, points: Points, shown: set[str], base: str) -> Drawn:
    gaps = [{gap["arm"]: gap for gap in point["gaps"]} for point in points]
    latest = [gaps[-1].get(arm, {}).get("relative") for arm in shown - {base}]
    relative = any(value is not None for value in latest)
    keys = (
        ("relative", "relative_low", "relative_high") if relative else ("estimate", "low", "high")
    )
    times, axes, ends, late = _times(canvas, points), canvas.axes, [], [np.zeros(1)]
    banded = status["leader"] if status["leader"] != base else claims.ranked(status)[1]["name"]
    for index, arm in enumerate(each["name"] for each in status["arms"] if each["name"] in shown):
        if arm != base:
            values = np.array([[at.get(arm, {}).get(k) for k in keys] for at in gaps], float)
            style = series_style(index, len(points))
            style["markevery"] = max(1, len(points) // 4)
            axes.plot(times, values[:, 0], **style)
            axes.plot(
                times[-1], values[-1, 0], style["marker"], color=style["color"], clip_on=False
            )
            if arm == banded:
                axes.fill_between(times, *values.T[1:], color=style["color"], alpha=0.15, lw=0)
            late += [values[len(values) // 2 :, 0], values[-1, : 3 if arm == banded else 1]]
            ends.append((np.nan_to_num(values[-1, 0]), arm, style["color"]))
    low, high = np.nanmin(np.concatenate(late)), np.nanmax(np.concatenate(late))
    axes.set_ylim(low - (room := 0.3 * (high - low) or 0.1), high + room)
    axes.axhline(0, color=INK, lw=1)
    if not (relative or status["is_rate"]):
        canvas.number_ticks(axes.yaxis)
    canvas.label_ends([*ends, (0.0, base, INK)])
    caption = (
        f"Each arm's {status['metric']} against {quoted(base)}, on all data up to each time. "
        f"{'Lower' if status['minimize'] else 'Higher'} is better. "
        f"The band is the interval of {quoted(banded)}."
    )
    if status["change"]:
        caption += " Once the change was noticed, it is on the data since that change."
    caption += f" Not drawn: {others}." if (others := _left_out(status, shown)) else ""
    return Drawn("Lift" if relative else "Difference", caption, canvas.chart.svg())


def _traffic(canvas: Canvas, status: Status, points: Points, shown: set[str]) -> Drawn:
    names = [arm["name"] for arm in status["arms"]]
    served = np.array([[*point["served"], *[0] * len(names)][: len(names)] for point in points])
    new = np.diff(served, axis=0, prepend=0)
    layers = [(name, new[:, k]) for k, name in enumerate(names) if name in shown]
    if others := _left_out(status, shown):
        layers.append((others, new.sum(axis=1) - sum(counts for _, counts in layers)))
    times, floor, ends = _times(canvas, points), np.zeros(len(points)), []
    busy = np.flatnonzero(new.any(axis=1))[-1]
    for index, (label, counts) in enumerate(layers):
        share, style = counts / new.sum(axis=1).clip(1), fill_style(index)
        if index == len(shown):
            style = {"facecolor": "#cccccc", "edgecolor": "white"}
        canvas.axes.fill_between(times, floor, floor + share, step="pre", lw=0, **style)
        ends.append((floor[busy] + share[busy] / 2, label, style["facecolor"]))
        floor = floor + share
    canvas.axes.set_ylim(0, 1)
    canvas.label_ends(ends)
    return Drawn("Traffic", "Each arm's share of new decisions.", canvas.chart.svg())
