"""Policies and environments in ordinary Python."""

import inspect
import os
import random
import time
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT
from environments import Adversary, Lake, Markov, Rotting
from pages import check_page
from plain_policies import BESA, PlainThompson, Smooth
from scipy import stats

import brazo as bz
from brazo.problems.environment import Reacting


class Turns(bz.PlainPolicy):
    step = 1
    seen = []  # noqa: RUF012 (each run must get its own)

    def start(self, arms, rng):
        self.arms, self.next = arms, 0

    def choose(self):
        self.next += self.step
        return (self.next - self.step) % self.arms

    def learn(self, arm, reward):
        self.seen.append(reward)
        assert len(self.seen) <= self.horizon


@pytest.mark.slow
@pytest.mark.parametrize("lag", [{}, {"delay": 7, "batch": 5}])
@pytest.mark.parametrize(
    "problem",
    ["A", bz.Piecewise([[0.1, 0.9], [0.8, 0.3]]), bz.Linear([[1.0], [-1.0]]), Rotting],
    ids=["fixed", "changing", "contextual", "environment"],
)
def test_a_plain_policy_gets_the_very_results_of_its_compiled_twin(problem, lag):
    plain, compiled = bz.simulate(problem, [Turns, "round-robin"], 50, 30, **lag).values()
    assert plain.regret == pytest.approx(compiled.regret)
    assert (plain.pulls == compiled.pulls).all()
    assert plain.curve.regret == pytest.approx(compiled.curve.regret)


def test_problems_side_by_side_and_parameters():
    problems = {"x": bz.Bernoulli([0.1, 0.5]), "y": bz.Bernoulli([0.9, 0.5])}
    result = bz.simulate(problems, [Turns(), Turns(step=2)], {"x": 10, "y": 30}, runs=9)
    assert [group["Turns:step=2"].mean for group in result.groups.values()] == pytest.approx([4, 0])
    assert [group["Turns"].mean for group in result.groups.values()] == pytest.approx([2, 6])


def test_plain_thompson_sampling_matches_the_built_in():
    plain, compiled = bz.simulate("A", [PlainThompson, "thompson"], 100, 600).values()
    assert stats.ks_2samp(plain.regret.round(6), compiled.regret.round(6)).pvalue > 0.001


@pytest.mark.slow
def test_besa_and_a_gaussian_process_are_short_and_learn():
    for policy in (BESA, Smooth):
        assert len(inspect.getsourcelines(policy)[0]) < 25
    result = bz.simulate("A", [BESA, "uniform"], 200, 20)
    assert result["BESA"].mean < result["uniform"].mean / 3
    prices = bz.Gaussian(np.sin(np.linspace(0, 3, 30)), 0.2)
    result = bz.simulate(prices, [Smooth, "thompson"], 30, 4)
    assert result["Smooth"].mean < result["thompson"].mean / 2


class Wanderer(bz.PlainPolicy):
    """It uses the global generator, and its first choice tells which process it is in."""

    parent, nap = 0, 0.0

    def start(self, arms, rng):
        self.rng, self.first = rng, 2 if os.getpid() != self.parent else 3
        time.sleep(self.nap * (os.getpid() == self.parent))

    def choose(self):
        first, self.first = self.first, None
        return first or (np.random.randint(2) + self.rng.integers(2)) % 2  # noqa: NPY002

    def learn(self, arm, reward):
        pass


@pytest.mark.slow
def test_other_processes_help_and_give_the_same_numbers():
    problem, before = bz.Bernoulli([0.2, 0.4, 0.5, 0.5]), np.random.get_state()[2]  # noqa: NPY002
    alone, helped = (
        bz.simulate(problem, {"": Wanderer(parent=os.getpid(), nap=nap)}, 40, 24, threads=n)[""]
        for n, nap in ((1, 0.0), (2, 0.5))
    )
    assert (alone.pulls[:, :2] == helped.pulls[:, :2]).all()
    assert (alone.pulls[:, 2].sum(), len(set(alone.regret)) > 5) == (0, True)
    assert 0 < helped.pulls[:, 2].sum() < 24
    assert np.random.get_state()[2] == before  # noqa: NPY002


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        (lambda: 3, "chose 3, but an arm is a whole number from 0 to 2"),
        (lambda: -1, "chose -1"),
        (lambda: 1.5, "chose 1.5"),
        (lambda: None, "chose None"),
        (lambda: {}["k"], r"Bad.choose raised KeyError: 'k'.\n.*test_plain_python.py, line"),
    ],
)
def test_a_mistake_is_named(choice, words):
    class Bad(Turns):
        def choose(self):
            return choice()

    with pytest.raises(bz.PolicyError, match=words):
        bz.simulate("A", Bad, 10, 2)
    with pytest.raises(bz.PolicyError, match=words):
        bz.Agent(Bad, ["a", "b", "c"]).choose()


def test_ctrl_c_comes_through():
    class Interrupted(Turns):
        def learn(self, arm, reward):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bz.simulate("A", Interrupted, 10, 2)


