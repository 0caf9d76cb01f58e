"""False winners through the store itself: `python benchmarks/store_calibration.py [RUNS]`.

In every cell all arms have the same mean, once every reward is counted. A verdict is false if it
was ever named, even if it was withdrawn later.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from visitors import DAY, HOUR, MINUTE, Shop, clicks, tasks, winners

STEP, STEPS, SIZE = 5 * MINUTE, 48, 150


def paying(draw, delay=lambda rng, values: 0.0, lost=lambda values: 0.0):
    def outcomes(rng, n):
        values = 1.0 * draw(rng, n)
        return np.where(rng.random(n) < lost(values), np.nan, values), delay(rng, values)

    return outcomes


def coin(rng, n):
    return rng.random(n) < 0.3


def counts(rng, n):
    return rng.poisson(2, n)


def revenue(rng, n):
    return (rng.random(n) < 0.2) * rng.lognormal(3, 1.25, n)


def normal(rng, n):
    return rng.normal(100, 10, n)


def steady(rng, n):
    return rng.uniform(6, 10, n)


def erratic(rng, n):
    return rng.exponential(8, n)


def slow_if_large(scale):
    return lambda rng, values: scale * values * rng.uniform(0.5, 1, len(values))


def zero_is_silent(values):
    return values == 0


FAST = {"minimize": True, "reward": "duration"}
CELLS = {
    "binary": ({}, clicks(0.1), clicks(0.1)),
    "binary, one arm slow": ({}, clicks(0.1, MINUTE), clicks(0.1, 15 * MINUTE)),
    "binary, one arm mostly late": ({}, clicks(0.1, 10 * MINUTE), clicks(0.1, 4 * HOUR)),
    "binary, both often late": ({}, clicks(0.1, HOUR), clicks(0.1, HOUR)),
    "binary, one arm's failures go missing": (
        {"silence": "missing"},
        paying(coin),
        paying(coin, lost=lambda values: 0.5 * (values == 0)),
    ),
    "binary, successes come sooner on one arm": (
        {"silence": "missing"},
        paying(coin, lambda rng, values: 30 * MINUTE * values),
        paying(coin, lambda rng, values: 30 * MINUTE * (1 - values)),
    ),
    "count": ({"reward": "count"}, paying(counts), paying(counts)),
    "count, large ones slow on one arm": (
        {"reward": "count"},
        paying(counts, lost=zero_is_silent),
        paying(counts, slow_if_large(20 * MINUTE), zero_is_silent),
    ),
    "revenue": ({"reward": "real"}, paying(revenue), paying(revenue)),
    "revenue, large orders slow on one arm": (
        {"reward": "real"},
        paying(revenue, lost=zero_is_silent),
        paying(revenue, slow_if_large(MINUTE / 2), zero_is_silent),
    ),
    "cost, the dearest go missing on one arm and the cheapest on the other": (
        {"reward": "real", "minimize": True},
        paying(normal, lost=lambda values: values > 108),
        paying(normal, lost=lambda values: values < 92),
    ),
    "duration, reported as each task ends": (FAST, tasks(steady), tasks(erratic)),
    "duration, a tenth of reports lost": (FAST, tasks(steady, 0.1), tasks(erratic, 0.1)),
    "duration, the same declared ignorable": (
        {**FAST, "silence": "ignored"},
        tasks(steady, 0.1),
        tasks(erratic, 0.1),
    ),
    "duration, long tasks outlast the window": (
        {**FAST, "window": "15m"},
        tasks(steady),
        tasks(erratic),
    ),
}


def names_a_winner(cell, adds_arm, seed):
    settings, first, second = CELLS[cell]
    with tempfile.TemporaryDirectory() as folder:
        shop, arms = Shop(Path(folder, "shop.db"), seed), {"a": first, "b": second, "c": second}
        with shop.store:
            experiment = shop.create(**settings)
            shop.visit(experiment, arms, STEPS // 2, SIZE, STEP)
            if adds_arm:
                experiment.add_arm("c")
            shop.visit(experiment, arms, STEPS // 2, SIZE, STEP)
            return bool(winners(experiment))


def nightly(shop, metric=None, nights=7, **settings):
    """Each night one arm's events are uploaded, and seconds later the other's. The status is read
    after each upload.
    """
    metrics = {metric: {"minimize": True, "guardrail": True}} if metric else {}
    experiment = shop.create(metrics=metrics, **settings)
    for _ in range(nights):
        events = {"a": [], "b": []}
        for _ in range(4):
            for made in experiment.decide_many([None] * 200):
                if made.id != "uncounted" and shop.rng.random() < 0.1:
                    events[made.arm].append(
                        {"decision": made.id, "metric": metric, "time": shop.now}
                    )
            shop.now += DAY / 4
        for arm in "ab":
            experiment.reward_many(events[arm])
            shop.now += 5
            experiment.status()
    return experiment


def challengers(shop, count=20, size=6000):
    """One champion meets equal challengers in turn."""
    experiment = shop.create(["champion", "0"], policy="uniform")
    for k in range(count):
        if k:
            experiment.add_arm(str(k))
            experiment.retire_arm(str(k - 1))
        shop.traffic(experiment, {"champion": 0.1, str(k): 0.1}, 3, size // 3)
    return experiment


def faded(shop):
    """One arm leads for 4,000 visitors, and then the two are equal."""
    shop.traffic(experiment := shop.create(), {"a": 0.1, "b": 0.2}, 1, 4000)
    shop.traffic(experiment, {"a": 0.1, "b": 0.1}, 12, 3000)
    return experiment


STORIES = {
    "equal after a lead has fallen (a winner since the fall)": faded,
    "sales uploaded nightly, one arm at a time": nightly,
    "a guardrail's events uploaded likewise (false harm)": partial(nightly, metric="refund"),
    "20 challengers in turn, 6,000 visitors each": challengers,
}


def makes_a_claim(story, seed):
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder, "shop.db"), seed)
        with shop.store:
            events = [entry["event"] for entry in STORIES[story](shop).status()["history"]]
    if STORIES[story] is faded:
        events = events[events.index("difference changed") :]
    return "verdict" in events or "guardrail harmed" in events


def main(runs=200):
    print("| Rewards | Two arms | A third added midway |\n|---|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for cell in CELLS:
            found = (
                pool.map(names_a_winner, [cell] * runs, [adds] * runs, range(runs), chunksize=10)
                for adds in (False, True)
            )
            rates = " | ".join(f"{100 * sum(each) / runs:.1f}" for each in found)
            print(f"| {cell} | {rates} |", flush=True)
        for story in STORIES:
            found = pool.map(makes_a_claim, [story] * runs, range(runs), chunksize=5)
            print(f"| {story} | {100 * sum(found) / runs:.1f} | |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
