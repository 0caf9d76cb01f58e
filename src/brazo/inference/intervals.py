"""Intervals for arms' means and for one arm's differences from all the others.

Each method maps an arm's number to three arrays over arms: the estimate of its mean less theirs,
and the interval's ends, which are infinite where the data do not yet say anything.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from brazo.inference.boundary import radius
from brazo.inference.contrasts import Contrast, about, even_side, in_period, one_side, ready
from brazo.inference.log import Log

FEWEST_EXPECTED = 10
CHUNK = 2**16  # rows at a time, to stay in the processor's cache


class Intervals(NamedTuple):
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


def readiness(log: Any) -> np.ndarray:
    if log.binary:
        return np.ones(len(log.counts), bool)
    return np.asarray(ready(log.counts, log.nonzero, log.nonzero.sum() / max(log.counts.sum(), 1)))


def anytime_differences(
    contrast: Contrast, scale: Any, known: Any, binary: bool, risk: float
) -> Intervals:
    total, weight, squares = contrast
    with np.errstate(all="ignore"):
        known, limit = known & (weight > 1e-9), 1.0 if binary else np.inf
        estimate = np.where(weight > 1e-9, total / weight, np.nan)
        reach = radius(squares, scale, risk) / weight
        low = np.where(known, (estimate - reach).clip(-limit, limit), -limit)
        high = np.where(known, (estimate + reach).clip(-limit, limit), limit)
    return Intervals(estimate.clip(-limit, limit), low, high)


def both_sides(sides: np.ndarray, arm: int) -> Contrast:
    """sides[:, i, j] is what arm i's rows add to its comparison with arm j."""
    ours, theirs = sides[:, arm], sides[:, :, arm]
    return Contrast(ours[0] - theirs[0], ours[1] + theirs[1], ours[2] + theirs[2])


def find_leader(method: Callable[[int], Intervals], arm: int, sign: float) -> tuple[int, Intervals]:
    """Plain means mislead under drift, so move on while some arm does better side by side."""
    tried = set()
    while True:
        tried.add(arm)
        intervals = method(arm)
        ahead = np.nan_to_num(sign * intervals.estimate)
        if ahead.min() >= 0 or int(ahead.argmin()) in tried:
            return arm, intervals
        arm = int(ahead.argmin())


def anytime_means(log: Any, risk: float) -> Intervals:
    """Each end may err with probability `risk`."""
    if not log.binary:
        reach = np.where(
            readiness(log), radius(log.deviations, log.jump, risk) / log.counts, np.inf
        )
        return Intervals(log.means, log.means - reach, log.means + reach)
    # Robbins (1970): the means that a Beta(1/2, 1/2) mixture of likelihoods has not ruled out.
    wins, losses = log.means * log.counts, (1 - log.means) * log.counts
    least = special.betaln(wins + 0.5, losses + 0.5) - np.log(np.pi) + np.log(2 * risk)
    inside, outside = np.stack([log.means] * 2), np.array([[0.0], [1.0]])
    for _ in range(60):
        middle = (inside + outside) / 2
        fits = special.xlogy(wins, middle) + special.xlog1py(losses, -middle) >= least
        inside, outside = np.where(fits, middle, inside), np.where(fits, outside, middle)
    return Intervals(log.means, *outside)


class Anytime:
    """Valid whenever and however often one looks."""

    def __init__(self, log: Log, risk: float) -> None:
        self.log, self.risk, self.ready = log, risk, readiness(log)
        self.scale: Any = log.jump
        self.contrast: Callable[[int], Contrast] = self._within_periods
        if log.chances is not None:
            self.contrast = self._weighted
        elif log.scored and log.chance is not None:
            self.contrast = self._inverse
        self.inverts = self.contrast == self._inverse or (log.personalised and log.scored)
        if self.inverts and log.chance is not None:
            heaviest = np.zeros(len(log.names))
            np.maximum.at(heaviest, log.arms, 1 / log.chance)
            self.heaviest = heaviest

    def __call__(self, arm: int) -> Intervals:
        scale = self.scale
        if self.inverts:
            scale = scale * np.maximum(self.heaviest, self.heaviest[arm])
        known = self.ready & self.ready[arm]
        if self.contrast == self._inverse:  # scores say nothing of times when an arm was absent
            known = known & (self.log.surplus >= 0) & (self.log.surplus[arm] >= 0)
        return anytime_differences(self.contrast(arm), scale, known, self.log.binary, self.risk)

    def _within_periods(self, arm: int) -> Contrast:
        sums = self.log.periods
        if self.log.times is None:
            sums = sums.sum(axis=1, keepdims=True)
        return Contrast(*(part.sum(axis=0) for part in in_period(sums[:, :, [arm]], sums)))

    @cached_property
    def _residuals(self) -> tuple[Any, np.ndarray, np.ndarray]:
        """For each row: its count, and its sums of r - c and (r - c)^2."""
        log = self.log
        if log.trials is not None:
            centre = log.rewards.sum() / log.trials.sum()
            return about((log.trials, log.rewards, log.rewards), centre)
        if log.shuffled:  # the mean of earlier rewards, so that the sum is exactly a martingale
            centres = np.empty(len(log.arms))
            centres[0] = 0.5 if log.binary else log.centred[0]
            np.divide(log.centred.cumsum()[:-1], np.arange(1, len(centres)), out=centres[1:])
            residuals = np.subtract(log.centred, centres, out=centres)
        else:
            residuals = log.centred - log.centred.mean()
        return np.broadcast_to(1.0, len(residuals)), residuals, residuals**2

    @cached_property
    def _sides(self) -> np.ndarray:
        log, arms = self.log, len(self.log.names)
        assert log.chance is not None
        assert log.chances is not None
        sides, side = np.zeros((3, arms, arms)), even_side if log.personalised else one_side
        for start in range(0, len(log.arms), CHUNK):
            rows = slice(start, start + CHUNK)
            sums = [values[rows] for values in self._residuals]
            for other, chances in enumerate(log.chances):
                for part, terms in enumerate(side(log.chance[rows], chances[rows], *sums)):
                    sides[part, :, other] += np.bincount(log.arms[rows], terms, arms)
        return sides

    def _weighted(self, arm: int) -> Contrast:
        return both_sides(self._sides, arm)

    @cached_property
    def _scores(self) -> tuple[np.ndarray, np.ndarray]:
        log, (_, residuals, squares) = self.log, self._residuals
        assert log.chance is not None
        return np.bincount(log.arms, residuals / log.chance), np.bincount(
            log.arms, squares / log.chance**2
        )

    def _inverse(self, arm: int) -> Contrast:
        totals, squares = self._scores
        return Contrast(totals[arm] - totals, self.log.counts.sum(), squares[arm] + squares)


