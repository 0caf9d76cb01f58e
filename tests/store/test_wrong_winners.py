"""Rewards as life sends them: slow, missing, late or absurd."""

import numpy as np
import pytest
from store_calibration import CELLS, erratic, names_a_winner, paying, steady
from visitors import DAY, HOUR, MINUTE, Shop, clicks, tasks, winners

import brazo as bz

FAST = {"reward": "duration", "minimize": True}


def share(experiment, arm):
    return experiment.decide().probabilities[arm]


def warned(experiment, words):
    return any(words in warning for warning in experiment.status()["warnings"])


@pytest.mark.slow
def test_short_tasks_do_not_reach_the_verdict_first(shop):
    same, worse = (shop.create(name=name, **FAST) for name in "xy")
    shop.visit(same, {"a": tasks(steady), "b": tasks(erratic)}, 30, 200, MINUTE)
    assert (winners(same), bz.analyze(same.export()).winner) == ([], None)
    slower = tasks(lambda rng, n: rng.exponential(10, n))
    shop.visit(worse, {"a": tasks(steady), "b": slower}, 40, 400, 5 * MINUTE)
    assert winners(worse) == ["a"]


def test_a_verdict_is_about_the_arms_that_it_compared(shop):
    shop.traffic(experiment := shop.create(), {"a": 0.1, "b": 0.3}, 3)
    assert experiment.status()["verdict"]["winner"] == "b"
    experiment.add_arm("c")
    with pytest.raises(bz.InputError, match="name the arm"):
        experiment.conclude()
    shop.traffic(experiment, {"a": 0.1, "b": 0.3, "c": 0.8}, 6)
    experiment.conclude()
    assert (experiment.decide("u").arm, winners(experiment)) == ("c", ["b", "c"])
    experiment.resume()
    assert experiment.decide("u").reason == "drawn"
    experiment.retire_arm("c")
    assert experiment.status()["verdict"]["winner"] == "b"
    assert [entry["event"] for entry in experiment.status()["history"]][-5:] == [
        "concluded",
        "resumed",
        "arm retired",
        "verdict withdrawn",
        "verdict",
    ]


def test_a_winner_that_has_lost_the_lead_is_not_concluded_on(shop):
    shop.traffic(experiment := shop.create(floor=0.5), {"a": 0.4, "b": 0.1}, 1)
    assert experiment.status()["verdict"]["winner"] == "a"
    shop.traffic(experiment, {"a": 0.1, "b": 0.4}, 2)
    experiment.conclude()
    assert (experiment.decide().arm, winners(experiment)) == ("b", ["a", "b"])


@pytest.mark.parametrize("lost", [1.0, 0.6])
def test_silence_never_rewards_an_arm(shop, lost):
    experiment = shop.create(**FAST)
    arms = {"a": tasks(steady), "b": tasks(lambda rng, n: steady(rng, n) / 4, lost)}
    shop.visit(experiment, arms, 4, 400, 10 * MINUTE)
    assert share(experiment, "b") < 0.4  # even before any window has ended
    shop.visit(experiment, arms, 4, 400)
    assert (winners(experiment), share(experiment, "b") < 0.35) == ([], True)
    assert warned(experiment, '"b" gets a reward less often')
    if lost < 1:
        analysis = bz.analyze(experiment.export())
        assert (analysis.winner, analysis.obstacle) == (None, "missing")


def test_missing_rewards_deny_only_the_wins_that_they_could_reverse(shop):
    def ratings(rate, lost):
        return paying(lambda rng, n: rng.random(n) < rate, lost=lambda _: lost)

    for name, silence, lost, expected in [
        ("few", "missing", 0.1, ["b"]),
        ("many", "missing", 0.5, []),
        ("declared", "ignored", 0.5, ["b"]),
    ]:
        experiment = shop.create(name=name, silence=silence, floor=0.5)
        shop.visit(experiment, {"a": ratings(0.3, lost), "b": ratings(0.7, lost)}, 4, 400)
        assert winners(experiment) == expected
        assert bz.analyze(experiment.export()).winner == next(iter(expected), None)
    assert warned(shop.store["many"], "the missing ones could reverse")


