"""`bz.simulate` beside the hand-written loops, on one thread. Run it on an idle machine."""

import statistics
import time
from functools import partial
from pathlib import Path

from handwritten import POLICIES, PROBLEMS, fastest, steps_per_second

import brazo as bz
from brazo.policies.lookup import BUILT_IN

REPEATS = 3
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


def alternate(*measures):
    """The best of a few tries of each, taken in turn so that a slow minute hurts all alike."""
    rounds = [[measure() for measure in measures] for _ in range(REPEATS)]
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


def main():
    print("| Problem | Policy | Hand-written | Brazo | Ratio |\n|---|---|--:|--:|--:|")
    ratios = []
    for name, problem in PROBLEMS.items():
        for policy in POLICIES:
            theirs, mine = alternate(*(partial(f, policy, *problem) for f in (fastest, ours)))
            ratios.append(mine / theirs)
            print(
                f"| {name} | {policy} | {theirs / 1e6:.2f} | {mine / 1e6:.1f} | {ratios[-1]:.1f} |"
            )
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.1f}\n")
    print("| Policy | " + " | ".join(PROBLEMS) + " |\n|---|--:|--:|--:|")
    for policy in sorted(BUILT_IN):
        print(f"| `{policy}` | " + " | ".join(brief(policy, *p) for p in PROBLEMS.values()) + " |")
    print()
    for name, problem in PROBLEMS.items():
        built_in, own = alternate(*(partial(ours, p, *problem) for p in ("ucb1", OWN_UCB1)))
        print(f"{name}: a user's UCB1 runs at {own / built_in:.2f} of the built-in's speed")
        for policy in ("epsilon-greedy", "thompson"):
            one, two = alternate(*(partial(wall_rate, policy, *problem, n) for n in (1, 2)))
            print(f"{name}: two threads run {policy} {two / one:.2f} times as fast as one")


if __name__ == "__main__":
    main()
