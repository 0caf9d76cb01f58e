import json

import numpy as np
import polars as pl
import pytest
from calibration import experiment
from hypothesis import given
from hypothesis import strategies as st
from pages import check_page
from scipy import special, stats

import brazo as bz
from brazo.stats.boundary import BETS, LOG_WEIGHTS, radius
from brazo.stats.intervals import fixed_test
from brazo.stats.sums import Tally

TOTALS = {"arm": "variant", "reward": "conversions", "trials": "visitors"}


def thompson_log(rates, seed, batches=30, batch=200, drift=0.0):
    """Batched Thompson sampling with a floor, as a dict of columns."""
    rng, arms = np.random.default_rng(seed), len(rates)
    wins, pulls, parts = np.zeros(arms), np.zeros(arms), []
    for step in range(batches):
        top = rng.beta(1 + wins, 1 + pulls - wins, (200, arms)).argmax(1)
        chances = 0.2 / arms + 0.8 * np.bincount(top, minlength=arms) / 200
        played = rng.choice(arms, batch, p=chances)
        paid = rng.random(batch) < np.array(rates)[played] + drift * step / batches
        wins, pulls = (
            wins + np.bincount(played, paid, arms),
            pulls + np.bincount(played, None, arms),
        )
        parts.append(np.c_[played, paid, chances[played], [step] * batch, [chances] * batch])
    names = ["arm", "reward", "probability", "time", *(f"p_{k}" for k in range(arms))]
    return dict(zip(names, np.concatenate(parts).T, strict=True))


def only(log, *names):
    return {name: log[name] for name in names}


def warned(result, words):
    return any(words in warning for warning in result.warnings)


@given(st.floats(0, 1e9), st.floats(1e-3, 1e3), st.floats(1e-9, 0.3))
def test_the_radius_is_where_the_mixture_reaches_one_over_the_risk(squares, scale, risk):
    edge = float(radius(squares, scale, risk))
    growth = BETS * edge / scale + (np.log1p(-BETS) + BETS) * squares / scale**2
    assert -1e-4 <= special.logsumexp(LOG_WEIGHTS + growth) + np.log(risk) <= 0.01


def test_a_skewed_walk_seldom_crosses():
    steps = (np.random.default_rng(0).random((400, 2000)) < 0.02) - 0.02
    edges = radius((steps**2).cumsum(1)[:, ::20], 1.0, 0.1)
    for sign in (1, -1):
        assert (sign * steps.cumsum(1)[:, ::20] > edges).any(1).mean() <= 0.1


@pytest.mark.parametrize(("revenue", "drift"), [(False, 0), (False, 1), (True, 1)])
@pytest.mark.slow
def test_equal_arms_looked_at_after_every_batch(revenue, drift):
    rng = np.random.default_rng(0)
    named, missed = experiment("Thompson", np.full(2, 0.1), revenue, drift, 2000, 50, 200, rng)
    for method in ("all", "played", "periods"):
        assert (named[method] >= 0).mean() <= 0.05
        assert missed[method].mean() <= 0.05
    assert (named["95% best"] >= 0).mean() > 0.25


@pytest.mark.slow
def test_honest_is_not_useless():
    def found(seed):
        log = pl.DataFrame(thompson_log([0.1, 0.13], seed, batches=100, drift=0.05))
        return any(bz.analyze(log.head(n)).winner == "1" for n in range(20_000, 0, -1000))

    assert np.mean([found(seed) for seed in range(60)]) >= 0.82  # 90%, less two standard errors


@pytest.mark.parametrize("columns", [("probability",), ("p_0", "p_1", "p_2"), ("time",)])
@pytest.mark.slow
def test_intervals_cover_under_adaptation_and_drift(columns):
    rates, errors = np.array([0.1, 0.14, 0.2]), []
    for seed in range(30):
        log = only(thompson_log(rates, seed, drift=0.4), "arm", "reward", *columns)
        result = bz.analyze(log, control="0")
        for gap, truth in zip(result.differences, rates[1:] - rates[0], strict=True):
            assert gap.low < truth < gap.high
            errors.append(gap.estimate - truth)
        assert not warned(result, "contradicts")
    assert warned(result, "drift")
    assert np.mean(errors) == pytest.approx(0, abs=0.015)


