"""Records of sums, which can be added to each other and taken away again."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np


@dataclass
class Sums:
    """Each field is an array or another `Sums`. The last axis of an array counts arms."""

    def __add__(self, other: Self) -> Self:
        names = (field.name for field in fields(self))
        return replace(self, **{name: getattr(self, name) + getattr(other, name) for name in names})

    def __mul__(self, weight: float) -> Self:
        names = (field.name for field in fields(self))
        return replace(self, **{name: getattr(self, name) * weight for name in names})

    def __sub__(self, other: Self) -> Self:
        return self + other * -1

    def __getitem__(self, which: Any) -> Self:
        """Some of the runs or looks that lie along the first axis."""
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))


def ratio(top: Any, bottom: Any) -> np.ndarray:
    """The quotient, or 0 where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom == 0, np.inf, bottom))


@dataclass
class Tally(Sums):
    """Each arm's number of rewards, their sum, and their squared deviations from its mean."""

    count: np.ndarray
    total: np.ndarray
    deviations: np.ndarray

    @classmethod
    def empty(cls, shape: Any) -> Self:
        return cls(*np.zeros((3, *np.atleast_1d(shape))))

    @classmethod
    def of(cls, arms: np.ndarray, rewards: np.ndarray, size: int, weights: Any = None) -> Self:
        """From one row for each reward, among `size` arms."""
        weighted = 1.0 if weights is None else weights
        count = np.bincount(arms, weights, size).astype(float)
        total = np.bincount(arms, weighted * rewards, size)
        away = rewards - ratio(total, count)[arms]
        return cls(count, total, np.bincount(arms, weighted * away * away, size))

    @property
    def mean(self) -> np.ndarray:
        return ratio(self.total, self.count)

    @property
    def variance(self) -> np.ndarray:
        return ratio(self.deviations, self.count).clip(0)

    def running(self) -> Self:
        """Along the first axis, the tally of each item together with all before it."""
        count, total = self.count.cumsum(axis=0), self.total.cumsum(axis=0)
        earlier = ratio(total[:-1], count[:-1])
        between = np.zeros_like(total)
        between[1:] = (self.mean[1:] - earlier) ** 2 * ratio(self.count[1:] * count[:-1], count[1:])
        return type(self)(count, total, (self.deviations + between).cumsum(axis=0))

    def __add__(self, other: Self) -> Self:
        """By Chan's update, which keeps its digits when the means are far from 0."""
        count = self.count + other.count
        between = (self.mean - other.mean) ** 2 * ratio(self.count * other.count, count)
        deviations = self.deviations + other.deviations + between
        return type(self)(count, self.total + other.total, deviations * (count != 0))
