import json
import math

import numpy as np
import pytest
from conftest import slow_except
from scipy import integrate, stats
from test_own_policies import Optimist

import brazo as bz
from brazo.compiler.layout import Layout
from brazo.policies.machinery.lookup import BUILT_IN

LIVE = [name for name in BUILT_IN if name != "oracle"]


@pytest.mark.parametrize("policy", slow_except([*LIVE, Optimist], "thompson"))
def test_the_agent_agrees_with_the_simulator_and_with_its_restored_self(policy, tmp_path):
    trace = bz.trace("A", policy, 40, seed=3)
    agent = bz.Agent(policy, [0, 1, 2], seed=3, horizon=40)
    for t, (arm, reward) in enumerate(zip(trace.choices, trace.rewards, strict=True)):
        if t in (1, 20):
            agent.save(tmp_path / "agent.json")
            agent = bz.Agent.load(tmp_path / "agent.json", None if policy in LIVE else policy)
        shares = agent.probabilities()
        assert (sum(shares.values()), min(shares.values()) >= 0) == (pytest.approx(1), True)
        assert agent.choose() == arm
        agent.learn(arm, reward)


@pytest.mark.slow
def test_many_arms_and_learned_scales_agree_too():
    problem = bz.Resampled([[k] for k in (3, 9, 4, 8.5, 1, 0, 7, 2, 6, 5)], minimize=True)
    pulls = bz.simulate(problem, "thompson", 300, 1, seed=5)["thompson"].pulls[0]
    agent = bz.Agent("thompson", range(10), reward="real", minimize=True, seed=5)
    for _ in range(300):
        agent.learn(arm := agent.choose(), problem.means[arm])
    assert [row["pulls"] for row in agent.statistics().values()] == pulls.tolist()


@pytest.mark.slow
def test_an_idle_arms_index_and_an_added_arm():
    agent = bz.Agent("ucb1", ["A", "B"])
    agent.learn_many(["B"] + ["A"] * 99, [0] + [1] * 99)
    assert agent.scores()["B"] == pytest.approx(math.sqrt(2 * math.log(100)))
    agent.add_arm("C")
    assert agent.choose(["A", "B"]) == "B"
    assert agent.choose() == "C"


@pytest.mark.slow
def test_a_warm_start_and_greedy():
    agent = bz.Agent("greedy", ["A", "B"])
    agent.warm_start(
        {"a": "AB", "won": [30, 9], "of": [100, 10]}, arm="a", reward="won", trials="of"
    )
    assert (agent.choose(), agent.statistics()["A"]) == ("B", {"pulls": 100, "mean": 0.3})


@pytest.mark.parametrize("minimize", [False, True])
def test_thompsons_probabilities_are_those_it_chooses_with(minimize):
    agent = bz.Agent("thompson", ["a", "b", "c"], minimize=minimize, seed=0)
    agent.learn_many("aaabbc", [1, 1, 0, 1, 0, 0])
    a, b, c = stats.beta(3, 2), stats.beta(2, 2), stats.beta(1, 2)
    below = "sf" if minimize else "cdf"
    exact = integrate.quad(lambda x: a.pdf(x) * getattr(b, below)(x) * getattr(c, below)(x), 0, 1)[
        0
    ]
    assert agent.probabilities()["a"] == pytest.approx(exact, abs=1e-4)
    assert stats.binomtest(agent.choose_many(20_000).count("a"), 20_000, exact).pvalue > 1e-4


@pytest.mark.slow
def test_floors_eligibility_and_retirement():
    agent = bz.Agent("greedy", [1, 2, 3], floor=0.1, seed=0)
    agent.learn_many([1, 2, 3], [1, 0, 0])
    assert list(agent.probabilities().values()) == pytest.approx([0.8, 0.1, 0.1])
    assert stats.chisquare(np.bincount(agent.choose_many(2000))[1:], [1600, 200, 200]).pvalue > 1e-4
    assert agent.probabilities([2, 3]) == {1: 0, 2: 0.5, 3: 0.5}
    agent.retire_arm(1)
    assert 1 not in agent.choose_many(50)
    for call in (lambda: agent.choose([]), lambda: bz.Agent("greedy", [1, 2, 3], floor=0.34)):
        with pytest.raises(bz.InputError):
            call()


@pytest.mark.parametrize("reward", [3.7, math.nan, math.inf, "1", None])
def test_a_bad_reward_changes_nothing(reward):
    agent = bz.Agent("thompson", ["a", "b"])
    with pytest.raises(bz.InputError, match="must be 0 or 1"):
        agent.learn_many(["a", "b"], [1, reward])
    assert agent.probabilities() == pytest.approx({"a": 0.5, "b": 0.5})


@pytest.mark.slow
def test_a_saved_file_loads_no_code(tmp_path):
    bz.Agent(Optimist, ["a", "b"]).save(tmp_path / "a.json")
    with pytest.raises(bz.InputError, match="no policy"):
        bz.Agent.load(tmp_path / "a.json")


@pytest.mark.slow
def test_agents_of_format_2_go_on_as_they_would_have(inputs, tmp_path):
    for case in json.loads((inputs / "format-2-memories.json").read_text()).values():
        (tmp_path / "agent.json").write_text(json.dumps(case["saved"]))
        agent, choices = bz.Agent.load(tmp_path / "agent.json"), ""
        if agent.policy.name == "nonparametric-thompson":  # it draws differently since then
            kept, run = (
                Layout(agent._run.policy.memory).views(agent._run.memory),
                case["saved"]["run"],
            )
            assert kept["counts"].sum(axis=1).tolist() == run["pulls"]
            assert (kept["counts"] * kept["values"]).sum(axis=1) == pytest.approx(run["total"])
            assert kept["sizes"].tolist() == (kept["counts"] > 0).sum(axis=1).tolist()
            assert (kept["started"], kept["top"]) == (1, kept["values"].max())
            continue
        for k in range(20):
            agent.learn(arm := agent.choose(), k % 3 + (arm == "b") / 2)
            choices += arm
        assert choices == case["next"]


@pytest.mark.slow
def test_imed_passes_over_an_untried_arm_that_is_left_out():
    agent = bz.Agent("imed", list("cab"), seed=0)
    agent.learn_many("aabb", [1, 1, 0, 1])
    assert agent.probabilities(["a", "b"]) == {"a": 1, "b": 0, "c": 0}
