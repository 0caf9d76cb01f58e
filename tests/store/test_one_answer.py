"""A verdict depends on the decisions, their rewards and the operations, and on nothing else."""

import cProfile
import json
import pstats
import shutil
import sqlite3
from contextlib import closing

import histories
import numpy as np
import polars as pl
import pytest
from store_calibration import nightly
from visitors import DAY, HOUR, MINUTE, Shop

import brazo as bz


def winner(experiment):
    return (experiment.status()["verdict"] or {}).get("winner")


def interval(gaps):
    return [gaps[0][end] for end in ("estimate", "low", "high")]


@pytest.mark.parametrize("seed", range(4))
def test_a_few_random_histories_give_one_answer(seed):
    histories.run(seed)


@pytest.mark.slow
@pytest.mark.parametrize("first", [10, 30])
def test_more_random_histories_give_one_answer(first):
    seen = [histories.run(seed) for seed in range(first, first + 20)]
    assert all(any(each[key] for each in seen) for key in ("verdict", "harmed", "obstacle"))


def test_an_arm_that_comes_back_and_leads_a_guardrail_clears_no_harm():
    assert histories.run(2867)["harmed"] == 5


def test_random_histories_give_one_answer_on_postgresql(postgres):
    place = postgres.new_database()
    for seed in range(50, 54):
        histories.run(seed, place)


@pytest.mark.parametrize("metric", [None, "refund"])
def test_an_upload_of_one_arm_at_a_time_claims_nothing(shop, metric):
    experiment = nightly(shop, metric, nights=3, stop_on_verdict=True)
    status = experiment.status()
    assert (status["history"], status["harmed"], status["state"]) == ([], {}, "running")


def test_an_upload_that_stays_one_sided_counts_in_the_end(shop):
    made, then = (experiment := shop.create()).decide_many([None] * 600), shop.now
    shop.now += 2 * DAY
    experiment.settle()
    experiment.reward_many([{"decision": d.id, "time": then} for d in made[::3] if d.arm == "a"])
    assert (winner(experiment), bz.analyze(experiment.export()).winner) == (None, None)
    assert 'no recent rewards for "b"' in experiment.status()["warnings"][0]
    shop.now += 15 * MINUTE
    assert (winner(experiment), bz.analyze(experiment.export()).winner) == ("a", "a")


@pytest.mark.parametrize("reward", ["binary", "real"])
def test_uploads_give_what_the_same_rewards_give_on_time(tmp_path, reward):
    statuses = []
    for is_uploaded in (False, True):
        shop = Shop(tmp_path / f"{is_uploaded}.db")
        experiment = shop.create(reward=reward, policy="uniform")
        for _ in range(4):
            made = experiment.decide_many([None] * 500)
            amounts = shop.rng.normal(50, 1, 500) if reward == "real" else np.ones(500)
            sent = [
                {"decision": d.id, "value": amount, "time": shop.now}
                for d, amount in zip(made, amounts.tolist(), strict=True)
                if shop.rng.random() < (0.3 if d.arm == "b" else 0.15)
            ]
            experiment.reward_many([] if is_uploaded else sent)
            shop.now += DAY
            experiment.status()
            experiment.reward_many(sent[::-1] if is_uploaded else [])
        statuses.append(experiment.status())
        filed = bz.analyze(experiment.export()).to_dict()
        assert interval(filed["differences"]) == pytest.approx(
            interval(statuses[-1]["differences"])
        )
        shop.store.close()
    on_time, uploaded = statuses
    assert on_time["verdict"]["winner"] == "b"
    histories.assert_same(on_time["verdict"], uploaded["verdict"])
    histories.assert_same(on_time["arms"], uploaded["arms"])


def test_the_export_agrees_after_the_interval_has_come_back_to_zero(tmp_path):
    dipped = 0
    for seed in range(6):
        with (shop := Shop(tmp_path / f"{seed}.db", seed)).store:
            experiment = shop.create(floor=0.5)
            while not winner(experiment):
                shop.traffic(experiment, {"a": 0.1, "b": 0.2}, 1, 100)
            shop.traffic(experiment, {"a": 0.12, "b": 0.15}, 1, 400)
            _, low, high = interval(experiment.status()["differences"])
            dipped += low < 0 < high and winner(experiment) == "b"
            assert bz.analyze(experiment.export()).winner == winner(experiment)
    assert dipped


def test_an_export_carries_its_control_and_margin(shop, tmp_path):
    experiment = shop.create(control="a", margin=0.01, alpha=0.1, metrics={"seen": {}})
    shop.traffic(experiment, {"a": 0.1, "b": 0.4}, 2)
    for name in ("log.csv", "log.parquet"):
        experiment.export(tmp_path / name)
        filed = bz.analyze(tmp_path / name)
        assert (filed.differences[0].versus, filed.margin, filed.alpha) == ("a", 0.01, 0.1)
        assert [metric.name for metric in filed.metrics] == ["reward", "seen"]
    assert bz.analyze(tmp_path / name, control="b").differences[0].versus == "b"
    assert bz.analyze(tmp_path / name, cap=0.99).differences[0].versus == "a"


