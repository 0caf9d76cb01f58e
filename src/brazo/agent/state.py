"""What an agent must remember besides its policy's tallies and memory."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class AgentState:
    rounds: int = 0  # choices made, and never fewer than the rewards seen
    seen: int = 0
    retired: set[int] = field(default_factory=set)
    unanswered: int = 0  # choices with context that await a reward
    last_context: Any = None  # what the latest choice was for
    overlapped: bool = False  # whether another choice was waiting then
    # For EXP3 and its like: by arm, the probabilities of the choices that await their rewards.
    waiting: list[deque[float]] = field(default_factory=list)

    def count_rewards(self, count: int) -> None:
        self.seen += count
        self.rounds = max(self.rounds, self.seen)
