"""Designs, run through a real store: `python benchmarks/designs.py learn earn trials ties`."""

import itertools
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import sequential
from visitors import HOUR, Shop, clicks

import brazo as bz
from brazo.planning.outcomes import Payouts
from brazo.planning.rehearsal import Rehearsal, Scenario
from brazo.stats.design import Design

# No constant was tuned on these. The last four were written down after all the rules were fixed.
KEPT_ASIDE = {
    "2 arms, common": ([0.40, 0.44], 100),
    "3 arms": ([0.20, 0.22, 0.25], 300),
    "4 arms, a close second": ([0.08, 0.09, 0.11, 0.12], 1000),
    "6 rare arms": ([0.010, 0.011, 0.012, 0.012, 0.014, 0.018], 3000),
    "3 arms, a close second": ([0.10, 0.125, 0.14], 500),
    "4 arms, evenly spaced": ([0.30, 0.32, 0.34, 0.36], 500),
    "8 arms, one ahead": ([0.03] * 4 + [0.035] * 3 + [0.048], 1000),
    "2 rare arms": ([0.02, 0.028], 500),
}
EARNING = {"2 arms": [0.10, 0.13], "5 arms": [0.04, 0.045, 0.05, 0.05, 0.07]}
FOUR = bz.Bernoulli({"ctl": 0.25, "A": 0.2, "B": 0.25, "C": 0.3}, minimize=True)
TRIALS = {
    "148 patients": (bz.Bernoulli([0.3, 0.5]), {"horizon": 148}),
    "against a control": (FOUR, {"horizon": 2000, "looks": 10, "control": "ctl"}),
    "best of all": (FOUR, {"horizon": 2000, "looks": 10, "null": "equal"}),
}


@contextmanager
def fresh_shop(seed):
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder, "shop.db"), seed)
        with shop.store:
            yield shop


def lost(experiment, means):
    pulls = np.array([arm["decisions"] for arm in experiment.status()["arms"]])
    return pulls.sum(), pulls @ (max(means) - np.array(means))


def until_a_verdict(means, batch, seed):
    arms = {str(k): clicks(rate) for k, rate in enumerate(means)}
    with fresh_shop(seed) as shop:
        experiment = shop.create(arms)
        while not experiment.status()["verdict"]:
            shop.visit(experiment, arms, 1, batch)
        return *lost(experiment, means), experiment.status()["verdict"]["winner"] == max(arms)


def learn(pool, runs=200):
    print(
        "| Problem | Visitors | Ratio | Conversions lost | Ratio | Right |\n|---" + "|--:" * 5 + "|"
    )
    for problems in (sequential.PROBLEMS, KEPT_ASIDE):
        ratios = []
        for name, (means, batch) in problems.items():
            count = runs * (4 if len(means) == 2 else 1)
            found = list(pool.map(until_a_verdict, [means] * count, [batch] * count, range(count)))
            visitors, loss, right = np.mean(found, axis=0)
            ratio = np.divide([visitors, loss], sequential.even_split(means, batch))
            ratios += [ratio] * (len(means) > 2)
            print(
                f"| {name} | {visitors:,.0f} | {ratio[0]:.2f} | {loss:,.0f} | {ratio[1]:.2f} |",
                f"{right:.1%} |",
                flush=True,
            )
        print(
            "| Geometric mean, 3 or more arms | | {:.3f} | | {:.3f} | |".format(
                *np.exp(np.log(ratios).mean(0))
            )
        )


