"""Policies in any Python."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from brazo._base.errors import PolicyError
from brazo._base.plain import Plain, changed_parameters, fresh_copy
from brazo.policies.machinery.base import Policy, Setting


class PlainPolicy(Plain):
    """The base class of policies in any Python: lists, SciPy, scikit-learn or anything else.

    Each run gets a fresh copy. Define `choose` and `learn`, and set up the state in `start`. Higher
    rewards are always better: when a problem minimises, their sign is turned, or 0 and 1 are
    swapped. Such a policy runs at Python's speed, on every core.

    Attributes
    ----------
    horizon : float
        The number of rounds in this run, from `start` on. It is infinite if it is not known.

    Examples
    --------
    >>> class WinStay(bz.PlainPolicy):
    ...     def start(self, arms, rng):
    ...         self.arms, self.arm = arms, 0
    ...
    ...     def choose(self):
    ...         return self.arm
    ...
    ...     def learn(self, arm, reward):
    ...         self.arm = arm if reward else (arm + 1) % self.arms
    >>> bz.simulate("A", [WinStay, "uniform"], 200, runs=20).best
    'WinStay'
    """

    horizon: float

    def start(self, arms: int, rng: np.random.Generator) -> None:
        """Begin a run, given the number of arms and the run's own random generator."""

    def choose(self) -> int:
        """Return the number of the arm to play, counted from 0."""
        raise NotImplementedError("define choose(self), which returns an arm's number")

    def rank(self, slots: int) -> Sequence[int]:
        """Return so many distinct arms, best first. Only `slots` above 1 need it."""
        raise NotImplementedError("for several slots, define rank(self, slots)")

    def learn(self, arm: int, reward: float) -> None:
        """Take in one reward."""
        raise NotImplementedError("define learn(self, arm, reward)")


class PlainAdapter(Policy):
    """What the rest of Brazo sees of a `PlainPolicy`."""

    __python_only__ = ("started",)
    _in_python = True
    tries_each_arm = False

    def __init__(self, original: PlainPolicy) -> None:
        self.original, vars(self)["name"] = original, type(original).__name__

    def __str__(self) -> str:
        changed = changed_parameters(self.original)
        return f"{self.name}:{','.join(changed)}" if changed else self.name

    def bound_to(self, setting: Setting) -> Policy:
        bound = PlainAdapter(self.original)
        bound.family = setting.family
        return bound

    def started(self, arms: int, key: int, horizon: float) -> PlainPolicy:
        policy = fresh_copy(self.original, [key, 0])
        if getattr(policy, "horizon", None) is None:
            policy.horizon = int(horizon) if horizon < math.inf else horizon
        policy.start(arms, np.random.default_rng([key, 0]))
        return policy


def made(cls: Any, parameters: dict[str, Any]) -> Policy:
    """From either kind of policy's class."""
    if issubclass(cls, Policy):
        return cls(**parameters)  # type: ignore[no-any-return]
    try:
        return PlainAdapter(cls(**parameters))
    except TypeError as error:
        raise PolicyError(f"{cls.__name__} cannot be made: {error}.") from error
