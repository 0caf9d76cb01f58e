import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import brazo as bz

POLICIES = ["thompson", "kl-ucb", "ucb1", "epsilon-greedy"]


@pytest.mark.slow
@given(
    means=st.lists(st.sampled_from([0, 0.02, 0.5, 0.51, 1]), min_size=1, max_size=70),
    horizon=st.integers(1, 250),
    runs=st.integers(1, 80),
    minimize=st.booleans(),
)
def test_regret_is_gap_times_pulls_and_never_falls(means, horizon, runs, minimize):
    problem = bz.Bernoulli(means, minimize=minimize)
    for outcome in bz.simulate(problem, POLICIES, horizon, runs).values():
        assert (outcome.pulls.sum(axis=1) == horizon).all()
        assert outcome.regret == pytest.approx(outcome.pulls @ problem.gaps)
        assert outcome.curve.regret[-1] == pytest.approx(outcome.mean)
        assert (np.diff(outcome.curve.regret) >= -1e-9).all()
        best = outcome.pulls[:, problem.gaps == 0].sum() / (horizon * runs)
        assert outcome.best_share == pytest.approx(best)


@pytest.mark.slow
@pytest.mark.parametrize(
    "problem", [bz.problem("A"), bz.Bernoulli(np.linspace(0, 0.5, 130)), bz.Exponential([1, 2])]
)
def test_results_depend_on_the_seed_alone(problem):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    together = bz.simulate(problem, POLICIES, 300, 150, seed=7, threads=1)
    for threads, policy in enumerate(POLICIES, 2):
        alone = bz.simulate(problem, policy, 300, 37, seed=7, threads=threads)[policy]
        assert (alone.regret == together[policy].regret[:37]).all()
        other = bz.simulate(problem, policy, 300, 37, seed=8)[policy]
        assert (other.regret != alone.regret).any()
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["ucb1", "thompson"])
def test_a_long_run_alone_is_the_same_run(policy):
    alone, among = (bz.simulate("A", policy, 500_000, runs, threads=1)[policy] for runs in (1, 8))
    assert (alone.pulls == among.pulls[0]).all()


@pytest.mark.slow
def test_ucb1_chooses_alike_when_its_scores_are_bounded():
    class Scanned(bz.policies.UCB1):
        pass

    result = bz.simulate(bz.Bernoulli([0.5, 0.5, 0.52]), {"a": "ucb1", "b": Scanned}, 300_000, 8)
    assert (result["a"].pulls == result["b"].pulls).all()


@pytest.mark.slow
def test_scipy_arms_do_not_depend_on_threads():
    problem = bz.Distributions([stats.lognorm(1), stats.poisson(2)])
    one, three = (bz.simulate(problem, "ucb1", 4000, 300, threads=n)["ucb1"] for n in (1, 3))
    assert (one.regret == three.regret).all()


class Level(bz.Policy):
    tries_each_arm = False

    def score(self, arm):
        return arm.number % 3 == 1


class LevelInTime(Level):
    def score(self, arm, now):
        return arm.number % 3 == 1


@pytest.mark.slow
@pytest.mark.parametrize("policy", [Level, LevelInTime])
@pytest.mark.parametrize("arms", [8, 64, 200])
def test_ties_are_broken_uniformly(policy, arms):
    pulls = bz.simulate(bz.Bernoulli([0.5] * arms), {"p": policy}, 500, 100)["p"].pulls.sum(axis=0)
    assert pulls[1::3].sum() == 50_000
    assert stats.chisquare(pulls[1::3]).pvalue > 1e-4


def test_the_opening_order_is_uniform():
    pulls = bz.simulate(bz.Bernoulli([0.5] * 5), "greedy", 2, 20_000)["greedy"].pulls
    _, counts = np.unique(pulls, axis=0, return_counts=True)
    assert len(counts) == 10
    assert stats.chisquare(counts).pvalue > 1e-4


@pytest.mark.slow
def test_groups_keep_their_own_arms_and_horizons():
    problems = {
        "a": bz.Bernoulli([0.1, 0.3]),
        "b": bz.Bernoulli([0.9, 0.2]),
        "c": bz.Gaussian([0, 1, 5]),
    }
    result = bz.simulate(problems, ["round-robin", "thompson"], {"a": 10, "b": 300, "c": 6}, 2000)
    assert result["round-robin"].mean == pytest.approx((1 + 105 + 18) / 3)
    assert result["round-robin"].stderr == pytest.approx(0, abs=1e-9)
    alone = bz.simulate(problems["a"], "thompson", 10, 2000)["thompson"]
    assert (result.groups["a"]["thompson"].pulls == alone.pulls).all()


