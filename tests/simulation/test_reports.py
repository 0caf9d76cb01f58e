import ast
import io
import json
import os
import re
import shutil
import string

import numpy as np
import pytest
from conftest import ROOT
from matplotlib.figure import Figure
from pages import check_page
from scipy import stats

import brazo as bz
from brazo.presentation.language import Translator, catalogue
from brazo.presentation.text import Text, figure

TOTALS = ["--arm", "variant", "--reward", "conversions", "--trials", "visitors"]
STROKE = ["--arm", "RXASP", "--reward", "ID14", "--minimize"]
UPWORTHY = ["--group", "test_id", "--arm", "arm", "--reward", "clicks", "--trials", "impressions"]
MARKUP = ["<script>document.title=1</script>", "=1+1", "$5 off or $10 back", "[bold]sale[/red]"]


@pytest.fixture
def report(cli, tmp_path, browser):
    def make(*arguments):
        status, _, err = cli(*arguments, "--report", tmp_path / "page.html")
        assert status == 0, err
        return check_page(browser, tmp_path / "page.html", audit=True)

    return make


@pytest.mark.parametrize("name", "AB")
def test_built_in_problems(report, name):
    page = report("compare", "--problem", name, "--policy", "ucb1", "--policy", "thompson")
    assert page.answer.startswith('"thompson" loses least')
    assert "90% of the runs of thompson" in page.labels
    assert f"brazo compare --problem {name}" in page.text
    assert f"bound is {'3.474 ln T, or 24' if name == 'A' else '6.75 ln T, or 46.6'}" in page.text


def test_the_stroke_trial(report, data):
    page = report("compare", data / "ist_stroke_trial.csv", *STROKE, "--runs", 200)
    assert "uncertainty in both the data and the simulation" in page.answer
    assert '"ID14"' in page.answer


def test_upworthy_by_group(report, data):
    quick = ["--runs", 2, "--policy", "greedy", "--policy", "uniform"]
    assert "1,911 groups" in report("compare", data / "upworthy.csv", *UPWORTHY, *quick).answer


def test_names_appear_as_typed(report, inputs):
    page = report("compare", inputs / "markup.csv", *TOTALS, "--runs", 50)
    for name in MARKUP:
        assert name in page.text
        assert name in page.labels


def test_many_arms_many_policies_and_long_names(tmp_path, browser):
    names = [f"{'_WM' * (k % 30)} 見出し {k}" for k in range(9000)]
    problem = bz.Gaussian(np.linspace(0, 1, 9000), names=names)
    policies = {f"a long label {'w' * 9 * k}": f"epsilon-greedy:epsilon=0.{k}" for k in range(12)}
    bz.simulate(problem, policies, 12_000, 8).report(tmp_path / "page.html")
    assert "The best 12 of 9,000 arms" in check_page(browser, tmp_path / "page.html").text


@pytest.mark.parametrize(
    "arguments",
    [
        ["compare", "--bernoulli", "0,0", "--runs", 1, "--horizon", 1],
        ["compare", "--poisson", "0,3,900", "--minimize", "--policy", "oracle"],
        ["compare", "--bernoulli", "0.9,0.5", "--then", "0.1,0.5", "--drift", "--policy", "exp3"],
        ["bound", "--bernoulli", "0,0.5,1"],
        ["bound", "--exponential", "1e-9,3e-9"],
        ["trace", "--gaussian", "1,2", "--policy", "ucb1"],
        ["trace", "--exponential", "1,2", "--policy", "round-robin", "--horizon", 1],
    ],
)
def test_awkward_problems(report, arguments):
    assert "nan" not in report(*arguments).text.split()


def test_spanish(report):
    page = report("compare", "--problem", "A", "--lang", "es")
    assert "en 1\N{NARROW NO-BREAK SPACE}000 rondas" in page.answer
    assert "es 3,474 ln T, aquí 24" in page.text
    assert not re.search(" (the|of|and) ", page.text)


