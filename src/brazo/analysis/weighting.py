"""What every importance-weighted estimate needs."""

import math
from typing import Any

import numpy as np
from scipy import special


class NoOverlap(Exception):
    """The target does something that the log never did."""


def self_normalised(weights: np.ndarray, rewards: np.ndarray) -> float:
    if not weights.any():
        raise NoOverlap("the target never agrees with the log")
    return float((weights * rewards).sum() / weights.sum())


def interval(scores: np.ndarray, alpha: float, surprises: Any) -> tuple[float, float, float]:
    """`surprises` is how far down and up one unexpected reward would move a score.

    As in Wilson's interval, each end allows for such rewards even if the log has shown none.
    """
    rows, mean = len(scores), float(scores.mean())
    error = scores.std(ddof=1) / math.sqrt(rows) if rows > 1 else math.inf
    z = float(-special.stdtrit(max(rows - 1, 1), alpha / 2))
    down, up = (z * (z * s / (2 * rows) + math.hypot(error, z * s / (2 * rows))) for s in surprises)
    return mean, float(mean - down), float(mean + up)


def typical_weight(weights: np.ndarray) -> float:
    return float(weights @ weights / weights.sum())


def reward_range(rewards: np.ndarray) -> tuple[float, float]:
    binary = ((rewards == 0) | (rewards == 1)).all()
    return (0.0, 1.0) if binary else (float(rewards.min()), float(rewards.max()))
