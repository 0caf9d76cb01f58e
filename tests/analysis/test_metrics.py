"""Units, lifts, covariates, guardrails and segments, against statsmodels and closed forms."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from metrics import CELLS, is_false, visitors_needed, visits
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

import brazo as bz


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    new, before = rng.random(6000) < 0.5, rng.gamma(2, 10, 6000)
    return pl.DataFrame(
        {
            "arm": np.where(new, "new", "old"),
            "before": before,
            "reward": 0.8 * before + rng.gamma(2, 5 + new),
            "refund": rng.random(6000) < 0.05 + 0.06 * new,
            "phone": rng.random(6000) < 0.5,
        }
    )


def gap(table, **options):
    return bz.analyze(table, **{"fixed": True, "control": "old", **options}).differences[0]


def regression(frame, *others, **fit):
    columns = np.column_stack([frame["arm"] == "new", *(frame[name] for name in others)])
    return sm.OLS(frame["reward"].cast(float).to_numpy(), sm.add_constant(1.0 * columns)).fit(**fit)


def test_a_difference_and_its_lift(frame):
    found, fit = gap(frame), regression(frame, cov_type="HC2")
    assert (found.low, found.high) == pytest.approx(fit.conf_int()[1], rel=1e-3)
    model = sm.GLM(frame["reward"].to_numpy(), fit.model.exog, sm.families.Poisson()).fit(
        cov_type="HC0"
    )
    assert found.relative == pytest.approx(np.expm1(model.params[1]))
    assert (found.relative_low, found.relative_high) == pytest.approx(
        np.expm1(model.conf_int()[1]), abs=2e-4
    )


def test_the_lift_of_a_rate():
    found = gap({"arm": ["old", "new"], "reward": [800, 900], "n": [10_000] * 2}, trials="n")
    ratios = confint_proportions_2indep(
        900, 10_000, 800, 10_000, "score", "ratio", correction=False
    )
    assert (1 + found.relative_low, 1 + found.relative_high) == pytest.approx(ratios, abs=2e-3)


def test_a_covariate_agrees_with_regression(frame):
    found, fit = gap(frame, covariate="before"), regression(frame, "before", cov_type="HC2")
    assert found.estimate == pytest.approx(fit.params[1])
    assert (found.low, found.high) == pytest.approx(fit.conf_int()[1], rel=1e-3)


def test_a_covariate_that_the_arms_changed_is_refused(frame):
    with pytest.raises(bz.InputError, match='"refund" differs between the arms'):
        gap(frame, covariate="refund")


def test_a_rate_per_row_agrees_with_clustered_errors():
    rows = visits(np.random.default_rng(0)).with_columns(
        pl.col("arm").replace({"a": "old", "b": "new"})
    )
    fit = regression(rows, cov_type="cluster", cov_kwds={"groups": rows["user"].to_numpy()})
    found = gap(rows, unit="user")
    assert (found.estimate, found.low, found.high) == pytest.approx(
        [fit.params[1], *fit.conf_int()[1]], abs=1e-4
    )


def test_a_units_purchases_add_up():
    rows = [("once", f"o{k}", 50.0 * (k % 10 == 0)) for k in range(2000)]
    rows += [("twice", f"t{k}", v * (k % 10 == 0)) for k in range(2000) for v in (30.0, 60.0)]
    found = bz.analyze(pl.DataFrame(rows, ["arm", "unit", "reward"], orient="row"))
    assert ([(arm.n, arm.mean) for arm in found.arms], found.leader) == (
        [(2000, 5), (2000, 9)],
        "twice",
    )
    assert "the total of its rows" in found.warnings[0]


def test_a_cap_is_at_quantiles_of_all_arms(frame):
    limits = np.quantile(frame["reward"], [0.1, 0.9])
    assert vars(gap(frame, cap=0.9)) == pytest.approx(
        vars(gap(frame.with_columns(pl.col("reward").clip(*limits))))
    )


@pytest.mark.parametrize("control", ["old", None])
def test_a_harmed_guardrail_blocks_the_win(frame, control):
    assert bz.analyze(frame, control=control, covariate="before").winner == "new"
    found = bz.analyze(frame, control=control, covariate="before", guardrail="refund")
    assert (found.winner, found.better_than_control, found.harmed) == (
        None,
        [],
        {"new": ["refund"]},
    )
    assert found.answer().startswith('"new" harms "refund", so do not use it.')


def test_a_guardrails_direction_is_asked_for_when_it_matters(frame):
    frame, options = frame.rename({"refund": "g"}), {"control": "old", "covariate": "before"}
    with pytest.raises(bz.InputError, match="g:lower"):
        bz.analyze(frame, guardrail="g", **options)
    assert bz.analyze(frame, guardrail=["g:higher", "phone"], **options).winner == "new"


def test_other_metrics_do_not_decide(frame):
    found = bz.analyze(frame, reward=["phone", "refund"]).to_dict()
    assert (found["winner"], [each["name"] for each in found["metrics"]]) == (
        None,
        ["phone", "refund"],
    )
    assert found["metrics"][1]["differences"][0]["versus"] == found["leader"]


def test_segments(frame):
    assert bz.analyze(frame, by="phone").segments_differ is False
    changed = frame.with_columns(
        pl.col("reward") + 8 * (pl.col("phone") & (pl.col("arm") == "new"))
    )
    found = bz.analyze(changed, by="phone", control="old")
    assert found.segments_differ
    assert [each.differences[0].estimate for each in found.segments] == pytest.approx(
        [2, 10], abs=1.2
    )


def test_segments_that_were_split_differently(inputs):
    found = bz.analyze(
        inputs / "simpson.csv", arm="variant", reward="conversions", trials="visitors", by="week"
    )
    assert found.differences[0].estimate == pytest.approx(0)


def test_groups_equal_their_own_files(frame):
    found = bz.analyze(frame, group="phone")
    assert found["true"].arms == bz.analyze(frame.filter("phone")).arms
    assert "of 2" in found.answer()


def test_chance_best_and_expected_loss_match_sampling():
    # The two small arms lean on the pooled rate, (88 + 1) / (625 + 2).
    extra = np.array([4.687, 3.613, 0, 0])
    wins, pulls = np.array([0, 3, 40, 45]), np.array([5, 20, 300, 300])
    for sign in (1, -1):
        found = bz.analyze(
            {"arm": "abcd", "reward": wins, "n": pulls},
            trials="n",
            minimize=sign < 0,
            arms=[*"abcd"],
        )
        drawn = sign * stats.beta(1 + wins, 1 + extra + pulls - wins).rvs(
            (400_000, 4), random_state=0
        )
        behind = drawn.max(axis=1, keepdims=True) - drawn
        assert [a.probability_best for a in found.arms] == pytest.approx(
            (behind == 0).mean(0), abs=0.003
        )
        assert [a.expected_loss for a in found.arms] == pytest.approx(behind.mean(0), rel=0.01)


@pytest.mark.parametrize("metric", ["sum_gamerounds", "retention_1", "retention_7"])
def test_widths_beside_the_usual_confidence_sequence(data, metric):
    """Equation 9 of Waudby-Smith and others, tuned to 5,000 units as gbstats is."""
    options = {"arm": "version", "reward": metric}
    found, fixed = (
        bz.analyze(data / "cookie_cats.csv", **options, fixed=f).differences[0]
        for f in (False, True)
    )
    time = 90_189 * (-2 * np.log(0.05) + np.log(1 - 2 * np.log(0.05))) / 5000
    theirs = np.sqrt(2 * (time + 1) / time * np.log(np.sqrt(time + 1) / 0.05))
    assert found.high - found.low <= 1.15 * theirs / 1.96 * (fixed.high - fixed.low)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.slow
def test_few_false_claims(cell):
    assert sum(is_false(cell, seed) for seed in range(6)) <= 1


@pytest.mark.slow
def test_a_covariate_saves_visitors():
    plain, adjusted = np.sum([visitors_needed(seed) for seed in range(12)], axis=0)
    assert adjusted < 0.7 * plain
