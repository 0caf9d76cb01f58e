"""Whether one arm's lead over another has lasted. It reads running sums, one item for each look."""

from typing import NamedTuple, Self

import numpy as np

from brazo.stats.statistics import Pairs
from brazo.stats.sums import ratio

JUMP = 3.75  # standard errors; about 2% of steady leads ever seem to fall by so many
FADED = 0.5  # a lead has changed only if less than this much of it is left
LAGS = np.unique(np.geomspace(1, 100_000, 45).astype(int))  # in looks
FEWEST = 5.0  # the least weight on each side of a change, which is 20 evenly split decisions
RECENT = 0.4  # the part of a comparison's weight that must bear a win out
BORNE_OUT = 1.75  # standard errors


class Stretch(NamedTuple):
    """The sums that compare two arms over some decisions, with a lead being positive."""

    total: np.ndarray
    weight: np.ndarray
    squares: np.ndarray
    paid: np.ndarray
    present: np.ndarray

    @classmethod
    def of(cls, pairs: Pairs, arm: int, rival: int, sign: float) -> Self:
        total = sign * (pairs.total[:, arm, rival] - pairs.total[:, rival, arm])
        tables = pairs.weight, pairs.squares, pairs.paid, pairs.present
        return cls(total, *(table[:, arm, rival] + table[:, rival, arm] for table in tables))

    def at(self, looks: np.ndarray | int) -> Self:
        return type(self)(*(sums[looks] for sums in self))

    def less(self, earlier: Self) -> Self:
        return type(self)(*(ours - theirs for ours, theirs in zip(self, earlier, strict=True)))

    @property
    def lead(self) -> np.ndarray:
        return ratio(self.total, self.weight)

    @property
    def level(self) -> np.ndarray:
        """The mean of the two arms' means."""
        return ratio(self.paid, self.present)

    def variance(self, whole: Self) -> np.ndarray:
        """Of the lead. A short stretch may lack large rewards, so it is no calmer than all."""
        squares = np.maximum(self.squares, self.weight * ratio(whole.squares, whole.weight))
        return ratio(squares, self.weight**2)


class Fall(NamedTuple):
    noticed: int  # the look at which it was beyond chance
    last_before: int  # the last look before it


def first_fall(running: Stretch, claimed: int, rivals: int, scales: bool) -> Fall | None:
    """The first look, after the one that `claimed` a lead, at which that lead has clearly fallen.

    With `scales`, rewards are never negative, so a lead may shrink with both arms' means.
    """
    looks = np.arange(claimed + 1, len(running.total))
    splits = (looks[:, None] - LAGS[: np.searchsorted(LAGS, len(running.total))]).clip(0)
    threshold = np.sqrt(JUMP**2 + 2 * np.log(rivals))
    fallen = (_fall(running, splits, looks[:, None], scales) > threshold).any(axis=1)
    if not fallen.any():
        return None
    noticed = int(looks[fallen.argmax()])
    return Fall(noticed, int(_fall(running, np.arange(noticed), noticed, scales).argmax()))


def _fall(
    running: Stretch, splits: np.ndarray, looks: np.ndarray | int, scales: bool
) -> np.ndarray:
    """By how many standard errors the lead after each split is short of that before it."""
    whole, before = running.at(looks), running.at(splits)
    after = whole.less(before)
    scale = ratio(after.level, before.level).clip(0, 1) if scales else 1.0
    expected = scale * before.lead
    error = np.sqrt(after.variance(whole) + scale**2 * before.variance(whole))
    enough = np.minimum(before.weight, after.weight) >= FEWEST
    matters = enough & (expected > 0) & (after.lead < FADED * expected)
    return np.where(matters, ratio(expected - after.lead, error), 0.0)


def recent_lead(running: Stretch, margin: float) -> np.ndarray:
    """At each look, by how many standard errors the recent lead is above minus the margin."""
    splits = np.searchsorted(running.weight, (1 - RECENT) * running.weight, "right") - 1
    earlier = Stretch(*(np.where(splits < 0, 0.0, sums) for sums in running.at(splits)))
    recent = running.less(earlier)
    return ratio(recent.lead + margin, np.sqrt(recent.variance(running)))
