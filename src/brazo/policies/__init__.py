"""The built-in policies, a file each."""

from brazo.policies.epsilon_greedy import EpsilonGreedy
from brazo.policies.fixed import Fixed
from brazo.policies.greedy import Greedy
from brazo.policies.kl_ucb import KLUCB
from brazo.policies.oracle import Oracle
from brazo.policies.round_robin import RoundRobin
from brazo.policies.thompson import Thompson
from brazo.policies.ucb1 import UCB1
from brazo.policies.uniform import Uniform

__all__ = [
    "KLUCB",
    "UCB1",
    "EpsilonGreedy",
    "Fixed",
    "Greedy",
    "Oracle",
    "RoundRobin",
    "Thompson",
    "Uniform",
]
