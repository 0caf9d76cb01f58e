import itertools
import math
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from visitors import HOUR, winners

import brazo as bz


def teach(shop, experiment, **rewards):
    experiment.reward_many(
        [(experiment.decide(eligible=[arm]).id, r) for arm, r in rewards.items()]
    )
    shop.now += HOUR


def test_a_restart_keeps_the_prior_and_counts_once(shop):
    teach(shop, shop.create(policy="thompson", floor=0), a=1)
    waiting = shop.store["x"].decide("u")
    shop.restart()
    shop.restart()
    experiment = shop.store["x"]
    assert experiment.decide().probabilities["a"] == pytest.approx(2 / 3, abs=1e-4)  # Beta(2, 1)
    assert [experiment.reward(waiting.id, 1) for _ in "12"] == ["accepted", "duplicate"]


def test_the_logged_probability_is_the_one_used(shop):
    teach(shop, experiment := shop.create(policy="thompson", floor=0), a=1, b=0)
    made = experiment.decide_many([None] * 10_000)
    assert made[0].probabilities == pytest.approx({"a": 5 / 6, "b": 1 / 6}, abs=1e-4)
    assert stats.binomtest(sum(d.arm == "a" for d in made), 10_000, 5 / 6).pvalue > 1e-4


@pytest.mark.slow
def test_the_floor(shop):
    teach(shop, experiment := shop.create("abc", policy="greedy", floor=0.1), a=1, b=0, c=0)
    assert list(experiment.decide().probabilities.values()) == pytest.approx([0.8, 0.1, 0.1])
    with pytest.raises(bz.InputError, match="floor"):
        shop.create("abc", "y", floor=0.34)


def test_repeated_unknown_and_late_rewards(shop):
    experiment = shop.create()
    first, second = experiment.decide_many(["u", "v"])
    forged = first.id.split("-")[0] + "-0"
    answers = [experiment.reward(id, 1) for id in (first.id, first.id, "nonsense", forged)]
    shop.now += HOUR
    assert [*answers, experiment.reward(second.id)] == [
        "accepted",
        "duplicate",
        "unknown",
        "unknown",
        "late",
    ]
    status = experiment.status()
    assert [status[key] for key in ("rewards", "duplicate", "unknown", "late", "open")] == [
        1,
        1,
        2,
        1,
        0,
    ]


def test_fast_arms_do_not_look_better(shop):
    experiment, rng, due, shares = (
        shop.create(["fast", "slow"], window="24h"),
        np.random.default_rng(1),
        {},
        [],
    )
    for hour in range(48):
        experiment.reward_many(due.pop(hour, []))
        made = experiment.decide_many([None] * 300)
        shares.append(made[0].probabilities["fast"])
        for decision in (d for d in made if rng.random() < 0.1):
            due.setdefault(hour + 23 * (decision.arm == "slow"), []).append((decision.id, 1))
        experiment.reward_many(due.pop(hour, []))
        shop.now += HOUR
    status = experiment.status()
    assert shares[:24] == pytest.approx([0.5] * 24)
    assert (status["verdict"], status["late"]) == (None, 0)
    assert [arm["mean"] for arm in status["arms"]] == pytest.approx([0.1, 0.1], abs=0.02)


def test_order_of_arrival_does_not_matter(shop):
    states = []
    for k, order in enumerate(itertools.permutations(range(3))):
        experiment = shop.create(name=f"x{k}", silence="missing")
        made = [experiment.decide(eligible=[arm]) for arm in "aab"]
        for i in order:
            experiment.reward(made[i].id, (1, 0, 1)[i])
        states.append(experiment.status()["arms"])
    assert states == [states[0]] * 6


