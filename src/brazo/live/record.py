"""One experiment's row, loaded for the length of a transaction."""

import json
import re
from functools import cached_property
from typing import Any

import numpy as np

from brazo.context.encoder import MOST_FEATURES, Context
from brazo.errors import InputError, choices
from brazo.live.database import Sql
from brazo.live.settings import Settings
from brazo.live.sums import Sums

RUNNING, PAUSED, CONCLUDED = "running", "paused", "concluded"
NUMBER, WORD, CODE = 1, 2, 4  # bits for what a feature has held
LIKE_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d")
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

    `settled` decisions, from the first on, have had their windows end. It may also have
    `features` (their kinds, by name), `cut` (contexts with features past the limit), `warm` (rows
    of a warm start), and what personal.py keeps.
    """

    def __init__(self, sql: Sql, id: int, settings: Settings) -> None:
        self.sql, self.id, self.settings = sql, id, settings
        query = (
            "SELECT arms, retired, state, winner, verdict, counts, version, arm_features "
            "FROM experiments WHERE id = ?"
        )
        *row, self.version, self.features_text = sql.execute(query, [id]).fetchone()
        arms, retired, self.state, self.winner, verdict, counts = row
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

    @property
    def personal(self) -> bool:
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
                "sums = ?, arm_features = ?, version = version + 1 WHERE id = ?",
                [
                    json.dumps(self.arms),
                    json.dumps(self.retired),
                    self.state,
                    self.winner,
                    verdict,
                    self.sums.stored(),
                    self.features_text,
                    self.id,
                ],
            )
