"""The built-in policies, a file each."""

from brazo.policies.auto import Auto
from brazo.policies.bayes_ucb import BayesUCB
from brazo.policies.change_detecting import ChangeDetecting
from brazo.policies.discounted import Discounted
from brazo.policies.epsilon_greedy import EpsilonGreedy
from brazo.policies.exp3 import EXP3
from brazo.policies.exp3_ix import EXP3IX
from brazo.policies.explore_then_commit import ExploreThenCommit
from brazo.policies.fixed import Fixed
from brazo.policies.gittins import Gittins
from brazo.policies.greedy import Greedy
from brazo.policies.ids import IDS
from brazo.policies.imed import IMED
from brazo.policies.kl_ucb import KLUCB
from brazo.policies.linear_thompson import LinearThompson
from brazo.policies.linucb import LinUCB
from brazo.policies.logistic_thompson import LogisticThompson
from brazo.policies.moss import MOSS
from brazo.policies.nonparametric_thompson import NonparametricThompson
from brazo.policies.optimal import Optimal
from brazo.policies.oracle import Oracle
from brazo.policies.round_robin import RoundRobin
from brazo.policies.sliding_window import SlidingWindow
from brazo.policies.softmax import Softmax
from brazo.policies.squarecb import SquareCB
from brazo.policies.thompson import Thompson
from brazo.policies.thompson_t import ThompsonT
from brazo.policies.tsallis_inf import TsallisINF
from brazo.policies.ucb1 import UCB1
from brazo.policies.ucb_tuned import UCBTuned
from brazo.policies.ucb_v import UCBV
from brazo.policies.uniform import Uniform

__all__ = [
    "EXP3",
    "EXP3IX",
    "IDS",
    "IMED",
    "KLUCB",
    "MOSS",
    "UCB1",
    "UCBV",
    "Auto",
    "BayesUCB",
    "ChangeDetecting",
    "Discounted",
    "EpsilonGreedy",
    "ExploreThenCommit",
    "Fixed",
    "Gittins",
    "Greedy",
    "LinUCB",
    "LinearThompson",
    "LogisticThompson",
    "NonparametricThompson",
    "Optimal",
    "Oracle",
    "RoundRobin",
    "SlidingWindow",
    "Softmax",
    "SquareCB",
    "Thompson",
    "ThompsonT",
    "TsallisINF",
    "UCBTuned",
    "Uniform",
]
