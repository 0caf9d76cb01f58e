"""How much of a lead the missing rewards could take away."""

import numpy as np

from brazo.stats.statistics import Statistics
from brazo.stats.sums import ratio

REACH = 2.5  # standard deviations: how far the mean of the missing rewards may be from the others'
UNEQUAL = 3.0  # standard errors, past which two arms' shares of missing rewards differ


def missing_allowance(
    statistics: Statistics, leader: int, binary: bool, sign: float, ignored: bool
) -> np.ndarray:
    """For each rival, with the leader's missing rewards all bad and the rival's all good.

    For 0/1 rewards that is the worst case. Other rewards have none, so they get `REACH`, unless
    the leader is silent more often: then it may be timing out, and no lead is large enough.
    Missing rewards that are `ignored` cost nothing while two arms lose them equally often.
    """
    tally, missing = statistics.tally, statistics.missing
    decisions = tally.count + missing
    share = ratio(missing, decisions)
    pooled = ratio(missing + missing[leader], decisions + decisions[leader])
    error = np.sqrt(pooled * (1 - pooled) * (ratio(1, decisions) + ratio(1, decisions[leader])))
    excess = ratio(share[leader] - share, error)
    if binary:
        worse = tally.mean if sign > 0 else 1 - tally.mean
        allowance = share[leader] * worse[leader] + share * (1 - worse)
    else:
        shift = share * REACH * np.sqrt(tally.variance)
        allowance = np.where(excess > UNEQUAL, np.inf, shift[leader] + shift)
    return np.where(ignored & (abs(excess) <= UNEQUAL), 0.0, allowance)
