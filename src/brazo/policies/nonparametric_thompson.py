import math
from typing import Any

import numpy as np

from brazo.engine import gamma_shape
from brazo.policies.machinery.base import Policy, Setting, favour_top
lazy from brazo.engine import Arm, Now, Random, Run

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
    >>> outcome.mean < 15  # an even split has a regret of 40
    True
    """

    name = "nonparametric-thompson"
    use = "Bounded rewards that fit no family. On rare jackpots, auto loses less."

    def bound_to(self, setting: Setting) -> Policy:
        if setting.family.binary and type(self) is NonparametricThompson:
            return OnTwoValues().bound_to(setting)
        return super().bound_to(setting)

    def bind(self, setting: Setting) -> None:
        arms, atoms = len(setting.arms), (len(setting.arms), ATOMS + 1)
        # Each arm's distinct rewards, in order, with how often each came.
        self.memory = {"sizes": arms, "values": atoms, "counts": atoms, "started": (), "top": ()}
        self.memory["draws"] = math.prod(atoms) + 15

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
        memory, draws, at = run.memory, run.memory.draws, 0
        top = 1.0 if self.family.binary else memory.top
        for k in range(run.arms):  # a Dirichlet's weights are Gamma draws, over their total
            draws[at], size = 1.0, int(memory.sizes[k])
            for i in range(size):
                draws[at + 1 + i] = memory.counts[k, i]
            at += 1 + size
        rng.fill_gammas(draws, at)
        at = 0
        for k in range(run.arms):
            total, shortfall, size = draws[at], 0.0, int(memory.sizes[k])
            for i in range(size):
                weight = draws[at + 1 + i]
                total, shortfall = total + weight, shortfall + weight * (top - memory.values[k, i])
            weights[k], at = -shortfall / total, at + 1 + size
        favour_top(weights)


class OnTwoValues(Policy):
    """On rewards of 0 and 1, the Dirichlet's mean is a draw from Beta(1 + wins, losses)."""

    name = NonparametricThompson.name

    def summarise(self, arm: Arm) -> tuple[Any, Any, float]:
        losses = arm.pulls - arm.total
        return gamma_shape(1 + arm.total), gamma_shape(max(losses, 1.0)), 1.0 * (losses > 0)

    def score(self, arm: tuple[Any, Any, float], now: Now, rng: Random) -> float:
        win, lose = rng.gammas(arm[0], arm[1])
        return win / (win + lose * arm[2])


def _merge_nearest(values: np.ndarray, counts: np.ndarray) -> None:
    """Those whose merging loses the least variance."""
    at, least = 0, math.inf
    for i in range(ATOMS):
        loss = (
            (values[i + 1] - values[i]) ** 2
            * counts[i]
            * counts[i + 1]
            / (counts[i] + counts[i + 1])
        )
        at, least = (i, loss) if loss < least else (at, least)
    counts[at] += counts[at + 1]
    values[at] += (values[at + 1] - values[at]) * counts[at + 1] / counts[at]
    for i in range(at + 1, ATOMS):
        values[i], counts[i] = values[i + 1], counts[i + 1]
