import contextlib
import shutil

import numpy as np
import pytest
from scipy import stats
from visitors import HOUR

import brazo as bz

PROBES = [{"plan": "free", "age": 20}, {"plan": "pro"}, {"plan": "new", "height": 3}]


def traffic(shop, experiment, rounds=4, size=400):
    """Four in five are free and like a a little; the rest are pro, and like b a lot."""
    rng = np.random.default_rng(int(shop.now))
    rates = {"free": {"a": 0.4, "b": 0.25}, "pro": {"a": 0.05, "b": 0.95}}
    for _ in range(rounds):
        plans = rng.choice(list(rates), size, p=[0.8, 0.2]).tolist()
        contexts = [{"plan": plan, "age": rng.integers(18, 80)} for plan in plans]
        made = experiment.decide_many([None] * size, contexts=contexts)
        paid = [rng.random() < rates[p].get(d.arm, 0) for p, d in zip(plans, made, strict=True)]
        experiment.reward_many([(d.id, 1) for d, won in zip(made, paid, strict=True) if won])
        shop.now += HOUR


def probabilities(experiment):
    return [list(experiment.decide(context=c).probabilities.values()) for c in PROBES]


@pytest.mark.parametrize("policy", ["auto", "logistic-thompson", "squarecb"])
@pytest.mark.slow
def test_a_restart_or_another_process_has_the_same_probabilities(shop, policy):
    experiment = shop.create(policy=policy, context=True)
    with bz.open(shop.path, clock=lambda: shop.now) as other:
        for rounds in (1, 3, 1):  # before, across and after a save of the model
            traffic(shop, experiment, rounds)
            assert probabilities(other["x"]) == probabilities(experiment)
            shop.now += HOUR
    before = probabilities(experiment)
    shop.restart()
    assert probabilities(shop.store["x"]) == before
    assert before[1][1] > 0.8 > 0.5 > before[0][1]


@pytest.mark.slow
def test_what_was_rolled_back_is_not_learned(shop):
    experiment = shop.create(policy="linear-thompson", silence="missing")
    first, second = experiment.decide_many([1, 2], contexts=PROBES[:2])
    with contextlib.suppress(ZeroDivisionError), shop.store.transaction():
        experiment.reward(first.id, 1)
        probabilities(experiment)
        raise ZeroDivisionError
    experiment.reward(second.id, 0)
    before = probabilities(experiment)
    shop.restart()
    assert probabilities(shop.store["x"]) == before


@pytest.mark.slow
def test_logged_probabilities_are_the_ones_used(shop):
    traffic(shop, experiment := shop.create(policy="linear-thompson"), 1, 30)
    made = experiment.decide_many([None] * 4000, contexts=[PROBES[0]] * 4000)
    chance = made[0].probabilities["a"]
    assert stats.binomtest(sum(d.arm == "a" for d in made), 4000, chance).pvalue > 1e-4
    only = experiment.decide(context=PROBES[1], eligible=["a"])
    assert only.probabilities == {"a": 1, "b": 0}


@pytest.mark.slow
def test_status_export_analysis_and_a_warm_start(shop, tmp_path):
    traffic(shop, experiment := shop.create(context=True, floor=0.2), 10, 1000)
    status = experiment.status()
    favoured = {row["who"]: row["arm"] for row in status["segments"]}
    assert (favoured, status["verdict"]) == ({"plan: free": "a", "plan: pro": "b"}, None)
    experiment.export(log := tmp_path / "log.csv")
    _, low, high = (learned := bz.evaluate(log)).estimates["dr"]
    assert (low < 0.8 * 0.4 + 0.2 * 0.95 < high, learned.gain["paid"]) == (True, True)
    (gap,) = bz.analyze(log, control="a").differences
    assert gap.low < 0.8 * -0.15 + 0.2 * 0.9 < gap.high

    warm, agent = shop.create(name="y", context=True, floor=0), bz.Agent("auto", list("ab"))
    for learner in (warm, agent):
        learner.warm_start(log)
    shop.restart()
    assert [shop.store["y"].decide(context=c).arm for c in PROBES[:2]] == ["a", "b"]
    assert agent.predict(PROBES[0]) == pytest.approx({"a": 0.4, "b": 0.25}, abs=0.05)
    with pytest.raises(bz.InputError, match="once"):
        shop.store["y"].warm_start(log)


