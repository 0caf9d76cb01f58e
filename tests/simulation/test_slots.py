"""Several arms a round."""

import math
from collections import Counter

import numpy as np
import pytest
from pages import check_page
from plain_policies import PlainThompson
from scipy import special, stats

import brazo as bz

MEANS = np.array([0.4, 0.7, 0.3, 0.6, 0.5])
PROBLEM = bz.Bernoulli(MEANS)


def test_regret_is_against_the_best_set(browser, tmp_path):
    result = bz.simulate(PROBLEM, ["round-robin", "oracle", "uniform", "auto"], 100, 400, slots=2)
    assert result["round-robin"].regret == pytest.approx([100 * (1.3 - 1.0)] * 400)
    assert (result["oracle"].mean, result["oracle"].best_share) == (0, 1)
    assert result["uniform"].mean == pytest.approx(30, abs=4 * result["uniform"].stderr)
    for outcome in result.values():
        assert (outcome.pulls.sum(axis=1) == 200).all()
        assert outcome.pulls.max() <= 100
        assert outcome.regret == pytest.approx(130 - outcome.pulls @ MEANS)
        assert outcome.regret_by_arm.sum() == pytest.approx(outcome.mean)
    result.report(tmp_path / "page.html")
    assert (
        "against always playing the best 2 arms" in check_page(browser, tmp_path / "page.html").text
    )


@pytest.mark.slow
def test_the_lower_bound_and_the_slope_that_meets_it():
    worse = MEANS[MEANS < 0.6]
    bound = (
        (0.6 - worse) / (special.rel_entr(worse, 0.6) + special.rel_entr(1 - worse, 0.4))
    ).sum()
    result = bz.simulate(PROBLEM, "thompson", 100_000, 128, slots=2)
    assert result.to_dict()["lai_robbins"] == pytest.approx(bound)
    curve = result["thompson"].curve
    slope = (curve.regret[-1] - np.interp(5000, curve.t, curve.regret)) / math.log(20)
    assert 0.7 * bound < slope < 1.15 * bound


@pytest.mark.slow
@pytest.mark.parametrize("cascade", [False, True])
def test_thompson_sampling_matches_a_loop_by_hand(cascade):
    rng, runs, rows = np.random.default_rng(0), 2000, np.arange(2000)[:, None]
    (wins, losses), regret = np.ones((2, runs, 5)), np.zeros(runs)
    for _ in range(60):
        slate = (-rng.beta(wins, losses)).argsort()[:, :3]
        clicks = rng.random((runs, 3)) < MEANS[slate]
        seen = (clicks.cumsum(axis=1) - clicks == 0) | (not cascade)
        wins[rows, slate] += seen & clicks
        losses[rows, slate] += seen & ~clicks
        regret += (
            (1 - MEANS[slate]).prod(axis=1) - 0.06 if cascade else 1.8 - MEANS[slate].sum(axis=1)
        )
    for policy, count in (("thompson", runs), (PlainThompson, 200)):
        found = bz.simulate(PROBLEM, {"": policy}, 60, count, slots=3, cascade=cascade)[""]
        assert stats.ks_2samp(found.regret.round(6), regret.round(6)).pvalue > 0.001
        assert found.pulls.mean(axis=0).sum() == pytest.approx(
            (wins + losses - 2).sum() / runs, rel=0.02
        )


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["kl-ucb", "epsilon-greedy"])
def test_other_policies_learn_the_cheapest_set(policy):
    problem = bz.Gaussian(np.arange(70.0), 0.3, minimize=True)
    outcome = bz.simulate(problem, policy, 400, 8, slots=3)[policy]
    assert sorted((-outcome.pulls.mean(axis=0)).argsort()[:3]) == [0, 1, 2]


@pytest.mark.parametrize(
    ("problem", "options", "words"),
    [
        (PROBLEM, {"slots": 6}, "slots must"),
        (PROBLEM, {"slots": 2, "delay": 1}, "delay"),
        (PROBLEM, {"slots": 2, "policies": "exp3"}, "no scores to rank"),
        (PROBLEM, {"cascade": True}, "needs `slots`"),
        ("B", {"slots": 2, "cascade": True}, "Bernoulli"),
        (bz.Piecewise([[0, 1], [1, 0]]), {"slots": 2}, "fixed means"),
    ],
)
def test_refusals(problem, options, words):
    with pytest.raises(bz.InputError, match=words):
        bz.simulate(problem, **options)


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["thompson", "auto", "ucb1"])
def test_an_agent_ranks(policy):
    agent, rng, shown = bz.Agent(policy, range(5), seed=0), np.random.default_rng(0), Counter()
    for _ in range(500):
        ranked = agent.rank(2)
        assert len(set(ranked)) == 2
        shown.update(ranked)
        agent.learn_many(ranked, rng.random(2) < [[0.1, 0.9, 0.1, 0.6, 0.1][k] for k in ranked])
    assert {arm for arm, _ in shown.most_common(2)} == {1, 3}
    assert sorted(agent.rank(2, eligible=[0, 4])) == [0, 4]


def test_an_agent_ranks_by_context():
    agent = bz.Agent("auto", ["a", "b", "c"], seed=0)
    for likes in "ac" * 60:
        for arm in agent.rank(2, context={"likes": likes}):
            agent.learn(arm, arm == likes, context={"likes": likes})
    assert [agent.rank(3, context={"likes": likes})[0] for likes in "ac"] == ["a", "c"]
