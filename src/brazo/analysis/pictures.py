"""Charts of an experiment's means and differences, from its `facts`."""

import math

from brazo.analysis import grids
from brazo.analysis.claims import Facts, harmed_guardrails, marked
from brazo.presentation.interval_charts import intervals
from brazo.presentation.page import Picture
from brazo.presentation.text import Text, paragraph, quoted


def _row(
    facts: Facts, arm: str, figures: list[float | None], scale: float = 1
) -> tuple[str, float, float, float]:
    value, low, high = (math.nan if each is None else scale * each for each in figures)
    return marked(facts, arm), value, low, high


def pictures(facts: Facts, lang: str) -> list[Picture]:
    """The harm to any guardrail comes first, since it decides."""
    harms = [
        _differences(each, Text("Harm to {metric}", metric=each["name"]), lang)
        for each in harmed_guardrails(facts)
    ]
    mean = "like_for_like" if facts["plain_means_mislead"] else "mean"
    arms = [
        _row(facts, arm["name"], [arm[mean], arm["low"], arm["high"]])
        for arm in grids.shown_arms(facts)
    ]
    means = Picture(
        Text("Means, with their intervals"),
        paragraph(_better(facts), grids.the_rest(facts)),
        intervals(arms, facts["metric"], None, lang, facts["is_rate"]),
    )
    return [*harms, means, _differences(facts, Text("Differences"), lang)]


def _better(facts: Facts) -> Text:
    return Text("Lower is better.") if facts["minimize"] else Text("Higher is better.")


def _differences(facts: Facts, title: str, lang: str) -> Picture:
    label, scale = Text("Difference in {metric}", metric=facts["metric"]), 1
    if facts["is_rate"]:
        label, scale = Text("Difference in {metric}, in points", metric=facts["metric"]), 100
    gaps = [
        _row(facts, gap["arm"], [gap["estimate"], gap["low"], gap["high"]], scale)
        for gap in grids.shown_gaps(facts)
    ]
    base = facts["differences"][0]["versus"]
    against = Text(
        "From {base}. An interval that crosses the dashed line is undecided.",
        base=Text("{arm} (harmful)", arm=quoted(base)) if base in facts["harmed"] else quoted(base),
    )
    return Picture(title, paragraph(against, _better(facts)), intervals(gaps, label, 0.0, lang))
