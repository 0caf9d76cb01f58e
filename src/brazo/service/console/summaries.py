"""The words that only the console needs, from an experiment's status."""

import json
import shlex
from datetime import UTC, datetime
from typing import Any

from brazo.analysis import claims
from brazo.analysis.periods import time_label
from brazo.presentation.document import Grid
from brazo.presentation.text import figure, listed, percent, quoted
from brazo.store.record import CONCLUDED, RUNNING
from brazo.store.status import Status

PERIODS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
TIMES = ("window", "half_life", "confirm")
# These are about a trial's arithmetic, or change later and are shown as they stand.
UNLISTED = ("lean", "focus", "split", "exposure", "better_thresholds", "worse_thresholds")
USUAL = [("cap", 1), ("batch", 1), ("outcome", "reward")]
CLAIMS = {
    "winner": "Winner",
    "good_enough": "Good enough",
    "better_than_control": "Better than the control",
    "worse_than_control": "Worse than the control",
}


def period(seconds: float, roughly: bool = False) -> str:
    unit = next((unit for unit, size in PERIODS.items() if seconds >= size), "second")
    count = seconds / PERIODS[unit]
    amount = figure(max(round(count), 1) if roughly else count, 3)
    return f"{amount} {unit}{'s' * (amount != '1')}"


def offered(status: Status) -> list[str]:
    return [arm["name"] for arm in status["arms"] if not arm["retired"]]


def favourite(status: Status) -> str | None:
    """The arm that the advice is about."""
    arm: str | None = status["advice"]["arm"]
    return arm


def lift(status: Status) -> str:
    """The leader's, against the control or the runner-up. A leading control has its rival's."""
    gap = claims.main_gap(status) if status["segments"] is None else None
    if not gap or not claims.known(gap["relative"]):
        return ""
    within = f" ({claims.lift_span(gap)})" * bool(claims.lift_span(gap))
    better = "; lower is better" * status["minimize"]
    arm, versus = quoted(gap["arm"]), quoted(gap["versus"])
    return f"{arm} against {versus}: {claims.lift_figure(gap['relative'])}{within}{better}"


def time_to_verdict(status: Status) -> str:
    more, pace = status["more_needed"], status["decisions_per_second"]
    if not (
        more
        and pace
        and status["state"] == RUNNING
        and not (favourite(status) or status["suspected"])
    ):
        return ""
    wait = period(more / pace + status["settings"]["window"], roughly=True)
    return f"At the recent traffic, a verdict is roughly {wait} away."


def verdict(status: Status) -> str:
    if not status["closed"]:
        return "Waiting for the first window to close."
    if status["segments"] is not None:
        return status.gain_sentences()[0]
    facts = status.with_claims()
    facts["final"] |= status["state"] == CONCLUDED
    advice = status.advice_sentences() if status["advice"]["action"] != "wait" else []
    if favourite(status) and status["advice"]["action"] == "wait":
        advice = ["It is too soon to conclude."]
    return " ".join([*claims.verdict_sentences(facts), *advice, time_to_verdict(status)])


def rollout(status: Status) -> list[str]:
    if status["state"] != RUNNING:
        return []
    held = "The split is held by hand, so traffic does not follow the results."
    limited = f"Only {100 * status['exposure']:g}% of new visitors enter the experiment."
    return [held] * status["split_is_held"] + [limited] * (status["exposure"] < 1)


def tables(status: Status) -> list[Grid]:
    """With rows in a fixed order, so that none moves while it is being read."""
    order = {}
    for position, arm in enumerate(status["arms"]):
        order[arm["name"]] = order[arm["name"] + " (retired)"] = position

    def place(row: Any, words: int) -> tuple[Any, ...]:
        return *row[: words - 1], order.get(row[words - 1], -1), row[words - 1]

    return [
        grid._replace(rows=sorted(grid.rows, key=lambda row: place(row, grid.words)))
        for grid in status.tables()
    ]


def settings(status: Status) -> list[tuple[str, str]]:
    """Those that are in use."""
    given = {**status["settings"], "share exposed": percent(status["exposure"])}
    return [
        (key.replace("_", " "), period(value) if key in TIMES else _value(value))
        for key, value in given.items()
        if key not in UNLISTED and (value or key == "silence") and (key, value) not in USUAL
    ]


def _value(value: Any) -> str:
    if isinstance(value, bool | str):
        return "yes" if value is True else str(value)
    return figure(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def history(status: Status) -> Grid:
    rows = [
        (f"{datetime.fromtimestamp(entry['time'], UTC):%Y-%m-%d %H:%M:%S}", _change(entry))
        for entry in reversed(status["history"])
    ]
    return Grid(["When (UTC)", "What"], rows, words=2)


def _change(entry: dict[str, Any]) -> str:
    arm = quoted(entry.get("arm") or "")
    match entry["event"]:
        case "paused" if "arm" in entry:
            return f"Paused, showing {arm} to {'everyone' if entry['everyone'] else 'newcomers'}."
        case "concluded":
            return f"Concluded, showing {arm} to everyone."
        case "verdict":
            made = [(key, entry[key]) for key in CLAIMS if entry.get(key)]
            said = [f"{CLAIMS[k]}: {listed([v] if isinstance(v, str) else v)}" for k, v in made]
            return f"Verdict at {entry['closed']:,} decisions. {'. '.join(said) or 'No winner'}."
        case "verdict withdrawn":
            return f"The verdict was withdrawn: {entry['reason']}."
        case "guardrail harmed":
            return f"{arm} was shown to harm {quoted(entry['metric'])}."
        case "overtaken":
            return f"{arm} has done better than the winner since the verdict."
        case "difference changed":
            return (
                f"The lead of {arm} over {quoted(entry['versus'])} fell, around {entry['start']}."
            )
        case "period discarded":
            since = "" if entry["since"] is None else f" from {time_label(entry['since'])} and"
            return f"Decisions made{since} before {time_label(entry['before'])} were discarded."
        case "window lengthened":
            return f"The window went from {period(entry['before'])} to {period(entry['after'])}."
        case "exposure set":
            return f"The share of visitors exposed was set to {100 * entry['exposure']:g}%."
        case "split set" if entry["split"]:
            shares = (f"{quoted(k)} {percent(share)}" for k, share in entry["split"].items())
            return f"The split was held at {', '.join(shares)}."
        case "split set":
            return "The split was left to the policy."
        case "look":
            return f"Look {entry['number']}, at {entry['closed']:,} outcomes."
        case "units forgotten":
            return f"Units forgotten: {entry['count']:,}."
        case event:
            return f"{event.capitalize()}{f': {arm}' * ('arm' in entry)}."


def example_bodies(status: Status) -> dict[str, str]:
    """By route, quoted for a shell."""
    ask: dict[str, Any] = {"unit": "user-17"}
    if status["segments"] is not None:
        named = status["settings"]["context"]
        ask["context"] = {named[0] if isinstance(named, list) else "device": "example"}
    bodies = {"decisions": ask, "rewards": {"unit": "user-17", "value": 1}}
    return {route: shlex.quote(json.dumps(body)) for route, body in bodies.items()}
