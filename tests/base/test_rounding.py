"""Rounding noise is never shown, and small or close values still are."""

import io
import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import brazo as bz
from brazo.presentation.text import distinct_figures

NOISE = r"e-(1[1-9]|[2-9]\d)|\.\d*(9{8}|0{8})\d"
CANCELLING = {"a": [0.1, 0.2, -0.3], "b": [0.7, -0.3, -0.4]}
ARMS = {
    "no revenue": {"a": [0] * 300, "b": [0, 20, 7.3] * 100},
    "one price": {"a": [19.99] * 1000, "b": [19.99] * 1013},
    "two prices": {"a": [0.5] * 300, "b": [20.1] * 300},
    "equal": {"a": [0.1, 0.2, 0.3] * 100, "b": [0.15, 0.25, 0.2] * 100},
    "cancelling": {name: rewards * 100 for name, rewards in CANCELLING.items()},
}


def log_of(arms):
    names = [name for name, rewards in arms.items() for _ in rewards]
    rewards = [reward for rewards in arms.values() for reward in rewards]
    return {"arm": names, "reward": rewards, "probability": [0.5] * len(names)}


def exact_mean(rewards):
    return float(sum(Fraction(str(reward)) for reward in rewards) / len(rewards))


def printed(answer):
    """What the terminal shows, less the p-values, which may well be tiny."""
    for gap in answer.differences if isinstance(getattr(answer, "differences", 0), list) else ():
        gap.p_value = 0.5
    answer.describe().write(text := io.StringIO(), "en")
    return text.getvalue()


def assert_quiet(answer):
    assert not re.search(NOISE, text := printed(answer)), text


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize("arms", ARMS.values(), ids=ARMS)
def test_analyze(arms, fixed):
    analysis = bz.analyze(log_of(arms), control="a", fixed=fixed)
    for arm, rewards in zip(analysis.to_dict()["arms"], arms.values(), strict=True):
        assert arm["low"] <= arm["mean"] == exact_mean(rewards) <= arm["high"]
    assert_quiet(analysis)


@pytest.mark.slow
@pytest.mark.parametrize("arms", ARMS.values(), ids=ARMS)
def test_compare(arms):
    columns = {"arm": "arm", "reward": "reward"}
    comparison = bz.compare(log_of(arms), ["uniform", "greedy"], **columns, runs=20)
    means = [arm["mean"] for arm in comparison.to_dict()["arms"]]
    assert means == list(map(exact_mean, arms.values()))
    assert_quiet(comparison)


@pytest.mark.slow
@pytest.mark.parametrize("target", [{"target": "a"}, {"policy": "uniform"}])
@pytest.mark.parametrize("arms", ARMS.values(), ids=ARMS)
def test_evaluate(arms, target):
    evaluation = bz.evaluate(log := log_of(arms), **target)
    assert evaluation.logged_mean == exact_mean(log["reward"])
    if "target" in target:
        assert evaluation.estimates["snips"][0] == exact_mean(arms["a"])
    assert_quiet(evaluation)


def test_a_long_log_of_one_price():
    log = {"arm": np.arange(10**6) % 2, "reward": np.full(10**6, 19.99)}
    log["probability"] = np.full(10**6, 0.5)
    assert [arm.mean for arm in bz.analyze(log).arms] == [19.99, 19.99]
    assert bz.evaluate(log, "0").estimates["snips"] == (19.99, 19.99, 19.99)


@pytest.mark.slow
def test_regret_that_cancels_or_never_varies():
    table = bz.RewardTable({name: rewards * 4 for name, rewards in CANCELLING.items()})
    assert (table.means.tolist(), table.gaps.tolist()) == ([0, 0], [0, 0])
    assert_quiet(bz.simulate(table, ["round-robin", "uniform"], runs=20))
    assert_quiet(bz.trace(table, "round-robin", 12))
    assert_quiet(bz.trace(table, "greedy", 12))
    problems = {"three": {"bernoulli": [0.1, 0.2, 0.7]}}
    study = {"problems": problems, "policies": ["round-robin", "explore-then-commit"]}
    assert_quiet(bz.sweep({**study, "horizon": 99, "runs": 20}))


def test_a_table_of_requests():
    table = bz.ContextTable({**CANCELLING, "device": list("xyz")}, columns=["a", "b"])
    assert table.means.tolist() == [0, 0]


def test_tiny_and_close_means_are_told_apart():
    tiny = bz.analyze(log_of({"a": [0, 2e-12] * 50, "b": [1e-12, 5e-12] * 50}), fixed=True)
    assert [arm.mean for arm in tiny.arms] == [1e-12, 3e-12]
    assert "is 3e-12 with" in printed(tiny)
    close = {"a": [1e9, 1e9 + 0.0002] * 50, "b": [1e9 + 0.0001, 1e9 + 0.0003] * 50}
    assert "1,000,000,000.0002" in printed(bz.analyze(log_of(close), fixed=True))
    bound = bz.bound(bz.Gaussian([100000.1, 100000.2, 99000]))
    assert all(mean in printed(bound) for mean in ("100,000.1", "100,000.2"))


def test_figures_that_differ_only_by_rounding():
    assert distinct_figures([1 / 3, 1 - 2 / 3]) == ["0.3333", "0.3333"]


@given(st.lists(st.lists(st.integers(-(10**8), 10**8), min_size=1), min_size=2, max_size=3))
def test_means_agree_with_exact_fractions(cents):
    arms = {str(k): [cent / 100 for cent in some] for k, some in enumerate(cents)}
    log = log_of(arms)
    found = bz.analyze({"arm": log["arm"], "reward": log["reward"]}).arms
    for arm, rewards in zip(found, arms.values(), strict=True):
        assert abs(arm.mean - exact_mean(rewards)) <= 1e-15 * max(map(abs, rewards))
