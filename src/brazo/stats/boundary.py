"""How far a martingale may stray, at any time, before chance stops being an explanation.

If its steps never fall below -scale, and V is the sum of their squares, then for 0 < b < 1
exp(b S / scale - psi(b) V / scale^2) is a supermartingale, with psi(b) = -ln(1 - b) - b (Howard,
Ramdas, McAuliffe and Sekhon, 2021, Theorem 4). So is a mixture over b, and by Ville's inequality
it ever reaches 1 / risk with probability at most risk.
"""

import math
from typing import Any

import numpy as np

BETS = 0.7 * 1.4 ** -np.arange(40.0)
PSI = -np.log1p(-BETS) - BETS
# Any weights are valid. These are half-normal, with extra around b = 0.17, which is tightest after
# a few hundred conversions: where most tests are decided.
_WEIGHTS = BETS * np.exp(-((BETS / 0.3) ** 2) / 2)
_WEIGHTS *= 0.1 + np.exp(-((np.log(BETS / 0.17) / 0.3) ** 2) / 2)
LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum())


def crosses(total: float, squares: float, scale: float, risk: float) -> bool:
    """Whether S = `total` is above the boundary. Runs compiled, too."""
    total, squares, needed = total / scale, squares / scale**2, -math.log(risk)
    if not (total > 0 and total * total > 2 * squares * needed):  # too low for any one bet
        return False
    wealth = 0.0
    for k in range(len(BETS)):
        wealth += math.exp(min(LOG_WEIGHTS[k] + BETS[k] * total - PSI[k] * squares - needed, 1.0))
    return wealth >= 1


def radius(squares: Any, scale: Any, risk: float) -> Any:
    """The boundary itself, for arrays."""
    start = LOG_WEIGHTS + math.log(risk) - PSI * np.asarray(squares / scale**2)[..., None]
    total = (-start / BETS).min(axis=-1)
    for _ in range(5):  # Newton's method, from above
        wealth = np.exp(start + BETS * total[..., None])
        total = total - np.log(wealth.sum(axis=-1)) * wealth.sum(axis=-1) / (wealth @ BETS)
    return total * scale


def one_sided_risk(alpha: float, arms: int) -> float:
    """Both ends of K - 1 intervals share alpha. It also covers K arms' claims to be the best."""
    return alpha / (2 * max(arms - 1, 1))