def fixed_means(counts: Any, means: Any, deviations: Any, binary: bool, risk: float) -> Intervals:
    """Wilson's interval for 0/1 rewards, and Student's for others."""
    if binary:
        z = -special.ndtri(risk)
        middle = (counts * means + z * z / 2) / (counts + z * z)
        reach = z * np.sqrt(deviations + z * z / 4) / (counts + z * z)
        return Intervals(means, (middle - reach).clip(0, 1), (middle + reach).clip(0, 1))
    with np.errstate(all="ignore"):
        reach = -special.stdtrit(counts - 1, risk) * np.sqrt(deviations / (counts - 1) / counts)
    return Intervals(means, means - reach, means + reach)


def _exact_where(sparse: Any, usual: Intervals, counts: Any, risk: float) -> Intervals:
    """Clopper and Pearson's limits."""
    means, low, high, n = (np.broadcast_to(v, sparse.shape).copy() for v in (*usual, counts))
    # A plan asks for many runs at once, with few distinct counts among them.
    counted, which = np.unique((means * n)[sparse].round() + 1j * n[sparse], return_inverse=True)
    wins, losses = counted.real, counted.imag - counted.real
    low[sparse] = np.where(wins > 0, special.betaincinv(wins, losses + 1, risk), 0)[which]
    high[sparse] = np.where(losses > 0, special.betainccinv(wins + 1, losses, risk), 1)[which]
    return Intervals(means, low, high)


def fixed_differences(ours: Any, theirs: Any, binary: bool, risk: float) -> tuple[Intervals, Any]:
    """From (counts, means, deviations), with two-sided p-values.

    0/1 rewards get Newcombe's interval and the pooled z test; others get Welch's. With few
    successes or failures, exact limits stand in for Wilson's, and there is no p-value.
    """
    difference = ours[1] - theirs[1]
    with np.errstate(all="ignore"):
        if binary:
            a, b = (fixed_means(side[0], side[1], side[2], True, risk) for side in (ours, theirs))
            pooled = (ours[0] * ours[1] + theirs[0] * theirs[1]) / (ours[0] + theirs[0])
            sparse = (
                np.minimum(ours[0], theirs[0]) * np.minimum(pooled, 1 - pooled) < FEWEST_EXPECTED
            )
            a, b = (
                _exact_where(sparse, ends, side[0], risk) for ends, side in ((a, ours), (b, theirs))
            )
            low = difference - np.hypot(a.estimate - a.low, b.high - b.estimate)
            high = difference + np.hypot(a.high - a.estimate, b.estimate - b.low)
            error = np.sqrt(pooled * (1 - pooled) * (1 / ours[0] + 1 / theirs[0]))
            p_value = np.where(sparse, np.nan, 2 * special.ndtr(-abs(difference) / error))
            return Intervals(difference, low, high), p_value
        a, b = (side[2] / (side[0] - 1) / side[0] for side in (ours, theirs))
        error = np.sqrt(a + b)
        freedom = 1 / sum((v / error**2) ** 2 / (s[0] - 1) for v, s in ((a, ours), (b, theirs)))
        reach = np.where(error > 0, -special.stdtrit(freedom, risk) * error, 0.0)
        reach = reach + 1e-12 * (abs(ours[1]) + abs(theirs[1]))  # rounding is no difference
        p_value = 2 * special.stdtr(freedom, -abs(difference) / error)
    return Intervals(difference, difference - reach, difference + reach), p_value


class Fixed:
    """Valid once, at a size and split chosen in advance."""

    def __init__(self, log: Log, risk: float) -> None:
        self.log, self.risk, self.ready = log, risk, readiness(log)
        self.sums = np.stack([log.counts, log.means, log.deviations])

    def test(self, arm: int) -> tuple[Intervals, np.ndarray]:
        return fixed_differences(self.sums[:, arm], self.sums, self.log.binary, self.risk)

    def __call__(self, arm: int) -> Intervals:
        estimate, low, high = self.test(arm)[0]
        known = self.ready & self.ready[arm] & np.isfinite(low)
        return Intervals(estimate, np.where(known, low, -np.inf), np.where(known, high, np.inf))
