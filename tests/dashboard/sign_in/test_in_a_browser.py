"""The whole way to each provider and back, under the real Content-Security-Policy."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.sign_in.steps import add_repository

pytestmark = pytest.mark.browser


def test_signing_in_with_github_and_with_oidc(browser, live_server, github_on, oidc_on):
    github_on.app.callback_urls.append(f"{live_server.url}/sign-in/with/github/callback")
    add_repository(github_on, "acme/payroll")
    shop = add_repository(github_on, "acme/shop")
    github_on.people.in_browser = github_on.people.add("grace", access={shop.id: "read"})
    errors = []
    with browser.new_page(base_url=live_server.url) as page:
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto("/r/acme/shop/quarantine")
        page.get_by_role("button", name="Sign in with GitHub").click()
        page.get_by_role("link", name="Authorize").click()
        page.wait_for_url("/r/acme/shop/quarantine")
        page.goto("/")
        expect(page.get_by_role("link", name="acme/shop")).to_be_visible()
        assert "payroll" not in page.content()

        page.get_by_text("grace").click()
        page.get_by_role("button", name="Sign out").click()
        page.get_by_role("button", name="Sign in with Okta").click()
        page.get_by_role("link", name="Authorize").click()
        expect(page.get_by_role("link", name="acme/payroll")).to_be_visible(timeout=30_000)
    assert errors == []
