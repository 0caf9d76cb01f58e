"""Bayesian regression of each arm's reward on the request's features, in a run's memory."""

import math
from typing import Any, ClassVar

import numpy as np

from brazo.compiler.annotations import Compiled, outlined
from brazo.compiler.loop_hints import narrow, plain
from brazo.context import pooling, scaling
from brazo.context.factors import forecast, observe, set_prior, triangle

# The run's own numbers. ORIGIN is what rewards are taken about, and MISFIT the sum of their
# standardised squared errors. Priors have been set for READY_ARMS arms and READY_SIZE features.
# Where rewards are not 0 or 1, an arm's prior is centred on CENTRE, their mean so far.
RIDGE, ROUNDS, ORIGIN, MISFIT, REVIEW_AT, READY_ARMS, READY_SIZE, CENTRE = range(8)
HEADER = 8
INTERCEPT_VARIANCE = 4.0
FIRST_REVIEW, REVIEW_GROWTH, WORTH_CHANGING = 16, 1.3, 1.2
LEAST_RIDGE, MOST_RIDGE = 0.05, 1e6


def size_for(features: int) -> int:
    """With the intercept, in whole quads."""
    return (features + 4) & -4


class Regression(Compiled):
    """Linear, or logistic by assumed-density filtering (Opper, 1998; MacKay, 1992).

    Weights have a normal prior of precision `ridge`: in log-odds, or in units of the noise. With
    `adapts`, the ridge follows MacKay's evidence rule, so features that tell nothing cost little.
    A run's memory starts with the request's raw features.
    """

    __python_only__: ClassVar[tuple[str, ...]] = ("parts",)

    def __init__(self, setting: Any, *, logistic: bool, ridge: float, adapts: bool = False) -> None:
        self.arms, self.size = arms, size = len(setting.arms), size_for(setting.features)
        # Whole numbers and not booleans, so that every variant shares one compilation.
        self.binary, self.logistic = int(setting.family.binary), int(logistic)
        self.first_ridge, self.adapts = float(ridge), int(adapts)
        self.traits = np.zeros((arms, 0)) if setting.traits is None else setting.traits
        self.belief_words = 2 * size + triangle(size)
        lengths = [size + 8, HEADER, scaling.ROWS * size, size, 2 * size, arms * self.belief_words]
        lengths += [arms, arms, pooling.words(self.traits.shape[1])]
        *starts, end = np.cumsum(lengths).tolist()
        self.header, self.scales, self.x, self.f, self.beliefs = starts[:5]
        self.means, self.sds, self.scratch = starts[5:]
        self.words = (end + 7) & -8

    def parts(self, memory: np.ndarray) -> dict[str, np.ndarray]:
        """Views of all that has been learned. A smaller model's parts are their corners."""
        beliefs, size = memory[self.beliefs : self.means].reshape(self.arms, -1), self.size
        return {
            "header": memory[None, self.header : self.scales],
            "scales": memory[self.scales : self.x].reshape(scaling.ROWS, size),
            "weights": beliefs[:, :size],
            "diagonal": beliefs[:, size : 2 * size],
            "triangle": beliefs[:, 2 * size :],
        }

    def belief(self, arm: int) -> int:
        return int(self.beliefs + arm * self.belief_words)

    def untried(self, memory: np.ndarray, arm: int) -> bool:
        return bool(memory[self.belief(arm) + self.size] == INTERCEPT_VARIANCE)

    def prepare(self, memory: np.ndarray) -> None:
        own = memory[self.header : self.scales]
        if own[READY_ARMS] == self.arms and own[READY_SIZE] == self.size:
            return
        own[RIDGE] = own[RIDGE] if own[RIDGE] else self.first_ridge
        for arm in range(self.arms):
            for j in range(int(own[READY_SIZE]) if arm < own[READY_ARMS] else 0, self.size):
                plain()
                variance = 1 / own[RIDGE] if j else INTERCEPT_VARIANCE
                set_prior(memory, self.belief(arm), self.size, j, variance)
        own[READY_ARMS], own[READY_SIZE] = self.arms, self.size

    def noise(self, memory: np.ndarray) -> float:
        """The standard deviation that the prior and the posterior are in units of."""
        if self.binary:
            return 1.0 if self.logistic else 0.5
        rounds = memory[self.header + ROUNDS]
        return math.sqrt(memory[self.header + MISFIT] / max(rounds - 1, 1.0))

    def origin(self, memory: np.ndarray) -> float:
        if self.binary:
            return 0.0 if self.logistic else 0.5
        return float(memory[self.header + ORIGIN])

    @outlined
    def predict(self, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each arm's posterior mean, less the origin, and standard deviation for this request."""
        self.prepare(memory)
        scaling.scale(memory, 0, self.scales, self.size, self.x)
        means, sds = memory[self.means : self.sds], memory[self.sds : self.scratch]
        for arm in range(self.arms):
            means[arm], sds[arm] = forecast(memory, self.belief(arm), self.size, self.x, self.f)
            if not self.binary and self.untried(memory, arm):
                means[arm] = memory[self.header + CENTRE]
        if self.traits.shape[1]:
            self.pool(memory)
        noise = self.noise(memory)
        for arm in range(self.arms):
            narrow()
            sds[arm] = noise * math.sqrt(sds[arm])
        return means, sds

    @outlined
    def pool(self, memory: np.ndarray) -> None:
        prior = INTERCEPT_VARIANCE
        for j in range(1, self.size):
            prior += memory[self.x + j] ** 2 / memory[self.header + RIDGE]
        means, variances = memory[self.means : self.sds], memory[self.sds : self.scratch]
        pooling.pool(
            self.traits,
            memory[self.header + CENTRE],
            prior,
            means,
            variances,
            memory[self.scratch :],
        )

    @outlined
    def learn(self, memory: np.ndarray, arm: int, reward: float) -> None:
        self.prepare(memory)
        own = memory[self.header : self.scales]
        own[ORIGIN] = own[ORIGIN] if own[ROUNDS] else reward
        own[ROUNDS] += 1
        if not self.binary:
            if self.untried(memory, arm):
                memory[self.belief(arm)] = own[CENTRE]
            own[CENTRE] += (reward - own[ORIGIN] - own[CENTRE]) / own[ROUNDS]
        scaling.learn_scale(memory, 0, self.scales, self.size)
        scaling.scale(memory, 0, self.scales, self.size, self.x)
        mean, variance = forecast(memory, self.belief(arm), self.size, self.x, self.f)
        if self.logistic:
            softening = 1 / math.sqrt(1 + math.pi / 8 * variance)
            chance = 1 / (1 + math.exp(-softening * mean))
            noise = 1 / max(softening**2 * chance * (1 - chance), 1e-100) - variance
            gain = softening * (reward - chance)
        else:
            error = reward - self.origin(memory) - mean
            noise, gain = 1.0, error / (1 + variance)
            own[MISFIT] += error * gain
        observe(memory, self.belief(arm), self.size, self.f, noise, gain)
        if self.adapts and own[ROUNDS] >= max(own[REVIEW_AT], FIRST_REVIEW):
            own[REVIEW_AT] = own[ROUNDS] * REVIEW_GROWTH
            self.review(memory)

    @outlined
    def weight(self, memory: np.ndarray, arm: int, feature: int) -> tuple[float, float]:
        """One weight's mean and variance."""
        for j in range(self.size):
            memory[self.x + j] = j == feature
        return forecast(memory, self.belief(arm), self.size, self.x, self.f)

    @outlined
    def review(self, memory: np.ndarray) -> None:
        """Set the ridge to (weights that the data determine) / (sum of squared weights)."""
        own, noise = memory[self.header : self.scales], self.noise(memory)
        determined, squares = 1.0, 1 / own[RIDGE]
        for arm in range(self.arms if noise else 0):
            for j in range(1, self.size):
                mean, variance = self.weight(memory, arm, j)
                determined += 1 - own[RIDGE] * variance
                squares += (mean / noise) ** 2
        ridge = min(max(determined / squares, LEAST_RIDGE), MOST_RIDGE)
        if 1 / WORTH_CHANGING < ridge / own[RIDGE] < WORTH_CHANGING:
            return
        # A change of prior is an observation that each weight is 0; a negative one takes back.
        extra, own[RIDGE] = 1 / (ridge - own[RIDGE]), ridge
        for arm in range(self.arms):
            for j in range(1, self.size):
                mean, variance = self.weight(memory, arm, j)
                own[MISFIT] += mean * mean / (extra + variance)
                observe(
                    memory, self.belief(arm), self.size, self.f, extra, -mean / (extra + variance)
                )
        own[MISFIT] = max(own[MISFIT], 0.0)
