"""How long the write lock is held: `python benchmarks/locks.py`. Run it on an idle machine."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from visitors import HOUR, Shop


@contextmanager
def holds(shop):
    """Yields a list, which gets the seconds of each outermost transaction."""
    database, seconds = shop.store.database, []
    transaction = database.transaction

    @contextmanager
    def timed(*names):
        start, is_outermost = time.perf_counter(), not database._depth
        with transaction(*names) as sql:
            yield sql
        if is_outermost:
            seconds.append(time.perf_counter() - start)

    database.transaction = timed
    yield seconds
    database.transaction = transaction


def report(what, seconds):
    print(f"| {what} | {1000 * max(seconds):,.0f} | {1000 * sum(seconds):,.0f} |", flush=True)


def revision(shop, folder):
    experiment, then = shop.create(name="million", reward="real"), shop.now
    first = experiment.decide()
    for _ in range(100):
        made = experiment.decide_many([None] * 10_000)
        experiment.reward_many([(d.id, shop.rng.lognormal(3, 1)) for d in made[::10]])
        shop.now += HOUR
    experiment.status()
    with holds(shop) as seconds:
        experiment.reward(first.id, 25.0, time=then)
        experiment.status()
    report("The first of a million decisions gets a reward, and the status is read", seconds)
    for name in ("log.csv", "log.parquet"):
        start = time.perf_counter()
        experiment.export(Path(folder, name))
        milliseconds = 1000 * (time.perf_counter() - start)
        print(f"| Their export to {name}, with no lock | | {milliseconds:,.0f} |")
    with holds(shop) as seconds:
        experiment.lengthen_window("2h")
        experiment.status()
    report("Their window is lengthened", seconds)


def one_unit(shop):
    (experiment := shop.create(name="one unit", reward="real")).decide("u")
    with holds(shop) as seconds:
        experiment.reward_many([(None, "u", 1.0, f"order-{k}") for k in range(10_000)])
    report("10,000 rewards for one unit", seconds)


def wide(shop):
    metrics = {f"g{k}": {"minimize": True, "guardrail": True} for k in range(20)}
    experiment = shop.create(map(str, range(100)), "wide", metrics=metrics)
    made = experiment.decide_many([None] * 10_000)
    for metric in (None, *metrics):
        paid = [d for d in made if shop.rng.random() < 0.05]
        experiment.reward_many([{"decision": d.id, "metric": metric} for d in paid])
    shop.now += HOUR
    with holds(shop) as seconds:
        experiment.status()
    report("10,000 decisions close on 100 arms with 20 guardrails", seconds)


if __name__ == "__main__":
    print("| Milliseconds | Longest hold | In all |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        shop = Shop(Path(scratch, "shop.db"))
        with shop.store:
            one_unit(shop)
            wide(shop)
            revision(shop, scratch)
