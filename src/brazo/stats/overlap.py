"""Compares two arms over the times when both were on offer, for steering traffic.

A reward of arm i counts towards its comparison with arm j in proportion to p_j / (p_i + p_j). The
two arms' weights then have the same spread over time, however the traffic moved.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from brazo.stats.missing import UNEQUAL
from brazo.stats.statistics import of_arm
from brazo.stats.sums import Sums, Tally, ratio

CLEAR_DRIFT = 2.5  # standard errors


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

    @classmethod
    def of_batch(cls, tally: Tally, probabilities: np.ndarray) -> Self:
        """For rewards that were all drawn with the same probabilities."""
        other = probabilities[..., None, :]
        share = other / (other + probabilities[..., None] + 1e-300)
        weight = share * tally.count[..., None]
        return cls(weight, share * weight, share * tally.total[..., None])

    def z_scores(self, tally: Tally) -> np.ndarray:
        """Item [i, j] is how many standard errors arm i is above arm j, or 0 if they never met."""
        means, count, deviations = ratio(self.total, self.weight), tally.count, tally.deviations
        gaps = means - means.swapaxes(-1, -2)
        both = count[..., None] + count[..., None, :]
        variance = ratio(deviations[..., None] + deviations[..., None, :], both).clip(0)
        variance = variance + gaps**2 * ratio(count[..., None] * count[..., None, :], both**2)
        inverse = ratio(self.squares, self.weight**2)  # 1 / the effective number of rewards
        met = inverse * inverse.swapaxes(-1, -2) > 0
        return ratio(gaps * met, np.sqrt(variance * (inverse + inverse.swapaxes(-1, -2))))

    def like_for_like(self, tally: Tally) -> Tally:
        """The tally as if every arm had run at the same times as the most played one.

        A greedy policy leaves little overlap, so the comparison is noisy. An arm's mean while the
        two overlapped therefore replaces its plain mean only as far as they clearly differ.
        """
        base, inverse = tally.count.argmax(), ratio(self.squares, self.weight**2)
        away = (ratio(self.total, self.weight) - tally.mean[:, None]) * (self.weight > 0)
        noise = tally.variance[:, None] * (inverse - ratio(1, tally.count)[:, None]).clip(0)
        away *= (1 - ratio(CLEAR_DRIFT**2 * noise, away**2) ** 2).clip(0)
        mean = tally.mean + away[:, base] - away[base]
        return Tally(tally.count, tally.count * mean, tally.deviations)

    def answering(self, eligible: np.ndarray) -> np.ndarray:
        """At most how often each arm answers, as a share of the most reliable eligible arm's."""
        error = np.sqrt((self.squares + self.squares.T).clip(0))
        shares = ratio(self.weight + UNEQUAL * error, self.weight.T)
        return np.asarray(
            np.where(eligible & (self.weight.T > 0), shares, 1.0).min(axis=1).clip(0, 1)
        )
