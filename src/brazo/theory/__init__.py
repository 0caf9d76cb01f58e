"""Exact answers that need no simulation."""

from brazo.theory.divergence import (
    kl_bernoulli,
    kl_discrete,
    kl_exponential,
    kl_gaussian,
    kl_poisson,
)
from brazo.theory.utility import best_action, expected_utilities

__all__ = [
    "best_action",
    "expected_utilities",
    "kl_bernoulli",
    "kl_discrete",
    "kl_exponential",
    "kl_gaussian",
    "kl_poisson",
]
