"""Starts the service in a process of its own, on a free loopback port, and kills it under load."""

import os
import re
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager, suppress

import httpx

import brazo as bz

ADMIN, CLIENT = ({"Authorization": f"Bearer {token}"} for token in ("admin-token", "client-token"))
TOKENS = {"BRAZO_ADMIN_TOKEN": "admin-token", "BRAZO_CLIENT_TOKEN": "client-token"}


@contextmanager
def served(*arguments, tokens=TOKENS):
    """Yields the process, its address, and the line that it announced itself with."""
    command = [sys.executable, "-m", "brazo", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(
        command, env={**os.environ, **tokens}, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            line = next(line for line in process.stderr if line.startswith("Dashboard"))
            url = re.search(r"http://[^/]+", line)[0]
            httpx.get(f"{url}/healthz", timeout=60, trust_env=False).raise_for_status()
            yield process, url, line
        finally:
            process.kill()


def kill_under_load(path, kills):
    """Returns how many decisions were acknowledged, after checking each of them and its reward."""
    with bz.open(path) as store:
        store.create("x", ["a", "b"], window="1d")
    decided, rewarded = {}, set()

    def visit(url):
        base = f"{url}/v1/experiments/x"
        with (
            httpx.Client(headers=CLIENT, base_url=base, trust_env=False, verify=False) as client,
            suppress(httpx.TransportError),
        ):
            for _ in range(100_000):
                unit = uuid.uuid4().hex
                decided[unit] = (
                    client.post("decisions", json={"unit": unit}).raise_for_status().json()
                )
                client.post(
                    "rewards", json={"decision": decided[unit]["id"], "value": 1}
                ).raise_for_status()
                rewarded.add(unit)

    for kill in range(kills):
        with served("--db", path) as (process, url, _):
            visitors = [threading.Thread(target=visit, args=[url]) for _ in range(8)]
            for visitor in visitors:
                visitor.start()
            time.sleep(0.2 + 0.013 * (kill % 17))
            process.kill()
            for visitor in visitors:
                visitor.join()
    with bz.open(path) as store, store.transaction():
        experiment = store["x"]
        stored = experiment.status()
        for unit, told in decided.items():
            assert experiment.decide(unit)[:2] == (told["id"], told["arm"])
        assert all(experiment.reward(unit=unit) == "duplicate" for unit in rewarded)
        rows = store.database.sql.execute(
            "SELECT count(*), count(DISTINCT unit), count(reward) FROM decisions"
        )
        assert rows.fetchone() == (stored["decisions"], stored["decisions"], stored["rewards"])
    return len(decided)
