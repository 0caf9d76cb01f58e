"""The examples in the README, the manual and the docstrings run, and print what they show."""

import doctest
import functools
import inspect
import re

import pytest
from conftest import slow_except
from outputs import PAGES, ROOT, with_outputs

import brazo as bz

LESSONS = [ROOT / "docs/tutorials" / name for name in ("lesson.md", "leccion.md")]
PUBLIC = {
    name: found
    for module in (bz, bz.charts, bz.policies, bz.theory)
    for name in module.__all__
    if not inspect.ismodule(found := getattr(module, name))
}
PLAYS = re.compile(r"bz[.](simulate|compare|trace|plan|identify|play|sweep|check_policy|open)[(]")
LIGHT = [name for name, found in PUBLIC.items() if not PLAYS.search(found.__doc__)]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if p not in LESSONS], ids=lambda p: p.name)
def test_a_page_shows_what_its_examples_print(page):
    fresh = with_outputs(page, {"__name__": "example"})
    assert fresh == page.read_text("utf-8"), "`make outputs` writes the new outputs into the page."


@pytest.mark.parametrize("name", slow_except(PUBLIC, *LIGHT))
def test_a_public_name_has_an_example_and_a_place_in_the_reference(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"bz": bz}, name, None, 0)
    assert example.examples
    assert not doctest.DocTestRunner().run(example).failed
    assert name not in bz.__all__ or f"brazo.{name}" in (ROOT / "docs/reference/api.md").read_text()


@pytest.mark.slow
def test_both_lessons(monkeypatch, capsys):
    # The two share their long experiment, so it runs once.
    simulate = bz.simulate
    remembered = functools.cache(
        lambda policies, *rest, **named: simulate("A", policies, *rest, **named)
    )
    monkeypatch.setitem(vars(bz), "simulate", lambda a, p, *r, **n: remembered(tuple(p), *r, **n))
    for lesson in LESSONS:
        text = lesson.read_text("utf-8")
        exec("\n".join(re.findall("```python\n(.*?)```", text, re.DOTALL)), {})
        printed = [line.split() for line in capsys.readouterr().out.splitlines()[-4:-1]]
        for _, regret, slope in printed:
            assert f"| {regret} | {float(slope):.1f} (" in text.replace(",", ".")


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
