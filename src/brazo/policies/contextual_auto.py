import math

from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.contextual import Contextual
lazy from brazo.engine import Now, Random

# Standard deviations of optimism, and how it levels off: far out, log-odds barely move a chance.
LOGISTIC, LINEAR = (4.0, 0.6), (3.0, 0.0)


class ContextualAuto(Contextual):
    """What `auto` is where requests have features: an upper bound that needs no tuning.

    The model is logistic for 0/1 rewards and otherwise linear, and it learns its own ridge. The
    bound narrows as the horizon nears, if there is one. It has no proven regret bound.
    """

    name = "auto"
    anytime: bool = False

    def bind(self, setting: Setting) -> None:
        self._bind_model(setting, setting.family.binary, adapts=True)
        self.reach, self.damping = LOGISTIC if setting.family.binary else LINEAR
        self.sees_horizon = not self.anytime and setting.horizon < math.inf

    def index(self, mean: float, sd: float, now: Now, rng: Random) -> float:
        left = max(1 - now.t / now.horizon, 0.0) if self.sees_horizon else 0.5
        return mean + self.reach * math.sqrt(left) * sd / (1 + self.damping * sd)
