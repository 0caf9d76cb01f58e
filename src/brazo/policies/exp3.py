import math

from brazo._base.checks import number
from brazo.compiler.annotations import given
from brazo.policies.machinery.adversarial import ExponentialWeights
from brazo.presentation.text import Text
lazy from brazo.engine import Now, Run
lazy from brazo.policies.machinery.base import Setting
lazy from brazo.rewards.family import Family


class EXP3(ExponentialWeights):
    """Plays each arm in proportion to exp(-rate * estimated loss), rate = sqrt(ln K / (t K)).

    Auer, Cesa-Bianchi, Freund and Schapire (2002), in the anytime form of Bubeck and
    Cesa-Bianchi (2012, Theorem 3.1): regret is at most 2 sqrt(T K ln K) on any rewards in range.

    Parameters
    ----------
    low, high : float, optional
        The range of the rewards. The default is 0 to 1 on Bernoulli arms, and elsewhere the
        extremes seen so far, to which no proof applies.
    gamma : float, optional
        The original form: this share is spread evenly, the rate is gamma / K, and rewards are
        estimated in place of losses.

    Examples
    --------
    >>> policy = bz.policies.EXP3()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 30  # an even split has a regret of 40
    True
    """

    name = "exp3"
    use = "Rewards that an adversary sets."
    gamma: float | None = None

    def check(self) -> None:
        super().check()
        number("gamma", given(self.gamma, 1), 1e-12, 1)

    def _departure(self, family: Family) -> str:
        if self.gamma is not None:
            return ""
        return Text(
            "exp3 lowers its rate with time, and mixes in no even split. For the original, "
            "give exp3:gamma=0.1 or another share."
        )

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        self._mixes = self.gamma is not None

    def rate(self, arms: int, t: float) -> float:
        return given(self.gamma, math.sqrt(arms * math.log(arms) / t)) / arms

    def _even_share(self, now: Now) -> float:
        return given(self.gamma, 0.0)

    def charge(self, run: Run, arm: int, loss: float, probability: float) -> None:
        """The original weighs the reward, which is 1 - loss, and not the loss."""
        run.memory.losses[arm] += (loss - (given(self.gamma, 0.0) > 0)) / probability
