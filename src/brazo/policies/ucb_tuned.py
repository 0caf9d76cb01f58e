import math

from brazo.policies.machinery.base import Policy
lazy from brazo.engine import Arm, Now


class UCBTuned(Policy):
    """Plays the top mean + sqrt(L min(1/4, variance + sqrt(2 L))), with L = ln t / pulls.

    Auer, Cesa-Bianchi and Fischer (2002) propose it for rewards in [0, 1], with no proof. Other
    families put their sigma in place of 1/2.

    Examples
    --------
    >>> policy = bz.policies.UCBTuned()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 15  # an even split has a regret of 40
    True
    """

    name = "ucb-tuned"
    use = "A far better UCB1, as a baseline."

    def summarise(self, arm: Arm) -> tuple[float, float, float, float]:
        return arm.mean, arm.variance, self.family.sigma(arm) ** 2, 1 / arm.pulls

    def tick(self, now: Now) -> float:
        return math.log(now.t)

    def score(self, arm: tuple[float, float, float, float], log_t: float) -> float:
        mean, variance, most, share = arm
        level = log_t * share
        return mean + math.sqrt(level * min(most, variance + 4 * most * math.sqrt(2 * level)))