def earning(means, delay, settings, seed):
    arms = {str(k): clicks(rate) for k, rate in enumerate(means)}
    with fresh_shop(seed) as shop:
        experiment = shop.create(arms, window=(1 + delay // 200) * HOUR, **settings)
        shop.visit(experiment, arms, 100, 200)
        return lost(experiment, means)[1]


def earn(pool, runs=150):
    print("| Problem | Delay | Thompson | `earn` | Ratio |\n|---" + "|--:" * 4 + "|")
    for (name, means), delay in itertools.product(EARNING.items(), (0, 2000)):
        old, new = (
            np.mean(
                list(pool.map(earning, *([x] * runs for x in (means, delay, each)), range(runs)))
            )
            for each in ({"policy": "thompson"}, {"goal": "earn"})
        )
        print(f"| {name} | {delay:,} | {old:.0f} | {new:.0f} | {new / old:.2f} |", flush=True)


def trial(design, rates, seed, step=10):
    """The store's verdict, that of `analyze` on its export, and the number enrolled."""
    with fresh_shop(seed) as shop:
        experiment = shop.store.create("trial", design=design)
        while made := [d for d in experiment.decide_many([None] * step) if d.reason == "drawn"]:
            experiment.reward_many([(d.id, shop.rng.random() < rates[d.arm]) for d in made])
        status = experiment.status()
        return (
            status["verdict"],
            bz.analyze(experiment.export(), design=design).to_dict(),
            status["decisions"],
        )


def trials(pool, runs=500):
    print("| Trial | Planned power | In the store | Planned size | In the store | Same verdict |")
    print("|---" + "|--:" * 5 + "|")
    for name, (problem, options) in TRIALS.items():
        with tempfile.TemporaryDirectory() as folder:
            (plan := bz.plan(problem, **options)).save(path := Path(folder, "design.json"))
            rates, best = (
                dict(zip(problem.names, problem.means, strict=True)),
                problem.names[problem.best_arm],
            )
            found = list(pool.map(trial, [path] * runs, [rates] * runs, range(runs)))
        keys = "winner", "better_than_control", "worse_than_control"
        same = sum(all(live[key] == file[key] for key in keys) for live, file, _ in found)
        won = [
            best in v["better_than_control"] if "control" in options else v["winner"] == best
            for v, _, _ in found
        ]
        sizes, planned = [size for *_, size in found], plan.recommended
        power, size = (
            f"{np.mean(v):.4g} ± {np.std(v) / runs**0.5:.2g}" for v in (100 * np.array(won), sizes)
        )
        print(
            f"| {name} | {100 * planned['power']:.1f} | {power} |",
            f"{planned['rounds']:,.0f} | {size} | {same} |",
            flush=True,
        )


def false_claims(design, means, drift=0.0, runs=20_000, seed=99):
    """The share of runs with a false winner, or a false claim against the control."""
    arms, problem = ["ctl", *"ABCDEFG"][: len(means)], bz.Bernoulli(means)
    played = Rehearsal(design, None, arms, Scenario(Payouts.of(problem), drift), runs, (seed,))()
    value = design.sign * problem.means
    alone = (value == value.max()) & ((value == value.max()).sum() == 1)
    wrong = played.better & (value <= value[0]) | played.worse & (value >= value[0])
    return ((played.winner >= 0) & ~alone[played.winner] | wrong.any(axis=1)).mean()


def ties(_):
    print("| Anytime, under `learn` | No drift | Rates double |\n|---|--:|--:|")
    for control, shape in itertools.product(
        (None, "ctl"),
        ([1, 1], [1] * 5, [1, 1, 0.8, 0.7, 0.5], [0.8, 1, 1, 0.5], [1, 1, 1], [1] + [0.97] * 7),
    ):
        design = Design(control=control, horizon=100_000, batch=1000)
        rates = (
            max(false_claims(design, r * np.array(shape), d * r, 2000) for r in (0.01, 0.3))
            for d in (0, 1)
        )
        print(
            f"| {shape}{', against the first' * bool(control)} |",
            *(f"{rate:.1%} |" for rate in rates),
            flush=True,
        )
    design = bz.plan(TRIALS["148 patients"][0], horizon=148).recommended.design
    for rate in (0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99):
        rates = (false_claims(design, [rate] * 2, d) for d in (0, 0.3 if rate < 0.65 else -0.3))
        print(f"| 148 patients, both at {rate} | {' | '.join(f'{r:.2%}' for r in rates)} |")


if __name__ == "__main__":
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as workers:
        for part in sys.argv[1:]:
            name, _, count = part.partition("=")
            {f.__name__: f for f in (learn, earn, trials, ties)}[name](
                workers, *map(int, count.split())
            )
