"""Live serving: `python benchmarks/live.py service stores growth console kills`, or some of them.

The first four need wrk, and `stores` and `kills` need PostgreSQL.
"""

import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx
from postgresql import postgresql
from serving import ADMIN, fail_under_load, kill_under_load, served
from visitors import DAY, Shop

import brazo as bz

# Every unit is new, and scattered through the index as real ids are.
REQUESTS = """
math.randomseed(os.time())
local size = %d
local headers = {Authorization = "Bearer client-token", ["Content-Type"] = "application/json"}
local function unit()
  return string.format('"%%08x%%08x"', math.random(2^31 - 1), math.random(2^31 - 1))
end
local function context()
  if not %s then return "" end
  return ',"context":{"age":' .. math.random(18, 80) .. ',"city":"c' .. math.random(20) .. '"}'
end
function request()
  if size == 1 then
    return wrk.format("POST", nil, headers, '{"unit":' .. unit() .. context() .. '}')
  end
  local units = {}
  for i = 1, size do units[i] = unit() end
  return wrk.format("POST", nil, headers, '{"units":[' .. table.concat(units, ",") .. ']}')
end
"""


def load(folder, url, size=1, connections=64, name="x", seconds=4):
    script = Path(folder, "requests.lua")
    script.write_text(REQUESTS % (size, str(name == "personal").lower()))
    url += f"/v1/experiments/{name}/decisions" + "/batch" * (size > 1)
    command = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout=10s",
        "--latency",
        "-s",
        script,
        url,
    ]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in out, out
    rate = size * float(re.search(r"Requests/sec:\s+(\S+)", out)[1])
    p50, p99 = (re.search(rf" {p}%\s+(\S+)", out)[1] for p in (50, 99))
    return f"{rate:,.0f} a second, p50 {p50}, p99 {p99}"


def view(url, name):
    """Returns the seconds that one of the console's views took."""
    with httpx.Client(headers=ADMIN, timeout=60, trust_env=False, verify=False) as client:
        return client.get(f"{url}/console/{name}").raise_for_status().elapsed.total_seconds()


def console(folder):
    """Every experiment has had traffic. The one under load closes decisions all the while."""
    shop = Shop(Path(folder, "console.db"))
    shop.now = time.time() - 365 * DAY
    with shop.store, served("--db", shop.path) as (_, url, _):
        for size in (10, 1000):
            for k in range(len(shop.store), size):
                shop.traffic(shop.create(name=f"e{k}"), {"a": 0.1, "b": 0.12}, 2, 200)
            seconds = statistics.median(view(url, "overview") for _ in range(15))
            print(f"The overview of {size:,}: {1000 * seconds:.0f} ms", flush=True)
        with bz.open(shop.path) as store:
            store.create("x", ["a", "b"], window="2s")
        load(folder, url, seconds=8)  # a young store is quicker, which would tilt the first try
        view(url, "experiments/x")
        rates = {False: [], True: []}
        for watched in (
            False,
            True,
            True,
            False,
        ) * 5:  # short turns, since a machine's speed drifts
            refresh = threading.Timer(1, view, [url, "experiments/x"])
            if watched:
                refresh.start()
            rates[watched].append(int(load(folder, url, seconds=2).split()[0].replace(",", "")))
        closed, opened = map(statistics.mean, rates.values())
        print(
            f"{closed:,.0f} decisions a second, and {opened / closed:.2f} of that with a page open"
        )


def service(folder):
    path, here = Path(folder, "service.db"), Path(__file__).parent
    with bz.open(path) as store:
        store.create("x", ["a", "b"])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "plain_service:app",
        f"--port={port}",
        "--log-level=warning",
    ]
    plain = subprocess.Popen(
        command, cwd=here, env={**os.environ, "PLAIN_DB": f"{folder}/plain.db"}
    )
    try:
        with served("--db", path) as (_, url, _):
            for _ in range(2):
                print("plain FastAPI:", load(folder, f"http://127.0.0.1:{port}"))
                print("Brazo:", load(folder, url))
            print("Brazo, batches of 1,000:", load(folder, url, 1000))
    finally:
        plain.kill()


def stores(folder):
    with postgresql() as server:
        for kind, place in (
            ("SQLite", Path(folder, "stores.db")),
            ("PostgreSQL", server.new_database()),
        ):
            with bz.open(place) as store:
                store.create("x", ["a", "b"])
                store.create("personal", ["a", "b", "c"], context=True, window="1s")
            with served("--db", place) as (_, url, _):
                print(f"{kind}:", load(folder, url))
                print(f"{kind}, one connection:", load(folder, url, connections=1))
                print(f"{kind}, with context:", load(folder, url, name="personal"))
                print(f"{kind}, batches of 1,000:", load(folder, url, 1000), flush=True)


def growth(folder):
    path, stored, now = Path(folder, "growth.db"), 0, [time.time() - 10**5]
    for size in (100_000, 10_000_000):
        with bz.open(path, clock=lambda: now[0]) as store:
            experiment, step = store.create("x", ["a", "b"]), 2**64 // size
            if stored:  # the load has moved the ledger's clock on
                now[0] = time.time()
            for first in range(stored, size, 10_000):  # in order, only so that filling is quick
                experiment.decide_many([f"{k * step:016x}" for k in range(first, first + 10_000)])
            now[0] += 4000
            experiment.settle()
        os.sync()  # so that the load does not wait behind the filling's writes
        start, stored, stop = time.perf_counter(), size, threading.Event()
        with served("--db", path) as (_, url, _):
            restart = time.perf_counter() - start

            def watch(url=url, stop=stop):
                while not stop.wait(2):
                    view(url, "experiments/x")

            view(url, "experiments/x")
            (watcher := threading.Thread(target=watch)).start()
            print(f"{size:,} stored: restart {restart:.2f} s; {load(folder, url)}", flush=True)
            stop.set()
            watcher.join()


def kills(folder):
    with postgresql() as server:
        print(f"20 kills and crashes: all {fail_under_load(server, 20):,} are intact")
    print(
        f"100 kills: all {kill_under_load(Path(folder, 'kills.db'), 100):,} acknowledged "
        "decisions are intact"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:]:
            {f.__name__: f for f in (service, stores, growth, console, kills)}[part](scratch)
