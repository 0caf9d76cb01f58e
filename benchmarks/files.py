"""Paired, multivariate and ratio tests: `python benchmarks/files.py PART [RUNS or DATA FOLDER]`.

The parts are `calibration`, `power`, `savings` and `timings`.
"""

import itertools
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

import brazo as bz

LOOKS, ROWS = 12, 10_000_000


def wide(draw, arms=2, size=1500):
    def cell(rng):
        columns = dict(zip(map(str, range(arms)), draw(rng, arms, size), strict=True))
        return pl.DataFrame(columns), {"columns": list(columns), "paired": True}

    return cell


def right_or_wrong(rng, arms, size):
    return 1.0 * (rng.random((arms, size)) < rng.beta(0.5, 0.5, size))


def two_tied_at_the_top(rng, arms, size):
    return rng.normal(0, 5, size) + rng.normal(size=(arms, size)) + (np.arange(arms) < 2)[:, None]


def one_skewed(rng, arms, size):
    own = rng.normal(0, 5, size)
    return own, own + rng.exponential(size=size) - 1


def rarely_far_worse(rng, arms, size):
    own = rng.uniform(0.5, 0.9, size)
    return own, own + np.where(rng.random(size) < 0.05, -0.475, 0.025)


def combinations(rng, levels, size, effect):
    codes = rng.integers(0, levels, (size, len(levels))).T
    columns = {f"factor {k}": each for k, each in enumerate(codes)}
    frame = pl.DataFrame(columns).with_columns(reward=1.0 * (rng.random(size) < effect(codes)))
    return frame, {"reward": "reward", "factors": list(columns)}


def order_values(rng, size=6000):
    """One arm brings more orders, of the same value."""
    arm = rng.integers(0, 2, size)
    orders = rng.poisson(rng.gamma(0.5, 1 + arm))
    revenue = rng.gamma(orders + 1e-9, rng.lognormal(3, 0.8, size)) * (orders > 0)
    return pl.DataFrame({"arm": arm, "orders": orders, "reward": revenue}), {"per": "orders"}


CELLS = {
    "Paired, right or wrong": wide(right_or_wrong),
    "Paired, right or wrong, 5 arms": wide(right_or_wrong, 5),
    "Paired scores, 2 of 4 arms tied at the top": wide(two_tied_at_the_top, 4),
    "Paired scores with skewed differences": wide(one_skewed),
    "Paired scores, one far worse on 1 item in 20": wide(rarely_far_worse),
    "Three factors of 2 levels": lambda rng: combinations(rng, [2, 2, 2], 10_000, lambda _: 0.1),
    "Factors of 3 and 4 levels, two tied at the top of each": lambda rng: combinations(
        rng, [3, 4], 10_000, lambda codes: 0.05 + 0.05 * (codes < 2).sum(axis=0)
    ),
    "Revenue per order": order_values,
}


def claims(frame, options, fixed):
    try:
        found = bz.analyze(frame, **options, fixed=fixed, as_written=True)
    except bz.InputError as error:  # one log in a thousand looks adaptive by chance
        if "is adaptive" in str(error):
            return False
        raise
    if "factors" in options:
        return bool(found.interact) or any(each.winner for each in found.factors)
    return found.winner is not None


def false_claims(cell, seed):
    """At any of the looks, and at a fixed size."""
    frame, options = CELLS[cell](np.random.default_rng(seed))
    sizes = np.geomspace(frame.height / 100, frame.height, LOOKS).astype(int)
    peeking = any(claims(frame.head(size), options, False) for size in sizes)
    return peeking, claims(frame, options, True)


def in_parallel(work, runs):
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return 100 * np.mean(list(pool.map(work, range(int(runs)), chunksize=20)), axis=0)


def calibration(runs=1000, first=0):
    print(f"| No arm is best | At {LOOKS} looks | With `--fixed` |\n|---|--:|--:|")
    for cell in list(CELLS)[int(first) :]:
        peeking, fixed = in_parallel(partial(false_claims, cell), runs)
        print(f"| {cell} | {peeking:.1f} | {fixed:.1f} |", flush=True)


def finds_the_level(levels, seed):
    """In the factor with the most levels, by factor and with the combinations as arms."""
    rng = np.random.default_rng(seed)
    frame, options = combinations(rng, levels, 50_000, lambda codes: 0.05 + 0.01 * (codes[-1] == 0))
    by_factor = bz.analyze(frame, **options, fixed=True).factors[-1].winner == "0"
    flat = frame.select("reward", arm=pl.concat_str(options["factors"], separator=" "))
    return by_factor, claims(flat, {}, True)


