from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from brazo.policies.machinery.adversarial import Adversarial

if TYPE_CHECKING:
    from brazo.engine import Now, Random, Run


class EXP3(Adversarial):
    """Plays each arm in proportion to exp(-rate * estimated loss), rate = sqrt(ln K / (t K)).

    Auer, Cesa-Bianchi, Freund and Schapire (2002), in the anytime form of Bubeck and
    Cesa-Bianchi (2012, Theorem 3.1): regret is at most 2 sqrt(T K ln K) on any rewards in range.

    Parameters
    ----------
    low, high : float, optional
        The range of the rewards. The default is 0 to 1 on Bernoulli arms, and elsewhere the
        extremes seen so far, to which no proof applies.

    Examples
    --------
    >>> policy = bz.policies.EXP3()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    20
    """

    name = "exp3"
    use = "Rewards that an adversary sets."

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        losses = run.memory.losses
        rate, least = math.sqrt(math.log(run.arms) / ((now.t + 1) * run.arms)), min(losses)
        for k in range(run.arms):
            weights[k] = math.exp(-rate * (losses[k] - least))
