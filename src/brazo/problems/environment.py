"""Environments in any Python."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brazo._base.checks import LARGEST, whole
from brazo._base.errors import InputError
from brazo._base.plain import Plain, blaming_the_user, changed_parameters, fresh_copy
from brazo.problems.problem import Problem
from brazo.rewards.kinds import checked_reward, family_for
lazy from brazo.engine import RelayWorld

TRIAL_PULLS = 60


class Environment(Plain):
    """The base class of arms in any Python, which may remember, age or fight back.

    Each run gets a fresh copy. In every round, `means` is called before the policy chooses, and
    `pull` after. Regret is measured against each round's best mean.

    Attributes
    ----------
    arms : int or list of str
        The number of arms, or their names.
    reward_kind : {"binary", "count", "duration", "real"}, optional
        What built-in policies may assume. Left out, it is "binary" if 60 trial pulls of a spare
        copy all pay 0 or 1, and else "real". A reward of another kind is an error.
    minimize : bool
        Whether lower rewards are better.

    Examples
    --------
    >>> class Rotting(bz.Environment):
    ...     arms = 2
    ...
    ...     def start(self, rng):
    ...         self.rng, self.chances = rng, [0.9, 0.6]
    ...
    ...     def means(self):
    ...         return self.chances
    ...
    ...     def pull(self, arm):
    ...         reward = self.rng.random() < self.chances[arm]
    ...         self.chances[arm] *= 0.99
    ...         return reward
    >>> bz.simulate(Rotting(), ["thompson", "fixed"], 200, runs=20).best
    'thompson'
    """

    arms: int | Sequence[str]
    reward_kind: str | None = None
    minimize = False

    def start(self, rng: np.random.Generator) -> None:
        """Begin a run, given its own random generator."""

    def means(self) -> ArrayLike:
        """Return each arm's true mean in this round. No policy but the oracle is shown them."""
        raise NotImplementedError("define means(self), from which regret is measured")

    def pull(self, arm: int) -> float:
        """Return the reward of that arm, counted from 0, and move on to the next round."""
        raise NotImplementedError("define pull(self, arm), which returns a reward")


class Reacting(Problem):
    """What the rest of Brazo sees of an `Environment`. `means` are those of a first round."""

    changes = reacts = True

    def __init__(self, original: Environment) -> None:
        self.original, self.name = original, type(original).__name__
        if (arms := getattr(original, "arms", None)) is None:
            raise InputError(f"{self.name} needs `arms`: their number, or a list of their names.")
        if hasattr(original, "minimise"):
            raise InputError(f"{self.name} has `minimise`, which nothing uses. Write `minimize`.")
        names = None if isinstance(arms, Integral | float) else list(arms)
        self.arms = whole("arms", arms) if names is None else len(names)
        self.kind = original.reward_kind or "real"
        family_for(self.kind, False, None, self.arms)
        with blaming_the_user():
            spare = [self.started(0)]
            super().__init__(self.means_of(spare)[0].copy(), names, original.minimize)
            if original.reward_kind is None and self._pays_0_or_1():
                self.kind = "binary"
        self.family = self.source = family_for(self.kind, self.minimize, None, self.arms)

    def _pays_0_or_1(self) -> bool:
        """Each trial is short, since an environment may have few rounds in it."""
        for pull in range(TRIAL_PULLS):
            if pull % 10 == 0:
                spare = [self.started(pull)]
            means = self.means_of(spare)
            if self.rewards_of(spare, [pull % self.arms])[0] not in (0, 1):
                return False
            if means.min() < 0 or means.max() > 1:
                return False
        return True

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(changed_parameters(self.original))})"

    def world(self, usual: Any, horizon: int) -> Any:
        return RelayWorld(usual, self)

    def started(self, key: int) -> Environment:
        environment = fresh_copy(self.original, [key, 1])
        environment.start(np.random.default_rng([key, 1]))
        return environment

    def means_of(self, copies: list[Environment]) -> np.ndarray:
        given = [each.means() for each in copies]
        try:
            means = np.array(given, float)
            if means.shape == (len(copies), self.arms) and abs(means).max() <= LARGEST:
                return means
        except TypeError, ValueError:
            pass
        raise InputError(f"{self.name}.means() must return {self.arms} finite numbers.")

    def rewards_of(self, copies: list[Environment], arms: list[int]) -> list[float]:
        given = [each.pull(arm) for each, arm in zip(copies, arms, strict=True)]
        try:
            return [checked_reward(self.kind, reward) for reward in given]
        except InputError as error:
            advice = ' For any amounts, set reward_kind = "real".' * (self.kind != "real")
            raise InputError(f"{self.name}.pull(): {error}{advice}") from None

    def regret_per_round(self, choices: Iterable[int | str]) -> np.ndarray:
        raise InputError("An environment's regret depends on the run, so simulate or trace it.")
