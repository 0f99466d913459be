"""GitHub's REST API, as one credential sees it. `connections.client_for` picks the credential."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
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
RETRY_SECONDS: tuple[float, ...] = (0.2, 1)  # longer waits are left to the queue
MOST_REDIRECTS = 3
LONGEST_MESSAGE = 300
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class Auth(Protocol):
    key: str  # identifies the rate limit that its requests count against
    rejection: str  # what to tell a person when GitHub doesn't accept it

    def bearer(self) -> str:
        """Return the token for the Authorization header."""

    def renew(self) -> bool:
        """Get a new token after a 401. Returns False if this kind of credential can't."""


class Page(NamedTuple):
    items: list[Json]
    has_next: bool
    etag: str = ""
    is_unchanged: bool = False  # it still has the ETag that we sent, so GitHub left its items out


class Client:
    """Sends requests. A path such as "pulls/7" is under the repository, and "/user" is under the API's root.

    Every method raises the exceptions in `errors`. A POST is sent only once, and may have worked even if
    it raises `Unavailable`: check before you send it again.
    """

    def __init__(
        self,
        auth: Auth | None,
        prefix: str = "",
        connection: Connection | None = None,
        priority: int | None = None,
    ) -> None:
        self.auth = auth
        self.prefix = prefix  # the repository's path
        self.connection = connection
        self.priority = priority
        self.budget = Budget(auth.key if auth else "anonymous")
        self.is_for_issue = False  # set it before commenting on one, as that takes another permission
        self._needs_small_pages = False

    def get(self, path: str, *, retry: bool = True, **query: Any) -> Any:
        return _parse_json(self._request("GET", path, retry, params=query))

    def post(self, path: str, body: Json | None = None) -> Any:
        return _parse_json(self._request("POST", path, retry=False, json=body))

    def patch(self, path: str, body: Json) -> Any:
        return _parse_json(self._request("PATCH", path, json=body))

    def pages(self, path: str, key: str = "", **query: Any) -> Iterator[Json]:
        """Yield every item of a listing. If GitHub wraps the items in an object, `key` names their array."""
        number = 1
        while True:
            page = self.page(path, key, number, **query)
            yield from page.items
            if not page.has_next:
                return
            number += 1

    def page(self, path: str, key: str, number: int, etag: str = "", **query: Any) -> Page:
        """Return one page of a listing. If it still has this `etag`, it comes back empty and is free."""
        if not self._needs_small_pages:
            try:
                paging = {"per_page": PAGE_SIZE, "page": number}
                return self._fetch_page(path, key, query | paging, etag, retry=False)
            except Unavailable:
                self._needs_small_pages = True
        return self._fetch_page_in_parts(path, key, number, query)

    @contextmanager
    def download(self, path: str, most_bytes: int, accept: str = "") -> Iterator[BinaryIO]:
        """Download to a temporary file. Raises `Unreadable` if it is larger than `most_bytes`."""
        headers = {"Accept": accept} if accept else {}
        with tempfile.SpooledTemporaryFile(8 * MB) as file:
            response = self._request("GET", path, headers=headers, stream=True)
            with _follow_to_storage(response) as stored:
                transport.save(stored, file, most_bytes)
            file.seek(0)
            yield cast(BinaryIO, file)

    def _fetch_page(self, path: str, key: str, query: Json, etag: str, retry: bool) -> Page:
        headers = {"If-None-Match": etag} if etag else {}
        response = self._request("GET", path, retry, headers, params=query)
        if response.status_code == 304:
            return Page([], has_next=False, etag=etag, is_unchanged=True)
        items = _parse_json(response)
        if key:
            items = items[key]
        return Page(items, has_next="next" in response.links, etag=response.headers.get("ETag", ""))

    def _fetch_page_in_parts(self, path: str, key: str, number: int, query: Json) -> Page:
        """Return the same items as one full-size page, fetched as several small ones."""
        parts_per_page = PAGE_SIZE // SMALL_PAGE_SIZE
        first_part = (number - 1) * parts_per_page + 1
        items: list[Json] = []
        for part_number in range(first_part, first_part + parts_per_page):
            paging = {"per_page": SMALL_PAGE_SIZE, "page": part_number}
            part = self._fetch_page(path, key, query | paging, etag="", retry=True)
            items += part.items
            if not part.has_next:
                return Page(items, has_next=False)
        return Page(items, has_next=True)

    def _request(
        self,
        method: str,
        path: str,
        retry: bool = True,
        headers: dict[str, str] | None = None,
        **options: Any,
    ) -> Response:
        """Send a request, retrying briefly while GitHub is unavailable. Raises unless it succeeds."""
        if path.startswith("/"):
            url = settings.GITHUB_API_URL + path
        else:
            url = f"{settings.GITHUB_API_URL}{self.prefix}/{path}".rstrip("/")
            if method != "GET":
                self.budget.check(self.priority)
                self.budget.wait_to_write()

        permission = permissions.needed_for_request(method, path, is_for_issue=self.is_for_issue)
        waits = list(RETRY_SECONDS) if retry else []
        while True:
            try:
                response = self._send(method, url, headers or {}, options)
                self._raise_for_status(response, permission)
                return response
            except Unavailable:
                if not waits:
                    raise
                time.sleep(waits.pop(0))

    def _send(self, method: str, url: str, headers: dict[str, str], options: Json) -> Response:
        """Send a request. Follow a renamed repository to its new address, and renew an expired token once."""
        may_renew = True
        for _ in range(MOST_REDIRECTS + 1):
            self.budget.check(self.priority)
            all_headers = _HEADERS | headers
            if self.auth:
                all_headers["Authorization"] = f"Bearer {self.auth.bearer()}"
            response = transport.send(method, url, all_headers, **options)
            self.budget.record_limit(response.headers)

            location = urljoin(url, response.headers.get("Location", ""))
            if response.status_code in (301, 307) and location.startswith(f"{settings.GITHUB_API_URL}/"):
                url = location
                if "?" in location:  # it already holds our query
                    options = options | {"params": None}
            elif response.status_code == 401 and may_renew and self.auth and self.auth.renew():
                may_renew = False
            else:
                break
            response.close()
        return response

    def _raise_for_status(self, response: Response, permission: str) -> None:
        """Raise the error that fits a failed response, and record whether we have the permission."""
        status = response.status_code
        if status < 400:
            if self.connection:
                permissions.record(self.connection, permission, is_missing=False)
            return

        message = _error_message(response)
        if status == 403 and "not accessible by" in message:
            if self.connection:
                permissions.record(self.connection, permission, is_missing=True)
            raise MissingPermission(permission)
        if status == 429 or (status == 403 and _is_rate_limit(response, message)):
            raise self.budget.pause(response.headers)
        if status == 401 and self.auth:
            raise BadCredential(self.auth.rejection, status)

        description = f"GitHub answered {status}: {message}"
        if status >= 500:
            raise Unavailable(description, status)
        if status in (404, 410):
            raise NotFound(description, status)
        raise Refused(description, status)