def test_a_file_whose_leader_is_often_missing_names_no_winner():
    log = {"arm": "ab" * 200, "ms": [100, 50, 101, None, 99, None, 100, 51] * 50}
    analysis = bz.analyze(log, arm="arm", reward="ms", minimize=True)
    assert (analysis.winner, "missing ones could reverse" in analysis.answer()) == (None, True)


@pytest.mark.parametrize("settings", [{}, {"policy": "ucb1"}, {"context": True}])
@pytest.mark.slow
def test_an_unmeasured_arm_gets_at_most_an_even_share(shop, settings):
    experiment, rates = shop.create(window="1d", **settings), dict.fromkeys("abc", 0.05)
    shop.traffic(experiment, rates, 2)
    shop.now += DAY
    experiment.add_arm("c")
    shop.traffic(experiment, rates, 3)
    assert share(experiment, "c") == pytest.approx(1 / 3)


def test_slow_conversions_are_kept_and_can_be_counted(shop):
    experiment = shop.create(["old", "new"], floor=0.5)
    arms = {"old": clicks(0.2, 10 * MINUTE), "new": clicks(0.3, 4 * HOUR)}
    shop.visit(experiment, arms, 36, 300, 20 * MINUTE)
    old, new = experiment.status()["arms"]
    assert (winners(experiment), new["late"] > 500 > 20 > old["late"]) == ([], True)
    assert warned(experiment, "slower rewards could reverse")
    assert bz.analyze(experiment.export()).obstacle == "late"
    experiment.lengthen_window("10h")
    shop.visit(experiment, arms, 8, 300, 20 * MINUTE)
    shop.restart()
    experiment = shop.create(["old", "new"], floor=0.5)  # as the app does at each start
    old, new = (status := experiment.status())["arms"]
    assert (status["settings"]["window"], winners(experiment)) == (10 * HOUR, ["new"])
    assert new["mean"] == pytest.approx(0.3 * (1 - np.exp(-2.5)), abs=0.03)
    with pytest.raises(bz.InputError, match="shortened"):
        experiment.lengthen_window("2h")


def test_an_arm_whose_every_reward_takes_hours_does_not_lose(shop):
    def after(rate, delay):
        return lambda rng, n: (clicks(rate)(rng, n)[0], delay)

    experiment = shop.create()
    shop.visit(experiment, {"a": after(0.05, 10 * MINUTE), "b": after(0.065, 4 * HOUR)}, 30, 1000)
    assert winners(experiment) == []


def test_late_rewards_withdraw_a_verdict_and_restart_what_it_stopped(shop):
    experiment = shop.create(stop_on_verdict=True, confirm=0)
    made = experiment.decide_many([None] * 2000)
    experiment.reward_many([(d.id, 1) for d in made[:400] if d.arm == "a"])
    shop.now += 23 * HOUR
    assert warned(experiment, "slower rewards could reverse")
    shop.now += HOUR
    assert experiment.status()["winner"] == "a"
    experiment.reward_many([(d.id, 1) for d in made[:800] if d.arm == "b"])
    assert [experiment.status()[key] for key in ("verdict", "state")] == [None, "running"]
    experiment.lengthen_window("24.5h")
    shop.now += HOUR
    status = experiment.status()
    assert (status["winner"], status["late"], winners(experiment)) == ("b", 0, ["a", "b"])
    assert status["arms"][1]["mean"] == pytest.approx(0.4, abs=0.04)
    experiment.resume()
    assert share(experiment, "b") == pytest.approx(0.99)


def test_equally_slow_arms_still_get_their_verdict(shop):
    def heavy_tailed(rate):
        return lambda rng, n: (clicks(rate)(rng, n)[0], rng.lognormal(np.log(30 * MINUTE), 2, n))

    experiment = shop.create()
    shop.visit(experiment, {"a": heavy_tailed(0.1), "b": heavy_tailed(0.2)}, 24, 300, 15 * MINUTE)
    assert (winners(experiment), experiment.status()["verdict"]["winner"]) == (["b"], "b")


