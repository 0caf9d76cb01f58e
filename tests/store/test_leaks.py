"""Passwords and people's data stay private, and one fault takes nothing else down."""

import json
import stat
import traceback

import httpx
import numpy as np
import pytest
from scipy import special
from serving import ADMIN, served
from visitors import HOUR

import brazo as bz

# Each is refused before any connection is tried, or names a socket folder that does not exist.
SPELLINGS = [
    "postgresql://me:s3c/r3t@/x?host=/none",
    "postgresql://me:s3c@r3t@/x?host=/none",
    "postgresql://me;s3cr3t@/x?host=/none",
    "postgresql:///x?host=/none&sslmode=s3cr3t",
    "postgresql:///x?host=/none&pasword=s3cr3t",
    "postgresql://me:s3c%r3t@/x?host=/none",
    "postgresql://me:s3cr3t@[/x",
    "postgresql:/me:s3cr3t@/x",
    "postgresql//me:s3cr3t@none/x",
    " postgresql://me:s3cr3t@/x",
    "postgresql+psycopg://me:s3cr3t@/x",
    "me:s3cr3t@none",
    "u:s3cr3t@none.db",
    "postgresql//me:s3cr3t@none/shop.db",
    "host=/none password=s3cr3t",
    "Server=none;Pwd=s3cr3t",
]


@pytest.mark.parametrize("address", SPELLINGS)
@pytest.mark.slow
def test_no_spelling_shows_or_stores_a_password(address, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((bz.InputError, bz.StoreError)) as caught:
        bz.open(address)
    said = ["".join(traceback.format_exception(caught.value))]
    cli("experiment", "create", "x", "--arms", "a", "--db", "a.db")
    for command in (
        ["experiment", "list", "--db", address],
        ["experiment", "move", address, "--db", "a.db"],
        ["experiment", "backup", address, "--db", "a.db"],
        ["experiment", "export", "x", address, "--db", "a.db"],
        ["analyze", address],
        ["policies", f"--db={address}"],
        ["--db", address],
    ):
        status, _, message = cli(*command)
        said.append(message if status == 2 else "s3c")
    assert [text for text in said if "s3c" in text or "r3t" in text] == []
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_new_files_are_private_and_no_mode_is_widened(shop, tmp_path):
    experiment = shop.create()
    (old := tmp_path / "old.csv").touch(0o400)
    (shared := tmp_path / "shared.csv").touch(0o644)
    for name in ("old.csv", "shared.csv", "new.csv", "new.parquet"):
        experiment.export(tmp_path / name)
    shop.store.backup(tmp_path / "copy.db")
    shop.store.copy_to(tmp_path / "moved.db")
    bz.Agent("thompson", ["a"]).save(tmp_path / "agent.json")
    assert (mode(old), mode(shared)) == (0o400, 0o644)
    assert {mode(path) for path in tmp_path.iterdir() if path not in (old, shared)} == {0o600}


def test_a_prefetch_stores_no_attributes(shop, tmp_path):
    experiment, told = shop.create(context=True), [{"diagnosis": "gout"}]
    (shown,) = experiment.decide_many(["u"], contexts=told, prefetch=True)
    shop.store.backup(tmp_path / "copy.db")
    stored = (tmp_path / "copy.db").read_bytes()
    assert (b"gout" in stored, b"diagnosis" in stored) == (False, False)
    assert experiment.decide("u", context=told[0]).arm == shown.arm
    shop.now += HOUR
    assert experiment.export()["context_diagnosis"].to_list() == ["gout"]


def test_an_experiment_that_cannot_be_served_fails_alone(place):
    with bz.open(place, policies={"mine": "greedy"}) as store:
        store.create("broken", ["a"], policy="mine")
        store.create("sound", ["a"])
    with (
        served("--db", place) as (_, url, _),
        httpx.Client(base_url=url, headers=ADMIN, timeout=60, trust_env=False) as client,
    ):
        reply = client.post("/ofrep/v1/evaluate/flags", json={"context": {"targetingKey": "u"}})
        broken, sound = reply.json()["flags"]
        assert (broken["errorCode"], sound["value"]) == ("GENERAL", "a")
        metrics = client.get("/metrics").text
    assert 'brazo_servable{experiment="broken"} 0.0' in metrics
    assert 'brazo_open_decisions{experiment="sound"} 0.0' in metrics


def test_health_follows_the_database(postgres):
    with served("--db", postgres.new_database()) as (_, url, _):
        postgres.crash()
        try:
            down = httpx.get(f"{url}/healthz", trust_env=False).status_code
        finally:
            postgres.start()
        assert (down, httpx.get(f"{url}/healthz", trust_env=False).status_code) == (503, 200)


def test_numpy_integers_are_units(shop):
    experiment = shop.create()
    assert experiment.decide_many(np.arange(3))[1] == experiment.decide(1)
    assert experiment.reward(unit=np.uint8(2), value=np.int64(1)) == "accepted"


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("prior", [0.01, 1e-4])
@pytest.mark.slow
def test_probabilities_under_a_very_weak_prior(prior, minimize):
    agent = bz.Agent(f"thompson:alpha={prior},beta={prior}", list("abcd"), minimize=minimize)
    agent.learn_many("aaabbbbc", [0, 0, 0, 1, 0, 1, 0, 1])
    rng, shapes = np.random.default_rng(0), prior + np.array([[0, 2, 1, 0], [3, 2, 0, 0]])
    size = (400_000, *shapes.shape)  # ln Gamma(a) is ln Gamma(a + 1) + ln(u) / a
    logs = np.log(rng.gamma(shapes + 1, size=size)) + np.log(rng.random(size)) / shapes
    best = ((logs[:, 0] - logs[:, 1]) * (-1 if minimize else 1)).argmax(axis=1)
    expected = np.bincount(best, minlength=4) / len(best)
    assert list(agent.probabilities().values()) == pytest.approx(expected, abs=0.004)


@pytest.mark.slow
def test_counts_under_a_very_weak_prior():
    agent = bz.Agent("thompson:alpha=0.001,beta=0.001", ["a", "b"], reward="count")
    agent.learn_many("abbb", [0, 0, 0, 0])
    expected = special.betainc(0.001, 0.001, 3.001 / 4.002)
    assert agent.probabilities()["a"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "damage",
    [
        {"pulls": [-1, 1]},
        {"total": [5, 0]},
        {"total": [-1, 0]},
        {"pulls": [None, 1]},
        {"pending": [-2, 0]},
        {"seen": -1},
    ],
    ids=str,
)
def test_a_saved_agent_with_impossible_tallies_is_refused(tmp_path, damage):
    (agent := bz.Agent("thompson", ["a", "b"])).learn_many("ab", [1, 0])
    agent.save(path := tmp_path / "agent.json")
    (state := json.loads(path.read_text()))["run"].update(damage)
    path.write_text(json.dumps(state))
    with pytest.raises(bz.InputError, match="impossible"):
        bz.Agent.load(path)
