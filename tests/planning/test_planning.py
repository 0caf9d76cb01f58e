import json
from dataclasses import replace

import numpy as np
import pytest
from designs import FOUR, false_claims, trial
from scipy import stats

import brazo as bz
from brazo.planning.outcomes import Payouts
from brazo.planning.rehearsal import Observer, Rehearsal, Scenario
from brazo.stats import spending
from brazo.stats.design import Design


def close(design, measure, expected):
    value, error = design.measures[measure]
    return abs(value - expected) <= 4 * error + 1e-9


@pytest.fixture(scope="module")
def small():
    return bz.plan(bz.Bernoulli([0.3, 0.5]), horizon=148)


def test_spending_matches_the_published_boundaries():
    """Five equal looks at a two-sided 5%, as Reboussin, DeMets, Kim and Lan's program gives."""
    fifths = [0.2, 0.4, 0.6, 0.8, 1.0]
    assert spending.thresholds("obrien-fleming", fifths, 0.025) == pytest.approx(
        [4.8769, 3.3569, 2.6803, 2.2898, 2.0310], abs=1e-3
    )
    assert spending.thresholds("pocock", fifths, 0.025) == pytest.approx(
        [2.4380, 2.4268, 2.4101, 2.3966, 2.3859], abs=1e-3
    )


def test_the_thresholds_spend_alpha_by_scipys_normal_distribution():
    fractions = np.array([0.3, 0.45, 1.0])
    limits = spending.thresholds("pocock", fractions, 0.01) * fractions**0.5
    motion = stats.multivariate_normal(cov=np.minimum.outer(fractions, fractions), seed=0)
    assert 1 - motion.cdf(limits) == pytest.approx(0.01, abs=1e-4)


@pytest.mark.slow
def test_the_even_split_against_exact_enumeration(small):
    even = small["even-split"]
    a, b = np.meshgrid(np.arange(75), np.arange(75))
    rate = (a + b) / 148
    z = (b - a) / 2 / np.sqrt(37 * rate * (1 - rate) + 0.25)
    wins = z > even.design.thresholds[0]
    power, level = (
        (stats.binom.pmf(a, 74, 0.3) * stats.binom.pmf(b, 74, p) * wins).sum() for p in (0.5, 0.3)
    )
    assert (close(even, "power", power), close(even, "false_winner_rate", 2 * level)) == (
        True,
        True,
    )
    assert 0.04 < 2 * level <= 0.05
    assert (even["reward"], even["share_on_best"], even["rounds"]) == pytest.approx(
        (59.2, 0.5, 148)
    )


@pytest.mark.slow
def test_a_small_trial_keeps_its_power_and_treats_more_patients_well(small):
    best = small.recommended
    assert (best["power"] >= 0.63, best["share_on_best"] >= 0.6) == (True, True)
    for rate, drift in [(0.05, 0), (0.4, 0), (0.9, 0), (0.3, 0.3)]:
        assert false_claims(best.design, [rate] * 2, drift) <= 0.053


@pytest.mark.slow
def test_four_arms_against_a_control(cli, tmp_path):
    options = "--names ctl,A,B,C --minimize --horizon 2000 --control ctl --looks 10 --json"
    saving = "--save", tmp_path / "design.json", "--report", tmp_path / "plan.html"
    found = json.loads(cli("plan", "--bernoulli", ".25,.2,.25,.3", *options.split(), *saving)[1])
    designs = {each["name"]: each for each in found["designs"]}
    best = designs[found["recommended"]]
    assert best["power"] >= 0.44 > 0.33 > designs["even-split"]["power"]
    assert max(best["false_winner_rate"], best["false_winner_rate_with_drift"]) <= 0.055
    assert (sum(best["stopping_by_look"]), "fewer deaths" in found["answer"]) == (
        pytest.approx(1),
        True,
    )
    assert best["arm_sizes"]["ctl"] >= best["rounds"] / 4
    assert "z to be better" in (tmp_path / "plan.html").read_text()
    rates = dict(zip(FOUR.names, [0.25, 0.1, 0.25, 0.3], strict=True))
    live, file, size = trial(tmp_path / "design.json", rates, 0, 100)
    assert (live["better_than_control"], file["better_than_control"], size < 2000) == (
        ["A"],
        ["A"],
        True,
    )


