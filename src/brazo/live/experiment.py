"""A durable experiment. Whatever a call returns is on disk, for all threads and processes."""

from __future__ import annotations

import json
import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from brazo.errors import InputError
from brazo.live import ledger
from brazo.live.allocation import Allocator, live_run
from brazo.live.record import CONCLUDED, PAUSED, RUNNING, Record
from brazo.live.rewards import LONGEST_NAME, checked_name, checked_reward, distinct
from brazo.live.settings import MOST_ARMS, Settings
from brazo.live.status import Status, status_of

if TYPE_CHECKING:
    from brazo.live.database import Database
    from brazo.policies.base import Policy

MOST_AT_ONCE, ROWS_IN_STATEMENT = 10_000, 100


class Decision(NamedTuple):
    """`reason` is "drawn" or "holdout"; or else "forced", "paused", "concluded", "unavailable" or
    "prefetched", and then nothing is learned from it.
    """

    id: str
    arm: str
    probability: float
    probabilities: dict[str, float]
    reason: str


def checked_unit(unit: object) -> str | None:
    if unit is None:
        return None
    text = str(unit)
    if (
        not isinstance(unit, str | int)
        or not 0 < len(text) <= LONGEST_NAME
        or not text.isprintable()
    ):
        raise InputError(
            f"A unit must be 1 to {LONGEST_NAME} printable characters, not {unit!r:.80}."
        )
    return text


