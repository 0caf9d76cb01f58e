import math

from brazo.compiler.annotations import apart
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.forgetful import Forgetful
lazy from brazo.engine import Now, Run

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
    >>> outcome.mean < 20  # an even split has a regret of 40
    True
    """

    name = "change-detecting"
    use = "Rare, large jumps, with long calm stretches between."
    _mixes = True

    def bind(self, setting: Setting) -> None:
        arms = len(setting.arms)
        # `earlier` has an arm's total at every 2^doublings pulls.
        self.memory = {"pulls": arms, "totals": arms, "doublings": arms, "earlier": (arms, SPLITS)}

    def _take(self, run: Run, arm: int, reward: float, probability: float) -> None:
        memory = run.memory
        memory.pulls[arm] += 1
        memory.totals[arm] += reward
        pulls, doublings = int(memory.pulls[arm]), int(memory.doublings[arm])
        earlier = memory.earlier[arm]
        if pulls >> doublings << doublings == pulls:
            earlier[(pulls >> doublings) - 1] = memory.totals[arm]
        if pulls == SPLITS << doublings:
            for i in range(SPLITS // 2):
                earlier[i] = earlier[2 * i + 1]
            memory.doublings[arm] += 1
        if pulls % TEST_EVERY == 0 and self._has_changed(run, arm):
            memory.pulls[arm] = memory.totals[arm] = memory.doublings[arm] = 0.0

    @apart
    def _has_changed(self, run: Run, arm: int) -> bool:
        family, memory, found = self.family, run.memory, 0
        pulls, total, earlier = memory.pulls[arm], memory.totals[arm], memory.earlier[arm]
        horizon = run.horizon if run.horizon < math.inf else 100.0 * pulls
        threshold = math.log(pulls * math.sqrt(pulls * horizon)) * self._summary(run.arm(arm))
        common, spacing = family.anchor(total / pulls), float(1 << int(memory.doublings[arm]))
        for i in range(SPLITS):  # all of them, since a loop of fixed length vectorises best
            before = (i + 1) * spacing
            after = pulls - before
            old = family.divergence(family.anchor(earlier[i] / before), common)
            new = family.divergence(family.anchor((total - earlier[i]) / after), common)
            found += (after > 0) & (before * old + after * new > threshold)
        return found > 0

    def _level(self, remembered: float, now: Now) -> float:
        return math.log(1 + remembered)

    def _even_share(self, now: Now) -> float:
        horizon = now.horizon if now.horizon < math.inf else now.t + 1.0
        return min(1.0, math.sqrt(self.changes * now.arms * math.log(horizon) / horizon) / 10)
