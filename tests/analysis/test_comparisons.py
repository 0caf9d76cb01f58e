"""Paired, multivariate and ratio results, against SciPy and statsmodels."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable, mcnemar
from statsmodels.stats.proportion import proportions_ztest
from visitors import Shop

import brazo as bz


@pytest.fixture
def rng():
    return np.random.default_rng(22)


def test_paired_amounts_agree_with_scipy(rng):
    own = rng.normal(50, 20, 40)
    table = {name: own + rng.normal(shift, 2, 40) for name, shift in (("a", 0), ("b", 2))}
    asked = {"columns": ["a", "b"], "control": "a", "fixed": True}
    found, expected = (
        bz.analyze(table, **asked, paired=True),
        stats.ttest_rel(table["b"], table["a"]),
    )
    gap = found.differences[0]
    assert (gap.low, gap.high, gap.p_value) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )
    assert (found.winner, bz.analyze(table, **asked).winner) == ("b", None)
    # At each end of Fieller's interval, the t test of b - (1 + lift) a is just significant.
    for lift in (gap.relative_low, gap.relative_high):
        assert stats.ttest_rel(table["b"], (1 + lift) * table["a"]).pvalue == pytest.approx(0.05)


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (6, 0), (12, 4), (13, 4), (60, 41), (7, 7)])
def test_paired_rates_agree_with_mcnemar(wins, losses):
    table = {
        "a": [0] * wins + [1] * losses + [1, 0] * 40,
        "b": [1] * wins + [0] * losses + [1, 0] * 40,
    }
    found = bz.analyze(table, columns=["a", "b"], paired=True, fixed=True)
    expected = mcnemar([[40, wins], [losses, 40]]).pvalue
    assert found.differences[0].p_value == pytest.approx(expected)
    assert (found.winner == "b") == (expected < 0.05)


def test_arms_that_missed_some_units_are_compared_where_both_were(rng):
    ease = np.linspace(0, 10, 200)
    rows = [
        (unit, arm, ease[unit] + skill + rng.normal(0, 0.5))
        for unit in range(200)
        for arm, skill in (("weak", 0), ("good", 0.5), ("best", 1))
        if arm != "weak" or unit >= 100
    ]
    frame = pl.DataFrame(rows, ["unit", "arm", "reward"], orient="row")
    found = bz.analyze(frame.sample(fraction=1, shuffle=True, seed=0))
    assert (found.winner, found.plain_means_mislead) == ("best", True)
    assert [gap.estimate for gap in found.differences] == pytest.approx([-0.5, -1], abs=0.2)


def test_repeats_of_a_question_are_averaged_first():
    rows = [
        (q, arm, int(k < q % 3 + (arm == "b"))) for q in range(30) for arm in "ab" for k in range(4)
    ]
    found = bz.analyze(pl.DataFrame(rows, ["unit", "arm", "reward"], orient="row"), fixed=True)
    assert [(arm.n, arm.mean) for arm in found.arms] == [(30, 0.25), (30, 0.5)]


def test_a_ratio_agrees_with_a_clustered_regression(rng):
    orders = rng.poisson(1.2, 4000)
    frame = pl.DataFrame(
        {
            "arm": ["a", "b"] * 2000,
            "orders": orders,
            "revenue": rng.gamma(orders + 1e-9, rng.lognormal(3, 0.5, 4000)) * (orders > 0),
            "unit": range(4000),
        }
    )
    gap = bz.analyze(frame, reward="revenue", per="orders", control="a", fixed=True).differences[0]
    each = frame.filter(pl.col("orders") > 0).with_columns(
        value=pl.col("revenue") / pl.col("orders")
    )
    rows = each[np.repeat(np.arange(each.height), each["orders"])]
    fit = smf.ols("value ~ arm", pd.DataFrame(rows.to_dict(as_series=False))).fit(
        cov_type="cluster", cov_kwds={"groups": rows["unit"].to_numpy()}
    )
    assert gap.estimate == pytest.approx(fit.params.iloc[1])
    assert (gap.high - gap.low) / 2 == pytest.approx(1.96 * fit.bse.iloc[1], rel=0.002)


def test_a_segments_ratio_is_its_own():
    rows = [
        (arm, place, orders, orders * price + k % 2 * 2 - 1)
        for arm in "ab"
        for place, orders, price in (("x", 1, 10), ("y", 5, 30))
        for k in range(20)
    ]
    frame = pl.DataFrame(rows, ["arm", "place", "orders", "reward"], orient="row")
    found = bz.analyze(frame, per="orders", by="place")
    assert [each.arms[0].mean for each in found.segments] == pytest.approx([10, 30])


def test_categories_as_covariates_agree_with_a_regression(rng):
    site, arm = rng.integers(0, 3, 900), rng.integers(0, 2, 900)
    table = {"arm": arm, "site": [*np.array([*"DFU"])[site].tolist()]}
    table["reward"] = np.array([0, 5, 1])[site] + 0.3 * arm + rng.normal(size=900)
    gap = bz.analyze(table, covariate="site", control="0", fixed=True).differences[0]
    fit = smf.ols("reward ~ arm + site", pd.DataFrame(table)).fit()
    assert gap.estimate == pytest.approx(fit.params["arm"])
    assert [gap.low, gap.high] == pytest.approx(fit.conf_int().loc["arm"], abs=0.002)


def test_the_stroke_trial_takes_consciousness_as_a_covariate(data):
    found = bz.analyze(
        data / "ist_stroke_trial.csv", arm="RXASP", reward="ID14", covariate="RCONSC"
    )
    assert 'Adjusting for "RCONSC" takes out' in " ".join(found.warnings)


def test_a_fixed_test_within_segments_is_close_to_mantel_and_haenszels():
    cells = {"arm": "abab", "by": "xxyy", "reward": [90, 14, 30, 300], "n": [900, 100, 100, 900]}
    found = bz.analyze(cells, trials="n", by="by", fixed=True)
    tables = [[[90, 810], [14, 86]], [[30, 70], [300, 600]]]
    assert found.differences[0].p_value == pytest.approx(
        StratifiedTable(tables).test_null_odds().pvalue, abs=0.02
    )


def multivariate(rng, size, rate):
    colour, layout = rng.integers(0, 2, size), rng.integers(0, 3, size)
    return pl.DataFrame(
        {
            "colour": np.array(["blue", "red"])[colour],
            "layout": np.array(["grid", "list", "tiles"])[layout],
            "reward": 1 * (rng.random(size) < rate(colour, layout)),
        }
    )


def test_factors_agree_with_statsmodels(rng):
    frame = multivariate(rng, 12_000, lambda colour, layout: 0.1 + 0.04 * colour)
    found = bz.analyze(frame, reward="reward", factors=["colour", "layout"], fixed=True)
    assert [(each.name, each.winner) for each in found.factors] == [
        ("colour", "red"),
        ("layout", None),
    ]
    assert sum(each.alpha for each in found.factors) < 0.05
    counts = frame.group_by("colour").agg(pl.col("reward").sum(), pl.len())
    expected = proportions_ztest(counts["reward"].to_numpy(), counts["len"].to_numpy())[1]
    assert found.factors[0].differences[0].p_value == pytest.approx(expected)
    rows = pd.DataFrame(frame.to_dict(as_series=False))
    additive, full = (smf.ols(f"reward ~ colour {join} layout", rows).fit() for join in "+*")
    assert found.interactions[0].p_value == pytest.approx(full.compare_f_test(additive)[1])
    assert found.interact is False


def test_factors_that_interact_are_named(rng, cli, tmp_path):
    frame = multivariate(rng, 12_000, lambda colour, layout: 0.1 + 0.1 * (colour == (layout == 0)))
    frame.write_csv(path := tmp_path / "test.csv")
    page = tmp_path / "page.html"
    _, out, _ = cli(
        "analyze", path, "--reward", "reward", "--factors", "colour,layout", "--report", page
    )
    assert '"colour" and "layout" interact' in out
    assert page.read_text().count("<svg") == 4


def test_a_factor_gets_no_credit_for_the_company_it_keeps():
    cells = {
        "colour": ["blue", "blue", "red", "red"],
        "size": ["large", "small"] * 2,
        "n": [1000, 9000, 9000, 1000],
        "sales": [200, 900, 1800, 100],
    }
    for fixed in (False, True):
        found = bz.analyze(
            cells, reward="sales", trials="n", factors=["colour", "size"], fixed=fixed
        )
        assert [each.winner for each in found.factors] == [None, "large"]
        assert found.factors[0].differences[0].estimate == pytest.approx(0)


@pytest.mark.parametrize("spelling", ["{}, {}", "{}_{}", "size={1}/colour={0}"])
def test_factors_of_a_live_experiments_export(tmp_path, spelling):
    levels = list(itertools.product(["blue", "red"], ["large", "small"]))
    rates = {spelling.format(*each): 0.2 + 0.2 * (each[0] == "red") for each in levels}
    shop = Shop(tmp_path / "shop.db")
    with shop.store:
        test = shop.create(rates, goal="earn", window=600)
        shop.traffic(test, rates, rounds=30, size=200)
        test.export(tmp_path / "page.csv")
    found = bz.analyze(tmp_path / "page.csv", factors=["colour", "size"])
    assert [each.winner for each in found.factors] == ["red", None]
    assert "every arm's probability" in found.factors[0].method


def test_a_harmful_combination_is_named():
    cells = {"colour": "bbrr", "size": "lsls", "n": [5000] * 4, "sales": [700, 700, 500, 500]}
    cells["refunds"] = [400, 100, 100, 100]
    found = bz.analyze(
        cells, reward="sales", trials="n", factors=["colour", "size"], guardrail="refunds"
    )
    assert found.answer().startswith('"b, l" harms "refunds"')


def test_a_small_steady_lead_waits_for_the_rare_large_loss():
    own = np.linspace(0.5, 0.9, 70)
    table = pl.DataFrame({"a": own, "b": own + 0.02})
    found = [bz.analyze(table.head(n), columns=["a", "b"], paired=True) for n in (45, 70)]
    assert [each.winner for each in found] == [None, "b"]
