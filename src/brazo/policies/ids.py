import math

import numpy as np

from brazo._base.checks import whole
from brazo.compiler.unchecked import add_in_any_order
from brazo.policies.machinery.base import Setting
from brazo.policies.thompson import Bayesian
lazy from brazo.engine import Now, Random, Run


class IDS(Bayesian):
    """Information-directed sampling: the mix of two arms with least (expected regret)^2 / gain.

    An arm's gain is the variance of its posterior mean given which arm is best. Both are estimated
    from `samples` posterior draws (Russo and Van Roy, 2018, Algorithms 4 and 6), which are renewed
    for arms with new rewards and for one other arm each round. A round costs samples x arms.

    Parameters
    ----------
    samples : int
        The number of posterior draws.
    alpha, beta, prior_mean, prior_sd : float, optional
        The prior, as for `Thompson`.

    Examples
    --------
    >>> policy = bz.policies.IDS()
    >>> (outcome,) = bz.simulate("A", [policy], 200, runs=100).values()
    >>> outcome.mean < 15  # an even split has a regret of 40
    True
    """

    name = "ids"
    use = "Very low regret on a few arms, when time per decision is no object."
    samples: int = 500

    def check(self) -> None:
        super().check()
        whole("samples", self.samples, 2, 10**6)

    def bind(self, setting: Setting) -> None:
        super().bind(setting)
        arms, size = len(setting.arms), self.samples
        by_arm = dict.fromkeys(("drawn_at", "wins", "regret", "gain", "means"), arms)
        self.memory = {**by_arm, "top": size, "best": size, "draws": (arms, size)}

    def weigh(self, run: Run, now: Now, rng: Random, weights: np.ndarray) -> None:
        arms, size, memory = run.arms, self.samples, run.memory
        drawn_at, wins, regret, gain = memory.drawn_at, memory.wins, memory.regret, memory.gain
        means, top, best, draws = memory.means, memory.top, memory.best, memory.draws
        top[:], gain[:] = -math.inf, 0.0
        for k in range(arms):
            arm, own = run.arm(k), draws[k]
            if drawn_at[k] != arm.pulls + 1 or k == now.t % arms:
                drawn_at[k] = arm.pulls + 1
                rng.fill(self.family, self.family.posterior(arm), own)
            for i in range(size):
                top[i], best[i] = max(top[i], own[i]), k if own[i] > top[i] else best[i]
            means[k] = _total(own) / size
        for j in range(arms):
            wins[j] = _count(best, j)
            if 0 < wins[j] < size:
                _sum_excesses(draws, means, best, j, wins[j], regret)
                for k in range(arms):
                    gain[k] += regret[k] ** 2 / wins[j]
        highest = _total(top) / size
        for k in range(arms):
            regret[k] = max(highest - means[k], 0.0)
        first, second, share = _best_mix(regret, gain)
        weights[first] += share
        weights[second] += 1 - share


def _total(values: np.ndarray) -> float:
    total = 0.0
    for i in range(len(values)):
        total = add_in_any_order(total, values[i])
    return total


def _count(best: np.ndarray, arm: int) -> int:
    count = 0
    for i in range(len(best)):
        count += best[i] == arm
    return count


def _sum_excesses(
    draws: np.ndarray, means: np.ndarray, best: np.ndarray, arm: int, wins: float, sums: np.ndarray
) -> None:
    """How far each arm's draws exceed its mean, over the samples in which `arm` is best."""
    sums[:] = 0.0
    if wins * 8 < len(best):  # so few are quicker to pick out
        for i in range(len(best)):
            for k in range(len(means) if best[i] == arm else 0):
                sums[k] += draws[k, i] - means[k]
        return
    for k in range(len(means)):
        own, mean, total = draws[k], means[k], 0.0
        for i in range(len(best)):
            total = add_in_any_order(total, (own[i] - mean) * (best[i] == arm))
        sums[k] = total


def _best_mix(regret: np.ndarray, gain: np.ndarray) -> tuple[int, int, float]:
    first = second = int(regret.argmin())
    share, least = 1.0, math.inf if regret[first] > 0 else 0.0
    for i in range(len(regret)):
        for j in range(i):
            more_regret, more_gain = regret[i] - regret[j], gain[i] - gain[j]
            level = regret[j] / more_regret - 2 * gain[j] / more_gain  # where the slope is 0
            for q in (0.0, 1.0, level if 0 < level < 1 else 0.0):
                ratio = (regret[j] + q * more_regret) ** 2 / (gain[j] + q * more_gain)
                if ratio < least:
                    first, second, share, least = i, j, q, ratio
    return first, second, share
