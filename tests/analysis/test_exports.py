"""Files as platforms write them. Each has its right answer, or a question that names the fix."""

import json
import shlex

import numpy as np
import polars as pl
import pytest
from scipy import stats

import brazo as bz

CUMULATIVE = "cumulative.csv --arm variant --reward orders --trials users --time day"
BLANK = "blank_is_zero.csv --arm ad --reward link_clicks --trials impressions --time day"
SUMMARY = "summary_mean_var.csv --arm variant --reward mean --trials n --variance variance"
OUTCOME = "text_outcome.csv --arm treatment --reward outcome --event 1_yes --minimize"
FILES = "arm_a.csv arm_b.csv --arm campaign --reward orders --trials clicks"
RATE = "rate_and_count.csv --arm variant --reward rate --trials users"
USERS = "rows_per_user.csv --arm variant --reward converted --unit user"
STRAY = "stray_arm.csv --arm variant --reward orders --trials users"
WIDE = "wide.csv --columns 'Ad 1,Ad 2'"
ADS = "--arm Ad --reward Clicks --trials Impr."
PAIN = "--arm arm --reward pain --minimize --fixed"
CURED = "--arm arm --reward cured --fixed"
REVENUE = "--arm variant --reward revenue --unit user --fixed"
CLICKS = "--arm ad --reward clicks --trials impressions"
RIGHT = {
    "event_log.csv --arm variant --reward event --event purchase --unit user --fixed": (
        "new",
        {"new": (20, 0.9), "old": (20, 0.5)},
    ),
    f"ads_total_rows.csv {ADS}": ("bold", {"bold": (20_000, 0.061), "plain": (20_000, 0.05)}),
    f"ads_total_rows_account.csv {ADS}": (None, {"bold": (20_000, 0.051), "plain": (20_000, 0.05)}),
    f"coded_1_2.csv {CURED} --event 1": ("drug", {"drug": (22, 18 / 22), "placebo": (22, 6 / 22)}),
    f"arm_on_exposure_only.csv {REVENUE}": (None, {"new": (20, 7), "old": (20, 2)}),
    f"exposures.csv purchases.csv {REVENUE}": (None, {"new": (20, 7), "old": (20, 2)}),
    f"purchases.csv exposures.csv {REVENUE}": (None, {"new": (20, 7), "old": (20, 2)}),
    f"order_value.csv {REVENUE} --per orders": ("new", {"new": (24, 26), "old": (24, 21)}),
    "survey_three_headers.csv --arm condition --reward Q1 --fixed": (
        None,
        {"long": (8, 5.25), "short": (8, 3)},
    ),
    f"clicks_above_impressions.csv {CLICKS}": (
        "bold",
        {"bold": (10_001, 750 / 10_001), "plain": (10_000, 0.05)},
    ),
    "fractional_conversions.csv --arm ad --reward conversions --trials clicks": (
        "bold",
        {"bold": (4000, 290.8 / 4000), "plain": (4000, 200.35 / 4000)},
    ),
    f"thousands_counts.csv {CLICKS}": ("bold", {"bold": (5000, 0.068), "plain": (5000, 0.05)}),
    f"missing_dot.csv {PAIN}": ("drug", {"drug": (10, 4), "placebo": (10, 6)}),
    f"missing_not_done.csv {PAIN} --missing 'not done'": (
        "drug",
        {"drug": (10, 4), "placebo": (10, 6)},
    ),
    **{
        f"small{kind} {CURED}": ("drug", {"drug": (20, 0.75), "placebo": (20, 0.3)})
        for kind in (".csv.zip", ".csv.gz", ".dta", ".sav", ".xpt", "_array.json")
    },
    f"{CUMULATIVE} --cumulative": (None, {"new": (20_000, 0.105), "old": (20_000, 0.1)}),
    f"{CUMULATIVE} --no-cumulative": ("new", {"new": (210_000, 0.105), "old": (210_000, 0.1)}),
    f"{BLANK} --blank zero": (None, {"patchy": (10_000, 0.025), "steady": (10_000, 0.03)}),
    f"{BLANK} --blank missing": ("patchy", {"patchy": (5000, 0.05), "steady": (10_000, 0.03)}),
    USERS: (None, {"A": (20, 0.4), "B": (20, 0.65)}),
    "both_arms.csv --arm variant --reward converted --unit user --fixed": (
        None,
        {"A": (100, 0.2), "B": (100, 0.2)},
    ),
    STRAY: ("test", {"control": (5000, 0.1), "test": (5000, 0.15)}),
    f"{SUMMARY} --fixed": ("B", {"A": (5000, 20.1), "B": (5000, 21.6)}),
    RATE: ("B", {"A": (5000, 0.1), "B": (5000, 0.15)}),
    "currency.csv --arm variant --reward revenue": (None, {"A": (2, 516.25), "B": (2, 4)}),
    f"{OUTCOME} --fixed": ("drug", {"drug": (20, 0.1), "placebo": (20, 0.45)}),
    f"{WIDE} --fixed": ("Ad 2", {"Ad 1": (90, 0.1), "Ad 2": (90, 1 / 3)}),
    FILES: ("new", {"new": (5000, 0.15), "old": (5000, 0.1)}),
    "arm_a.csv arm_b.csv --reward orders --trials clicks": (
        "arm_b",
        {"arm_a": (5000, 0.1), "arm_b": (5000, 0.15)},
    ),
}


