import math

import numpy as np
import pytest
from probes import agree
from scipy import stats

import brazo as bz
from brazo.engine.views import Arm, Now
from brazo.policies import KLUCB, UCB1, Greedy, Thompson
from brazo.policies.machinery.base import Setting
from brazo.policies.machinery.lookup import BUILT_IN

LEARNERS = ["auto", "ucb1", "kl-ucb", "thompson"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "on_a", "on_b"),
    [
        ("greedy", (75.08, 0.39), (184.2, 1.3)),
        ("epsilon-greedy", (30.01, 0.07), (119.14, 0.15)),
        ("ucb1", (45.48, 0.03), (112.88, 0.07)),
        ("kl-ucb", (15.51, 0.05), (37.57, 0.05)),
        ("thompson", (12.76, 0.03), (31.17, 0.08)),
    ],
)
def test_reference_regret(policy, on_a, on_b):
    assert agree(bz.simulate("A", policy, 1000, 30_000)[policy], *on_a)
    assert agree(bz.simulate("B", policy, 1000, 30_000)[policy], *on_b)


def test_ten_arms_drawn_for_each_run():
    problem = bz.Bernoulli(np.random.default_rng(0).random((8000, 10)))
    result = bz.simulate(problem, ["thompson", "ucb1"], 1000)
    assert agree(result["thompson"], 27.7, 0.3)
    assert agree(result["ucb1"], 130.4, 0.5)


def test_policies_that_do_not_learn():
    problem = bz.Bernoulli([0.3, 0.5, 0.7], names=["007", "7", "x"])
    policies = ["oracle", "fixed", "fixed:arm=7", "fixed:arm=2", "round-robin", "uniform"]
    result = bz.simulate(problem, policies, 999, 500)
    means = [result[policy].mean for policy in policies[:5]]
    assert means == pytest.approx([0, 0.4 * 999, 0.2 * 999, 0, 0.2 * 999])
    assert agree(result["uniform"], 0.2 * 999)


@pytest.mark.slow
def test_exploration_rates():
    policies = ["epsilon-greedy:epsilon=0.3", "epsilon-greedy:decay=5"]
    result = bz.simulate(bz.Bernoulli([0, 1]), policies, 500, 4000)
    assert agree(result[policies[0]], 1 + 498 * 0.15)
    assert agree(result[policies[1]], 1 + sum(min(1, 10 / t) for t in range(2, 500)) / 2)


def test_an_idle_arms_index_keeps_growing():
    policy = UCB1().bound_to(Setting(bz.problem("A").family, "ab"))
    idle = policy.summarise(Arm(1, 1, 0, 0, 0, None))
    assert policy.score(idle, policy.tick(Now(100, 2, 1000))) == pytest.approx(3.0349, abs=1e-4)
    wins, pulls = [0, 1], [1, 1]
    for t in range(2, 5000):
        arm = max((0, 1), key=lambda k: wins[k] / pulls[k] + math.sqrt(2 * math.log(t) / pulls[k]))
        wins[arm], pulls[arm] = wins[arm] + arm, pulls[arm] + 1
    assert (bz.simulate(bz.Bernoulli([0, 1]), "ucb1", 5000, 3)["ucb1"].pulls == pulls).all()


def test_greedy_ranks_by_mean():
    many, few = Arm(0, 100, 30, 0.3, 0.21, None), Arm(1, 10, 9, 0.9, 0.09, None)
    assert Greedy().score(few) > Greedy().score(many)


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_policies_keep_the_contract(name):
    assert bz.check_policy(name) is None


@pytest.mark.slow
@pytest.mark.parametrize("policy", LEARNERS)
@pytest.mark.parametrize(
    "scaled",
    [
        lambda c: bz.Gaussian([c, 2 * c, 3 * c], 1.5 * c),
        lambda c: bz.Exponential([c, 2 * c, 3 * c]),
        lambda c: bz.Resampled([[0] * 9 + [c], [0] * 9 + [3 * c], [0, 0, c / 2]]),
    ],
)
def test_units_do_not_matter(policy, scaled):
    usual, *others = (
        bz.simulate(scaled(c), policy, 400, 200)[policy].pulls for c in (1, 2.0**10, 2.0**-40)
    )
    for pulls in others:
        assert (pulls == usual).all(axis=1).mean() > 0.97


@pytest.mark.slow
@pytest.mark.parametrize("policy", [*LEARNERS, "epsilon-greedy"])
@pytest.mark.parametrize("minimize", [False, True])
def test_every_family_is_learned_in_both_directions(policy, minimize):
    for problem in (
        bz.Bernoulli([0.1, 0.6], minimize=minimize),
        bz.Gaussian([100, 200], [50, 60], minimize=minimize),
        bz.Poisson([1000, 1100], minimize=minimize),
        bz.Exponential([100, 300], minimize=minimize),
        bz.Distributions([stats.gamma(2), stats.gamma(4)], minimize=minimize),
    ):
        pulls = bz.simulate(problem, policy, 2000, 64)[policy].pulls.mean(axis=0)
        assert pulls[0 if minimize else 1] > 1750, problem


