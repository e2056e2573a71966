"""The pages in real Chromium, against the real daemon."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.e2e.test_agent_habits import DONE, bash, script
from tests.support import asking, browser
from tests.support.git import git, repository
from tests.support.project import PATIENCE_SECONDS
from tests.support.web import Web

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
MARKUP = "<img src=x onerror=alert(1)></textarea><script>alert(2)</script>`<b>`{{7*7}}"
expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture
def page(isolated):
    with browser.chromium_page() as (page, requested):
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in requested)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab_to(page, target):
    for _ in range(40):
        if target.evaluate("it => it === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard does not reach {target}")


@pytest.mark.slow
@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_from_an_alert_to_landed_work_through_a_restart(claude, page, size):
    repository(claude.root)
    claude.configure()
    web, alerts = Web(claude), claude.scratch / "alerts"

    def write():
        return bash(f"echo {'two' if 'Make it two. Thanks.' in claude.api.serving.raw else 'one'} > made.txt")

    script(claude, write=[write, DONE])
    asking.start(
        claude,
        fleet={"workspace": "worktree"},
        dispatch={"checks": ["made"]},
        checks={"made": {"command": "cat made.txt"}},
        web={"url": web.address},
        alerts={"command": f"cat >> {alerts}", "events": ["waiting"]},
    )
    page.set_viewport_size(size)
    page.goto(web.link)
    claude.drop("job", "do:write")

    page.goto(json.loads(claude.until(lambda: alerts.exists() and alerts.read_text()))["link"])
    expect(page.locator(".ask")).to_contain_text("echo one > made.txt")
    expect(button(page, "Allow once")).to_be_in_viewport()
    button(page, "Allow once").click()
    expect(page.locator("#settled")).to_contain_text("is answered")
    assert claude.receipt("ask_answered")["actor"] == {"kind": "person"}

    page.get_by_role("link", name="See job").click()
    expect(button(page, "Land")).to_be_visible()
    expect(page.locator(".diff .added")).to_have_text("+one")
    expect(page.locator("#checks")).to_contain_text("passed")
    expect(page.locator("#conversation")).to_contain_text("echo one")
    page.get_by_label("Request a change").press_sequentially("Make it two. ")
    claude.kill()
    expect(page.get_by_role("alert")).to_contain_text("vnxd is not running")
    expect(button(page, "Land")).to_be_disabled()
    claude.start()
    expect(page.get_by_role("alert")).to_have_count(0)
    page.keyboard.type("Thanks.")
    button(page, "Request a change").click()

    expect(page.locator(".ask")).to_contain_text("echo two > made.txt")
    button(page, "Allow once").click()
    expect(page.locator(".diff .added")).to_have_text("+two")
    button(page, "Land").click()
    expect(page.locator("#branch")).to_contain_text("It has landed on vnxd-landed/main")
    claude.receipt("landed_branch_moved")
    assert git(claude.root, "show", "vnxd-landed/main:made.txt") == "two"
    for path in ("/", "/work", "/work/job", "/add", "/fleet", "/report", "/rot?terminal=T1"):
        assert (page.goto(web.address + path).status, fits(page)) == (200, True), path
        assert "Left out" not in page.locator("main").inner_text()
    assert browser.errors(page) == []


@pytest.mark.slow
def test_a_keyboard_is_enough_and_nothing_that_is_typed_is_lost(simulated, page):
    simulated.start(1)
    web = Web(simulated)
    page.goto(web.link)
    expect(page.locator("#empty")).to_contain_text("No decision waits for you")
    tab_to(page, page.get_by_role("link", name="Add a dispatch"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Task")).to_be_focused()
    page.keyboard.type("Choose a database\nsim: steps=1 pace=0 question")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("status")).to_contain_text("is queued")

    page.goto(web.address)
    simulated.receipt("ask_opened")
    simulated.drop("later", "Later.", hold="true")
    words = page.locator(".ask", has_text="Held for you").get_by_role("textbox")
    tab_to(page, words)
    page.keyboard.type("Half a thou")
    page.keyboard.press("ArrowLeft")
    simulated.drop("last", "Last.", hold="true")
    expect(page.locator(".ask")).to_have_count(3)
    page.keyboard.type("-")
    expect(words.first).to_have_value("Half a tho-u")
    simulated.run("cancel", "later")
    expect(page.locator(".ask.gone").get_by_role("textbox")).to_have_value("Half a tho-u")
    expect(page.locator(".ask.gone").get_by_role("button").first).to_be_disabled()

    assert browser.errors(page) == []
    assert web.stop() == 0
    expect(page.get_by_role("alert")).to_contain_text("out of reach")
    Web(simulated, port=web.port)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(words.first).to_be_focused()
    tab_to(page, button(page, "Postgres"))
    page.keyboard.press("Enter")
    assert simulated.receipt("ask_answered")["choices"] == [2]
    expect(page).to_have_title(re.compile(r"^\(1\) Needs you"))


@pytest.mark.slow
def test_text_stays_text_on_every_page_and_many_tabs_stay_live(claude, page):
    repository(claude.root)
    command = f"echo '{MARKUP}' | tee '<i>{'long' * 50}.html' # \u202egnp.exe"
    script(claude, write=[bash(command), f"{MARKUP}\n\nResult: blocked"])
    asking.start(claude, fleet={"workspace": "worktree"})
    web = Web(claude)
    claude.drop("a&b#c%25", f"{MARKUP} do:write")
    page.set_viewport_size(PHONE)
    page.goto(web.link)
    expect(page.locator(".ask .code")).to_contain_text(command.replace("\u202e", "\\u202e"))
    assert fits(page)
    button(page, "Allow once").click()
    expect(page.locator(".ask .text")).to_contain_text(MARKUP)
    page.locator(".ask").get_by_role("link").click()
    expect(page.locator(".diff .added")).to_have_text(f"+{MARKUP}")
    for address in (page.url, *(web.address + path for path in ("/", "/work", "/fleet", "/report"))):
        page.goto(address)
        assert "<img src=x" in page.locator("main").inner_text(), address
        assert (page.locator("main img, main script, main i").count(), fits(page)) == (0, True), address
    page.goto(f"{web.address}/rot")
    button(page, "Load the demo").click()
    expect(page.locator("main")).to_contain_text("dead weight")
    assert browser.errors(page) == []

    with page.context.browser.new_context() as context:
        tabs = [context.new_page() for _ in range(8)]
        for tab in tabs:
            tab.goto(web.link)
        tabs.pop(0).close()
        claude.drop("later", "Later.", hold="true")
        for tab in tabs:
            expect(tab.locator(".ask")).to_have_count(2)


@pytest.mark.slow
def test_the_demo_has_something_to_decide_and_to_land_and_cleans_up(simulated, page):
    temporary = simulated.scratch / "tmp"
    temporary.mkdir()
    web = Web(simulated, "--web", command="demo", env={"VNXD_WEB__TOKEN": "x" * 20, "TMPDIR": str(temporary)})
    try:
        page.goto(web.link)
        expect(page.locator(".ask")).to_have_count(3)
        page.goto(f"{web.address}/work/refund")
        expect(page.locator("#review")).to_contain_text("approve")
        page.goto(f"{web.address}/work/docs")
        button(page, "Cancel this dispatch").click()
        expect(page.locator("#heading")).to_contain_text("cancelled")
        page.goto(f"{web.address}/fleet")
        button(page, "Pause the fleet").click()
        expect(button(page, "Resume the fleet")).to_be_visible()
        assert browser.errors(page) == []
    finally:
        assert web.stop() == 0
    assert not list(temporary.iterdir())


def test_a_link_that_has_run_out_leads_to_a_form_and_the_form_to_the_page_that_was_wanted(simulated, page):
    simulated.configure()
    web = Web(simulated)
    page.goto(f"{web.address}/sign-in?pass=1.ab")
    expect(page.get_by_role("alert")).to_contain_text("That link has run out")
    page.goto(f"{web.address}/work")
    page.get_by_label("Or give the token").fill(web.token)
    page.keyboard.press("Enter")
    expect(page.locator("#empty")).to_contain_text("There is no work yet")
    assert page.evaluate("document.cookie") == ""
    assert [each for each in browser.errors(page) if "401" not in each] == []
    button(page, "Sign out").click()
    expect(button(page, "Sign in")).to_be_visible()
    assert page.goto(f"{web.address}/work").status == 401
