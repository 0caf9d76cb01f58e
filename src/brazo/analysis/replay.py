"""Runs a learning policy on a log, keeping the rows in which it agrees with what was played.

Li, Chu, Langford and Wang (2011). A row is kept with probability least / p, so that every arm's
rows arrive at one rate (Dudík, Erhan, Langford and Li, 2012).
"""

import math
from typing import Any

import numpy as np

from brazo.engine import ReplayWorld
from brazo.logs.log import Log
from brazo.policies.machinery.base import Policy
from brazo.problems.changing import Exact
from brazo.problems.problem import Problem
from brazo.rewards.bernoulli import BernoulliFamily
from brazo.rewards.unknown import UnknownFamily
from brazo.simulation.simulate import simulate

RUNS = 64
FEWEST_ROUNDS = 10


class Replayed(Problem):
    def __init__(self, log: Log, probability: np.ndarray, minimize: bool) -> None:
        super().__init__(log.means, log.names, minimize)
        order = (
            np.arange(len(probability)) if log.times is None else log.times.argsort(kind="stable")
        )
        if not log.shuffled and log.times is None:
            order = np.random.default_rng(0).permutation(order)
        self.rows = log.arms[order], log.rewards[order], probability.min() / probability[order]
        self.family = (BernoulliFamily if log.binary else UnknownFamily)(minimize)
        self.source = Exact()

    def world(self, usual: Any, horizon: int) -> Any:
        return ReplayWorld(
            **vars(usual), played=self.rows[0], rewards=self.rows[1], kept=self.rows[2]
        )


def replay(
    log: Log, probability: np.ndarray, policy: Policy, minimize: bool, seed: int
) -> tuple[float, float, int]:
    """Mean reward per round, its standard error, and the rounds that the log can supply."""
    expected = len(probability) * probability.min()
    rounds = int(expected - 4 * math.sqrt(expected))  # so that a run almost never runs out of rows
    if rounds < FEWEST_ROUNDS:
        return math.nan, math.nan, 0
    problem = Replayed(log, probability, minimize)
    outcome = simulate(problem, {"": policy}, rounds, RUNS, seed)[""]
    value = -problem.family.sign * outcome.mean / rounds
    # Runs share one log, so their spread leaves out most of its sampling noise.
    noise = (
        outcome.pulls.mean(axis=0) @ (log.deviations / np.maximum(log.counts - 1, 1)) / rounds**2
    )
    return value, math.sqrt(RUNS * (outcome.stderr / rounds) ** 2 + noise), rounds
