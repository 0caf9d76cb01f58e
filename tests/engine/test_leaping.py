"""Leaps give what the round-by-round engine gives, in distribution."""

import math
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import stats

import brazo as bz
from brazo.engine.leaping import choice, totals

POLICIES = ["ucb1", "kl-ucb", "greedy", "epsilon-greedy", "thompson", "auto"]
ARMS = {
    "ordinary": bz.Bernoulli([0.3, 0.5, 0.7]),
    "rare": bz.Bernoulli([0.002, 0.01, 0.0]),
    "close": bz.Bernoulli([0.48, 0.5, 0.2], minimize=True),
    "tied": bz.Bernoulli([0.6, 0.6, 0.4]),
}


@contextmanager
def leaping(always):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(choice, "_pays", lambda *_: always)
        yield


def p_values(problem, policy, horizon, runs):
    """That each arm's pulls, at the end and midway, are alike with leaps and without."""
    with leaping(True):
        leapt = bz.simulate(problem, {"": policy}, horizon, runs, progress=False)[""]
    with leaping(False):
        stepped = bz.simulate(problem, {"": policy}, horizon, runs, seed=1, progress=False)[""]
    assert (leapt.pulls.sum(axis=1) == horizon).all()
    assert leapt.regret == pytest.approx(leapt.pulls @ problem.gaps)
    pairs = [(leapt.pulls, stepped.pulls), (leapt.pulls_so_far[70], stepped.pulls_so_far[70])]
    return [p for pair in pairs for p in stats.ks_2samp(*pair, method="asymp").pvalue]


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
def test_on_rare_close_and_tied_arms(policy):
    found = {name: min(p_values(problem, policy, 20_000, 300)) for name, problem in ARMS.items()}
    assert min(found.values()) > 1e-4, found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "policy"),
    [
        (bz.Gaussian([1, 2, 3], [1, 1.5, 2]), "thompson"),
        (bz.Poisson([1, 2, 1.5], minimize=True), "auto"),
        (bz.Exponential([1, 2, 1.5]), "ucb1"),
        (ARMS["ordinary"], "epsilon-greedy:epsilon=1,power=0.5"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_other_families_and_schedules(problem, policy):
    assert min(p_values(problem, policy, 20_000, 500)) > 1e-4


@pytest.mark.parametrize(
    ("count", "chance"), [(7, 0.3), (900, 0.93), (10**12, 0.4), (10**11, 2e-9)]
)
def test_the_binomial_draw(count, chance):
    rng = np.random.default_rng(0)
    drawn = [totals.binomial(float(count), chance, rng) for _ in range(3000)]
    exact = stats.binom(count, chance)
    smoothed = exact.cdf(drawn) - rng.random(3000) * exact.pmf(drawn)
    assert stats.kstest(smoothed, "uniform").pvalue > 0.001


@pytest.mark.slow
def test_a_trillion_rounds_meet_the_bound():
    result = bz.simulate("A", ["kl-ucb", "thompson", "epsilon-greedy", "round-robin"], 10**12, 16)
    for name in ("kl-ucb", "thompson"):
        curve = result[name].curve
        slope = (curve.regret[-1] - np.interp(1e6, curve.t, curve.regret)) / math.log(1e6)
        assert slope == pytest.approx(3.474, rel=0.2)
    assert result["epsilon-greedy"].mean == pytest.approx(0.02e12, rel=1e-4)
    assert result["round-robin"].pulls[0].tolist() == [333_333_333_334] + [333_333_333_333] * 2
    alone = bz.simulate("A", "thompson", 10**12, 3, threads=1)["thompson"]
    assert alone.regret.tolist() == result["thompson"].regret[:3].tolist()


@pytest.mark.slow
def test_a_strong_prior_that_fades_within_a_leap():
    policy = bz.policies.Thompson(prior_mean=[5.5, 1], prior_sd=0.01)
    assert min(p_values(bz.Gaussian([0, 1]), policy, 200_000, 40)) > 1e-4
