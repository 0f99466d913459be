import shutil

import pytest
from django.test import Client
from playwright.sync_api import sync_playwright

from dashboard.models import User
from tests.builders import KEY_ERROR, TIMEOUT, History, quiet_pytest_log, trace

# Left to itself, Chromium calls home as it starts.
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]
LONG_NAME = f"test_{'very_long_' * 60}name"


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("There is no chromium on PATH.")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django takes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser, live_server, settings):
    """Any console error, and any request that would leave the site, fails the test."""
    settings.SITE_URL = live_server.url
    problems = []

    def refuse(route):
        problems.append(f"Asked for {route.request.url}")
        route.abort()

    context = browser.new_context(base_url=live_server.url, viewport={"width": 1280, "height": 800})
    context.set_default_timeout(60_000)
    context.route(lambda url: not url.startswith((f"{live_server.url}/", "data:", "blob:")), refuse)
    page = context.new_page()
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.problems = problems
    yield page
    context.close()
    assert problems == []


@pytest.fixture
def signed_in(page, live_server, settings):
    client = Client()
    client.force_login(User.objects.create(username="admin", is_admin=True))
    name = settings.SESSION_COOKIE_NAME
    page.context.add_cookies([{"name": name, "value": client.cookies[name].value, "url": live_server.url}])


@pytest.fixture
def fill_shop(transactional_db):
    """A flake, a pull request that it hit beside real bugs, and a name and a message far too long."""

    def fill():
        history = History(tests=("test_pay", "test_cart", LONG_NAME), days_ago=5)
        history.flake(times=2, clean=3)
        history.main(jobs={"logged": quiet_pytest_log()})
        jobs = {
            "test": {"test_pay": TIMEOUT, LONG_NAME: trace(f"ValueError: {'x' * 5000}", "parse", "y" * 900)},
            "logged": quiet_pytest_log({"test_cart": "\n".join([*["retrying"] * 30, KEY_ERROR])}),
        }
        red = history.pull(7, jobs=jobs)
        history.summarise()
        return history, red

    return fill
