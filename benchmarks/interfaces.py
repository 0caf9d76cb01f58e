"""Designs, metrics, the console and plain Python, at a usual size and at ten times that size."""

import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from commands import BRAZO, measure
from features import in_process
from serving import ADMIN, served

import brazo as bz
from brazo.compiler.cache import cache_folder

EXAMPLES, BATCH = Path(__file__).parent.parent / "examples", 1000
SETTINGS = {
    "reward": "real",
    "control": "a",
    "window": "2s",
    "metrics": {"refund": {"minimize": True, "guardrail": True}},
}


def write_orders(folder, rows):
    rng = np.random.default_rng(rows)
    user = np.sort(rng.integers(rows // 2, size=rows))
    arm, habit = rng.integers(3, size=rows)[user], rng.gamma(2, 5, rows)[user]
    columns = {
        "user": user,
        "arm": np.array(["a", "b", "c"])[arm],
        "spent": ((rng.random(rows) < 0.3) * habit * rng.lognormal(0.02 * arm, 1)).round(2),
        "refund": 1 * (rng.random(rows) < 0.03),
        "before": habit.round(2),
        "country": rng.choice(list("PQRSTUVW"), rows)[user],
        "test": user * 200 // rows,
    }
    pl.DataFrame(columns).write_csv(path := Path(folder, f"{rows}.csv"))
    return path


def commands(folder):
    """Each feature's command, and its two sizes."""
    files = [write_orders(folder, rows) for rows in (10**5, 10**6)]
    analyze = "analyze {} --arm arm --reward spent"
    trial, arms = "plan --bernoulli 0.25,0.2,0.25,0.3 --control 0", "--bernoulli 0.1,0.2,0.3,0.4"
    plain = f"--policy {EXAMPLES}/plain_policies.py:PlainThompson"
    return {
        "`analyze --unit`, 100,000 rows": (f"{analyze} --unit user", files),
        "with a guardrail": (f"{analyze} --control a --guardrail refund:lower", files),
        "with a covariate and a cap": (f"{analyze} --covariate before --cap 0.99", files),
        "by 8 segments, with a report": (f"{analyze} --by country --report {folder}/r.html", files),
        "in 100 groups": (f"{analyze} --group test", files),
        "`plan`, 10 looks at 2,000 patients": (
            f"{trial} --looks 10 --horizon {{}}",
            (2000, 20_000),
        ),
        "a plain policy, 20 runs": (f"compare {arms} {plain} --runs {{}}", (20, 200)),
        "interpreted, 100 rounds": (
            f"compare {arms} --policy auto --interpreted --runs 2 --horizon {{}}",
            (100, 1000),
        ),
        "2 slots, 1,000 rounds": (
            f"compare {arms} --slots 2 --runs 1000 --horizon {{}}",
            (10**3, 10**4),
        ),
    }


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def traffic(decide, reward, size):
    """One unit in ten buys."""
    for first in range(0, size, BATCH):
        decide(units := [f"u{k}" for k in range(first, first + BATCH)])
        reward(
            [{"unit": unit, "value": 5.0 + k % 7, "event": k} for k, unit in enumerate(units[::10])]
        )


def from_python(path, size):
    with bz.open(path) as store:
        experiment = store.create("x", list("abc"), **SETTINGS)
        found = {"traffic": seconds(traffic, experiment.decide_many, experiment.reward_many, size)}
        time.sleep(2)
        found["traffic"] += seconds(experiment.settle)  # a short job ends before any has closed
        found["status"] = seconds(experiment.status)
        found["export"] = seconds(experiment.export, path.with_suffix(".csv"))
        return found | {"forget": seconds(store.forget, "u1")}


def from_a_shell(path, size):
    """On the store that `from_python` left."""
    actions = {"status": ["x"], "export": ["x", f"{path}.csv"], "forget": ["u2"]}
    return {
        action: measure([*BRAZO, "experiment", action, *words, "--db", str(path)], cache_folder())[
            0
        ]
        for action, words in actions.items()
    }


def over_http(path, size):
    with (
        served("--db", path.with_suffix(".served")) as (_, url, _),
        httpx.Client(base_url=url, headers=ADMIN, timeout=600, trust_env=False) as client,
    ):

        def send(route, body=None):
            client.request("POST" if body else "GET", route, json=body).raise_for_status()

        send("/v1/experiments", {"name": "x", "arms": list("abc"), **SETTINGS})
        own = "/v1/experiments/x"
        batches = (
            lambda units: send(f"{own}/decisions/batch", {"units": units}),
            lambda rewards: send(f"{own}/rewards/batch", {"rewards": rewards}),
        )
        found = {"traffic": seconds(traffic, *batches, size)}
        time.sleep(2)
        found["traffic"] += seconds(send, own)
        routes = {"status": own, "export": f"{own}/export", "page": "/console/experiments/x"}
        for name, route in routes.items():
            found[name] = min(seconds(send, route) for _ in range(2))
        return found | {"forget": seconds(send, "/v1/forget", {"units": ["u1"]})}


def _pair(small, large):
    return "" if small is None else " to ".join(f"{x:.{2 + (x >= 10)}g}" for x in (small, large))


def interfaces():
    print("| Seconds | Python | Shell | HTTP |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (command, sizes) in commands(folder).items():
            both = [command.format(size).split() for size in sizes]
            warm = _pair(*map(in_process, both))
            whole = _pair(*(measure(BRAZO + words, cache_folder())[0] for words in both))
            print(f"| {name} | {warm} | {whole} | |", flush=True)
        ways = [
            [way(Path(folder, f"{size}.db"), size) for size in (30_000, 300_000)]
            for way in (from_python, from_a_shell, over_http)
        ]
        for name in ("traffic", "status", "page", "export", "forget"):
            cells = (_pair(small.get(name), large.get(name)) for small, large in ways)
            print(f"| {name}, 30,000 decisions | {' | '.join(cells)} |")