def test_a_hand_worked_weighted_difference():
    log = {
        "arm": "abab",
        "reward": [1, 0, 1, 1],
        "p_a": [0.5, 0.5, 0.8, 0.8],
        "p_b": [0.5, 0.5, 0.2, 0.2],
    }
    total = 0.5 * (1 - 1 / 2) - 0.5 * (0 - 3 / 4) + 0.2 * (1 - 1 / 2) - 0.8 * (1 - 1 / 2)
    (gap,) = bz.analyze(log, control="b").differences
    assert gap.estimate == pytest.approx(total / (2 * 0.25 + 2 * 0.16))


def test_simpsons_paradox(inputs):
    result = bz.analyze(inputs / "simpson.csv", **TOTALS, time="week")
    assert [arm.mean for arm in result.arms] == pytest.approx([0.136, 0.183], abs=5e-4)
    assert (result.differences[0].estimate, result.winner) == (pytest.approx(0), None)
    with pytest.raises(bz.InputError, match="adaptive"):
        bz.analyze(inputs / "simpson.csv", **TOTALS, time="week", fixed=True)


def test_the_split_alarm():
    log = thompson_log([0.1, 0.2, 0.15], 1)
    kept = (log["arm"] != 1) | (np.arange(6000) % 3 > 0)
    for columns in (log, only(log, "arm", "reward", "probability")):
        assert not warned(bz.analyze(columns), "contradicts")
    assert warned(bz.analyze({k: v[kept] for k, v in log.items()}), "contradicts the logged")
    totals = {"variant": ["a", "b"], "conversions": [90, 10], "visitors": [9000, 1000]}
    assert warned(bz.analyze(totals, **TOTALS), "contradicts an even split")
    assert not bz.analyze(totals, **TOTALS, split={"b": 1, "a": 9}).warnings
    assert warned(bz.analyze(totals, **TOTALS, split=[0.8, 0.2]), "contradicts the stated")


def test_the_split_alarm_on_upworthy(data):
    from brazo.logs.checks import uneven

    def rate(name):
        tests = pl.read_csv(data / name, schema_overrides={"test_id": pl.String}).partition_by(
            "test_id"
        )
        return np.mean(
            [uneven(t["impressions"].to_numpy(), np.full(len(t), 1 / len(t))) for t in tests]
        )

    assert rate("upworthy.csv") < 0.05 < 0.6 < rate("upworthy_faulty_split.csv")


def test_row_order_units_and_direction_do_not_change_the_verdict():
    rng = np.random.default_rng(0)
    arms = rng.integers(2, size=8000)
    rewards = (rng.random(8000) < 0.1 + 0.2 * arms) * rng.lognormal(0, 1, 8000)
    log = {"arm": arms, "reward": rewards, "probability": np.full(8000, 0.5)}
    usual = bz.analyze(log)
    scaled = bz.analyze({**log, "reward": -1e-7 * rewards}, minimize=True)
    by_arm = bz.analyze({key: values[arms.argsort()] for key, values in log.items()})
    assert usual.winner == scaled.winner == by_arm.winner == "1"
    assert scaled.differences[0].low == pytest.approx(-1e-7 * usual.differences[0].high)
    assert by_arm.differences[0].estimate == pytest.approx(usual.differences[0].estimate, rel=0.02)
    assert usual.reward_lost == pytest.approx(-usual.differences[0].estimate * (arms == 0).sum())


def test_as_good_as_equal():
    totals = {"variant": "abc", "conversions": [10_000, 10_020, 5000], "visitors": [100_000] * 3}
    assert bz.analyze(totals, **TOTALS).to_dict()["verdict"] == "not yet"
    result = bz.analyze(totals, **TOTALS, margin=0.01)
    assert (result.to_dict()["verdict"], result.equivalent, result.winner) == ("equal", ["a"], None)


