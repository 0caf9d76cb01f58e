"""What every family offers to policies, and every source of rewards to the engine."""

import copy
import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from brazo._base.errors import InputError
from brazo.compiler.annotations import Compiled
from brazo.compiler.unchecked import log_positive
lazy from brazo.engine import Arm, Random

# A mean with the logarithms that its KL divergences need, computed once.
Anchor = tuple[float, float, float]
Posterior = Any  # a tuple of numbers, particular to the family


class Source(Compiled):
    """Draws rewards, in the user's own units and sign."""

    __python_only__: ClassVar[tuple[str, ...]] = ("join", "for_task", "raise_failure")
    stateful = False
    is_coin = False  # whether it pays 1 with the mean as its chance, which the engine does itself
    pays_normals: bool | None = None  # True for these too; numba compiles nothing for a None
    pays_counts: bool | None = None

    def draw(self, mean: float, rng: Random, problem: int, arm: int) -> float:
        return math.nan

    @classmethod
    def join(cls, sources: Sequence[Self]) -> Self:
        """One source for several problems that run side by side."""
        return sources[0]

    def for_task(self, seed: Sequence[int]) -> Self:
        """A stateful source's own copy for one thread's share of the runs."""
        return self

    def raise_failure(self) -> None:
        """Raise what went wrong in Python code that compiled code called."""


class Family(Source):
    """A model of rewards. Policies reach it as `self.family`.

    `kl` takes means in the user's sign. The compiled methods take oriented means, for which
    higher is better: `offset + sign * mean`.
    """

    __python_only__ = (
        "kl",
        "reward",
        "with_prior",
        "with_priors",
        "priors",
        "identity",
        "quantiles",
    )
    name: ClassVar[str]
    prior_names: ClassVar[tuple[str, str]] = ("alpha", "beta")
    tail_inverse: str  # the function in scipy.special that `upper_quantile` needs
    binary = is_normal = False
    learns_scale = False

    def __init__(self, minimize: bool = False) -> None:
        self.sign = -1.0 if minimize else 1.0
        self.offset = 0.0
        self.prior_a = self.prior_b = 0.0  # the least of any arm's, where they differ
        self.arm_priors: Any = None  # a row for each arm

    def kl(self, p: ArrayLike, q: ArrayLike) -> Any:
        """KL divergence from the member with mean p to that with mean q."""
        raise NotImplementedError

    def reward(self, mean: float, arm: int, rng: np.random.Generator) -> float:
        """As `draw`, in ordinary Python."""
        raise NotImplementedError

    def with_prior(self, **prior: float | None) -> tuple[Self, bool]:
        """This family under a user's prior, and whether untried arms can be drawn from it."""
        stray = [k for k, value in prior.items() if value is not None and k not in self.prior_names]
        if stray:
            first, second = self.prior_names
            raise InputError(
                f"The prior for {self.name} rewards takes {first} and {second}, not {stray[0]}."
            )
        changed = copy.copy(self)
        return changed, changed._set_prior(*(prior.get(name) for name in self.prior_names))

    def with_priors(self, priors: list[dict[str, Any]]) -> tuple[Self, bool]:
        """The same, with a prior for each arm."""
        families, proper = zip(*(self.with_prior(**prior) for prior in priors), strict=True)
        changed = copy.copy(self)
        changed.arm_priors = np.array([(each.prior_a, each.prior_b) for each in families])
        changed.prior_a, changed.prior_b = changed.arm_priors.min(axis=0).tolist()
        return changed, all(proper)

    def priors(self) -> Any:
        """`prior` for all arms at once."""
        return (self.prior_a, self.prior_b) if self.arm_priors is None else self.arm_priors.T

    def prior(self, arm: Arm) -> tuple[float, float]:
        return _row_or(self.arm_priors, arm.number, (self.prior_a, self.prior_b))

    def _set_prior(self, a: float | None, b: float | None) -> bool:
        self.prior_a = self.prior_a if a is None else float(a)
        self.prior_b = self.prior_b if b is None else float(b)
        return self.prior_a > 0 and self.prior_b > 0

    def quantiles(self, levels: Any, pulls: Any, total: Any, squares: Any) -> Any:
        """Of the posterior of a mean, all in the user's sign. NaN where it is improper."""
        raise NotImplementedError

    def identity(self) -> tuple[object, ...]:
        return type(self), *(np.asarray(value).tobytes() for value in vars(self).values())

    def sigma(self, arm: Arm) -> float:
        """The standard deviation of a reward that a confidence bound should allow for."""
        raise NotImplementedError

    def posterior(self, arm: Arm) -> Posterior:
        raise NotImplementedError

    def sample(self, posterior: Posterior, rng: Random) -> float:
        """A mean drawn from the posterior."""
        raise NotImplementedError

    def upper_quantile(self, posterior: Posterior, tail: float, inverse: int) -> float:
        """The mean exceeded with probability `tail`. `inverse` is `tail_inverse`'s address."""
        raise NotImplementedError

    def centre(self, posterior: Posterior) -> tuple[float, float]:
        """The posterior's centre, and the factor that turns `divergence` into its own."""
        raise NotImplementedError

    def variance_at(self, mean: float) -> tuple[float, float, float]:
        """(a, b, c) with V(mean + x) = a + b x + c x^2; a divergence is about gap^2 / (2 V)."""
        return 1.0, 0.0, 0.0

    def information(self, arm: Arm) -> float:
        """The factor that turns `divergence` into the KL divergence of all the arm's pulls."""
        return arm.pulls

    def anchor(self, mean: float) -> Anchor:
        return mean, log_positive(max(abs(mean), 1e-300)), 0.0

    def divergence(self, p: Anchor, q: Anchor) -> float:
        raise NotImplementedError

    def upper(self, p: Anchor, budget: float) -> float:
        """The highest q with divergence(p, q) <= budget."""
        raise NotImplementedError

    def rough_upper(self, mean: float, budget: float) -> float:
        """Nearly the same, for a policy that has no proof to keep."""
        return self.upper(self.anchor(mean), budget)


def _row_or(table: Any, row: int, usual: tuple[float, float]) -> tuple[float, float]:
    if table is None:  # numba drops such a dead branch only for an argument
        return usual
    return table[row, 0], table[row, 1]


def halley_step(value: float, slope: float, curvature: float) -> float:
    return value * slope / (slope * slope - 0.5 * value * curvature)


def log_ratio_at(excess: float, side: float) -> float:
    """The x with the sign of `side` that solves e^x - 1 - x = excess."""
    root = math.sqrt(2 * excess)
    x = math.log1p(root + 0.75 * excess) if side > 0 else -excess - root / (1 + root / 2)
    x = _improve(_improve(_improve(x, excess), excess), excess)
    return x if excess > 1e-24 else side * root


def _improve(x: float, excess: float) -> float:
    slope = math.expm1(x)
    return x - halley_step(slope - x - excess, slope, slope + 1)
