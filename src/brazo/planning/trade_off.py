"""The chart of what each design gives up in power, or adds in size, to treat more patients well."""

from collections.abc import Sequence

from brazo.planning.characteristics import Candidate
from brazo.presentation.canvas import COLOURS, MARKERS, Canvas, Chart


def trade_off(designs: Sequence[Candidate], recommended: Candidate, by_size: bool) -> Chart:
    measure = "rounds" if by_size else "power"
    canvas = Canvas("en", "Patients on the best arm", "Mean size" if by_size else "Power")
    entries = []
    for position, each in enumerate(designs):
        (value, error), colour = each.measures[measure], COLOURS[position % len(COLOURS)]
        marker = MARKERS[position % len(MARKERS)]
        point = canvas.axes.errorbar(
            each["share_on_best"], value, 2 * error, fmt=marker, color=colour, markersize=7
        )
        entries.append((point.lines[0], each.name + " (recommended)" * (each is recommended)))
    canvas.axes.margins(0.15)
    for axis in (canvas.axes.xaxis, *[canvas.axes.yaxis] * (not by_size)):
        canvas.percent_ticks(axis)
    canvas.legend(entries)
    return canvas.chart
