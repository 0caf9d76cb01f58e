"""Gittins indices: the sure reward that is worth just as much as a Bernoulli arm."""

import functools
import math

import numpy as np

from brazo._base.checks import LARGEST, number, whole
from brazo._base.errors import InputError

MOST_STEPS = 20_000
SURE_REWARDS = 1024


def _depth(discount: float, accuracy: float) -> int:
    """Looking further ahead changes an index by less than about `accuracy`."""
    return 1 if discount == 0 else math.ceil(math.log(accuracy) / math.log(discount)) + 1


def gittins_index(
    alpha: float, beta: float, discount: float = 1.0, horizon: int | None = None
) -> float:
    """Work out the Gittins index of a Bernoulli arm.

    Parameters
    ----------
    alpha, beta : float
        The arm's Beta posterior.
    discount : float
        What a reward is worth one round later. Give a discount below 1, a horizon, or both.
    horizon : int, optional
        The number of rounds left.

    Returns
    -------
    float
        The sure reward for each round that is worth as much as this arm.

    Examples
    --------
    >>> round(bz.theory.gittins_index(1, 1, discount=0.9), 4)
    0.7029
    """
    alpha, beta = number("alpha", alpha, 1 / LARGEST), number("beta", beta, 1 / LARGEST)
    if number("discount", discount, 0, 1) == 1 and horizon is None:
        raise InputError("Give a discount below 1, or a horizon.")
    steps = math.inf if horizon is None else whole("horizon", horizon)
    steps = min(steps, _depth(discount, 1e-7) if discount < 1 else math.inf)
    if steps > MOST_STEPS:
        raise InputError(f"That looks {steps:,} rounds ahead, and the limit is {MOST_STEPS:,}.")
    index = alpha / (alpha + beta)
    while True:
        # Dinkelbach's method: stop optimally against `index`, then take that rule's reward rate.
        gain = rounds = np.zeros(int(steps) + 1)
        for pulls in range(int(steps) - 1, -1, -1):
            mean = (alpha + np.arange(pulls + 1)) / (alpha + beta + pulls)
            gain = mean - index + discount * (mean * gain[1:] + (1 - mean) * gain[:-1])
            rounds = 1 + discount * (mean * rounds[1:] + (1 - mean) * rounds[:-1])
            if pulls:
                gain, rounds = np.maximum(gain, 0), rounds * (gain > 0)
        index += (step := gain[0] / rounds[0])
        if step < 1e-12:
            return float(index)


@functools.lru_cache(maxsize=4)
def gittins_table(discount: float, most_pulls: int) -> np.ndarray:
    """table[pulls, wins] under a uniform prior, to about four decimals."""
    sure = (1 - np.cos(np.linspace(0, np.pi, SURE_REWARDS))) / 2  # finer near 0 and 1
    depth = most_pulls + min(_depth(discount, 1e-2), 600)
    table = np.zeros((most_pulls + 1, most_pulls + 1))
    mean = ((1 + np.arange(depth + 1)) / (depth + 2))[:, None]
    gain = np.maximum(mean - sure, 0) / (1 - discount)  # from here on, as if the mean were known
    for pulls in range(depth - 1, -1, -1):
        mean = ((1 + np.arange(pulls + 1)) / (pulls + 2))[:, None]
        gain = mean - sure + discount * (gain[:-1] + mean * (gain[1:] - gain[:-1]))
        if pulls <= most_pulls:
            table[pulls, : pulls + 1] = [np.interp(0, -row, sure) for row in gain]
        np.maximum(gain, 0, out=gain)
    return table
