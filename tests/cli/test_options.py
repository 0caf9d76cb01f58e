"""No option is dropped in silence."""

import json
import re

import polars as pl
import pytest

import brazo as bz
from brazo.cli.main import COMMANDS

NAMES = [module.__name__.rpartition(".")[2] for module in COMMANDS]
REPEATABLE = {
    "serve": {"--allow-origin"},
    "analyze": {"--reward", "--guardrail", "--covariate"},
    "compare": {"--policy", "--then"},
    "identify": {"--method"},
    "plan": {"--policy"},
    "play": {"--policy"},
}

VALID = {
    "--lang": "en",
    "--boundary": "pocock",
    "--null": "any",
    "--goal": "earn",
    "--blank": "zero",
    "--combine": "rate",
    "--repeats": "add",
}


@pytest.fixture
def log(tmp_path):
    columns = {"arm": ["a", "b=1", "-5%"] * 40, "reward": [0, 1] * 60, "spend": range(120)}
    pl.DataFrame({**columns, "probability": [1 / 3] * 120}).write_csv(tmp_path / "log.csv")
    return tmp_path / "log.csv"


def refusal(outcome):
    status, out, err = outcome
    assert (status, out) == (2, "")
    return err.splitlines()[-1]


@pytest.mark.parametrize("again", [["--trials", "spend"], ["--tri=spend"]])
def test_a_second_value(cli, log, again):
    outcome = cli("analyze", log, "--arm", "arm", "--trials", "reward", *again)
    assert "--trials: was given more than once" in refusal(outcome)


@pytest.mark.parametrize("command", NAMES)
def test_every_option_with_a_value(cli, command):
    listed = re.findall(r"^  (--[\w-]+) \S", cli(command, "--help")[1], re.MULTILINE)
    assert listed or command == "policies"
    for option in set(listed) - REPEATABLE.get(command, set()):
        value = VALID.get(option, "1")
        # The unknown option keeps the command from running, whatever becomes of the repeat.
        outcome = cli(command, option, value, option, value, "--unknown")
        assert f"{option}: was given more than once" in refusal(outcome)


@pytest.mark.slow
def test_options_that_are_meant_to_repeat(cli):
    arms = ["--gaussian", "-1,0", "--then", "-3,0", "--then", "-.5e1,0", "--horizon", 30]
    policies = ["--policy", "uniform", "--policy", "greedy"]
    answer = json.loads(cli("compare", *arms, *policies, "--runs", 2, "--json")[1])
    assert [policy["name"] for policy in answer["policies"]] == ["uniform", "greedy"]
    assert answer["arms"][0]["mean"] == pytest.approx(-3)


def test_values_that_start_with_a_minus(cli, log, monkeypatch):
    answer = json.loads(cli("bound", "--gaussian", "-1,0", "--names", "-1x,b", "--json")[1])
    assert [(arm["name"], arm["mean"]) for arm in answer["arms"]] == [("-1x", -1), ("b", 0)]
    monkeypatch.chdir(log.parent)
    log.rename("-1.csv")
    answer = json.loads(cli("analyze", "--json", "-1.csv", "--control", "-5%")[1])
    assert answer["differences"][0]["versus"] == "-5%"


@pytest.mark.parametrize(("command", "option"), [("analyze", "--split"), ("evaluate", "--target")])
def test_a_name_with_two_shares(cli, log, command, option):
    message = refusal(cli(command, log, option, "a=0.1,b=1=0.3,-5%=0.3, a=0.4"))
    assert f"{option}: 'a' has more than one share" in message


@pytest.mark.parametrize("target", ["-5%", "-5%=0.5,b=1=0.5", "uniform"])
def test_targets(cli, log, target):
    answer = json.loads(cli("evaluate", log, "--target", target, "--json")[1])
    assert answer["estimates"]["ips"]["value"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("bound --bernoulli 0.1,0.2 --gaussian 1,2", "--bernoulli does not go with --gaussian"),
        ("trace --problem A --poisson 1,2", "--poisson does not go with --problem"),
        ("compare LOG --bernoulli 0.1,0.2", "--bernoulli does not go with a file"),
        ("bound LOG --arm arm --reward reward --sheet May", "--sheet does not go"),
        ("identify --problem B --budget 60 --heuristic", "--heuristic does not go with --budget"),
        ("sweep none.toml --threads 2 --scheduler none", "--threads does not go with --scheduler"),
        ("serve --json", "--json"),
    ],
)
def test_options_that_would_have_no_effect(cli, log, arguments, named):
    assert named in refusal(cli(*(log if word == "LOG" else word for word in arguments.split())))


def test_an_encoding_for_what_is_not_text(log, tmp_path):
    frame = pl.read_csv(log)
    frame.write_excel(tmp_path / "a.xlsx")
    frame.write_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.xlsx", tmp_path / "a.parquet"):
        with pytest.raises(bz.InputError, match="not a text file, so `encoding`"):
            bz.analyze(source, encoding="latin-1")
