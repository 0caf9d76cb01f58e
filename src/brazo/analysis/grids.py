"""The tables that a file's analysis and a live experiment share, from their `facts`."""

from collections.abc import Sequence

from brazo.analysis.claims import (
    Facts,
    known,
    lift_figure,
    lift_span,
    marked,
    means_column,
    points,
    ranked,
)
from brazo.presentation.document import Grid
from brazo.presentation.text import Numeral, Text, figure, paragraph, quoted

LISTED, BY_PERIOD = 20, 3


def shown_arms(facts: Facts, most: int = LISTED) -> list[Facts]:
    """The best few in order, always with the control and any arm that is flagged."""
    flagged = {facts["control"], *facts["harmed"], *facts["suspected"]}
    flagged |= {*facts["better_than_control"], *facts["worse_than_control"]}
    return [arm for k, arm in enumerate(ranked(facts)) if k < most or arm["name"] in flagged]


def the_rest(facts: Facts, most: int = LISTED) -> str:
    """What a caption says of the arms that are not shown."""
    rest = len(facts["arms"]) - len(shown_arms(facts, most))
    return Text("{n:,} more arms are not shown; --json has them all.", n=rest) if rest else ""


def shown_gaps(facts: Facts, most: int = LISTED) -> list[Facts]:
    gaps = {gap["arm"]: gap for gap in facts["differences"]}
    return [gaps[arm["name"]] for arm in shown_arms(facts, most) if arm["name"] in gaps]


def _gap_cells(gap: Facts, as_rate: bool) -> list[str]:
    figures = [gap[key] for key in ("estimate", "low", "high") if known(gap[key])]
    estimate = points(figures, as_rate)[0] if known(gap["estimate"]) else ""
    interval = Text("too few data")
    if known(gap["low"], gap["high"]):
        low, high = points([gap["low"], gap["high"]], as_rate)
        interval = Text("{low} to {high}", low=low, high=high)
    # A rate's lift is in percent, so its difference must not look the same.
    if as_rate and known(gap["low"], gap["high"]):
        interval = Text("{size} points", size=interval)
    if as_rate and estimate:
        estimate = Text("{size} points", size=estimate)
    return [estimate, interval, lift_figure(gap["relative"]), lift_span(gap)]


def _gap_headings() -> list[str]:
    return [Text("Difference"), Text("Interval"), Text("Lift"), Text("Its interval")]


def gap_table(facts: Facts, heading: str | None = None) -> list[Grid]:
    if not (gaps := shown_gaps(facts)):
        return []
    tested = any(known(gap.get("p_value")) for gap in gaps)
    rows = [
        [
            marked(facts, gap["arm"]),
            *_gap_cells(gap, facts["is_rate"]),
            *[figure(gap["p_value"], 2) if known(gap["p_value"]) else ""] * tested,
        ]
        for gap in gaps
    ]
    caption = Text(
        "Each arm's mean less that of {base}. Lift is the same difference, relative to {base}.",
        base=quoted(gaps[0]["versus"]),
    )
    headings = [heading or Text("Arm"), *_gap_headings(), *["p"] * tested]
    return [Grid(headings, rows, paragraph(caption, the_rest(facts)))]


def period_table(facts: Facts) -> list[Grid]:
    """A row for each period and each of the best few arms."""
    shown = {gap["arm"] for gap in shown_gaps(facts)[:BY_PERIOD]}
    rows = [
        [
            period["start"],
            gap["arm"],
            Numeral(f"{period['n']:,}"),
            *_gap_cells(gap, facts["is_rate"]),
        ]
        for period in facts["periods"]
        for gap in period["differences"]
        if gap["arm"] in shown
    ]
    if not rows:
        return []
    caption = Text(
        "The lift against {base} in each period by itself. These intervals describe one period, "
        "and are no verdict.",
        base=quoted(facts["differences"][0]["versus"]),
    )
    if len(shown) < len(facts["differences"]):
        caption = paragraph(caption, Text("Only the best {n} arms are shown.", n=len(shown)))
    return [Grid([Text("From"), Text("Arm"), Text("Count"), *_gap_headings()], rows, caption, 2)]


def parts_table(
    parts: Sequence[Facts], heading: str, caption: str, most: int = LISTED
) -> list[Grid]:
    """A row for each metric or segment and each of its arms."""
    rows = []
    for part in parts:
        arms, gaps = shown_arms(part, most), {gap["arm"]: gap for gap in part["differences"]}
        for arm, mean in zip(arms, means_column(arms, "mean", part["is_rate"]), strict=True):
            cells = (
                _gap_cells(gaps[arm["name"]], part["is_rate"])[1:]
                if arm["name"] in gaps
                else [""] * 3
            )
            name = marked(part, arm["name"])
            rows.append([_titled(part), name, Numeral(f"{arm['n']:,}"), mean, *cells])
    headings = [
        heading,
        Text("Arm"),
        Text("Count"),
        Text("Mean"),
        Text("Difference"),
        *_gap_headings()[2:],
    ]
    if any(the_rest(part, most) for part in parts):
        caption = paragraph(
            caption, Text("Each shows its best {n} arms, and any that is flagged.", n=most)
        )
    return [Grid(headings, rows, caption, words=2)] if rows else []


def _titled(part: Facts) -> str:
    if not part.get("guardrail"):
        return str(part["name"])
    if part["minimize"]:
        return Text("{name} (must not rise)", name=part["name"])
    return Text("{name} (must not fall)", name=part["name"])


def metric_table(facts: Facts) -> list[Grid]:
    caption = Text("Other metrics. Of these, only a guardrail has a say in the verdict.")
    return parts_table(facts["metrics"][1:], Text("Metric"), caption)
