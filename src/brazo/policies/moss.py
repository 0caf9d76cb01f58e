import math

from brazo.policies.machinery.base import Policy
lazy from brazo.engine import Arm, Now


class MOSS(Policy):
    """Plays the top mean + sqrt(max(0, ln(T / (K pulls))) / pulls), times twice the family's sigma.

    Its worst-case regret, of order sqrt(K T), is the best possible for rewards in [0, 1]
    (Audibert and Bubeck, 2009). Where no horizon is known, t stands in for T.

    Examples
    --------
    >>> policy = bz.policies.MOSS()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 20  # an even split has a regret of 40
    True
    """

    name = "moss"
    use = "When the worst case matters most."

    def summarise(self, arm: Arm) -> tuple[float, float, float]:
        return arm.mean, 2 * self.family.sigma(arm) / math.sqrt(arm.pulls), math.log(arm.pulls)

    def tick(self, now: Now) -> float:
        return math.log((now.horizon if now.horizon < math.inf else now.t) / now.arms)

    def score(self, arm: tuple[float, float, float], log_share: float) -> float:
        mean, width, log_pulls = arm
        return mean + width * math.sqrt(max(0.0, log_share - log_pulls))