def test_statistics_match_scipy():
    result = bz.simulate("A", ["thompson", "ucb1"], 500, 300)
    ucb1, thompson = result["ucb1"].regret, result["thompson"].regret
    assert result["ucb1"].stderr == pytest.approx(stats.sem(ucb1))
    interval = stats.ttest_rel(ucb1, thompson).confidence_interval()
    assert result.differences()[0][3:] == pytest.approx(tuple(interval))
    curve = result["thompson"].curve
    assert [curve.low[-1], curve.high[-1]] == pytest.approx(np.quantile(thompson, [0.05, 0.95]))


@pytest.mark.parametrize("table", ["summary", "runs", "arms", "curves", "differences"])
def test_tidy_tables_agree(table):
    result = bz.simulate("A", ["thompson", "ucb1"], 20, 5)
    frame = result.to_polars(table)
    assert frame.to_dict(as_series=False) == result.to_pandas(table).to_dict("list")
    assert (
        len(frame) == {"summary": 2, "runs": 10, "arms": 6, "curves": 40, "differences": 1}[table]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"runs": 10**12}, r"needs about .* GB of memory, and the limit is"),
        ({"horizon": 0}, "horizon must be a whole number"),
        ({"runs": 2.5}, "runs must be a whole number"),
        ({"problem": bz.Gaussian([1e13, 1e13 + 0.5]), "horizon": 10**4}, "Subtract a common"),
        ({"seed": -1}, "seed must be"),
        ({"policies": ["ucb1", "ucb1"]}, "Two policies"),
        ({"problem": bz.Bernoulli([[0.1, 0.2]] * 3), "runs": 5}, "each of 3 runs"),
    ],
)
def test_bad_requests_are_refused(arguments, cause):
    with pytest.raises(bz.InputError, match=cause):
        bz.simulate(**{"problem": "A", **arguments})


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_long_work_shows_progress_and_stops_at_ctrl_c():
    sooner = (
        "import runpy; from brazo._base import progress; progress.LOG_EVERY_SECONDS = 1.0; "
        "runpy.run_module('brazo', run_name='__main__')"
    )
    command = ["-c", sooner, "compare", "--problem", "A", "--policy", "moss", "--horizon", "1e11"]
    with subprocess.Popen(
        [sys.executable, *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            assert any("Simulating" in line and "left" in line for line in process.stderr)
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()


REGRETS = """
import brazo as bz
class Mine(bz.Policy):
    levels = (0.0, 0.1, 0.2)
    def score(self, arm, now, rng):
        return rng.normal(arm.mean + self.levels[arm.number], arm.pulls**-0.5)
print(bz.simulate("A", Mine, 200, 20, threads=1)["Mine"].regret.tolist())
try:
    bz.simulate("A", Mine(levels=(0.0,)), 200, 20, threads=1)
except bz.PolicyError as error:
    print(str(error).splitlines()[0])
"""


def test_numbas_own_compiler_stands_in_where_our_hooks_do_not_fit(tmp_path, python, capsys):
    exec(REGRETS, {"__name__": "mine"})
    # As if numba had renamed a method that we override.
    renamed = (
        "from numba.core.codegen import CPUCodeLibrary as Library\n"
        "optimise = Library._optimize_functions\n"
        "del Library._optimize_functions\n"
        "def add(self, module): optimise(self, module); self._final_module.link_in(module)\n"
        "Library.add_llvm_module = add\n"
    )
    done = python("-c", renamed + REGRETS, BRAZO_CACHE_DIR=tmp_path)
    assert "uses numba's own" in done.stderr
    assert done.stdout == capsys.readouterr().out
    assert "IndexError" in done.stdout


@pytest.mark.parametrize("change", ["del codegen.JITCodeLibrary", "loop_hints._independent = None"])
def test_a_hook_that_cannot_be_imported_or_fails_in_use_is_noticed(tmp_path, python, change):
    script = (
        "from numba.core import codegen\n"
        "from brazo.compiler import loop_hints\n"
        f"{change}\n"
        "from probes import compiled_map\n"
        "print(compiled_map(lambda _, a, b, rng: a * b, [2.0, 3.0], 2.0))\n"
    )
    done = python("-c", script, cwd=ROOT / "tests", BRAZO_CACHE_DIR=tmp_path)
    assert (done.stdout, "uses numba's own" in done.stderr) == ("[4. 6.]\n", True)
