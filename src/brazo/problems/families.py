"""Problems whose rewards come from a known family, and the two that are built in by name."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from brazo._base.checks import LARGEST, numbers
from brazo._base.errors import InputError, choices
from brazo.problems.environment import Environment, Reacting
from brazo.problems.problem import Means, Names, Problem
from brazo.rewards.bernoulli import BernoulliFamily
from brazo.rewards.exponential import ExponentialFamily
from brazo.rewards.gaussian import GaussianFamily
from brazo.rewards.poisson import PoissonFamily


class Bernoulli(Problem):
    """Arms that pay 1 with some probability, and otherwise 0.

    Parameters
    ----------
    means : list or dict
        Each arm's probability. A dict names the arms. An array of shape (runs, arms) gives each run
        its own arms.
    names : list of str, optional
        The arms' names.
    minimize : bool
        Whether lower rewards are better, as when a 1 is a death.

    Examples
    --------
    >>> arms = bz.Bernoulli({"red": 0.3, "blue": 0.5})
    >>> arms.gaps.tolist(), round(float(arms.lai_robbins()), 2)
    ([0.2, 0.0], 2.43)
    """

    mean_range = (0, 1)

    def __init__(self, means: Means, *, names: Names = None, minimize: bool = False) -> None:
        super().__init__(means, names, minimize)
        self.family = self.source = BernoulliFamily(minimize)


class Gaussian(Problem):
    """Arms whose rewards are normal.

    Parameters
    ----------
    means, names, minimize
        As for `Bernoulli`.
    sigma : float or list
        The standard deviation, or one for each arm. Policies know it.

    Examples
    --------
    >>> float(bz.Gaussian([1, 2, 3], sigma=1.5).lai_robbins())
    6.75
    """

    def __init__(
        self, means: Means, sigma: ArrayLike = 1.0, *, names: Names = None, minimize: bool = False
    ) -> None:
        super().__init__(means, names, minimize)
        sigmas = numbers("sigma", sigma, 1 / LARGEST)
        if sigmas.shape not in ((), (1,), (self.arms,)):
            raise InputError(f"sigma must be one number, or one for each of the {self.arms} arms.")
        self.sigma = float(sigmas.item()) if sigmas.size == 1 else sigmas
        self.family = self.source = GaussianFamily(np.full(self.arms, sigmas), minimize)

    def _arguments(self) -> dict[str, object]:
        return {"sigma": np.asarray(self.sigma).tolist(), **super()._arguments()}

    def typical_rewards(self, arm: int, size: int) -> np.ndarray:
        sigma = np.broadcast_to(self.sigma, self.arms)[arm]
        return np.asarray(self.means[arm] + sigma * special.ndtri(_levels(size)))


class Poisson(Problem):
    """Arms that pay counts. The parameters are those of `Bernoulli`.

    Examples
    --------
    >>> bz.Poisson([2, 5]).gaps.tolist()
    [3.0, 0.0]
    """

    mean_range = (0, 1e15)  # beyond it, floats skip whole numbers

    def __init__(self, means: Means, *, names: Names = None, minimize: bool = False) -> None:
        super().__init__(means, names, minimize)
        self.family = self.source = PoissonFamily(minimize)

    def typical_rewards(self, arm: int, size: int) -> np.ndarray:
        return np.random.default_rng(arm).poisson(self.means[arm], size).astype(float)


class Exponential(Problem):
    """Arms that pay waiting times. The parameters are those of `Bernoulli`: means, and not rates.

    Examples
    --------
    >>> bz.Exponential([2, 5], minimize=True).gaps.tolist()
    [0.0, 3.0]
    """

    mean_range = (1 / LARGEST, LARGEST)

    def __init__(self, means: Means, *, names: Names = None, minimize: bool = False) -> None:
        super().__init__(means, names, minimize)
        self.family = self.source = ExponentialFamily(minimize)

    def typical_rewards(self, arm: int, size: int) -> np.ndarray:
        return np.asarray(-self.means[arm] * np.log(_levels(size)))


def _levels(size: int) -> np.ndarray:
    return (np.arange(size) + 0.5) / size


def as_problem(given: object, *, same_in_every_run: bool = False) -> Problem:
    if isinstance(given, str):
        return problem(given)
    if isinstance(given, type) and issubclass(given, Environment):
        given = given()
    if isinstance(given, Environment):
        return Reacting(given)
    if not isinstance(given, Problem):
        raise InputError(f"Give a problem, such as Bernoulli([0.3, 0.5]), not {given!r:.60}.")
    if same_in_every_run and given.means.ndim > 1:
        raise InputError("This needs arms that are the same in every run.")
    return given


def problem(name: str, *, minimize: bool = False) -> Problem:
    """Make one of the two problems that the lesson uses.

    Parameters
    ----------
    name : {"A", "B"}
        A has Bernoulli arms of 0.3, 0.5 and 0.7. B has Gaussian arms of 1, 2 and 3, with sigma 1.5.
    minimize : bool
        Whether lower rewards are better.

    Returns
    -------
    Problem
        The arms.

    Examples
    --------
    >>> bz.problem("B").gaps.tolist()
    [2.0, 1.0, 0.0]
    """
    known = {
        "A": Bernoulli([0.3, 0.5, 0.7], names=[*"ABC"], minimize=minimize),
        "B": Gaussian([1, 2, 3], sigma=1.5, names=[*"ABC"], minimize=minimize),
    }
    if name.upper() not in known:
        raise InputError(f"There is no problem {name!r}. Built in: {choices(name, known)}")
    return known[name.upper()]
