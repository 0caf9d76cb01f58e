"""What to do about a verdict, and why. It reads an experiment's `facts`."""

import math
from datetime import UTC, datetime
from typing import Any

from brazo.analysis.claims import Facts, change, known, last_safe_arm
from brazo.presentation.text import Text, quoted

WAIT, CONCLUDE, CHECK, CHOOSE = "wait", "conclude", "check", "choose"
FULL = Text("It is full, so choose an arm.")


def advice_of(facts: Facts) -> dict[str, Any]:
    action, arm, reasons = _advice(facts)
    return {"action": action, "arm": arm, "reason": " ".join(reasons)}


def advice_sentences(facts: Facts) -> list[Text]:
    """The reasons, where they can still be translated."""
    return _advice(facts)[2]


def _advice(facts: Facts) -> tuple[str, str | None, list[Text]]:
    if (safe := last_safe_arm(facts)) is not None:
        if any(each["provisional_until"] for each in facts["metrics"][1:]):
            slow = Text(
                "Only {arm} is served, but slower events may yet clear the others.",
                arm=quoted(safe),
            )
            return WAIT, safe, [slow]
        return CONCLUDE, safe, [Text("Only {arm} is left, so use it.", arm=quoted(safe))]
    arm = facts["winner"] or facts["good_enough"]
    if not arm and facts["final"] and facts["leader"] in facts["better_than_control"]:
        arm = facts["leader"]
    if not arm:
        action, reasons = _with_no_answer(facts)
        return action, None, reasons
    guardrails = [each for each in facts["metrics"] if each["guardrail"]]
    notes = [note for each in guardrails if (note := _not_ruled_out(each, arm))]
    waits = _reasons_to_wait(facts, guardrails, arm)
    if any(each["no_events"] for each in guardrails):
        return CHECK, arm, [*notes, *waits]
    if not waits:
        return CONCLUDE, arm, notes
    if facts["full"] or facts["final"]:
        return CHOOSE, arm, [*notes, *waits, FULL if facts["full"] else Text("Choose with care.")]
    return WAIT, arm, [*notes, *waits, Text("Keep it running.")]


def _with_no_answer(facts: Facts) -> tuple[str, list[Text]]:
    if facts["final"]:
        return CHOOSE, []
    if facts["full"]:
        return CHOOSE, [FULL]
    if facts["obstacle"] or facts["suspected"]:
        return WAIT, []
    if facts["futile"]:
        return CHOOSE, [
            Text("Going on is futile: any difference that is left is too small to matter.")
        ]
    more = None if facts["change"] and not facts["change"]["restarted"] else facts["more_needed"]
    if more and facts["paired"]:
        units = math.ceil(more / len(facts["arms"]))
        return WAIT, [
            Text(
                "If the lead holds, a verdict needs roughly {n:,} more units that meet every arm.",
                n=units,
            )
        ]
    if more:
        return WAIT, [
            Text(
                "Keep it running: if the lead holds, a verdict needs roughly {n:,} more visitors.",
                n=more,
            )
        ]
    return WAIT, [Text("Keep it running.")]


def _reasons_to_wait(facts: Facts, guardrails: list[Facts], arm: str) -> list[Text]:
    reasons = [
        Text("Harm to {metric} may still be over its margin.", metric=quoted(each["name"]))
        for each in guardrails
        if each["margin"] and arm not in each["cleared"]
    ]
    if (until := facts["provisional_until"]) is not None:
        reasons.append(
            Text(
                "A lead can fade, so this is provisional until {time} UTC, and until the recent "
                "results bear it out.",
                time=f"{datetime.fromtimestamp(until, UTC):%Y-%m-%d %H:%M}",
            )
        )
    if facts["change"] and not facts["change"]["restarted"]:
        reasons.append(Text("The lead may not hold today."))
    return reasons


def _not_ruled_out(guardrail: Facts, arm: str) -> Text | None:
    """The worst that the arm may do to a guardrail, unless that is within its margin."""
    names = {"metric": quoted(guardrail["name"]), "arm": quoted(arm)}
    if guardrail["no_events"]:
        return Text(
            "The guardrail {metric} has had no event at all, so check that its events are being "
            "sent before you use {arm}.",
            **names,
        )
    if arm == guardrail["control"] or arm in guardrail["cleared"]:
        return None
    worst, relative = _worst_case(guardrail, arm)
    if not math.isfinite(worst):
        return Text("There are too few data to rule out that {arm} harms {metric}.", **names)
    if worst <= 0:
        return None
    sign, as_lift = 1 if guardrail["minimize"] else -1, known(relative) and abs(relative) < 10
    size = change(relative if as_lift else sign * worst, as_lift, guardrail["is_rate"])
    return Text("It is not ruled out that {metric} is up to {size} with {arm}.", size=size, **names)


def _worst_case(guardrail: Facts, arm: str) -> tuple[float, float]:
    """How much worse the arm may be than the control or the other arms, and that as a lift."""
    sign, bad, good = (1, "high", "low") if guardrail["minimize"] else (-1, "low", "high")
    cases = []
    for gap in guardrail["differences"]:
        if arm not in (gap["arm"], gap["versus"]):
            continue
        if not known(gap["low"], gap["high"]):
            return math.inf, math.nan
        if gap["arm"] == arm:
            lift = gap[f"relative_{bad}"]
            cases.append((sign * gap[bad], lift if known(lift) else math.nan))
        else:
            lift = gap[f"relative_{good}"]
            inverse = 1 / (1 + lift) - 1 if known(lift) and lift > -1 else math.nan
            cases.append((-sign * gap[good], inverse))
    return max(cases, default=(math.inf, math.nan))
