from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.forgetful import Forgetful
from brazo.theory.allocation import separation

if TYPE_CHECKING:
    from brazo.engine import Now, Random, Run

SPLITS = 64
TEST_EVERY = 5


class ChangeDetecting(Forgetful):
    """GLR-klUCB: KL-UCB that forgets an arm's past when a likelihood-ratio test sees a change.

    Besson, Kaufmann, Maillard and Seznec (2022), with local restarts and the threshold
    ln(n^1.5 / delta), delta = 1 / sqrt(T). It tests every fifth pull, at up to 64 evenly spaced
    points, and explores at the rate sqrt(changes K ln T / T) / 10 so as to see idle arms change.

    Parameters
    ----------
    changes : float
        How many abrupt changes the defaults are tuned for.

    Examples
    --------
    >>> policy = bz.policies.ChangeDetecting()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    10
    """

    name = "change-detecting"
    use = "Rare, large jumps, with long calm stretches between."

    def bind(self, setting: Setting) -> None:
        arms = len(setting.arms)
        # `earlier` has an arm's total at every 2^doublings pulls.
        self.memory = {"pulls": arms, "totals": arms, "doublings": arms, "earlier": (arms, SPLITS)}

    def learn(self, run: Run, arm: int, reward: float, probability: float) -> None:
        memory = run.memory
        memory.pulls[arm] += 1
        memory.totals[arm] += reward
        pulls, total = int(memory.pulls[arm]), memory.totals[arm]
        spacing, earlier = 1 << int(memory.doublings[arm]), memory.earlier[arm]
        if pulls % spacing == 0:
            earlier[pulls // spacing - 1] = total
        if pulls == SPLITS * spacing:
            for i in range(SPLITS // 2):
                earlier[i] = earlier[2 * i + 1]
            memory.doublings[arm] += 1
            spacing *= 2
        if pulls % TEST_EVERY:
            return
        whole_arm = run.arm(arm)
        scale = self.family.information(whole_arm) / whole_arm.pulls
        threshold = math.log(
            pulls**1.5 * math.sqrt(run.horizon if run.horizon < math.inf else 100.0 * pulls)
        )
        for i in range((pulls - 1) // spacing):
            before = (i + 1) * spacing
            after = pulls - before
            old, new = separation(
                self.family, earlier[i] / before, (total - earlier[i]) / after, before, after
            )
            if scale * (before * old + after * new) > threshold:
                memory.pulls[arm] = memory.totals[arm] = memory.doublings[arm] = 0.0
                return

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        self.rank(run, math.log(1 + run.memory.pulls.sum()), weights)
        horizon = now.horizon if now.horizon < math.inf else now.t + 1.0
        rate = min(1.0, math.sqrt(self.changes * run.arms * math.log(horizon) / horizon) / 10)
        total = weights.sum()
        for k in range(run.arms):
            weights[k] = (1 - rate) * weights[k] / total + rate / run.arms
