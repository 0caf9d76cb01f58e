"""The research policies, each against a published value or a plain rewrite of its rule."""

import functools
import math

import numpy as np
import pytest
from conftest import ROOT
from probes import agree
from scipy import special, stats

import brazo as bz

P1 = [[0.9, 0.5, 0.3], [0.9, 0.2, 0.3], [0.1, 0.2, 0.3], [0.1, 0.7, 0.3], [0.1, 0.7, 0.5]]
P2 = [[0.9, 0.5, 0.4], [0.7, 0.4, 0.5], [0.5, 0.3, 0.6], [0.3, 0.2, 0.7], [0.1, 0.1, 0.8]]


def uniform_arms(runs, arms):
    return bz.Bernoulli(np.random.default_rng(5).random((runs, arms)))


def before_last(trace):
    """Each arm's rewards before the last round."""
    return [trace.rewards[:-1][trace.choices[:-1] == k] for k in range(trace.problem.arms)]


@pytest.mark.slow
def test_ten_uniform_arms():
    result = bz.simulate(uniform_arms(4000, 10), ["ucb-tuned", "moss"], 1000)
    assert agree(result["ucb-tuned"], 36.3, 0.3)
    assert agree(result["moss"], 48.5, 0.2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("phases", "published"),
    [(P1, [(270, 66), (186, 19), (216, 14)]), (P2, [(162, 52), (182, 15), (218, 15)])],
)
def test_arms_that_change(phases, published):
    policies = ["kl-ucb", "sliding-window", "discounted", "change-detecting"]
    *known, detecting = bz.simulate(bz.Piecewise(phases), policies, 5000, 300).values()
    for outcome, (mean, sd) in zip(known, published, strict=True):
        assert agree(outcome, mean, sd / 1000**0.5)
    assert 59 < detecting.mean < 200  # between the published oracle and the published detector


@pytest.mark.parametrize(
    ("a", "b", "discount", "index"),
    [
        (1, 1, 0.9, 0.7029),
        (2, 1, 0.9, 0.8001),
        (1, 2, 0.9, 0.5001),
        (2, 2, 0.9, 0.6346),
        (10, 2, 0.9, 0.8695),
        (1, 1, 0.99, 0.8699),
    ],
)
def test_gittins_indices(a, b, discount, index):
    from brazo.theory.gittins import gittins_table

    assert bz.theory.gittins_index(a, b, discount=discount) == pytest.approx(index, abs=5e-5)
    assert gittins_table(discount, 200)[a + b - 2, a - 1] == pytest.approx(index, abs=3e-4)


def test_finite_horizon_gittins_by_hand():
    assert bz.theory.gittins_index(1, 1, horizon=1) == 0.5
    assert bz.theory.gittins_index(1, 1, horizon=2) == pytest.approx((1 / 2 + 1 / 3) / 1.5)


@pytest.mark.slow
def test_the_exact_optimum():
    assert bz.theory.bayes_optimal_reward(arms=2, horizon=60) == pytest.approx(38.562343246635564)
    plan = bz.theory.optimum.solve(2, 60, 1.0, 1.0, keep_policy=True)
    states = {(0, 0, 0, 0): 1.0}
    for _ in range(60):
        following = {}
        for state, chance in states.items():
            order = sorted((0, 1), key=lambda k: -state[k])
            best = plan.best_arms(
                np.array([state[k] for k in order]), [state[2 + k] for k in order]
            )
            for k in (k for at, k in enumerate(order) if best >> at & 1):
                for won, odds in enumerate((1 - (0.3, 0.5)[k], (0.3, 0.5)[k])):
                    new = tuple(v + (i == k) + won * (i == 2 + k) for i, v in enumerate(state))
                    following[new] = following.get(new, 0) + chance * odds / best.bit_count()
        states = following
    mean, square = (sum(p * (s[2] + s[3]) ** power for s, p in states.items()) for power in (1, 2))
    assert (mean, square - mean**2) == pytest.approx((27.667781619675154, 23.650456467947016))
    assert agree(bz.simulate(bz.Bernoulli([0.3, 0.5]), "optimal", 60, 20_000)["optimal"], 30 - mean)


