import math
from typing import ClassVar

from brazo._base.checks import number
from brazo.engine.views import Arm, Now
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.rising import Rising
from brazo.rewards.family import Anchor


class KLUCB(Rising):
    """Plays the top q with pulls * KL(mean, q) <= ln t + c ln ln t.

    Its regret meets the Lai-Robbins bound in one-parameter exponential families (Cappé,
    Garivier, Maillard, Munos and Stoltz, 2013). They prove it for c = 3 and advise c = 0.
    """

    name = "kl-ucb"
    use = "A proven optimal rate, with no randomness or prior."
    rises: ClassVar[bool] = True
    c: float = 0.0

    def check(self) -> None:
        number("c", self.c, 0, 1000)

    def bind(self, setting: Setting) -> None:
        self.growth = math.expm1(math.log(2) * (1 + self.c))  # at most, for an arm with one pull

    def summarise(self, arm: Arm) -> tuple[Anchor, float]:
        return self.family.anchor(arm.mean), 1 / self.family.information(arm)

    def tick(self, now: Now) -> float:
        log_t = math.log(now.t)
        return log_t + self.c * math.log(max(log_t, 1.0))

    def score(self, arm: tuple[Anchor, float], level: float) -> float:
        mean, share = arm
        return self.family.upper(mean, level * share)

    def slope(self, arm: tuple[Anchor, float], now: float, score: float) -> float:
        """The index is concave in the level, but on exponential arms its slope can grow."""
        mean, share = arm
        variance, _, curvature = self.family.variance_at(score)
        growth = 1.001 + max(curvature, 0.0) * self.growth * share
        return growth * share * variance / (score - mean[0]) if variance > 0 else 0.0

    def bar(self, score: float) -> Anchor:
        level = score + 1e-6 * abs(score)  # a little high, so that a tie is never taken for a lead
        reachable = self.family.variance_at(level)[0] > 0
        return self.family.anchor(level if reachable else math.nan)

    def exceeds(self, arm: tuple[Anchor, float], now: float, bar: Anchor) -> bool:
        mean, share = arm
        within = self.family.divergence(mean, bar) < now * share
        return (mean[0] > bar[0]) | ((mean[0] <= bar[0]) & within)
