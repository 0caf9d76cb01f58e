"""How much of a lead the missing rewards could take away."""

from typing import Any

import numpy as np

from brazo.stats.statistics import Statistics, of_arm
from brazo.stats.sums import ratio

REACH = 2.5  # standard deviations: how far the mean of the missing rewards may be from the others'
FAR = 20.0  # the same for those that only the leader lacks, if that is more than so many leads
UNEQUAL = 3.0  # standard errors, past which two arms' shares of missing rewards differ
SUSPECT = 0.04  # an excess that counts as real even while the data are too few to show that


def missing_allowance(
    statistics: Statistics, leader: Any, lead: np.ndarray, binary: bool, sign: float, ignored: bool
) -> np.ndarray:
    """For each rival, with the leader's missing rewards all bad and the rival's all good.

    For 0/1 rewards that is the worst case. Other rewards have none, so they get `REACH`; but a
    leader that is silent more often may be timing out, so its excess gets `FAR`. Missing rewards
    that are `ignored` cost nothing while two arms lose them equally often.
    """
    tally, (ours, theirs, size) = statistics.tally, statistics.silence(leader)
    pooled, excess = (ours + theirs) / 2, ours - theirs
    unequal = abs(excess) > UNEQUAL * np.sqrt(ratio(pooled * (1 - pooled), size))
    if binary:
        worse = tally.mean if sign > 0 else 1 - tally.mean
        allowance = ours * of_arm(worse, leader) + theirs * (1 - worse)
    else:
        spread = np.sqrt(tally.variance)
        own = of_arm(spread, leader)
        far = FAR * np.maximum(np.maximum(spread, own), abs(lead))
        beyond = (unequal | (excess > SUSPECT)) * excess.clip(0)
        allowance = REACH * (ours * own + theirs * spread) + beyond * far
    return np.where(ignored & ~unequal, 0.0, allowance)