def test_other_checks_speak_up():
    rewards = [None if k % 4 == 0 else k % 3 for k in range(400)]
    result = bz.analyze(
        {"arm": "ab" * 200, "reward": rewards, "user_id": [k // 2 for k in range(400)]},
        blank="missing",
    )
    assert warned(result, '100 rows repeat a value of "user_id"')
    assert warned(result, 'missing more often for "a"')


def test_few_values_give_no_interval(inputs):
    answer = bz.analyze(inputs / "spreadsheet.csv", arm="variante", reward="ingreso").to_dict()
    assert [(a["mean"], a["low"]) for a in answer["arms"]] == [(20.25, None), (12.5, None)]
    assert answer["winner"] is None


def test_the_fixed_test_matches_scipy():
    a, b = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], (2, 40))
    (gap,) = bz.analyze(
        {"arm": "a" * 40 + "b" * 40, "reward": np.r_[a, b]}, fixed=True, control="a"
    ).differences
    test = stats.ttest_ind(b, a, equal_var=False)
    assert (gap.low, gap.high, gap.p_value) == pytest.approx(
        (*test.confidence_interval(), test.pvalue)
    )


def test_the_stroke_trial(data):
    result = bz.analyze(data / "ist_stroke_trial.csv", arm="RXASP", reward="ID14", minimize=True)
    assert [(a.n, a.mean) for a in result.arms] == [(9715, 909 / 9715), (9720, 872 / 9720)]
    assert (result.winner, result.leader, warned(result, "Traffic")) == (None, "Y", False)
    assert "--fixed" in result.answer()


def test_cookie_cats(cli, data):
    arguments = ["analyze", data / "cookie_cats.csv", "--arm", "version", "--json", "--reward"]
    answer = json.loads(cli(*arguments, "retention_7", "--fixed")[1])
    assert [a["mean"] for a in answer["arms"]] == [8502 / 44_700, 8279 / 45_489]
    assert (answer["winner"], round(answer["differences"][0]["p_value"], 4)) == ("gate_30", 0.0016)
    assert "One outlier, 49,854" in cli(*arguments, "sum_gamerounds")[1]


def test_odisha(data):
    columns = {"arm": "treatment", "reward": "outcome", "time": "date"}
    result = bz.analyze(data / "pad_odisha_adaptive.csv", arm="treatment", reward="outcome")
    assert [a.n for a in result.arms] == [867, 3188, 1766, 334, 987, 1258]
    published = [0.006, 0.777, 0.132, 0.009, 0.021, 0.056]
    assert [a.probability_best for a in result.arms] == pytest.approx(published, abs=0.006)
    assert bz.analyze(data / "pad_odisha_adaptive.csv", **columns).winner is None
    with pytest.raises(bz.InputError, match="adaptive"):
        bz.analyze(data / "pad_odisha_adaptive.csv", **columns, fixed=True)


@pytest.mark.parametrize(
    "weeks",
    [
        ["2024-01-31", "2024-02-07"],
        ["31/01/2024", "7/2/2024"],
        ["31 Jan 2024", "Feb 7, 2024"],
        ["week 9", "week 10"],
        ["01/02/2024", "08/02/2024"],
    ],
)
def test_times_however_spelled(inputs, weeks):
    frame = pl.read_csv(inputs / "simpson.csv").with_columns(week=np.repeat(weeks, 2))
    assert bz.analyze(frame, **TOTALS, time="week").differences[0].estimate == pytest.approx(0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"probability": [0.5, 0]}, "row 2.*is 0"),
        ({"probability": [0.5, 50]}, "row 2.*not a probability"),
        ({"p_a": [0.9, 0.9], "p_b": [0.9, 0.1]}, "row 1.*sum to over 1"),
        ({"time": ["2024-01-01", "soon"]}, "row 2.*not a date"),
        ({"arm": "aa"}, "only one arm"),
    ],
)
def test_bad_logs(change, cause):
    with pytest.raises(bz.InputError, match=cause):
        bz.analyze({"arm": "ab", "reward": [0, 1], **change})


def test_reports(browser, tmp_path, inputs):
    log = thompson_log([0.1, 0.3], 0)
    for answer, words in [
        (bz.analyze(inputs / "markup.csv", **TOTALS), 'is 5.00% with "=1+1"'),
        (bz.analyze(inputs / "spreadsheet.csv", arm="variante", reward="ingreso"), "too few data"),
        (bz.analyze(log), '"1" wins'),
        (bz.evaluate(log, "uniform"), "would have been about"),
        (bz.plan(bz.Bernoulli([0.3, 0.5]), horizon=148), "No design reaches 80% power"),
    ]:
        answer.report(tmp_path / "page.html")
        assert words in check_page(browser, tmp_path / "page.html").answer


