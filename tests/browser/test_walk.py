import re

import pytest
from playwright.sync_api import expect

from dashboard.links import make_link
from history.models import Fingerprint
from tests.builders import TIMEOUT, History, junit
from tests.fake_github.fixtures import work

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)


def test_from_the_first_run_to_a_look_up(page, fill_shop):
    def go(name, role="link"):
        page.get_by_role(role, name=name).first.click()

    page.goto(make_link())
    go("Sign in", "button")
    go("Not now")
    expect(page.locator("h1")).to_have_text("Welcome to Flakeboard")
    report = {"name": "junit.xml", "mimeType": "text/xml", "buffer": junit({"test_pay": None})}
    page.locator("[name=reports]").set_input_files(report)
    page.locator("[name=repository]").fill("acme/shop")
    go("Read the files", "button")
    expect(page.get_by_text("Received 1 file")).to_be_visible()
    work()
    _, red = fill_shop()

    go("Open acme/shop")
    expect(page.locator(".stat").first).to_contain_text("3 of 11 runs")
    expect(page.locator(".chart .bars .point").first).to_be_attached()

    go("test_pay")
    expect(page.get_by_text("clean runs needed")).to_be_visible()
    expect(page.locator("#duration .scatterlayer .point").first).to_be_attached()

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    go("Copy brief")
    expect(page.get_by_role("link", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").startswith("# Flaky test: ")

    go("TimeoutError: no reply")
    expect(page.locator(".trace .own")).to_contain_text("shop/gateway.py:41")
    other = Fingerprint.objects.get(exception="ValueError").cluster_id
    page.get_by_text("Merge another cluster in").click()
    page.get_by_label("The other cluster").fill(str(other))
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text(f"Merged cluster {other}")

    # The timeline's last bar leads to its runs.
    bar = page.locator(".chart .barlayer .point path").last
    bar.scroll_into_view_if_needed()
    bar.hover(force=True)  # a transparent layer of plotly's lies on top
    expect(page.locator(".hovertext")).to_contain_text("Other failures: 1 failure")
    bar.click(force=True)
    expect(page).to_have_url(re.compile(r"/runs\?cluster=\d+&since="))

    go("Change 7")
    expect(page).to_have_url(re.compile(f"/runs/{red.run.key}"))
    expect(page.locator(".answer h2")).to_have_text("This may be yours: 2 new failures")
    expect(page.locator(".log .error")).to_contain_text("KeyError")
    page.locator(".log").scroll_into_view_if_needed()
    expect(page.locator(".log .error")).to_be_in_viewport()
    known = page.locator(".finding", has_text="Known flake")
    known.get_by_text("Trace and log", exact=True).click()
    expect(known.locator(".trace")).to_contain_text("TimeoutError")

    go("Look up")
    page.get_by_role("textbox").fill(TIMEOUT)
    go("Look up", "button")
    expect(page.locator(".answer h2")).to_have_text("Seen before")


def test_filters_work_by_mouse_and_by_keyboard_and_a_lost_piece_says_so(page, signed_in, fill_shop):
    history, _ = fill_shop()
    page.goto("/r/acme/shop/tests?state=flaky")
    page.get_by_role("combobox", name="Period").select_option("all")
    expect(page).to_have_url(re.compile("state=flaky&days=all"))

    page.get_by_role("combobox", name="Period").press("ArrowUp")
    page.get_by_role("button", name="Apply").press("Enter")
    expect(page).to_have_url(re.compile("state=flaky&days=365"))

    page.go_back()
    expect(page.get_by_role("combobox", name="Period")).to_have_value("all")

    page.get_by_text("Dates…").click()
    page.get_by_label("From", exact=True).fill("2020-01-01")
    page.get_by_label("To", exact=True).fill("2020-01-31")
    page.get_by_role("button", name="Show these dates").click()
    expect(page).to_have_url(re.compile("state=flaky&since=2020-01-01&until=2020-01-31"))
    expect(page.locator("[name=days] :checked")).to_have_text("1 Jan to 31 Jan 2020")

    page.route("**/insights*", lambda route: route.fulfill(status=500))
    page.goto(f"/r/acme/shop/tests/{history.test().pk}")
    expect(page.get_by_text("This part couldn't be loaded")).to_have_count(2)
    page.problems[:] = [problem for problem in page.problems if "500" not in problem]


def test_saving_one_form_asks_before_it_drops_the_edits_of_another(page, signed_in, transactional_db):
    History()
    questions = []

    def decline(dialog):
        questions.append(dialog.message)
        dialog.dismiss()

    page.on("dialog", decline)
    page.goto("/r/acme/shop/settings")
    page.locator("[name=issues_per_day]").fill("7")
    page.get_by_role("button", name="Save", exact=True).click()
    assert questions == ["Your changes under “Issues” aren't saved, and will be lost. Go on?"]

    page.get_by_role("button", name="Save the settings for issues").click()
    expect(page.locator("[name=issues_per_day]")).to_have_attribute("value", "7")
    assert len(questions) == 1
