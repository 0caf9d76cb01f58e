import math

from brazo._base.checks import number
from brazo.compiler.annotations import given
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.forgetful import Forgetful, known_horizon
lazy from brazo.engine import Now, Run


class Discounted(Forgetful):
    """KL-UCB on rewards that fade by `discount` each round, with ln of the faded count for ln t.

    Garivier and Moulines (2011). The default discount is 1 - sqrt(changes / T) / 4.

    Parameters
    ----------
    changes : float
        How many abrupt changes the defaults are tuned for.

    Examples
    --------
    >>> policy = bz.policies.Discounted(discount=0.99)
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of 40
    True
    """

    name = "discounted"
    use = "Means that drift."
    needs_exact_horizon = _ages = True
    discount: float | None = None

    def check(self) -> None:
        super().check()
        number("discount", given(self.discount, 1), 0, 1)

    def bind(self, setting: Setting) -> None:
        if self.discount is None:
            horizon = known_horizon(setting, self.name, "discount")
            self.discount = max(0.5, 1 - math.sqrt(self.changes / horizon) / 4)
        self.memory = {"pulls": len(setting.arms), "totals": len(setting.arms)}

    def _age(self, run: Run, k: int) -> None:
        run.memory.pulls[k] *= self.discount
        run.memory.totals[k] *= self.discount

    def _take(self, run: Run, arm: int, reward: float, probability: float) -> None:
        run.memory.pulls[arm] += 1
        run.memory.totals[arm] += reward

    def _level(self, remembered: float, now: Now) -> float:
        return math.log(remembered)
