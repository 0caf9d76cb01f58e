"""The Python client, and what each kind of token may do."""

import os
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler

import httpx
import numpy as np
import pytest
from proxy import listening, proxy_to
from serving import TOKENS, served

import brazo as bz

NAME = "promoción de otoño? 50% #1"
MADE_BY_0_3_0 = "WyJzaG9wIl0.MDKmPtHvEdsWmQL7awYJt4U31wtQY3bx"  # a token for "shop"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    path, tokens = (
        tmp_path_factory.mktemp("client") / "a.db",
        {**TOKENS, "BRAZO_READ_TOKEN": "read"},
    )
    with served(
        "--db", path, "--allow-origin", "HTTPS://Shop.example:443/", tokens=tokens
    ) as found:
        yield found[1]


@pytest.fixture
def admin(url):
    with bz.connect(url, "admin-token", timeout=20) as service:
        yield service


def test_an_experiment_from_start_to_end(admin, tmp_path):
    experiment = admin.create(NAME, ["a", "b"], reward="real", window=timedelta(seconds=2))
    made = experiment.decide_many(np.arange(1500))
    assert experiment.decide(np.int64(1499), context={"age": np.float32(30)}) == made[-1]
    assert experiment.reward(made[0], 5) == "accepted"
    assert experiment.reward(unit=1, value=7, event="e", time=datetime.now(UTC)) == "accepted"
    assert experiment.reward_many([(None, 1, 7, "e"), ("x", 1)]) == ["duplicate", "unknown"]
    experiment.add_arm("c")
    experiment.retire_arm("a")
    experiment.set_split([1, 3])
    experiment.set_exposure(0.5)
    assert [arm["probability"] for arm in experiment.status()["arms"]] == [0, 0.25, 0.75]
    experiment.pause("c", everyone=True)
    assert 'serves "c" to everyone' in str(experiment.status())
    assert admin.forget(0, 2) == 2
    time.sleep(2)
    experiment.export(tmp_path / "log.csv")
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 1499
    assert NAME in admin
    admin.delete(NAME)
    with pytest.raises(KeyError, match="no experiment"):
        experiment.decide(1, fallback="a")


def test_a_lost_reply_is_tried_again_and_counts_once(url, admin):
    admin.create("retries", ["a"], reward="real")
    with proxy_to(url) as proxy, bz.connect(proxy.url, "client-token", timeout=20) as service:
        experiment = service["retries"]
        proxy.replies_to_lose = 2
        assert experiment.decide("u").reason == "drawn"
        proxy.replies_to_lose = 2
        assert experiment.reward(unit="u", value=30) == "duplicate"
        assert experiment.reward(unit="u", value=30) == "accepted"
        proxy.replies_to_lose = 1
        assert experiment.decide(fallback="a").reason == "unreachable"
    assert [admin["retries"].status()[key] for key in ("decisions", "rewards")] == [2, 2]


@pytest.mark.parametrize("fault", ["broken", "delay"])
def test_a_failing_service_gives_the_fallback(url, fault):
    with proxy_to(url) as proxy, bz.connect(proxy.url, "client-token", timeout=0.2) as service:
        setattr(proxy, fault, 2)
        decision = service["x"].decide("u", fallback="old")
        assert (decision.arm, decision.reason) == ("old", "unreachable")
        with pytest.raises(bz.StoreError, match=r"HTTP 502|ReadTimeout|in time"):
            service["x"].decide("u")


def test_a_service_that_is_down_gives_the_fallback():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with bz.connect(f"http://127.0.0.1:{closed.getsockname()[1]}", "t", timeout=0.2) as service:
            assert [d.arm for d in service["x"].decide_many([1, 2], fallback="old")] == ["old"] * 2


def test_each_token_reaches_only_its_own_routes(url, admin):
    for name in ("mine", "other"):
        admin.create(name, ["a", "b"])
    limited, mine = admin.token("mine"), "/v1/experiments/mine"
    forged = admin.token("other").partition(".")[0] + "." + limited.partition(".")[2]

    def status(token, method, path):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.request(method, url + path, headers=headers, trust_env=False).status_code

    requests = [
        ("POST", f"{mine}/decisions"),
        ("POST", "/v1/experiments/other/decisions"),
        ("GET", mine),
        ("GET", "/metrics"),
        ("GET", "/console/overview"),
        ("GET", f"{mine}/export"),
        ("POST", f"{mine}/pause"),
        ("DELETE", mine),
    ]
    assert [status(limited, *each) for each in requests] == [200] + [403] * 7
    assert [status("read", *each) for each in requests] == [403, 403, 200, 200, 200, 403, 403, 403]
    assert {status(forged, *each) for each in requests} == {401}
    flags = httpx.post(
        f"{url}/ofrep/v1/evaluate/flags",
        json={"context": {"targetingKey": "u"}},
        headers={"Authorization": f"Bearer {limited}"},
        trust_env=False,
    )
    assert [flag["key"] for flag in flags.json()["flags"]] == ["mine"]


