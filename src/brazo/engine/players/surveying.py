"""The player for policies that look at all arms now and then, and at one arm in between."""

from typing import Any

from brazo.compiler.annotations import outlined
from brazo.compiler.layout import Layout
from brazo.compiler.loop_hints import plain, wide
from brazo.engine.block import NEVER, Block
from brazo.engine.players.base import Leaderboard, now_of
from brazo.engine.run_view import run_of

PACE = 5  # a survey is due when a fifth more rounds have passed, or a fifth of those left


def next_survey(policy: Any, horizon: float, t: int) -> int:
    left = int(min(horizon - t, t)) if policy.sees_horizon else t
    return t + 1 + left // PACE if left >= 0 else NEVER


class SurveyPlayer(Leaderboard):
    layout = Layout(0)

    @outlined
    def survey(self, block: Block, t: int) -> int:
        self.flush(block)
        for lane in range(block.lanes):
            plain()
            if block.survey_at[lane] <= t:
                found = self.policy.survey(run_of(block, self, lane), now_of(block, lane, t))
                block.shared[lane] = float(found[0]), float(found[1]), float(found[2])
                block.survey_at[lane] = next_survey(self.policy, block.horizon[lane], t)
        for arm in range(block.arms):
            for lane in range(block.lanes):
                wide()
                block.held_score[lane] = self.digest_cell(block, lane, arm)
            for lane in range(block.lanes):
                plain()
                self.keep(block, lane, arm, block.held_score[lane])
        return self.after_refresh(block)

    def refresh(self, block: Block) -> int:
        """New scale estimates reach the scores at the next survey."""
        return 0

    def before_rank(self, block: Block, t: int) -> int:
        due = 0
        for lane in range(block.lanes):
            due += block.survey_at[lane] <= t
        return self.survey(block, t) if due else 0
