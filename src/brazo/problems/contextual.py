"""Problems in which the best arm depends on the request. Regret is against each one's best."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from brazo._base.checks import LARGEST, checked_seed, number, numbers, whole
from brazo._base.errors import InputError
from brazo._base.rounding import ROUNDING, SUMMING, all_denoised
from brazo.context.encoder import MOST_FEATURES, arm_traits
from brazo.presentation.text import Text
from brazo.problems.problem import Names, Problem, split_names
from brazo.rewards.bernoulli import BernoulliFamily
from brazo.rewards.gaussian import GaussianFamily
lazy from brazo.context.regression import size_for
lazy from brazo.engine import LinearWorld

SAMPLED_MEANS, MOST_ARMS = 2_000_000, 10_000
ArmFeatures = Mapping[Any, Mapping[str, Any]] | None


class ContextProblem(Problem):
    """`means` and `gaps` are averages over requests."""

    changes = True
    labelled = False  # whether regret counts mistakes
    notes: Sequence[Text] = ()  # on what was read
    outcomes: np.ndarray  # rows of the arms' means, as requests bring them, and
    shares: np.ndarray  # how often each row comes

    def _settle(self, names: Names, minimize: bool, arm_features: ArmFeatures) -> None:
        errors = SUMMING * np.ptp(self.outcomes, axis=0) + ROUNDING * abs(self.outcomes[0])
        super().__init__(all_denoised(self.shares @ self.outcomes, errors), names, minimize)
        self.traits, self.arm_features = arm_traits(arm_features, self.names), arm_features

    @cached_property
    def _losses(self) -> np.ndarray:
        oriented = self.family.sign * self.outcomes
        return np.asarray(oriented.max(axis=1, keepdims=True) - oriented)

    @property
    def gaps(self) -> np.ndarray:
        return np.asarray(self.shares @ self._losses)

    @property
    def best_shares(self) -> np.ndarray:
        """The share of requests for which each arm is the best, or tied for it."""
        return np.asarray(self.shares @ (self._losses == 0))

    def regret_per_round(self, choices: Iterable[int | str]) -> np.ndarray:
        raise InputError(
            "With context, regret depends on the request that each arm was played for."
        )

    def regret_by_arm(self, pulls: ArrayLike) -> np.ndarray:
        return self.regret_per_round(())

    def placement(self) -> dict[str, Any]:
        return {"size": size_for(self.features), "start": 0, "stride": 0}


class Linear(ContextProblem):
    """Arms whose means depend on the request. Arm k pays intercepts[k] + weights[k] . x, plus
    noise.

    Each feature in x is standard normal. `means` and `gaps` are estimated from a sample of
    requests.

    Parameters
    ----------
    weights : array or dict
        A row for each arm, with a weight for each feature.
    intercepts : float or list
        Each arm's mean where all features are 0.
    sigma : float
        The standard deviation of the normal noise.
    names, minimize
        As for `Bernoulli`.
    arm_features : dict, optional
        A dict of features for each arm, by which similar arms learn from each other.

    Examples
    --------
    >>> bz.simulate(bz.Linear([[1.0], [-1.0]]), ["linucb", "uniform"], 200, runs=20).best
    'linucb'
    """

    logistic, usual_horizon = False, 5000

    def __init__(
        self,
        weights: ArrayLike | Mapping[Any, ArrayLike],
        intercepts: ArrayLike = 0.0,
        sigma: float = 1.0,
        *,
        names: Names = None,
        minimize: bool = False,
        arm_features: ArmFeatures = None,
    ) -> None:
        weights, names = split_names(weights, names)
        self.weights, self.intercepts = (
            numbers("weights", weights),
            numbers("intercepts", intercepts),
        )
        arms, self.features = self.weights.shape if self.weights.ndim == 2 else (0, 0)
        if not (0 < arms <= MOST_ARMS and 0 < self.features <= MOST_FEATURES):
            raise InputError(
                f"Give a row of 1 to {MOST_FEATURES} weights for each of 1 to {MOST_ARMS:,} arms."
            )
        if self.intercepts.shape not in ((), (arms,)):
            raise InputError(f"Give one intercept, or one for each of the {arms} arms.")
        self.sigma = number("sigma", sigma, 1 / LARGEST)
        x = np.random.default_rng(0).normal(
            size=(SAMPLED_MEANS // 2 // (arms + self.features), self.features)
        )
        linear = self.intercepts + np.r_[x, -x] @ self.weights.T
        self.outcomes = special.expit(linear) if self.logistic else linear
        self.shares = np.full(len(linear), 1 / len(linear))
        self.family = self.source = (
            BernoulliFamily(minimize)
            if self.logistic
            else GaussianFamily(np.full(arms, self.sigma), minimize)
        )
        self._settle(names, minimize, arm_features)
        if not self.logistic:
            self.means = self.intercepts + np.zeros(arms)
        self._code = ""

    @classmethod
    def random(cls, arms: int, features: int, seed: int = 0, **options: Any) -> Self:
        """With normal weights, such that weights . x has a variance of 1 on average."""
        shape = whole("arms", arms, 1, MOST_ARMS), whole("features", features, 1, MOST_FEATURES)
        weights = np.random.default_rng(checked_seed(seed)).normal(size=shape) / shape[1] ** 0.5
        made, given = cls(weights, **options), [*map(str, shape), f"seed={seed}"]
        given += [f"{key}={value!r}" for key, value in options.items()]
        made._code = f"{cls.__name__}.random({', '.join(given)})"
        return made

    def __repr__(self) -> str:
        weights = self.weights.tolist() if self.weights.size <= 200 else "weights"
        options = {} if self.logistic else {"sigma": self.sigma}
        options |= {"arm_features": self.arm_features} if self.arm_features else {}  # type: ignore[dict-item]
        listed = "".join(f", {k}={v!r}" for k, v in {**options, **self._arguments()}.items())
        return self._code or f"{type(self).__name__}({weights}, {self.intercepts.tolist()}{listed})"

    def world(self, usual: Any, horizon: int) -> Any:
        placement = self.placement()
        weights = np.zeros((self.arms, placement["size"]))
        weights[:, 0], weights[:, 1 : 1 + self.features] = self.intercepts, self.weights
        return LinearWorld(
            **vars(usual),
            **placement,
            weights=weights,
            features=self.features,
            logistic=int(self.logistic),
        )


class Logistic(Linear):
    """Arms that pay 0 or 1, with log-odds intercepts[k] + weights[k] . x.

    The parameters are those of `Linear`, without `sigma`.

    Examples
    --------
    >>> bz.simulate(bz.Logistic.random(arms=3, features=2), ["auto", "uniform"], 500, 20).best
    'auto'
    """

    logistic = True

    def __init__(
        self,
        weights: ArrayLike | Mapping[Any, ArrayLike],
        intercepts: ArrayLike = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(weights, intercepts, 1.0, **options)