def test_only_named_origins_are_allowed(url, cli):
    def allowed(origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        reply = httpx.options(f"{url}/v1/experiments/x/rewards", headers=headers, trust_env=False)
        return reply.headers.get("Access-Control-Allow-Origin")

    assert allowed("https://shop.example") == "https://shop.example"
    assert allowed("https://shop.example.evil.test") is None
    status, _, errors = cli("serve", "--demo", "--allow-origin", "https://shop.example/cart")
    assert (status, "no path" in errors) == (2, True)


FORKING = """
import multiprocessing, sys
import brazo as bz

def mistakes(units):
    return sum(experiment.decide(unit) != expected[unit] for unit in units)

experiment = bz.connect(sys.argv[1], "client-token", timeout=5)["forked"]
expected = experiment.decide_many(range(400))
with multiprocessing.get_context("fork").Pool(4) as pool:
    wrong = pool.map_async(mistakes, [range(k, 400, 4) for k in range(4)])
    print(mistakes(range(100)) + sum(wrong.get()))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_forked_processes_get_their_own_replies(url, admin, python):
    admin.create("forked", ["a", "b"])
    run = python("-c", FORKING, url)
    assert run.stdout == "0\n", run.stderr[-1000:]


def http(status, kind, content):
    head = f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {len(content)}\r\n"
    return f"{head}Connection: close\r\n\r\n{content}".encode()


class Gateway(BaseHTTPRequestHandler):
    """It sends the server's `pieces`, with a pause between them."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests += 1
        with suppress(ConnectionError):
            for piece in self.server.pieces:
                self.wfile.write(piece)
                time.sleep(0.05)


PADDED = http(200, "application/json", "{" + " " * 100 + "}")
STRANGE_REPLIES = {
    "429": [http(429, "application/json", '{"error": "Slow down."}')],
    "403": [http(403, "application/json", '{"message": "Forbidden"}')],
    "html": [http(200, "text/html", "<h1>Sign in to the network</h1>")],
    "other json": [http(200, "application/json", '{"ok": true}')],
    "false gzip": [http(200, "application/json\r\nContent-Encoding: gzip", "{}")],
    "trickling head": [bytes([byte]) for byte in PADDED],
    "trickling body": [PADDED[:-100], *(bytes([byte]) for byte in PADDED[-100:])],
}


@pytest.mark.parametrize("reply", STRANGE_REPLIES)
def test_a_gateways_reply_gives_the_fallback_in_time(reply):
    with listening(Gateway) as gateway, bz.connect(gateway.url, "t", timeout=0.3) as service:
        gateway.pieces, gateway.requests = STRANGE_REPLIES[reply], 0
        experiment, start = service["x"], time.monotonic()
        assert experiment.decide("u", fallback="old").reason == "unreachable"
        assert {d.arm for d in experiment.decide_many(range(9000), fallback="old")} == {"old"}
        assert time.monotonic() - start < 2
        with pytest.raises(bz.StoreError):
            experiment.reward(unit="u")


def test_a_page_of_html_is_not_taken_for_a_change_that_was_made():
    with listening(Gateway) as gateway, bz.connect(gateway.url, "t") as service:
        gateway.pieces, gateway.requests = STRANGE_REPLIES["html"], 0
        with pytest.raises(bz.StoreError, match="not as Brazo"):
            service["x"].pause()


def test_a_gateway_that_asks_for_a_long_wait_is_not_asked_again():
    with listening(Gateway) as gateway, bz.connect(gateway.url, "t", timeout=5) as service:
        gateway.pieces, gateway.requests = [http(429, "text/plain\r\nRetry-After: 60", "")], 0
        assert (service["x"].decide("u", fallback="old").arm, gateway.requests) == ("old", 1)


def test_a_token_can_be_limited_to_deciding_or_to_metrics(url, admin):
    metrics = {"click": {"reward": "binary"}}
    admin.create("shop", ["a"], reward="real", outcome="sales", metrics=metrics)

    def accepted(token):
        headers, found = {"Authorization": f"Bearer {token}"}, []
        with httpx.Client(base_url=url, headers=headers, trust_env=False) as client:
            client.post("/v1/experiments/shop/decisions", json={"unit": "u"}).raise_for_status()
            for metric in (None, "reward", "sales", "click"):
                body = {"unit": "u", "value": 1, "metric": metric}
                single = client.post("/v1/experiments/shop/rewards", json=body)
                batch = client.post("/v1/experiments/shop/rewards/batch", json={"rewards": [body]})
                assert single.status_code == batch.status_code in (200, 403)
                if single.is_success:
                    found.append(metric)
        return found

    assert accepted(admin.token("shop", metrics=[])) == []
    assert admin["shop"].status()["rewards"] == 0
    clicks = admin.token("shop", metrics=["click"])
    assert accepted(clicks) == ["click"]
    for name in ("reward", "sales"):
        assert accepted(admin.token("shop", metrics=[name])) == [None, "reward", "sales"]
    assert len(accepted(MADE_BY_0_3_0)) == 4
    names, _, signature = clicks.split(".")
    with (
        bz.connect(url, f"{names}.{signature}") as widened,
        pytest.raises(bz.InputError, match="Send a token"),
    ):
        widened["shop"].decide("u")
