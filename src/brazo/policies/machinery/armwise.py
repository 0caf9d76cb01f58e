"""Built-in policies that weigh each arm by itself, once all arms have been pooled."""

from typing import Any

import numpy as np

from brazo.policies.machinery.base import Policy, favour_top
lazy from brazo.engine import Arm, Now, Random, Run

Pooled = tuple[float, float, float, float]


class Armwise(Policy):
    """`weigh` and `learn` in steps with no loop over arms, which the engine takes in many runs at
    once. A run may be pooled again because another needs it, and that must change nothing.
    """

    _armwise = True
    _plays_top = False  # whether `_rate` gives scores, and not weights
    _summarises = False  # whether `_summary` does anything, and
    _ages = False  # `_age`, and
    _mixes = False  # `_even_share`

    def _summary(self, arm: Arm) -> Any:
        """What the other steps need of an arm's tally."""
        return 0.0

    def _begin(self, run: Run, now: Now) -> tuple[Pooled, bool]:
        """What the pooling starts from, and False once the run has settled on an arm for good."""
        raise NotImplementedError

    def _pool(self, pooled: Pooled, run: Run, k: int, summary: Any) -> Pooled:
        return pooled

    def _review(self, pooled: Pooled, run: Run, now: Now) -> tuple[Pooled, bool]:
        """What follows from a pass over all arms, and whether it takes another."""
        return pooled, False

    def _rate(self, pooled: Pooled, run: Run, k: int, summary: Any, now: Now) -> float:
        raise NotImplementedError

    def _even_share(self, now: Now) -> float:
        """The share of the weight that is split evenly."""
        return 0.0

    def _age(self, run: Run, k: int) -> None:
        """What any reward does to every arm's memory."""

    def _take(self, run: Run, arm: int, reward: float, probability: float) -> None:
        """What it then does to its own arm's."""

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        pooled, again = self._begin(run, now)
        while again:
            for k in range(run.arms):
                pooled = self._pool(pooled, run, k, self._summary(run.arm(k)))
            pooled, again = self._review(pooled, run, now)
        for k in range(run.arms):
            weights[k] = self._rate(pooled, run, k, self._summary(run.arm(k)), now)
        if self._plays_top:
            favour_top(weights)
        if self._mixes:
            share, total = self._even_share(now), weights.sum()
            for k in range(run.arms):
                weights[k] = weights[k] * ((1 - share) / total) + share / run.arms


class Remembering(Armwise):
    """One that also learns into `run.memory`."""

    def learn(self, run: Run, arm: int, reward: float, probability: float) -> None:
        for k in range(run.arms):
            self._age(run, k)
        self._take(run, arm, reward, probability)