def test_silence_is_zero_or_missing_and_is_noticed(shop):
    clicks, ratings = shop.create(), shop.create(name="y", silence="missing")
    for experiment in (clicks, ratings):
        experiment.decide_many([None] * 1000)
    shop.now += HOUR
    assert [sum(arm["n"] for arm in e.status()["arms"]) for e in (clicks, ratings)] == [1000, 0]
    assert "no reward has ever arrived" in clicks.status()["warnings"][0]


def test_a_unit_keeps_its_arm(shop):
    before = {name: shop.create(name=name).decide("user") for name in "xy"}
    for name, decision in before.items():
        shop.traffic(shop.store[name], {"a": decision.arm != "a", "b": decision.arm != "b"}, 2)
    shop.restart()
    for name, decision in before.items():
        assert shop.store[name].decide("user") == decision
        assert shop.store[name].status()["decisions"] == 801


def test_forced_and_prefetched_arms_count_for_nothing(shop):
    experiment = shop.create()
    forced = experiment.decide("tester", force="b")
    assert (forced.arm, experiment.reward(forced.id, 1)) == ("b", "ignored")
    units = list(map(str, range(50)))
    shown = [d.arm for d in experiment.decide_many(units, prefetch=True)]
    shop.now += HOUR
    assert (experiment.status()["decisions"], experiment.export().height) == (0, 0)
    assert [d.arm for d in experiment.decide_many(units)] == shown


def test_unavailable_arms(shop):
    experiment = shop.create("123")
    assert experiment.decide(eligible=["1", "2"]).probabilities["3"] == 0
    shop.now += HOUR
    assert experiment.export()["p_3"].to_list() == [0]
    with pytest.raises(bz.InputError, match="No arm is eligible"):
        experiment.decide(eligible=[])


def test_arms_change_mid_run(shop):
    shop.traffic(experiment := shop.create(), dict.fromkeys("ab", 0.1))
    pending = experiment.decide(eligible=["b"])
    experiment.add_arm("c")
    experiment.retire_arm("b")
    assert experiment.reward(pending.id, 1) == "accepted"
    shop.traffic(experiment, dict.fromkeys("ac", 0.5))  # both improve; only c lacks a poor past
    a, b, c = experiment.status()["arms"]
    assert (experiment.status()["verdict"], b["probability"], b["n"]) == (None, 0, b["decisions"])
    assert c["mean"] > a["mean"] + 0.1
    assert bz.analyze(experiment.export()).winner is None


@pytest.mark.parametrize("value", [3.7, math.nan, math.inf])
def test_a_bad_reward_is_refused(shop, value):
    decision = (experiment := shop.create()).decide()
    with pytest.raises(bz.InputError, match="0 or 1"):
        experiment.reward(decision.id, value)
    assert experiment.reward(decision.id, 1) == "accepted"


def test_traffic_forgets_and_a_verdict_may_end_the_experiment(shop):
    experiment = shop.create(minimize=True, half_life="2h", confirm=0)
    shop.traffic(experiment, {"a": 0.1, "b": 0.4})
    assert experiment.status()["verdict"]["winner"] == "a"
    shop.traffic(experiment, {"a": 0.9, "b": 0.1})
    assert winners(experiment) == ["a", "b"]
    assert experiment.decide().probabilities["b"] == pytest.approx(0.99)
    ending = shop.create(name="y", stop_on_verdict=True, confirm=0)
    shop.traffic(ending, {"a": 0.1, "b": 0.4})
    assert (ending.decide("new").arm, ending.status()["state"]) == ("b", "concluded")
    with pytest.raises(bz.InputError, match="concluded"):
        ending.add_arm("c")


def test_the_export_gives_the_same_answer(shop, cli, tmp_path):
    experiment = shop.create(["=1+1", "007"], holdout=0.2, stop_on_verdict=True)
    shop.traffic(experiment, {"=1+1": 0.4, "007": 0.2}, 1, 3000)
    (live,) = experiment.status()["verdict"]["differences"]
    experiment.export(tmp_path / "log.csv")
    assert ",=1+1" not in (tmp_path / "log.csv").read_text()
    analysis = bz.analyze(tmp_path / "log.csv")
    assert (analysis.winner, analysis.warnings) == ("=1+1", [])
    assert -analysis.differences[0].estimate == pytest.approx(live["estimate"], abs=0.01)
    assert experiment.status()["holdout"]["n"] == pytest.approx(600, abs=90)
    assert cli("evaluate", tmp_path / "log.csv", "--target", "uniform")[0] == 0


