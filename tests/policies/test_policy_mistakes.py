"""A mistake in a user's policy is refused or named, and never crashes or passes unseen."""

import math
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from numpy.random import rand

import brazo as bz

TABLE = np.arange(3.0)
ARMS = ["a", "b", "c"]


def look_up(values, index):
    return values[index]  # 1


class Clumsy(bz.Policy):
    """Each mistake is on the line that ends in its number. It is made from round 7 on."""

    mistake: int = 0
    by: int = 0  # how far past the last valid index
    levels: tuple = (1.0, 2.0, 3.0)

    def bind(self, setting):
        self.memory = 3

    def weigh(self, run, now, rng, weights):
        weights[:] = 1.0
        mistake, k = self.mistake * (now.t > 6), 2 + self.by
        if mistake == 1:
            weights[0] += look_up(run.memory, k)
        elif mistake == 2:
            weights[k] = 1.0  # 2
        elif mistake == 3:
            weights[0] += run.memory[:2][k - 1]  # 3
        elif mistake == 4:
            weights[0] += self.levels[-1 - k]  # 4
        elif mistake == 5:
            weights[0] += TABLE[k]  # 5
        elif mistake == 6:
            weights[0] += run.arm(k).pulls  # 6
        elif mistake == 7:
            weights[0] += run.offered(2 - k)  # 7
        elif mistake == 8:
            weights += run.memory[self.by :]  # 8
        elif mistake == 9:
            weights[0] += (1.0, 2.0, 3.0)[k]  # 9
        elif mistake == 10 and self.by:
            raise ValueError("too clumsy")  # 10

    def learn(self, run, arm, reward, probability):
        if self.mistake == 11:
            run.memory[2 + self.by] += reward  # 11

    def conclude(self, run, now):  # 12
        return 2 + self.by if self.mistake == 12 else -1


def citation(mark):
    lines = Path(__file__).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"  # {mark}"))
    return re.escape(f"{__file__}, line {number}: {lines[number - 1].strip()}")


def serve(policy, rounds=12):
    agent = bz.Agent(policy, ARMS, seed=0)
    for _ in range(rounds):
        agent.learn(agent.choose(), 1)
    return agent


WAYS = {
    "one thread": lambda policy: bz.simulate("A", policy, 12, 5, threads=1),
    "threads": lambda policy: bz.simulate("A", policy, 4000, 256, threads=3),
    "late rewards": lambda policy: bz.simulate("A", policy, 12, 5, delay=2),
    "agent": serve,
    "trace": lambda policy: bz.trace("A", policy, 12),
}
CAUSES = {8: "ValueError", 10: "ValueError: too clumsy", 12: r"conclude\(\) returned"}


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_an_index_out_of_range_or_an_exception_names_its_line(way, capfd):
    for mistake in range(1, 13):
        if way != "threads":
            WAYS[way](Clumsy(mistake, by=0))
        for by in (1, 10**12):
            words = f"{CAUSES.get(mistake, 'IndexError')}.*\n  {citation(mistake)}"
            with pytest.raises(bz.PolicyError, match=words):
                WAYS[way](Clumsy(mistake, by))
    assert "Exception ignored" not in capfd.readouterr().err


@pytest.mark.slow
def test_an_inherited_method_is_checked_too():
    class Cramped(bz.policies.Discounted):
        def bind(self, setting):
            super().bind(setting)
            self.memory["totals"] -= 1

    with pytest.raises(bz.PolicyError, match=r"IndexError.*\n.*discounted.py, line"):
        bz.simulate("A", Cramped, 12, 2)


def test_a_schedule_that_leaves_the_arms_is_named_when_probabilities_are_asked_for():
    class Lost(bz.Policy):
        def schedule(self, now):  # lost
            return now.arms

    with pytest.raises(bz.PolicyError, match=f"does not exist.*\n  {citation('lost')}"):
        bz.Agent(Lost, ARMS).probabilities()


class Talker(bz.Policy):
    """Its indexes are in range on what it is really shown, after each arm has a pull."""

    talks: int = 0
    counts_pending = True

    def summarise(self, arm):
        if self.talks:
            print("pulls", arm.pulls)
        return arm.mean + TABLE[int(arm.mean)], 1 / arm.pulls

    def tick(self, now):
        return TABLE[2 + 3 - now.arms]

    def score(self, arm, now):
        if self.talks:
            print("100% of", now, (1, True))
        return arm[0] + arm[1] * now


@pytest.mark.slow
def test_the_engine_causes_no_index_error_of_its_own():
    assert bz.simulate("A", Talker, 12, 2, delay=2)["Talker"].pulls.sum() == 24
    agent = serve(Talker, rounds=2)
    tried = [arm for arm in ARMS if agent.probabilities()[arm] == 0]
    assert sum(agent.probabilities(eligible=tried).values()) == pytest.approx(1)


@pytest.mark.slow
def test_print_shows_only_what_was_played(capsys):
    serve(Talker(talks=1), rounds=4)
    lines = Counter(capsys.readouterr().out.splitlines())
    assert lines.keys() == {"pulls 1.0", "100% of 2.0 (1, True)"}


SCRIPT = """
import brazo as bz
class Loud(bz.Policy):
    def score(self, arm):
        print("arm", arm.number, "has", arm.pulls)
        return (1.0, 0.0)[arm.number + 2 * (arm.pulls > self.most)]
    most = 3
bz.simulate(bz.Bernoulli([1, 0]), Loud, 4, 200, threads=2)
try:
    bz.simulate(bz.Bernoulli([1, 0]), Loud(most=0), 4, 1)
except bz.PolicyError as error:
    print(error)
"""


