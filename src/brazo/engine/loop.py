"""The compiled simulation: blocks of runs, round after round."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from brazo.engine.block import MAX_LANES, Block, open_block
from brazo.engine.compilation import Kernel
from brazo.engine.loop_hints import plain, wide
from brazo.engine.marks import Compiled, outlined
from brazo.engine.players import CHOOSE, FLUSH, LEARN, REFRESH
from brazo.engine.primitives import peek, poke, slot
from brazo.engine.random import OPENING, REWARD, STEP, mix, new_random, pick, salt
from brazo.engine.tallies import NO_TALLY, survey

NEVER = 2**62
SURVEY_GROWTH = 16  # scale is learned anew each time the data have grown by a sixteenth


@dataclass
class World(Compiled):
    """Problems with one family and number of arms. Longest first; runs count through them."""

    source: Any
    sign: float
    offset: float  # a policy is paid offset + sign * reward
    runs: int  # of each problem
    means: np.ndarray  # a row per problem, or per run
    first_row: np.ndarray  # by problem, as are the rest
    row_step: np.ndarray  # 1 where each run has its own row, else 0
    keys: np.ndarray
    marks: np.ndarray  # the rounds at which curves are kept; the last is the horizon

    @outlined
    def seat(self, block: Block, first_run: int, kept_runs: int) -> int:
        """Start a run in each lane; return the longest horizon."""
        lanes, longest = block.lanes, 0
        for lane in range(lanes):
            plain()
            problem, run = (first_run + lane) // self.runs, (first_run + lane) % self.runs
            key = mix(self.keys[problem] + np.uint64(run) * STEP)
            last = self.marks.shape[1] - 1
            mark = 0 if run < kept_runs else last
            block.key[lane], block.problem[lane] = key, problem
            block.mark[lane], block.due[lane] = mark, self.marks[problem, mark]
            block.horizon[lane] = self.marks[problem, last]
            longest = max(longest, self.marks[problem, last])
            row, best = self.first_row[problem] + run * self.row_step[problem], 0
            for arm in range(block.arms):
                plain()
                cell = arm * lanes + lane
                block.mean[cell] = self.means[row, arm]
                block.pulls[cell] = block.total[cell] = block.squares[cell] = 0.0
                if self.sign * self.means[row, arm] > self.sign * self.means[row, best]:
                    best = arm
                other = pick(key + salt(arm, OPENING), arm + 1) * lanes + lane  # Fisher-Yates
                block.order[cell] = block.order[other]
                block.order[other] = arm
            block.best[lane], block.best_arm[lane] = self.means[row, best], best
            block.regret[lane] = block.best_pulls[lane] = block.leader[lane] = 0
            block.last_arm[lane], block.last_tally[lane] = 0, NO_TALLY
        return longest

    @outlined
    def pay(self, block: Block, t: int) -> None:
        for lane in range(block.lanes):
            block.truth[lane] = block.mean[block.arm[lane] * block.lanes + lane]
        start = salt(t, REWARD)
        for lane in range(block.lanes):
            wide()
            rng = new_random((slot(block.key[lane] + start), slot(np.uint64(0)), True))
            mean = block.truth[lane]
            reward = self.source.draw(mean, rng, block.problem[lane], block.arm[lane])
            block.reward[lane] = self.offset + self.sign * reward
            block.regret[lane] += abs(block.best[lane] - mean)
            block.best_pulls[lane] += 1.0 if mean == block.best[lane] else 0.0


@dataclass
class Scoreboard(Compiled):
    """Where one policy's results go. Threads write to different runs."""

    regret: np.ndarray  # (problems, runs)
    best_pulls: np.ndarray  # (problems, runs)
    pulls: np.ndarray  # (problems, runs, arms)
    curves: np.ndarray  # (2, problems, marks, kept runs): regret, then pulls of a best arm

    @outlined
    def record(self, block: Block, marks: np.ndarray, first_run: int, t: int) -> int:
        """Write down the lanes that are due after t rounds; return when the next one is."""
        mark, last_run = block.mark[0], first_run + block.lanes
        together = len(marks) == 1 and last_run <= self.curves.shape[3]
        if together and mark + 1 < marks.shape[1] and marks[0, mark + 1] > t:
            regret, best_pulls = self.curves[0, 0, mark], self.curves[1, 0, mark]
            for lane in range(block.lanes):  # the usual case: all lanes are due together
                regret[np.uint64(first_run + lane)] = block.regret[lane]
                best_pulls[np.uint64(first_run + lane)] = block.best_pulls[lane]
                block.mark[lane], block.due[lane] = mark + 1, marks[0, mark + 1]
            return int(marks[0, mark + 1])
        soonest = NEVER
        for lane in range(block.lanes):
            plain()
            problem = block.problem[lane]
            run = first_run + lane - problem * self.regret.shape[1]
            while block.due[lane] == t:
                mark = block.mark[lane]
                if run < self.curves.shape[3]:
                    self.curves[0, problem, mark, run] = block.regret[lane]
                    self.curves[1, problem, mark, run] = block.best_pulls[lane]
                if mark + 1 < marks.shape[1]:
                    block.mark[lane], block.due[lane] = mark + 1, marks[problem, mark + 1]
                    continue
                block.due[lane] = NEVER
                self.regret[problem, run] = block.regret[lane]
                self.best_pulls[problem, run] = block.best_pulls[lane]
                for arm in range(block.arms):
                    plain()
                    self.pulls[problem, run, arm] = block.pulls[arm * block.lanes + lane]
            soonest = min(soonest, block.due[lane])
        return soonest


@outlined
def survey_lanes(block: Block) -> None:
    for lane in range(block.lanes):
        block.peers[lane] = survey(block, lane)


@dataclass
class Simulation(Compiled):
    world: World
    player: Kernel
    scoreboard: Scoreboard
    opening: int  # rounds in which the engine tries each arm for the policy
    surveys: int

    def main(self, address: int, row: int, first: int, last: int, width: int, shared: int) -> int:
        """Play `range(first, last)`, a block at a time.

        At `shared` are two words: the address of a flag that asks to stop, and a count of the
        rounds played, which this writes.
        """
        world, scoreboard, arms = self.world, self.scoreboard, self.world.means.shape[1]
        stop, played = peek(shared), 0
        for first_run in range(first, last, width):
            place = address, row, min(width, last - first_run, MAX_LANES), arms
            block = open_block(*place)
            horizon = world.seat(block, first_run, scoreboard.curves.shape[3])
            refresh_at, record_at = self.opening, 1
            for t in range(horizon):
                fault = 0
                if t == refresh_at:
                    self.player.call((FLUSH, t, *place))
                    if self.surveys:
                        survey_lanes(block)
                        refresh_at += 1 + t // SURVEY_GROWTH
                    fault = self.player.call((REFRESH, t, *place))
                if t < self.opening:
                    for lane in range(block.lanes):
                        plain()
                        block.arm[lane] = block.order[t * block.lanes + lane]
                elif not fault:
                    fault = self.player.call((CHOOSE, t, *place))
                if fault or peek(stop):
                    return fault
                world.pay(block, t)
                fault = self.player.call((LEARN, t, *place))
                if fault and t >= self.opening:
                    return fault
                if t + 1 == record_at:
                    if t + 1 >= block.horizon[block.lanes - 1]:  # the last lane ends first
                        self.player.call((FLUSH, t, *place))
                    record_at = scoreboard.record(block, world.marks, first_run, t + 1)
                played = poke(shared + 8, played + block.lanes)
        return 0