def test_every_sentence_is_translated_with_the_same_fields():
    templates = {
        node.args[0].value
        for path in (ROOT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Text"
        if isinstance(node.args[0], ast.Constant)
    }
    assert templates == set(catalogue("es"))
    for pair in catalogue("es").items():
        english, spanish = ({p[1:3] for p in string.Formatter().parse(t) if p[1]} for t in pair)
        assert english == spanish
    text = Text("{regret} in {unit}", regret=figure(1234.5, 5), unit="v1.2,b")
    assert Translator("es")(text) == "1\N{NARROW NO-BREAK SPACE}234,5 de v1.2,b"


def test_a_report_never_overwrites_data(cli, inputs, tmp_path):
    path = shutil.copy(inputs / "markup.csv", tmp_path)
    assert cli("compare", path, *TOTALS, "--report", path)[0] == 2
    assert os.path.getsize(path) == os.path.getsize(inputs / "markup.csv")


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_charts_hold_the_result_and_save(tmp_path, kind, start):
    result = bz.simulate("A", "thompson", 200, 50)
    chart = bz.charts.regret(result)
    assert isinstance(chart, Figure)
    assert chart.axes[0].lines[0].get_ydata()[-1] == pytest.approx(result["thompson"].mean)
    chart.savefig(tmp_path / f"chart.{kind}")
    assert (tmp_path / f"chart.{kind}").read_bytes().startswith(start)


def test_notebook_views_escape_names():
    problem = bz.Bernoulli([0.1, 0.2], names=MARKUP[:2])
    for thing in (problem, bz.simulate(problem, "ucb1", 10, 5), bz.bound(problem)):
        assert "&lt;script&gt;" in thing._repr_html_()
        assert "<script>" not in thing._repr_html_()


def test_bound(cli):
    answer = json.loads(cli("bound", "--problem", "B", "--horizon", "1e6", "--json")[1])
    assert answer["lai_robbins"] == pytest.approx(6.75)
    pulls = [arm["pulls"] for arm in answer["arms"]]
    assert pulls == [pytest.approx(np.log(1e6) * 9 / 8), pytest.approx(np.log(1e6) * 4.5), None]


@pytest.mark.slow
def test_a_trace_is_the_simulations_first_run():
    for policy in ("thompson", "kl-ucb", "greedy", "ucb1"):
        trace = bz.trace("A", policy, 200, seed=4)
        pulls = bz.simulate("A", policy, 200, 3, seed=4)[policy].pulls[0]
        assert (np.bincount(trace.choices, minlength=3) == pulls).all()
        assert (trace.scores[np.arange(200), trace.choices] == trace.scores.max(axis=1))[3:].all()
    played = trace.choices[:-1] == 0
    index = trace.rewards[:-1][played].mean() + np.sqrt(2 * np.log(199) / played.sum())
    assert trace.scores[-1, 0] == pytest.approx(index)


@pytest.mark.slow
def test_beliefs_are_in_the_users_sign():
    trace = bz.trace(bz.Bernoulli([0.1, 0.9], minimize=True), "thompson:alpha=2,beta=5", 50)
    rewards = trace.rewards[trace.choices == 0]
    posterior = stats.beta(2 + rewards.sum(), 5 + (1 - rewards).sum())
    assert rewards.mean() < 0.4
    assert trace.beliefs[:, -1, 0] == pytest.approx(posterior.ppf([0.05, 0.5, 0.95]))
    assert trace.to_polars().shape == (100, 8)


def test_play(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("1\nwhat\n9\n2 x4\n3x2\n"))
    status, out, err = cli("play", "--seed", 1, "--policy", "round-robin", "--json", "--lang", "es")
    game = json.loads(out)
    gaps = max(game["means"]) - np.array(game["means"])
    assert (status, game["pulls"]) == (0, [1, 4, 2])
    assert game["regret"] == pytest.approx(gaps @ [1, 4, 2])
    assert game["policies"][0]["regret"] == pytest.approx(gaps @ [3, 2, 2])
    assert "quedan 23" in err


@pytest.mark.slow
def test_a_report_names_its_delay_and_prints_equal_means_alike(tmp_path):
    problem = bz.Piecewise([[0.9, 0.5], [0.1, 0.5]])
    bz.simulate(problem, "ucb1", 2000, 4, delay=3, batch=20).report(tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text("utf-8")
    assert "seed=0, delay=3, batch=20)" in re.sub("</?span>", "", text)
    assert "0.50000000" not in text