@pytest.mark.slow
@pytest.mark.parametrize(("arms", "horizon"), [(1, 5), (3, 9), (4, 7)])
def test_the_optimum_against_plain_recursion(arms, horizon):
    @functools.cache
    def value(state, left):
        def worth(k):
            (a, b), rest = state[k], state[:k] + state[k + 1 :]
            won, lost = (
                value(tuple(sorted((*rest, s))), left - 1) for s in ((a + 1, b), (a, b + 1))
            )
            return (a * (1 + won) + b * lost) / (a + b)

        return max(map(worth, range(arms))) if left else 0

    exact = value(((2, 3),) * arms, horizon)
    assert bz.theory.bayes_optimal_reward(arms, horizon, 2, 3) == pytest.approx(exact)
    problem = bz.Bernoulli(np.random.default_rng(0).beta(2, 3, (200_000, arms)))
    outcome = bz.simulate(problem, {"p": "optimal:alpha=2,beta=3"}, horizon)["p"]
    earned = (outcome.pulls * problem.means).sum(axis=1)
    assert earned.mean() == pytest.approx(exact, abs=4 * stats.sem(earned))


def test_an_optimum_too_large_is_refused():
    with pytest.raises(bz.InputError, match="the limit is"):
        bz.simulate("A", "optimal", 1000)
    with pytest.raises(bz.InputError, match="needs bernoulli"):
        bz.simulate("B", "optimal", 10)


@pytest.mark.slow
def test_auto_is_near_the_optimum_and_beats_thompson():
    auto = bz.simulate(uniform_arms(300_000, 2), "auto", 60)["auto"]
    assert auto.mean < 1.05 * (40 - 38.562343246635564)
    for settings in ({}, {"batch": 100}, {"delay": 50}):
        result = bz.simulate(uniform_arms(1000, 30), ["auto", "thompson"], 3000, **settings)
        assert result.difference("auto", "thompson").high < 0


@pytest.mark.slow
def test_auto_does_not_depend_on_units_origin_or_its_neighbours():
    means = np.random.default_rng(0).normal(size=8)
    usual = bz.simulate(bz.Gaussian(means), "auto", 500, 100)["auto"].pulls
    moved = bz.simulate(bz.Gaussian(1e6 + 1e3 * means, 1e3), "auto", 500, 100)["auto"].pulls
    assert (usual == moved).all(axis=1).mean() > 0.97
    problems = dict.fromkeys("ab", bz.Gaussian(means))
    grouped = bz.simulate(problems, "auto", {"a": 500, "b": 777}, 5, threads=1)
    assert (grouped.groups["a"]["auto"].pulls == usual[:5]).all()


@pytest.mark.slow
def test_explore_then_commit_matches_its_closed_form():
    outcome = bz.simulate(
        bz.Gaussian([0, 1], 3), {"e": "explore-then-commit:pulls=10"}, 200, 20_000
    )
    assert agree(outcome["e"], 10 + 180 * stats.norm.sf(1 / math.sqrt(2 * 9 / 10)))


@pytest.mark.slow
def test_softmax_shares():
    problem = bz.Resampled([[0], [2], [3]])
    pulls = bz.simulate(problem, {"s": "softmax:temperature=2"}, 1003, 50)["s"].pulls
    expected = 50_000 * special.softmax([0, 1, 1.5])
    assert stats.chisquare((pulls - 1).sum(axis=0), expected).pvalue > 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "posterior"),
    [
        (bz.problem("A"), lambda r: stats.beta(1 + r.sum(), 1 + (1 - r).sum())),
        (bz.problem("B"), lambda r: stats.norm(r.mean(), 1.5 / len(r) ** 0.5)),
        (bz.Poisson([1, 2], minimize=True), lambda r: stats.gamma(1 + r.sum(), scale=1 / len(r))),
        (bz.Exponential([1, 2]), lambda r: stats.invgamma(len(r), scale=r.sum())),
    ],
)
def test_bayes_ucb_is_the_posterior_quantile(problem, posterior):
    trace = bz.trace(problem, "bayes-ucb", 80)
    level = 1 / 80 if problem.minimize else 1 - 1 / 80
    expected = [problem.family.sign * posterior(r).ppf(level) for r in before_last(trace)]
    assert trace.scores[-1] == pytest.approx(expected)
    screened = bz.simulate(problem, "bayes-ucb", 80, 1)["bayes-ucb"].pulls[0]
    assert (screened == np.bincount(trace.choices)).all()


@pytest.mark.slow
def test_imed_plays_the_least_index():
    for horizon in (20, 45, 90):
        trace = bz.trace("A", "imed", horizon)
        n, means = np.array([[len(r), r.mean()] for r in before_last(trace)]).T
        index = n * bz.theory.kl_bernoulli(means, means.max()) + np.log(n)
        assert index[trace.choices[-1]] == pytest.approx(index.min())


@pytest.mark.slow
def test_ids_beats_thompson_as_published():
    result = bz.simulate(uniform_arms(150, 10), ["ids:samples=200", "thompson"], 1000)
    assert result.difference("ids:samples=200", "thompson").high < -3


