"""The Python client, and what each kind of token may do."""

import socket
import time
from datetime import UTC, datetime, timedelta

import httpx
import numpy as np
import pytest
from proxy import proxy_to
from serving import TOKENS, served

import brazo as bz

NAME = "promoción de otoño? 50% #1"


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
        with pytest.raises(bz.StoreError, match=r"HTTP 502|ReadTimeout"):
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
