"""What choosing by context gains over showing everyone one arm.

A decision that drew arm A and earned r gives (r - c) (1 - [A = a] / p_a) for each arm a that it
could have drawn. For any centre c, the expectation of that is the policy's mean less arm a's.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from brazo.stats.boundary import radius
from brazo.stats.intervals import Intervals
from brazo.stats.sums import Tally, ratio


@dataclass
class Gains:
    tally: Tally  # of those terms, for each arm a
    widest: np.ndarray  # each arm's largest 1 / p_a

    @classmethod
    def empty(cls, arms: int) -> Self:
        return cls(Tally.empty(arms), np.ones(arms))

    def add(self, arms: np.ndarray, centred: np.ndarray, probabilities: Any, sign: int = 1) -> None:
        """`centred` has r - c, or NaN for a decision to leave out. A `sign` of -1 takes back."""
        row, rival = np.nonzero((probabilities > 0) & ~np.isnan(centred)[:, None])
        weights = 1 / probabilities[row, rival]
        terms = centred[row] * (1 - (arms[row] == rival) * weights)
        self.tally += Tally.of(rival, terms, len(self.widest)) * sign
        np.maximum.at(self.widest, rival, weights)

    def over_the_best(self, among: np.ndarray, step: Any, sign: float, alpha: float) -> Intervals:
        """The least gain over any arm `among`, where a reward's step has the size `step`."""
        count, gain = self.tally.count, sign * self.tally.mean
        risk = alpha / (2 * among.sum())
        reach = ratio(radius(self.tally.deviations.clip(0), step * self.widest, risk), count)
        return Intervals(*(each[among].min() for each in (gain, gain - reach, gain + reach)))