def test_real_rewards_in_any_units(shop):
    experiment, rng = shop.create(reward="real", minimize=True), np.random.default_rng(0)
    for _ in range(8):
        made = experiment.decide_many([None] * 200)
        experiment.reward_many([(d.id, rng.normal(1e9 + (d.arm == "b"), 1)) for d in made])
    assert experiment.status()["verdict"]["winner"] == "a"
    assert experiment.status()["arms"][0]["mean"] == pytest.approx(1e9, abs=0.2)


def test_threads_and_connections_agree_on_each_unit(shop):
    shop.create()

    def arms(_):
        with bz.open(shop.path) as store:
            return [store["x"].decide(f"u{k}").id for k in range(60)]

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(arms, range(4))
    assert (others, shop.store["x"].status()["decisions"]) == ([first] * 3, 60)


def test_a_locked_database_acknowledges_nothing(shop):
    experiment = shop.create()
    with (
        bz.open(shop.path) as other,
        other.transaction(),
        pytest.raises(bz.StoreError, match="lock"),
    ):
        experiment.decide()
    assert experiment.decide().id.startswith("1-")


@pytest.mark.parametrize("place", ["sqlite"], indirect=True)
def test_a_full_database_acknowledges_nothing(shop):
    experiment, acknowledged = shop.create(), 0
    shop.store.database.sql.execute("PRAGMA max_page_count = 20")
    with pytest.raises(bz.StoreError, match="full"):  # noqa: PT012
        while True:
            acknowledged += len(experiment.decide_many([None] * 100))
    shop.restart()
    assert shop.store["x"].status()["decisions"] == acknowledged > 0


def test_formats(shop, inputs, tmp_path):
    with bz.open(shutil.copy(inputs / "format-1.db", tmp_path)) as store:
        status = store["banner"].status()
        assert (status["decisions"], status["rewards"], status["verdict"]["winner"]) == (
            300,
            165,
            "blue",
        )
        assert store["banner"].export()["reward"].sum() == 165
        assert store["banner"].decide("user-0").id.startswith("1-")
    assert bz.Agent.load(inputs / "format-1.json").statistics()["red"] == {"pulls": 2, "mean": 0.5}
    newer = (
        "UPDATE format SET version = 99" if "://" in str(shop.path) else "PRAGMA user_version = 99"
    )
    shop.store.database.sql.execute(newer)
    with pytest.raises(bz.InputError, match="format 99"):
        bz.open(shop.path)


def test_the_command_line(cli, tmp_path, place):
    def run(*arguments):
        return cli("experiment", *arguments, "--db", place)

    assert run("status", "x")[0] == 2
    assert run("create", "x", "--arms", "a,b", "--window", "5m")[0] == 0
    assert "paused" in run("pause", "x")[1]
    assert "[c]" in run("add-arm", "x", "[c]")[1]
    assert "no verdict yet" in run("conclude", "x")[2]
    assert 'serves "b"' in run("conclude", "x", "b")[1]
    assert run("backup", tmp_path / "copy.db")[0] == 0
    assert cli("experiment", "list", "--db", tmp_path / "copy.db")[1] == "x\n"


def test_a_store_holds_a_limited_number_of_experiments(shop, monkeypatch):
    monkeypatch.setattr("brazo.store.store.MOST_EXPERIMENTS", 1)
    assert shop.create() is shop.create()
    with pytest.raises(bz.InputError, match="at most 1 experiments"):
        shop.create(name="y")