def power(runs=1000):
    print("| Levels | Found by factor | Any winner among 36 arms |\n|---|--:|--:|")
    for levels in ([2, 2, 3, 3], [4, 3, 3], [3, 3, 4], [6, 6]):
        by_factor, flat = in_parallel(partial(finds_the_level, levels), runs)
        print(f"| {levels} | {by_factor:.1f} | {flat:.1f} |", flush=True)


def questions_needed(scores, paired):
    for size in np.unique(np.geomspace(20, scores.height, 40).astype(int)):
        asked = {"columns": scores.columns, "paired": paired, "as_written": True}
        if bz.analyze(scores.head(size), **asked).winner:
            return size
    return np.inf


def savings(data):
    def needed(pairs):
        mixed = (each.sample(fraction=1, shuffle=True, seed=k) for k, each in enumerate(pairs))
        found = np.array([[questions_needed(each, p) for p in (False, True)] for each in mixed])
        both = found[np.isfinite(found).all(axis=1)]
        apart, paired = np.median(both, axis=0)
        print(
            f"verdicts in {np.isfinite(found).sum(axis=0)} of {len(found)}, apart and paired; "
            f"where both came, medians of {apart:.0f} and {paired:.0f} questions, and "
            f"{1 - both[:, 1].sum() / both[:, 0].sum():.0%} fewer in all"
        )

    routed = pl.read_csv(Path(data, "routellm_outcomes.csv")).select("^.*_correct$")
    needed([routed] * 200)
    scores = pl.read_csv(Path(data, "alpaca_eval_scores.csv"), infer_schema_length=None)[:, 1:]
    pairs = list(itertools.combinations(scores.columns, 2))
    needed(
        [scores.select(pairs[k]) for k in np.random.default_rng(0).permutation(len(pairs))[:200]]
    )


def timings():
    rng = np.random.default_rng(0)
    users, buyers = pl.Series(rng.permutation(ROWS)), pl.Series(rng.integers(0, ROWS, ROWS))
    variant = pl.Series(["control", "treatment"]).gather(rng.integers(0, 2, ROWS))
    converted, revenue = 1 * (rng.random(ROWS) < 0.1), rng.lognormal(3, 1, ROWS).round(2)

    def times(days):
        moments = pl.Series(1000 * (1_770_000_000 + rng.integers(0, days * 86_400, ROWS)))
        return moments.cast(pl.Datetime("ms")).dt.strftime("%Y-%m-%d %H:%M:%S")

    def both(paths, options):
        start = time.perf_counter()
        for path in paths:
            pl.read_csv(path)
        read = time.perf_counter()
        bz.analyze(paths if paths[1:] else paths[0], **options)
        return read - start, time.perf_counter() - read

    def timed(name, tables, **options):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{k}.csv") for k in range(len(tables))]
            for table, path in zip(tables, paths, strict=True):
                pl.DataFrame(table).write_csv(path)
            raw, whole = np.median([both(paths, options) for _ in range(5)], axis=0)
        print(f"| {name} | {raw:.2f} | {whole:.2f} | {whole / raw:.1f} |", flush=True)

    print("| 10 million rows | `read_csv` | `analyze` | Ratio |\n|---|--:|--:|--:|")
    asked = {"arm": "variant", "reward": "reward"}
    three = {"user": users, "variant": variant, "reward": converted}
    timed("User, variant, 0/1", [three], **asked)
    timed("The same, with `--unit`", [three], **asked, unit="user")
    timed("User, variant, revenue", [three | {"reward": revenue}], **asked)
    timed(
        "Arm, 0/1, probability",
        [{"arm": variant, "reward": converted, "probability": np.full(ROWS, 0.5)}],
    )
    chances = rng.dirichlet([5, 5], ROWS // 1000).repeat(1000, axis=0).round(6)
    played = 1 * (rng.random(ROWS) > chances[:, 0])
    own = chances[np.arange(ROWS), played]
    timed("The same, adaptive", [{"arm": played, "reward": converted, "probability": own}])
    for kind, name in (("numbers", lambda ids: ids), ("text", lambda ids: "u" + ids.cast(str))):
        exposures = {"user": name(users), "variant": variant, "time": times(14)}
        events = {"user": name(buyers), "time": times(28), "revenue": revenue}
        timed(
            f"A join, with {kind} as ids",
            [exposures, events],
            arm="variant",
            reward="revenue",
            unit="user",
        )


if __name__ == "__main__":
    parts = {"calibration": calibration, "power": power, "savings": savings, "timings": timings}
    parts[sys.argv[1]](*sys.argv[2:])