@pytest.mark.slow
@pytest.mark.parametrize("policy", LEARNERS)
def test_zero_heavy_revenue_starves_no_arm(policy):
    spend = np.random.default_rng(1).lognormal(3, 1, 200)
    problem = bz.Resampled(
        [np.r_[spend[:100], np.zeros(9900)], np.r_[spend, spend, np.zeros(9600)]]
    )
    shares = bz.simulate(problem, policy, 30_000, 400)[policy].pulls[:, 1] / 30_000
    assert shares.mean() > 0.85
    assert shares.min() > 0.3


@pytest.mark.slow
def test_a_rare_jackpot_is_found_beside_a_steady_arm():
    problem = bz.Resampled([[0.9, 1.1], [0] * 19 + [60]])
    shares = bz.simulate(problem, "thompson", 20_000, 400)["thompson"].pulls[:, 1] / 20_000
    assert (shares > 0.5).mean() > 0.9  # trusting the first two zeros would find it in a tenth


@pytest.mark.slow
def test_a_prior_is_in_the_users_own_sign():
    # An optimist moves on after one ordinary reward, and a pessimist stays.
    policies = ["thompson:prior_mean=50,prior_sd=1", "thompson:prior_mean=-50,prior_sd=1"]
    for minimize in (False, True):
        result = bz.simulate(bz.Gaussian([0, 0], minimize=minimize), policies, 2, 50)
        assert [result[p].pulls.max() for p in policies] == ([2, 1] if minimize else [1, 2])
    policy = Thompson(alpha=2, beta=9).bound_to(
        Setting(bz.Bernoulli([0], minimize=True).family, "a")
    )
    assert (policy.family.prior_a, policy.family.prior_b) == (9, 2)


class PlainKLUCB(KLUCB):
    pass


class PlainThompson(Thompson):
    pass


@pytest.mark.slow
@pytest.mark.parametrize(
    "problem",
    [
        bz.Bernoulli(np.linspace(0, 1, 70)),
        bz.Poisson(np.linspace(0, 3, 9), minimize=True),
        bz.Poisson(1e13 + 1e6 * np.arange(9)),
        bz.Exponential(np.linspace(1, 3, 9)),
        bz.Resampled([[0, 0, k] for k in range(9)]),
    ],
)
def test_skipping_arms_changes_no_choice(problem):
    late = (bz.simulate(problem, p, 400, 70, delay=3, batch=4) for p in ("kl-ucb", PlainKLUCB))
    assert (next(late)["kl-ucb"].pulls == next(late)["PlainKLUCB"].pulls).all()
    result = bz.simulate(problem, ["kl-ucb", PlainKLUCB, "thompson", PlainThompson], 400, 1500)
    assert (result["kl-ucb"].pulls == result["PlainKLUCB"].pulls).all()
    assert agree(result["thompson"], result["PlainThompson"].mean, result["PlainThompson"].stderr)


@pytest.mark.slow
@pytest.mark.parametrize(
    "problem",
    [
        bz.Bernoulli(np.linspace(0, 1, 9)),
        bz.Bernoulli([0.01, 0.02, 0.025]),
        bz.Poisson([1, 2, 2, 3]),
        bz.Poisson([0, 0.1, 2, 300], minimize=True),
        bz.Exponential([1, 2, 2.2]),
        bz.Exponential([1, 1.1, 5], minimize=True),
        bz.Resampled([[0, 0, 9], [1, 2], [2, 3]]),
    ],
)
def test_bayes_ucb_chooses_alike_when_it_skips_arms(problem):
    class Scanned(bz.policies.BayesUCB):
        pass

    for prior in ({}, dict(zip(problem.family.prior_names, (1.5, 2.25), strict=True))):
        policies = {"a": bz.policies.BayesUCB(**prior), "b": Scanned(**prior)}
        result = bz.simulate(problem, policies, 500, 40)
        assert (result["a"].pulls == result["b"].pulls).all()


@pytest.mark.slow
@pytest.mark.parametrize("prior", [{}, {"alpha": 0.3, "beta": 0.6}])
def test_thompsons_choices_follow_its_posteriors(prior):
    agent, rng = bz.Agent(Thompson(**prior), range(12), seed=0), np.random.default_rng(0)
    pulls = np.array([3000, 900, 200, 60, 20, 8, 8, 3, 3, 1, 1, 0])
    wins = np.array([2400, 712, 152, 42, 12, 4, 3, 1, 0, 0, 0, 0])
    agent.warm_start(
        {"a": range(11), "w": wins[:11], "n": pulls[:11]}, arm="a", reward="w", trials="n"
    )
    draws = rng.beta(prior.get("alpha", 1) + wins, prior.get("beta", 1) + pulls - wins, (10**6, 12))
    counts = np.bincount(agent.choose_many(300_000)), np.bincount(draws.argmax(axis=1))
    assert stats.chi2_contingency(counts).pvalue > 1e-4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tompson", "Did you mean 'thompson'"),
        ("epsilon-greedy:epsilon=2", "epsilon must be from 0 to 1"),
        ("epsilon-greedy:epsilon=lots", "must be a number"),
        ("epsilon-greedy:eps=0.1", "no parameter 'eps'"),
        ("ucb1:scale", "key=value"),
        ("thompson:prior_mean=1,prior_sd=1", "takes alpha and beta"),
        ("thompson:alpha=0", "alpha must be"),
        ("fixed:arm=3", "no arm '3'"),
        ("missing.py:Mine", "no policy file"),
    ],
)
def test_a_bad_policy_names_its_cause(text, cause):
    with pytest.raises(bz.InputError, match=cause):
        bz.simulate("A", text)
