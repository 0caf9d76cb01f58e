"""Compares two arms over the times when both were on offer, for steering traffic.

A reward of arm i counts towards its comparison with arm j in proportion to p_j / (p_i + p_j). The
two arms' weights then have the same spread over time, however the traffic moved.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from brazo.stats.missing import UNEQUAL
from brazo.stats.statistics import of_arm
from brazo.stats.sums import Sums, ratio


@dataclass
class Overlap(Sums):
    """Item [i, j] sums over arm i's rewards: their weights, those squared, and weighted rewards."""

    weight: np.ndarray
    squares: np.ndarray
    total: np.ndarray

    @classmethod
    def empty(cls, arms: int) -> Self:
        return cls(*np.zeros((3, arms, arms)))

    @classmethod
    def of(
        cls, arms: np.ndarray, rewards: np.ndarray, probabilities: np.ndarray, counts: np.ndarray
    ) -> Self:
        """Each row counts `counts` times."""
        played = (arms[:, None] == np.arange(probabilities.shape[1])) * counts[:, None]
        share = probabilities / (probabilities + of_arm(probabilities, arms))
        return cls(*(played.T @ terms for terms in (share, share**2, share * rewards[:, None])))

    def answering(self, eligible: np.ndarray) -> np.ndarray:
        """At most how often each arm answers, as a share of the most reliable eligible arm's."""
        error = np.sqrt((self.squares + self.squares.T).clip(0))
        shares = ratio(self.weight + UNEQUAL * error, self.weight.T)
        return np.asarray(
            np.where(eligible & (self.weight.T > 0), shares, 1.0).min(axis=1).clip(0, 1)
        )
