import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from context_coverage import coverage
from context_sets import shipped
from hypothesis import given
from hypothesis import strategies as st
from pages import check_page
from scipy import integrate, stats
from sklearn.linear_model import LogisticRegression

import brazo as bz
from brazo.compiler.layout import Layout
from brazo.context.columns import Features
from brazo.context.encoder import Encoder, arm_traits, checked_context
from brazo.context.pooling import SHARED

POLICIES = ["auto", "linucb", "linear-thompson", "logistic-thompson", "squarecb"]


def beliefs(agent, context):
    run = agent._contextual
    run.expected([context])
    named = Layout(run.model.layout).views(run.memory)
    return named["means"].copy(), named["sds"].copy()


def categorical_history(agent, rng, rows):
    """Categories are not rescaled, so the design matrix is known. Its columns are collinear."""
    draws = rng.integers(3, size=(rows, 4))
    design = np.c_[np.ones(rows), np.eye(3)[draws].reshape(rows, -1)]
    rewards = 1.0 * (rng.random(rows) < 1 / (1 + np.exp(1 - draws[:, 0] + 0.5 * draws[:, 1])))
    contexts = [{f"f{j}": "abc"[k] for j, k in enumerate(row)} for row in draws]
    agent.learn_many(["x"] * rows, rewards, contexts=contexts)
    return design, rewards, contexts


def learned_noise(rewards, covariance):
    """From the marginal likelihood of 0/1 rewards, and a first guess of 1/2 worth 20 rounds."""
    misfit = (centred := np.subtract(rewards, 0.5)) @ np.linalg.solve(covariance, centred)
    return math.sqrt((misfit + 5) / (len(rewards) + 20))


@pytest.mark.slow
def test_linucb_is_ridge_regression():
    agent = bz.Agent("linucb:ridge=3", ["x", "y"])
    design, rewards, contexts = categorical_history(agent, np.random.default_rng(0), 300)
    inverse = np.linalg.inv(np.diag([0.25] + [3.0] * 12) + design.T @ design)
    noise = learned_noise(rewards, design / ([0.25] + [3.0] * 12) @ design.T + np.eye(300))
    for x, context in zip(design[:5], contexts, strict=False):
        means, sds = beliefs(agent, context)
        assert means[0] == pytest.approx(x @ inverse @ design.T @ (rewards - 0.5))
        assert sds == pytest.approx(noise * np.sqrt([x @ inverse @ x, 4 + 4 / 3]))


@pytest.mark.slow
def test_a_learned_ridge_gives_the_exact_posterior_under_it():
    agent = bz.Agent("auto", ["x"], reward="real")
    design, rewards, contexts = categorical_history(agent, np.random.default_rng(1), 500)
    ridge, rewards = agent._contextual.learned()["header"][0, 0], rewards - rewards[0]
    inverse = np.linalg.inv(np.diag([0.25] + [ridge] * 12) + design.T @ design)
    weights = inverse @ design.T @ rewards
    noise = math.sqrt(rewards @ (rewards - design @ weights) / 499)
    expected = design[0] @ weights, noise * math.sqrt(design[0] @ inverse @ design[0])
    assert ridge > 2
    assert np.ravel(beliefs(agent, contexts[0])) == pytest.approx(expected)


@pytest.mark.slow
def test_the_logistic_model_is_near_the_batch_fit():
    agent = bz.Agent("logistic-thompson", ["x"])
    design, rewards, contexts = categorical_history(agent, np.random.default_rng(2), 3000)
    batch = LogisticRegression().fit(design, rewards).predict_proba(design[:50])[:, 1]
    assert [agent.predict(c)["x"] for c in contexts[:50]] == pytest.approx(batch, abs=0.01)


@pytest.mark.slow
def test_a_million_rounds_with_collinear_features_stay_exact():
    class Checked(bz.Contextual):
        ridge: float = 1e-6

        def index(self, mean, sd, now, rng):
            return mean + sd if 0 < sd < 1e6 or now.t < 2 else math.nan

    x = np.random.default_rng(0).normal(size=1_000_000)
    table = {"a": x, "b": 1e9 + 3 * x, "c": x + 1e-9 * x**2, "left": x, "right": -x}
    problem = bz.ContextTable(table, columns=["left", "right"], context=["a", "b", "c"])
    outcome = bz.simulate(problem, Checked, runs=1)["Checked"]
    assert outcome.best_share > 0.99


