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
    curves: np.ndarray  # (2, problems, marks, kept runs): regret, then pulls of a best arm
    lost: np.ndarray  # like pulls, but with no arms unless means change: regret by arm
    verdicts: np.ndarray  # (problems, runs): the arm that a run stopped on, or -1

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
            if block.verdict[lane] >= 0 and block.due[lane] != NEVER:
                block.mark[lane], block.due[lane] = marks.shape[1] - 1, t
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
