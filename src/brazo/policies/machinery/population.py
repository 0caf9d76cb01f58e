"""Empirical Bayes: a prior for each arm, learned from all of them.

Both kinds take scoring steps towards the maximum likelihood of a random-effects model. The spread
between arms is then raised by about its standard error, since too narrow a prior stops exploration.
"""

import math

lazy from brazo.engine import Run
lazy from brazo.rewards.family import Family

FEWEST_ARMS = 4
# Rates have a natural scale, so there is something to expect of them before any data. Their centre
# is near 1/2 with this precision. Their prior is worth this many rare wins, or this many rare
# losses, and that guess counts as this share of one arm.
CENTRE_PRECISION, USUAL_WINS, USUAL_LOSSES, USUAL_WEIGHT = 27.5, 3.4, 0.5, 0.275
RATE_CAUTION, CAUTION = 1.25, 0.8  # standard errors


def population_prior(family: Family, run: Run) -> tuple[float, float]:
    """The centre of the arms' true means, and how many pulls that knowledge is worth."""
    centre, strength = _of_rates(family, run) if family.binary else _of_amounts(family, run)
    return (centre, strength) if 0 < strength < math.inf else (0.0, 0.0)


def _of_rates(family: Family, run: Run) -> tuple[float, float]:
    wins, pulls = 1.0, 2.0
    for k in range(run.arms):
        wins, pulls = wins + run.arm(k).total, pulls + run.arm(k).pulls
    centre, doubt = wins / pulls, 0.0
    spread = _usual_spread(centre)
    for _ in range(3):
        total, shift, excess, sharpness, _ = _scores(family, run, centre, spread, doubt)
        usual = _usual_spread(centre)
        excess, sharpness = excess + USUAL_WEIGHT / usual, sharpness + USUAL_WEIGHT / usual**2
        doubt = 1 / (total + CENTRE_PRECISION)
        centre += (shift + CENTRE_PRECISION * (0.5 - centre)) * doubt
        spread = max(excess / sharpness, 0.0) + RATE_CAUTION * math.sqrt(2 / sharpness)
    return centre, centre * (1 - centre) / spread - 1


def _usual_spread(centre: float) -> float:
    variance = centre * (1 - centre)
    return variance**2 / (USUAL_WINS * (1 - centre) + USUAL_LOSSES * centre + variance)


def _of_amounts(family: Family, run: Run) -> tuple[float, float]:
    tried = centre = squares = 0.0
    for k in range(run.arms if run.arms >= FEWEST_ARMS else 0):
        arm = run.arm(k)
        if arm.pulls > 0:
            tried += 1
            step = arm.mean - centre
            centre += step / tried
            squares += step * (arm.mean - centre)
    if tried < FEWEST_ARMS:
        return 0.0, 0.0
    spread, doubt, noise = squares / (tried - 1), 0.0, 0.0
    for _ in range(2):
        total, shift, excess, sharpness, noise = _scores(family, run, centre, spread, doubt)
        centre, doubt = centre + shift / total, 1 / total
        spread = max(excess / sharpness, 0.0) + CAUTION * math.sqrt(2 / sharpness)
    return centre, noise / (tried * spread)


def _scores(
    family: Family, run: Run, centre: float, spread: float, doubt: float
) -> tuple[float, float, float, float, float]:
    """Weighted sums over the arms that were tried. `doubt` is the variance of `centre`."""
    unit = family.variance_at(centre)[0]
    total = shift = excess = sharpness = noise = 0.0
    for k in range(run.arms):
        arm = run.arm(k)
        if arm.pulls > 0:
            error = unit / family.information(arm)
            weight, away = 1 / (spread + error), arm.mean - centre
            total, shift = total + weight, shift + weight * away
            excess += weight * weight * (away * away + doubt - error)
            sharpness += weight * weight
            noise += error * arm.pulls
    return total, shift, excess, sharpness, noise