@pytest.fixture
def run(cli, inputs, monkeypatch):
    monkeypatch.chdir(inputs)

    def answer(line, command="analyze"):
        status, out, err = cli(command, *shlex.split(line), "--json")
        return json.loads(out) if status == 0 else err

    return answer


def means(found):
    return {arm.name: (arm.n, pytest.approx(arm.mean)) for arm in found.arms}


@pytest.mark.parametrize("line", RIGHT)
def test_the_right_answer(run, line):
    found = run(line)
    arms = {arm["name"]: (arm["n"], pytest.approx(arm["mean"])) for arm in found["arms"]}
    assert (found["winner"], arms) == RIGHT[line]


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        (f"missing_code_999.csv {PAIN}", "--missing=999"),
        (f"missing_not_done.csv {PAIN}", "--missing"),
        (f"coded_1_2.csv {CURED}", "--event 1"),
    ],
)
def test_a_code_is_asked_about(run, line, fix):
    assert fix in run(line)


def test_a_missing_code_is_left_out(run):
    found = run(f"missing_code_999.csv {PAIN} --missing 999")
    assert found["winner"] == "drug"
    assert [arm["mean"] for arm in found["arms"]] == pytest.approx([4.06, 6], abs=0.01)
    assert run(f"missing_code_999.csv {PAIN} --as-written")["leader"] == "placebo"


@pytest.mark.parametrize(
    ("line", "note"),
    [
        (f"exposures.csv purchases.csv {REVENUE}", "10 rows from before the unit's exposure"),
        (f"clicks_above_impressions.csv {CLICKS}", "more successes than trials (line 4)"),
        ("paired_wide.csv --columns small,large", "give --paired"),
    ],
)
def test_what_was_left_out_or_could_be_better_is_said(run, line, note):
    assert note in " ".join(run(line)["warnings"])


@pytest.mark.parametrize(
    "line",
    [
        "paired_wide.csv --columns small,large --paired",
        "paired_long.csv --arm model --reward correct --unit question",
    ],
)
def test_eight_discordant_pairs_to_none(run, line):
    found = run(f"{line} --fixed")
    assert (found["winner"], found["differences"][0]["p_value"]) == ("large", pytest.approx(2**-7))


def test_one_big_refund_is_capped(run):
    found = run("one_big_refund.csv --arm variant --reward profit --control old --fixed --cap 0.95")
    assert found["winner"] == "new"
    assert "--cap" not in " ".join(found["warnings"])


def test_an_arm_with_no_success_in_twelve_does_not_look_safest(run):
    bold, late, _ = run("tiny_arm_best.csv --arm ad --reward orders --trials clicks")["arms"]
    assert late["probability_best"] < 0.2 < 0.8 < bold["probability_best"]
    assert late["expected_loss"] > 5 * bold["expected_loss"]


@pytest.mark.parametrize("command", ["analyze", "compare", "plan"])
@pytest.mark.parametrize(("line", "fix"), [(CUMULATIVE, "--cumulative"), (BLANK, "--blank zero")])
def test_a_reading_that_changes_the_answer_is_asked_for(run, command, line, fix):
    assert fix in run(line, command)


@pytest.mark.parametrize(
    "line", [f"{CUMULATIVE} --cumulative", SUMMARY, OUTCOME, FILES, RATE, USERS, STRAY]
)
@pytest.mark.slow
def test_compare_reads_the_same(run, line):
    arms = run(f"{line} --policy uniform --runs 4", "compare")["arms"]
    assert [(a["name"], a["n"], pytest.approx(a["mean"])) for a in arms] == [
        (a["name"], a["n"], a["mean"]) for a in run(line)["arms"]
    ]


@pytest.mark.slow
def test_plan_reads_the_same(run, inputs):
    typed = run("--bernoulli .1,.15 --horizon 900 --runs 200", "plan")["designs"][0]["power"]
    assert run(f"{RATE} --horizon 900 --runs 200", "plan")["designs"][0]["power"] == typed
    planned = bz.plan(inputs / "wide.csv", horizon=100, runs=50, columns=["Ad 1", "Ad 2"])
    assert planned.problem.means == pytest.approx([0.1, 1 / 3])


def test_what_was_left_out_is_said(run):
    assert (
        'Left out 30 of "user"'
        in run("both_arms.csv --arm variant --reward converted --unit user")["warnings"][0]
    )
    assert '"undefined"' in run(STRAY)["warnings"][0]
    assert len(run(f"{STRAY} --arms control,test,undefined")["arms"]) == 3


