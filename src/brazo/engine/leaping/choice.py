"""Decides, from the job alone, whether to leap."""

import math
from typing import Any

import numpy as np

from brazo.engine.leaping import leapers
from brazo.engine.leaping.totals import TOTALS
from brazo.engine.worlds.base import World

SHORTEST = 1_000_000  # rounds; a shorter run does not repay another compilation
# From so many rounds on, an index gains from leaps even between tied arms, if those vary.
ALWAYS, USUALLY_ALWAYS = {"kl-ucb": 10**9, "thompson": math.inf}, 10**8
STEPS_PER_PULL = 60  # taken one at a time around each pull of a worse arm
# For each arm, such a step costs about as much as this many rounds of the vector engine.
SLOWER, USUALLY_SLOWER = {"kl-ucb": 70, "ucb1": 18, "auto": 18}, 6
KINDS: dict[str, type[leapers.Leaper]] = {
    "auto": leapers.SurveyLeaper,
    "epsilon-greedy": leapers.ExploringLeaper,
    "greedy": leapers.SteadyLeaper,
    "kl-ucb": leapers.Leaper,
    "oracle": leapers.OracleLeaper,
    "round-robin": leapers.RotatingLeaper,
    "thompson": leapers.SamplingLeaper,
    "ucb1": leapers.Leaper,
    "uniform": leapers.ExploringLeaper,
}


def leaper_for(policy: Any, world: World) -> leapers.Leaper | None:
    """For a built-in policy on fixed means of a known family, where it is quicker."""
    plain = type(world) is World and type(world.source) is type(policy.family)
    if policy.users_own or policy._in_python or policy.contextual or policy.name not in KINDS:
        return None
    if not (plain and policy.family.name in TOTALS and _pays(policy, world)):
        return None
    falls = (getattr(policy, "decay", None), getattr(policy, "power", None)) != (None, None)
    return (leapers.RarelyExploringLeaper if falls else KINDS[policy.name])(policy)


def _pays(policy: Any, world: World) -> bool:
    horizon, means = int(world.curve_rounds[:, -1].min()), world.means
    if horizon < SHORTEST:
        return False
    if policy.name in ("oracle", "round-robin", "uniform"):
        return True
    totals: Any = TOTALS[policy.family.name](policy.family)
    variances = totals.spread(means, np.arange(means.shape[1]))[0] + 0 * means
    variance = variances.max(axis=1, keepdims=True)
    if policy.name == "ucb1":  # its bonus is twice the largest standard deviation
        variance = 1.0 if policy.family.binary else 4 * variance
    ranked = np.sort(world.sign * means)
    noisy = np.take_along_axis(variances, (world.sign * means).argmax(axis=1)[:, None], 1) > 0
    if horizon >= ALWAYS.get(policy.name, USUALLY_ALWAYS) and noisy.all():
        return True
    with np.errstate(all="ignore"):
        pulls = 2 * np.log(horizon) * variance / (ranked[:, -1:] - ranked[:, :-1]) ** 2
    steps = np.fmin(STEPS_PER_PULL * pulls.sum(axis=1), horizon).mean()
    return bool(SLOWER.get(policy.name, USUALLY_SLOWER) * means.shape[1] * steps < horizon)
