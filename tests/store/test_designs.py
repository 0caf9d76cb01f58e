"""Goals, the question that is asked, and trials, in a real store."""

import numpy as np
import pytest
import sequential
from designs import earning, until_a_verdict
from visitors import DAY, HOUR, Shop, winners

import brazo as bz

TRIAL = {
    "arms": ["ctl", "new"],
    "minimize": True,
    "policy": "uniform",
    "batch": 4,
    "blocks": True,
    "horizon": 80,
    "looks": [40, 80],
    "thresholds": [2.96, 1.97],
    "stop_on_verdict": True,
}


@pytest.mark.slow
def test_learning_beats_an_even_split_on_several_arms():
    means, batch = sequential.PROBLEMS["one stands out"]
    found = np.mean([until_a_verdict(means, 4 * batch, seed) for seed in range(12)], axis=0)
    visitors, lost = sequential.even_split(means, 4 * batch, 400)
    assert (found[0] < visitors, found[1] < 0.8 * lost, found[2]) == (True, True, 1)


@pytest.mark.slow
def test_earning_loses_less_than_thompson_sampling_with_a_floor():
    old, new = (
        np.mean([earning([0.1, 0.13], 1000, each, seed) for seed in range(4)])
        for each in ({"policy": "thompson"}, {"goal": "earn"})
    )
    assert new < 0.75 * old


def test_beaten_arms_get_almost_nothing_and_then_the_winner_nearly_all(shop):
    experiment = shop.create("abc", confirm=0)
    shop.traffic(experiment, {"a": 0.05, "b": 0.5, "c": 0.5}, 3)
    assert (experiment.decide().probabilities["a"] < 0.01, winners(experiment)) == (True, [])
    assert experiment.status()["futile"] is False
    shop.traffic(experiment, {"a": 0.05, "b": 0.5, "c": 0.9}, 3)
    assert (experiment.decide().probabilities["c"] > 0.98, winners(experiment)) == (True, ["c"])


def after_a_boom(shop, goal):
    experiment = shop.create(goal=goal, confirm=0)
    shop.traffic(experiment, {"a": 0.2, "b": 0.2}, 14, 1000)
    experiment.add_arm("c")
    shop.traffic(experiment, {"a": 0.1, "b": 0.1, "c": 0.14}, 20, 1000)
    return experiment.status()


@pytest.mark.slow
def test_earning_mostly_finds_a_better_arm_that_is_added_after_a_boom(tmp_path):
    """An unlucky start can hold the arm back for long, so one run would show little."""
    found = 0
    for seed in range(12):
        with (shop := Shop(tmp_path / f"{seed}.db", seed)).store:
            status = after_a_boom(shop, "earn")
        c = status["arms"][2]
        found += c["decisions"] > 10_000 and c["probability"] > 0.9 and status["leader"] == "c"
    assert found >= 9


def test_a_better_arm_that_is_added_after_a_boom_gets_the_traffic(shop):
    status = after_a_boom(shop, "learn")
    a, _, c = status["arms"]
    assert (c["decisions"] > 10_000, c["probability"] > 0.9, status["leader"]) == (True, True, "c")
    assert a["mean"] > c["mean"]
    assert (c["like_for_like"] > a["like_for_like"], "Like for like" in str(status)) == (True, True)


def test_which_arms_beat_the_control(shop):
    experiment = shop.create(["old", "x", "y", "bad"], control="old", floor=0.2)
    shop.traffic(experiment, {"old": 0.2, "x": 0.4, "y": 0.4, "bad": 0.05}, 4, 1000)
    verdict, file = experiment.status()["verdict"], bz.analyze(experiment.export(), control="old")
    for found in (verdict, file.to_dict()):
        claims = [found[key] for key in ("winner", "better_than_control", "worse_than_control")]
        assert claims == [None, ["x", "y"], ["bad"]]
    for answer in (experiment.status().answer(), file.answer()):
        assert answer.startswith('"x" and "y" beat the control, "old". "bad" is worse')
    experiment.pause()
    assert experiment.decide().arm == "old"


def test_a_margin_ends_a_tie_and_the_wait_is_estimated(shop):
    experiment = shop.create(margin=0.05, stop_on_verdict=True, confirm=0)
    shop.traffic(experiment, {"a": 0.3, "b": 0.3}, 2)
    assert 200 < experiment.status()["more_needed"] < 50_000
    shop.traffic(experiment, {"a": 0.3, "b": 0.3}, 10, 1000)
    status = experiment.status()
    assert (status["verdict"]["winner"], status["winner"]) == (
        None,
        status["verdict"]["good_enough"],
    )
    assert "within the margin" in status.answer()


