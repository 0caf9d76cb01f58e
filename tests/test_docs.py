"""The code in the README and the guides runs, and says what they say it does."""

import functools
import re
import shlex
import shutil

import pytest
from conftest import ROOT

import brazo as bz

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LESSONS = [ROOT / "docs" / name for name in ("lesson.md", "leccion.md")]
GUIDES = [ROOT / "docs" / f"guide-{name}.md" for name in ("ab-test", "routing")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run(page):
    scope = {"__name__": "example"}
    exec("\n".join(blocks(page, "python")), scope)
    return scope


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if blocks(p, "python") and p not in LESSONS + GUIDES],
    ids=lambda p: p.name,
)
def test_python_examples(page):
    assert run(page)["bz"] is bz


def test_both_lessons(monkeypatch, capsys):
    # The two share their long experiment, so it runs once.
    simulate = bz.simulate
    remembered = functools.cache(
        lambda policies, *rest, **named: simulate("A", policies, *rest, **named)
    )
    monkeypatch.setitem(vars(bz), "simulate", lambda a, p, *r, **n: remembered(tuple(p), *r, **n))
    for lesson in LESSONS:
        assert run(lesson)["a"].means.tolist() == [0.3, 0.5, 0.7]
        printed = [line.split() for line in capsys.readouterr().out.splitlines()[-4:-1]]
        for _, regret, slope in printed:
            row = f"| {regret} | {float(slope):.1f} ("
            assert row in lesson.read_text("utf-8").replace(",", ".")


def test_the_ab_test_guide():
    scope = run(GUIDES[0])
    with scope["store"]:
        assert scope["checkout"]("ana") == scope["checkout"]("ana")
        assert [scope["purchase"](user)["recorded"] for user in ("ana", "bo")] == [
            "accepted",
            "unknown",
        ]


def test_the_routing_guide(data):
    shutil.copy(data / "routellm_outcomes.csv", ".")
    scope = run(GUIDES[1])
    assert scope["earned"] / 15_361 > max(scope["always"].values())


def test_readme_commands(cli):
    lines = "".join(blocks(PAGES[0], "sh")).replace("\\\n", "").splitlines()
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("brazo ")]
    assert commands
    for command in commands:
        assert cli(*command)[0] == 0, command


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
