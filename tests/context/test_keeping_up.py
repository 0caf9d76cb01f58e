"""Contextual models that forget, read embeddings and learn their noise."""

import math

import numpy as np
import pytest
from visitors import HOUR

import brazo as bz
from brazo.context.encoder import checked_context


@pytest.mark.slow
def test_fading_is_a_weighted_ridge_regression():
    agent, rng = bz.Agent("linucb", ["a"], seed=0), np.random.default_rng(0)
    words, rewards = rng.choice(["x", "y"], 60), rng.integers(2, size=60)
    for k, (word, reward) in enumerate(zip(words, rewards, strict=True)):
        agent.learn("a", reward, context={"word": str(word)})
        if k == 39:
            agent._run.fade(0.25)
    x, weights = np.c_[np.ones(60), words == "x", words == "y"], np.r_[[0.25] * 40, [1] * 20]
    fitted = np.linalg.solve(
        x.T * weights @ x + np.diag([0.25, 1, 1]), x.T * weights @ (rewards - 0.5)
    )
    assert agent.predict({"word": "x"})["a"] == pytest.approx(0.5 + fitted[0] + fitted[1])


@pytest.mark.slow
def test_with_a_half_life_a_model_that_gets_worse_loses_its_traffic(shop):
    shares = {}
    for half_life in (None, "2h"):
        experiment = shop.create(name=str(half_life), context=True, half_life=half_life)
        for hour in range(46):
            made = experiment.decide_many([None] * 100, contexts=[{"topic": "code"}] * 100)
            rates = {"a": 0.9 if hour < 36 else 0.6, "b": 0.75}
            experiment.reward_many([(d.id, shop.rng.random() < rates[d.arm]) for d in made])
            shop.now += HOUR
        shares[half_life] = experiment.decide(context={"topic": "code"}).probabilities["a"]
    assert shares["2h"] < 0.2 < 0.8 < shares[None]


def test_an_embedding_of_1024_numbers_is_learned():
    rng = np.random.default_rng(0)
    topics, agent, right = rng.normal(size=(12, 1024)), bz.Agent("auto", [0, 1, 2], seed=0), []
    for topic in rng.integers(12, size=900):
        context = {"text": (topics[topic] + rng.normal(size=1024)).astype("f4"), "paid": True}
        arm = agent.choose(context=context)
        right.append(arm == topic % 3)
        agent.learn(arm, right[-1])
    assert np.mean(right[-300:]) > 0.95


def test_an_embedding_keeps_its_length_and_its_stored_form():
    short = checked_context({"v": [3, 4]})
    long = list(checked_context({"v": np.eye(1024)[5] * 96**0.5}).values())
    assert short == {"v[0]": 3, "v[1]": 4}
    assert math.hypot(*long) == pytest.approx(96**0.5)
    assert long[:8] == [-1, -1, -1, 1, -1, 1, 1, -1]
    for wrong in ([0.0] * 1025, [], ["a"], [[1], [2]], [1, [2]], [math.nan]):
        with pytest.raises(bz.InputError, match="1 to 1,024 finite numbers"):
            checked_context({"v": wrong})


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["linucb", "linear-thompson"])
def test_linear_policies_settle_at_rates_of_a_few_percent(policy):
    agent, rng, chosen = bz.Agent(policy, ["a", "b"], seed=0), np.random.default_rng(0), []
    for luck in rng.random(20_000):
        chosen.append(arm := agent.choose(context={"device": "phone"}))
        agent.learn(arm, luck < (0.01 if arm == "a" else 0.025))
    assert chosen[-10_000:].count("a") < 400
