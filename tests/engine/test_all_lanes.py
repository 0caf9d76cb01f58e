"""What is worked out for many runs or draws at once is what one at a time would give."""

import numpy as np
import pytest
from scipy import stats

import brazo as bz
from brazo.policies.machinery.lookup import resolve

RATES = bz.Bernoulli([0.3, 0.5, 0.55, 0.5, 0.1])


def one_at_a_time(policy):
    """A user's subclass gets no shortcut."""
    built_in = resolve(policy)
    return type("Own", (type(built_in),), {})(
        **{k: getattr(built_in, k) for k in built_in.parameters()}
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "problem"),
    [
        ("imed", bz.Resampled([[0, 0, 9], [1, 2], [2, 3]])),
        ("moss", RATES),
        ("exp3:gamma=0.1", RATES),
        ("tsallis-inf:reduced_variance=true", bz.Gaussian([1, 2, 0], minimize=True)),
        ("sliding-window", RATES),
        ("discounted", bz.Poisson([1, 2, 1.5])),
        ("change-detecting", bz.Piecewise([[0.9, 0.3], [0.1, 0.3]])),
        ("explore-then-commit:pulls=3", RATES),
    ],
    ids=lambda value: str(value)[:12],
)
def test_whole_run_policies(policy, problem):
    for lag in ({}, {"delay": 3, "batch": 4}):
        result = bz.simulate(problem, {"a": policy, "b": one_at_a_time(policy)}, 600, 90, **lag)
        assert (result["a"].pulls == result["b"].pulls).all()


@pytest.mark.slow
def test_runs_of_different_lengths_share_a_block():
    problems, horizons = {"x": RATES, "y": bz.Bernoulli(RATES.means[::-1])}, {"x": 300, "y": 7}
    policies = {"a": "change-detecting", "b": one_at_a_time("change-detecting")}
    for group in bz.simulate(problems, policies, horizons, 21).groups.values():
        assert (group["a"].pulls == group["b"].pulls).all()


def test_a_tie_at_the_commitment_is_broken_evenly():
    (outcome,) = bz.simulate(
        bz.Bernoulli([1, 1, 1]), "explore-then-commit:pulls=3", 20, 6000
    ).values()
    assert stats.chisquare(np.bincount(outcome.pulls.argmax(axis=1))).pvalue > 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("mean", [0.02, 3, 39.9, 40, 500])
def test_counts_are_poisson(mean):
    drawn, exact = bz.trace(bz.Poisson([mean]), "round-robin", 30_000).rewards, stats.poisson(mean)
    smoothed = exact.cdf(drawn) - np.random.default_rng(0).random(len(drawn)) * exact.pmf(drawn)
    assert stats.kstest(smoothed, "uniform").pvalue > 1e-3


@pytest.mark.slow
def test_normal_rewards_are_independent_from_round_to_round():
    drawn = bz.trace(bz.Gaussian([-3], 2, minimize=True), "round-robin", 60_000).rewards
    even, odd = (drawn.reshape(-1, 2).T + 3) / 2
    for values in (even, odd, (even + odd) / 2**0.5):
        assert stats.kstest(values, "norm").pvalue > 1e-3
    assert stats.kstest(even**2 + odd**2, stats.chi2(2).cdf).pvalue > 1e-3


@pytest.mark.slow
def test_nonparametric_thompson_on_two_values_is_the_general_one():
    policies = {"a": "nonparametric-thompson", "b": one_at_a_time("nonparametric-thompson")}
    result = bz.simulate(bz.Bernoulli([0.3, 0.6, 0.95]), policies, 100, 5000)
    assert stats.ks_2samp(result["a"].pulls, result["b"].pulls, method="asymp").pvalue.min() > 1e-3