def test_days_that_swing_are_the_sample(run, inputs):
    found = run("noisy_days.csv --arm campaign --reward orders --trials clicks --time day --fixed")
    orders = pl.read_csv(inputs / "noisy_days.csv")["orders"].to_numpy() / 5000
    paired = stats.ttest_rel(orders[1::2], orders[::2])
    (gap,) = found["differences"]
    assert (found["winner"], round(paired.pvalue, 2)) == (None, 0.62)
    assert (gap["low"], gap["high"]) == pytest.approx(paired.confidence_interval())
    assert max(arm["probability_best"] for arm in found["arms"]) < 0.8


def test_a_ramp_agrees_with_itself(run):
    found = run("ramp.csv --arm variant --reward orders --trials visitors --time day")
    a, b = found["arms"]
    assert (
        found["winner"],
        a["probability_best"] > 0.99,
        a["like_for_like"] > b["like_for_like"],
    ) == ("A", True, True)
    assert -0.25 < found["differences"][0]["relative"] < -0.2  # it is -20% and -25% on the two days


def test_a_control_that_earns_nothing(run):
    found = run("zero_revenue_control.csv --arm variant --reward revenue --control control --fixed")
    control = found["arms"][0]
    assert (
        control["mean"],
        control["low"],
        control["high"],
        found["differences"][0]["relative"],
    ) == (0, 0, 0, None)


def test_summaries_give_welchs_test(run):
    welch = stats.ttest_ind_from_stats(20.1, 400**0.5, 5000, 21.6, 410**0.5, 5000, equal_var=False)
    assert run(f"{SUMMARY} --fixed")["differences"][0]["p_value"] == pytest.approx(welch.pvalue)


def test_daily_summaries_equal_their_rows():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "arm": rng.integers(2, size=900),
            "time": np.arange(900) // 300,
            "reward": rng.normal(5, 2, 900),
        }
    )
    days = rows.group_by("arm", "time").agg(
        n=pl.len(), sd=pl.col("reward").std(), reward=pl.col("reward").mean()
    )
    whole, summed = (
        bz.analyze(rows, fixed=True),
        bz.analyze(days, trials="n", sd="sd", fixed=True, cumulative=False),
    )
    assert vars(summed.differences[0]) == pytest.approx(vars(whole.differences[0]))


def test_nothing_is_asked_when_it_does_not_matter():
    rewards = [None, *[1, 0, 0, 0] * 200, None, *[1, 1, 1, 0] * 200]
    assert bz.analyze({"arm": "a" * 801 + "b" * 801, "reward": rewards}).winner == "b"
    growing = {
        "arm": "abab",
        "time": [1, 1, 2, 2],
        "n": [900, 900, 2000, 2000],
        "reward": [90, 200, 200, 450],
    }
    assert bz.analyze(growing, trials="n").winner == "b"


def test_running_totals_with_a_late_success_and_in_reverse():
    totals = {"arm": "abab", "n": [1010, 1020, 1000, 1000], "reward": [130, 101, 100, 100]}
    assert means(bz.analyze(totals, trials="n", cumulative=True)) == {
        "a": (1010, 130 / 1010),
        "b": (1020, 101 / 1020),
    }


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["-$5", "(12.50)"], [-5, -12.5]),
        (["1.234,50 €", "3 €"], [1234.5, 3]),
        (["USD 7", "8"], [7, 8]),
        (["12,5 %", "0"], [0.125, 0]),
    ],
)
def test_signs_around_numbers(cells, values):
    assert [arm.mean for arm in bz.analyze({"arm": "ab", "reward": cells}).arms] == values


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ({"reward": ["$5", "€5"]}, {}, "is not in"),
        ({"reward": ["5%", "7"]}, {}, "is not in %"),
        ({"reward": ["died", "lived"]}, {}, "`event`"),
        ({"reward": ["died", "lived"]}, {"event": "dead"}, "'died'"),
        (
            {"rate": [10, 15], "n": [500, 500]},
            {"reward": "rate", "trials": "n"},
            "scale is unclear",
        ),
        (
            {"reward": [1, 2], "n": [5, 5], "std": [1, 1]},
            {"trials": "n", "variance": "std"},
            "`sd`",
        ),
        ({"reward": [1, 0]}, {"arms": ["a", "c"]}, "no arm 'c'"),
    ],
)
def test_what_is_refused(table, options, cause):
    with pytest.raises(bz.InputError, match=cause):
        bz.analyze({"arm": "ab", **table}, **options)


def test_first_contact_gives_a_command_that_works(run):
    message = run("ramp.csv")
    assert 'could be the arm: "variant"' in message
    command = message.splitlines()[-1].strip().removeprefix("brazo analyze ")
    assert command == "ramp.csv --arm variant --reward orders --trials visitors"
    assert len(run(command)["arms"]) == 2


@pytest.mark.parametrize("last", ["c,1", " a,1", 'b,"1"', "b,yes", "b,", ""])
def test_a_large_file_whose_last_row_is_unlike_the_first(tmp_path, last):
    (tmp_path / "log.csv").write_text("arm,reward\n" + "a,0\nb,1\n" * 70_000 + last + "\n")
    found = bz.analyze(tmp_path / "log.csv", arms=["a", "b", "c"][: 2 + last.startswith("c")])
    assert sum(arm.n for arm in found.arms) == 140_000 + (len(last) > 2)
