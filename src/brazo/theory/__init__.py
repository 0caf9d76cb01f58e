"""Exact answers that need no simulation."""

from brazo._base.checks import LARGEST, number, whole
from brazo.theory.divergence import (
    kl_bernoulli,
    kl_discrete,
    kl_exponential,
    kl_gaussian,
    kl_poisson,
)
from brazo.theory.gittins import gittins_index
from brazo.theory.utility import best_action, expected_utilities
lazy from brazo.theory.optimum import solve

__all__ = [
    "bayes_optimal_reward",
    "best_action",
    "expected_utilities",
    "gittins_index",
    "kl_bernoulli",
    "kl_discrete",
    "kl_exponential",
    "kl_gaussian",
    "kl_poisson",
]


def bayes_optimal_reward(arms: int, horizon: int, alpha: float = 1.0, beta: float = 1.0) -> float:
    """Work out exactly how many successes the best policy can expect.

    Parameters
    ----------
    arms, horizon : int
        The numbers of Bernoulli arms and of rounds.
    alpha, beta : float
        The Beta prior that the arms' means are drawn from.

    Returns
    -------
    float
        The expected number of successes.

    Examples
    --------
    >>> round(bz.theory.bayes_optimal_reward(arms=2, horizon=2), 4)
    1.0833
    """
    prior = number("alpha", alpha, 1 / LARGEST), number("beta", beta, 1 / LARGEST)
    return solve(
        whole("arms", arms), whole("horizon", horizon, 1, 30_000), *prior, keep_policy=False
    ).value
