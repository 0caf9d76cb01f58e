"""One experiment's row, loaded for the length of a transaction."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np

from brazo._base.errors import InputError, NotFound, choices
from brazo.context.encoder import MOST_FEATURES, Context
from brazo.store.backends.database import Sql
from brazo.store.learning import Learning
from brazo.store.packing import pack, unpack
from brazo.store.rows import ROW, Row
from brazo.store.settings import Settings
from brazo.store.state import END, NEVER, ExperimentState, Place

RUNNING, PAUSED, CONCLUDED, DELETED = "running", "paused", "concluded", "deleted"
NUMBER, WORD, CODE = 1, 2, 4  # bits for what a feature has held
LIKE_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d")
SHOWN_HISTORY = 200

_parsed = lru_cache(maxsize=1024)(json.loads)
_read_state = msgspec.json.Decoder(ExperimentState).decode


def state_text(state: ExperimentState) -> str:
    return msgspec.json.encode(state).decode()


@lru_cache(maxsize=1024)
def read_settings(text: str) -> Settings:
    return Settings(**json.loads(text))


class Record:
    """`stage` says whether it is running, paused or concluded."""

    def __init__(self, sql: Sql, id: int, now: float) -> None:
        self.sql, self.id, self.now = sql, id, float(now)
        query = (
            "SELECT settings, arms, retired, state, winner, kept, name, archived, version, "
            "arm_features FROM experiments WHERE id = ?"
        )
        row = sql.execute(query, [id]).fetchone()
        settings, arms, retired, self.stage, self.winner, self._stored = row[:6]
        self.name, self.archived, self.version, self.features_text = row[6:]
        if self.stage == DELETED:
            raise NotFound("This experiment has been deleted.")
        self.settings = read_settings(settings)
        self.arms: list[str] = list(_parsed(arms))
        self.retired: list[int] = list(_parsed(retired))
        self.state = _read_state(self._stored)
        self.changed = False

    @cached_property
    def learning(self) -> Learning:
        row = self.sql.execute("SELECT packed FROM sums WHERE experiment = ?", [self.id]).fetchone()
        return unpack(row[0] if row else b"", len(self.arms))

    @property
    def closes_early(self) -> bool:
        """Whether a decision closes on its first reward, since no other is to be expected."""
        settings = self.settings
        return settings.leaves_out_silence and not (settings.metrics or self.state.answers.several)

    @property
    def is_full(self) -> bool:
        return self.state.served.decisions >= (self.settings.horizon or NEVER)

    @property
    def fallback(self) -> str:
        """The arm to show when nothing is being tested: the control, or else the first."""
        safe = [arm for arm, offered in zip(self.arms, self.offered(), strict=True) if offered]
        return self.settings.control if self.settings.control in safe else safe[0]

    @property
    def serving(self) -> str:
        """The arm for a unit that is not enrolled: the winner, a pause's own, or the fallback."""
        pause = self.state.operations.pause
        chosen: str | None = pause.arm if self.stage == PAUSED and pause else self.winner
        return chosen if chosen and self.offered()[self.number_of(chosen)] else self.fallback

    @property
    def serves_everyone(self) -> bool:
        """Whether known units see that arm too."""
        pause = self.state.operations.pause
        return self.stage == CONCLUDED or bool(self.stage == PAUSED and pause and pause.everyone)

    @property
    def next_version(self) -> int:
        """Of the arms, the stage and the learning, once this transaction has been saved."""
        return int(self.version + self.changed)

    @property
    def contextual(self) -> bool:
        """Whether arms are chosen by context."""
        return self.state.model is not None

    @property
    def arm_features(self) -> dict[str, Any]:
        return dict(json.loads(self.features_text or "{}"))

    @property
    def control(self) -> int | None:
        return None if self.settings.control is None else self.number_of(self.settings.control)

    def admit(self, context: Context) -> Context:
        """Note each feature's kind. Features past the limit are counted, and left out."""
        known, kept = self.state.served.features, {}
        for name, value in context.items():
            if name in known or len(known) < MOST_FEATURES:
                known[name], kept[name] = known.get(name, 0) | _kind(value), value
        if len(kept) < len(context):
            self.state.served.cut += 1
        return kept

    def number_of(self, arm: object) -> int:
        if arm not in self.arms:
            raise InputError(
                f"There is no arm {arm!r:.80}. The arms: {choices(str(arm)[:200], self.arms)}"
            )
        return self.arms.index(str(arm))

    def active(self) -> np.ndarray:
        """For each arm, whether it is not retired."""
        return ~np.isin(range(len(self.arms)), self.retired)

    def barred(self) -> set[int]:
        """The arms that nobody may see for their harm. If all are harmful, none is safer."""
        if not self.state.standing.harmed:
            return set()
        harmful = set(map(self.number_of, self.state.standing.harmed))
        if self.stage == CONCLUDED and self.state.operations.despite_harm:
            harmful.discard(self.number_of(self.winner))
        return harmful if len(harmful.union(self.retired)) < len(self.arms) else set()

    def offered(self, eligible: Iterable[str] | None = None) -> tuple[bool, ...]:
        """For each arm, whether it is eligible, and neither retired nor harmful."""
        arms, out = range(len(self.arms)), self.barred().union(self.retired)
        wanted = arms if eligible is None else set(map(self.number_of, eligible))
        return tuple([arm in wanted and arm not in out for arm in arms])

    def rows_after(self, place: Place, most: int, up_to: Place = END) -> list[Row]:
        query = (
            f"SELECT {ROW} FROM decisions WHERE experiment = ? AND (time, number) > (?, ?) "
            "AND (time, number) <= (?, ?) ORDER BY time, number LIMIT ?"
        )
        found = self.sql.execute(query, [self.id, *place, *up_to, most]).fetchall()
        return list(map(Row._make, found))

    def counts(self, row: Row) -> bool:
        """Whether a decision is neither forgotten nor discarded."""
        periods = self.state.operations.discarded
        discarded = periods and any(start <= row.time < end for start, end in periods)
        return not (row.forgotten or discarded)

    def note(self, event: str, **details: Any) -> None:
        """Add to the history, and mark the experiment as changed."""
        self.state.events += 1
        entry = json.dumps({"time": self.now, "event": event, **details})
        self.sql.insert("history", [(self.id, self.state.events, entry)])
        self.changed = True

    def history(self) -> list[dict[str, Any]]:
        """The latest entries, oldest first."""
        query = "SELECT entry FROM history WHERE experiment = ? AND position > ? ORDER BY position"
        rows = self.sql.execute(query, [self.id, self.state.events - SHOWN_HISTORY])
        return [json.loads(entry) for (entry,) in rows.fetchall()]

    def save(self) -> None:
        columns: dict[str, Any] = {}
        if (text := state_text(self.state)) != self._stored:
            columns["kept"] = text
        if self.changed:
            columns.update(
                settings=json.dumps(asdict(self.settings)),
                arms=json.dumps(self.arms),
                retired=json.dumps(self.retired),
                state=self.stage,
                winner=self.winner,
                archived=self.archived,
                arm_features=self.features_text,
                version=self.next_version,
            )
        if self.changed and "learning" in vars(self):
            replacing = "ON CONFLICT (experiment) DO UPDATE SET packed = excluded.packed"
            self.sql.insert("sums", [(self.id, pack(self.learning))], replacing)
        if columns:
            changes = ", ".join(f"{name} = ?" for name in columns)
            query = f"UPDATE experiments SET {changes} WHERE id = ?"
            self.sql.execute(query, [*columns.values(), self.id])


def _kind(value: float | str) -> int:
    if isinstance(value, str):
        return CODE if LIKE_NUMBER.match(value) else WORD
    return NUMBER