def test_first_and_cached_runs_print_alike_and_name_the_line_where_it_now_is(tmp_path, python):
    for shift, compiles in ((0, True), (5, False)):
        (file := tmp_path / f"job{shift}.py").write_text("\n" * shift + SCRIPT)
        done = python(file, BRAZO_CACHE_DIR=tmp_path / "cache")
        *printed, _, error, line = done.stdout.splitlines()
        assert ("Compiling" in done.stderr) == compiles
        # A first pull is scored when it is made, and again when all arms have had theirs.
        counts = {(0, 1): 400, (1, 1): 400, (0, 2): 200, (0, 3): 200}
        assert Counter(printed) == {f"arm {k} has {n}.0": c for (k, n), c in counts.items()}
        assert error == "Loud raised IndexError: tuple index out of range."
        assert line.startswith(f"  {file}, line {6 + shift}: return")


def score(self, arm):
    return arm.mean


def weigh(self, run, now, rng, weights):
    weights[:] = 1.0


def noise(draw=random.random):
    return draw()


def learn(self, run, arm, reward, probability): ...


def of_now(self, now):
    return 0


GENERATOR = np.random.default_rng(0)
SCORES, WEIGHS, SCHEDULES = {"score": score}, {"weigh": weigh}, {"schedule": of_now}
UNSEEDED = r"no seed controls.*\n.*test_policy_mistakes.py, line"
REFUSED = [
    (SCORES | {"learn": learn}, "learn would never be called"),
    (SCORES | {"conclude": lambda self, run, now: 0}, "conclude would never"),
    (SCORES | {"tick": of_now}, r"tick would never be called. Beside score\(self, arm\)"),
    (SCORES | WEIGHS, "score would never"),
    (WEIGHS | {"explore": of_now}, "explore would never"),
    (WEIGHS | SCHEDULES, "weigh would never"),
    (SCHEDULES | {"tick": of_now}, "tick would never"),
    (SCORES | {"summarize": score}, "Did you mean summarise"),
    (SCORES | {"Explore": of_now}, "Did you mean explore"),
    (SCORES | {"exploration": of_now}, "Did you mean explore"),
    (WEIGHS | {"lean": learn}, "Did you mean learn"),
    ({"weight": weigh}, "Did you mean weigh"),
    (SCORES | {"count_pending": True}, "Did you mean counts_pending"),
    (SCORES | {"summarise": lambda self, arm, now: 0}, r"must be summarise\(self, arm\)"),
    (SCORES | {"bind": lambda self: None}, r"must be bind\(self, setting\)"),
    ({"score": lambda self, arm, rng: 0}, r"must be score\(self, arm, now\)"),
    ({"score": lambda self, arm, now: 0, "survey": lambda self, run, now: 0}, "must be score"),
    (WEIGHS | {"learn": lambda self, run, reward, arm, probability: 0}, "must be learn"),
    (SCORES | {"memory": 5}, "reserves that name for the size of run.memory"),
    (WEIGHS | {"memory": 5, "__annotations__": {"memory": int}}, "'memory'.* reserves"),
    (WEIGHS | {"bind": lambda self, setting: setattr(self, "memory", -1)}, "cannot be -1"),
    (
        SCORES | {"bind": lambda self, setting: setattr(self, "explore", 0.1)},
        "'explore'.* reserves",
    ),
    *(
        (SCORES | {name: 0.5}, f"'{name}'.* reserves")
        for name in ("explore", "check", "family", "name", "parameters", "tries_each_arm")
    ),
    ({"score": lambda self, arm: np.random.random()}, UNSEEDED),  # noqa: NPY002
    ({"score": lambda self, arm: rand()}, UNSEEDED),  # noqa: NPY002
    ({"score": lambda self, arm: GENERATOR.random()}, UNSEEDED),
    ({"score": lambda self, arm: self.jitter(), "jitter": lambda self: noise()}, UNSEEDED),
]


@pytest.mark.parametrize(("members", "words"), REFUSED)
def test_what_would_be_ignored_or_unseeded_is_refused_before_any_run(members, words):
    policy = type("Mine", (bz.Policy,), {"__module__": __name__, **members})
    for use in (lambda p: bz.simulate("A", p, 5, 1), lambda p: bz.Agent(p, ARMS), bz.check_policy):
        with pytest.raises(bz.PolicyError, match=words):
            use(policy)


@pytest.mark.slow
def test_helpers_settings_and_python_only_code_are_left_alone():
    class Parent(bz.Policy):
        def score(self, arm):
            return 0.0

    class Tidy(Parent):
        tries_each_arm: bool = False
        memory = 1
        random: float = 1.0
        rises = 2

        def bind(self, setting):
            self.favourite = self.shuffled(len(setting.arms))

        def shuffled(self, arms):
            return np.random.default_rng(0).permutation(arms).argmax()

        def export(self, path):
            return "for the user's own script"

        def explore(self, now):
            return self.random * np.exp(0.0) * math.e

        def weight(self, k, now):
            return self.explore(now) * (k == self.favourite)

        def weigh(self, run, now, rng, weights):
            for k in range(run.arms):
                weights[k] = self.weight(k, now) + run.memory[-1]

    pulls = bz.simulate("A", Tidy, 9, 2)["Tidy"].pulls
    assert (pulls[:, np.random.default_rng(0).permutation(3).argmax()] == 9).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "words"),
    [
        (lambda self, arm: TABLE.flat[arm.number], "flat cannot be checked"),
        (lambda self, arm: print(TABLE), "print takes only numbers"),
    ],
)
def test_what_cannot_be_compiled_safely_is_refused(method, words):
    with pytest.raises(bz.PolicyError, match=words):
        bz.simulate(
            "A", type("Mine", (bz.Policy,), {"__module__": __name__, "score": method}), 5, 1
        )
