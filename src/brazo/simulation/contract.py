"""`check_policy`: the contract that every policy keeps, built in or not."""

from collections.abc import Iterable

import numpy as np

from brazo._base.errors import InputError, PolicyError, choices
from brazo.compiler.reach import is_own
from brazo.policies.machinery.base import Policy
from brazo.policies.machinery.definition import check_methods
from brazo.policies.machinery.lookup import PolicyLike, resolve
from brazo.problems.empirical import Resampled
from brazo.problems.families import Bernoulli, Exponential, Gaussian, Poisson
from brazo.problems.problem import Problem
from brazo.simulation.simulate import simulate

HORIZON, RUNS = 40, 24
FAMILIES = ("bernoulli", "gaussian", "poisson", "exponential", "unknown")


def _problems(family: str) -> list[Problem]:
    """An ordinary problem first, then the awkward ones."""
    known: dict[str, list[Problem]] = {
        "bernoulli": [
            Bernoulli([0.3, 0.5, 0.7]),
            Bernoulli([0, 0, 0]),
            Bernoulli([1, 1]),
            Bernoulli([0, 1], minimize=True),
            Bernoulli([0.5]),
        ],
        "gaussian": [
            Gaussian([1, 2, 3], 1.5),
            Gaussian([-1e12, 1e12], 1e11, minimize=True),
            Gaussian([1e-12, 2e-12], 1e-12),
        ],
        "poisson": [Poisson([1, 2, 3]), Poisson([0, 0]), Poisson([0, 1e9, 5], minimize=True)],
        "exponential": [Exponential([1, 2, 3]), Exponential([1e-12, 1e12], minimize=True)],
        "unknown": [
            Resampled([[0] * 30 + [40], [0] * 20 + [90], [0, 2]]),
            Resampled([[5], [5], [-3]], minimize=True),
        ],
    }
    if family not in known:
        raise InputError(f"There is no family {family!r}. They are: {choices(family, known)}")
    return known[family]


def check_policy(policy: PolicyLike, families: Iterable[str] = FAMILIES) -> None:
    """Try a policy of your own on awkward problems.

    It must compile. It must choose a real arm in every round, also on equal arms, on one arm, and
    on rewards that are constant, huge or tiny. It must take all its randomness from `rng`.

    Parameters
    ----------
    policy : str, Policy or class
        The policy to try.
    families : list of str
        The kinds of reward to try it on. The default is all of them.

    Raises
    ------
    PolicyError
        If it breaks one of those rules. Otherwise nothing is returned.

    Examples
    --------
    >>> bz.check_policy("greedy", ["bernoulli"])
    """
    checked = resolve(policy)
    if not is_own(type(checked)):
        check_methods(type(checked))  # even if it is for none of these families
    for family in checked.families:  # a misspelt one would have every family skipped
        _problems(family)
    for family in [families] if isinstance(families, str) else families:
        if checked.families and family.lower() not in checked.families:
            continue
        ordinary, *awkward = _problems(family.lower())
        first, again = (_pulls(checked, ordinary, threads) for threads in (1, 2))
        if not np.array_equal(first, again):
            raise PolicyError(
                f"{checked.name} gave different results from one seed. Draw random numbers only "
                "from the rng that score(self, arm, now, rng) receives."
            )
        for problem in awkward:
            _pulls(checked, problem, 1)


def _pulls(policy: Policy, problem: Problem, threads: int) -> np.ndarray:
    try:
        return np.asarray(simulate(problem, {"": policy}, HORIZON, RUNS, threads=threads)[""].pulls)
    except InputError as error:
        raise PolicyError(f"{error}\nThis was on {problem!r}.") from error
