"""Rewards drawn with replacement from those that a user observed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from brazo.rewards.family import Source

if TYPE_CHECKING:
    from brazo.engine.random import Random


class Resampler(Source):
    def __init__(self, values: np.ndarray, counts: np.ndarray) -> None:
        """`values` holds every arm's rewards in turn; `counts` has shape (problems, arms)."""
        self.values, self.counts = values, counts
        self.starts = np.cumsum(counts).reshape(counts.shape) - counts

    def draw(self, mean: float, rng: Random, problem: int, arm: int) -> float:
        drawn = int(rng.uniform() * self.counts[problem, arm])
        return float(self.values[self.starts[problem, arm] + drawn])

    @classmethod
    def join(cls, sources: Sequence[Self]) -> Self:
        if len(sources) == 1:
            return sources[0]
        values = np.concatenate([source.values for source in sources])
        return cls(values, np.concatenate([source.counts for source in sources]))
