"""Starts the service in a process of its own, on a free loopback port, and kills it under load."""

import os
import random
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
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
            threading.Thread(target=process.stderr.read, daemon=True).start()  # or the pipe fills
            httpx.get(f"{url}/healthz", timeout=60, trust_env=False).raise_for_status()
            yield process, url, line
        finally:
            process.kill()


def visit(urls, stop, decided, rewarded):
    """Asks each service about every unit, and tries again after any failure, as a client would."""

    def post(client, url, route, body):
        with suppress(httpx.TransportError):
            reply = client.post(f"{url}/v1/experiments/x/{route}", json=body)
            if reply.status_code != 503:
                return reply.raise_for_status().json()
        time.sleep(0.02)

    with httpx.Client(headers=CLIENT, trust_env=False, verify=False, timeout=30) as client:
        while not stop.is_set():
            unit = f"u{len(decided)}"  # visitors race for the same one
            known = [*urls]
            stop.wait(0 if known else 0.02)
            for url in random.sample(known, len(known)):
                if told := post(client, url, "decisions", {"unit": unit}):
                    assert decided.setdefault(unit, told) == told
                    if done := post(client, url, "rewards", {"decision": told["id"], "value": 1}):
                        rewarded.append((unit, done["status"]))


@contextmanager
def under_load(place, urls):
    """Afterwards, checks each acknowledged decision and reward. Yields the decisions so far."""
    with bz.open(place) as store:
        store.create("x", ["a", "b"], window="1d")
    stop, decided, rewarded = threading.Event(), {}, []
    with ThreadPoolExecutor(8) as pool:
        visitors = [pool.submit(visit, urls, stop, decided, rewarded) for _ in range(8)]
        try:
            yield decided
        finally:
            stop.set()
    for visitor in visitors:
        visitor.result()
    accepted = [unit for unit, answer in rewarded if answer == "accepted"]
    assert len(accepted) == len(set(accepted))
    assert {answer for _, answer in rewarded} <= {"accepted", "duplicate"}
    with bz.open(place) as store, store.transaction() as sql:
        experiment = store["x"]
        stored = experiment.status()
        for unit, told in decided.items():
            assert experiment.decide(unit)[:2] == (told["id"], told["arm"])
        assert all(experiment.reward(unit=unit) == "duplicate" for unit in dict(rewarded))
        rows = sql.execute("SELECT count(*), count(DISTINCT unit), count(reward) FROM decisions")
        assert rows.fetchone() == (stored["decisions"], stored["decisions"], stored["rewards"])


def await_more(decided, count=10):
    wanted, deadline = len(decided) + count, time.monotonic() + 60
    while len(decided) < wanted:
        assert time.monotonic() < deadline, "no decisions are being made"
        time.sleep(0.01)


def kill_under_load(place, kills):
    """Returns how many decisions were acknowledged."""
    urls = []
    with under_load(place, urls) as decided:
        for kill in range(kills):
            with served("--db", place) as (_, url, _):
                urls.append(url)
                await_more(decided, 10 + kill % 17)
                urls.clear()
    return len(decided)


def fail_under_load(server, rounds):
    """Two services share a database. Each round kills one of them and crashes the database."""
    place, urls = server.new_database(), []
    with under_load(place, urls) as decided, served("--db", place) as (_, steady, _):
        for _ in range(rounds):
            with served("--db", place) as (_, doomed, _):
                urls[:] = steady, doomed
                await_more(decided)
                server.crash()
                server.start()
                await_more(decided)
            await_more(decided)
    return len(decided)
