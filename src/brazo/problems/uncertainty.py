"""Observed arms: the problem that they describe, and how far their means can be trusted."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from brazo.problems.empirical import Resampled
from brazo.problems.families import Bernoulli, Gaussian
from brazo.problems.problem import Problem
from brazo.rewards.resampling import Resampler, tilted
from brazo.stats.sums import Tally

ESTABLISHED = 0.975  # between two arms, about a two-sided test at 5%
MOST_DRAWS, FEWEST_DRAWS, ALL_DRAWS = 10_000, 400, 4_000_000
PRIOR_OBSERVATIONS, ENOUGH_EVENTS = 3, 10
MOST_INTEGRATED, MOST_NODES = 50, 400
NODES = np.sinh(np.linspace(-3, 3, 101))  # standard deviations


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
        return generator.beta(*_beta(n, n * means), (draws, len(n)))
    freedom, scale = _student(n, means, deviations)
    return np.asarray(means + scale * generator.standard_t(freedom, (draws, len(n))))


def _beta(n: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The prior is flat, except that an arm with few trials leans on the rate of all arms. A flat
    one would put 0 of 12 at 7%, where the others pay 3%.
    """
    rate = (totals.sum() + 1) / (n.sum() + 2)
    rarer = min(rate, 1 - rate)
    extra = (1 / rarer - 2) * (1 - n * rarer / ENOUGH_EVENTS).clip(0)
    return 1 + totals + extra * (rate > 0.5), 1 + n - totals + extra * (rate < 0.5)


def _student(n: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> tuple[Any, Any]:
    """A few observations say little of an arm's variance, so it leans on that of all rewards."""
    overall = (deviations.sum() + n @ (means - n @ means / n.sum()) ** 2) / n.sum()
    freedom = n - 1 + PRIOR_OBSERVATIONS
    return freedom, np.sqrt((deviations + PRIOR_OBSERVATIONS * overall) / freedom / n)


def chances_and_losses(
    tally: Tally, binary: bool, sign: float, shift: np.ndarray, widening: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each arm's posterior chance of being best, and its expected distance from the best.

    The posteriors are moved by `shift`, and made `widening` times as wide.
    """
    n, means = tally.count, tally.mean
    if binary:
        wins, losses = _beta(n, tally.total)
        known = wins + losses
        centre, scale = wins / known, np.sqrt(wins * losses / (known + 1)) / known
    else:
        centre, (freedom, scale) = means, _student(n, means, tally.deviations)
    place = sign * (centre + shift)
    place, spread = place - place.max(), widening * scale
    if len(n) > MOST_INTEGRATED or not spread.all():
        draws, generator = (
            int(np.clip(ALL_DRAWS // 4 // len(n), 200, MOST_DRAWS)),
            np.random.default_rng(seed),
        )
        drawn = draw_means(n, means, tally.deviations, binary, draws, generator)
        drawn = place + sign * widening * (drawn - centre)
        return times_best(drawn) / draws, (drawn.max(axis=1, keepdims=True) - drawn).mean(axis=0)
    grid = np.unique(place[:, None] + spread[:, None] * NODES)
    grid = grid[grid >= (place + spread * NODES[0]).max()]
    grid = grid[:: 1 + len(grid) // MOST_NODES]
    z = sign * (grid[:, None] - place) / spread
    below = (
        special.betainc(wins, losses, (centre + scale * z).clip(0, 1))
        if binary
        else special.stdtr(freedom, z)
    )
    below = (below if sign > 0 else 1 - below).clip(1e-300)
    middle = (below[1:] + below[:-1]) / 2
    others = np.exp(np.log(middle).sum(axis=1, keepdims=True) - np.log(middle))
    chances = (np.diff(below, axis=0) * others).sum(axis=0)
    # The first form keeps the digits of a small loss, but needs all of the arm on the grid.
    direct = np.diff(grid) @ (middle * (1 - others))
    best = grid[0] + np.diff(grid) @ (1 - middle[:, 0] * others[:, 0])
    return chances / chances.sum(), np.where(below[0] < 1e-4, direct, (best - place).clip(0))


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
        if isinstance(problem, Gaussian):
            deviations = self.counts * problem.sigma**2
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
        if isinstance(problem, Gaussian):
            return Gaussian(means, problem.sigma, names=problem.names, minimize=problem.minimize)
        if not isinstance(problem.source, Resampler):
            return Bernoulli(means, names=problem.names, minimize=problem.minimize)
        source = tilted(problem.source, problem.means)
        problem = copy.copy(problem)
        problem.source = source
        problem.means = means.clip(source.tilts[0, :, 1], source.tilts[0, :, 4])
        return problem
