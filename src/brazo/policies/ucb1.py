import math
from typing import ClassVar

from brazo._base.checks import number
from brazo.compiler.annotations import given
from brazo.compiler.unchecked import inverse_root
from brazo.engine.views import Arm, Now
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.rising import Rising


class UCB1(Rising):
    """Plays the top mean + scale * sqrt(2 ln t / pulls).

    Auer, Cesa-Bianchi and Fischer (2002) prove logarithmic regret for rewards in [0, 1] and a
    scale of 1. The default scale is twice the family's sigma: 1 on Bernoulli arms, 2 sigma on
    Gaussian ones, and learned from the rewards elsewhere, where their proof does not apply.
    """

    name = "ucb1"
    use = "The textbook baseline; it explores too much."
    rises: ClassVar[bool] = True
    scale: float | None = None

    def check(self) -> None:
        number("scale", given(self.scale, 0), 0)

    def bind(self, setting: Setting) -> None:
        # So cheap a score is worth bounding only where the leader seldom changes.
        vars(self)["rises"] = 100_000 * len(setting.arms) <= setting.horizon < math.inf

    def summarise(self, arm: Arm) -> tuple[float, float]:
        return arm.mean, given(self.scale, 2 * self.family.sigma(arm)) * inverse_root(arm.pulls)

    def tick(self, now: Now) -> float:
        return math.sqrt(2 * math.log(now.t))

    def score(self, arm: tuple[float, float], confidence: float) -> float:
        mean, width = arm
        return mean + width * confidence

    def slope(self, arm: tuple[float, float], now: float, score: float) -> float:
        return arm[1]
