"""Multi-armed bandits: simulate a policy, serve it, and analyse the outcome.

Names load on first use, so that importing the package is instant.
"""

from brazo._base.version import __version__ as __version__

lazy from . import charts, policies, theory
lazy from ._base.errors import InputError, PolicyError, StoreError
lazy from .agent.agent import Agent
lazy from .analysis.analyze import analyze
lazy from .analysis.evaluate import evaluate
lazy from .client.remote import connect
lazy from .planning.plan import plan
lazy from .policies.machinery.base import Policy
lazy from .policies.machinery.contextual import Contextual
lazy from .policies.machinery.listing import list_policies
lazy from .policies.machinery.plain import PlainPolicy
lazy from .problems.changing import Drifting, Piecewise, RewardTable
lazy from .problems.context_table import ContextTable
lazy from .problems.contextual import Linear, Logistic
lazy from .problems.empirical import Distributions, Resampled
lazy from .problems.environment import Environment
lazy from .problems.families import Bernoulli, Exponential, Gaussian, Poisson, problem
lazy from .service.server import serve
lazy from .simulation.bound import bound
lazy from .simulation.comparison import compare
lazy from .simulation.contract import check_policy
lazy from .simulation.game import play
lazy from .simulation.identification.identify import identify
lazy from .simulation.simulate import simulate
lazy from .simulation.sweep import sweep
lazy from .simulation.trace import trace
lazy from .store.store import open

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
