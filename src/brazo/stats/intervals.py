"""Intervals for arms' means and for one arm's differences from all the others.

Their ends are infinite where the data do not yet say anything. Each end may err with probability
`risk`.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from brazo.stats.boundary import radius, unbounded
from brazo.stats.contrasts import Contrast
from brazo.stats.statistics import Statistics, of_arm
from brazo.stats.sums import Tally, ratio

FEWEST_EXPECTED = 10


class Intervals(NamedTuple):
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def oriented(self, sign: float) -> Intervals:
        """With every figure times `sign`."""
        return self if sign > 0 else Intervals(0 - self.estimate, 0 - self.high, 0 - self.low)


def anytime_differences(statistics: Statistics, arm: Any, binary: bool, risk: Any) -> Intervals:
    """Valid whenever and however often one looks."""
    contrast = statistics.comparisons.against(arm, binary)
    squares, step, weighting = (
        contrast.squares,
        statistics.step(binary, arm),
        statistics.comparisons.step(arm),
    )
    if not binary and np.ndim(weighting) == 0:
        sums = statistics.squares, statistics.tally.count, statistics.nonzero
        spread, count, nonzero = (each + of_arm(each, arm) for each in sums)
        squares, step = unbounded(squares, contrast.weight * ratio(spread, count), step, nonzero)
    # An arm needs no interval beside itself, nor beside one that it never met.
    wanted = np.arange(squares.shape[-1]) != np.asarray(arm)[..., None]
    wanted = wanted & (contrast.weight > 1e-9)
    parts = squares, step * weighting, risk, contrast.cubes, contrast.fourths
    squares, step, risk, cubes, fourths = (
        None if part is None else np.broadcast_to(part, wanted.shape)[wanted] for part in parts
    )
    down, up = np.zeros((2, *wanted.shape))
    with np.errstate(all="ignore"):
        down[wanted] = radius(squares, step, risk, cubes, fourths)
        up[wanted] = down[wanted] if cubes is None else radius(squares, step, risk, -cubes, fourths)
    return _differences(statistics, arm, binary, contrast, down, up)


def look_differences(
    thresholds: np.ndarray, statistics: Statistics, arm: Any, binary: bool, risk: float
) -> Intervals:
    """At one of a trial's looks. Item [i, j] of `thresholds` is the z that puts i above j."""
    row = *np.indices(np.shape(arm), sparse=True), arm
    total, errors = (table[row] for table in statistics.at_look(binary))
    contrast = statistics.comparisons.against(arm, False)._replace(total=total)
    down, up = thresholds[arm] * errors, thresholds.T[arm] * errors
    return _differences(statistics, arm, binary, contrast, down, up)


def estimated(statistics: Statistics, arm: Any, contrast: Contrast) -> np.ndarray:
    """One arm's mean less each arm's, or NaN where the two never met."""
    tally = statistics.tally
    steady, means = tally.deviations == 0, tally.mean
    # Two arms that have only paid the same value do not differ.
    same = steady & of_arm(steady, arm) & (means == of_arm(means, arm))
    difference = np.where(same, 0.0, ratio(contrast.total, contrast.weight))
    return np.where(contrast.weight > 1e-9, difference, np.nan)


def _differences(
    statistics: Statistics, arm: Any, binary: bool, contrast: Contrast, down: Any, up: Any
) -> Intervals:
    """From how far the contrast's total may be from its expectation."""
    total, weight, ready = contrast.total, contrast.weight, statistics.ready(binary)
    known = ready & of_arm(ready, arm) & (weight > 1e-9) & (down > 0)
    limit = 1 if binary else np.inf
    with np.errstate(all="ignore"):
        low = np.where(known, (total - down) / weight, -limit)
        high = np.where(known, (total + up) / weight, limit)
    ends = estimated(statistics, arm, contrast), low, high
    return Intervals(*(end.clip(-1, 1) if binary else end for end in ends))


def anytime_means(statistics: Statistics, binary: bool, risk: float) -> Intervals:
    tally, means = statistics.tally, statistics.tally.mean
    if not binary:
        reach = ratio(radius(tally.deviations.clip(0), statistics.step(binary), risk), tally.count)
        reach = np.where(statistics.ready(binary), reach, np.inf)
        return Intervals(means, means - reach, means + reach)
    # Robbins (1970): the means that a Beta(1/2, 1/2) mixture of likelihoods has not ruled out.
    wins, losses = tally.total, tally.count - tally.total
    least = special.betaln(wins + 0.5, losses + 0.5) - np.log(np.pi) + np.log(2 * risk)
    inside, outside = np.stack([means] * 2), np.array([[0.0], [1.0]])
    steps = np.arange(1, 16)[:, None, None] / 16
    for _ in range(11):  # each pass narrows the search sixteenfold
        width = outside - inside
        tried = inside + steps * width
        fitting = (special.xlogy(wins, tried) + special.xlog1py(losses, -tried) >= least).sum(
            axis=0
        )
        inside, outside = inside + fitting / 16 * width, inside + (fitting + 1) / 16 * width
    return Intervals(means, *outside.clip(0, 1))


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


def _two_samples(ours: Any, theirs: Any, binary: bool, risk: float) -> tuple[Intervals, Any]:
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


def fixed_test(tally: Tally, arm: Any, binary: bool, risk: float) -> tuple[Intervals, Any]:
    theirs = tally.count, tally.mean, tally.deviations
    return _two_samples([of_arm(part, arm) for part in theirs], theirs, binary, risk)


def stratified_test(
    statistics: Statistics, arm: Any, binary: bool, risk: float
) -> tuple[Intervals, Any]:
    """A score test on the comparisons within strata, as Cochran, Mantel and Haenszel's is."""
    contrast = statistics.comparisons.against(arm, binary)
    error = np.sqrt(contrast.squares)
    reach = -special.ndtri(risk) * error
    p_value = 2 * special.ndtr(-abs(ratio(contrast.total, error)))
    return _differences(statistics, arm, binary, contrast, reach, reach), p_value


def fixed_differences(statistics: Statistics, arm: Any, binary: bool, risk: float) -> Intervals:
    """Valid once, at a size and split chosen in advance."""
    estimate, low, high = fixed_test(statistics.tally, arm, binary, risk)[0]
    ready = statistics.ready(binary)
    known = ready & of_arm(ready, arm) & np.isfinite(low)
    return Intervals(estimate, np.where(known, low, -np.inf), np.where(known, high, np.inf))
