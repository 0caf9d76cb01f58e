"""An experiment's status, drawn with the reports' own parts."""

import functools
import math
import threading

from brazo.presentation.interval_charts import intervals
from brazo.presentation.rendering import render
from brazo.store.status import Status

CHARTED = 12
_drawing = threading.Lock()  # Matplotlib's settings are global


@functools.lru_cache(maxsize=32)
def _chart(rows: tuple[tuple[str, float, float, float], ...]) -> str:
    with _drawing:
        return intervals(rows, "Mean reward").svg()


def fragment(status: Status) -> str:
    arms = sorted(status["arms"], key=lambda arm: -arm["decisions"])[:CHARTED]
    arms = [arm for arm in status["arms"] if arm in arms]
    rows = tuple(
        (
            arm["name"],
            *(math.nan if arm[key] is None else arm[key] for key in ("mean", "low", "high")),
        )
        for arm in arms
    )
    return render("experiment.html", status=status, arms=arms, chart=_chart(rows))