def test_a_warm_start_without_context(shop):
    experiment = shop.create(policy="thompson", floor=0)
    experiment.warm_start({"arm": ["a", "b"], "won": [1, 0]}, arm="arm", reward="won")
    assert experiment.decide().probabilities["a"] == pytest.approx(5 / 6, abs=1e-4)


@pytest.mark.slow
def test_an_added_arm_borrows_by_its_features(shop):
    described = {"a": {"kind": "cheap"}, "b": {"kind": "fancy"}}
    traffic(shop, experiment := shop.create(policy="squarecb", floor=0, arm_features=described))
    experiment.add_arm("c", {"kind": "fancy"})
    experiment.add_arm("d", {"kind": "cheap"})
    _, _, fancy, cheap = probabilities(experiment)[1]
    assert fancy > 2 * cheap


def test_a_plain_policy_logs_context_and_says_so(shop):
    (experiment := shop.create()).decide("u", context={"plan": "pro"})
    shop.now += HOUR
    assert experiment.export()["context_plan"].to_list() == ["pro"]
    assert "does not use them" in experiment.status()["warnings"][0]
    with pytest.raises(bz.InputError, match="200 features"):
        experiment.decide(context=dict.fromkeys(map(str, range(201)), 1))
    experiment.decide(context=dict.fromkeys(map(str, range(200)), 1))
    assert "past the first 200" in experiment.status()["warnings"][1]
    with pytest.raises(bz.InputError, match="stop_on_verdict"):
        shop.create(name="y", context=True, stop_on_verdict=True)


@pytest.mark.slow
def test_files_of_format_2_give_the_probabilities_that_they_were_saved_with(inputs, tmp_path):
    with bz.open(shutil.copy(inputs / "format-2.db", tmp_path)) as store:
        assert (store["x"].export().height, store["x"].status()["rewards"]) == (60, 20)
        assert probabilities(store["x"])[0][0] == pytest.approx(0.7269, abs=1e-3)
    agent = bz.Agent.load(inputs / "format-2.json")
    assert agent.predict(PROBES[0])["a"] == pytest.approx(0.4888786, abs=1e-6)


def test_a_file_of_format_1_takes_context_and_keeps_its_experiments(inputs, tmp_path):
    with bz.open(shutil.copy(inputs / "format-1.db", tmp_path)) as store:
        old = store["banner"]
        settings = {k: v for k, v in old.status()["settings"].items() if k != "context"}
        assert store.create("banner", ["red", "blue"], **settings).export().height == 300
        assert (
            store.create("new", ["a", "b"], context=True).decide(context={"x": 1}).probability
            == 0.5
        )


@pytest.mark.slow
def test_an_export_keeps_codes_direction_and_who_was_offered_what(shop, tmp_path):
    experiment, rng = (
        shop.create(context=True, reward="real", minimize=True),
        np.random.default_rng(0),
    )
    fastest = {"10": "a", "20": "b", "30": "a", "40": "a"}
    for batch in range(10):
        if batch == 7:
            experiment.add_arm("c")
        codes = rng.choice(list(fastest), 300).tolist()
        contexts = [
            {"zip": code, "age": 30.0 if k % 20 else "unknown"} for k, code in enumerate(codes)
        ]
        made = experiment.decide_many([None] * 300, contexts=contexts)
        took = [
            rng.normal(100 if d.arm == fastest[c] else 200)
            for d, c in zip(made, codes, strict=True)
        ]
        experiment.reward_many([(d.id, value) for d, value in zip(made, took, strict=True)])
    experiment.reward(experiment.decide(context={"zip": "10"}, eligible=["b"]).id, 200)
    experiment.export(log := tmp_path / "log.csv")
    learned = bz.evaluate(log)
    assert (learned.estimates["dr"][0], learned.gain["paid"]) == (pytest.approx(100, abs=2), True)
    assert learned.agent.predict({"zip": "20", "age": 30})["b"] == pytest.approx(100, abs=5)
    assert bz.analyze(log).winner == "a"


def test_only_listed_features_and_counted_decisions_leave_a_trace(shop):
    listed, plain = shop.create(context=["device"]), shop.create(name="y", policy="auto")
    listed.decide(context=["secret", 3])
    listed.decide(context={"Device": "phone"})
    plain.decide(context={"device": "phone"}, force="a")
    shop.now += HOUR
    assert not [name for name in listed.export().columns if name.startswith("context")]
    assert listed.status()["warnings"] == ['No request has had "device" yet.']
    assert plain.status()["segments"] is None