@pytest.mark.parametrize("options", [{}, {"alpha": 0.01}])
def test_a_retired_arm_does_not_win_in_an_export(shop, options):
    shop.traffic(experiment := shop.create(), {"a": 0.1, "b": 0.4}, 2)
    experiment.retire_arm("b")
    assert (winner(experiment), bz.analyze(experiment.export(), **options).winner) == (None, None)


def test_an_export_that_was_edited_says_so(shop):
    shop.traffic(experiment := shop.create(), {"a": 0.1, "b": 0.4}, 2)
    rows = experiment.export()
    assert bz.analyze(rows.sort("arm", descending=True)).to_dict() == bz.analyze(rows).to_dict()
    assert "lacks 100 of its rows" in bz.analyze(rows.head(700)).warnings[0]
    assert "lost its question" in bz.analyze(rows.tail(700)).warnings[0]
    with pytest.raises(bz.InputError, match="is there twice"):
        bz.analyze(pl.concat([rows, rows.tail(1)]))
    with pytest.raises(bz.InputError, match="cannot be read"):
        bz.analyze(rows.with_columns(pl.col("brazo_question").str.head(50)))


def test_a_later_challenger_needs_more_evidence(shop):
    widths = []
    for name, earlier in (("first", 0), ("last", 19)):
        experiment = shop.create(name=name, policy="uniform")
        experiment.decide_many([None] * 2, eligible=["a"])
        for k in range(earlier):
            experiment.add_arm(f"c{k}")
            experiment.retire_arm(f"c{k}")
        experiment.add_arm("new")
        experiment.retire_arm("b")
        shop.traffic(experiment, {"a": 0.3, "new": 0.3}, 1, 2000)
        _, low, high = interval(experiment.status()["differences"])
        widths.append(high - low)
    assert 1.2 < widths[1] / widths[0] < 1.5  # the root of ln(1 / risk) grows by a third


def test_a_cancelled_mistake_leaves_no_trace(shop):
    experiment, then = shop.create(reward="real"), shop.now
    made = experiment.decide_many([None] * 600)
    experiment.reward_many([(d.id, shop.rng.normal(50, 5)) for d in made[1:]] + [(made[0].id, 1e9)])
    shop.now += HOUR
    assert "One reward of 1,000,000,000" in experiment.status()["warnings"][0]
    assert experiment.reward(made[0].id, -1e9, time=then) == "accepted"
    status, plain = experiment.status(), experiment.export().select("arm", "reward")
    (_, low, high), other = interval(status["differences"]), bz.analyze(plain).differences[0]
    assert (high - low, status["warnings"]) == (pytest.approx(other.high - other.low, rel=0.1), [])


def test_forgetting_an_outlier_takes_it_from_the_figures_and_the_warnings(shop):
    made = (experiment := shop.create(reward="real")).decide_many(list(range(600)))
    experiment.reward_many([(d.id, shop.rng.normal(50, 5)) for d in made[1:]] + [(made[0].id, 1e9)])
    shop.now += HOUR
    experiment.status()
    shop.store.forget(0)
    status = experiment.status()
    assert [arm["mean"] for arm in status["arms"]] == pytest.approx([50, 50], abs=1.5)
    assert status["warnings"] == []


@pytest.mark.parametrize("cap", [1, 0.8])
def test_a_lone_eligible_arm_has_the_probability_one(shop, cap):
    shop.traffic(
        experiment := shop.create("abc", goal="earn", cap=cap), dict.fromkeys("abc", 0.3), 2
    )
    for size in range(1, 30):
        for arm in "abc":
            assert experiment.decide_many([None] * size, eligible=[arm])[0].probability == 1


def test_one_missing_reward_does_not_hide_the_others(shop):
    made = (experiment := shop.create(silence="missing")).decide_many([None] * 201)
    experiment.reward_many([(d.id, d.arm == "a") for d in made[1:]])
    status = experiment.status()
    so_far = [arm["provisional"] for arm in status["arms"]]
    assert (sum(each["n"] for each in so_far), [each["mean"] for each in so_far]) == (200, [1, 0])
    assert ("Provisional mean" in str(status), status["verdict"]) == (True, None)


def test_a_trial_that_has_ended_enrols_nobody_else(shop):
    design = {"arms": ["a", "b"], "horizon": 200, "looks": [100, 200], "thresholds": [2.8, 1.98]}
    trial = shop.store.create("x", design=design | {"policy": "uniform", "stop_on_verdict": True})
    made = trial.decide_many(list(range(100)))
    trial.reward_many([(d.id, d.arm == "b") for d in made])
    assert trial.status()["winner"] == "b"
    shop.store.forget(*[unit for unit, d in enumerate(made) if d.arm == "b"][1:])
    status = trial.status()
    assert (status["verdict"], trial.decide("new").reason) == (None, "concluded")
    assert "do not give that verdict" in status["warnings"][0]


