"""Opens a report in a real browser, at desktop and phone width."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

STRAY_LABELS = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
  const frame = svg.getBoundingClientRect();
  const boxes = [...svg.querySelectorAll("text")]
    .map(t => [t.textContent, t.getBoundingClientRect()]);
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
  return boxes.filter(([_, a], i) => a.left < frame.left - 2 || a.right > frame.right + 2
    || a.top < frame.top - 3 || a.bottom > frame.bottom + 3
    || boxes.slice(0, i).some(([_, b]) => overlap(a, b))).map(([text]) => text);
})"""


def node_modules():
    if not (folder := Path(__file__).parent / "node_modules").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test` found no npm")
    return folder


def serious_barriers(page):
    """What axe-core finds that would seriously hinder someone with a disability."""
    page.evaluate((node_modules() / "axe-core/axe.min.js").read_text("utf-8"))
    return [
        (found["id"], found["nodes"][0]["html"])
        for found in page.evaluate("axe.run({preload: false})")["violations"]
        if found["impact"] in ("serious", "critical")
    ]


def check_page(browser, path, audit=False):
    assert path.stat().st_size < 3_000_000
    page, errors, requests = browser.new_page(), [], []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    for width in (360, 720, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(STRAY_LABELS) == []
    assert (errors, requests) == ([], [path.as_uri()])
    assert page.locator("script").count() == 0
    assert not audit or serious_barriers(page) == []
    found = SimpleNamespace(
        answer=page.inner_text(".answer"),
        text=page.inner_text("body"),
        labels=page.locator("svg text").all_text_contents(),
    )
    page.close()
    return found
