"""The interpreted mode plays every score in every round, so it checks the engine's shortcuts."""

import bdb
import traceback

import numpy as np
import pytest
from conftest import slow_except
from scipy import stats

import brazo as bz
from brazo.policies.machinery.lookup import BUILT_IN

PROBLEMS = {
    "Bernoulli": bz.Bernoulli([0.3, 0.5, 0.6]),
    "Gaussian": bz.Gaussian([1, 2, 2.5, 1.5, 0], 1.5, minimize=True),
    "Poisson": bz.Poisson([1, 2]),
    "exponential": bz.Exponential([2, 1]),
    "resampled": bz.Resampled([[0, 0, 9], [1, 2]]),
    "context": bz.Logistic([[1.0, 0.5], [-1.0, 0.2]]),
}


def both(problem, policy, runs=2, horizon=40, **options):
    return [
        bz.simulate(problem, {"": policy}, horizon, runs, interpreted=mode, **options)[""]
        for mode in (False, True)
    ]


def require_the_same(compiled, interpreted):
    assert (compiled.pulls_so_far == interpreted.pulls_so_far).all()
    assert compiled.pulls_so_far[-1].tolist() == compiled.pulls.tolist()
    assert compiled.regret == pytest.approx(interpreted.regret)


@pytest.mark.parametrize(
    "name",
    slow_except(
        sorted(BUILT_IN.keys() - {"thompson"}), "epsilon-greedy", "greedy", "ucb1", "uniform"
    ),
)
def test_every_built_in_makes_the_same_choices(name):
    require_the_same(*both(PROBLEMS["context" if BUILT_IN[name].contextual else "Bernoulli"], name))


@pytest.mark.parametrize(
    "name", sorted(BUILT_IN.keys() - {"fixed", "round-robin", "uniform", "explore-then-commit"})
)
def test_every_learner_finds_a_sure_winner(name):
    """As nothing is compiled, this tries each policy's code in a moment."""
    pulls = bz.simulate(bz.Bernoulli([0, 1]), {"": name}, 40, 2, interpreted=True)[""].pulls
    assert pulls[:, 1].mean() > 24


@pytest.mark.slow
@pytest.mark.parametrize("family", list(PROBLEMS)[1:])
@pytest.mark.parametrize("name", ["auto", "kl-ucb"])
def test_in_every_family(name, family):
    require_the_same(*both(PROBLEMS[family], name))


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"delay": 3, "batch": 4}, {"slots": 2, "cascade": True}])
def test_with_a_delay_or_slots(options):
    require_the_same(*both(PROBLEMS["Bernoulli"], "auto", **options))


def test_thompson_sampling_skips_draws_only_from_three_arms_on():
    require_the_same(*both(bz.Bernoulli([0.4, 0.6]), "thompson"))
    interpreted = bz.simulate("A", "thompson", 25, 120, interpreted=True)["thompson"]
    compiled = bz.simulate("A", "thompson", 25, 20_000)["thompson"]
    assert stats.ks_2samp(interpreted.regret.round(6), compiled.regret.round(6)).pvalue > 0.001


class Chatty(bz.Policy):
    def score(self, arm):
        print(f"{arm.number}: {arm.pulls}", [arm.total])
        return 1 / (arm.pulls - 1) + [0, 0][arm.number * (arm.pulls > 1)]


def test_it_compiles_nothing_and_can_be_debugged(python, tmp_path, capsys):
    with pytest.raises(IndexError) as raised:
        bz.simulate(bz.Bernoulli([1, 1, 1]), Chatty, 20, interpreted=True)
    assert traceback.extract_tb(raised.tb)[-1].line.startswith("return 1 / (arm.pulls")
    assert "2: 1.0 [1.0]" in capsys.readouterr().out

    class Debugger(bdb.Bdb):
        def user_line(self, frame):
            if self.break_here(frame):
                seen.append(frame.f_locals["arm"].number)
            self.set_continue()

    seen, debugger = [], Debugger()
    debugger.set_break(__file__, Chatty.score.__code__.co_firstlineno + 1)
    debugger.runcall(bz.simulate, bz.Bernoulli([0.5]), Chatty, 3, interpreted=True)
    debugger.clear_all_breaks()
    assert np.unique(seen).tolist() == [0]
    command = ["-m", "brazo", "compare", "--problem", "A", "--horizon", "20", "--interpreted"]
    assert python(*command, BRAZO_CACHE_DIR=tmp_path).returncode == 0
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == []
