"""Every policy in every family, and under lag and change, beside the faster hand-written loop."""

import statistics
from functools import partial

import more_handwritten as by_hand
import numpy as np
from handwritten import steps_per_second
from speed import alternate

import brazo as bz

HORIZON, SECONDS, NUMPY_RUNS = 3000, 0.15, 1000
MEANS = np.array([1.0, 1.4, 1.7, 2.0, 1.1])
RATES = MEANS / 4
VALUES = MEANS[:, None] * np.random.default_rng(0).lognormal(-0.32, 0.8, (len(MEANS), 2000))
JUMPS = np.array([np.roll(RATES, k) for k in range(3)])
# The problem, its family by hand, the rewards' scale, the means in each phase, and the lag.
FAMILIES = {
    "Bernoulli": (bz.Bernoulli(RATES), by_hand.BERNOULLI, 0.5, RATES[None], {}),
    "Gaussian": (bz.Gaussian(MEANS), by_hand.GAUSSIAN, 1.0, MEANS[None], {}),
    "Poisson": (bz.Poisson(MEANS), by_hand.POISSON, 2**0.5, MEANS[None], {}),
    "Exponential": (bz.Exponential(MEANS), by_hand.EXPONENTIAL, 2.0, MEANS[None], {}),
    "Resampled": (bz.Resampled(VALUES), by_hand.RESAMPLED, 1.9, VALUES.mean(axis=1)[None], {}),
}
SETTINGS = {
    "Batches of 100": (*FAMILIES["Bernoulli"][:4], {"batch": 100}),
    "A delay of 50": (*FAMILIES["Bernoulli"][:4], {"delay": 50}),
    "Two jumps": (bz.Piecewise(JUMPS), by_hand.BERNOULLI, 0.5, JUMPS, {}),
}


def timer(play, step):
    """Of as many runs as fill the time, in whole steps, once it is compiled."""
    play(1)
    rate = steps_per_second(play, HORIZON, step)
    runs = step * max(1, round(rate * SECONDS / HORIZON / step))
    return partial(steps_per_second, play, HORIZON, runs)


def ours(policy, problem, lag):
    play = partial(bz.simulate, problem, [policy], HORIZON, threads=1, progress=False, **lag)
    return timer(play, 8 if policy == "ids" else 64 if policy.startswith("nonpar") else 512)


def theirs(policy, family, scale, phases, lag):
    given = policy, (family, HORIZON, scale), phases, VALUES
    loops = [timer(partial(by_hand.with_numba, *given, **lag), 1)]
    if policy in by_hand.IN_NUMPY:
        together = partial(by_hand.with_numpy, *given, **lag)
        loops.append(partial(steps_per_second, together, HORIZON, NUMPY_RUNS))
    return loops


def table(columns, policies):
    print(f"| Policy | {' | '.join(columns)} |\n|---|" + "--:|" * len(columns))
    ratios = []
    for policy in policies:
        row = []
        for problem, family, scale, phases, lag in columns.values():
            if policy == "gittins" and family != by_hand.BERNOULLI:
                row.append("")
                continue
            loops = theirs(policy, family, scale, phases, lag)
            mine, *others = alternate(ours(policy, problem, lag), *loops, repeats=2)
            ratios.append(mine / max(others))
            row.append(f"{ratios[-1]:.1f} ({1e9 / mine:,.{1 if mine > 1e7 else 0}f})")
        print(f"| `{policy}` | {' | '.join(row)} |", flush=True)
    mean, short = statistics.geometric_mean(ratios), sum(ratio < 3 for ratio in ratios)
    print(
        f"\nGeometric mean {mean:.1f}, least {min(ratios):.1f}, {short} of {len(ratios)} below 3\n"
    )


def families():
    table(FAMILIES, sorted(by_hand.POLICIES))
    table(SETTINGS, ["auto", "epsilon-greedy", "kl-ucb", "sliding-window", "thompson", "ucb1"])