@pytest.mark.slow
def test_the_store_runs_a_saved_design_as_it_was_planned(small, tmp_path):
    small.save(path := tmp_path / "design.json")
    rates = dict(zip(small.problem.names, [0.3, 0.5], strict=True))
    found = [trial(path, rates, seed) for seed in range(60)]
    assert all(live["winner"] == file["winner"] and size == 148 for live, file, size in found)
    wins = sum(live["winner"] is not None for live, _, _ in found)
    assert stats.binomtest(wins, 60, small.recommended["power"]).pvalue > 1e-3


@pytest.mark.parametrize("looks", [{}, {"horizon": 400, "looks": [400], "thresholds": [2.0]}])
@pytest.mark.parametrize("kind", ["binary", "real"])
def test_the_same_data_give_the_same_verdict_in_a_store_a_file_and_a_plan(shop, kind, looks):
    design = {"arms": list("abc"), "reward": kind, "batch": 50, "silence": "missing", **looks}
    experiment, rates = shop.store.create("x", design=design), {"a": 0.2, "b": 0.3, "c": 0.8}
    for _ in range(8):
        made = experiment.decide_many([None] * 50)
        sizes = np.ones(50) if kind == "binary" else shop.rng.lognormal(3, 0.5, 50)
        paid = [
            size * (shop.rng.random() < rates[d.arm]) for d, size in zip(made, sizes, strict=True)
        ]
        experiment.reward_many([(d.id, value) for d, value in zip(made, paid, strict=True)])
    live, file = experiment.status(), bz.analyze(experiment.export(), design=design)
    observer = Observer(Design(reward=kind, **looks), design["arms"], 1)
    for row in experiment.export().iter_rows(named=True):
        played = np.array([[[row["arm"] == arm for arm in "abc"]]], float)
        probabilities = np.array([[row[f"p_{arm}"] for arm in "abc"]])
        observer.observe(np.full((1, 3), row["reward"]), played, probabilities)
    observer.judge()
    planned = np.array(observer.verdict.differences.oriented(-1))[:, 0, :2].T
    for gaps in (live["differences"], file.to_dict()["differences"]):
        ends = [[gap[end] for end in ("estimate", "low", "high")] for gap in gaps]
        np.testing.assert_allclose(ends, planned, rtol=1e-9)
    assert (live["verdict"]["winner"], file.winner, observer.course.winner[0]) == ("c", "c", 2)


@pytest.mark.slow
def test_the_size_for_a_power_matches_the_textbook():
    even = bz.plan(bz.Gaussian([0, 1], 4), "uniform", power=0.8).designs[0]
    assert even.size_needed == pytest.approx(4 * 16 * (1.96 + 0.8416) ** 2, rel=0.08)
    even = bz.plan(bz.Bernoulli([0.03, 0.0306]), power=0.8).designs[0]
    assert even.size_needed == pytest.approx(4 * 0.0303 * 0.9697 * (2.8016 / 0.0006) ** 2, rel=0.05)


def rehearsed(problem, policy=None, runs=400, delay=0, **settings):
    design = Design(policy=policy and str(policy), minimize=problem.minimize, **settings)
    scenario = Scenario(Payouts.of(problem), 0.0, delay)
    design = replace(design, reward=scenario.payouts.kind)
    return Rehearsal(design, policy, list(problem.names), scenario, runs, (0,))()


