import math

import numpy as np

from brazo._base.checks import whole
from brazo.compiler.annotations import given
from brazo.policies.machinery.armwise import Armwise, Pooled
from brazo.policies.machinery.base import Setting
lazy from brazo.engine import Now, Run


class ExploreThenCommit(Armwise):
    """Pulls each arm `pulls` times, then plays the best mean for good.

    The default, (T / K)^(2/3) pulls, gives the best worst case of any fixed length: regret of
    order T^(2/3) (Lattimore and Szepesvári, Bandit Algorithms, 2020, chapter 6).

    Examples
    --------
    >>> policy = bz.policies.ExploreThenCommit(pulls=10)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of 40
    True
    """

    name = "explore-then-commit"
    use = "To see what an A/B test followed by a launch costs."
    counts_pending = _plays_top = True
    pulls: int | None = None

    def check(self) -> None:
        whole("pulls", given(self.pulls, 1))

    def bind(self, setting: Setting) -> None:
        self.memory = {"committed": (), "choice": ()}

    def _begin(self, run: Run, now: Now) -> tuple[Pooled, bool]:
        return (math.inf, -math.inf, 0.0, 0.0), not run.memory.committed

    def _pool(self, pooled: Pooled, run: Run, k: int, summary: float) -> Pooled:
        """The fewest pulls, and the best arm's mean, lot and number."""
        (fewest, top, lot, best), arm = pooled, run.arm(k)
        if (arm.mean > top) | (arm.mean == top) & (run._lot(k) > lot):
            top, lot, best = arm.mean, run._lot(k), float(k)
        return min(fewest, arm.pulls), top, lot, best

    def _review(self, pooled: Pooled, run: Run, now: Now) -> tuple[Pooled, bool]:
        needed = given(self.pulls, np.ceil((now.horizon / now.arms) ** (2 / 3)))
        if pooled[0] >= needed and not run.memory.committed:
            run.memory.committed, run.memory.choice = 1.0, pooled[3]
        return pooled, False

    def _rate(self, pooled: Pooled, run: Run, k: int, summary: float, now: Now) -> float:
        arm, chosen = run.arm(k), 1.0 * (k == run.memory.choice)
        return chosen if run.memory.committed else -arm.pulls - arm.pending
