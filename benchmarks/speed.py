"""`bz.simulate` and `bz.Agent` beside hand-written loops and other tools, on one thread."""

import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np
from handwritten import POLICIES, PROBLEMS, fastest, steps_per_second, with_numba
from peers import live_steps, with_jax, with_pymab, with_smpybandits

import brazo as bz
from brazo.policies.machinery.lookup import BUILT_IN

OWN_UCB1 = f"{Path(__file__).parent.parent / 'examples' / 'my_policy.py'}:MyUCB"


def simulator(policy, means, horizon, threads=1):
    """A function of the number of runs, already compiled, and the runs that fill half a second."""
    play = partial(
        bz.simulate, bz.Bernoulli(means), [policy], horizon, threads=threads, progress=False
    )
    play(1)
    runs = 128
    for _ in range(2):  # the first try is mostly the fixed cost of a call
        runs = 128 * max(1, round(steps_per_second(play, horizon, runs) / horizon / 256))
    return play, runs


def ours(policy, means, horizon):
    play, runs = simulator(policy, means, horizon)
    return steps_per_second(play, horizon, runs)


def alternate(*measures, repeats=3):
    """The best of a few tries of each, taken in turn so that a slow minute hurts all alike."""
    rounds = [[measure() for measure in measures] for _ in range(repeats)]
    return [max(rates) for rates in zip(*rounds, strict=True)]


def wall_rate(policy, means, horizon, threads):
    play, runs = simulator(policy, means, horizon, threads)
    start = time.perf_counter()
    play(4 * runs)
    return runs / (time.perf_counter() - start)


def brief(policy, means, horizon):
    """Millions of steps a second, on one block or, for a slow policy, on one run."""
    if policy == "optimal":
        if len(means) > 3:
            return ""
        horizon = 60  # the plan is solved once and left out of the timing
    play = partial(bz.simulate, bz.Bernoulli(means), [policy], horizon, threads=1, progress=False)
    play(1)
    rate = steps_per_second(play, horizon, 1)
    if (runs := 64 * int(rate / horizon / 64)) or rate / horizon > 8:
        rate = steps_per_second(play, horizon, max(runs, 64))
    return f"{rate / 1e6:.3g}"


def cells():
    tools = {"JAX": with_jax, "pymab": with_pymab, "SMPyBandits": with_smpybandits}
    print(f"| Problem | Policy | Hand-written | Brazo | Ratio | {' | '.join(tools)} |")
    print("|---|---|" + "--:|" * 6)
    ratios = []
    for name, problem in PROBLEMS.items():
        for policy in POLICIES:
            theirs, mine = alternate(*(partial(f, policy, *problem) for f in (fastest, ours)))
            ratios.append(mine / theirs)
            others = " | ".join(f"{f(policy, *problem) / 1e6:.2g}" for f in tools.values())
            row = f"{theirs / 1e6:.2f} | {mine / 1e6:.1f} | {ratios[-1]:.1f} | {others}"
            print(f"| {name} | {policy} | {row} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}")


def _same_shape(policy, means, horizon, runs):
    problem = bz.Bernoulli(means)
    mine = partial(bz.simulate, problem, [policy], horizon, threads=1, progress=False)
    loop = partial(with_numba, policy, means, horizon)
    mine(runs), with_numba(policy, means, 2, 1)
    return partial(steps_per_second, mine, horizon, runs), partial(
        steps_per_second, loop, horizon, 1
    )


def _tiny_problems(policy):
    rng = np.random.default_rng(1)
    means = [rng.uniform(0.01, 0.05, rng.integers(2, 7)) for _ in range(3000)]

    def mine(runs):
        problems = {str(k): bz.Bernoulli(row) for k, row in enumerate(means)}
        bz.simulate(problems, [policy], 200, runs, threads=1, progress=False)

    def loop(runs):
        return [with_numba(policy, row, 200, runs) for row in means]

    return [partial(steps_per_second, f, 200 * len(means), 20) for f in (mine, loop)]


def shapes():
    few, rng = np.array([0.42, 0.55, 0.61, 0.33]), np.random.default_rng(0)
    awkward = {
        "One run of 3 million rounds": partial(_same_shape, means=few, horizon=3_000_000, runs=1),
        "5 runs of 200,000": partial(_same_shape, means=few, horizon=200_000, runs=5),
        "10,000 arms, one run of 12,000": partial(
            _same_shape, means=rng.beta(2, 8, 10_000), horizon=12_000, runs=1
        ),
        "3,000 problems, 20 runs of 200": _tiny_problems,
    }
    print(f"| Times a numba loop | {' | '.join(POLICIES)} |\n|---|--:|--:|--:|--:|")
    for name, measures in awkward.items():
        row = []
        for policy in POLICIES:
            mine, theirs = alternate(*measures(policy), repeats=2)
            row.append(f"{mine / theirs:.1f}")
        print(f"| {name} | {' | '.join(row)} |", flush=True)


def policies():
    print("| Policy | " + " | ".join(PROBLEMS) + " |\n|---|--:|--:|--:|")
    for policy in sorted(BUILT_IN):
        if not BUILT_IN[policy].contextual:
            rates = " | ".join(brief(policy, *problem) for problem in PROBLEMS.values())
            print(f"| `{policy}` | {rates} |", flush=True)


def scaling():
    for name, problem in PROBLEMS.items():
        built_in, own = alternate(*(partial(ours, p, *problem) for p in ("ucb1", OWN_UCB1)))
        print(f"{name}: a user's UCB1 runs at {own / built_in:.2f} of the built-in's speed")
        one, two = alternate(*(partial(wall_rate, "thompson", *problem, n) for n in (1, 2)))
        print(f"{name}: two threads run {two / one:.2f} times as fast as one")


def agents():
    for position, (arms, rounds) in enumerate(((2, 100_000), (10, 100_000), (1000, 4000))):
        rates = live_steps(arms, rounds)
        if not position:
            print(f"| Microseconds | {' | '.join(rates)} |\n|---|" + "--:|" * len(rates))
        cells = (f"{1e6 / rate:,.1f}" if rate else "" for rate in rates.values())
        print(f"| {arms:,} arms | {' | '.join(cells)} |", flush=True)