class Experiment:
    def __init__(
        self,
        database: Database,
        id: int,
        name: str,
        settings: Settings,
        policy: Callable[[], Policy],
        clock: Callable[[], float],
        generator: np.random.Generator,
    ) -> None:
        self.name, self.settings = name, settings
        self._database, self._id, self._clock, self._generator = database, id, clock, generator
        self._policy = policy
        self._allocator: Allocator | None = None

    def __repr__(self) -> str:
        return f"<experiment {self.name!r}>"

    @contextmanager
    def _record(self) -> Iterator[Record]:
        with self._database.transaction() as sql:
            yield (record := Record(sql, self._id, self.settings))
            record.save()

    def decide(
        self,
        unit: str | int | None = None,
        *,
        eligible: Iterable[str] | None = None,
        force: str | None = None,
    ) -> Decision:
        """A unit gets the same decision every time, which also makes a retry safe."""
        return self.decide_many([unit], eligible=eligible, force=force)[0]

    def decide_many(
        self,
        units: Sequence[str | int | None],
        *,
        eligible: Iterable[str] | None = None,
        force: str | None = None,
        prefetch: bool = False,
    ) -> list[Decision]:
        """With `prefetch`, the arms are reserved for the units, and count once they are decided."""
        if len(units) > MOST_AT_ONCE:
            raise InputError(f"A batch holds at most {MOST_AT_ONCE:,} decisions.")
        names = list(map(checked_unit, units))
        self.prepare()
        with self._record() as record:
            now = max(self._clock(), record.counts["time"])
            ledger.settle(record, now)
            mask = record.active()
            if eligible is not None:
                mask &= np.isin(range(len(mask)), [record.number_of(arm) for arm in eligible])
            if force is not None:
                return [_uncounted(record, record.number_of(force), "forced")] * len(names)
            if not mask.any():
                raise InputError("No arm is eligible.")
            if record.state == CONCLUDED:
                winner = record.number_of(record.winner)
                return [
                    _uncounted(record, winner if mask[winner] else int(mask.argmax()), CONCLUDED)
                ] * len(names)
            return self._serve(record, names, mask, now, prefetch)

    def _serve(
        self, record: Record, units: list[str | None], mask: np.ndarray, now: float, prefetch: bool
    ) -> list[Decision]:
        sql, counts, arms, offered = record.sql, record.counts, record.arms, mask.tolist()
        known, reserved, by_vector = _earlier(record, units)
        luck = self._generator.random((len(units), 2)).tolist()
        secrets = (np.frombuffer(os.urandom(8 * len(units)), np.uint64) >> 4).tolist()
        vectors: dict[int, Any] = {}
        decisions, new, reservations = [], [], []
        for unit, (u, v), secret in zip(units, luck, secrets, strict=True):
            if not (row := known.get(unit)):
                if record.state == PAUSED:
                    decisions.append(_uncounted(record, offered.index(True), PAUSED))
                    continue
                if not (drawn := reserved.get(unit)) or not offered[drawn[0]]:
                    held = int(v < self.settings.holdout)
                    if held not in vectors:
                        vectors[held] = self.prepare().vector(
                            record, mask, bool(held), self._database.rollbacks
                        )
                        by_vector[vectors[held].id] = vectors[held].by_name
                    drawn = bisect_right(vectors[held].edges, u), vectors[held].id, held
                    if prefetch and unit is not None:
                        reserved[unit] = drawn
                        reservations.append((self._id, unit, *drawn))
                if prefetch:
                    decisions.append(_uncounted(record, drawn[0], "prefetched"))
                    continue
                counts["decisions"] += 1
                counts["served"][drawn[0]] += 1
                row = (counts["decisions"], secret, *drawn)
                new.append((self._id, unit, now, *row))
                if unit is not None:
                    known[unit] = row
            number, secret, arm, vector, held = row
            if offered[arm]:
                chances, name = by_vector[vector], arms[arm]
                decisions.append(
                    Decision(
                        f"{number}-{secret:x}",
                        name,
                        chances[name],
                        chances,
                        "holdout" if held else "drawn",
                    )
                )
            else:  # the unit keeps its arm for later, and sees another for now
                decisions.append(_uncounted(record, offered.index(True), "unavailable"))
        columns = "experiment, unit, time, number, secret, arm, vector, holdout"
        # Many rows a statement: executemany would hand the GIL over, and wait for it, at each row.
        for first in range(0, len(new), ROWS_IN_STATEMENT):
            rows = new[first : first + ROWS_IN_STATEMENT]
            marks = ", ".join(["(?, ?, ?, ?, ?, ?, ?, ?)"] * len(rows))
            sql.execute(f"INSERT INTO decisions ({columns}) VALUES {marks}", [*chain(*rows)])
        if reservations:
            sql.executemany(
                "INSERT OR REPLACE INTO reservations VALUES (?, ?, ?, ?, ?)", reservations
            )
        counts["time"] = now if new else counts["time"]
        return decisions

    def reward(
        self, decision: str | None = None, value: float = 1, *, unit: str | int | None = None
    ) -> str:
        """By a decision's id or by its unit. Returns "accepted", "duplicate", "late", "unknown",
        or "ignored" for an arm that was not drawn. Only the first reward counts.
        """
        return self.reward_many([(decision, unit, value)])[0]

    def reward_many(self, rewards: Sequence[tuple[Any, ...]]) -> list[str]:
        """Each is (decision id, value) or (None, unit, value). One bad value refuses them all."""
        if len(rewards) > MOST_AT_ONCE:
            raise InputError(f"A batch holds at most {MOST_AT_ONCE:,} rewards.")
        checked = []
        for decision, *unit, value in rewards:
            name = checked_unit(unit[0]) if unit else None
            if (decision is None) == (name is None):
                raise InputError("A reward needs a decision's id or a unit, but not both.")
            checked.append(
                (
                    getattr(decision, "id", decision),
                    name,
                    checked_reward(self.settings.reward, value),
                )
            )
        with self._record() as record:
            return ledger.take_rewards(record, checked, max(self._clock(), record.counts["time"]))

    def settle(self) -> None:
        """Close every decision whose window has ended. Other calls do this as they go."""
        while self.settle_some():
            pass

    def settle_some(self) -> bool:
        """One short step of `settle`. Returns whether more may be waiting."""
        with self._record() as record:
            return ledger.settle(record, self._clock())

    def prepare(self) -> Allocator:
        """Load the policy, once. That may mean compiling, so it happens outside the write lock."""
        if self._allocator is None:
            with self._record() as record:
                names = record.arms
            live_run(policy := self._policy(), self.settings, names)
            self._allocator = Allocator(policy)
        return self._allocator

    def status(self) -> Status:
        self.prepare()
        self.settle()
        with self._record() as record:
            return status_of(self.name, record, self.prepare().shares(record, record.active()))

    def pause(self) -> None:
        """Known units keep their arms; new ones see the first arm, uncounted."""
        self._move_to(PAUSED)

    def resume(self) -> None:
        self._move_to(RUNNING)

    def conclude(self, winner: str | None = None) -> None:
        """From now on everyone sees `winner`, by default that of the verdict. This is final."""
        self._move_to(CONCLUDED, winner)

    def _move_to(self, state: str, winner: str | None = None) -> None:
        self.settle()
        with self._record() as record:
            if record.state == CONCLUDED == state and winner in (None, record.winner):
                return
            _require_open(record)
            if state == CONCLUDED:
                if winner is None and record.verdict is None:
                    raise InputError("There is no verdict yet; name the arm to serve from now on.")
                record.winner = winner if winner is not None else (record.verdict or {})["winner"]
                if record.number_of(record.winner) in record.retired:
                    raise InputError(
                        f"{record.winner!r} is retired; add it back, or name another arm."
                    )
            record.state, record.changed = state, True

    def add_arm(self, arm: str) -> None:
        """Or bring a retired one back. It is compared with others only while both are on offer."""
        with self._record() as record:
            _require_open(record)
            if checked_name("An arm", arm) not in record.arms:
                record.arms.append(arm)
                record.counts["served"].append(0)
            distinct(record.arms, MOST_ARMS)
            record.retired = [k for k in record.retired if record.arms[k] != arm]
            self.settings.check_floor(len(record.arms) - len(record.retired))
            record.changed = True

    def retire_arm(self, arm: str) -> None:
        """Stop serving an arm. Its open decisions still take their rewards."""
        with self._record() as record:
            _require_open(record)
            record.retired, record.changed = sorted({*record.retired, record.number_of(arm)}), True
            if len(record.retired) == len(record.arms):
                raise InputError("The last arm cannot be retired.")

    def export(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Closed decisions, as `analyze` and `evaluate` read them: to a .csv or .parquet file or,
        with no path, as a Polars frame.
        """
        from brazo.live.export import export

        self.settle()
        return export(self._database, self._id, self.settings, path)


def _require_open(record: Record) -> None:
    if record.state == CONCLUDED:
        raise InputError("The experiment is concluded, and cannot change; start a new one.")


def _uncounted(record: Record, arm: int, reason: str) -> Decision:
    chances = {name: float(k == arm) for k, name in enumerate(record.arms)}
    return Decision(ledger.UNCOUNTED, record.arms[arm], 1.0, chances, reason)


def _earlier(
    record: Record, units: list[str | None]
) -> tuple[dict[Any, Any], dict[Any, Any], dict[int, Any]]:
    """These units' decisions and reservations, and the probabilities behind them."""
    wanted, found = [json.dumps([unit for unit in units if unit is not None]), record.id], []
    for columns, table in (
        ("number, secret, ", "decisions AS d INDEXED BY units"),
        ("", "reservations AS d"),
    ):
        query = (
            f"SELECT unit, {columns}arm, vector, holdout FROM json_each(?) AS u "
            f"CROSS JOIN {table} WHERE experiment = ? AND unit = u.value"
        )
        found.append({row[0]: row[1:] for row in record.sql.execute(query, wanted)})
    ids = list({row[-2] for rows in found for row in rows.values()})
    vectors = ledger.read_vectors(record.sql, ids) if ids else {}
    by_vector = {
        id: dict(zip(record.arms, shares, strict=False)) for id, (shares, _) in vectors.items()
    }
    return found[0], found[1], by_vector