def test_a_full_experiment_says_to_choose(shop):
    experiment = shop.create(horizon=100)
    experiment.decide_many(list(range(150)))
    assert set(experiment.reward_many([(None, unit, 1) for unit in range(100, 150)])) == {"ignored"}
    assert "Keep it running" not in experiment.status().answer()
    shop.now += HOUR
    status = experiment.status()
    assert ("It is full, so choose an arm" in status.answer(), status["warnings"]) == (True, [])
    assert [arm["probability"] for arm in status["arms"]] == [1, 0]
    assert status["advice"]["action"] == "choose"


def test_a_visitor_who_came_during_a_pause_is_no_stranger(shop):
    (experiment := shop.create()).pause()
    experiment.decide("ana")
    experiment.resume()
    assert (experiment.reward(unit="ana"), experiment.status()["warnings"]) == ("ignored", [])
    assert experiment.reward(unit="stranger") == "unknown"
    shop.store.forget("ana")
    assert experiment.reward(unit="ana") == "unknown"


def test_an_archived_experiment_that_runs_again_is_listed(shop):
    made = (experiment := shop.create(stop_on_verdict=True, confirm=0)).decide_many([None] * 1000)
    experiment.reward_many([(d.id, 1) for d in made if d.arm == "a"])
    for _ in range(2):
        shop.now += 8 * DAY
        experiment.settle()
    experiment.archive()
    experiment.reward_many([(d.id, 1) for d in made if d.arm == "b"])
    assert (experiment.decide().reason, shop.store.listed()) == ("drawn", ["x"])


@pytest.mark.slow
def test_the_limit_counts_live_arms(tmp_path):
    with (shop := Shop(tmp_path / "shop.db")).store:
        experiment = shop.create()
        for k in range(105):
            experiment.add_arm(f"c{k}")
            experiment.retire_arm(f"c{k}")
        assert len(experiment.status()["arms"]) == 107
        with pytest.raises(bz.InputError, match="100 arms at once"):
            shop.create(map(str, range(100)), "wide").add_arm("one more")


def test_a_dict_of_factors_is_refused(shop):
    factors = {"colour": ["red", "blue"], "size": ["small", "large"]}
    for make in (lambda: shop.store.create("x", factors), lambda: bz.Agent("ucb1", factors)):
        with pytest.raises(bz.InputError, match="list each combination"):
            make()


def test_many_rewards_for_one_unit_take_linear_work(shop):
    (experiment := shop.create(reward="real")).decide_many(["u", "v"])
    calls = []
    for unit, count in (("u", 200), ("v", 800)):
        with cProfile.Profile() as profile:
            experiment.reward_many([(None, unit, 1.0, f"order-{k}") for k in range(count)])
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[1] < 4.5 * calls[0]


@pytest.mark.slow
def test_many_arms_and_guardrails_are_judged_in_short_steps(tmp_path):
    metrics = {f"g{k}": {"minimize": True, "guardrail": True} for k in range(20)}
    with (shop := Shop(tmp_path / "shop.db")).store:
        experiment = shop.create(map(str, range(100)), metrics=metrics)
        experiment.decide_many([None] * 4000)
        shop.now += HOUR
        steps = 1
        while experiment.settle_some():
            steps += 1
        assert (steps >= 10, experiment.status()["closed"]) == (True, 4000)


def released_store(inputs, place):
    """The store of format 3, in either kind of database."""
    if "://" not in str(place):
        return shutil.copy(inputs / "format-3.db", place)
    import psycopg

    from brazo.store.backends.postgres import PostgresSql
    from brazo.store.backends.schema import MIGRATIONS

    old = sqlite3.connect(f"file:{inputs / 'format-3.db'}?immutable=1", uri=True)
    with closing(old), psycopg.connect(place, cursor_factory=psycopg.RawCursor) as connection:
        connection.execute("CREATE SCHEMA brazo; SET search_path = brazo")
        connection.execute("CREATE TABLE format AS SELECT 3 AS version")
        sql = PostgresSql(connection, "")
        for step in MIGRATIONS[:3]:
            sql.execute(step)
        for (table,) in old.execute("SELECT name FROM sqlite_schema WHERE type = 'table'"):
            sql.load(table, old.execute(f"SELECT * FROM {table}"))
    sql.close()
    return place


def test_a_store_of_format_3_opens_whole(inputs, place):
    saved = json.loads((inputs / "format-3-statuses.json").read_text())
    with bz.open(released_store(inputs, place), clock=lambda: saved["now"]) as store:
        assert list(store) == sorted(saved["statuses"])
        for name, was in saved["statuses"].items():
            status = store[name].status()
            if name == "context":  # its traffic is estimated from random draws
                shares = [arm.pop("probability") for arm in was["arms"]]
                assert [a["probability"] for a in status["arms"]] == pytest.approx(shares, abs=0.02)
            histories.assert_same(was, status.facts, name)
        assert store.create("stopped", ["a", "b"], stop_on_verdict=True, control="a")
        assert store["stopped"].settings.confirm == 0
        assert store["harm"].decide("u0", eligible=["a", "b"]).arm == "a"
        assert sorted(store["trial"].decide(k).arm for k in range(40, 44)) == ["a", "a", "b", "b"]
        assert store["won"].reward(unit="open1", value=1) in ("accepted", "duplicate")
