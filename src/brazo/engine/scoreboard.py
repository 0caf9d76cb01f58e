"""Writes results down as runs reach their checkpoints."""

from dataclasses import dataclass

import numpy as np

from brazo.compiler.annotations import Compiled, outlined
from brazo.compiler.loop_hints import plain
from brazo.engine.block import NEVER, Block


@dataclass
class Scoreboard(Compiled):
    """Where one policy's results go. Threads write to different runs."""

    regret: np.ndarray  # (problems, runs)
    best_pulls: np.ndarray  # (problems, runs)
    pulls: np.ndarray  # (problems, runs, arms)
    curves: np.ndarray  # (2, problems, curve_rounds, kept runs): regret, then pulls of a best arm
    lost: np.ndarray  # like pulls, but with no arms unless means change: regret by arm
    verdicts: np.ndarray  # (problems, runs): the arm that a run stopped on, or -1
    pulls_so_far: np.ndarray  # (curve_rounds, the first few runs, arms), for a lone problem

    @outlined
    def record(self, block: Block, curve_rounds: np.ndarray, first_run: int, t: int) -> int:
        """Write down the lanes that are due after t rounds; return when the next one is."""
        curve_point, last_run = block.curve_point[0], first_run + block.lanes
        for lane in range(min(block.lanes, self.pulls_so_far.shape[1] - first_run)):
            for arm in range(block.arms if block.due[lane] == t else 0):
                plain()
                cell = arm * block.lanes + lane
                pulls = block.pulls[cell] + block.pending[cell]
                self.pulls_so_far[block.curve_point[lane], first_run + lane, arm] = pulls
        together = len(curve_rounds) == 1 and last_run <= self.curves.shape[3]
        if (
            together
            and curve_point + 1 < curve_rounds.shape[1]
            and curve_rounds[0, curve_point + 1] > t
        ):
            regret, best_pulls = self.curves[0, 0, curve_point], self.curves[1, 0, curve_point]
            for lane in range(block.lanes):  # the usual case: all lanes are due together
                regret[np.uint64(first_run + lane)] = block.regret[lane]
                best_pulls[np.uint64(first_run + lane)] = block.best_pulls[lane]
                block.curve_point[lane], block.due[lane] = (
                    curve_point + 1,
                    curve_rounds[0, curve_point + 1],
                )
            return int(curve_rounds[0, curve_point + 1])
        soonest = NEVER
        for lane in range(block.lanes):
            plain()
            problem = block.problem[lane]
            run = first_run + lane - problem * self.regret.shape[1]
            if block.verdict[lane] >= 0 and block.due[lane] != NEVER:
                block.curve_point[lane], block.due[lane] = curve_rounds.shape[1] - 1, t
            while block.due[lane] == t:
                curve_point = block.curve_point[lane]
                if run < self.curves.shape[3]:
                    self.curves[0, problem, curve_point, run] = block.regret[lane]
                    self.curves[1, problem, curve_point, run] = block.best_pulls[lane]
                if curve_point + 1 < curve_rounds.shape[1]:
                    block.curve_point[lane], block.due[lane] = (
                        curve_point + 1,
                        curve_rounds[problem, curve_point + 1],
                    )
                    continue
                block.due[lane] = NEVER
                self.regret[problem, run] = block.regret[lane]
                self.verdicts[problem, run] = block.verdict[lane]
                self.best_pulls[problem, run] = block.best_pulls[lane]
                for arm in range(block.arms):
                    plain()
                    cell = arm * block.lanes + lane
                    self.pulls[problem, run, arm] = block.pulls[cell] + block.pending[cell]
                    if self.lost.shape[2]:
                        self.lost[problem, run, arm] = block.lost[cell]
            soonest = min(soonest, block.due[lane])
        return soonest
