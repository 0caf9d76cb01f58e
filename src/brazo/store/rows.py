"""Stored decisions as arrays, ready to be added to statistics."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from brazo.stats.inquiry import MAIN
from brazo.store.backends.database import Sql
from brazo.store.settings import Settings

FORGOTTEN_REWARDS = "[]"  # marks a decision whose unit has been forgotten
# An event id that starts so was made up by a client for its own retries. The reward may still be
# one that the caller sent twice.
MADE_UP = "~"


class StoredReward(NamedTuple):
    metric: str
    value: float
    delay: float | None  # seconds from the decision, which formats 1 and 2 did not keep
    event: str | None


class Row(NamedTuple):
    """One decision, as it is stored."""

    time: float
    number: int
    arm: int
    vector: int
    holdout: int
    context: str | None
    reward: float | None
    delay: float | None
    rewards: str | None

    @property
    def place(self) -> tuple[float, int]:
        """Decisions close in this order."""
        return self.time, self.number

    @property
    def forgotten(self) -> bool:
        return self.rewards == FORGOTTEN_REWARDS

    def received(self) -> list[StoredReward]:
        if self.rewards:
            return list(map(StoredReward._make, json.loads(self.rewards)))
        return [] if self.reward is None else [StoredReward(MAIN, self.reward, self.delay, None)]


ROW = ", ".join(Row._fields)


def _together(values: list[float], settings: Settings) -> float:
    """A unit converts at most once, and its other rewards add up."""
    return math.nan if not values else max(values) if settings.binary else math.fsum(values)


def _own_id(event: str | None) -> str | None:
    return None if event is None or event.startswith(MADE_UP) else event


def readings(firsts: Any, delays: Any, texts: Any, metric: str, settings: Settings) -> np.ndarray:
    """From stored columns, three rows of each decision's total: of its rewards in the window, of
    those with the late ones, and of those in the window less any that may be retries.
    """
    first = np.array(firsts, float) if metric == MAIN else np.full(len(firsts), np.nan)
    in_time = np.where(np.array(delays, float) >= settings.window, np.nan, first)
    found = np.stack([in_time, first, in_time])
    for k in np.flatnonzero(np.array(texts, object)).tolist():
        own = [
            each for each in map(StoredReward._make, json.loads(texts[k])) if each.metric == metric
        ]
        timely = [each for each in own if (each.delay or 0) < settings.window]
        distinct = {(each.value, _own_id(each.event)): each for each in timely}.values()
        found[:, k] = [
            _together([each.value for each in some], settings) for some in (timely, own, distinct)
        ]
    return found


def counted(rewards: np.ndarray, settings: Settings) -> np.ndarray:
    """With what silence means in place of NaN."""
    if settings.leaves_out_silence:
        return rewards
    return np.where(np.isnan(rewards), settings.silence, rewards)


def arrivals_of(
    rows: Sequence[Row], metric: str, settings: Settings
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each reward: the index of its row, its delay, and what it added to that row's total."""
    found = []
    for index, row in enumerate(() if settings.leaves_out_silence else rows):
        if row.reward is None and not row.rewards:
            continue
        total = settings.silence
        own = [(r.delay, r.value) for r in row.received() if r.metric == metric]
        for delay, value in sorted(each for each in own if each[0] is not None):
            if not settings.binary or total == settings.silence or value > total:
                found.append((index, delay, value - total))
                total = value if settings.binary else 0.0
    indices, delays, gains = np.array(found, float).reshape(-1, 3).T
    return indices.astype(np.intp), delays, gains


@dataclass
class Rows:
    """An item for each decision, about one metric. NaN stands for no reward."""

    time: np.ndarray
    number: np.ndarray
    arm: np.ndarray
    holdout: np.ndarray
    reward: np.ndarray
    with_late: np.ndarray
    without_repeats: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def empty(cls, arms: int) -> Self:
        reals, wholes = np.zeros(0), np.zeros(0, np.int64)
        return cls(reals, wholes, wholes, wholes, reals, reals, reals, np.zeros((0, arms)))

    @classmethod
    def read(
        cls, sql: Sql, rows: Sequence[Row], arms: int, metric: str, settings: Settings
    ) -> Self:
        """`settings` are that metric's."""
        time, number, arm, vectors, holdout, _, first, delay, texts = zip(*rows, strict=True)
        ids, which = np.unique(vectors, return_inverse=True)
        known = read_vectors(sql, ids.tolist(), arms)
        probabilities = np.array([known[id] for id in ids])[which]
        shared = [np.array(column) for column in (time, number, arm, holdout)]
        return cls(*shared, *readings(first, delay, texts, metric, settings), probabilities)  # type: ignore[call-arg]

    def __len__(self) -> int:
        return len(self.arm)

    def __getitem__(self, which: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return type(self)(*map(np.concatenate, pairs))


def read_vectors(sql: Sql, ids: list[int], arms: int) -> dict[int, list[float]]:
    """Probabilities by id. Arms added since have 0."""
    rows = sql.find("id, probabilities", "vectors", "id", ids)
    return {id: _padded(json.loads(text), arms) for id, text in rows}


def _padded(shares: list[float], arms: int) -> list[float]:
    if shares.count(0) == len(shares) - 1:  # in format 3, a lone arm's is not always stored as 1
        shares = [float(share > 0) for share in shares]
    return [*shares, *[0.0] * (arms - len(shares))]
