"""One experiment's row, loaded for the length of a transaction."""

import json
import sqlite3
from functools import cached_property
from typing import Any

import numpy as np

from brazo.errors import InputError, choices
from brazo.live.settings import Settings
from brazo.live.sums import Sums

RUNNING, PAUSED, CONCLUDED = "running", "paused", "concluded"
COUNTED = (
    "decisions",
    "rewards",
    "closed",
    "settled",
    "duplicate",
    "late",
    "unknown",
    "ignored",
    "silent",
)


class Record:
    """`counts` has those in COUNTED, `served` by arm, and `time`, that of the latest decision.

    `settled` decisions, from the first on, have had their windows end.
    """

    def __init__(self, sql: sqlite3.Connection, id: int, settings: Settings) -> None:
        self.sql, self.id, self.settings = sql, id, settings
        query = (
            "SELECT arms, retired, state, winner, verdict, counts, version FROM experiments "
            "WHERE id = ?"
        )
        arms, retired, self.state, self.winner, verdict, counts, self.version = sql.execute(
            query, [id]
        ).fetchone()
        self.arms: list[str] = json.loads(arms)
        self.retired: list[int] = json.loads(retired)
        self.verdict: dict[str, Any] | None = verdict and json.loads(verdict)
        self.counts: dict[str, Any] = json.loads(counts)
        self._stored_counts, self.changed = counts, False

    @cached_property
    def sums(self) -> Sums:
        (stored,) = self.sql.execute(
            "SELECT sums FROM experiments WHERE id = ?", [self.id]
        ).fetchone()
        return Sums(stored, len(self.arms), self.settings.reward == "binary")

    def number_of(self, arm: object) -> int:
        if arm not in self.arms:
            raise InputError(
                f"There is no arm {arm!r:.80}. The arms: {choices(str(arm)[:200], self.arms)}"
            )
        return self.arms.index(str(arm))

    def active(self) -> np.ndarray:
        mask = np.ones(len(self.arms), bool)
        mask[self.retired] = False
        return mask

    def save(self) -> None:
        if (counts := json.dumps(self.counts)) != self._stored_counts:
            self.sql.execute("UPDATE experiments SET counts = ? WHERE id = ?", [counts, self.id])
        if self.changed:
            verdict = self.verdict and json.dumps(self.verdict)
            self.sql.execute(
                "UPDATE experiments SET arms = ?, retired = ?, state = ?, winner = ?, verdict = ?, "
                "sums = ?, version = version + 1 WHERE id = ?",
                [
                    json.dumps(self.arms),
                    json.dumps(self.retired),
                    self.state,
                    self.winner,
                    verdict,
                    self.sums.stored(),
                    self.id,
                ],
            )
