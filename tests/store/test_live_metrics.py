"""A unit's rewards add up, and other metrics ride along."""

from datetime import UTC, datetime

import numpy as np
import pytest
from visitors import DAY, HOUR, winners

import brazo as bz

GUARDED = {"refund": {"reward": "binary", "minimize": True, "guardrail": True}}


def totals(experiment, column="reward"):
    return dict(experiment.export().select("unit", column).rows())


def test_purchases_add_up_and_retries_do_not(shop):
    (experiment := shop.create(reward="real")).decide_many(["u", "v"])
    sent = [(30, "o1"), (70, "o2"), (70, "o2"), (-30, "o1"), (-30, "o1"), (71, "o2")]
    answers = [experiment.reward(unit="u", value=value, event=event) for value, event in sent]
    assert answers == ["accepted", "accepted", "duplicate", "accepted", "duplicate", "duplicate"]
    shop.now += HOUR
    assert experiment.reward(unit="u", value=5, event="o3") == "late"
    assert totals(experiment) == {"u": 70, "v": 0}
    assert any("differed from an earlier one" in text for text in experiment.status()["warnings"])
    experiment.lengthen_window("2h")
    shop.now += HOUR
    assert (totals(experiment), experiment.status()["late"]) == ({"u": 75, "v": 0}, 0)


def test_costs_add_up_too(shop):
    (experiment := shop.create(reward="real", minimize=True)).decide_many(["u", "v"])
    experiment.reward(unit="u", value=30)
    assert totals(experiment) == {"u": 30}
    assert experiment.reward(unit="u", value=70) == "accepted"
    shop.now += HOUR
    assert totals(experiment) == {"u": 100, "v": None}
    assert sum(arm["n"] for arm in experiment.status()["arms"]) == 1


@pytest.mark.parametrize(("ids", "winner"), [(False, []), (True, ["b"])])
def test_equal_rewards_with_no_id_may_be_retries(shop, ids, winner):
    experiment = shop.create(reward="real")
    for _ in range(6):
        buyers = [d for d in experiment.decide_many([None] * 500) if shop.rng.random() < 0.3]
        experiment.reward_many(
            [
                {"decision": d.id, "value": 9.0, "event": k if ids else None}
                for d in buyers
                for k in range(1 + (d.arm == "b"))
            ]
        )
        shop.now += HOUR
    assert winners(experiment) == winner
    assert bz.analyze(experiment.export()).winner == next(iter(winner), None)
    assert any("event id" in text for text in experiment.status()["warnings"]) != ids


def test_rewards_uploaded_overnight_count_by_when_they_happened(shop):
    experiment, rates = shop.create(confirm=0), {"a": 0.1, "b": 0.25}
    for _ in range(3):
        made, then = experiment.decide_many([None] * 700), shop.now + 60
        shop.now += DAY
        experiment.settle()
        sent = [{"decision": d.id, "time": then} for d in made if shop.rng.random() < rates[d.arm]]
        assert set(experiment.reward_many(sent)) == {"accepted"}
    status, analysis = experiment.status(), bz.analyze(experiment.export())
    assert (winners(experiment), analysis.winner, status["arms"][1]["probability"]) == (
        ["b"],
        "b",
        0.99,
    )
    assert [arm["mean"] for arm in status["arms"]] == pytest.approx(
        [arm.mean for arm in analysis.arms]
    )


def test_a_rewards_time_is_checked(shop):
    (experiment := shop.create()).decide("u")
    assert experiment.reward(unit="u", time=datetime.fromtimestamp(shop.now - DAY, UTC)) == "early"
    for time, cause in [(1000 * shop.now, "future"), ("2023-11-14 22:13", "needs a zone")]:
        with pytest.raises(bz.InputError, match=cause):
            experiment.reward(unit="u", time=time)
    assert experiment.reward(unit="u", time="2023-11-14T22:13:20Z") == "accepted"


