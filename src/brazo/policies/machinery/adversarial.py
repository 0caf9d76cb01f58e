import math

from brazo._base.checks import number
from brazo._base.errors import InputError
from brazo.compiler.annotations import given
from brazo.policies.machinery.armwise import Pooled, Remembering
from brazo.policies.machinery.base import Setting
lazy from brazo.engine import Now, Run


class Adversarial(Remembering):
    """Keeps each arm's importance-weighted losses.

    A loss is how far a reward falls below `high`, as a share of high - low. These are 1 and 0 on
    Bernoulli arms; elsewhere, unless given, the extremes seen so far, and then no proof applies.
    A late reward is weighted by the probability that its arm had when it was chosen.
    """

    tries_each_arm = False
    low: float | None = None
    high: float | None = None

    def check(self) -> None:
        if (self.low is None) != (self.high is None):
            raise InputError(f"{self.name} needs both low and high, or neither.")
        if number("low", given(self.low, 0)) >= number("high", given(self.high, 1)):
            raise InputError("low must be below high.")

    def bind(self, setting: Setting) -> None:
        self.memory = {"losses": len(setting.arms), "started": (), "lowest": (), "highest": ()}
        family = setting.family
        self.watches = self.low is None and not family.binary
        ends = (
            family.offset + family.sign * end
            for end in (given(self.low, 0.0), given(self.high, 1.0))
        )
        self.low, self.high = sorted(ends)

    def _take(self, run: Run, arm: int, reward: float, probability: float) -> None:
        memory, low, high = run.memory, given(self.low, 0.0), given(self.high, 1.0)
        if self.watches:
            low = memory.lowest = min(memory.lowest, reward) if memory.started else reward
            high = memory.highest = max(memory.highest, reward) if memory.started else reward
            memory.started = 1.0
        if high > low:
            self.charge(run, arm, min(max((high - reward) / (high - low), 0.0), 1.0), probability)

    def charge(self, run: Run, arm: int, loss: float, probability: float) -> None:
        run.memory.losses[arm] += loss / probability


class ExponentialWeights(Adversarial):
    """Weighs each arm by exp(-rate * loss). What is pooled is the least loss, beside the rate."""

    def rate(self, arms: int, t: float) -> float:
        return math.sqrt(math.log(arms) / (t * arms))

    def _begin(self, run: Run, now: Now) -> tuple[Pooled, bool]:
        return (math.inf, self.rate(run.arms, now.t + 1.0), 0.0, 0.0), True

    def _pool(self, pooled: Pooled, run: Run, k: int, summary: float) -> Pooled:
        return min(pooled[0], run.memory.losses[k]), pooled[1], 0.0, 0.0

    def _rate(self, pooled: Pooled, run: Run, k: int, summary: float, now: Now) -> float:
        least, rate, _, _ = pooled
        return math.exp(-rate * (run.memory.losses[k] - least))
