"""The chart of what each design gives up in power, or adds in size, to treat more patients well."""

from collections.abc import Sequence

from brazo.planning.characteristics import Candidate
from brazo.presentation.canvas import COLOURS, MARKERS, Canvas, Chart
from brazo.presentation.text import Text


def trade_off(
    designs: Sequence[Candidate], recommended: Candidate, by_size: bool, lang: str
) -> Chart:
    measure = "rounds" if by_size else "power"
    canvas = Canvas(
        lang, Text("Patients on the best arm"), Text("Mean size") if by_size else Text("Power")
    )
    entries = []
    for position, each in enumerate(designs):
        (value, error), colour = each.measures[measure], COLOURS[position % len(COLOURS)]
        marker = MARKERS[position % len(MARKERS)]
        point = canvas.axes.errorbar(
            each["share_on_best"], value, 2 * error, fmt=marker, color=colour, markersize=7
        )
        label = Text("{name} (recommended)", name=each.name) if each is recommended else each.name
        entries.append((point.lines[0], label))
    canvas.axes.margins(0.15)
    for axis in (canvas.axes.xaxis, *[canvas.axes.yaxis] * (not by_size)):
        canvas.percent_ticks(axis)
    canvas.legend(entries)
    return canvas.chart
