"""The player for a score that depends on the horizon, but not on the round, as MOSS's does."""

from typing import Any

from brazo.engine.players.base import Leaderboard, real
from brazo.engine.views import Arm, Now


class SteadyPlayer(Leaderboard):
    """For runs that all have one known horizon. It chooses as a scan would."""

    def __init__(self, policy: Any, arms: int, horizon: float) -> None:
        super().__init__(policy)
        self.moment = policy.tick(Now(1, arms, float(horizon)))

    def digest(self, arm: Arm) -> float:
        return real(self.policy.score(self.policy.summarise(arm), self.moment))