@pytest.mark.parametrize("context", [False, True])
@pytest.mark.parametrize("first", [False, True])
def test_one_absurd_reward_does_not_take_the_traffic(shop, context, first):
    experiment = shop.create(reward="count", context=context)
    arms = {arm: paying(lambda rng, n, m=m: rng.poisson(m, n)) for arm, m in (("a", 3), ("b", 2))}
    shop.visit(experiment, arms, 0 if first else 4, 400)
    experiment.reward(experiment.decide(eligible=["b"]).id, 10**6)
    shop.now += HOUR
    shop.visit(experiment, arms, 5, 400)
    assert (share(experiment, "b") < 0.15, "b" in winners(experiment)) == (True, False)
    assert warned(experiment, "One reward of 1,000,000")


def test_a_jackpot_that_recurs_counts_in_full(shop):
    arms = {
        "a": paying(lambda rng, n: rng.uniform(0.5, 1.5, n)),
        "b": paying(lambda rng, n: 400 * (rng.random(n) < 0.02)),
    }
    shop.visit(experiment := shop.create(reward="real"), arms, 12, 600)
    assert (share(experiment, "b") > 0.8, warned(experiment, "One reward")) == (True, False)


def person(rng):
    codes = {key: f"{key}{rng.integers(10**9)}" for key in ("email", "name", "ip", "session")}
    return {**codes, "city": f"c{rng.integers(40)}"}


def test_features_that_only_identify_a_request_are_left_out(shop):
    experiment, rng = shop.create(context=True), shop.rng
    for batch in range(6):
        plans = rng.choice(["a", "b"], 400).tolist()
        contexts = [{**person(rng), **({"likes": plan} if batch else {})} for plan in plans]
        made = experiment.decide_many([None] * 400, contexts=contexts)
        suited = [d.arm == plan for d, plan in zip(made, plans, strict=True)]
        paid = rng.random(400) < np.where(suited, 0.5, 0.1)
        experiment.reward_many([(made[k].id, 1) for k in np.flatnonzero(paid)])
        shop.now += HOUR
    shop.restart()
    named = [w.split('"')[1] for w in shop.store["x"].status()["warnings"] if "leaves it out" in w]
    assert (np.mean(suited) > 0.85, sorted(named)) == (True, ["email", "ip", "name", "session"])


@pytest.mark.slow
def test_leaving_a_feature_out_keeps_what_the_model_knew_of_the_rest(monkeypatch):
    rng, agents = np.random.default_rng(0), []
    requests = [{**person(rng), "x": rng.normal(), "city": f"c{k % 3}"} for k in range(118)]
    for screened in (99, 10**6):
        monkeypatch.setattr("brazo.context.encoder.SCREENED", screened)
        agents.append(agent := bz.Agent("linear-thompson", ["a", "b"], reward="real"))
        for k, request in enumerate(requests):
            agent.learn("ab"[k % 2], request["x"] * (k % 2), context=request)
        last = {"x": 1.0, "email": "one too many" if screened == 99 else None}
        agent.learn("a", 0.0, context=last)
    assert agents[0]._contextual.encoder.left_out == ["email"]
    probe = {"x": 0.1, "city": "c2"}
    assert agents[0].probabilities(context=probe) == pytest.approx(
        agents[1].probabilities(context=probe)
    )


def test_a_request_never_changes_an_experiments_kind(shop):
    (experiment := shop.create(policy="auto")).decide(context={"device": "phone"})
    shop.traffic(experiment, {"a": 0.1, "b": 0.4}, 3)
    assert (winners(experiment), experiment.status()["segments"]) == (["b"], None)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.slow
def test_equal_arms_get_no_winner_through_the_store(cell):
    assert not names_a_winner(cell, True, 0)