@pytest.mark.slow
def test_thompson_t_draws_students_t():
    trace = bz.trace(bz.Gaussian([0, -50]), "thompson-t", 6000)
    rewards = trace.rewards[trace.choices == 1][:3]
    second = np.flatnonzero(trace.choices == 1)
    end = second[3] if len(second) > 3 else None
    posterior = stats.t(1, rewards.mean(), rewards.std())
    assert stats.kstest(trace.scores[second[2] + 1 : end, 1], posterior.cdf).pvalue > 1e-3


@pytest.mark.slow
def test_nonparametric_thompson_on_certain_arms_and_on_many_values():
    # With n zeros and one made-up top reward, a draw is Beta(1, n); it never beats a sure 1.
    policy = "nonparametric-thompson"
    assert (bz.simulate(bz.Bernoulli([0, 1]), policy, 100, 20)[policy].pulls == [1, 99]).all()
    problem = bz.Distributions([stats.beta(2, 3), stats.beta(3, 2)])
    assert bz.simulate(problem, policy, 500, 40)[policy].best_share > 0.93


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["exp3", "tsallis-inf"])
def test_adversarial_probabilities(policy):
    trace = bz.trace("A", policy, 300)
    losses = np.bincount(
        trace.choices[:-1], ((1 - trace.rewards) / trace.scores[np.arange(300), trace.choices])[:-1]
    )
    if policy == "exp3":
        assert trace.scores[-1] == pytest.approx(
            special.softmax(-math.sqrt(math.log(3) / 900) * losses)
        )
    else:
        assert np.ptp(losses - np.sqrt(300 / trace.scores[-1])) == pytest.approx(0, abs=1e-6)


@pytest.mark.slow
def test_exp3_stays_valid_for_ten_million_rounds():
    outcome = bz.simulate("A", "exp3", 10**7, 1)["exp3"]
    assert 0 < outcome.mean < 2 * math.sqrt(1e7 * 3 * math.log(3))


class Alternating(bz.Policy):
    """Arm 0 has probability 0.9 in even rounds and 0.2 in odd ones; a mix-up is a fault."""

    memory, tries_each_arm = 2, False

    def learn(self, run, arm, reward, probability):
        chance = 0.2 if run.memory[0] % 2 else 0.9
        run.memory[0] += 1
        run.memory[1] += abs(probability - (1 - chance if arm else chance)) > 1e-12

    def weigh(self, run, now, rng, weights):
        weights[0] = math.nan if run.memory[1] else 0.2 if now.t % 2 else 0.9
        weights[1] = 1 - weights[0]


@pytest.mark.slow
def test_a_late_reward_comes_with_the_probability_at_decision_time():
    pulls = bz.simulate(bz.Bernoulli([0.5, 0.5]), {"p": Alternating}, 400, 50, delay=3)["p"].pulls
    assert pulls[:, 0].mean() == pytest.approx(220, abs=5)


@pytest.mark.parametrize(
    ("delay", "batch", "blind"), [(0, 1, 2), (6, 1, 8), (0, 10, 10), (9, 10, 20)]
)
def test_when_rewards_arrive(delay, batch, blind):
    outcome = bz.simulate(bz.Bernoulli([0, 1]), "greedy", 55, 20, delay=delay, batch=batch)[
        "greedy"
    ]
    assert (outcome.pulls == [blind // 2, 55 - blind // 2]).all()


@pytest.mark.slow
def test_regret_on_changing_arms():
    swap = bz.Piecewise([[1, 0], [0, 1]], [5, 5])
    result = bz.simulate(swap, ["fixed", "oracle"], runs=2)
    assert result["fixed"].curve.regret.tolist() == [0] * 5 + [1, 2, 3, 4, 5]
    assert swap.cumulative_regret([0] * 10).tolist() == result["fixed"].curve.regret.tolist()
    assert (result["oracle"].mean, result["fixed"].regret_by_arm.tolist()) == (0, [5, 0])
    glide = bz.Drifting([bz.Gaussian([0, 4]), bz.Gaussian([8, 4])])
    assert bz.simulate(glide, "fixed", 9, 2)["fixed"].mean == pytest.approx(4 + 3 + 2 + 1)


@pytest.mark.slow
def test_an_adversary_is_judged_by_the_best_single_arm():
    table = {"a": [3, 0, 3, 0, 3], "b": [0, 2, 0, 2, 0]}
    result = bz.compare(table, ["oracle", "round-robin", "fixed:arm=b"], columns=["a", "b"], runs=2)
    assert [outcome.mean for outcome in result.result.values()] == [0, -4, 5]


def test_the_guide_lists_what_the_command_does(cli):
    assert bz.list_policies().markdown() in (ROOT / "docs/reference/policies.md").read_text("utf-8")
    assert "tsallis-inf" in cli("policies")[1]
