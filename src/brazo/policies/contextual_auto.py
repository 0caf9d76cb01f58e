from __future__ import annotations

import math
from typing import TYPE_CHECKING

from brazo.policies.base import Setting
from brazo.policies.contextual import Contextual

if TYPE_CHECKING:
    from brazo.engine.random import Random
    from brazo.engine.views import Now


class ContextualAuto(Contextual):
    """What `auto` is where requests have features: an upper bound that needs no tuning.

    The model is logistic for 0/1 rewards and otherwise linear, and it learns its own ridge. The
    bound narrows as the horizon nears, if there is one. It has no proven regret bound.
    """

    name = "auto"
    anytime: bool = False
    ridge: float = 1.0
    c: float = 1.0
    ad: bool = True

    def bind(self, setting: Setting) -> None:
        self._bind_model(setting, setting.family.binary, adapts=self.ad)
        self.ad = True

    def index(self, mean: float, sd: float, now: Now, rng: Random) -> float:
        left = 1.0 if self.anytime else max(1 - now.t / now.horizon, 0.0)
        return mean + self.c * math.sqrt(left) * sd