def test_a_guardrail_takes_the_win_and_the_traffic(shop):
    experiment = shop.create(metrics=GUARDED)
    for hour in range(12):
        for metric, rates in ((None, (0.1, 0.3)), ("refund", (0.02, 0.08))):
            made = experiment.decide_many([f"{hour}-{k}" for k in range(600)])
            experiment.reward_many(
                [
                    {"decision": d.id, "metric": metric}
                    for d in made
                    if shop.rng.random() < rates[d.arm == "b"]
                ]
            )
        shop.now += HOUR
    shop.restart()
    status = (experiment := shop.store["x"]).status()
    assert (status["verdict"], status["harmed"]) == (None, {"b": ["refund"]})
    assert {d.arm for d in experiment.decide_many([None] * 500)} == {"a"}
    analysis = bz.analyze(experiment.export())
    assert (analysis.winner, analysis.harmed) == (None, {"b": ["refund"]})
    live, filed = status["metrics"][1]["differences"][0], analysis.metrics[1].differences[0]
    assert (live["low"], live["high"]) == pytest.approx((filed.low, filed.high))


@pytest.mark.parametrize(
    "metrics", [{"time": {}}, {"x": {"guard": True}}, {"x": "binary"}, {"x": {"reward": "?"}}]
)
def test_bad_metrics(shop, metrics):
    with pytest.raises(bz.InputError):
        shop.create(metrics=metrics)


@pytest.mark.slow
def test_an_older_experiment_keeps_its_first_rewards(inputs, tmp_path):
    (path := tmp_path / "old.db").write_bytes((inputs / "format-2.db").read_bytes())
    with bz.open(path) as store:
        assert {each.status()["settings"]["repeats"] for each in store.values()} == {"first"}


def test_traffic_leaves_a_winner_that_collapses(shop):
    shop.traffic(experiment := shop.create(confirm=0), {"a": 0.1, "b": 0.2}, 6, 1000)
    shop.traffic(experiment, {"a": 0.1, "b": 0.02}, 60, 1000)
    status = experiment.status()
    assert (winners(experiment), status["change"]["arm"]) == (["b", "a"], "b")
    assert status["arms"][0]["probability"] == pytest.approx(0.99)


def test_an_export_knows_which_arms_are_retired(shop):
    shop.traffic(experiment := shop.create("abc", floor=1 / 3), {"a": 0.1, "b": 0.3, "c": 0.5}, 3)
    experiment.retire_arm("c")
    assert experiment.status()["verdict"]["winner"] == bz.analyze(experiment.export()).winner == "b"


@pytest.mark.slow
def test_a_planned_trial_of_amounts_holds_with_two_treatments_tied():
    arms = bz.Gaussian({"usual": 10, "A": 12, "B": 10}, 5)
    design = bz.plan(arms, horizon=300, control="usual", runs=200).recommended.design
    assert np.min(design.thresholds) > 1.9


def test_late_refunds_bar_a_win_before_their_harm_is_proved(shop):
    refund = {"reward": "binary", "minimize": True, "guardrail": True}
    experiment = shop.create(control="a", metrics={"refund": refund})
    made = experiment.decide_many([None] * 1000)
    buyers = [d for d in made if shop.rng.random() < (0.4 if d.arm == "b" else 0.2)]
    experiment.reward_many([(d.id, 1) for d in buyers])
    shop.now += 2 * HOUR
    assert experiment.status()["verdict"]["winner"] == "b"
    experiment.reward_many([{"decision": d.id, "metric": "refund"} for d in buyers if d.arm == "b"])
    assert bz.analyze(experiment.export()).to_dict()["winner"] is None
    for step in range(3):
        status = experiment.status()
        assert not (status["verdict"] or {}).get("winner")
        assert step == 1 or "b" in {*status["suspected"], *status["harmed"]}
        experiment.lengthen_window("1d")
        shop.now += 25 * HOUR * step
