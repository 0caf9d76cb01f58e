"""False claims with real metrics, and what a covariate saves: `python benchmarks/metrics.py
[RUNS]`.

Each experiment is analysed as it grows, and counts as false if any look makes a false claim.
"""

import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from visitors import HOUR, Shop, winners

import brazo as bz

USERS, LOOKS = 4000, (100, 200, 400, 700, 1000, 1500, 2000, 3000, 4000)


def users(rng, share=0.5, size=USERS):
    return pl.DataFrame(
        {"user": np.arange(size), "arm": np.where(rng.random(size) < share, "b", "a")}
    )


def spending(rng, size, spread=1.5):
    return (rng.random(size) < 0.2) * rng.lognormal(3, spread, size)


def visits(rng):
    """Each user has a skewed number of rows, and a rate of their own."""
    rows = users(rng)[np.arange(USERS).repeat(np.ceil(rng.lognormal(1, 1, USERS)).astype(int))]
    own = rng.beta(0.3, 1.2, USERS)[rows["user"]]
    return rows.with_columns(reward=rng.random(len(own)) < own)


def claims(frame, **options):
    found = (
        bz.analyze(frame.filter(pl.col("user") < n), arm="arm", **{"reward": "reward", **options})
        for n in LOOKS
    )
    return list(found)


def any_claim(frame, **options):
    return any(
        each.winner or each.harmed or each.segments_differ for each in claims(frame, **options)
    )


def clustered(rng):
    return any_claim(visits(rng), unit="user")


def summed(rng):
    rows = visits(rng)
    return any_claim(
        rows.with_columns(reward=pl.col("reward") * rng.lognormal(3, 1, len(rows))), unit="user"
    )


def skewed(rng):
    return any_claim(users(rng, 0.1).with_columns(reward=spending(rng, USERS, 2)))


def covariate(rng):
    before = spending(rng, USERS)
    frame = users(rng).with_columns(before=before, reward=0.7 * before + spending(rng, USERS))
    return any_claim(frame, covariate="before")


def capped(rng):
    return any_claim(users(rng).with_columns(reward=spending(rng, USERS)), cap=0.99)


def lift_missed(rng, draw):
    frame = users(rng)
    frame = frame.with_columns(reward=draw(np.where(frame["arm"] == "b", 1.5, 1.0)))
    gaps = (each.differences[0] for each in claims(frame, control="a"))
    return any(gap.relative_low > 0.5 or gap.relative_high < 0.5 for gap in gaps)


def lift_of_rates(rng):
    return lift_missed(rng, lambda factor: rng.random(USERS) < 0.1 * factor)


def lift_of_revenue(rng):
    return lift_missed(rng, lambda factor: factor * spending(rng, USERS, 1))


def guardrails(rng):
    columns = {name: rng.random(USERS) < 0.1 for name in ("reward", "refund", "crash", "churn")}
    return any_claim(users(rng).with_columns(**columns), guardrail=["refund", "crash", "churn"])


def segments(rng):
    frame = users(rng).with_columns(
        reward=rng.random(USERS) < 0.2, place=rng.integers(4, size=USERS)
    )
    return any_claim(frame, by="place")


def swinging(rng):
    sales = rng.binomial(5000, rng.beta(20, 180, 40))
    days = pl.DataFrame(
        {"day": np.arange(40) // 2, "arm": ["a", "b"] * 20, "sales": sales, "n": 5000}
    )
    options = {"arm": "arm", "reward": "sales", "trials": "n", "time": "day", "cumulative": False}
    return any(bz.analyze(days.head(2 * n), **options).winner for n in range(4, 21))


def live_purchases(rng):
    """Repeat purchases, retries with and without an id, and a guardrail, through a store."""
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder, "shop.db"), rng.integers(2**60))
        experiment = shop.create(
            reward="real", metrics={"refund": {"minimize": True, "guardrail": True}}
        )
        for _ in range(15):
            sent = []
            for made in experiment.decide_many([None] * 200):
                for order in range(rng.poisson(0.4)):
                    event = order if rng.random() < 0.5 else None
                    reward = {"decision": made.id, "value": rng.lognormal(3, 1), "event": event}
                    sent += [reward] * (1 + (made.arm == "b" and rng.random() < 0.5))
                    sent += [{"decision": made.id, "metric": "refund"}] * (rng.random() < 0.2)
            experiment.reward_many(sent)
            shop.now += HOUR
        false = winners(experiment) or experiment.status()["harmed"]
        shop.store.close()
    return bool(false)


CELLS = {
    "a rate per row, with clustered users": clustered,
    "revenue summed by user": summed,
    "very skewed revenue, split 90/10": skewed,
    "a covariate": covariate,
    "a cap": capped,
    "a lift's interval misses, on rates": lift_of_rates,
    "a lift's interval misses, on revenue": lift_of_revenue,
    "a winner, or any of three guardrails": guardrails,
    "a winner, or segments that differ": segments,
    "days that swing beyond chance": swinging,
    "a store, with repeat purchases, one arm's retries and a guardrail": live_purchases,
}


def is_false(cell, seed):
    return CELLS[cell](np.random.default_rng(seed))


def visitors_needed(seed, size=40_000):
    """Without and with a covariate whose correlation with the reward is 0.7."""
    rng = np.random.default_rng(seed)
    frame, before = users(rng, size=size), rng.normal(size=size)
    noise = 0.7 * before + 0.51**0.5 * rng.normal(size=size)
    frame = frame.with_columns(before=before, reward=10 + 0.1 * (frame["arm"] == "b") + noise)
    return [
        next(n for n in range(200, size, 200) if bz.analyze(frame.head(n), **options).winner)
        for options in ({}, {"covariate": "before"})
    ]


def main(runs=1000):
    print("| Metric | False claims |\n|---|--:|")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for cell in CELLS:
            found = pool.map(is_false, [cell] * runs, range(runs), chunksize=10)
            print(f"| {cell} | {100 * sum(found) / runs:.1f} |", flush=True)
        plain, adjusted = np.mean(list(pool.map(visitors_needed, range(runs // 2))), axis=0)
    print(
        f"Visitors to a verdict: {plain:,.0f}, and {adjusted / plain:.2f} of that with a covariate"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
