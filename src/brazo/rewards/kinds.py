"""The kinds of reward that a live experiment or an environment can declare."""

from numbers import Real

import numpy as np

from brazo._base.checks import LARGEST, number
from brazo._base.errors import InputError, choices
from brazo.rewards.bernoulli import BernoulliFamily
from brazo.rewards.exponential import ExponentialFamily
from brazo.rewards.family import Family
from brazo.rewards.gaussian import GaussianFamily
from brazo.rewards.poisson import PoissonFamily
from brazo.rewards.unknown import UnknownFamily

KINDS = {
    "binary": (BernoulliFamily, "0 or 1"),
    "count": (PoissonFamily, "a whole number from 0"),
    "duration": (ExponentialFamily, "a number above 0"),
    "real": (UnknownFamily, "a finite number"),
}


def family_for(kind: str, minimize: bool, sigma: float | None, arms: int) -> Family:
    if kind not in KINDS:
        raise InputError(f"There is no reward {kind!r}. They are: {choices(str(kind), KINDS)}")
    if sigma is None:
        return KINDS[kind][0](minimize)
    if kind != "real":
        raise InputError("sigma goes with real rewards only.")
    return GaussianFamily(np.full(arms, number("sigma", sigma, 1 / LARGEST)), minimize)


def checked_reward(kind: str, value: object) -> float:
    if isinstance(value, Real | np.bool_) and -LARGEST <= value <= LARGEST:  # type: ignore[operator]
        reward = float(value)
        fits = {
            "binary": reward in (0, 1),
            "count": reward >= 0 and reward.is_integer(),
            "duration": reward >= 1 / LARGEST,
        }
        if fits.get(kind, True):
            return reward
    raise InputError(f"A {kind} reward must be {KINDS[kind][1]}, not {value!r}.")
