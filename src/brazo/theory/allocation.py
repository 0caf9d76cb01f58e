"""How to share draws so as to find the best arm soonest (Garivier and Kaufmann, 2016).

These run both as plain Python and compiled. An arm's `scale` is the information in one pull.
"""

import math
from typing import Any

import numpy as np


def separation(
    family: Any, high: float, low: float, n_high: float, n_low: float
) -> tuple[float, float]:
    """Each arm's divergence to their common mean. Weighted by n, they sum to the log-likelihood
    ratio against the two being equal.
    """
    common = family.anchor(low + (high - low) * n_high / (n_high + n_low))
    return (
        max(family.divergence(family.anchor(high), common), 0.0),
        max(family.divergence(family.anchor(low), common), 0.0),
    )


def _share(
    family: Any, best: float, mean: float, best_scale: float, scale: float, level: float
) -> tuple[float, float]:
    """A rival's draws for each of the best arm's, and the ratio of their divergences there."""
    share, ratio = 0.0, 0.0
    for _ in range(60):  # Newton's method, which rises steadily on a concave function
        lead, lag = separation(family, best, mean, best_scale, share * scale)
        slope = max(lag * scale, 1e-300)
        step, ratio = (level - lead * best_scale) / slope - share, lead * best_scale / slope
        share = share + step
        if step <= 1e-7 * share:
            break
    return share, ratio


def optimal_shares(family: Any, means: np.ndarray, scales: np.ndarray, shares: np.ndarray) -> float:
    """Fill in `shares`, and return the characteristic time. One arm must be strictly the best."""
    best, low, high = means.argmax(), 0.0, math.inf
    top = family.anchor(means[best])
    for k in range(len(means)):
        shares[k] = k == best
        if k != best:
            high = min(high, scales[best] * family.divergence(top, family.anchor(means[k])))
    level = 0.0
    for _ in range(30):  # every rival gets the same evidence; this finds how much (their Theorem 5)
        level, balance = (low + high) / 2, 0.0
        for k in range(len(means)):
            if k == best:
                continue
            shares[k], ratio = _share(family, means[best], means[k], scales[best], scales[k], level)
            balance += ratio
        low, high = (level, high) if balance < 1 else (low, level)
    total = shares.sum()
    for k in range(len(means)):
        shares[k] /= total
    return float(total / level)
