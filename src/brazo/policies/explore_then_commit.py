from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from brazo._base.checks import whole
from brazo.compiler.annotations import given
from brazo.policies.machinery.base import Policy, Setting, favour_top

if TYPE_CHECKING:
    from brazo.engine import Now, Random, Run


class ExploreThenCommit(Policy):
    """Pulls each arm `pulls` times, then plays the best mean for good.

    The default, (T / K)^(2/3) pulls, gives the best worst case of any fixed length: regret of
    order T^(2/3) (Lattimore and Szepesvári, Bandit Algorithms, 2020, chapter 6).

    Examples
    --------
    >>> policy = bz.policies.ExploreThenCommit(pulls=10)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    14
    """

    name = "explore-then-commit"
    use = "To see what an A/B test followed by a launch costs."
    counts_pending = True
    pulls: int | None = None

    def check(self) -> None:
        whole("pulls", given(self.pulls, 1))

    def bind(self, setting: Setting) -> None:
        self.memory = {"committed": (), "choice": ()}

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        needed = given(self.pulls, np.ceil((now.horizon / now.arms) ** (2 / 3)))
        if not run.memory.committed:
            fewest = math.inf
            for k in range(run.arms):
                fewest = min(fewest, run.arm(k).pulls)
            for k in range(run.arms):
                arm = run.arm(k)
                weights[k] = arm.mean if fewest >= needed else -arm.pulls - arm.pending
            favour_top(weights)
            if fewest < needed:
                return
            for k in range(run.arms):
                weights[k] *= rng.uniform()
            run.memory.committed, run.memory.choice = 1.0, weights.argmax()
            weights[:] = 0.0
        weights[int(run.memory.choice)] = 1.0
