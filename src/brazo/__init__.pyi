from . import charts, policies, theory
from .errors import InputError, PolicyError, StoreError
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
from .live.agent import Agent
from .live.store import open
from .policies.base import Policy
from .policies.contextual import Contextual
from .policies.listing import list_policies
from .problems.changing import Drifting, Piecewise, RewardTable
from .problems.context_table import ContextTable
from .problems.contextual import Linear, Logistic
from .problems.empirical import Distributions, Resampled
from .problems.families import Bernoulli, Exponential, Gaussian, Poisson, problem
from .service.server import serve

__version__: str
__all__ = [
    "Agent",
    "Bernoulli",
    "ContextTable",
    "Contextual",
    "Distributions",
    "Drifting",
    "Exponential",
    "Gaussian",
    "InputError",
    "Linear",
    "Logistic",
    "Piecewise",
    "Poisson",
    "Policy",
    "PolicyError",
    "Resampled",
    "RewardTable",
    "StoreError",
    "analyze",
    "bound",
    "charts",
    "check_policy",
    "compare",
    "evaluate",
    "identify",
    "list_policies",
    "open",
    "plan",
    "play",
    "policies",
    "problem",
    "serve",
    "simulate",
    "sweep",
    "theory",
    "trace",
]