def test_a_log_sorted_by_reward():
    rng = np.random.default_rng(0)
    arms = rng.integers(2, size=20_000)
    rewards = rng.random(20_000) < 0.1 + 0.05 * arms
    log = pl.DataFrame({"arm": arms, "reward": rewards, "probability": np.full(20_000, 0.5)})
    usual, by_reward = (bz.analyze(t) for t in (log, log.sort("reward", maintain_order=True)))
    assert by_reward.winner == "1"
    assert by_reward.differences[0].estimate == pytest.approx(
        usual.differences[0].estimate, rel=0.02
    )


def test_arms_that_never_ran_together_get_no_winner():
    time = np.arange(100_000)
    late = time >= 50_510
    rewards = np.random.default_rng(0).random(len(time)) < 0.1 + 0.15 * late
    assert bz.analyze({"arm": 1 * late, "reward": rewards, "time": time}).winner is None
    with pytest.raises(bz.InputError, match="is no time"):
        bz.analyze({"arm": 1 * late, "reward": rewards, "time": np.where(late, np.nan, time)})


@pytest.mark.parametrize("time", ["week", None])
def test_an_arm_added_midway(time):
    totals = {
        "variant": "ABABC",
        "conversions": [1500, 1500, 3000, 3000, 3000],
        "week": [1, 1, 2, 2, 2],
    }
    totals.update(visitors=[15_000] * 2 + [10_000] * 3, p=[1 / 2] * 2 + [1 / 3] * 3)
    assert bz.analyze(totals, **TOTALS, probability="p", time=time).winner is None


def test_the_fixed_test_with_few_successes_or_no_spread():
    small, large = np.meshgrid(np.arange(8.0), np.arange(60.0))
    sizes, wins = np.full((*small.shape, 2), [100, 1e4]), np.stack([small, large], axis=-1)
    tally = Tally(sizes, wins, wins * (1 - wins / sizes))
    ends = fixed_test(tally, np.zeros(small.shape, int), True, 0.025)[0]
    chances = stats.binom.pmf(small, 100, 0.0015) * stats.binom.pmf(large, 10_000, 0.0015)
    assert chances[(ends.low[..., 1] > 0) | (ends.high[..., 1] < 0)].sum() <= 0.05
    assert bz.analyze({"arm": "aabb", "reward": [1, 1, 0, 0]}, fixed=True).winner is None
    constant = {"arm": "A" * 1000 + "B" * 1013, "reward": [19.99] * 2013}
    assert bz.analyze(constant, fixed=True).winner is None


def test_an_arm_with_no_rewards_is_named():
    assert warned(bz.analyze({"arm": "abc", "reward": [0, 1, None]}), '"c" has no rewards')


def test_the_headline_agrees_with_the_arms_own_intervals():
    def analysed(wins):
        totals = {"variant": ["ctl", "new"], "conversions": [15, wins], "visitors": [74, 74]}
        return bz.analyze(totals, **TOTALS)

    assert analysed(45).winner == "new"
    for found in map(analysed, range(20, 45, 3)):
        control, new = found.arms
        assert found.winner or new.low <= control.high


def test_every_figure_agrees_when_traffic_was_ramped_up():
    totals = {"variant": "ABAB", "day": [1, 1, 2, 2], "visitors": [1000, 9000, 9000, 1000]}
    found = bz.analyze({**totals, "conversions": [300, 2000, 900, 50]}, **TOTALS, time="day")
    a, b = found.arms
    assert (found.winner, a.mean < b.mean, a.probability_best > 0.99) == ("A", True, True)
    assert (a.like_for_like > b.like_for_like, a.high > b.low) == (True, True)


def test_the_wait_for_a_verdict_and_futility():
    def analysed(size, rate):
        return bz.analyze(
            {
                "variant": "AB",
                "conversions": [size // 10, round(size * rate)],
                "visitors": [size] * 2,
            },
            **TOTALS,
        )

    more = analysed(1000, 0.12).outlook.more_needed
    sizes = (round((2000 + more * factor) / 2) for factor in (0.7, 1.3))
    assert [analysed(size, 0.12).winner for size in sizes] == [None, "B"]
    assert "futile" in analysed(10**7, 0.1).answer()
