"""GitHub's REST API, as one credential sees it. `client.client_for` picks the credential."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, BinaryIO, NamedTuple, Protocol, cast
from urllib.parse import urljoin, urlsplit

from django.conf import settings
from requests import Response

from analysis.limits import MB
from analysis.redaction import redact
from github_api import permissions, transport
from github_api.budget import Budget
from github_api.errors import BadCredential, GitHubError, MissingPermission, NotFound, Refused, Unavailable
from github_api.models import Connection

Json = dict[str, Any]

PAGE_SIZE = 100
SMALL_PAGE_SIZE = 25  # some listings answer 502 every time at the full size
RETRY_SECONDS: tuple[float, ...] = (0.2, 1)  # longer waits are the queue's
MOST_REDIRECTS = 3
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class Auth(Protocol):
    key: str  # names its rate limit
    rejection: str  # what to tell a person when GitHub doesn't accept it

    def bearer(self) -> str: ...

    def renew(self) -> bool:
        """After a 401. False if there is nothing else to try."""


class Page(NamedTuple):
    items: list[Json]
    has_next: bool
    etag: str = ""


class Client:
    """A path such as "pulls/7" is under the repository; one with a leading slash is under the API's root.

    Every method raises what `errors` lists. A POST is sent once: after `Unavailable`, look before you
    send it again.
    """

    def __init__(
        self,
        auth: Auth | None,
        prefix: str = "",
        connection: Connection | None = None,
        priority: int | None = None,
    ) -> None:
        self.auth, self.prefix, self.connection, self.priority = auth, prefix, connection, priority
        self.budget = Budget(auth.key if auth else "anonymous")
        self._has_small_pages = False

    def get(self, path: str, **query: Any) -> Any:
        return _json(self._call("GET", path, params=query))

    def post(self, path: str, body: Json | None = None) -> Any:
        return _json(self._call("POST", path, retry=False, json=body))

    def patch(self, path: str, body: Json) -> Any:
        return _json(self._call("PATCH", path, json=body))

    def pages(self, path: str, key: str = "", **query: Any) -> Iterator[Json]:
        """Every item of a listing, fetched as needed. `key` names the array of a wrapped one."""
        for number in count(1):
            page = self.page(path, key, number, **query)
            yield from page.items
            if not page.has_next:
                return

    def page(self, path: str, key: str, number: int, etag: str = "", **query: Any) -> Page:
        """If nothing has changed since `etag`, the page is empty and costs no quota."""
        if not self._has_small_pages:
            try:
                return self._page(
                    path, key, query | {"per_page": PAGE_SIZE, "page": number}, etag, retry=False
                )
            except Unavailable:
                self._has_small_pages = True
        parts, items = PAGE_SIZE // SMALL_PAGE_SIZE, []
        for part in range((number - 1) * parts + 1, number * parts + 1):
            page = self._page(path, key, query | {"per_page": SMALL_PAGE_SIZE, "page": part}, "", retry=True)
            items += page.items
            if not page.has_next:
                break
        return Page(items, page.has_next)

    @contextmanager
    def download(self, path: str, most_bytes: int, accept: str = "") -> Iterator[BinaryIO]:
        """A file, in a temporary copy. Raises `Unreadable` if it is larger than `most_bytes`."""
        with tempfile.SpooledTemporaryFile(8 * MB) as file:
            reply = self._call("GET", path, headers={"Accept": accept} if accept else {}, stream=True)
            with _from_storage(reply) as stored:
                transport.save(stored, file, most_bytes)
            file.seek(0)
            yield cast(BinaryIO, file)

    def _page(self, path: str, key: str, query: Json, etag: str, retry: bool) -> Page:
        reply = self._call("GET", path, retry, {"If-None-Match": etag} if etag else {}, params=query)
        if reply.status_code == 304:
            return Page([], False, etag)
        body = _json(reply)
        return Page(body[key] if key else body, "next" in reply.links, reply.headers.get("ETag", ""))

    def _call(
        self,
        method: str,
        path: str,
        retry: bool = True,
        headers: dict[str, str] | None = None,
        **options: Any,
    ) -> Response:
        under_root = path if path.startswith("/") else f"{self.prefix}/{path}".rstrip("/")
        if method != "GET" and not path.startswith("/"):
            self.budget.check(self.priority)
            self.budget.wait_to_write()
        waits = list(RETRY_SECONDS) if retry else []
        while True:
            try:
                reply = self._follow(method, settings.GITHUB_API_URL + under_root, headers or {}, options)
                self._raise_for(reply, permissions.needed(method, path))
                return reply
            except Unavailable:
                if not waits:
                    raise
                time.sleep(waits.pop(0))

    def _follow(self, method: str, url: str, headers: dict[str, str], options: Json) -> Response:
        """A renamed repository answers with its new address, and an expired token is renewed once."""
        may_renew = True
        for _ in range(MOST_REDIRECTS + 1):
            self.budget.check(self.priority)
            signed = {"Authorization": f"Bearer {self.auth.bearer()}"} if self.auth else {}
            reply = transport.send(method, url, _HEADERS | signed | headers, **options)
            self.budget.note(reply.headers)
            target = urljoin(url, reply.headers.get("Location", ""))
            if reply.status_code in (301, 307) and target.startswith(f"{settings.GITHUB_API_URL}/"):
                url, options = target, options | ({"params": None} if "?" in target else {})
            elif reply.status_code == 401 and may_renew and self.auth and self.auth.renew():
                may_renew = False
            else:
                break
            reply.close()
        return reply

    def _raise_for(self, reply: Response, permission: str) -> None:
        status = reply.status_code
        said = _message(reply) if status >= 400 else ""
        is_forbidden = status == 403 and "not accessible by" in said
        if self.connection and (status < 400 or is_forbidden):
            permissions.note(self.connection, permission, is_missing=is_forbidden)
        if status < 400:
            return
        if is_forbidden:
            raise MissingPermission(permission)
        if status == 429 or (status == 403 and _is_rate_limit(reply, said)):
            raise self.budget.pause(reply.headers)
        if status == 401 and self.auth:
            raise BadCredential(self.auth.rejection, status)
        error = Unavailable if status >= 500 else NotFound if status in (404, 410) else Refused
        raise error(f"GitHub answered {status}: {said}", status)


def _is_rate_limit(reply: Response, said: str) -> bool:
    return (
        "Retry-After" in reply.headers
        or reply.headers.get("x-ratelimit-remaining") == "0"
        or any(words in said.lower() for words in ("rate limit", "abuse detection"))
    )


def _from_storage(reply: Response) -> Response:
    """Storage refuses a request that carries our token, and must never see it."""
    for _ in range(MOST_REDIRECTS):
        if not reply.is_redirect:
            break
        reply.close()
        target = urljoin(reply.url, reply.headers["Location"])
        if urlsplit(target).scheme not in ("https", urlsplit(settings.GITHUB_API_URL).scheme):
            raise Refused("GitHub sent us for a file to an address that isn't HTTPS.")
        reply = transport.send("GET", target, {}, stream=True)
    if (status := reply.status_code) != 200:
        reply.close()
        # A 403 here is a link that has lapsed, and the next try gets a fresh one.
        raise (NotFound if status in (404, 410) else Unavailable)(
            f"GitHub's storage answered {status}.", status
        )
    return reply


def _json(reply: Response) -> Any:
    try:
        if reply.status_code >= 300:
            raise ValueError
        return reply.json() if reply.content else None
    except ValueError:
        raise GitHubError(
            f"{settings.GITHUB_API_URL} doesn't answer as GitHub's API does: check GITHUB_API_URL. "
            "On Enterprise Server it ends in /api/v3."
        ) from None


def _message(reply: Response) -> str:
    try:
        return redact(" ".join(str(reply.json()["message"]).split()))[:300]
    except (ValueError, LookupError, TypeError, OSError):
        return reply.reason
