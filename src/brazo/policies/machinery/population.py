"""Empirical Bayes: a prior for each arm, learned from all of them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from brazo.engine import Run
    from brazo.rewards.family import Family

FEWEST_ARMS = 4


def population_prior(family: Family, run: Run) -> tuple[float, float]:
    """The centre of the arms' true means, and how many pulls that knowledge is worth.

    It takes two scoring steps towards the maximum likelihood of a normal random-effects model.
    The spread is raised by its standard error, since too narrow a prior stops exploration.
    """
    tried = centre = squares = 0.0
    for k in range(run.arms if run.arms >= FEWEST_ARMS else 0):
        arm = run.arm(k)
        if arm.pulls > 0:
            tried += 1
            step = arm.mean - centre
            centre += step / tried
            squares += step * (arm.mean - centre)
    if tried < FEWEST_ARMS:
        return 0.0, 0.0
    spread, noise = squares / (tried - 1), 0.0
    for _ in range(2):
        unit = family.variance_at(centre)[0]
        total = shift = excess = sharpness = noise = 0.0
        for k in range(run.arms):
            arm = run.arm(k)
            if arm.pulls > 0:
                error = unit / family.information(arm)
                weight, away = 1 / (spread + error), arm.mean - centre
                total, shift = total + weight, shift + weight * away
                excess += weight * weight * (away * away * (tried / (tried - 1)) - error)
                sharpness += weight * weight
                noise += error * arm.pulls
        centre += shift / total
        spread = max(excess / sharpness, 0.0) + math.sqrt(2 / sharpness)
    strength = noise / (tried * spread) - family.binary
    return (centre, strength) if 0 < strength < math.inf else (0.0, 0.0)
