import math

from brazo._base.checks import number
from brazo._base.errors import InputError
from brazo.policies.machinery.armwise import Pooled, Remembering
from brazo.policies.machinery.base import Setting
lazy from brazo.engine import Arm, Now, Run


class Forgetful(Remembering):
    """KL-UCB on tallies that forget. Its memory has each arm's remembered `pulls` and `totals`.

    Defaults are tuned for `changes` abrupt changes within the horizon.
    """

    _plays_top = _summarises = True
    changes: float = 4.0

    def check(self) -> None:
        number("changes", self.changes, 1e-9)

    def _level(self, remembered: float, now: Now) -> float:
        """What stands for ln t, given how many pulls all arms remember."""
        raise NotImplementedError

    def _summary(self, arm: Arm) -> float:
        return arm.pulls / self.family.information(arm)

    def _begin(self, run: Run, now: Now) -> tuple[Pooled, bool]:
        return (0.0, 0.0, 0.0, 0.0), True

    def _pool(self, pooled: Pooled, run: Run, k: int, noise: float) -> Pooled:
        return pooled[0] + run.memory.pulls[k], 0.0, 0.0, 0.0

    def _review(self, pooled: Pooled, run: Run, now: Now) -> tuple[Pooled, bool]:
        return (self._level(pooled[0], now), 0.0, 0.0, 0.0), False

    def _rate(self, pooled: Pooled, run: Run, k: int, noise: float, now: Now) -> float:
        pulls, total = run.memory.pulls[k], run.memory.totals[k]
        mean = min(max(total / pulls, 0.0), 1.0) if self.family.binary else total / pulls
        index = self.family.upper(self.family.anchor(mean), pooled[0] * noise / pulls)
        return index if pulls > 1e-12 else math.inf


def known_horizon(setting: Setting, policy: str, parameter: str) -> float:
    if setting.horizon == math.inf:
        raise InputError(f"With no horizon, {policy} needs a value for {parameter}.")
    return max(setting.horizon, 2)
