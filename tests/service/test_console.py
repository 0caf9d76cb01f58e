"""The console in a real browser, against a real server."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import quote

import pytest
from conftest import ROOT
from pages import STRAY_LABELS, node_modules, serious_barriers
from playwright.sync_api import expect
from proxy import listening, proxy_to
from serving import TOKENS, served
from visitors import DAY, Shop

import brazo as bz

MARKUP = "<img src=x onerror=alert(1)>"
LONG = "promoción de otoño " + "x" * 181
expect.set_options(timeout=30_000)


def stock(place):
    shop = Shop(place)
    shop.now = time.time() - 3 * DAY
    with shop.store:
        colours = shop.create(["red", "blue"], "colours", control="red")
        shop.traffic(colours, {"red": 0.1, "blue": 0.2}, 20, 200)
        rates = {f"arm {k}": 0.1 for k in range(29)}
        many = shop.create(rates, "many", control="arm 7")
        shop.traffic(many, rates, 6, 2000)
        many.add_arm("late")
        shop.traffic(many, {**rates, "late": 0.9}, 1, 2000)
        many.settle()
        shop.create([LONG[:150], MARKUP], LONG, minimize=True)


@contextmanager
def console(browser, url, view="", token="admin-token", width=1200):
    with browser.new_context(viewport={"width": width, "height": 800}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog.message))
        page.on("request", lambda request: request.url.startswith(url) or errors.append(request))
        page.goto(f"{url}/#/{view}")
        sign_in(page, token)
        yield page
        assert errors == []


def sign_in(page, token):
    page.fill("#sign-in input", token)
    page.click("#sign-in button")


def act(page, step, **fields):
    page.click(f"#open-{step}")
    for key, value in fields.items():
        field = page.locator(f"#{step} [data-key={key}]")
        is_list = field.evaluate("field => field.tagName") == "SELECT"
        field.select_option(value) if is_list else field.fill(value)
    page.click(f"#{step} button.main")
    expect(page.locator("dialog[open]")).to_have_count(0)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    stock(path := tmp_path_factory.mktemp("console") / "shop.db")
    with served("--db", path, tokens={**TOKENS, "BRAZO_READ_TOKEN": "read"}) as found:
        yield found[1]


def test_every_operation_and_a_restart(browser, place):
    stock(place)
    with (
        served("--db", place) as (process, url, _),
        proxy_to(url) as proxy,
        console(browser, proxy.url, "new") as page,
    ):
        page.fill("[data-key=name]", "otoño 50%?")
        page.fill("[data-key=arms]", f"red\n\n{MARKUP}\n")
        page.click("text=Rollout and traffic")
        page.fill("[data-key=split]", "90/10/5")
        page.click("button.main:visible")
        expect(page.locator("#new [role=alert]")).to_contain_text("a share for each arm")
        page.fill("[data-key=split]", "90/10")
        page.click("button.main:visible")
        expect(page.locator("h1:visible")).to_have_text("otoño 50%?")
        expect(page.locator("#figures")).to_contain_text(MARKUP)
        commands = "\n".join(page.locator("#commands pre").all_inner_texts())
        assert '"accepted"' in subprocess.check_output(commands, shell=True, text=True)
        expect(page.locator(".answer")).to_contain_text("window of 1 hour")

        act(page, "add", arm="green")
        act(page, "retire", arm="red")
        act(page, "split", green="3", **{json.dumps(MARKUP): "1"})
        expect(page.locator("#figures tr", has_text="green")).to_contain_text("75%")
        act(page, "exposure", exposure="20")
        act(page, "window", window="2d")
        act(page, "pause", arm="green", everyone="true")
        expect(page.locator(".answer")).to_contain_text('paused, and serves "green" to everyone')
        act(page, "conclude", winner="green")
        act(page, "archive")
        expect(page.locator("#top")).to_contain_text("Concluded, and archived")
        with page.expect_download() as download:
            page.click("#export")
        assert Path(download.value.path()).read_text().startswith("time,unit,arm,reward")

        process.kill()
        expect(page.locator("#trouble")).to_contain_text("These figures are from")
        expect(page.locator("#view")).to_have_class("stale")
        with served("--db", place) as (_, proxy.target, _):
            expect(page.locator("#trouble")).to_be_hidden()
            act(page, "resume")
            expect(page.locator("#history tbody tr")).to_have_count(10)
            page.click("#open-delete")
            page.fill("#delete input", "delete")
            page.click("#delete button.main")
            expect(page.locator("#list tbody th")).to_have_text([LONG, "many", "colours"])
            act(page, "forget", units="user-17")
            expect(page.locator("#done")).to_have_text("Decisions erased: 0.")


def test_on_a_slow_link_figures_and_actions_belong_to_the_name_shown(browser, place):
    stock(place)
    with (
        served("--db", place) as (_, url, _),
        proxy_to(url) as proxy,
        console(browser, proxy.url, "experiments/many") as page,
    ):
        expect(page.locator("h1:visible")).to_have_text("many")
        proxy.delay = 1.5
        page.evaluate("location.hash = '#/overview'")
        page.wait_for_timeout(200)
        assert page.inner_text("#view") == ""
        proxy.delay = 0
        page.evaluate("location.hash = '#/experiments/colours'")
        page.wait_for_timeout(1600)
        page.reload()
        page.click("#open-conclude")
        expect(page.locator("#conclude h2")).to_have_text('Conclude "colours"?')
        expect(page.locator("#conclude select")).to_have_value("blue")
        proxy.broken = True
        page.click("#conclude button.main")
        expect(page.locator("#conclude [role=alert]")).to_contain_text("cannot be reached")
        assert "Bad gateway" not in page.inner_text("body")
        proxy.broken = False
        page.click("#conclude button.main")
        expect(page.locator(".answer")).to_contain_text('concluded, and serves "blue"')
    with bz.open(place) as store:
        assert [store[name].status()["state"] for name in ("colours", "many")] == [
            "concluded",
            "running",
        ]


def test_a_connection_that_hangs_is_given_up(browser, url):
    with proxy_to(url) as proxy, console(browser, proxy.url, "experiments/colours") as page:
        expect(page.locator(".answer")).to_contain_text('"blue" won')
        page.evaluate("const t = AbortSignal.timeout; AbortSignal.timeout = () => t(500); 0")
        proxy.delay = 2
        expect(page.locator("#trouble")).to_contain_text("is not answering")
        proxy.delay = 0
        expect(page.locator("#trouble")).to_be_hidden()


def test_signing_in_and_out(browser, url):
    with console(browser, url, "experiments/colours", token="wrong") as page:
        expect(page.locator("#trouble")).to_have_text("That token is not right.")
        sign_in(page, "contraseña 鍵")
        expect(page.locator("#trouble")).to_contain_text("only ASCII")
        sign_in(page, "client-token")
        expect(page.locator("#trouble")).to_contain_text("needs the admin token")
        sign_in(page, "read")
        expect(page.locator(".answer")).to_contain_text('"blue" won')
        assert page.locator("#view button").count() == 0
        assert "$BRAZO_CLIENT_TOKEN" in page.text_content("#commands")
        page.click("#sign-out")
        assert (page.inner_text("#view"), page.evaluate("sessionStorage.length")) == ("", 0)


def test_the_leader_and_the_control_are_always_charted(browser, url):
    with console(browser, url, "experiments/many") as page:
        expect(page.locator("#charts svg")).to_have_count(2)
        for chart in page.locator("#charts figure").all():
            assert {"late", "arm 7"} <= set(chart.locator("text").all_text_contents())
            assert re.search(r"2[45] other arms", chart.text_content())


@pytest.mark.parametrize(
    "view",
    ["overview", "new", "experiments/many", f"experiments/{quote(LONG)}"],
    ids=lambda v: v[:16],
)
def test_each_view_fits_a_phone_and_is_accessible(browser, url, view):
    with console(browser, url, view, width=360) as page:
        expect(page.locator("#view h1")).to_be_visible()
        for width in (360, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert (page.evaluate(STRAY_LABELS), serious_barriers(page)) == ([], [])
        if view.startswith("experiments"):
            page.click("#open-pause")
            assert serious_barriers(page) == []


def test_the_demo_refreshes_around_a_selection(browser):
    with served("--demo", tokens={}) as (_, _, line), browser.new_page() as page:
        page.goto(line.split()[1])
        page.click("text=demo-context")
        assert "token" not in page.url
        expect(page.locator("#figures tr", has_text="device: laptop")).to_contain_text("green")
        page.locator("#figures tbody").first.select_text()
        selected, answer = page.evaluate("String(getSelection())"), page.inner_text(".answer")
        expect(page.locator(".answer")).not_to_have_text(answer)
        assert page.evaluate("String(getSelection())") == selected != ""


def test_the_guides_page_completes_an_experiment_from_another_origin(browser, tmp_path):
    """Each visitor gets every flag, reads one of them, and buys if that is the basket."""
    guide = (ROOT / "docs/how-to/run-in-a-browser.md").read_text("utf-8")
    html = re.search(r"```html\n(.*?)```", guide, re.DOTALL)[1]
    (tmp_path / "node_modules").symlink_to(node_modules())

    class Site(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path)

        def log_message(self, *_):
            pass

    with (
        listening(Site) as site,
        served("--db", tmp_path / "a.db", "--allow-origin", site.url) as (_, url, _),
        bz.connect(url, "admin-token", timeout=20) as admin,
        browser.new_page() as page,
    ):
        button = admin.create("button", ["Buy now", "Add to basket"], window="4s")
        unseen = admin.create("unseen", ["a", "b"])
        html = html.replace("https://brazo.example", url)
        (tmp_path / "index.html").write_text(html.replace("TOKEN", admin.token("button", "unseen")))
        visits, status = 0, button.status()
        page.goto(f"{site.url}/node_modules/")
        while not status["verdict"]:
            with page.expect_response("**/flags/button"):
                page.evaluate("localStorage.clear()")
                page.goto(site.url)
            if page.inner_text("#buy") == "Add to basket":
                with page.expect_response("**/rewards") as reward:
                    page.click("#buy")
                assert reward.value.json() == {"status": "accepted"}
            visits, status = visits + 1, button.status()
            assert visits < 400
        assert (status["verdict"]["winner"], status["decisions"]) == ("Add to basket", visits)
        assert unseen.status()["decisions"] == 0
