"""Bayesian regression of each arm's reward on the request's features, in a run's memory."""

import math
from typing import Any, ClassVar

import numpy as np

from brazo.compiler.annotations import Compiled, outlined
from brazo.compiler.layout import Layout
from brazo.compiler.loop_hints import narrow, plain
from brazo.context import pooling, scaling
from brazo.context.factors import forecast, observe, set_prior, triangle

# Rewards are taken about `origin`, and `misfit` sums their standardised squared errors. Priors have
# been set for `ready_arms` arms and `ready_size` features. Where rewards are not 0 or 1, an arm's
# prior is centred on `centre`, their mean so far.
HEADER = ("ridge", "rounds", "origin", "misfit", "review_at", "ready_arms", "ready_size", "centre")
INTERCEPT_VARIANCE = 4.0
NOISE_ROUNDS = 20  # what the first guess of the noise is worth
FIRST_REVIEW, REVIEW_GROWTH, WORTH_CHANGING = 16, 1.3, 1.2
LEAST_RIDGE, MOST_RIDGE = 0.05, 1e6


def size_for(features: int) -> int:
    """With the intercept, in whole SIMD vectors."""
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
        self.layout: dict[str, Any] = {
            "request": size + 8,
            **dict.fromkeys(HEADER, ()),
            "scales": (scaling.ROWS, size),
            "x": size,  # the request on the common scale
            "sums": 2 * size,
            "beliefs": (arms, 2 * size + triangle(size)),
            "means": arms,
            "sds": arms,
            "scratch": pooling.words(self.traits.shape[1]),
        }
        self.layout["padding"] = -Layout(self.layout).size % 8  # to whole cache lines

    def parts(self, memory: np.ndarray) -> dict[str, np.ndarray]:
        """Views of all that has been learned. A smaller model's parts are their corners."""
        layout = Layout(self.layout)
        named, header = layout.views(memory), memory[layout.starts[HEADER[0]] :][: len(HEADER)]
        weights, diagonal, tiles = np.hsplit(named["beliefs"], [self.size, 2 * self.size])
        return {
            "header": header[None],
            "scales": named["scales"],
            "weights": weights,
            "diagonal": diagonal,
            "triangle": tiles,
        }

    def untried(self, memory: Any, arm: int) -> bool:
        return bool(memory.beliefs[arm][self.size] == INTERCEPT_VARIANCE)

    def prepare(self, memory: Any) -> None:
        if memory.ready_arms == self.arms and memory.ready_size == self.size:
            return
        memory.ridge = memory.ridge if memory.ridge else self.first_ridge
        for arm in range(self.arms):
            for j in range(int(memory.ready_size) if arm < memory.ready_arms else 0, self.size):
                plain()
                variance = 1 / memory.ridge if j else INTERCEPT_VARIANCE
                set_prior(memory.beliefs[arm], self.size, j, variance)
        memory.ready_arms, memory.ready_size = self.arms, self.size

    def noise(self, memory: Any) -> float:
        """The standard deviation that the prior and the posterior are in units of."""
        if self.logistic:
            return 1.0
        if self.binary:  # it starts from the most that 0/1 rewards can have
            learned = (memory.misfit + NOISE_ROUNDS / 4) / (memory.rounds + NOISE_ROUNDS)
            return math.sqrt(min(learned, 0.25))
        return math.sqrt(memory.misfit / max(memory.rounds - 1, 1.0))

    def origin(self, memory: Any) -> float:
        if self.binary:
            return 0.0 if self.logistic else 0.5
        return float(memory.origin)

    @outlined
    def predict(self, memory: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each arm's posterior mean, less the origin, and standard deviation for this request."""
        self.prepare(memory)
        scaling.scale(memory.request, memory.scales, memory.x)
        means, sds = memory.means, memory.sds
        for arm in range(self.arms):
            means[arm], sds[arm] = forecast(memory.beliefs[arm], self.size, memory.x, memory.sums)
            if not self.binary and self.untried(memory, arm):
                means[arm] = memory.centre
        if self.traits.shape[1]:
            self.pool(memory)
        noise = self.noise(memory)
        for arm in range(self.arms):
            narrow()
            sds[arm] = noise * math.sqrt(sds[arm])
        return means, sds

    @outlined
    def pool(self, memory: Any) -> None:
        prior = INTERCEPT_VARIANCE
        for j in range(1, self.size):
            prior += memory.x[j] ** 2 / memory.ridge
        pooling.pool(self.traits, memory.centre, prior, memory.means, memory.sds, memory.scratch)

    @outlined
    def learn(self, memory: Any, arm: int, reward: float) -> None:
        self.prepare(memory)
        memory.origin = memory.origin if memory.rounds else reward
        memory.rounds += 1
        if not self.binary:
            if self.untried(memory, arm):
                memory.beliefs[arm][0] = memory.centre
            memory.centre += (reward - memory.origin - memory.centre) / memory.rounds
        scaling.learn_scale(memory.request, memory.scales)
        scaling.scale(memory.request, memory.scales, memory.x)
        mean, variance = forecast(memory.beliefs[arm], self.size, memory.x, memory.sums)
        if self.logistic:
            softening = 1 / math.sqrt(1 + math.pi / 8 * variance)
            probability = 1 / (1 + math.exp(-softening * mean))
            noise = 1 / max(softening**2 * probability * (1 - probability), 1e-100) - variance
            gain = softening * (reward - probability)
        else:
            error = reward - self.origin(memory) - mean
            noise, gain = 1.0, error / (1 + variance)
            memory.misfit += error * gain
        observe(memory.beliefs[arm], self.size, memory.sums, noise, gain)
        if self.adapts and memory.rounds >= max(memory.review_at, FIRST_REVIEW):
            memory.review_at = memory.rounds * REVIEW_GROWTH
            self.review(memory)

    @outlined
    def weight(self, memory: Any, arm: int, feature: int) -> tuple[float, float]:
        """One weight's mean and variance."""
        for j in range(self.size):
            memory.x[j] = j == feature
        return forecast(memory.beliefs[arm], self.size, memory.x, memory.sums)

    @outlined
    def fade(self, memory: Any, kept: float) -> None:
        """Every reward so far keeps that share of its weight. The prior keeps all of its own."""
        self.prepare(memory)
        for arm in range(self.arms):
            belief, size = memory.beliefs[arm], 0 if self.untried(memory, arm) else self.size
            for j in range(size):
                belief[size + j] /= kept
            for j in range(size):
                # What has faded of the prior comes back as an observation of each weight.
                mean, variance = self.weight(memory, arm, j)
                noise = (1 / memory.ridge if j else INTERCEPT_VARIANCE) / (1 - kept)
                gain = ((0.0 if j else memory.centre) - mean) / (noise + variance)
                observe(belief, self.size, memory.sums, noise, gain)

    @outlined
    def review(self, memory: Any) -> None:
        """Set the ridge to (weights that the data determine) / (sum of squared weights)."""
        noise = self.noise(memory)
        determined, squares = 1.0, 1 / memory.ridge
        for arm in range(self.arms if noise else 0):
            for j in range(1, self.size):
                mean, variance = self.weight(memory, arm, j)
                determined += 1 - memory.ridge * variance
                squares += (mean / noise) ** 2
        ridge = min(max(determined / squares, LEAST_RIDGE), MOST_RIDGE)
        if 1 / WORTH_CHANGING < ridge / memory.ridge < WORTH_CHANGING:
            return
        # A change of prior is an observation that each weight is 0; a negative one takes back.
        extra, memory.ridge = 1 / (ridge - memory.ridge), ridge
        for arm in range(self.arms):
            for j in range(1, self.size):
                mean, variance = self.weight(memory, arm, j)
                memory.misfit += mean * mean / (extra + variance)
                observe(
                    memory.beliefs[arm], self.size, memory.sums, extra, -mean / (extra + variance)
                )
        memory.misfit = max(memory.misfit, 0.0)
