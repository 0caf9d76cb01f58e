"""Observed arms: the problem that they describe, and how far their means can be trusted."""

import copy
from dataclasses import dataclass

import numpy as np

from brazo.problems.empirical import Resampled
from brazo.problems.families import Bernoulli
from brazo.problems.problem import Problem
from brazo.rewards.resampling import Resampler, tilted

ESTABLISHED = 0.975  # between two arms, about a two-sided test at 5%
MOST_DRAWS, FEWEST_DRAWS, ALL_DRAWS = 10_000, 400, 4_000_000
PRIOR_OBSERVATIONS = 3


def draw_means(
    n: np.ndarray,
    means: np.ndarray,
    deviations: np.ndarray,
    binary: bool,
    draws: int,
    generator: np.random.Generator,
) -> np.ndarray:
    """From each arm's posterior: Beta for 0/1 rewards, and Student's t for others."""
    if binary:
        return generator.beta(1 + n * means, 1 + n * (1 - means), (draws, len(n)))
    # A few observations say little of an arm's variance, so it leans on that of all rewards.
    overall = (deviations.sum() + n @ (means - n @ means / n.sum()) ** 2) / n.sum()
    freedom = n - 1 + PRIOR_OBSERVATIONS
    scale = np.sqrt((deviations + PRIOR_OBSERVATIONS * overall) / freedom / n)
    return np.asarray(means + scale * generator.standard_t(freedom, (draws, len(n))))


def times_best(means: np.ndarray) -> np.ndarray:
    """In how many rows each arm is the best. Tied arms share a row."""
    top = means == means.max(axis=1, keepdims=True)
    return np.asarray((top / top.sum(axis=1, keepdims=True)).sum(axis=0))


@dataclass
class ObservedArms:
    problem: Problem  # with the observed means taken as true
    counts: np.ndarray

    def draw_means(self, draws: int, generator: np.random.Generator) -> np.ndarray:
        problem = self.problem
        arms = problem.rewards if isinstance(problem, Resampled) else []
        deviations = np.array([len(rewards) * rewards.var() for rewards in arms])
        return draw_means(
            self.counts, problem.means, deviations, problem.family.binary, draws, generator
        )

    def probability_best(self, generator: np.random.Generator, problems: int = 1) -> np.ndarray:
        """Each arm's posterior probability of being the best, from fewer draws in a large job."""
        draws = int(np.clip(ALL_DRAWS // (self.problem.arms * problems), FEWEST_DRAWS, MOST_DRAWS))
        probability, step = np.zeros(self.problem.arms), max(1, ALL_DRAWS // self.problem.arms)
        for done in range(0, draws, step):
            means = self.problem.family.sign * self.draw_means(min(step, draws - done), generator)
            probability += times_best(means)
        return probability / draws

    def redrawn(self, runs: int, generator: np.random.Generator) -> Problem:
        """The same arms, with means drawn from the posterior for each run."""
        means, problem = self.draw_means(runs, generator), self.problem
        if not isinstance(problem.source, Resampler):
            return Bernoulli(means, names=problem.names, minimize=problem.minimize)
        source = tilted(problem.source, problem.means)
        problem = copy.copy(problem)
        problem.source = source
        problem.means = means.clip(source.tilts[0, :, 1], source.tilts[0, :, 4])
        return problem
