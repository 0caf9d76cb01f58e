import asyncio
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import pytest
from serving import ADMIN, CLIENT, kill_under_load, served

import brazo as bz


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "shop.db"
    with (
        served("--db", path) as (_, url, _),
        httpx.Client(base_url=url, headers=ADMIN, timeout=60, trust_env=False) as client,
    ):
        client.db = path
        yield client


def create(service, name, **settings):
    reply = service.post("/v1/experiments", json={"name": name, "arms": ["a", "b"], **settings})
    assert reply.status_code == 201, reply.text
    return f"/v1/experiments/{name}"


def test_decide_and_reward(service):
    path = create(service, "basic", reward="binary", window="1h")
    made, again = (
        service.post(f"{path}/decisions", json={"unit": "u"}, headers=CLIENT).json() for _ in "12"
    )
    assert (made, made["probability"]) == (again, pytest.approx(0.5))
    replies = [
        service.post(f"{path}/rewards", json={"decision": id, "value": 1})
        for id in (made["id"], made["id"], "x")
    ]
    assert [(r.status_code, r.json()["status"]) for r in replies] == [
        (200, "accepted"),
        (200, "duplicate"),
        (404, "unknown"),
    ]
    batch = service.post(f"{path}/decisions/batch", json={"units": ["u", "v", None]}).json()[
        "decisions"
    ]
    rewards = {"rewards": [{"decision": d["id"], "value": True} for d in batch]}
    assert service.post(f"{path}/rewards/batch", json=rewards).json()["statuses"] == [
        "duplicate",
        "accepted",
        "accepted",
    ]
    assert [service.get(path).json()[key] for key in ("decisions", "rewards")] == [3, 3]
    assert 'brazo_open_decisions{experiment="basic"} 3.0' in service.get("/metrics").text


def test_tokens(service):
    path = create(service, "guarded")
    for wrong in ("", "Bearer wrong", "Basic admin-token"):
        assert (
            service.post(f"{path}/decisions", headers={"Authorization": wrong}).status_code == 401
        )
    for admin_only in (path, f"{path}/export", "/console/experiments/guarded", "/metrics"):
        assert service.get(admin_only, headers=CLIENT).status_code == 403


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("", {"name": "p", "arms": ["a"], "policy": "examples/my_policy.py:MyUCB"}, 400),
        ("", {"name": "p", "arms": ["a"], "policy": "exp3"}, 400),
        ("", {"name": "p", "arms": list(map(str, range(101)))}, 400),
        ("", {"name": "refusals", "arms": ["other"]}, 409),
        ("/absent/decisions", {}, 404),
        ("/refusals/decisions", {"unti": "u"}, 400),
        ("/refusals/decisions", {"unit": "u" * 2**20}, 413),
        ("/refusals/decisions/batch", {"units": [None] * 1001}, 400),
        ("/refusals/rewards", {"unit": "u", "value": 3.7}, 400),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(service, route, body, status):
    create(service, "refusals")
    reply = service.post(f"/v1/experiments{route}", json=body)
    assert (reply.status_code, bool(reply.json()["error"])) == (status, True)


def test_a_locked_database_gives_503(service):
    path = create(service, "locked")
    with closing(sqlite3.connect(service.db)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert service.post(f"{path}/decisions").status_code == 503
    assert service.get(path).json()["decisions"] == 0


def test_overload_is_refused_at_once():
    from brazo.service.writer import MOST_WAITING, Overloaded, Writer

    async def flood():
        writer = Writer(None)  # never started, as if stuck on the disk
        waiting = [writer.submit("a", list) for _ in range(MOST_WAITING)]
        with pytest.raises(Overloaded):
            writer.submit("a", list)
        return len(waiting)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(asyncio.run, flood()).result() == 2048


def test_too_many_connections_are_refused(tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 5000:
        pytest.skip("too few files may be open")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 5000), hard))
    with served("--db", tmp_path / "a.db") as (_, url, _), ExitStack() as stack:
        for _ in range(4096):
            stack.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(url).port)))
        assert httpx.get(f"{url}/healthz", trust_env=False).status_code == 503


def test_the_stock_openfeature_client(service):
    from openfeature import api
    from openfeature.contrib.provider.ofrep import OFREPProvider
    from openfeature.evaluation_context import EvaluationContext

    path = create(service, "flag")
    bulk = service.post("/ofrep/v1/evaluate/flags", json={"context": {"targetingKey": "u"}}).json()
    assert service.get(path).json()["decisions"] == 0
    api.set_provider(OFREPProvider(str(service.base_url), headers_factory=lambda: CLIENT))
    client, context = api.get_client(), EvaluationContext("u")
    details = client.get_string_details("flag", "default", context)
    assert details.value == next(flag["value"] for flag in bulk["flags"] if flag["key"] == "flag")
    assert service.get(path).json()["decisions"] == 1
    assert (
        client.get_string_details("absent", "default", context).error_code.name == "FLAG_NOT_FOUND"
    )
    api.shutdown()


