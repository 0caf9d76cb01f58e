import json

import pytest
from conftest import ROOT
from pages import check_page
from scipy import stats

import brazo as bz
from brazo.simulation.identification.identify import hardness


@pytest.mark.parametrize(
    ("means", "shares", "time"),
    [
        ([0.5, 0.45, 0.43, 0.4], [0.417, 0.390, 0.136, 0.057], 989.79),
        ([0.3, 0.21, 0.2, 0.19, 0.18], [0.336, 0.251, 0.177, 0.132, 0.104], 326.64),
    ],
)
def test_optimal_shares(means, shares, time):
    found_time, found_shares = hardness(bz.Bernoulli(means))
    assert found_time == pytest.approx(time, abs=0.005)
    assert found_shares == pytest.approx(shares, abs=0.001)


def test_two_gaussians_are_drawn_in_proportion_to_their_sigmas():
    time, shares = hardness(bz.Gaussian([0, 2], [1, 3], minimize=True))
    assert (time, *shares) == pytest.approx((2 * (1 + 3) ** 2 / 4, 0.25, 0.75))


@pytest.mark.slow
def test_track_and_stop_is_near_its_published_draws():
    problem = bz.Bernoulli([0.3, 0.21, 0.2, 0.19, 0.18])
    found = bz.identify(problem, "track-and-stop", delta=0.1, heuristic=True, runs=300).to_dict()
    assert found["methods"][0]["draws"] == pytest.approx(1406, rel=0.12)


@pytest.mark.slow
@pytest.mark.parametrize("problem", [bz.problem("A"), bz.Exponential([1, 2, 3], minimize=True)])
def test_the_guarantee_holds_and_the_bound_is_below(problem):
    found = bz.identify(problem, delta=0.2, runs=200).to_dict()
    for method in found["methods"]:
        assert (method["error_rate"] <= 0.2, method["undecided"]) == (True, 0)
        assert found["lower_bound"] < method["draws"] < 80 * found["characteristic_time"]


@pytest.mark.slow
def test_sequential_halving(cli):
    arguments = ["--gaussian", "0,1", "--sigma", 3, "--budget", 20, "--runs", 20_000, "--json"]
    (method,) = json.loads(cli("identify", *arguments)[1])["methods"]
    assert method["pulls"] == [10, 10]
    assert method["error_rate"] == pytest.approx(stats.norm.sf(1 / 1.8**0.5), abs=0.012)
    outcome = bz.identify(bz.Gaussian([0, 1, 2, 3], 1e-3), budget=80).outcomes["sequential-halving"]
    assert (outcome.pulls == [10, 10, 30, 30]).all()


def test_tied_arms_need_a_budget(cli):
    status, _, err = cli("identify", "--bernoulli", "0.5,0.5")
    assert (status, "Give a budget" in err) == (2, True)


def test_a_sweep_equals_its_separate_simulations(browser, tmp_path):
    study = bz.sweep(ROOT / "examples/study.toml")
    rows = study.to_polars().filter(problem="banners", horizon=1000, batch=100)
    policy = "epsilon-greedy:epsilon=0.01"
    alone = bz.simulate(bz.Bernoulli([0.03, 0.04, 0.05]), policy, 1000, 200, batch=100)[policy]
    assert (len(study.rows()), rows.filter(policy=policy)["regret"].item()) == (28, alone.mean)
    study.report(tmp_path / "study.html")
    assert "Over 7 settings" in check_page(browser, tmp_path / "study.html").answer


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("horizon = ", "Cannot read"),
        ("horizons = 5", "Did you mean 'horizon'"),
        ("runs = 5", "needs a table"),
        ("[problems.a]\nbernoulli = [2]", "from 0 to 1"),
        ("policies = [{epsilon = 1}]\n[problems.a]\nproblem = 'A'", "table with a name"),
    ],
)
def test_a_bad_study(cli, tmp_path, text, cause):
    (tmp_path / "study.toml").write_text(text)
    status, _, err = cli("sweep", tmp_path / "study.toml")
    assert (status, cause in err) == (2, True)
