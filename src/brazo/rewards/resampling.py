"""Rewards drawn with replacement from those that a user observed."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from brazo.rewards.family import Source
lazy from brazo.engine import Random


class Resampler(Source):
    def __init__(self, values: np.ndarray, counts: np.ndarray) -> None:
        """`values` holds every arm's rewards in turn; `counts` has shape (problems, arms)."""
        self.values, self.counts = values, counts
        self.starts = np.cumsum(counts).reshape(counts.shape) - counts

    def draw(self, mean: float, rng: Random, problem: int, arm: int) -> float:
        at = np.uint64(problem), np.uint64(arm)  # numba checks a signed index for being negative
        drawn = int(rng.uniform() * self.counts[at])
        return float(self.values[np.uint64(self.starts[at] + drawn)])

    @classmethod
    def join(cls, sources: Sequence[Self]) -> Self:
        if len(sources) == 1:
            return sources[0]
        values = np.concatenate([source.values for source in sources])
        return cls(values, np.concatenate([source.counts for source in sources]))


class TiltedResampler(Source):
    """Resamples so as to have whatever mean the run asks for, while paying only real rewards.

    To raise an arm's mean, some draws come from all the problem's rewards above that mean; to
    lower it, from those below. Shifting rewards instead would turn zeros into tell-tale constants.
    """

    def __init__(self, own: Resampler, pooled: np.ndarray, tilts: np.ndarray) -> None:
        # tilts[problem, arm] is the arm's mean, then (mean, start, count) in `pooled` of the
        # rewards below it and of those above it.
        self.own, self.pooled, self.tilts = own, pooled, tilts

    def draw(self, mean: float, rng: Random, problem: int, arm: int) -> float:
        observed = self.tilts[problem, arm, 0]
        side = 4 if mean > observed else 1
        if rng.uniform() * abs(self.tilts[problem, arm, side] - observed) >= abs(mean - observed):
            return self.own.draw(observed, rng, problem, arm)
        start, count = self.tilts[problem, arm, side + 1], self.tilts[problem, arm, side + 2]
        return float(self.pooled[int(start) + int(rng.uniform() * count)])

    @classmethod
    def join(cls, sources: Sequence[Self]) -> Self:
        tilts = np.concatenate([source.tilts for source in sources])
        sizes = np.array([len(source.pooled) for source in sources])
        tilts[:, :, [2, 5]] += (sizes.cumsum() - sizes)[:, None, None]
        own = Resampler.join([source.own for source in sources])
        return cls(own, np.concatenate([source.pooled for source in sources]), tilts)


def tilted(own: Resampler, means: np.ndarray) -> TiltedResampler:
    pooled = np.sort(own.values)
    sums, size = np.r_[0, (pooled - pooled[0]).cumsum()], len(pooled)
    below, not_above = pooled.searchsorted(means, "left"), pooled.searchsorted(means, "right")
    above = size - not_above
    low = np.where(below, pooled[0] + sums[below] / np.maximum(below, 1), means)
    high = np.where(above, pooled[0] + (sums[-1] - sums[not_above]) / np.maximum(above, 1), means)
    tilts = np.stack([means, low, np.zeros_like(below), below, high, not_above, above], axis=1)
    return TiltedResampler(own, pooled, tilts[None])
