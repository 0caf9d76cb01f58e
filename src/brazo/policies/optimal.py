import math

import numpy as np

from brazo._base.errors import InputError
from brazo.policies.machinery.base import Setting
from brazo.policies.thompson import Bayesian
lazy from brazo.engine import Now, Random, Run
lazy from brazo.theory.optimum import solve


class Optimal(Bayesian):
    """The exact Bayes-optimal policy for Bernoulli arms with one Beta prior and a known horizon.

    It comes from dynamic programming over every count of wins and losses (Bellman, 1956), so it
    is limited by memory: to about 1,000 rounds on two arms, and 100 on three. No policy does
    better on arms drawn from the prior; on fixed arms, others may.

    Parameters
    ----------
    alpha, beta : float, optional
        The Beta prior. The default is uniform.

    Examples
    --------
    >>> policy = bz.policies.Optimal()
    >>> (outcome,) = bz.simulate("A", [policy], 30, runs=100).values()
    >>> outcome.mean < 4  # an even split has a regret of 6
    True
    """

    name = "optimal"
    use = "The yardstick for small Bernoulli problems, and for small trials."
    families = ("bernoulli",)
    needs_exact_horizon = True

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        if setting.horizon == math.inf:
            raise InputError("The optimal policy needs a horizon.")
        if self.family.arm_priors is not None:
            raise InputError("The optimal policy takes one prior for all arms.")
        prior = self.family.prior_a, self.family.prior_b
        self.plan = solve(len(setting.arms), int(setting.horizon), *prior, keep_policy=True)
        self.memory = dict.fromkeys(("order", "pulls", "wins"), len(setting.arms))

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        arms = run.arms
        order, pulls, wins = run.memory.order, run.memory.pulls, run.memory.wins
        for k in range(arms):  # the plan lists arms by falling pulls
            arm, at = run.arm(k), k
            while at and pulls[at - 1] < arm.pulls:
                order[at], pulls[at], wins[at] = order[at - 1], pulls[at - 1], wins[at - 1]
                at -= 1
            order[at], pulls[at], wins[at] = k, arm.pulls, arm.total
        best = self.plan.best_arms(pulls, wins)
        for at in range(arms):
            weights[int(order[at])] = best >> at & 1
