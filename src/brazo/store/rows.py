"""Stored decisions as arrays, ready to be added to statistics."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from brazo.store.backends.database import Sql


class Row(NamedTuple):
    """One decision, as it is stored."""

    time: float
    number: int
    arm: int
    vector: int
    holdout: int
    context: str | None
    reward: float | None
    delay: float | None  # seconds from the decision to its reward

    @property
    def place(self) -> tuple[float, int]:
        """Decisions close in this order."""
        return self.time, self.number


ROW = ", ".join(Row._fields)


@dataclass
class Rows:
    """An item for each decision. NaN stands for a reward or a delay that it does not have."""

    time: np.ndarray
    number: np.ndarray
    arm: np.ndarray
    holdout: np.ndarray
    reward: np.ndarray
    delay: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def empty(cls, arms: int) -> Self:
        reals, wholes = np.zeros(0), np.zeros(0, np.int64)
        return cls(reals, wholes, wholes, wholes, reals, reals, np.zeros((0, arms)))

    @classmethod
    def read(cls, sql: Sql, rows: Sequence[Row], arms: int) -> Self:
        time, number, arm, vectors, holdout, _, reward, delay = zip(*rows, strict=True)
        ids, which = np.unique(vectors, return_inverse=True)
        known = read_vectors(sql, ids.tolist(), arms)
        return cls(
            time=np.array(time),
            number=np.array(number),
            arm=np.array(arm),
            holdout=np.array(holdout),
            reward=np.array(reward, float),
            delay=np.array(delay, float),
            probabilities=np.array([known[id] for id in ids])[which],
        )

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
    return {id: [*json.loads(text), *[0.0] * arms][:arms] for id, text in rows}
