from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from brazo.policies.machinery.base import Policy, Setting, favour_top

if TYPE_CHECKING:
    from brazo.engine import Now, Random, Run

ATOMS = 32


class NonparametricThompson(Policy):
    """Scores an arm by a Dirichlet-weighted mean of its own rewards and one made-up top reward.

    Riou and Honda (2020) prove it optimal for bounded rewards. Here the top is the best reward
    that any arm has paid, or 1 on Bernoulli arms. Past 32 distinct values, an arm's two nearest
    merge, keeping their mean, so that a round does not grow slower.

    Examples
    --------
    >>> policy = bz.policies.NonparametricThompson()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    9
    """

    name = "nonparametric-thompson"
    use = "Skewed or lumpy rewards that fit no family."

    def bind(self, setting: Setting) -> None:
        arms, atoms = len(setting.arms), (len(setting.arms), ATOMS + 1)
        # Each arm's distinct rewards, in order, with how often each came.
        self.memory = {"sizes": arms, "values": atoms, "counts": atoms, "started": (), "top": ()}

    def learn(self, run: Run, arm: int, reward: float, probability: float) -> None:
        memory = run.memory
        memory.top, memory.started = max(memory.top, reward) if memory.started else reward, 1.0
        size, values, counts = int(memory.sizes[arm]), memory.values[arm], memory.counts[arm]
        at = 0
        while at < size and values[at] < reward:
            at += 1
        if at == size or values[at] != reward:
            for i in range(size, at, -1):
                values[i], counts[i] = values[i - 1], counts[i - 1]
            values[at], counts[at], size = reward, 0.0, size + 1
        counts[at] += 1
        if size > ATOMS:
            _merge_nearest(values, counts)
        memory.sizes[arm] = min(size, ATOMS)

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        top = 1.0 if self.family.binary else run.memory.top
        for k in range(run.arms):
            values, counts = run.memory.values[k], run.memory.counts[k]
            total, shortfall = rng.exponential(), 0.0
            for i in range(int(run.memory.sizes[k])):
                weight = rng.gamma(counts[i])
                total, shortfall = total + weight, shortfall + weight * (top - values[i])
            weights[k] = -shortfall / total
        favour_top(weights)


def _merge_nearest(values: np.ndarray, counts: np.ndarray) -> None:
    """Those whose merging loses the least variance."""
    at, least = 0, math.inf
    for i in range(ATOMS):
        loss = (values[i + 1] - values[i]) ** 2 / (1 / counts[i] + 1 / counts[i + 1])
        at, least = (i, loss) if loss < least else (at, least)
    counts[at] += counts[at + 1]
    values[at] += (values[at + 1] - values[at]) * counts[at + 1] / counts[at]
    for i in range(at + 1, ATOMS):
        values[i], counts[i] = values[i + 1], counts[i + 1]
