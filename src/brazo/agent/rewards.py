"""The kinds of reward that a live experiment can declare, and the names that it accepts."""

import unicodedata
from collections.abc import Iterable
from itertools import islice
from numbers import Integral, Real

import numpy as np

from brazo._base.checks import LARGEST, number
from brazo._base.errors import InputError, choices
from brazo.presentation.text import printable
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
LONGEST_NAME = 200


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


def checked_name(what: str, name: object) -> str:
    """Names must come back from an export as they went in."""
    plain = isinstance(name, str) and name == printable(name) == unicodedata.normalize("NFC", name)
    if not plain or not 0 < len(str(name)) <= LONGEST_NAME or name != " ".join(str(name).split()):
        raise InputError(
            f"{what} must be text of 1 to {LONGEST_NAME} characters, with no control characters "
            f"or stray spaces, not {name!r:.80}."
        )
    return str(name)


def checked_unit(unit: object, what: str = "A unit") -> str | None:
    if unit is None:
        return None
    text = str(unit)
    if (
        not isinstance(unit, str | Integral)
        or not 0 < len(text) <= LONGEST_NAME
        or not text.isprintable()
    ):
        raise InputError(
            f"{what} must be 1 to {LONGEST_NAME} printable characters, not {unit!r:.80}."
        )
    return text


def distinct(arms: Iterable[object], most: int) -> list[object]:
    listed = [] if isinstance(arms, str) else list(islice(arms, most + 1))
    if not 0 < len(listed) <= most or len(set(map(str, listed))) < len(listed):
        raise InputError(f"Give a list of 1 to {most:,} arms, each with its own name.")
    return listed
