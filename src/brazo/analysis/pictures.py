"""Charts of an experiment's means and differences, from its `facts`."""

import math

from brazo.analysis import grids
from brazo.analysis.claims import Facts
from brazo.presentation.interval_charts import intervals
from brazo.presentation.page import Picture
from brazo.presentation.text import Text, quoted


def _row(name: str, facts: Facts, *keys: str) -> tuple[str, float, float, float]:
    value, low, high = (math.nan if facts[key] is None else facts[key] for key in keys)
    return name, value, low, high


def pictures(facts: Facts, like_for_like: bool, lang: str) -> list[Picture]:
    mean, as_rate = "like_for_like" if like_for_like else "mean", facts["is_rate"]
    arms = [_row(arm["name"], arm, mean, "low", "high") for arm in grids.shown_arms(facts)]
    gaps = [_row(gap["arm"], gap, "estimate", "low", "high") for gap in grids.shown_gaps(facts)]
    better = Text("Lower is better.") if facts["minimize"] else Text("Higher is better.")
    against = Text(
        "From {base}. An interval that crosses the dashed line is undecided.",
        base=quoted(facts["differences"][0]["versus"]),
    )
    difference = Text("Difference in {metric}", metric=facts["metric"])
    return [
        Picture(
            Text("Means, with their intervals"),
            better,
            intervals(arms, facts["metric"], None, lang, as_rate),
        ),
        Picture(Text("Differences"), against, intervals(gaps, difference, 0.0, lang, as_rate)),
    ]
