"""The tables that a file's analysis and a live experiment share, from their `facts`."""

from collections.abc import Sequence

from brazo.analysis.claims import Facts, known, lift_figure, lift_span, means_column, ranked, span
from brazo.presentation.document import Grid
from brazo.presentation.text import Numeral, Text, amounts, figure, paragraph, quoted

LISTED, BY_PERIOD = 20, 3


def shown_arms(facts: Facts, most: int = LISTED) -> list[Facts]:
    """The best few in order, always with the control."""
    arms = ranked(facts)
    return [arm for k, arm in enumerate(arms) if k < most or arm["name"] == facts["control"]]


def shown_gaps(facts: Facts, most: int = LISTED) -> list[Facts]:
    gaps = {gap["arm"]: gap for gap in facts["differences"]}
    return [gaps[arm["name"]] for arm in shown_arms(facts, most) if arm["name"] in gaps]


def _gap_cells(gap: Facts, as_rate: bool) -> list[str]:
    figures = [gap[key] for key in ("estimate", "low", "high") if known(gap[key])]
    estimate = amounts(figures, as_rate)[0] if known(gap["estimate"]) else ""
    return [
        estimate,
        span(gap["low"], gap["high"], as_rate),
        lift_figure(gap["relative"]),
        lift_span(gap),
    ]


def _gap_headings() -> list[str]:
    return [Text("Difference"), Text("Interval"), Text("Lift"), Text("Its interval")]


def gap_table(facts: Facts) -> list[Grid]:
    if not (gaps := shown_gaps(facts)):
        return []
    tested = any(known(gap.get("p_value")) for gap in gaps)
    rows = [
        [
            gap["arm"],
            *_gap_cells(gap, facts["is_rate"]),
            *[figure(gap["p_value"], 2) if known(gap["p_value"]) else ""] * tested,
        ]
        for gap in gaps
    ]
    caption = Text(
        "Each arm's mean less that of {base}. Lift is the same difference, relative to {base}.",
        base=quoted(gaps[0]["versus"]),
    )
    return [Grid([Text("Arm"), *_gap_headings(), *["p"] * tested], rows, caption)]


def period_table(facts: Facts) -> list[Grid]:
    """A row for each period and each of the best few arms."""
    shown = {gap["arm"] for gap in shown_gaps(facts, BY_PERIOD + 1)}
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
            rows.append([_titled(part), arm["name"], Numeral(f"{arm['n']:,}"), mean, *cells])
    headings = [
        heading,
        Text("Arm"),
        Text("Count"),
        Text("Mean"),
        Text("Difference"),
        *_gap_headings()[2:],
    ]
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