def _is_rate_limit(response: Response, message: str) -> bool:
    """True if a 403 is a rate limit. A secondary limit may show only in the message."""
    if "Retry-After" in response.headers or response.headers.get("x-ratelimit-remaining") == "0":
        return True
    return "rate limit" in message.lower() or "abuse detection" in message.lower()


def _follow_to_storage(response: Response) -> Response:
    """Follow a download's redirects without our token, which storage refuses and must never see."""
    allowed_schemes = ("https", urlsplit(settings.GITHUB_API_URL).scheme)
    for _ in range(MOST_REDIRECTS):
        if not response.is_redirect:
            break
        response.close()
        location = urljoin(response.url, response.headers["Location"])
        if urlsplit(location).scheme not in allowed_schemes:
            raise Refused("GitHub sent us for a file to an address that isn't HTTPS.")
        response = transport.send("GET", location, {}, stream=True)

    status = response.status_code
    if status == 200:
        return response
    response.close()
    description = f"GitHub's storage answered {status}."
    if status in (404, 410):
        raise NotFound(description, status)
    # A 403 here means that the link has expired, and the next try gets a fresh one.
    raise Unavailable(description, status)


def _parse_json(response: Response) -> Any:
    if response.status_code < 300:
        if not response.content:
            return None
        try:
            return response.json()
        except ValueError:
            pass
    raise GitHubError(
        f"{settings.GITHUB_API_URL} doesn't answer as GitHub's API does: check GITHUB_API_URL. "
        "On Enterprise Server it ends in /api/v3."
    )


def _error_message(response: Response) -> str:
    """Return GitHub's explanation of an error, on one line and without secrets."""
    try:
        message = str(response.json()["message"])
    except (ValueError, LookupError, TypeError, OSError):
        return response.reason
    one_line = " ".join(message.split())
    return redact(one_line)[:LONGEST_MESSAGE]
