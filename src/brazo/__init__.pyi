from . import charts, policies, theory
from .errors import InputError, PolicyError
from .identification.identify import identify
from .inference.analysis import analyze
from .inference.evaluation import evaluate
from .inference.planning import plan
from .lab.bound import bound
from .lab.comparison import compare
from .lab.contract import check_policy
from .lab.game import play
from .lab.simulation import simulate
from .lab.sweep import sweep
from .lab.trace import trace
from .policies.base import Policy
from .policies.listing import list_policies
from .problems.changing import Drifting, Piecewise, RewardTable
from .problems.empirical import Distributions, Resampled
from .problems.families import Bernoulli, Exponential, Gaussian, Poisson, problem

__version__: str
__all__ = [
    "Bernoulli",
    "Distributions",
    "Drifting",
    "Exponential",
    "Gaussian",
    "InputError",
    "Piecewise",
    "Poisson",
    "Policy",
    "PolicyError",
    "Resampled",
    "RewardTable",
    "analyze",
    "bound",
    "charts",
    "check_policy",
    "compare",
    "evaluate",
    "identify",
    "list_policies",
    "plan",
    "play",
    "policies",
    "problem",
    "simulate",
    "sweep",
    "theory",
    "trace",
]
