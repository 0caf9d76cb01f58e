"""Multi-armed bandits: simulate policies and compare what they lose.

Names load on first use, so that importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from brazo import charts, policies, theory
    from brazo.errors import InputError, PolicyError
    from brazo.lab.bound import bound
    from brazo.lab.comparison import compare
    from brazo.lab.contract import check_policy
    from brazo.lab.game import play
    from brazo.lab.simulation import simulate
    from brazo.lab.trace import trace
    from brazo.policies.base import Policy
    from brazo.problems.empirical import Distributions, Resampled
    from brazo.problems.families import Bernoulli, Exponential, Gaussian, Poisson, problem

_HOMES = {
    "errors": ["InputError", "PolicyError"],
    "lab.bound": ["bound"],
    "lab.game": ["play"],
    "lab.trace": ["trace"],
    "lab.comparison": ["compare"],
    "lab.contract": ["check_policy"],
    "lab.simulation": ["simulate"],
    "policies.base": ["Policy"],
    "problems.empirical": ["Distributions", "Resampled"],
    "problems.families": ["Bernoulli", "Exponential", "Gaussian", "Poisson", "problem"],
}

__all__ = [
    "Bernoulli",
    "Distributions",
    "Exponential",
    "Gaussian",
    "InputError",
    "Poisson",
    "Policy",
    "PolicyError",
    "Resampled",
    "bound",
    "charts",
    "check_policy",
    "compare",
    "play",
    "policies",
    "problem",
    "simulate",
    "theory",
    "trace",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'brazo' has no attribute {name!r}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"brazo.{home}"), name)
    return import_module(f"brazo.{name}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
