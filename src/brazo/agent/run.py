"""A policy in one live run."""

import copy
from typing import Any

import numpy as np

from brazo._base.errors import InputError
from brazo.agent import quadrature
from brazo.engine import SteppedRun
from brazo.policies.machinery.base import Policy, Setting
from brazo.policies.thompson import Thompson


class LiveRun(SteppedRun):
    def __init__(self, policy: Policy, setting: Setting, key: int) -> None:
        if policy.clairvoyant:
            raise InputError("The oracle needs the true means, so it cannot play live.")
        super().__init__(policy.bound_to(setting), len(setting.arms), setting.horizon, key)
        self.family = setting.family

    def probabilities(self, t: int, eligible: np.ndarray, draws: int | None = None) -> np.ndarray:
        """The policy's probabilities, with no floor. One draw gives a sample of them."""
        if self.policy._in_python:
            raise InputError(
                "A PlainPolicy only chooses and learns, so it has no probabilities or scores, and "
                "takes no floor and no limit on its arms."
            )
        if (untried := self.untried(eligible)).any():
            return np.asarray(untried / untried.sum())
        family, count = self.policy.family, eligible.sum()
        exact = (
            type(self.policy) is Thompson and family.name != "unknown" and family.arm_priors is None
        )
        if (
            draws is None
            and exact
            and count <= quadrature.MOST_ARMS
            and not getattr(family, "varied", 0)
        ):
            probabilities, known = (
                np.zeros(self.arms),
                (self.column(c)[eligible] for c in ("pulls", "total")),
            )
            probabilities[eligible] = quadrature.probability_best(_of_arms(family, count), *known)
            return probabilities
        return self.drawn_probabilities(t, eligible, draws)

    def tallies(self) -> np.ndarray:
        """A row each of pulls, oriented totals and squared deviations."""
        self.flush()
        return np.array([self.column(name) for name in ("pulls", "total", "squares")])


def _of_arms(family: Any, arms: int) -> Any:
    if hasattr(family, "sigmas"):
        family = copy.copy(family)
        family.sigmas = family.sigmas[:arms]
    return family


def with_floor(probabilities: np.ndarray, eligible: np.ndarray, floor: float | None) -> np.ndarray:
    """Mix in an even split, so that each eligible arm gets at least `floor`. None means a fifth."""
    count = eligible.sum()
    mixed = 0.2 if floor is None else min(floor * count, 1.0)
    return np.asarray((1 - mixed) * probabilities + mixed * eligible / count)
