"""The base class of policies that predict each arm's reward from the request."""

import math
from typing import ClassVar

import numpy as np

from brazo._base.checks import number
from brazo.policies.machinery.base import Policy, Setting, favour_top
from brazo.rewards.family import Family
lazy from brazo.context.regression import Regression
lazy from brazo.engine import Now, Random, Run


class Contextual(Policy):
    """The base class of policies that predict each arm's reward from the request's features.

    Define `index(self, mean, sd, now, rng)`, and the arm with the top index is played. `mean` and
    `sd` describe the posterior of an arm's expected reward for this request, up to an offset common
    to all arms. With `logistic = True` they describe its log-odds.

    Parameters
    ----------
    ridge : float
        The precision of the prior on each weight.

    Examples
    --------
    >>> class Bold(bz.Contextual):
    ...     def index(self, mean, sd, now, rng):
    ...         return mean + 2 * sd
    >>> bz.simulate(bz.Linear([[1.0], [-1.0]]), [Bold, "uniform"], 200, runs=20).best
    'Bold'
    """

    __python_only__ = ("_bind_model",)

    logistic: ClassVar[bool] = False
    contextual = True
    tries_each_arm = False
    ridge: float = 1.0

    def check(self) -> None:
        number("ridge", self.ridge, 1e-6, 1e12)

    def bind(self, setting: Setting) -> None:
        self._bind_model(setting, self.logistic, adapts=False)

    def _bind_model(self, setting: Setting, logistic: bool, adapts: bool) -> None:
        self.model = Regression(setting, logistic=logistic, ridge=self.ridge, adapts=adapts)
        self.memory, self.context_words = self.model.layout, self.model.layout["request"]
        self.family = Family(setting.family.sign < 0)  # so that every family compiles alike

    def index(self, mean: float, sd: float, now: Now, rng: Random) -> float:
        raise NotImplementedError

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        means, sds = self.model.predict(run.memory)
        for k in range(run.arms):
            index = self.index(means[k], sds[k], now, rng)
            weights[k] = index if run.offered(k) else -math.inf
        favour_top(weights)

    def odds(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        """Where `weigh` draws from `rng`: fill in the weights' expected values instead."""
        self.weigh(run, now, rng, weights)

    def learn(self, run: Run, arm: int, reward: float, probability: float) -> None:
        self.model.learn(run.memory, arm, reward)
