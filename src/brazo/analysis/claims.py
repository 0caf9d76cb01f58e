"""What a verdict claims, by name and in words. A file and a live experiment say it alike.

`facts` is the dict that either prints as JSON, with the verdict's claims at its top level.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from brazo.presentation.text import (
    MOST_NAMED,
    Numeral,
    Text,
    amounts,
    figure,
    listed,
    printable,
    quoted,
)
from brazo.stats.verdict import LATE, MISSING, REPEATED

LIKE_FOR_LIKE = Text(
    "Arms ran at different times or on different units, so compare them like for like, not by "
    "plain means."
)
Facts = Mapping[str, Any]


def known(*values: float | None) -> bool:
    return all(value is not None and math.isfinite(value) for value in values)


def span(low: float | None, high: float | None, as_rates: bool = False) -> str:
    if low is None or high is None or not known(low, high):
        return Text("too few data")
    first, second = amounts([low, high], as_rates)
    return Text("{low} to {high}", low=first, high=second)


def lift_figure(lift: float | None) -> str:
    return Numeral(f"{lift:+,.1%}") if known(lift) else ""


def lift_span(gap: Facts) -> str:
    low, high = lift_figure(gap["relative_low"]), lift_figure(gap["relative_high"])
    return Text("{low} to {high}", low=low, high=high) if low and high else ""


def change(value: float, relative: bool, as_rate: bool) -> Text:
    size = figure(abs(value) * (100 if relative or as_rate else 1), 2 if relative else 3)
    if relative or as_rate:
        size = Numeral(f"{size}%") if relative else Text("{size} points", size=size)  # type: ignore[assignment]
    return Text("{size} lower", size=size) if value < 0 else Text("{size} higher", size=size)


def main_gap(facts: Facts) -> Facts | None:
    """The leader's against the control. Failing that, the one that is furthest from a verdict."""
    gaps, sign = facts["differences"], -1 if facts["minimize"] else 1
    gaps = [gap for gap in gaps if gap["arm"] not in facts["harmed"]] or gaps
    if own := [gap for gap in gaps if gap["arm"] == facts["leader"]]:
        return own[0]  # type: ignore[no-any-return]
    met = [gap for gap in gaps if known(gap["estimate"])]
    return max(met, key=lambda gap: sign * gap["estimate"], default=next(iter(gaps), None))


def measure_sentence(facts: Facts, gap: Facts) -> Text | None:
    """Two arms' means, and how much higher or lower the second is."""
    arms, as_rate = {arm["name"]: arm for arm in facts["arms"]}, facts["is_rate"]
    names = {"base": quoted(gap["versus"]), "arm": quoted(gap["arm"])}
    if not (arms[gap["arm"]]["n"] and arms[gap["versus"]]["n"]):
        return None
    if not known(gap["estimate"]):
        return Text("{base} and {arm} never ran side by side.", **names)
    levels = [arms[gap[side]]["mean"] for side in ("versus", "arm")]
    agrees = math.isclose(levels[1] - levels[0], gap["estimate"], rel_tol=0.03, abs_tol=1e-12)
    if not agrees:
        levels = [gap["versus_mean"], gap["versus_mean"] + gap["estimate"]]
        levels = [min(max(level, 0.0), 1.0) if as_rate else level for level in levels]
    relative = known(gap["relative_low"], gap["relative_high"]) and gap["relative_high"] < 10
    keys = (
        ("relative", "relative_low", "relative_high") if relative else ("estimate", "low", "high")
    )
    size, low, high = (change(gap[k], relative, as_rate) if known(gap[k]) else "" for k in keys)
    within = Text(
        "{level:g}% range: {low} to {high}", level=100 * (1 - facts["alpha"]), low=low, high=high
    )
    first, second = amounts(levels, as_rate)
    values = {**names, "metric": facts["metric"], "first": first, "second": second, "change": size}
    values["range"] = within if low and high else Text("too few data for a range")
    if agrees:
        return Text(
            "{metric} is {first} with {base} and {second} with {arm}: {change} ({range}).", **values
        )
    return Text(
        "Side by side, {metric} is {first} with {base} and {second} with {arm}: {change} "
        "({range}).",
        **values,
    )


def control_sentences(facts: Facts) -> list[Text]:
    sentences, control = [], quoted(facts["control"] or "")
    if better := facts["better_than_control"]:
        names = {"arms": listed(better), "control": control}
        one, many = (
            Text("{arms} beats the control, {control}.", **names),
            Text("{arms} beat the control, {control}.", **names),
        )
        sentences.append(many if better[1:] else one)
    if worse := facts["worse_than_control"]:
        names = {"arms": listed(worse), "control": control}
        one, many = (
            Text("{arms} is worse than the control, {control}.", **names),
            Text("{arms} are worse than the control, {control}.", **names),
        )
        sentences.append(many if worse[1:] else one)
    return sentences


def harm_sentences(facts: Facts) -> list[Text]:
    return [
        Text("{arm} harms {metrics}, so do not use it.", arm=quoted(arm), metrics=listed(metrics))
        for arm, metrics in facts["harmed"].items()
    ]


