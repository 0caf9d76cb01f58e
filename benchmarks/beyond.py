"""Timings on one thread: `python benchmarks/beyond.py plain slots leaps leap_errors`."""

import math
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from handwritten import steps_per_second
from scipy import stats
from speed import alternate

import brazo as bz
from brazo.engine.leaping import choice
from brazo.policies.machinery.lookup import resolve

PLAIN = f"{Path(__file__).parent.parent / 'examples' / 'plain_policies.py'}:PlainThompson"
LEAPERS = ("ucb1", "kl-ucb", "greedy", "epsilon-greedy", "thompson", "auto")


def ours(problem, policy, horizon, **options):
    play = partial(
        bz.simulate, problem, {"": policy}, horizon, threads=1, progress=False, **options
    )
    play(1)
    return play


def plain():
    means, horizon, kind = [0.3, 0.5, 0.7], 1000, type(resolve(PLAIN).original)

    def bare(runs):
        for run in range(runs):
            (policy := kind()).start(3, rng := np.random.default_rng(run))
            regret = 0.0
            for luck in rng.random(horizon).tolist():
                arm = policy.choose()
                policy.learn(arm, luck < means[arm])
                regret += 0.7 - means[arm]

    play = ours(bz.Bernoulli(means), PLAIN, horizon)
    for runs in (1, 20, 100):
        mine, theirs = alternate(
            *(partial(steps_per_second, f, horizon, runs) for f in (play, bare))
        )
        print(f"{runs} runs: {mine / theirs:.2f} of a bare loop")


def slots():
    for means, count in (([0.7, 0.6, 0.5, 0.4, 0.3], 2), (np.linspace(0.03, 0.15, 20), 3)):
        means, horizon, rng = np.array(means), 2000, np.random.default_rng(0)

        def loop(runs, means=means, count=count, horizon=horizon, rng=rng):
            (wins, losses), rows = np.ones((2, runs, len(means))), np.arange(runs)[:, None]
            regret, best = np.zeros(runs), np.sort(means)[-count:].sum()
            for _ in range(horizon):
                slate = rng.beta(wins, losses).argpartition(-count)[:, -count:]
                clicks = rng.random(slate.shape) < means[slate]
                wins[rows, slate] += clicks
                losses[rows, slate] += ~clicks
                regret += best - means[slate].sum(axis=1)

        play = ours(bz.Bernoulli(means), "thompson", horizon, slots=count)
        mine, theirs = alternate(
            *(partial(steps_per_second, f, horizon, 512) for f in (play, loop))
        )
        result = bz.simulate(
            bz.Bernoulli(means), "thompson", 10**6, 128, slots=count, progress=False
        )
        curve, bound = result["thompson"].curve, result.to_dict()["lai_robbins"]
        at = np.interp([1e3, 1e4, 1e5, 1e6], curve.t, curve.regret)
        slopes = (np.diff(at) / math.log(10)).round(1)
        print(f"{count} of {len(means)}: {mine / theirs:.1f} times NumPy; {slopes} to {bound:.1f}")


def leaps():
    print("| Milliseconds a run | 10^6, round by round | 10^6 | 10^12 |\n|---|--:|--:|--:|")
    for name in "AB":
        for policy in LEAPERS:
            with mock.patch.object(choice, "SHORTEST", math.inf):
                rates = [steps_per_second(ours(name, policy, 10**6), 1, 64)]
            rates += [steps_per_second(ours(name, policy, t), 1, 32) for t in (10**6, 10**12)]
            print(f"| {name}, `{policy}` | {' | '.join(f'{1000 / r:.2g}' for r in rates)} |")


def leap_errors():
    """Tests that regret and each arm's pulls are alike with leaps and without."""
    problems = {
        "A": bz.problem("A"),
        "B": bz.problem("B"),
        "rare": bz.Bernoulli([0.002, 0.001, 0.0]),
        "close": bz.Bernoulli([0.49, 0.5, 0.2]),
        "tied": bz.Bernoulli([0.6, 0.6, 0.4]),
    }
    found = []
    for horizon, runs in ((10**5, 512), (10**6, 128), (10**7, 32)):
        for policy in LEAPERS:
            for problem in problems.values():
                pulls = []
                for leaps in (True, False):
                    with mock.patch.object(choice, "_pays", lambda *_, leaps=leaps: leaps):
                        result = bz.simulate(
                            problem, policy, horizon, runs, int(leaps), progress=False
                        )
                    pulls.append(np.c_[result[policy].pulls, result[policy].regret.round(3)])
                found += stats.ks_2samp(*pulls, method="asymp").pvalue.tolist()
        print(f"To {horizon:,} rounds: {len(found)} tests, least p {min(found):.2g}", flush=True)
    print(f"{np.mean(np.array(found) < 0.05):.1%} are below 0.05")


if __name__ == "__main__":
    for part in sys.argv[1:]:
        {f.__name__: f for f in (plain, slots, leaps, leap_errors)}[part]()