def test_an_agent_runs_a_plain_policy(tmp_path):
    agent = bz.Agent(PlainThompson, ["a", "b", "c"], minimize=True, seed=1)
    assert sorted(agent.rank(3)) == ["a", "b", "c"]
    for _ in range(200):
        agent.learn(arm := agent.choose(), arm != "b")
    assert agent.statistics()["b"]["pulls"] > 170
    assert agent.rank(2)[0] == "b"
    for refused in (agent.probabilities, lambda: agent.add_arm("d"), lambda: agent.save(tmp_path)):
        with pytest.raises(bz.InputError, match="PlainPolicy"):
            refused()


def test_the_command_line_and_a_sweep(cli, tmp_path):
    policy = f"{ROOT / 'examples/plain_policies.py'}:BESA"
    status, out, _ = cli(
        "compare", "--problem", "A", "--policy", policy, "--horizon", 20, "--runs", 5
    )
    assert (status, "BESA" in out) == (0, True)
    study = tmp_path / "study.toml"
    study.write_text(
        f"policies = ['{policy}']\nhorizon = [20, 40]\nruns = 5\nproblems.x.bernoulli = [0.3, 0.7]"
    )
    status, out, errors = cli("sweep", study)
    assert (status, "BESA" in out) == (0, True), errors


def test_rotting_arms_cost_what_their_formula_says(browser, tmp_path):
    result = bz.simulate(Rotting(), ["fixed", "oracle", "thompson"], 300, 12)
    worn = 0.9 * 0.995 ** np.arange(300)
    assert result["fixed"].regret == pytest.approx([(0.6 - worn).clip(0).sum()] * 12)
    assert (result["oracle"].mean, result.problem.family.binary) == (0, True)
    result.report(tmp_path / "page.html")
    assert "bz.simulate(Rotting()," in check_page(browser, tmp_path / "page.html").text
    assert bz.trace(Rotting, "fixed", 300).regret[-1] == pytest.approx(result["fixed"].mean)


@pytest.mark.slow
def test_forgetting_pays_on_markov_arms():
    result = bz.simulate(Markov(), ["thompson", "sliding-window:window=30", "uniform"], 1500, 24)
    assert result.best.startswith("sliding-window")
    assert result["uniform"].mean == pytest.approx(1500 * 0.15, rel=0.2)


@pytest.mark.slow
def test_an_adversary_ruins_what_it_can_predict():
    class Predictable(PlainThompson):
        def choose(self):
            return np.argmax(self.wins / (self.wins + self.losses))

    result = bz.simulate(Adversary(), [Predictable, "exp3"], 200, 12)
    assert (result["Predictable"].mean, result["exp3"].mean < 130) == (200, True)


@pytest.mark.slow
def test_a_gymnasium_environment():
    (lake := Lake()).start(np.random.default_rng(0))
    wins = sum(lake.pull(1) for _ in range(400))
    assert stats.binomtest(int(wins), 400, lake.means()[1]).pvalue > 0.001
    outcome = bz.simulate(Lake, "thompson", 60, 6)["thompson"]
    assert outcome.pulls.mean(axis=0).argmax() == np.argmax(lake.means())


@pytest.mark.slow
def test_an_environment_that_breaks_its_word():
    class Late(Rotting):
        def pull(self, arm):
            return super().pull(arm) + 400 * (self.chances[0] < 0.5)

    with pytest.raises(bz.InputError, match='set reward_kind = "real"'):
        bz.simulate(Late, "fixed", 500, 2)
    assert bz.simulate(Late(reward_kind="real"), "thompson", 500, 2).runs == 2
    with pytest.raises(bz.InputError, match="must return 2 finite numbers"):
        bz.simulate(Rotting(arms=2), "thompson")


@pytest.mark.parametrize(
    "problem",
    [
        bz.Bernoulli([0.5, 0.2]),
        bz.Gaussian([1, 7], [1, 3]),
        bz.Poisson([1, 4]),
        bz.Exponential([1, 5], minimize=True),
        bz.Resampled([[0], [1, 2, 9]]),
        bz.Distributions([stats.gamma(1), stats.gamma(3)]),
    ],
    ids=lambda problem: type(problem).__name__,
)
def test_pulling_by_hand(problem):
    rng = np.random.default_rng(0)
    rewards = [problem.pull("1", rng) for _ in range(1000)]
    assert stats.ttest_1samp(rewards, problem.means[1]).pvalue > 0.001
    assert bz.Piecewise([[0, 0], [1, 1]], [5, 5]).pull(0, t=5) == 1


@pytest.mark.slow
@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState, random.Random])
def test_runs_share_no_generator_and_no_object(generator):
    class Own(Rotting):
        count = SimpleNamespace(pulls=0)

        def __init__(self):
            self.parts = {"rng": generator(0)}

        def pull(self, arm):
            self.count.pulls += 1
            return self.parts["rng"].random() < self.chances[arm]

    first, again = (bz.simulate(Own, "thompson", 60, 60)["thompson"] for _ in range(2))
    assert (Own.count.pulls, first.regret.tolist()) == (0, again.regret.tolist())
    greedy = bz.simulate(Own, "greedy", 60, 60)["greedy"]
    fixed = bz.simulate(bz.Bernoulli([0.9, 0.6, 0.4]), "greedy", 60, 2000)["greedy"]
    assert stats.ks_2samp(greedy.regret.round(6), fixed.regret.round(6)).pvalue > 0.001
    draws = {Reacting(Own()).started(key).parts["rng"].random() for key in range(5)}
    assert len(draws) == 5