@pytest.mark.slow
def test_a_trial_deals_blocks_across_restarts_and_ends_at_its_size(shop):
    shop.store.create("x", design=TRIAL)
    arms = []
    for patient in range(82):
        if patient % 27 == 0:
            shop.restart()
        decision = shop.store["x"].decide(patient)
        arms.append(decision.arm if decision.reason == "drawn" else decision.reason)
    assert all(sorted(arms[k : k + 4]) == ["ctl", "ctl", "new", "new"] for k in range(0, 80, 4))
    assert (arms[80:], len({tuple(arms[k : k + 4]) for k in range(0, 80, 4)}) > 3) == (
        ["full"] * 2,
        True,
    )
    with pytest.raises(bz.InputError, match="cannot change"):
        shop.store["x"].add_arm("other")


@pytest.mark.slow
def test_a_patient_with_no_outcome_is_missing_and_never_a_success(shop):
    experiment = shop.store.create("x", design=TRIAL)
    made = experiment.decide_many([None] * 80)
    died = [(d.id, k % 2) for k, d in enumerate(made) if d.arm == "ctl" or k < 8]
    experiment.reward_many(died)
    shop.now += DAY
    status, file = experiment.status(), bz.analyze(experiment.export(), design=TRIAL)
    assert (status["verdict"]["final"], status["verdict"]["winner"], file.winner) == (
        True,
        None,
        None,
    )
    assert [(arm["n"], arm["missing"]) for arm in status["arms"]] == [(40, 0), (4, 36)]


@pytest.mark.slow
def test_a_trial_is_judged_at_its_looks_and_nowhere_else(shop):
    experiment = shop.store.create("x", design=TRIAL)
    made = experiment.decide_many([None] * 60)
    experiment.reward_many([(d.id, d.arm == "ctl") for d in made[:39]])
    assert (
        experiment.status()["verdict"],
        bz.analyze(experiment.export(), design=TRIAL).winner,
    ) == (None, None)
    assert "next look is at 40" in experiment.status().answer()
    experiment.reward_many([(d.id, d.arm == "new") for d in made[39:]])
    verdict = experiment.status()["verdict"]
    assert (verdict["winner"], verdict["closed"], experiment.decide().arm) == ("new", 40, "new")
    assert bz.analyze(experiment.export(), design=TRIAL).winner == "new"
    with pytest.raises(bz.InputError, match="its own rules"):
        experiment.resume()


def test_a_batch_keeps_its_split_and_a_dropped_arm_stays_out(shop):
    experiment = shop.create("abc", batch=300, drop=True, silence="missing")
    splits = []
    for _ in range(9):
        made = experiment.decide_many([None] * 100)
        experiment.reward_many([(d.id, d.arm != "a" and shop.rng.random() < 0.5) for d in made])
        splits.append(tuple(made[0].probabilities.values()))
    assert splits[:3] == [pytest.approx((1 / 3,) * 3)] * 3
    assert (splits[2] != splits[3] == splits[5], splits[3][0], splits[8][0]) == (True, 0, 0)


def test_an_experiment_from_before_goals_keeps_its_policy(shop):
    shop.create(policy="thompson")
    shop.now += HOUR
    assert shop.create().settings.policy == "thompson"
    with pytest.raises(bz.InputError, match="other arms or settings"):
        shop.create(goal="learn")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"arms": ["a"], "goal": "win"}, "goal must be"),
        ({"arms": ["a"], "control": "b"}, "not an arm"),
        ({"arms": ["a", "b"], "looks": [10], "horizon": 10}, "needs its threshold"),
        ({"design": TRIAL, "minimize": False}, "The design sets minimize"),
        ({"design": "absent.json"}, "cannot be read"),
    ],
)
def test_bad_designs(tmp_path, settings, cause):
    with bz.open(tmp_path / "a.db") as store, pytest.raises(bz.InputError, match=cause):
        store.create("x", **settings)


@pytest.mark.slow
def test_a_trials_status_has_the_intervals_of_its_last_look(shop, tmp_path):
    arms = bz.Bernoulli([0.25, 0.1], names=["usual", "new"], minimize=True)
    bz.plan(arms, horizon=600, looks=3, control="usual", runs=500).save(tmp_path / "design.json")
    trial = shop.store.create("trial", design=tmp_path / "design.json")
    for _ in range(200):
        made = trial.decide()
        trial.reward(made.id, shop.rng.random() < (0.25 if made.arm == "usual" else 0.1))
    judged = bz.analyze(trial.export(), design=tmp_path / "design.json").to_dict()
    live, filed = trial.status()["differences"][0], judged["differences"][0]
    assert (live["low"], live["high"]) == pytest.approx((filed["low"], filed["high"]), abs=1e-3)
