"""Keeps what was entered in a form that was refused only because its session had ended."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Self
from urllib.parse import urlsplit

from django.http import HttpRequest
from django.utils.http import url_has_allowed_host_and_scheme

from dashboard.stale_forms import VERSION_FIELD
from github_api import vault

SESSION_KEY = "unsent_form"
MOST_CHARACTERS = 30_000  # anyone can have this much stored; the longest note fits
_SECRET_FIELD = re.compile(r"password|secret|token|address")  # a channel's address is its password


@dataclass(frozen=True)
class UnsentForm:
    action: str
    page_url: str
    values: list[tuple[str, str]]
    is_complete: bool  # False if it had secrets or files, which we don't keep

    @classmethod
    def of(cls, request: HttpRequest) -> Self | None:
        """Return the form that a browser posted, or None if nothing that we may keep was entered."""
        if "csrfmiddlewaretoken" not in request.POST:
            return None
        values = []
        is_complete = not request.FILES
        for name, texts in request.POST.lists():
            if name == "csrfmiddlewaretoken":
                continue
            for text in texts:
                if text and _SECRET_FIELD.search(name):
                    is_complete = False
                else:
                    values.append((name, text))
        form = cls(request.get_full_path(), previous_page(request), values, is_complete)
        if not form.entries():
            return None
        return form

    def entries(self) -> list[tuple[str, str]]:
        """Return a label and the text of each field that was filled in."""
        entries = []
        for name, text in self.values:
            if text and name != VERSION_FIELD:
                entries.append((re.sub(r"[_-]", " ", name).capitalize(), text))
        return entries


def keep(request: HttpRequest) -> bool:
    """Put the posted form in the session, which signing in carries over. Return False if it isn't kept."""
    form = UnsentForm.of(request)
    if form is None:
        return False
    text = json.dumps(asdict(form), ensure_ascii=False)
    if len(text) > MOST_CHARACTERS:
        return False
    request.session[SESSION_KEY] = vault.seal(text)  # a pasted trace may hold secrets
    return True


def kept(request: HttpRequest) -> UnsentForm | None:
    if SESSION_KEY not in request.session:
        return None
    return UnsentForm(**json.loads(vault.unseal(request.session[SESSION_KEY])))


def forget_if_resent(request: HttpRequest) -> None:
    """Drop the kept form if this request posts it again, so that Back doesn't offer it once more."""
    form = kept(request)
    if form and form.action == request.get_full_path():
        del request.session[SESSION_KEY]


def previous_page(request: HttpRequest) -> str:
    """Return the path of our page from which the request came, or "/" if we can't tell."""
    referrer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referrer, request.get_host()):
        return "/"
    path = urlsplit(referrer)._replace(scheme="", netloc="").geturl()
    if not url_has_allowed_host_and_scheme(path, None):  # such as //example.com
        return "/"
    return path