@pytest.mark.slow
def test_with_nothing_added_a_design_loses_what_its_policy_does():
    problem = bz.problem("A")
    runs = rehearsed(problem, bz.policies.Thompson(), floor=0, horizon=300, batch=10, delay=20)
    outcome = bz.simulate(problem, "thompson", 300, 2000, batch=10, delay=20)["thompson"]
    lost = runs.pulls @ problem.gaps
    assert lost.mean() == pytest.approx(
        outcome.mean, abs=4 * np.hypot(stats.sem(lost), outcome.stderr)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"floor": 0.1}, [0.1, 0.1, 0.8]),
        ({"floor": 0, "burn_in": 3000}, [0.1, 0.1, 0.8]),
        ({"floor": 0, "cap": 0.5}, [0.25, 0.25, 0.5]),
        ({"softening": 1}, [1 / 3] * 3),
        ({"floor": 0, "control": "0", "protect_control": True}, [1 / 3, 0, 2 / 3]),
    ],
)
def test_floors_burn_in_caps_and_the_control(settings, shares):
    problem = bz.Bernoulli([0, 0, 1], names="012")
    pulls = rehearsed(problem, runs=20, horizon=10_000, batch=50, **settings).pulls
    assert pulls.mean(axis=0) / 10_000 == pytest.approx(shares, abs=0.012)


def test_dropping_stopping_and_futility():
    problem, base = bz.Bernoulli([0.1, 0.5, 0.6]), {"horizon": 6000, "batch": 300}
    kept, dropped, stopped = (
        rehearsed(problem, bz.policies.Uniform(), **base, **settings).pulls.mean(axis=0)
        for settings in ({}, {"drop": True}, {"stop_on_verdict": True})
    )
    assert (kept[0] > 1900, dropped[0] < 200, stopped.sum() < 3000) == (True, True, True)
    looks = {"looks": [3000, 6000], "thresholds": [2.96, 1.97], "futility": 0.2}
    futile = rehearsed(bz.Bernoulli([0.5, 0.5]), runs=4000, **base, **looks).futile.mean()
    z = (1.97 + stats.norm.ppf(0.2)) / 2**0.5  # below this, the predictive probability is under 0.2
    assert futile == pytest.approx(2 * stats.norm.cdf(z) - 1, abs=0.03)


def test_a_few_values_stand_for_any_rewards():
    payouts = Payouts.of(bz.Resampled([[0] * 900 + list(range(1, 101)), [1, 2]]))
    sample = np.r_[np.zeros(900), np.arange(1, 101)]
    for power in (1, 2, 3):
        moment = payouts.weights[:, 0] @ payouts.values[:, 0] ** power
        assert moment == pytest.approx((sample**power).mean(), rel=0.04)


@pytest.mark.slow
@pytest.mark.parametrize(
    "problem", [bz.Poisson([0.2, 0.28, 0.2]), bz.Exponential([1.2, 1], minimize=True)]
)
def test_false_winners_stay_rare_under_drift_and_peeking(problem):
    options = {"boundary": "anytime", "looks": 40, "drift": 0.05}
    design = bz.plan(problem, horizon=20_000, **options)["learn"]
    assert (design["false_winner_rate"] <= 0.05, design["power"] >= 0.9) == (True, True)


@pytest.mark.slow
def test_a_checkpoint_resumes_with_the_same_numbers(tmp_path, monkeypatch):
    def plan():
        return bz.plan(bz.Bernoulli([0.3, 0.5]), "uniform", 60, checkpoint=tmp_path).to_dict()

    first = plan()
    monkeypatch.setattr(Rehearsal, "__call__", None)
    assert plan() == first


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "`horizon`"),
        ({"horizon": 100, "floor": 0.5}, "floor must be"),
        ({"horizon": 100, "cap": 0.2}, "cap must be"),
        ({"horizon": 100, "control": "x"}, "not an arm"),
        ({"horizon": 100, "drift": 0.5}, "With the drift added"),
        ({"horizon": 100, "null": "all"}, "no null"),
        ({"horizon": 10**6, "batch": 1}, "`batch` of at least 200"),
        ({"horizon": 12, "policies": "exp3"}, "no experiment can run it"),
    ],
)
def test_bad_designs(options, cause):
    with pytest.raises(bz.InputError, match=cause):
        bz.plan("A", **options)
