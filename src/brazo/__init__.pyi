from . import charts, policies, theory
from ._base.errors import InputError, PolicyError, StoreError
from .agent.agent import Agent
from .analysis.analyze import analyze
from .analysis.evaluate import evaluate
from .client.remote import connect
from .planning.plan import plan
from .policies.machinery.base import Policy
from .policies.machinery.contextual import Contextual
from .policies.machinery.listing import list_policies
from .policies.machinery.plain import PlainPolicy
from .problems.changing import Drifting, Piecewise, RewardTable
from .problems.context_table import ContextTable
from .problems.contextual import Linear, Logistic
from .problems.empirical import Distributions, Resampled
from .problems.environment import Environment
from .problems.families import Bernoulli, Exponential, Gaussian, Poisson, problem
from .service.server import serve
from .simulation.bound import bound
from .simulation.comparison import compare
from .simulation.contract import check_policy
from .simulation.game import play
from .simulation.identification.identify import identify
from .simulation.simulate import simulate
from .simulation.sweep import sweep
from .simulation.trace import trace
from .store.store import open

__version__: str
__all__ = [
    "Agent",
    "Bernoulli",
    "ContextTable",
    "Contextual",
    "Distributions",
    "Drifting",
    "Environment",
    "Exponential",
    "Gaussian",
    "InputError",
    "Linear",
    "Logistic",
    "Piecewise",
    "PlainPolicy",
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
    "connect",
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