def last_safe_arm(facts: Facts) -> str | None:
    """The only arm in the race that harms no guardrail, where all the others do."""
    racing = [arm["name"] for arm in facts["arms"] if not arm["retired"]]
    safe = [arm for arm in racing if arm not in facts["harmed"]]
    return safe[0] if len(safe) == 1 < len(racing) else None


def verdict_sentences(facts: Facts, won: Text | None = None) -> list[Text]:
    """`won` replaces the usual words for a win. The advice has sentences of its own."""
    plain_advice = facts["advice"]["action"] == "conclude" and not facts["advice"]["reason"]
    if facts["winner"] is not None:
        arm = quoted(facts["winner"])
        usual = Text("{arm} wins, so use it.", arm=arm) if plain_advice else None
        said = [won or usual or Text("{arm} wins.", arm=arm)]
        if facts["equivalent"]:
            said.append(Text("Its lead is less than matters."))
        if sum(not arm["retired"] for arm in facts["arms"]) > 2:
            said += control_sentences(facts)
        return said + harm_sentences(facts)
    said = harm_sentences(facts) + control_sentences(facts)
    if equivalent := facts["equivalent"]:
        tied = listed([facts["leader"], *equivalent])
        said.append(Text("As good as equal: {arms} differ by less than matters.", arms=tied))
    if facts["good_enough"]:
        arm = quoted(facts["good_enough"])
        if plain_advice:
            return [
                *said,
                Text("{arm} is the best, or within the margin of it, so use it.", arm=arm),
            ]
        return [*said, Text("{arm} is the best, or within the margin of it.", arm=arm)]
    if facts["final"] and facts["futile"]:
        return [*said, Text("The trial stopped for futility.")]
    if facts["better_than_control"] and facts["final"]:
        return [*said, Text("Which arm is best of all is not settled.")]
    if facts["better_than_control"]:
        return [*said, Text("Which arm is best of all is still open.")]
    if last_safe_arm(facts) is not None:
        return said
    return [*said, Text("No winner.") if facts["final"] else Text("No winner yet.")]


def change_sentences(facts: Facts) -> list[Text]:
    if not (change := facts["change"]):
        return []
    fell = Text(
        "The difference has changed: the lead of {arm} over {rival} faded beyond chance, around "
        "{start}.",
        arm=quoted(change["arm"]),
        rival=quoted(change["versus"]),
        start=printable(change["start"]),
    )
    if change["restarted"]:
        return [fell, Text("The verdict, the figures and the traffic follow the data since then.")]
    return [fell]


def obstacle_sentence(obstacle: str, leader: str, rivals: Sequence[str]) -> Text:
    names = {"arm": quoted(leader), "rivals": listed(rivals)}
    return {
        MISSING: Text(
            "{arm} leads {rivals} on the rewards that came, but the missing ones could reverse "
            "that.",
            **names,
        ),
        LATE: Text(
            "{arm} leads {rivals} within the window, but slower rewards could reverse that.",
            **names,
        ),
        REPEATED: Text(
            "{arm} leads {rivals} only if equal rewards for one unit are not retries.", **names
        ),
    }[obstacle]


def figure_sentences(facts: Facts) -> list[Text]:
    """The harm that rules an arm out, and then the main gap, unless it is that arm's."""
    said = []
    for guardrail in harmed_guardrails(facts)[:MOST_NAMED]:
        gaps = [gap for gap in guardrail["differences"] if gap["arm"] in guardrail["harmed"]]
        said += [measure_sentence(guardrail, gap) for gap in gaps[:1]]
    gap = main_gap(facts)
    if gap and facts["harmed"].keys().isdisjoint([gap["arm"], gap["versus"]]):
        measure = measure_sentence(facts, gap)
        said += [measure, Text("Lower is better.") if measure and facts["minimize"] else None]
    return [sentence for sentence in said if sentence]


def harmed_guardrails(facts: Facts) -> list[Facts]:
    return [each for each in facts.get("metrics", ())[1:] if each["guardrail"] and each["harmed"]]


def marked(facts: Facts, arm: str) -> str:
    """The arm's name, as a table or a chart shows it."""
    return Text("{arm} (harmful)", arm=printable(arm)) if arm in facts["harmed"] else arm


def points(values: Sequence[float], as_rates: bool) -> list[str]:
    """Differences. Those of rates are in percentage points, which a heading must say."""
    return [Numeral(text.removesuffix("%")) for text in amounts(list(values), as_rates)]


def means_column(arms: Sequence[Facts], key: str, as_rates: bool) -> list[str]:
    values = [arm[key] for arm in arms if known(arm[key])]
    shown = iter(amounts(values, as_rates) if values else ())
    return [next(shown) if known(arm[key]) else "" for arm in arms]


def ranked(facts: Facts) -> list[Facts]:
    """The arms, with the leader first and the others from best to worst. Harmful ones are last."""
    sign = -1 if facts["minimize"] else 1

    def rank(arm: Facts) -> tuple[bool, bool, float]:
        mean = arm["like_for_like"]
        place = -sign * mean if known(mean) else math.inf
        return arm["name"] in facts["harmed"], arm["name"] != facts["leader"], place

    return sorted(facts["arms"], key=rank)
