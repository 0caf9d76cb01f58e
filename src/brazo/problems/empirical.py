"""Problems whose rewards follow no one family, so that policies must learn their scale."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brazo._base.checks import numbers
from brazo._base.errors import InputError
from brazo._base.rounding import mean
from brazo.problems.problem import Names, Problem, split_names
from brazo.rewards.bernoulli import BernoulliFamily
from brazo.rewards.resampling import Resampler
from brazo.rewards.unknown import UnknownFamily
lazy from brazo.rewards.supplied import Supplier, draw_from


class Resampled(Problem):
    """Arms that pay one of their observed rewards, at random.

    Parameters
    ----------
    rewards : list of lists, or dict
        Each arm's observed rewards. If all are 0 or 1, the arms are Bernoulli.
    names, minimize
        As for `Bernoulli`.

    Examples
    --------
    >>> bz.Resampled({"old": [0, 0, 30], "new": [0, 15, 45]}).means.tolist()
    [10.0, 20.0]
    """

    def __init__(
        self,
        rewards: Iterable[ArrayLike] | Mapping[Any, ArrayLike],
        *,
        names: Names = None,
        minimize: bool = False,
    ) -> None:
        rewards, names = split_names(rewards, names)
        # Sorted, so that the order of a file's rows does not change the result.
        self.rewards = [np.sort(numbers("Rewards", arm), axis=None) for arm in rewards]
        if not self.rewards or not all(arm.size for arm in self.rewards):
            raise InputError("Give a list of at least one observed reward for each arm.")
        super().__init__([mean(arm) for arm in self.rewards], names, minimize)
        values = np.concatenate(self.rewards)
        if ((values == 0) | (values == 1)).all():
            self.family = self.source = BernoulliFamily(minimize)
        else:
            self.family = UnknownFamily(minimize)
            self.source = Resampler(values, np.array([[arm.size for arm in self.rewards]]))

    def typical_rewards(self, arm: int, size: int) -> np.ndarray:
        return self.rewards[arm]

    def _reward(self, arm: int, rng: np.random.Generator, t: int) -> Any:
        return rng.choice(self.rewards[arm])


class Distributions(Problem):
    """Arms that pay from SciPy distributions.

    Parameters
    ----------
    arms : list or dict
        A distribution with a finite mean for each arm.
    names, minimize
        As for `Bernoulli`.

    Examples
    --------
    >>> from scipy import stats
    >>> bz.Distributions([stats.gamma(2), stats.gamma(3)]).gaps.tolist()
    [1.0, 0.0]
    """

    def __init__(
        self,
        arms: Iterable[Any] | Mapping[Any, Any],
        *,
        names: Names = None,
        minimize: bool = False,
    ) -> None:
        arms, names = split_names(arms, names)
        self.distributions = list(arms)
        super().__init__([_mean(*item) for item in enumerate(self.distributions)], names, minimize)
        self.family, self.source = UnknownFamily(minimize), Supplier([self.distributions])

    def typical_rewards(self, arm: int, size: int) -> np.ndarray:
        return draw_from(self.distributions[arm], size, np.random.default_rng(arm))

    def _reward(self, arm: int, rng: np.random.Generator, t: int) -> Any:
        return draw_from(self.distributions[arm], 1, rng)[0]


def _mean(position: int, distribution: Any) -> float:
    try:
        drawable = hasattr(distribution, "rvs") or hasattr(distribution, "sample")
        expected = np.asarray(distribution.mean(), dtype=float)
    except AttributeError, TypeError:
        drawable = False
    if not drawable or expected.ndim:
        raise InputError(
            f"Arm {position} is not one SciPy distribution with its parameters, such as "
            "stats.gamma(2)."
        )
    if not np.isfinite(expected):
        raise InputError(f"Arm {position} has no finite mean, so regret is not defined.")
    return float(expected)
