"""The web page of the guide, as a returning visitor sees it."""

import re
from functools import partial
from http.server import SimpleHTTPRequestHandler

import httpx
import pytest
from conftest import ROOT
from pages import node_modules
from proxy import listening
from serving import CLIENT, served

import brazo as bz

GUIDE = (ROOT / "docs/how-to/run-in-a-browser.md").read_text("utf-8")
CHANGES = {
    "pause": lambda experiment: experiment.pause("new", everyone=True),
    "retirement": lambda experiment: experiment.retire_arm("old"),
    "conclusion": lambda experiment: experiment.conclude("new"),
}


class Site(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "node_modules").symlink_to(node_modules())
    with (
        listening(partial(Site, directory=folder)) as site,
        served("--db", folder / "a.db", "--allow-origin", site.url) as (_, site.service, _),
        bz.connect(site.service, "admin-token", timeout=20) as site.admin,
    ):
        html = re.search(r"```html\n(.*?)```", GUIDE, re.DOTALL)[1]
        html = html.replace("https://brazo.example", site.service)
        (folder / "index.html").write_text(html.replace("TOKEN", site.admin.token("button")))
        yield site


@pytest.fixture
def button(site):
    yield site.admin.create("button", ["old", "new"], split={"old": 1, "new": 1e-9})
    site.admin.delete("button")


@pytest.mark.parametrize("change", CHANGES)
def test_a_returning_visitor_sees_the_current_arm(browser, site, button, change):
    with browser.new_context() as visitor:
        left_open, later = visitor.new_page(), visitor.new_page()
        with left_open.expect_response("**/flags/button"):
            left_open.goto(site.url)
        assert left_open.inner_text("#buy") == "old"
        CHANGES[change](button)
        later.goto(site.url)
        later.wait_for_selector("#buy")
        assert later.inner_text("#buy") == "new"
        left_open.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        left_open.wait_for_selector("#buy:text-is('new')")
    assert button.status()["decisions"] == 1


@pytest.mark.parametrize("change", CHANGES)
def test_a_stale_arm_that_was_shown_is_answered_with_the_current_one(site, button, change):
    flags, body = f"{site.service}/ofrep/v1/evaluate/flags", {"context": {"targetingKey": "u"}}
    with httpx.Client(headers=CLIENT, trust_env=False) as client:
        assert client.post(flags, json=body).json()["flags"][0]["value"] == "old"
        CHANGES[change](button)
        reply = client.post(f"{flags}/button", json={**body, "shown": "old"})
    assert (reply.json().get("value"), button.status()["decisions"]) == ("new", 0)


def test_the_guides_token_cannot_send_an_amount(site, capsys):
    code = re.search(r"```py\n(.*?)```", GUIDE, re.DOTALL)[1]
    site.admin.create("button", ["Buy now", "Add to basket"], metrics={"sales": {"reward": "real"}})
    code = re.sub(r" *admin\.create.*\n", "", code).replace("https://brazo.example", site.service)
    exec(code, {"bz": bz, "admin_token": "admin-token"})
    with bz.connect(site.service, capsys.readouterr().out.strip(), timeout=20) as service:
        service["button"].decide("u")
        assert service["button"].reward(unit="u") == "accepted"
        for metric in (None, "sales"):
            with pytest.raises(bz.InputError, match=r"0 or 1|may not send"):
                service["button"].reward(unit="u", value=1e100, metric=metric)
    site.admin.delete("button")