@pytest.mark.slow
def test_thompsons_probabilities_are_those_of_its_draws():
    agent, rng = bz.Agent("linear-thompson", list("xyz")), np.random.default_rng(0)
    agent.learn_many("x" * 400 + "yyy", 1 * (rng.random(403) < 0.6), contexts=[{"f": "a"}] * 403)
    means, sds = beliefs(agent, {"f": "a"})

    def chance(k, rivals):
        def density(v):
            return (
                stats.norm.pdf(v)
                * stats.norm.cdf(means[k] + v * sds[k], means[rivals], sds[rivals]).prod()
            )

        return integrate.quad(
            density, -7, 7, limit=400, points=(means[rivals] - means[k]) / sds[k]
        )[0]

    shares = agent.probabilities(context={"f": "a"})
    exact = [chance(0, [1, 2]), chance(1, [0, 2]), chance(2, [0, 1])]
    assert list(shares.values()) == pytest.approx(exact, abs=2e-3)
    two = agent.probabilities(["x", "z"], context={"f": "a"})
    assert list(two.values()) == pytest.approx([chance(0, [2]), 0, chance(2, [0])], abs=2e-3)
    played = [agent.choose(context={"f": "a"}) for _ in range(4000)]
    assert (
        stats.chisquare(
            [played.count(k) for k in "xyz"], 4000 * np.divide(exact, sum(exact))
        ).pvalue
        > 1e-4
    )


@pytest.mark.slow
def test_squarecb_weighs_by_inverse_gaps():
    agent = bz.Agent("squarecb:scale=2", list("xyz"))
    agent.learn_many("xxxyyz", [1, 1, 1, 1, 0, 0], contexts=[{}] * 6)
    means = [0.5 + 1.5 / 3.25, 0.5, 0.5 - 0.5 / 1.25]
    played = np.eye(3)[[0, 0, 0, 1, 1, 2]]
    noise = learned_noise([1, 1, 1, 1, 0, 0], 4 * played @ played.T + np.eye(6))
    rest = [1 / (3 + math.sqrt(3 * 6) / noise * (means[0] - mean)) for mean in means[1:]]
    assert list(agent.probabilities().values()) == pytest.approx([1 - sum(rest), *rest])


@pytest.mark.slow
def test_a_new_arm_starts_from_similar_ones():
    described = {"a": {"kind": "hat"}, "b": {"kind": "hat"}, "c": {"kind": "shoe"}}
    agent = bz.Agent("linucb", list("abc"), arm_features=described)
    arms, rewards = np.repeat([0, 1, 2], 30), np.r_[[1] * 54, [0] * 36]
    agent.learn_many(["abc"[k] for k in arms], rewards, contexts=[{}] * 90)
    agent.add_arm("d", {"kind": "hat"})
    traits = arm_traits({**described, "d": {"kind": "hat"}}, "abcd")
    prior = 4 * (SHARED * traits @ traits.T + (1 - SHARED) * np.eye(4))  # a Gaussian process
    gain = prior[:, arms] @ np.linalg.inv(prior[np.ix_(arms, arms)] + np.eye(90))
    means, sds = beliefs(agent, {})
    assert means == pytest.approx(gain @ (rewards - 0.5))
    noise = learned_noise(rewards, 4 * (arms[:, None] == arms) + np.eye(90))
    assert sds == pytest.approx(noise * np.sqrt(np.diag(prior - gain @ prior[arms])))
    assert agent.predict({})["d"] > 0.75


@pytest.mark.slow
def test_arm_features_cut_regret():
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(60, 2))
    weights = traits @ rng.normal(size=(2, 4)) / 3
    described = {k: list(row) for k, row in enumerate(traits)}
    with_, without = (
        bz.simulate(bz.Linear(weights, arm_features=given), "auto", 1500, 8)["auto"].mean
        for given in (described, None)
    )
    assert with_ < 0.7 * without


values = (
    st.none() | st.booleans() | st.floats(-1e50, 1e50) | st.integers(-9, 9) | st.sampled_from("xyz")
)