def test_context_over_http_and_openfeature(service):
    personal = create(service, "personal", context=["plan", "age"], silence="missing")
    plain = create(service, "impersonal", policy="auto", silence="missing")
    told = {"plan": "=pro", "age": 30, "email": "a@example.org", "tags": ["x"], "url": "u" * 300}
    for name, path in (("personal", personal), ("impersonal", plain)):
        body = {"context": {"targetingKey": "u", **told}}
        assert service.post(f"/ofrep/v1/evaluate/flags/{name}", json=body).status_code == 200
        service.post(f"{path}/rewards", json={"unit": "u", "value": 1})
    header, row = service.get(f"{personal}/export").text.splitlines()
    assert (header.split(",")[-2:], row.split(",")[-2:]) == (
        ["context_plan", "context_age"],
        ["'=pro", "30.0"],
    )
    assert "context" not in service.get(f"{plain}/export").text.splitlines()[0]

    def ask(k):  # these share commits, and the bad ones must not fail the good ones
        context = {"plan": "\x07" if k % 3 == 0 else "free"}
        return service.post(f"{personal}/decisions", json={"context": context}).status_code

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(ask, range(60))) == [400, 200, 200] * 20


def test_schemathesis_finds_no_server_error(service, tmp_path):
    create(service, "fuzzed")
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "fuzzed"\n')
    program = shutil.which("schemathesis", path=Path(sys.executable).parent)
    options = "--checks not_a_server_error --max-examples 15 --seed 1 --phases coverage,fuzzing"
    command = [program, "run", f"{service.base_url}/openapi.json", *options.split()]
    run = subprocess.run(
        [*command, "-H", "Authorization: Bearer admin-token"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-3000:]


def test_kill_9_loses_nothing(tmp_path):
    assert kill_under_load(tmp_path / "shop.db", 3) > 10


def test_backup_while_serving_and_a_clean_stop(tmp_path):
    with served("--db", tmp_path / "shop.db", "--demo") as (process, _, _):
        with bz.open(tmp_path / "shop.db") as store:
            store["demo"].decide("early")
            store.backup(tmp_path / "copy.db")
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    assert not (tmp_path / "shop.db-wal").exists()
    with bz.open(tmp_path / "copy.db") as copy:
        assert copy["demo"].reward(unit="early") != "unknown"


def test_every_total_is_exact_across_retries_and_a_kill(tmp_path):
    """One arm earns 50 from a tenth of its users, and the other 30 and then 60."""
    database, path, owed = tmp_path / "shop.db", "/v1/experiments/shop", {}
    spending, sent = {"a": [50], "b": [30, 60]}, []
    for attempt in range(2):
        with (
            served("--db", database) as (process, url, _),
            httpx.Client(base_url=url, headers=ADMIN, timeout=60, trust_env=False) as client,
        ):
            create(client, "shop", reward="real", window="1h")
            for start in range(0, 5000, 1000) if not attempt else ():
                units = list(map(str, range(start, start + 1000)))
                made = client.post(f"{path}/decisions/batch", json={"units": units}).json()
                for unit, decision in zip(units, made["decisions"], strict=True):
                    orders = spending[decision["arm"]] * unit.endswith("0")
                    owed[unit] = sum(orders)
                    sent += [{"unit": unit, "value": v, "event": f"o{v}"} for v in orders]
            for reward in sent if attempt else sent[: len(sent) // 2]:
                assert client.post(f"{path}/rewards", json=reward).is_success
            process.kill()
    with bz.open(database, clock=lambda: time.time() + 3600) as store:
        assert dict(store["shop"].export().select("unit", "reward").rows()) == owed
        assert store["shop"].status()["verdict"]["winner"] == "b"


@pytest.mark.slow
def test_a_policy_that_is_slow_to_load_holds_up_no_other_experiment(tmp_path):
    from brazo.service.app import application
    from brazo.service.tokens import Tokens

    loading, go_on = threading.Event(), threading.Event()

    class Slow(bz.policies.Greedy):
        def bind(self, setting):
            loading.set()
            go_on.wait(60)

    async def visit(store):
        app = application(store, Tokens("admin-token", "client-token", "read-token"))
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), headers=CLIENT)
        async with app.lifespan_context(app), client:
            go_on.set()
            store.create("slow", ["a", "b"], policy="slow")
            store.create("quick", ["a", "b"])
            go_on.clear(), loading.clear()
            waiting = asyncio.create_task(client.post("http://x/v1/experiments/slow/decisions"))
            await asyncio.to_thread(loading.wait, 60)
            quick = await client.post("http://x/v1/experiments/quick/decisions")
            early = waiting.done()
            go_on.set()
            return quick.status_code, early, (await waiting).status_code

    with (
        bz.open(tmp_path / "a.db", policies={"slow": Slow}) as store,
        ThreadPoolExecutor(1) as pool,
    ):
        assert pool.submit(asyncio.run, visit(store)).result() == (200, False, 200)


def test_prefetches_that_share_a_commit_each_get_their_own_arms(service):
    paths = {name: create(service, name) for name in ("left", "right")}
    token = service.post("/v1/tokens", json={"experiments": list(paths)}).json()["token"]

    def prefetch(unit):
        body, headers = {"context": {"targetingKey": unit}}, {"Authorization": f"Bearer {token}"}
        flags = service.post("/ofrep/v1/evaluate/flags", json=body, headers=headers).json()["flags"]
        return {flag["key"]: flag["value"] for flag in flags}

    units = [f"u{k}" for k in range(80)]
    with ThreadPoolExecutor(16) as pool:
        reserved = list(pool.map(prefetch, units))
    for name, path in paths.items():
        made = service.post(f"{path}/decisions/batch", json={"units": units}).json()["decisions"]
        assert [each["arm"] for each in made] == [flags[name] for flags in reserved]
