"""Rewards from SciPy distributions: compiled code takes from a stock that Python refills."""

import ctypes
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from brazo._base.errors import InputError
from brazo.compiler.primitives import call_address
from brazo.rewards.family import Source
lazy from brazo.engine import Random

STOCK = 2**20  # rewards held for all arms together
FIRST_ORDER = 64


def draw_from(distribution: Any, size: int, generator: np.random.Generator) -> np.ndarray:
    if hasattr(distribution, "rvs"):
        return np.asarray_chkfinite(distribution.rvs(size=size, random_state=generator), float)
    return np.asarray_chkfinite(distribution.sample(size, rng=generator), float)


class Supplier(Source):
    __python_only__ = ("refill", "lasting_contents")
    stateful = True

    def __init__(self, distributions: Sequence[Sequence[Any]], seed: Sequence[int] = ()) -> None:
        self.distributions = distributions  # by problem, then by arm
        self.arms = len(distributions[0])
        slots = len(distributions) * self.arms
        self.stock = np.empty((slots, min(max(STOCK // slots, FIRST_ORDER), 2**14)))
        self.left = np.zeros(slots, np.int64)
        self.ordered = dict.fromkeys(range(slots), FIRST_ORDER)
        self.generator = np.random.default_rng([*seed, 0])
        self.failure: dict[str, BaseException] = {}
        self.callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(self.refill)
        self.address = ctypes.cast(self.callback, ctypes.c_void_p).value

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.distributions,)

    def lasting_contents(self) -> np.ndarray:
        """A distribution has no dependable text, so a seeded sample stands for it."""
        arms = (arm for problem in self.distributions for arm in problem)
        return np.array([draw_from(arm, 1000, np.random.default_rng(0)) for arm in arms])

    def draw(self, mean: float, rng: Random, problem: int, arm: int) -> float:
        slot = problem * self.arms + arm
        if self.left[slot] == 0:
            self.left[slot] = call_address(self.address, (slot,))
        self.left[slot] -= 1
        return float(self.stock[slot, self.left[slot]])

    def refill(self, slot: int) -> int:
        # Orders grow, so that an arm that is seldom pulled wastes few draws.
        size = self.ordered[slot] = min(4 * self.ordered[slot], self.stock.shape[1])
        distribution = self.distributions[slot // self.arms][slot % self.arms]
        try:
            self.stock[slot, :size] = draw_from(distribution, size, self.generator)
        except Exception as error:  # an exception cannot pass through compiled code
            self.failure["first"] = error
            self.stock[slot, :size] = 0.0
        return size

    def raise_failure(self) -> None:
        for error in self.failure.values():
            raise InputError(f"An arm's distribution could not be drawn from: {error}") from error

    @classmethod
    def join(cls, sources: Sequence[Self]) -> Self:
        return cls([arms for source in sources for arms in source.distributions])

    def for_task(self, seed: Sequence[int]) -> Self:
        return type(self)(self.distributions, seed)
