"""One experiment's row, loaded for the length of a transaction."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from brazo._base.errors import InputError, NotFound, choices
from brazo.context.encoder import MOST_FEATURES, Context
from brazo.stats.verdict import Question
from brazo.store.backends.database import Sql
from brazo.store.evidence import Evidence
from brazo.store.learning import Learning
from brazo.store.packing import MetricSums, pack, unpack
from brazo.store.rows import Row
from brazo.store.settings import MAIN, Settings

RUNNING, PAUSED, CONCLUDED, DELETED = "running", "paused", "concluded", "deleted"
NUMBER, WORD, CODE = 1, 2, 4  # bits for what a feature has held
LIKE_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d")
COUNTED = ("decisions", "rewards", "closed", "duplicate", "late", "unknown", "ignored", "silent")
SHOWN_HISTORY = 200


@dataclass
class Frontier:
    """How far decisions have closed, in order of time and then of number."""

    time: float = -math.inf
    number: int = 0
    due: float = -math.inf  # nothing more can close before this time
    expired: float = -math.inf  # the time of the last decision that closed by running out of time
    moved: float = -math.inf  # when it last moved
    behind_since: float | None = None  # when the clock was first seen to be before `expired`
    doubts_after: float | None = None  # while catching up: a later verdict must be earned again
    # The policy has learned, and cannot unlearn, the decisions up to this time, number and count.
    learned: list[Any] | None = None

    def has_passed(self, row: Row) -> bool:
        return row.place <= (self.time, self.number)

    def was_learned(self, row: Row) -> bool:
        time, number, count = self.learned or (-math.inf, 0, 0)
        return row.place <= (time, number) and row.number <= count


_parsed = lru_cache(maxsize=1024)(json.loads)


@lru_cache(maxsize=1024)
def read_settings(text: str) -> Settings:
    return Settings(**json.loads(text))


class Record:
    """`counts` has those in COUNTED, and `served` and `late_by_arm` by arm.

    It may also have `features` (their kinds, by name), `cut` (contexts with features past the
    limit), `prefetched`, `warm` (rows of a warm start), `pause`, `left_out` (forgotten
    decisions that closed, by arm), and what this package's other files keep.
    """

    def __init__(self, sql: Sql, id: int, now: float) -> None:
        self.sql, self.id, self.now = sql, id, now
        query = (
            "SELECT settings, arms, retired, state, winner, verdict, counts, name, archived, "
            "version, arm_features, frontier FROM experiments WHERE id = ?"
        )
        *row, self.name, self.archived, self.version, self.features_text, self._stored_frontier = (
            sql.execute(query, [id]).fetchone()
        )
        settings, arms, retired, self.state, self.winner, verdict, counts = row
        if self.state == DELETED:
            raise NotFound("This experiment has been deleted.")
        self.settings = read_settings(settings)
        self.arms: list[str] = list(_parsed(arms))
        self.retired: list[int] = list(_parsed(retired))
        self.verdict: dict[str, Any] | None = verdict and json.loads(verdict)
        self.counts: dict[str, Any] = json.loads(counts)
        self.frontier = Frontier(**_parsed(self._stored_frontier))
        self._stored_counts, self.changed = counts, False

    @cached_property
    def metrics(self) -> dict[str, MetricSums]:
        row = self.sql.execute("SELECT packed FROM sums WHERE experiment = ?", [self.id]).fetchone()
        return unpack(row[0] if row else b"", len(self.arms), self.settings.by_metric)

    @property
    def evidence(self) -> Evidence:
        return self.metrics[MAIN].evidence

    @property
    def learning(self) -> Learning:
        return self.metrics[MAIN].learning

    @property
    def question(self) -> Question:
        return self.settings.question(self.arms)

    @property
    def closes_early(self) -> bool:
        """Whether a decision closes on its first reward, since no other is to be expected."""
        settings = self.settings
        return settings.leaves_out_silence and not (settings.metrics or "several" in self.counts)

    def harmful(self) -> np.ndarray:
        return np.isin(self.arms, list(self.counts.get("harmed", ())))

    @property
    def fallback(self) -> str:
        """The arm to show when nothing is being tested: the control, or else the first."""
        active = [arm for arm, offered in zip(self.arms, self.offered(), strict=True) if offered]
        active = [arm for arm in active if arm not in self.counts.get("harmed", ())] or active
        return self.settings.control if self.settings.control in active else active[0]

    @property
    def serving(self) -> str:
        """The arm for a unit that is not enrolled: the winner, a pause's own, or the fallback."""
        chosen = self.counts.get("pause", {}).get("arm") if self.state == PAUSED else self.winner
        return chosen if chosen and self.number_of(chosen) not in self.retired else self.fallback

    @property
    def serves_everyone(self) -> bool:
        """Whether known units see that arm too."""
        paused = self.state == PAUSED and self.counts.get("pause", {}).get("everyone")
        return self.state == CONCLUDED or bool(paused)

    @property
    def next_version(self) -> int:
        """Of the arms, the state and the sums, once this transaction has been saved."""
        return int(self.version + self.changed)

    @property
    def contextual(self) -> bool:
        """Whether arms are chosen by context."""
        return "lesson" in self.counts

    @property
    def arm_features(self) -> dict[str, Any]:
        return dict(json.loads(self.features_text or "{}"))

    def admit(self, context: Context) -> Context:
        """Note each feature's kind. Features past the limit are counted, and left out."""
        known, kept = self.counts.setdefault("features", {}), {}
        for name, value in context.items():
            if name in known or len(known) < MOST_FEATURES:
                kind = (
                    NUMBER
                    if isinstance(value, float)
                    else CODE
                    if LIKE_NUMBER.match(value)
                    else WORD
                )
                known[name], kept[name] = known.get(name, 0) | kind, value
        if len(kept) < len(context):
            self.counts["cut"] = self.counts.get("cut", 0) + 1
        return kept

    def number_of(self, arm: object) -> int:
        if arm not in self.arms:
            raise InputError(
                f"There is no arm {arm!r:.80}. The arms: {choices(str(arm)[:200], self.arms)}"
            )
        return self.arms.index(str(arm))

    def offered(self, eligible: Iterable[str] | None = None) -> tuple[bool, ...]:
        """For each arm, whether it is eligible and not retired."""
        arms = range(len(self.arms))
        wanted = arms if eligible is None else set(map(self.number_of, eligible))
        return tuple([arm in wanted and arm not in self.retired for arm in arms])

    def active(self) -> np.ndarray:
        return np.array(self.offered())

    def note(self, event: str, **details: Any) -> None:
        """Add to the history, and mark the experiment as changed."""
        position = self.counts["events"] = self.counts.get("events", 0) + 1
        entry = json.dumps({"time": self.now, "event": event, **details})
        self.sql.insert("history", [(self.id, position, entry)])
        self.changed = True

    def history(self) -> list[dict[str, Any]]:
        """The latest entries, oldest first."""
        query = "SELECT entry FROM history WHERE experiment = ? AND position > ? ORDER BY position"
        rows = self.sql.execute(query, [self.id, self.counts.get("events", 0) - SHOWN_HISTORY])
        return [json.loads(entry) for (entry,) in rows.fetchall()]

    def save(self) -> None:
        columns: dict[str, Any] = {}
        counts = json.dumps(self.counts)
        if self.frontier != Frontier(**_parsed(self._stored_frontier)):
            columns["frontier"] = json.dumps(vars(self.frontier))
        if counts != self._stored_counts:
            columns["counts"] = counts
        if self.changed:
            columns.update(
                settings=json.dumps(asdict(self.settings)),
                arms=json.dumps(self.arms),
                retired=json.dumps(self.retired),
                state=self.state,
                winner=self.winner,
                archived=self.archived,
                verdict=self.verdict and json.dumps(self.verdict),
                arm_features=self.features_text,
                version=self.next_version,
            )
            replacing = "ON CONFLICT (experiment) DO UPDATE SET packed = excluded.packed"
            self.sql.insert("sums", [(self.id, pack(self.metrics))], replacing)
        if columns:
            changes = ", ".join(f"{name} = ?" for name in columns)
            query = f"UPDATE experiments SET {changes} WHERE id = ?"
            self.sql.execute(query, [*columns.values(), self.id])
