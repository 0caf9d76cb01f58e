"""Estimates with their intervals, a row each."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from brazo.presentation.canvas import COLOURS, INK, Canvas, Chart


def intervals(
    rows: Sequence[tuple[str, float, float, float]],
    label: str,
    reference: float | None = None,
    lang: str = "en",
    as_rates: bool = False,
) -> Chart:
    """Rows of (name, estimate, low, high). An end that is not finite runs off the chart, dotted."""
    canvas = Canvas(lang, label)
    if as_rates:
        canvas.percent_ticks(canvas.axes.xaxis)
    heights, values = (
        canvas.rows([row[0] for row in rows]),
        np.array([row[1:] for row in rows], float),
    )
    known = np.r_[values[np.isfinite(values)], [] if reference is None else reference]
    left, right = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    room = 0.06 * (right - left) or 0.06 * abs(right) or 1
    left, right = left - room, right + room
    open_ended = ~np.isfinite(values[:, 1:]).all(axis=1)
    ends = np.where(open_ended[:, None], [left, right], values[:, 1:])
    styles: Any = [":" if row else "-" for row in open_ended]
    canvas.axes.hlines(heights, ends[:, 0], ends[:, 1], color=COLOURS[0], lw=2, linestyles=styles)
    canvas.axes.plot(values[:, 0], heights, "o", color=INK, markersize=5)
    if reference is not None:
        canvas.axes.vlines(
            [reference] * len(rows), heights - 0.6, heights + 0.6, color=INK, ls="--", lw=1
        )
    canvas.axes.set_xlim(left, right)
    return canvas.chart