@given(st.lists(st.dictionaries(st.sampled_from("abc"), values), min_size=1, max_size=12))
def test_the_short_cut_encodes_as_the_long_way_does(contexts):
    encoder, raw = Encoder(), np.zeros(40)
    for context in contexts * 2:
        expected = encoder.encode(checked_context(context))[1:]
        if encoder.write_known(context, raw.data):
            np.testing.assert_array_equal(raw[1 : 1 + len(expected)], expected)
        encoder.learn(checked_context(context))


def test_columns_encode_as_dicts_do():
    ids = [f"id{k % 150}" for k in range(400)]
    features = Features(
        pl.DataFrame({"n": [1.5, None] * 200, "c": ["a", "b", None, "a"] * 100, "id": ids})
    )
    encoder, slots, values = features.encoded()
    for row, context in enumerate(features.contexts(np.arange(400))):
        raw = np.full(1 + len(encoder), np.nan)
        raw[slots[row]] = values[row]
        np.testing.assert_array_equal(raw[1:], encoder.encode(context)[1:])
    assert len(encoder) == 2 + 2 + 101


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
def test_units_missing_values_and_new_categories(policy, tmp_path):
    def play(unit, offset, restart):
        agent, rng, played = bz.Agent(policy, list("ab"), seed=1), np.random.default_rng(0), []
        for t in range(600):
            age = rng.normal()
            context = {"age": None if t % 7 == 3 else offset + unit * age, "city": f"c{t // 100}"}
            played.append(arm := agent.choose(context=context))
            agent.learn(arm, right := (arm == "a") == (age > 0))
            played[-1] += str(int(right))
            if restart and t % 250 == 1:
                agent.save(tmp_path / "agent.json")
                agent = bz.Agent.load(tmp_path / "agent.json")
        return played

    played = play(1, 0, False)
    assert played == play(1024, 4096, True)
    assert sum(p[1] == "1" for p in played[300:]) > 240


@pytest.mark.slow
def test_the_agent_loses_as_the_simulator_does():
    table, mistakes = shipped("wine"), []
    for seed in range(30):
        agent, lost = bz.Agent("auto", list("012"), seed=seed, horizon=table.height), 0
        for row in table.sample(fraction=1, shuffle=True, seed=seed).iter_rows(named=True):
            label, arm = row.pop("label"), agent.choose(context=row)
            agent.learn(arm, arm == label, context=row)
            lost += arm != label
        mistakes.append(lost)
    simulated = bz.simulate(bz.ContextTable(table, label="label"), "auto", runs=300)["auto"]
    assert stats.ttest_ind(mistakes, simulated.regret).pvalue > 1e-3


def test_the_agent_refuses_what_it_would_get_wrong():
    with pytest.raises(bz.InputError, match="no account of features"):
        bz.Agent("thompson", list("ab")).choose(context={"x": 1})
    agent = bz.Agent("auto", list("ab"))
    first, _ = agent.choose(context={"x": 1}), agent.choose(context={"x": 2})
    with pytest.raises(bz.InputError, match="Give the context"):
        agent.learn(first, 1)
    for bad in ({"x": math.inf}, {"x": ["a"]}, {"x": "\n\0"}, "x", dict.fromkeys(range(201), 1)):
        with pytest.raises(bz.InputError):
            agent.learn(first, 1, context=bad)
    agent.learn(first, 1, context=pd.Series({"x": 1, "y": pd.NA}))
    assert agent.statistics()[first] == {"pulls": 1, "mean": 1}


@pytest.mark.slow
def test_each_run_meets_each_row_once_and_threads_do_not_matter():
    labels = list("aab" * 37)
    problem = bz.ContextTable({"y": labels, "x": list("uuv" * 37)}, label="y")
    one, two = (
        bz.simulate(problem, ["fixed", "oracle", "auto"], runs=40, threads=n) for n in (1, 2)
    )
    assert (set(one["fixed"].regret), set(one["oracle"].regret)) == ({37}, {0})
    assert (one["auto"].regret == two["auto"].regret).all()
    early = bz.simulate(problem, "fixed", 30, 4000)["fixed"].regret
    drawn = stats.hypergeom(111, 37, 30)
    assert (early.mean(), early.var()) == pytest.approx((drawn.mean(), drawn.var()), rel=0.07)
    with pytest.raises(bz.InputError, match="111 rows"):
        bz.simulate(problem, "auto", 112)


