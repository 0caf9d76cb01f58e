from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from brazo.policies.machinery.adversarial import Adversarial

if TYPE_CHECKING:
    from brazo.engine import Now, Random, Run
    from brazo.policies.machinery.base import Setting


class TsallisINF(Adversarial):
    """Plays each arm with probability t / (estimated loss - x)^2, with x set so that they sum to 1.

    Zimmert and Seldin (2021), with importance-weighted losses and rate 2 / sqrt(t). Regret is of
    order sqrt(K T) against an adversary and ln T on fixed arms, without being told which.

    Parameters
    ----------
    low, high : float, optional
        The range of the rewards. The default is 0 to 1 on Bernoulli arms, and elsewhere the
        extremes seen so far, to which no proof applies.
    reduced_variance : bool
        Their other estimate, with rate 4 / sqrt(t). It measures the losses of all but the least
        likely arms from 1/2.

    Examples
    --------
    >>> policy = bz.policies.TsallisINF()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> round(outcome.mean)
    16
    """

    name = "tsallis-inf"
    use = "When you cannot tell whether the arms are steady or hostile."
    reduced_variance: bool = False

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        baselines = len(setting.arms) * self.reduced_variance
        self.memory = {**self.memory, "baselines": baselines}  # type: ignore[dict-item]

    def charge(self, run: Run, arm: int, loss: float, probability: float) -> None:
        losses, baselines = run.memory.losses, run.memory.baselines
        for k in range(len(baselines)):
            losses[k] += baselines[k]
        losses[arm] += (loss - (baselines[arm] if len(baselines) else 0.0)) / probability

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        losses, t = run.memory.losses, (now.t + 1.0) / (4 if self.reduced_variance else 1)
        least, margin = min(losses), math.sqrt(t)
        for _ in range(50):  # Newton's method, from the side on which it cannot overshoot
            total = slope = 0.0
            for k in range(run.arms):
                inverse = 1 / (losses[k] - least + margin)
                weights[k] = t * inverse * inverse
                total, slope = total + weights[k], slope + 2 * weights[k] * inverse
            if total < 1 + 1e-10:
                break
            margin += (total - 1) / slope
        for k in range(len(run.memory.baselines)):
            run.memory.baselines[k] = 0.5 * (weights[k] >= 16 / (now.t + 1))
