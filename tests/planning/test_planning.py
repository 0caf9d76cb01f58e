import json

import numpy as np
import pytest
from scipy import stats

import brazo as bz
from brazo.stats.intervals import fixed_differences


def close(design, measure, expected):
    value, error = design.measures[measure]
    return abs(value - expected) <= 4 * error + 1e-9


def test_the_even_split_against_exact_enumeration(cli):
    out = cli("plan", "--bernoulli", "0.3,0.5", "--horizon", 148, "--runs", 20_000, "--json")[1]
    even, thompson = json.loads(out)["designs"]
    a, b = (1.0 * wins for wins in np.meshgrid(np.arange(75), np.arange(75)))
    sides = [(74, wins / 74, wins * (1 - wins / 74)) for wins in (b, a)]
    wins = fixed_differences(*sides, True, 0.025)[0].low > 0
    power, level = (
        (stats.binom.pmf(a, 74, 0.3) * stats.binom.pmf(b, 74, rate) * wins).sum()
        for rate in (0.5, 0.3)
    )
    assert even["power"] == pytest.approx(power, abs=4 * even["stderr"]["power"])
    assert even["false_winner_rate"] == pytest.approx(2 * level, abs=0.007)
    assert (even["reward"], even["share_on_best"], even["rounds"]) == pytest.approx(
        (59.2, 0.5, 148)
    )
    assert thompson["reward"] > 65
    assert thompson["power"] < even["power"]
    assert thompson["bias"] > 4 * thompson["stderr"]["bias"]


def test_the_size_for_a_power_matches_the_textbook():
    even = bz.plan(bz.Gaussian([0, 1], 4), "uniform", power=0.8, runs=4000).designs[0]
    assert even.size_needed == pytest.approx(4 * 16 * (1.96 + 0.8416) ** 2, rel=0.08)


def test_with_nothing_added_a_design_is_the_policy():
    problem = bz.problem("A")
    design = bz.plan(problem, "ucb1", 300, floor=0, batch=10, delay=3, runs=200).designs[1]
    outcome = bz.simulate(problem, "ucb1", 300, 200, batch=10, delay=3)["ucb1"]
    assert design["reward"] == pytest.approx(0.7 * 300 - outcome.mean)


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({"floor": 0.1}, 0.1),
        ({"floor": 0, "burn_in": 300}, 0.1),
        ({"floor": 0, "control": "2"}, 1 / 3),
    ],
)
def test_floors_burn_in_and_the_control(options, share):
    design = bz.plan(bz.problem("A"), "fixed", 1000, runs=300, **options).designs[1]
    assert close(design, "share_on_best", share)


def test_dropping_and_stopping():
    problem = bz.Bernoulli([0.1, 0.5, 0.6])
    kept, dropped, stopped = (
        bz.plan(problem, "uniform", 6000, runs=300, **options).designs[1]
        for options in ({}, {"drop": True}, {"stop_early": True})
    )
    assert close(kept, "share_on_best", 1 / 3)
    assert dropped["share_on_best"] > 0.6
    assert stopped["rounds"] < 4000 < kept["rounds"]
    assert min(design["power"] for design in (kept, dropped, stopped)) > 0.95


@pytest.mark.parametrize(
    "problem",
    [
        bz.Bernoulli([0.1, 0.13]),
        bz.Poisson([0.2, 0.28, 0.2]),
        bz.Exponential([1.2, 1], minimize=True),
    ],
)
def test_false_winners_stay_rare_under_drift_and_peeking(problem):
    options = {"batch": 200, "looks": 100, "stop_early": True, "drift": 0.05, "runs": 1000}
    design = bz.plan(problem, "thompson", 20_000, **options).designs[1]
    assert design["false_winner_rate"] <= 0.05
    assert design["power"] >= 0.9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "--horizon"),
        ({"horizon": 100, "floor": 0.5}, "floor must be"),
        ({"horizon": 100, "control": "x"}, "not an arm"),
        ({"horizon": 100, "drift": 0.5}, "With the drift added"),
    ],
)
def test_bad_designs(options, cause):
    with pytest.raises(bz.InputError, match=cause):
        bz.plan("A", **options)


def test_a_design_that_names_false_winners_is_not_advised():
    plan = bz.plan(
        bz.Bernoulli([0.3, 0.5]), horizon=2000, drift=0.45, looks=1, burn_in=100, runs=300
    )
    assert plan.answer().startswith('Do not use "thompson"')