@pytest.mark.slow
def test_synthetic_regret_and_late_rewards():
    result = bz.simulate(
        bz.Linear([[1, 0], [-1, 0]]), ["uniform", "linucb"], 2000, 64, delay=20, batch=5
    )
    assert result["uniform"].mean == pytest.approx(2000 * math.sqrt(2 / math.pi), rel=0.01)
    assert result["linucb"].mean < 60  # a reward paired with another request would teach nothing


def test_mushroom(cli, data):
    _, out, _ = cli(
        "compare",
        data / "mushroom.csv",
        "--label",
        "edibility",
        "--policy",
        "linucb:alpha=0.25",
        "--horizon",
        5000,
        "--runs",
        4,
        "--json",
    )
    found = json.loads(out)
    assert found["policies"][0]["regret"] == pytest.approx(25, abs=5)
    assert (found["context"]["paid"], found["context"]["without"]) == (True, "auto:context=false")


def test_the_report_says_whether_context_paid(cli, browser, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "table.csv"
    noise = {f"n{k}": rng.normal(size=300).round(2) for k in range(8)}
    table = pl.DataFrame({"id": range(300), "y": ["<b>yes"] * 270 + ["no"] * 30, **noise})
    table.write_csv(path, separator=";", decimal_comma=True)
    assert (
        cli("compare", path, "--label", "Y", "--policy", "auto", "--report", tmp_path / "r.html")[0]
        == 0
    )
    text = check_page(browser, tmp_path / "r.html").text
    assert all(said in text for said in ("Context did not pay", 'Left out "id"', "<b>yes"))
    path.write_text(path.read_text().replace(";no;", ";no;1x", 1))
    assert "is not a number" in cli("compare", path, "--label", "y")[2]


@pytest.mark.slow
def test_offline_intervals_cover_the_true_value():
    assert min(coverage(shipped("iris"), 600, 0.5, 60).values()) >= 0.9


@pytest.mark.slow
def test_a_learned_policy_is_judged_on_rows_it_has_not_seen():
    rng = np.random.default_rng(0)
    log = {f"n{k}": rng.normal(size=400) for k in range(80)}
    features, arms = list(log), rng.integers(2, size=400)
    log.update(arm=arms, reward=rng.integers(2, size=400), p=[0.5] * 400)
    named = {"arm": "arm", "reward": "reward", "probability": "p"}
    result = bz.evaluate(log, **named, context=features, policy="linucb")
    assert (result.estimates["dr"][1] < 0.5, result.gain["paid"]) == (True, None)
    log["reward"] = 1 * ((log["n0"] > 0) == arms)
    result = bz.evaluate(log, **named, context=["n0", "n1"], minimize=True)
    assert (result.estimates["dr"][0] < 0.1, result.gain["paid"]) == (True, True)
    assert (result.segments[0]["who"][:9], result.segments[0]["arm"]) == ("n0: up to", "1")


@pytest.mark.slow
def test_a_wild_first_reward_does_not_starve_a_new_arm():
    agent, rng = (
        bz.Agent("auto", list("ab"), reward="real", minimize=True, seed=0),
        np.random.default_rng(0),
    )
    agent.learn("a", 1000, context={"x": 0})
    for t in range(3000):
        if t == 2000:
            agent.add_arm("c")
        arm = agent.choose(context={"x": rng.normal()})
        agent.learn(arm, rng.normal({"a": 100, "b": 110, "c": 50}[arm], 5))
    assert agent.statistics()["c"]["pulls"] > 900


def test_a_number_that_starts_constant_is_still_learned():
    agent, right = bz.Agent("auto", list("ab"), seed=0), []
    for cart in [0] * 1200 + [5, *np.random.default_rng(0).uniform(0, 200, 4000)]:
        arm = agent.choose(context={"cart": cart})
        right.append((arm == "a") == (cart > 100))
        agent.learn(arm, right[-1])
    assert np.mean(right[-1000:]) > 0.85
