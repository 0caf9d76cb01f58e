import math
import random
from dataclasses import dataclass

import pytest
from conftest import ROOT

import brazo as bz
from brazo.engine.players.affine import is_affine

BONUS = 0.0


def bonus(pulls):
    return BONUS / math.sqrt(pulls)


class Optimist(bz.Policy):
    def score(self, arm):
        return arm.mean + bonus(arm.pulls)


@pytest.mark.slow
def test_the_example_makes_the_built_ins_choices():
    mine = f"{ROOT}/examples/my_policy.py:MyUCB"
    result = bz.simulate("A", [mine, f"{mine}:scale=0.5", "ucb1", "ucb1:scale=0.5"], 500, 100)
    assert (result[mine].pulls == result["ucb1"].pulls).all()
    assert (result[f"{mine}:scale=0.5"].pulls == result["ucb1:scale=0.5"].pulls).all()


def test_other_ways_to_write_a_class():
    @dataclass(frozen=True)
    class Weighted(bz.Policy):
        weights: tuple

        @staticmethod
        def double(x):
            return 2 * x

        @property
        def last(self):
            return len(self.weights) - 1

        def score(self, arm, now):
            if now.t < 10:
                return arm.number == self.last
            return self.double(self.weights[arm.number])

    pulls = bz.simulate("A", {"w": Weighted((0.1, 0.9, 0.2))}, 30, 4)["w"].pulls
    assert (pulls == [1, 21, 8]).all()


@pytest.mark.slow
def test_a_changed_global_recompiles(monkeypatch):
    before = bz.simulate("A", Optimist, 300, 200)["Optimist"].mean
    monkeypatch.setitem(globals(), "BONUS", 1e6)
    assert bz.simulate("A", Optimist, 300, 200)["Optimist"].mean == pytest.approx(60)
    assert before < 40


def test_the_cache_is_reused_and_never_stale(tmp_path, python):
    (tmp_path / "job.py").write_text(
        "import brazo as bz, settings\n"
        "class Mine(bz.Policy):\n"
        "    def schedule(self, now): return settings.choice()\n"
        "print(bz.simulate('A', Mine, 10, 2)['Mine'].pulls[0].argmax())\n"
    )
    seen = []
    for arm in (1, 1, 2):
        (tmp_path / "settings.py").write_text(f"ARM = {arm}\ndef choice(): return ARM\n")
        run = python("-B", tmp_path / "job.py", BRAZO_CACHE_DIR=tmp_path / "cache")
        seen.append((run.stdout.strip(), "Compiling" in run.stderr))
    assert seen == [("1", True), ("1", False), ("2", True)]


class UsesList(bz.Policy):
    def score(self, arm):
        return sum([arm.mean, 1.0])


class Misspelt(bz.Policy):
    def score(self, arm):
        return arm.average


class KeepsState(bz.Policy):
    calls = 0

    def score(self, arm):
        self.calls += 1
        return arm.mean


class Undefined(bz.Policy):
    def score(self, arm):
        return root(arm.mean)  # noqa: F821


class ReturnsNothing(bz.Policy):
    def score(self, arm):
        print(arm.mean)


class NotANumber(bz.Policy):
    def score(self, arm, now):
        return arm.mean / arm.variance


class OutOfRange(bz.Policy):
    def schedule(self, now):
        return now.t


class OwnDice(bz.Policy):
    def score(self, arm, now):
        return random.random()


class NoScore(bz.Policy):
    pass


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "words"),
    [
        (UsesList, "makes a list"),
        (Misspelt, r"(?s)an arm has no 'average'.*line \d+: return arm.average"),
        (KeepsState, "keeps no state"),
        (Undefined, "root is not defined"),
        (ReturnsNothing, "must return one number"),
        (NotANumber, "returned NaN"),
        (OutOfRange, "arm that does not exist"),
        (OwnDice, "only from the rng"),
        (NoScore, "needs a method score"),
    ],
)
def test_check_policy_explains(policy, words):
    with pytest.raises(bz.PolicyError, match=words):
        bz.check_policy(policy, ["bernoulli"])


class Straight(bz.Policy):
    slope: float = 30.0

    def summarise(self, arm):
        return arm.mean, math.sqrt(self.slope - arm.pulls)

    def tick(self, now):
        return 1e-3

    def score(self, arm, now):
        return now * arm[1] + arm[0]


@pytest.mark.slow
def test_a_straight_score_is_recognised_and_its_nan_is_still_reported():
    assert (is_affine(Straight()), is_affine(bz.policies.Greedy())) == (True, False)
    assert bz.simulate("A", Straight(slope=60), 60, 9).runs == 9
    with pytest.raises(bz.PolicyError, match="NaN"):
        bz.simulate("A", Straight(slope=20), 70, 9)


class LastFew(bz.Policy):
    """Plays the best mean of each arm's last three rewards."""

    def bind(self, setting):
        arms = len(setting.arms)
        self.memory = {"recent": (arms, 3), "seen": arms, "rounds": ()}

    def learn(self, run, arm, reward, probability):
        memory = run.memory
        memory.recent[arm, int(memory.seen[arm]) % 3] = reward
        memory.seen[arm] += 1
        memory.seen *= 1.0
        memory.rounds += 1

    def weigh(self, run, now, rng, weights):
        for k in range(run.arms):
            weights[k] = run.memory.recent[k].sum() * run.memory.rounds


@pytest.mark.slow
def test_named_state():
    agent = bz.Agent(LastFew, ["a", "b"], reward="real")
    agent.learn_many("aaaabb", [100, 1, 2, 3, 1, 1])
    assert agent.probabilities() == pytest.approx({"a": 6 / 8, "b": 2 / 8})

    class Misspelt(LastFew):
        def weigh(self, run, now, rng, weights):
            weights[0] = run.memory.round

    with pytest.raises(bz.PolicyError, match=r"run\.memory has no part 'round'"):
        bz.Agent(Misspelt, ["a", "b"])


def test_a_policy_may_use_a_lazy_import(tmp_path):
    (tmp_path / "lazily.py").write_text(
        "lazy from math import log\n"
        "import brazo as bz\n"
        "class Lazy(bz.Policy):\n"
        "    def score(self, arm):\n"
        "        return -log(arm.pulls)\n"
    )
    for interpreted in (False, True):
        result = bz.simulate("A", f"{tmp_path}/lazily.py:Lazy", 30, 1, interpreted=interpreted)
        assert result[result.best].pulls.tolist() == [[10, 10, 10]]
