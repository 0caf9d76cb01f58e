"""Runs a learning policy on a log, keeping the rows in which it agrees with what was played.

Li, Chu, Langford and Wang (2011). A row is kept with probability least / p, so that every arm's
rows arrive at one rate (Dudík, Erhan, Langford and Li, 2012).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from brazo.engine.block import Block
from brazo.engine.random.draws import OPENING, mix, salt, unit
from brazo.engine.worlds.base import World
from brazo.logs.log import Log
from brazo.policies.machinery.base import Policy
from brazo.problems.changing import Exact
from brazo.problems.problem import Problem
from brazo.rewards.bernoulli import BernoulliFamily
from brazo.rewards.unknown import UnknownFamily
from brazo.simulation.simulate import simulate

RUNS = 64
FEWEST_ROUNDS = 10


@dataclass
class ReplayWorld(World):
    """Regret is measured from 0, so it is the total reward with its sign turned."""

    played: np.ndarray
    rewards: np.ndarray
    kept: np.ndarray

    def advance(self, block: Block, t: int) -> None:
        for lane in range(block.lanes if t == 0 else 0):
            block.phase[lane], block.best[lane] = 0, 0.0

    def truths(self, block: Block) -> None:
        for lane in range(block.lanes):
            while True:
                step = block.phase[lane]
                row, block.phase[lane] = step % len(self.played), step + 1
                if self.played[row] == block.arm[lane]:  # noqa: SIM102
                    if unit(mix(block.key[lane] + salt(-step - 1, OPENING))) < self.kept[row]:
                        break
            block.truth[lane] = self.rewards[row]


class Replayed(Problem):
    def __init__(self, log: Log, chance: np.ndarray, minimize: bool) -> None:
        super().__init__(log.means, log.names, minimize)
        order = np.arange(len(chance)) if log.times is None else log.times.argsort(kind="stable")
        if not log.shuffled and log.times is None:
            order = np.random.default_rng(0).permutation(order)
        self.rows = log.arms[order], log.rewards[order], chance.min() / chance[order]
        self.family = (BernoulliFamily if log.binary else UnknownFamily)(minimize)
        self.source = Exact()

    def world(self, usual: Any, horizon: int) -> Any:
        return ReplayWorld(
            **vars(usual), played=self.rows[0], rewards=self.rows[1], kept=self.rows[2]
        )


def replay(
    log: Log, chance: np.ndarray, policy: Policy, minimize: bool, seed: int
) -> tuple[float, float, int]:
    """Mean reward per round, its standard error, and the rounds that the log can supply."""
    expected = len(chance) * chance.min()
    rounds = int(expected - 4 * math.sqrt(expected))  # so that a run almost never runs out of rows
    if rounds < FEWEST_ROUNDS:
        return math.nan, math.nan, 0
    problem = Replayed(log, chance, minimize)
    outcome = simulate(problem, {"": policy}, rounds, RUNS, seed)[""]
    value = -problem.family.sign * outcome.mean / rounds
    # Runs share one log, so their spread leaves out most of its sampling noise.
    noise = (
        outcome.pulls.mean(axis=0) @ (log.deviations / np.maximum(log.counts - 1, 1)) / rounds**2
    )
    return value, math.sqrt(RUNS * (outcome.stderr / rounds) ** 2 + noise), rounds
