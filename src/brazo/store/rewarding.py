"""Takes rewards in: which decision each is for, whether it is new, and whether it is in time."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from brazo._base.checks import number
from brazo._base.errors import InputError, choices
from brazo.agent.names import checked_unit
from brazo.rewards.kinds import checked_reward
from brazo.store import ledger, rollout
from brazo.store.record import Record
from brazo.store.rows import ROW, Row, StoredReward
from brazo.store.serving import Decision
from brazo.store.settings import ADD, MAIN, Settings

ID = re.compile(r"([0-9]{1,15})-([0-9a-f]{1,15})")
MOST_FOR_A_DECISION = 10_000
SKEW = 300.0  # seconds by which a sender's clock may differ from the store's


class SentReward(NamedTuple):
    decision: str | None = None
    unit: str | None = None
    value: float = 1.0
    event: str | None = None
    metric: str = MAIN
    time: float | None = None


def as_given(item: Any) -> SentReward:
    """From a dict of the fields above, (decision, value) or (None, unit, value)."""
    if isinstance(item, Mapping):
        for key in item.keys() - SentReward._fields:
            raise InputError(f"A reward has no {key!r}. It has: {choices(key, SentReward._fields)}")
        sent = SentReward(**item)
    else:
        sent = SentReward(item[0], None, item[1]) if len(item) == 2 else SentReward(*item)
    return sent._replace(decision=sent.decision.id) if isinstance(sent.decision, Decision) else sent


def checked(settings: Settings, item: Any) -> SentReward:
    decision, unit, value, event, metric, time = as_given(item)
    if (decision is None) == (unit is None):
        raise InputError("A reward needs a decision's id or a unit, but not both.")
    metric = MAIN if metric in (None, settings.outcome) else metric
    return SentReward(
        decision,
        checked_unit(unit),
        checked_reward(settings.of(metric).reward, value),
        checked_unit(event, "An event's id"),
        metric,
        None if time is None else _seconds(time),
    )


def _seconds(time: Any) -> float:
    if isinstance(time, str):
        with suppress(ValueError):
            time = datetime.fromisoformat(time)
    if isinstance(time, str | datetime) and getattr(time, "tzinfo", None) is None:
        raise InputError(
            "A reward's time needs a zone, as in 2024-01-31T09:30:00Z, or seconds since 1970: "
            f"not {time!s:.40}."
        )
    return time.timestamp() if isinstance(time, datetime) else number("A reward's time", time)


def take_rewards(record: Record, rewards: Sequence[SentReward]) -> list[str]:
    """Returns what became of each."""
    ledger.mind_the_clock(record)
    found, answers = _decisions(record, rewards), []
    before, received = dict[int, Row](), dict[int, list[StoredReward]]()
    for sent in rewards:
        if row := found.get(sent.decision if sent.unit is None else (sent.unit,)):
            earlier = received.get(row.number) or row.received()
            answer, said = _take(record, sent, row, earlier)
            if answer in ("accepted", "late"):
                before[row.number], received[row.number] = row, earlier
        else:
            outside = sent.decision == ledger.UNCOUNTED or (
                sent.unit is not None and not rollout.is_exposed(record, sent.unit)
            )
            answer = said = "ignored" if outside else "unknown"
        key = "rewards" if answer == "accepted" else answer
        record.counts[key] = record.counts.get(key, 0) + 1
        answers.append(said)
    after = [_with(row, received[key]) for key, row in before.items()]
    query = "UPDATE decisions SET reward = ?, delay = ?, rewards = ? "
    query += "WHERE experiment = ? AND number = ?"
    record.sql.execute_many(
        query, [(r.reward, r.delay, r.rewards, record.id, r.number) for r in after]
    )
    if after:
        ledger.rewarded(record, list(before.values()), after)
    return answers


def _take(
    record: Record, sent: SentReward, row: Row, earlier: list[StoredReward]
) -> tuple[str, str]:
    """Adds it to `earlier` if it is new. Returns what it counts as, and the answer."""
    settings, window = record.settings.of(sent.metric), record.settings.window
    same = [each for each in earlier if each.metric == sent.metric]
    if sent.time is not None and sent.time > record.now + SKEW:
        raise InputError(f"A reward's time, {sent.time:,.0f} seconds since 1970, is in the future.")
    if sent.time is not None and sent.time < row.time - SKEW:
        return "early", "early"
    if first := next((each for each in same if _repeats(sent, each, settings)), None):
        if first.value != sent.value and not (settings.binary and settings.repeats == ADD):
            record.counts["conflicting"] = record.counts.get("conflicting", 0) + 1
        return "duplicate", "late" if (first.delay or 0) >= window else "duplicate"
    if len(earlier) >= MOST_FOR_A_DECISION:
        return "full", "full"
    delay = max(min(record.now, record.now if sent.time is None else sent.time) - row.time, 0.0)
    # A decision that has closed stays as it was, unless the reward is known to have been in time.
    in_time = (sent.time is not None and not record.settings.looks) or (
        same and record.closes_early
    )
    delay = max(delay, window * (record.frontier.has_passed(row) and not in_time))
    earlier.append(StoredReward(sent.metric, sent.value, delay, sent.event))
    record.counts["late_by_arm"][row.arm] += delay >= window
    return ("late", "late") if delay >= window else ("accepted", "accepted")


def _repeats(sent: SentReward, earlier: StoredReward, settings: Settings) -> bool:
    """A refund may carry its order's id, so a reward of the other sign is another event."""
    if settings.repeats != ADD:
        return True
    if settings.binary:
        sooner = sent.time is not None and (earlier.delay or 0) >= settings.window
        return earlier.value >= sent.value and not (sooner and sent.event != earlier.event)
    return (
        sent.event is not None
        and sent.event == earlier.event
        and (sent.value < 0) == (earlier.value < 0)
    )


def _with(row: Row, received: list[StoredReward]) -> Row:
    first = next((each for each in received if each.metric == MAIN), None)
    plain = len(received) == 1 and first and first.event is None
    text = None if plain else json.dumps(received, separators=(",", ":"))
    return Row(*row[:-3], first and first.value, first and first.delay, text)


def _decisions(record: Record, rewards: Sequence[SentReward]) -> dict[object, Row]:
    """The decisions that they may name, by id and by (unit,)."""
    numbers = [int(m[1]) for sent in rewards if (m := ID.fullmatch(str(sent.decision)))]
    units = [sent.unit for sent in rewards if sent.unit is not None]
    found: dict[object, Row] = {}
    for key, values in (("number", numbers), ("unit", units)):
        for secret, unit, *stored in record.sql.find(
            f"secret, unit, {ROW}", "decisions", key, values, record.id
        ):
            row = Row._make(stored)
            found[f"{row.number}-{secret:x}"] = found[unit,] = row
    return found
