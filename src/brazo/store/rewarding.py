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
from brazo.stats.inquiry import MAIN, Upload
from brazo.stats.replay import UPLOAD_PATIENCE
from brazo.store import ledger, rollout
from brazo.store.record import CONCLUDED, Record
from brazo.store.rows import ROW, Row, StoredReward
from brazo.store.serving import Decision
from brazo.store.settings import ADD, Settings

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
        None if time is None else epoch_seconds("A reward's time", time),
    )


def epoch_seconds(what: str, time: Any) -> float:
    if isinstance(time, str):
        with suppress(ValueError):
            time = datetime.fromisoformat(time)
    if isinstance(time, str | datetime) and getattr(time, "tzinfo", None) is None:
        raise InputError(
            f"{what} needs a zone, as in 2024-01-31T09:30:00Z, or seconds since 1970: "
            f"not {time!s:.40}."
        )
    return time.timestamp() if isinstance(time, datetime) else number(what, time)


class RewardIndex:
    """One decision's rewards, with an index that finds the one which a new reward repeats."""

    def __init__(self, row: Row, settings: Settings) -> None:
        self.row, self.settings = row, settings
        self.rewards: list[StoredReward] = []
        self._index: dict[tuple[object, ...], StoredReward] = {}
        for each in row.received():
            self.add(each)
        self.stored = len(self.rewards)

    def add(self, reward: StoredReward) -> None:
        metric, value, delay, event = reward
        own = self.settings.of(metric)
        keys: list[tuple[object, ...]] = [(metric,), (metric, event, value < 0)]
        for least in (0.0, value) if own.binary else ():
            keys += [(metric, least), (metric, least, "event", event)]
            if (delay or 0) < own.window:
                keys.append((metric, least, "in time", None))
        for key in keys:
            self._index.setdefault(key, reward)
        self.rewards.append(reward)

    def has(self, metric: str) -> bool:
        return (metric,) in self._index

    def repeated_by(self, sent: SentReward) -> StoredReward | None:
        metric, own, find = sent.metric, self.settings.of(sent.metric), self._index.get
        if own.repeats != ADD:
            return find((metric,))
        if not own.binary:  # a refund may carry its order's id, so the other sign is another event
            return None if sent.event is None else find((metric, sent.event, sent.value < 0))
        if sent.time is None:
            return find((metric, sent.value))
        # Another conversion may have happened in time, where the known one was late.
        in_time = find((metric, sent.value, "in time", None))
        return in_time or find((metric, sent.value, "event", sent.event))


def take_rewards(record: Record, rewards: Sequence[SentReward]) -> list[str]:
    """Returns what became of each."""
    ledger.mind_the_clock(record)
    found, counts = _decisions(record, rewards), record.state.answers
    bystanders = _bystanders(record, [s.unit for s in rewards if s.unit and (s.unit,) not in found])
    answers, received = [], dict[int, RewardIndex]()
    for sent in rewards:
        if row := found.get(sent.decision if sent.unit is None else (sent.unit,)):
            if row.number not in received:
                received[row.number] = RewardIndex(row, record.settings)
            answer, said = _take(record, sent, received[row.number])
        else:
            is_outside = sent.decision == ledger.UNCOUNTED or sent.unit in bystanders
            answer = said = "ignored" if is_outside else "unknown"
        setattr(counts, answer, getattr(counts, answer) + 1)
        answers.append(said)
    if changed := [each for each in received.values() if len(each.rewards) > each.stored]:
        _store(record, changed)
    return answers


def _store(record: Record, changed: list[RewardIndex]) -> None:
    after = [_with(each.row, each.rewards) for each in changed]
    query = "UPDATE decisions SET reward = ?, delay = ?, rewards = ? "
    query += "WHERE experiment = ? AND number = ?"
    record.sql.execute_many(
        query, [(r.reward, r.delay, r.rewards, record.id, r.number) for r in after]
    )
    metrics = {new.metric for each in changed for new in each.rewards[each.stored :]}
    ledger.revised(record, [each.row for each in changed], after, metrics)
    if record.closes_early and any(len(each.rewards) > 1 for each in changed):
        record.state.answers.several = True  # from now on, each decision waits out its window
        ledger.reopen(record)
    elif record.closes_early:
        ledger.settle_in_passing(record, max(ledger.AT_ONCE, 2 * len(after)))


def _take(record: Record, sent: SentReward, received: RewardIndex) -> tuple[str, str]:
    """Adds it to those `received` if it is new. Returns what it counts as, and the answer."""
    row, own, state = received.row, record.settings.of(sent.metric), record.state
    if sent.time is not None and sent.time > record.now + SKEW:
        raise InputError(f"A reward's time, {sent.time:,.0f} seconds since 1970, is in the future.")
    if sent.time is not None and sent.time < row.time - SKEW:
        return "early", "early"
    if first := received.repeated_by(sent):
        if first.value != sent.value and not (own.binary and own.repeats == ADD):
            state.answers.conflicting += 1
        return "duplicate", "late" if (first.delay or 0) >= own.window else "duplicate"
    if len(received.rewards) >= MOST_FOR_A_DECISION:
        return "full", "full"
    delay = max(min(record.now, record.now if sent.time is None else sent.time) - row.time, 0.0)
    has_closed = (
        row.place <= state.frontier.place or record.now - row.time >= record.settings.window
    )
    is_upload = has_closed and sent.time is not None and not record.settings.looks
    # A decision that has closed stays as it was, unless the reward is known to have been in time.
    may_follow = own.window > record.settings.window
    may_follow |= record.closes_early and received.has(sent.metric)
    if has_closed and not (is_upload or may_follow):
        delay = max(delay, own.window)
    received.add(StoredReward(sent.metric, sent.value, delay, sent.event))
    if delay >= own.window:
        state.by_arm[row.arm].late += 1
        return "late", "late"
    if is_upload:
        upload = state.answers.uploads.get(sent.metric)
        if upload is None or not 0 <= record.now - upload.time < UPLOAD_PATIENCE:
            upload = state.answers.uploads[sent.metric] = Upload(record.now)
        upload.count += 1
    return "accepted", "accepted"


def _bystanders(record: Record, units: list[str]) -> set[str]:
    """Of units with no decision, those that saw an arm without entering the experiment."""
    if record.stage == CONCLUDED or record.is_full:
        return set(units)
    noted = {unit for (unit,) in record.sql.find("unit", "bystanders", "unit", units, record.id)}
    return noted | {unit for unit in units if not rollout.is_exposed(record, unit)}


def recount_late(record: Record, old: Settings) -> None:
    """The window has grown from the `old` settings', so some late rewards are in time."""
    answers, step = record.state.answers, 20 * ledger.AT_ONCE
    query = (
        f"SELECT {ROW} FROM decisions WHERE experiment = ? AND number > ? AND number <= ? "
        "AND (delay >= ? OR rewards IS NOT NULL)"
    )
    for first in range(0, record.state.served.decisions if answers.late else 0, step):
        found = record.sql.execute(query, [record.id, first, first + step, old.window]).fetchall()
        for row in map(Row._make, found):
            for metric, _, delay, _ in row.received():
                if old.of(metric).window <= (delay or 0) < record.settings.of(metric).window:
                    record.state.by_arm[row.arm].late -= 1
                    answers.late, answers.accepted = answers.late - 1, answers.accepted + 1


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