@pytest.mark.parametrize("smoke_test", [False, True])
@pytest.mark.slow
def test_neither_a_smoke_test_nor_one_quick_reward_ends_a_slow_arms_grace(shop, smoke_test):
    def slow(rng, n):
        return clicks(0.065)(rng, n)[0], rng.lognormal(np.log(4 * HOUR), 0.5, n)

    experiment = shop.create()
    experiment.reward(experiment.decide(eligible=["b"]).id)
    experiment.decide_many([None] * 10)
    shop.now += 2 * DAY * smoke_test
    shop.visit(experiment, {"a": clicks(0.05, 10 * MINUTE), "b": slow}, 30, 1000, 10 * MINUTE)
    assert winners(experiment) == []


def test_late_rewards_withdraw_a_verdict_whose_lead_has_dipped(shop):
    experiment = shop.create(floor=0.5, stop_on_verdict=True, confirm=0)
    made = experiment.decide_many([None] * 2000)
    experiment.reward_many([(d.id, 1) for d in made[::20] + made[1::12] if d.arm == "a"])
    experiment.reward_many([(d.id, 1) for d in made[::20] if d.arm == "b"])
    shop.now += MINUTE
    more = experiment.decide_many([None] * 2000)  # the lead halves, which is no fall
    experiment.reward_many([(d.id, 1) for d in more[::20] + more[1::22] if d.arm == "a"])
    experiment.reward_many([(d.id, 1) for d in more[::20] if d.arm == "b"])
    experiment.pause()
    shop.now += HOUR - MINUTE
    assert experiment.status()["winner"] == "a"
    shop.now += DAY
    assert experiment.status()["winner"] == "a"
    experiment.reward_many([(d.id, 1) for d in (made + more)[2::14] if d.arm == "b"])
    assert [experiment.status()[key] for key in ("verdict", "state")] == [None, "paused"]


def test_silence_is_judged_among_the_arms_on_offer(shop):
    experiment = shop.create("abc", **FAST)
    quick = tasks(lambda rng, n: steady(rng, n) / 4, 0.6)
    shop.visit(experiment, {"a": tasks(steady), "b": tasks(steady, 0.2), "c": quick}, 4, 900)
    experiment.retire_arm("a")
    assert share(experiment, "c") < 0.5


def test_an_old_outage_or_outlier_blocks_no_later_verdict(shop):
    def lasting(mean, lost=0.0):
        return tasks(lambda rng, n: rng.exponential(mean, n), lost)

    experiment = shop.create("abd", **FAST, floor=0.25)
    shop.visit(experiment, dict.fromkeys("abd", lasting(1, 1.0)), 1, 200)
    experiment.reward(experiment.decide(eligible=["d"]).id, 1e9)
    experiment.retire_arm("d")
    experiment.add_arm("c")
    shop.visit(experiment, {"a": lasting(1), "b": lasting(2), "c": lasting(3)}, 6, 2000)
    assert winners(experiment) == ["a"]


def test_a_reward_that_came_late_is_not_missing(shop):
    arms = {"a": tasks(lambda rng, n: rng.exponential(5, n)), "b": tasks(erratic)}
    experiment = shop.create(reward="duration", window="30m", floor=0.5)
    shop.visit(experiment, arms, 30, 300, 10 * MINUTE)
    assert experiment.status()["verdict"]["winner"] == "b"
    assert bz.analyze(experiment.export()).winner == "b"


def test_a_longer_window_teaches_a_contextual_model_each_decision_once(shop):
    experiment = shop.create(context=True)
    slow = lambda rng, n: (clicks(0.3)(rng, n)[0], 2 * HOUR)  # noqa: E731
    shop.visit(experiment, {"a": clicks(0.45), "b": slow}, 8, 1000)
    experiment.lengthen_window("3h")
    experiment.settle()
    assert share(experiment, "a") == pytest.approx(0.9)


@pytest.mark.parametrize("seed", [29, 32, 49])
def test_the_first_few_timeouts_already_count_against_an_arm(tmp_path, seed):
    settings, steady, erratic = CELLS["duration, long tasks outlast the window"]
    shop = Shop(tmp_path / "shop.db", seed)
    with shop.store:
        experiment = shop.create(**settings)
        shop.visit(experiment, {"a": steady, "b": erratic}, 12, 150, 5 * MINUTE)
        assert winners(experiment) == []
