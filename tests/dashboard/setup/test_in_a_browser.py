"""What only a browser shows: the scripts of these pages, under the real Content-Security-Policy."""

import json
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from dashboard.links import make_link
from history.models import Repository
from tests.builders import junit
from tests.fake_github.fixtures import work

pytestmark = pytest.mark.browser


@pytest.fixture
def first_run(browser, live_server, settings):
    """A page at the first run, signed in by link. Any error in its console fails the test."""
    settings.SITE_URL = live_server.url
    errors = []
    with browser.new_page() as page:
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(make_link(next_path="/start"))
        page.get_by_role("button", name="Sign in").click()
        yield page
    assert errors == []


def test_one_click_makes_an_app_and_the_picker_adds_what_its_filter_shows(github, settings, first_run):
    page, addresses = first_run, {}
    for name in ("acme/shop", "acme/shelf", "acme/blog"):
        github.add_repository(name)

    def send_back(route, address):
        route.fulfill(content_type="text/html", body=f'<meta http-equiv="refresh" content="0;url={address}">')

    def confirm(route):
        """Stands in for GitHub's page, which is no part of its API."""
        (manifest,) = parse_qs(route.request.post_data)["manifest"]
        addresses.update(json.loads(manifest))
        (state,) = parse_qs(urlsplit(route.request.url).query)["state"]
        back = urlencode({"code": github.create_app(manifest), "state": state})
        github.app.repositories += github.repositories
        installing = page.request.get(f"{addresses['redirect_url']}?{back}", max_redirects=0)
        assert installing.headers["location"].endswith("/installations/new")
        send_back(route, addresses["setup_url"])

    settings.GITHUB_TOKEN = ""
    page.route(f"{github.url}/**", confirm)
    page.reload()
    page.get_by_role("button", name="Create the App").click()
    page.get_by_label("Filter the repositories").fill("/SH")
    page.get_by_role("button", name="Tick all shown").click()
    page.get_by_role("button", name="Add and read history").click()
    expect(page.get_by_role("progressbar")).to_have_count(2, timeout=30_000)
    assert sorted(Repository.objects.values_list("full_name", flat=True)) == ["acme/shelf", "acme/shop"]


def test_a_dropped_file_is_read_and_the_page_notices_by_itself(first_run):
    page = first_run
    dragged = page.evaluate_handle(
        "xml => { const it = new DataTransfer(); it.items.add(new File([xml], 'r.xml')); return it; }",
        junit({"test_pay": None}).decode(),
    )
    page.dispatch_event(".dropzone", "drop", {"dataTransfer": dragged})
    page.get_by_label("Repository").fill("acme/shop")
    page.get_by_role("button", name="Read the files").click()
    expect(page.get_by_text("Reading", exact=True)).to_be_visible(timeout=30_000)
    work()
    expect(page.get_by_text("Up to date")).to_be_visible(timeout=30_000)
