"""How far a sum may stray from its expectation, at any time, before chance stops explaining it.

Suppose that no step x is larger than 1 in size, and let y = b x for a bet 0 < b < 1. From the
series of the logarithm, ln(1 + y) >= y - y^2 / 2 + y^3 / 3 - k(b) x^4, where k(b) is the sum of
b^n / n from n = 4 on. The exponential of the right side is thus at most 1 + y, whose mean is at
most exp(b E x). So exp(b (S - E S) - b^2 S2 / 2 + b^3 S3 / 3 - k(b) S4) is a supermartingale,
where Sn sums x^n. So is a mixture over b, and by Ville's inequality that ever reaches 1 / risk
with probability at most risk.

Where only S2 is known, S3 >= -S2 and S4 <= S2 give the empirical Bernstein bound of Howard,
Ramdas, McAuliffe and Sekhon (2021).
"""

from typing import Any

import numpy as np

BETS = 0.92 * 1.4 ** -np.arange(36.0)
REST = -np.log1p(-BETS) - BETS - BETS**2 / 2 - BETS**3 / 3
# Any weights are valid. These are tightest after a few hundred conversions, where most tests are
# decided, and keep enough for tests of millions.
_WEIGHTS = 0.06 * (BETS / 0.05).clip(None, 1) ** 0.7 + np.exp(
    -((np.log(BETS / 0.19) / 0.55) ** 2) / 2
)
LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum())
MANY_STEPS = 50


def radius(squares: Any, scale: Any, risk: Any, cubes: Any = None, fourths: Any = None) -> Any:
    """How far above its expectation the sum may be. `scale` is the largest step's size."""
    squares = np.asarray(squares / scale**2)
    cubes, fourths = (
        (-squares, squares) if cubes is None else (cubes / scale**3, fourths / scale**4)
    )
    costs = np.stack(np.broadcast_arrays(squares, cubes, fourths), axis=-1)
    start = LOG_WEIGHTS + np.log(risk)[..., None] - costs @ [BETS**2 / 2, -(BETS**3) / 3, REST]
    total = (-start / BETS).min(axis=-1)
    for _ in range(3):  # Newton's method, from above, so that each step is still a valid bound
        wealth = np.exp((start + BETS * total[..., None]).clip(-50))
        total = total - np.log(wealth.sum(axis=-1)) * wealth.sum(axis=-1) / (wealth @ BETS)
    return total * scale


def unbounded(squares: Any, pooled: Any, step: Any, nonzero: Any) -> tuple[Any, Any]:
    """The squares and the step's size to use for rewards with no largest value.

    One huge reward makes `step` huge, yet it cannot cause a false lead, since it is in the squares
    too. The danger is an arm that has had no huge reward yet. So the squares are at least those
    `pooled` over both arms, and in return they count as many steps once many rewards have come.
    """
    squares, steps = np.maximum(squares, pooled), np.clip(nonzero / 10, 1e-9, MANY_STEPS)
    return squares, np.minimum(step, np.sqrt(squares / steps))
