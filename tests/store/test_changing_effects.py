"""A win is provisional at first, and the verdict follows a difference that changes."""

import changing_effects
import numpy as np
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep
from visitors import DAY, HOUR, clicks, winners

import brazo as bz

STEADY = {"a": 0.1, "b": 0.3}


def days(shop, experiment, rates, count, size=400):
    shop.visit(experiment, {arm: clicks(rate) for arm, rate in rates.items()}, count, size, DAY)


def advised(experiment):
    advice = experiment.status()["advice"]
    return advice["action"], advice["arm"]


def test_a_win_is_provisional_for_a_week(shop):
    experiment = shop.create(stop_on_verdict=True)
    assert advised(experiment) == ("wait", None)
    days(shop, experiment, STEADY, 7)
    status = experiment.status()
    assert (status["verdict"]["winner"], advised(experiment)) == ("b", ("wait", "b"))
    assert experiment.decide().probabilities["a"] == pytest.approx(0.1)
    for answer in (status.answer(), bz.analyze(experiment.export()).answer()):
        assert "provisional until 2023-11-21 23:13 UTC" in answer
    shop.now += HOUR
    assert (experiment.decide().reason, advised(experiment)) == ("concluded", ("conclude", "b"))
    experiment.resume()
    assert experiment.decide().probabilities["a"] == pytest.approx(0.01)


def test_a_week_with_no_visitors_confirms_nothing(shop):
    days(shop, experiment := shop.create(), STEADY, 1)
    shop.now += 8 * DAY
    assert advised(experiment) == ("wait", "b")


def test_with_no_wait_a_verdict_is_trusted_at_once(shop):
    days(shop, experiment := shop.create(confirm=0), STEADY, 1)
    assert advised(experiment) == ("conclude", "b")
    with pytest.raises(bz.InputError, match="confirm"):
        shop.create(name="y", confirm="soon")


def test_a_lead_that_is_gone_is_withdrawn_and_traffic_follows(shop):
    days(shop, experiment := shop.create(), STEADY, 2, 1000)
    assert winners(experiment) == ["b"]
    days(shop, experiment, {"a": 0.2, "b": 0.2}, 2, 1500)
    status = experiment.status()
    assert (status["verdict"], status["change"]["arm"]) == (None, "b")
    assert "The difference has changed" in status.answer()
    assert 0.3 < experiment.decide().probabilities["a"] < 0.7
    assert [arm["mean"] for arm in status["arms"]] == pytest.approx([0.2, 0.2], abs=0.06)
    assert bz.analyze(experiment.export()).to_dict()["change"] == status["change"]


def test_a_lean_season_for_both_arms_is_no_change(shop):
    days(shop, experiment := shop.create(floor=0.5), {"a": 0.2, "b": 0.6}, 2, 1000)
    days(shop, experiment, {"a": 0.02, "b": 0.06}, 3, 1000)
    days(shop, experiment, {"a": 0.0, "b": 0.0}, 1, 1000)  # as before a nightly upload
    assert (experiment.status()["change"], winners(experiment)) == (None, ["b"])


@pytest.mark.slow
@pytest.mark.parametrize("case", ["strong novelty", "broken hour"])
def test_the_worse_arm_ends_with_little_traffic(case):
    found = [changing_effects.run(case, seed) for seed in range(3)]
    assert np.mean([each.late_traffic for each in found]) < 0.15
    assert changing_effects.CASES[case].worse not in [each.first_advice for each in found]


def test_the_lift_by_period_is_that_of_each_day_alone(shop):
    experiment = shop.create(control="a", policy="uniform")
    for rate in (0.4, 0.3, 0.2):
        days(shop, experiment, {"a": 0.2, "b": rate}, 1, 2000)
    rows = experiment.export()
    plain = rows.select("arm", "reward", day=rows["time"].dt.date().cast(str))
    filed = bz.analyze(plain, arm="arm", reward="reward", time="day", control="a")
    for periods in (experiment.status()["periods"], filed.to_dict()["periods"]):
        assert [each["start"] for each in periods] == ["2023-11-14", "2023-11-15", "2023-11-16"]
        for period, day in zip(periods, plain.partition_by("day"), strict=True):
            new, old = (day.filter(arm=arm)["reward"] for arm in "ba")
            low, high = confint_proportions_2indep(new.sum(), len(new), old.sum(), len(old), "wald")
            (gap,) = period["differences"]
            assert (gap["low"], gap["high"]) == pytest.approx((low, high), abs=0.008)
            assert period["n"] == 2000
    assert "2023-11-15" in str(filed)
    assert "2023-11-15" in str(experiment.status())


def test_a_file_whose_winner_has_faded_says_to_wait():
    rng, day = np.random.default_rng(0), np.arange(20_000) // 2000
    new = rng.random(20_000) < 0.5
    bought = rng.random(20_000) < 0.1 + 0.2 * new * (day < 6)
    rows = {"arm": np.where(new, "new", "old"), "bought": 1 * bought, "day": day}
    rows["probability"] = np.full(20_000, 0.5)
    found = bz.analyze(rows, arm="arm", reward="bought", time="day", probability="probability")
    assert (found.winner, found.change.start, found.advice["action"]) == ("new", "6", "wait")
    assert "so use it" not in found.answer()


def test_a_discarded_period_stops_counting_and_stays_in_the_log(shop):
    shop.traffic(experiment := shop.create(), {"a": 0.3, "b": 0.0}, 1)
    mended = shop.now
    shop.now += 2 * DAY
    assert winners(experiment) == ["a"]
    experiment.discard(before=mended)
    status = experiment.status()
    assert (status["verdict"], [arm["n"] for arm in status["arms"]]) == (None, [0, 0])
    assert experiment.decide().probabilities == {"a": 0.5, "b": 0.5}
    shop.traffic(experiment, {"a": 0.3, "b": 0.3}, 1, 99)
    rows = experiment.export()
    assert (len(rows), sum(arm.n for arm in bz.analyze(rows).arms)) == (500, 100)
    assert sum(arm.n for arm in bz.analyze(rows, cap=0.99).arms) == 100
    experiment.restore()
    assert sum(period["n"] for period in experiment.status()["periods"]) == 500


@pytest.mark.parametrize(
    ("period", "cause"),
    [({}, "which period"), ({"before": 2e9}, "in the past"), ({"before": "2023-11-14"}, "zone")],
)
def test_a_bad_period_is_refused(shop, period, cause):
    with pytest.raises(bz.InputError, match=cause):
        shop.create().discard(**period)


def test_the_command_line(cli, tmp_path):
    def run(*words):
        return cli("experiment", *words, "--db", tmp_path / "shop.db")

    assert '"confirm": 86400' in run("create", "x", "--arms", "a,b", "--confirm", "1d", "--json")[1]
    assert "Discarded periods" in run("discard", "x", "--before", "2024-01-31T09:30:00Z")[1]
    assert "Discarded periods" not in run("restore", "x")[1]
    assert 'serves "b"' in run("conclude", "x", "b", "--override")[1]
