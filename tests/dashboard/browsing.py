"""Fills in and sends a page's forms as a browser would, with their hidden fields and CSRF token."""

from dataclasses import dataclass
from html.parser import HTMLParser

from django.test import Client


@dataclass
class Form:
    client: Client
    page_url: str
    action: str
    values: dict

    def send(self, **changes):
        """A change to None unticks a box."""
        values = {name: value for name, value in (self.values | changes).items() if value is not None}
        headers = {"Origin": "http://testserver", "Referer": f"http://testserver{self.page_url}"}
        return self.client.post(self.action, values, headers=headers)


def browser_of(user=None):
    client = Client(enforce_csrf_checks=True)
    if user:
        client.force_login(user)
    return client


def open_form(client, url, action=None):
    """Load a page, and return its form that posts to `action`: by default, to the page itself."""
    return form_in(client.get(url), action or url)


def form_in(response, action):
    page_url = response.wsgi_request.get_full_path()
    reader = _FormReader(page_url)
    reader.feed(response.text)
    return Form(response.client, page_url, action, reader.forms[action])


class _FormReader(HTMLParser):
    def __init__(self, page_url):
        super().__init__()
        self.page_url = page_url
        self.forms = {}
        self.values = {}
        self.open_field = None

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "form":
            self.values = self.forms[attributes.get("action", self.page_url)] = {}
        elif tag in ("select", "textarea"):
            self.open_field = (tag, attributes["name"])
        elif tag == "option" and "selected" in attributes:
            self._add(self.open_field[1], attributes["value"])
        elif attributes.get("type") == "checkbox":
            if "checked" in attributes:
                self._add(attributes["name"], attributes.get("value", "on"))
        elif tag in ("input", "button") and "name" in attributes:
            self._add(attributes["name"], attributes.get("value", ""))

    def handle_data(self, text):
        if self.open_field and self.open_field[0] == "textarea":
            self._add(self.open_field[1], text.removeprefix("\n").replace("\n", "\r\n"))

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open_field = None

    def _add(self, name, value):
        self.values.setdefault(name, []).append(value)
