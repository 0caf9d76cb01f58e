import json

import numpy as np
import pytest
from conftest import ROOT
from probes import agree
from scipy import integrate, stats

import brazo as bz

TOTALS = ["--arm", "variant", "--reward", "conversions", "--trials", "visitors"]


def test_json(cli):
    status, out, _ = cli("compare", "--bernoulli", "0.3,0.5,0.7", "--policy", "thompson", "--json")
    answer = json.loads(out)
    assert (status, answer["horizon"], answer["runs"]) == (0, 1000, 1000)
    assert answer["arms"][0] == {"name": "0", "mean": 0.3, "gap": pytest.approx(0.4)}
    assert answer["lai_robbins"] == pytest.approx(3.474414)
    (policy,) = answer["policies"]
    assert policy["regret"] == pytest.approx(12.76, abs=4 * policy["stderr"])
    assert sum(policy["pulls"]) == pytest.approx(1000)


@pytest.mark.slow
def test_latency_is_minimised_and_reported_as_given(cli):
    arguments = ["--gaussian", "100,200", "--sigma", "30", "--names", "A,B", "--minimize"]
    answer = json.loads(cli("compare", *arguments, "--policy", "thompson", "--json")[1])
    assert answer["arms"][0] == {"name": "A", "mean": 100, "gap": 0}
    assert answer["policies"][0]["pulls"][0] > 990


@pytest.mark.slow
def test_negative_means_and_one_run(cli):
    status, out, _ = cli(
        "compare", "--gaussian", "-1,-2", "--runs", 1, "--policy", "ucb1", "--json"
    )
    assert (status, json.loads(out)["policies"][0]["stderr"]) == (0, None)


def test_the_stroke_trial_is_not_settled(cli, data):
    arguments = [data / "ist_stroke_trial.csv", "--arm", "RXASP", "--reward", "ID14", "--minimize"]
    out = cli("compare", *arguments, "--policy", "round-robin")[1]
    assert out.splitlines()[1].startswith("The data do not establish the best arm")
    answer = json.loads(cli("compare", *arguments, "--policy", "round-robin", "--json")[1])
    means = {arm["name"]: arm["mean"] for arm in answer["arms"]}
    assert (means, answer["horizon"]) == ({"Y": 872 / 9720, "N": 909 / 9715}, 19_435)
    assert answer["policies"][0]["regret"] == pytest.approx((means["N"] - means["Y"]) * 9718)


def test_redrawn_means_follow_the_posterior():
    columns = {"arm": "treatment", "reward": "deaths", "trials": "patients", "minimize": True}
    comparison = bz.compare(ROOT / "examples/stroke_trial.csv", "round-robin", **columns)
    aspirin, none = stats.beta(873, 8849), stats.beta(910, 8807)
    chance = integrate.quad(lambda x: aspirin.pdf(x) * none.sf(x), 0.07, 0.12)[0]
    assert comparison.chances[""][0] == pytest.approx(chance, abs=0.016)
    spread = np.hypot(aspirin.std(), none.std())
    gap = stats.foldnorm((none.mean() - aspirin.mean()) / spread, scale=spread).mean()
    assert agree(comparison.redrawn["round-robin"], gap * 19_435 / 2)


def test_clear_data_need_no_redrawing():
    table = {"arm": ["a", "b"], "won": [10, 60], "of": [100, 100]}
    comparison = bz.compare(table, "uniform", arm="arm", reward="won", trials="of")
    assert "redrawn" not in comparison.to_dict()
    assert repr(comparison).startswith("If the observed means are true")


def test_upworthy_by_group(data):
    columns = {"arm": "arm", "reward": "clicks", "trials": "impressions", "group": "test_id"}
    result = bz.compare(
        data / "upworthy.csv", ["round-robin", "thompson"], runs=1, **columns
    ).result
    even = [r.horizon * r.problem.gaps.mean() for r in result.groups.values()]
    assert len(even) == 1911
    assert result["round-robin"].mean == pytest.approx(np.mean(even), rel=1e-3)
    # The reference values are from a sample of 500 of the tests.
    assert result["round-robin"].mean == pytest.approx(68, abs=4 * np.std(even) / 500**0.5)
    assert result["thompson"].mean == pytest.approx(29.5, abs=3)


@pytest.mark.slow
def test_groups_of_revenue():
    table = {
        "shop": ["x"] * 4 + ["y"] * 4 + ["z"],
        "arm": list("aabbaacca"),
        "pay": [0, 2, 3, 5, 10, 20, 1, 3, 9],
    }
    comparison = bz.compare(table, "round-robin", arm="arm", reward="pay", group="shop")
    assert comparison["round-robin"].mean == pytest.approx((2 * 3 + 2 * 13) / 2)
    assert 'Groups left out for having one arm: 1, such as "z".' in comparison.warnings()
    assert json.loads(json.dumps(comparison.to_dict()))["groups"][1]["arms"][1]["name"] == "c"


@pytest.mark.slow
def test_a_spreadsheet_export(cli, inputs):
    arguments = [inputs / "spreadsheet.csv", "--arm", "variante", "--reward", "ingreso"]
    answer = json.loads(cli("compare", *arguments, "--policy", "thompson", "--json")[1])
    means = {arm["name"]: arm["mean"] for arm in answer["arms"]}
    assert (means, answer["lai_robbins"]) == ({"Diseño rojo": 12.5, "Botón azul": 20.25}, None)


def test_names_stay_text_in_the_terminal(cli, inputs):
    out = cli("compare", inputs / "markup.csv", *TOTALS, "--policy", "uniform")[1]
    for name in ("<script>document.title=1</script>", "=1+1", "[bold]sale[/red]"):
        assert name in out
    out = cli(
        "compare", "--bernoulli", "0,1", "--names", "\x1b[2Ja,:smile:", "--policy", "uniform"
    )[1]
    assert "\x1b" not in out
    assert ":smile:" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "exactly one way"),
        (["--bernoulli", "0.3,7"], "from 0 to 1"),
        (["--bernoulli", "0.3,x"], "not a list"),
        (["--bernoulli", "0.3", "--sigma", "1"], "--sigma does not go with --bernoulli"),
        (["--problem", "A", "--horizon", "1.5"], "not a whole number"),
        (["--problem", "A", "--runs", "1e13"], "the limit is"),
        (["absent.csv", *TOTALS], "No such file"),
        ([ROOT / "examples/stroke_trial.csv", *TOTALS], "'treatment', 'patients', 'deaths'"),
        ([ROOT / "examples/stroke_trial.csv"], "--arm and --reward"),
    ],
)
def test_bad_input_exits_with_2(cli, arguments, cause):
    status, out, err = cli("compare", *arguments, "--json")
    assert (status, out) == (2, "")
    assert cause in err


def test_help_imports_nothing_heavy(python):
    run = python("-X", "importtime", "-m", "brazo", "--help")
    assert "compare" in run.stdout
    assert not any(heavy in run.stderr for heavy in ("numpy", "numba", "polars", "rich"))
