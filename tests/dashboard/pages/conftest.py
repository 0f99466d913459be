import pytest

from tests.dashboard.pages.reading import SHOP, Page


@pytest.fixture
def see(history, member_client):
    """Opens a page of the shop, once all is summarised. A path may be whole, or start after the shop's."""

    def see(path="", **query):
        history.summarise()
        return Page(member_client.get(path if path.startswith("/r/") else SHOP + path, query, follow=True))

    return see


@pytest.fixture
def send(history, member_client):
    """Posts a form, and returns the page that it ends on."""

    def send(path, status=200, **fields):
        history.summarise()
        path = path if path.startswith("/r/") else SHOP + path
        return Page(member_client.post(path, fields, follow=True), status)

    return send


@pytest.fixture
def flaky(history):
    """test_pay, which timed out in 2 of 8 runs on main and passed when re-run."""
    history.flake(times=2, clean=3)
    return history.test("test_pay")


@pytest.fixture
def on_github(history):
    history.repository.web_url = "https://github.example.com/acme/shop"
    history.repository.save()
    return history.repository.web_url
