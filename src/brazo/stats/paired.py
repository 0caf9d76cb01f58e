"""Arms that met the same units, and so are compared by their differences within each unit."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from brazo.stats.boundary import radius, unbounded
from brazo.stats.contrasts import FEWEST_NONZERO, Contrast
from brazo.stats.intervals import Intervals
from brazo.stats.sums import ratio

# An outcome that n units have not shown may still come to 3 in n. It is taken to be twice the
# rewards' range, up to 20 times the lead, so a small lead needs 60 units however steady it is.
UNSEEN, MOST_LEADS = 3, 20
FEWEST_UNEQUAL = 6  # pairs; with fewer, even a sign test could show nothing


class Differences(NamedTuple):
    """One arm's reward less each arm's, over the units that met both."""

    pairs: np.ndarray
    mean: np.ndarray
    deviations: np.ndarray
    wins: np.ndarray  # how many are above 0
    losses: np.ndarray
    cubes: np.ndarray  # the sum of |d|^3
    level: np.ndarray  # the one arm's mean in those units
    level_deviations: np.ndarray
    products: np.ndarray  # of the differences' deviations with the level's


@dataclass
class Paired:
    rewards: np.ndarray  # by arm and unit; NaN where the two did not meet
    _known: dict[int, Differences] = field(default_factory=dict)

    def differences(self, arm: Any) -> Differences:
        if (arm := int(arm)) not in self._known:
            each = [_summed(self.rewards[arm], other) for other in self.rewards]
            self._known[arm] = Differences(*np.array(each).T)
        return self._known[arm]

    def against(self, arm: Any, binary: bool) -> Contrast:
        seen = self.differences(arm)
        return Contrast(seen.pairs * seen.mean, seen.pairs, seen.deviations)

    def step(self, arm: Any) -> float:
        return 1.0

    def level(self, arm: int) -> np.ndarray:
        return self.differences(arm).level

    def variance_shares(self, base: int) -> tuple[np.ndarray, np.ndarray]:
        """The base's variance, and its covariance with each arm's lead, over that lead's."""
        seen = self.differences(base)
        return ratio(seen.level_deviations, seen.deviations), -ratio(seen.products, seen.deviations)

    def residual_variances(self, arm: int) -> np.ndarray:
        """Variances for independent arms that would differ from this one as much as these do."""
        seen = self.differences(arm)
        variances = ratio(seen.deviations, seen.pairs - 1).clip(0)
        own = np.delete(variances, arm).min() / 2
        return np.asarray(np.maximum(variances - own, own))

    def anytime(self, arm: Any, binary: bool, risk: float) -> Intervals:
        """A difference of 0/1 rewards is a step of at most 1, so their bound is exact."""
        seen = self.differences(arm)
        unequal, total = seen.wins + seen.losses, seen.pairs * seen.mean
        with np.errstate(all="ignore"):
            if binary:
                down, up = (radius(unequal, 1.0, risk, side * total, unequal) for side in (1, -1))
                return _ends(seen, down / seen.pairs, up / seen.pairs, seen.pairs > 0, binary)
            squares = seen.deviations + total * seen.mean
            _, step = unbounded(squares, squares, seen.cubes / squares, unequal)
            width = np.nanmax(self.rewards) - np.nanmin(self.rewards)
            unseen = UNSEEN * np.minimum(2 * width, MOST_LEADS * abs(seen.mean))
            reach = np.maximum(radius(seen.deviations, step, risk), unseen) / seen.pairs
        return _ends(seen, reach, reach, unequal >= FEWEST_NONZERO, binary)

    def fixed(self, arm: Any, binary: bool, risk: float) -> tuple[Intervals, np.ndarray]:
        """With two-sided p-values: McNemar's exact test for 0/1 rewards, and else Student's."""
        seen = self.differences(arm)
        count, unequal = seen.pairs, seen.wins + seen.losses
        with np.errstate(all="ignore"):
            if binary:
                fewer = np.minimum(seen.wins, seen.losses)
                p_value = np.minimum(2 * special.betainc(unequal - fewer, fewer + 1, 0.5), 1.0)
                down = seen.mean - _lowest_lead(seen.wins, seen.losses, count, risk)
                up = -_lowest_lead(seen.losses, seen.wins, count, risk) - seen.mean
                return _ends(seen, down, up, count > 0, binary), np.where(unequal > 0, p_value, 1.0)
            error = np.sqrt(seen.deviations / (count - 1) / count)
            # Rounding is no difference.
            reach = -special.stdtrit(count - 1, risk) * error + 1e-12 * abs(seen.level)
            p_value = 2 * special.stdtr(count - 1, -abs(seen.mean) / error)
        known = (count > 2) & (unequal >= np.minimum(count, FEWEST_UNEQUAL))
        return _ends(seen, reach, reach, known, binary), np.where(known, p_value, np.nan)


def _summed(ours: np.ndarray, theirs: np.ndarray) -> list[Any]:
    lead = ours - theirs
    if not (met := ~np.isnan(lead)).all():
        lead, ours = lead[met], ours[met]
    if not len(lead):
        return [0.0] * len(Differences._fields)
    away, own = lead - lead.mean(), ours - ours.mean()
    signs = np.count_nonzero(lead > 0), np.count_nonzero(lead < 0)
    cubes = abs(lead) @ (lead * lead)
    return [len(lead), lead.mean(), away @ away, *signs, cubes, ours.mean(), own @ own, own @ away]


def _lowest_lead(wins: np.ndarray, losses: np.ndarray, count: np.ndarray, risk: float) -> Any:
    """The lower of two limits: Bonett and Price's (2012), and the exact test's own."""
    won, lost = (wins + 1) / (count + 2), (losses + 1) / (count + 2)
    error = np.sqrt((won + lost - (won - lost) ** 2) / (count + 2))
    least_share = np.where(wins > 0, special.betaincinv(wins, losses + 1, risk), 0.0)
    exact = (2 * least_share - 1) * (wins + losses) / count
    return np.minimum(won - lost + special.ndtri(risk) * error, exact)


def _ends(seen: Differences, down: Any, up: Any, known: np.ndarray, binary: bool) -> Intervals:
    limit = 1.0 if binary else np.inf
    low, high = np.where(known, seen.mean - down, -limit), np.where(known, seen.mean + up, limit)
    estimate = np.where(seen.pairs > 0, seen.mean, np.nan)
    return Intervals(estimate, low.clip(-limit), high.clip(None, limit))
