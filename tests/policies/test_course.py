"""Variants that a course teaches, against their formulas worked by hand."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

import brazo as bz


def taught(policy, rewards, **options):
    agent = bz.Agent(policy, [0, 1], seed=0, **options)
    for lesson in rewards:
        agent.learn(*lesson)
    return agent


@pytest.mark.slow
def test_a_prior_for_each_arm():
    first = bz.simulate(bz.Bernoulli([0.5] * 3), {"": "thompson:alpha=[1,6,2],beta=3"}, 1, 40_000)
    draws = stats.beta([1, 6, 2], 3).rvs((200_000, 3), random_state=0).argmax(axis=1)
    assert first[""].pulls.mean(axis=0) == pytest.approx(np.bincount(draws) / 200_000, abs=0.01)
    policy = bz.policies.BayesUCB(alpha=[1, 6], beta=[3, 2])
    scores = taught(policy, [(0, 1), (1, 0), (1, 0)]).scores()
    assert list(scores.values()) == pytest.approx(stats.beta([2, 6], [3, 4]).ppf(0.75))
    normal = bz.policies.Thompson(prior_mean=[0, 10], prior_sd=[1, 0.01])
    assert bz.trace(bz.Gaussian([1, 2]), normal, 3).beliefs[1, 0] == pytest.approx([0, 10], abs=0.1)
    with pytest.raises(bz.InputError, match="one for each of 3 arms"):
        bz.simulate("A", policy)


@pytest.mark.slow
def test_the_original_exp3():
    probabilities = taught("exp3:gamma=0.2", [(0, 1, 0.5), (1, 0, 0.4)]).probabilities()
    weight = math.exp(0.2 * (1 / 0.5) / 2)
    assert probabilities[0] == pytest.approx(0.8 * weight / (weight + 1) + 0.1)


@pytest.mark.slow
def test_exp3_ix():
    rate = math.sqrt(math.log(2) / 2)
    weight = math.exp(-rate / math.sqrt(2) / (0.25 + rate / 2))
    assert taught("exp3-ix", [(0, 0, 0.25)]).probabilities()[0] == pytest.approx(
        weight / (1 + weight)
    )


@pytest.mark.slow
def test_ucb_v():
    level = 1.2 * math.log(5) / 4
    scores = taught("ucb-v", [(0, 1), (0, 0), (0, 0), (0, 0), (1, 1)]).scores()
    assert scores[0] == pytest.approx(0.25 + math.sqrt(2 * 0.1875 * level) + 3 * level)


@pytest.mark.parametrize(("epsilon", "power"), [(5, 1), (1, 0.5)])
def test_epsilon_schedules(epsilon, power):
    policy = bz.policies.EpsilonGreedy(epsilon=epsilon, power=power)
    outcome = bz.simulate(bz.Bernoulli([0, 1]), {"": policy}, 500, 2000)[""]
    expected = 1 + np.minimum(1, epsilon / np.arange(2, 500) ** power).sum() / 2
    assert outcome.mean == pytest.approx(expected, abs=4 * outcome.stderr)


@pytest.mark.slow
def test_tsallis_inf_with_reduced_variance():
    agent, losses = bz.Agent("tsallis-inf:reduced_variance=true", [0, 1], seed=0), np.zeros(2)
    for t in range(1, 80):
        rate = 4 / math.sqrt(t)

        def weights(x, rate=rate, losses=losses):
            return 4 / (rate * (losses - x)) ** 2

        ends = losses.min() - 100, losses.min() - 1e-6
        shares = weights(optimize.brentq(lambda x: weights(x).sum() - 1, *ends))
        assert list(agent.probabilities().values()) == pytest.approx(shares, rel=1e-6)
        agent.learn(arm := agent.choose(), reward := float((t + arm) % 3 > 0))
        losses += (baselines := 0.5 * (shares >= rate**2))
        losses[arm] += (1 - reward - baselines[arm]) / shares[arm]


@pytest.mark.slow
def test_lucb_draws_the_leader_half_the_time_and_is_right():
    found = bz.identify(bz.Bernoulli([0.2, 0.4, 0.7]), ["lucb"], runs=100).outcomes["lucb"]
    assert (found.verdicts == 2).all()
    shares = found.pulls.sum(axis=0) / found.pulls.sum()
    assert (shares[2] == pytest.approx(0.5, abs=0.03), shares[1] > shares[0]) == (True, True)


@pytest.mark.slow
def test_the_output_says_where_a_default_is_not_the_textbooks():
    said = str(bz.simulate("B", ["ucb1", "exp3"], 20, 4))
    assert ("ucb1:scale=1" in said, "exp3:gamma=0.1" in said) == (True, True)
    assert "textbook" not in str(bz.simulate("A", "ucb1", 20, 4))


@pytest.mark.slow
def test_the_charts_show_what_they_say():
    lines = bz.charts.posteriors(trace := bz.trace("A", "thompson", 40)).axes[0].lines
    x, density = lines[4].get_data()
    wins, pulls = trace.rewards[trace.choices == 2].sum(), (trace.choices == 2).sum()
    assert density == pytest.approx(stats.beta(1 + wins, 1 + pulls - wins).pdf(x), rel=0.01)
    result = bz.simulate("A", "round-robin", 3000, 8)
    assert (
        result["round-robin"].pulls_so_far.sum(axis=2)[:, 0].tolist()
        == result["round-robin"].curve.t.tolist()
    )
    assert len(bz.charts.pull_shares(result).axes[0].collections) == 3
