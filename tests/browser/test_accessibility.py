from datetime import timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.utils import timezone
from playwright.sync_api import expect

from history import triage
from tests.dashboard.pages.every_page import paths

pytestmark = pytest.mark.browser

SETUP = (
    "/start",
    "/people",
    "/people/sign-in",
    "/account",
    "/account/tokens",
    "/r/acme/shop/status",
    "/r/acme/shop/settings",
    "/r/acme/shop/settings/channels",
)
ONLY_CONTRAST = {"runOnly": ["color-contrast", "link-in-text-block"], "resultTypes": ["violations"]}


def faults(page, options=None):
    violations = Axe().run(page, options=options or {"resultTypes": ["violations"]}).response["violations"]
    return [
        f"{each['id']}: {node['html'][:160]}"
        for each in violations
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"]
    ]


def test_every_page_passes_axe_in_light_and_dark_and_fits_a_phone(page, signed_in, fill_shop):
    history, _ = fill_shop()
    until = timezone.now() + timedelta(days=9)
    triage.quarantine(history.test(), owner="@payments", reason="Slow. " * 99, expires_at=until, by="admin")
    found = {}
    for path in (*paths(history.repository), *SETUP):
        page.set_viewport_size({"width": 1280, "height": 800})
        page.emulate_media(color_scheme="light")
        page.goto(path)
        expect(page.locator(".loading:visible")).to_have_count(0, timeout=60_000)
        found[path] = faults(page)
        page.set_viewport_size({"width": 360, "height": 740})
        page.emulate_media(color_scheme="dark")
        found[path] += faults(page, ONLY_CONTRAST)
        if page.evaluate("document.documentElement.scrollWidth") > 360:
            found[path].append("wider than the screen")
    assert not "\n".join(f"{path}: {fault}" for path, faults in found.items() for fault in faults)
