"""Calls a Flakeboard server's API, and turns whatever goes wrong into one line that names the cure."""

import json
import os
import ssl
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any, Self
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlencode, urljoin, urlsplit
from urllib.request import Request

from analysis.wording import one_line
from flakeboard.client import transport
from flakeboard.client.errors import ClientError

LONGEST_DETAIL = 1000
_EXAMPLE = "https://flakeboard.example.com"
# How every release begins its answer to a route that it lacks.
_NO_SUCH_ROUTE = "There is no such route"

Query = Mapping[str, object]


class Server:
    def __init__(self, url: str, token: str = "") -> None:
        self.url = _checked_url(url)
        if not (token.isascii() and token.isprintable()):
            raise ClientError("FLAKEBOARD_TOKEN holds characters that no token has: copy it again.")
        self._token = token

    @classmethod
    def from_environment(cls) -> Self | None:
        """Return the server that FLAKEBOARD_SERVER names, or None if that is unset."""
        url = os.environ.get("FLAKEBOARD_SERVER", "").strip()
        if not url:
            return None
        return cls(url, os.environ.get("FLAKEBOARD_TOKEN", "").strip())

    def get(self, path: str, query: Query | None = None) -> dict[str, Any]:
        """`path` is what follows /api/v1/, such as "repos/acme/shop/tests"."""
        return self._send(Request(self._url_of(path, query)))

    def post(self, path: str, body: Query | str, query: Query | None = None) -> dict[str, Any]:
        """Send a mapping as JSON, and a string as plain text."""
        if isinstance(body, str):
            content = body.encode(errors="replace")
            content_type = "text/plain; charset=utf-8"
        else:
            content = json.dumps(body).encode()
            content_type = "application/json"
        return self._send(Request(self._url_of(path, query), content, {"Content-Type": content_type}))

    def _url_of(self, path: str, query: Query | None) -> str:
        url = f"{self.url}/api/v1/{quote(path, errors='replace')}"
        if query:
            url += f"?{urlencode(query, doseq=True, errors='replace')}"
        return url

    def _send(self, request: Request) -> dict[str, Any]:
        request.add_header("Accept", "application/json")
        request.add_header("User-Agent", "flakeboard")
        if self._token:
            request.add_header("Authorization", f"Bearer {self._token}")
        try:
            try:
                answer = _json_object(transport.send(request))
            except HTTPError as refusal:
                with refusal:
                    raise ClientError(self._explain_refusal(refusal), http_status=refusal.code) from None
        except (OSError, HTTPException, UnicodeError) as error:
            raise ClientError(self._explain_failure(error)) from None
        if answer is None:
            raise ClientError(self._not_flakeboard("its answer is not ours"))
        return answer

    def _explain_failure(self, error: Exception) -> str:
        cause = error.reason if isinstance(error, URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"The certificate of {self.url} is not trusted ({cause.verify_message}): "
                "check FLAKEBOARD_SERVER, or set SSL_CERT_FILE to your company's certificates."
            )
        if isinstance(cause, ssl.SSLError):
            return f"{self.url} doesn't speak TLS: should FLAKEBOARD_SERVER begin with http://?"
        if isinstance(error, TimeoutError):
            return f"{self.url} took too long to answer: try again, and see its Status page."
        if isinstance(cause, TimeoutError):  # while connecting
            return f"{self.url} is silent: check your network, and FLAKEBOARD_SERVER with its http or https."
        reason = one_line(str(getattr(cause, "strerror", None) or cause))
        return f"Can't reach {self.url} ({reason}): check FLAKEBOARD_SERVER, and that the server is running."

    def _explain_refusal(self, refusal: HTTPError) -> str:
        status = refusal.code
        if 300 <= status < 400:
            return self._explain_redirect(urljoin(self.url, refusal.headers.get("Location", "")))

        body = refusal.read()
        detail = (_json_object(body) or {}).get("detail")
        if not isinstance(detail, str):
            return self._explain_foreign_refusal(status, body)
        detail = one_line(detail, LONGEST_DETAIL)
        if status == 401 and not self._token:
            return f"{self.url} needs a token: make one on its pages, and set FLAKEBOARD_TOKEN to it."
        if status in (401, 403):
            return f"{self.url} refused FLAKEBOARD_TOKEN. {detail}"
        if status == 404 and detail.startswith(_NO_SUCH_ROUTE):
            return f"{self.url} runs a version of Flakeboard that lacks this command: upgrade the server."
        return detail

    def _explain_redirect(self, location: str) -> str:
        address, is_to_api, _ = location.partition("/api/v1/")
        if is_to_api and "?" not in address:
            cure = "if that is your server, set FLAKEBOARD_SERVER to it"
            return f"{self.url} redirects to {one_line(address)}: {cure}."
        return (
            f"{self.url} redirects to a page, perhaps to sign in: check FLAKEBOARD_SERVER, "
            "or have the proxy in front of it let /api/ through."
        )

    def _explain_foreign_refusal(self, status: int, body: bytes) -> str:
        """Explain an error that didn't come from the API, but from a proxy or from another site."""
        if status == 400 and b"FLAKEBOARD_URL" in body:
            return (
                f"{self.url} doesn't answer to that host name: set FLAKEBOARD_SERVER to its FLAKEBOARD_URL."
            )
        if status in (429, 502, 503, 504):
            return f"{self.url} is down or busy (HTTP {status}): try again in a moment."
        if status == 413:
            return f"A proxy in front of {self.url} refused this as too large: send less."
        return self._not_flakeboard(f"HTTP {status}")

    def _not_flakeboard(self, sign: str) -> str:
        parts = urlsplit(self.url)
        cure = "check FLAKEBOARD_SERVER"
        if parts.path:
            cure = f"try FLAKEBOARD_SERVER={parts.scheme}://{parts.netloc}"
        return f"{self.url} doesn't answer as a Flakeboard server does ({sign}): {cure}."


def _checked_url(url: str) -> str:
    """Return the server's address without a final slash or /api/v1. An error never repeats a password."""
    problem = ClientError(f"FLAKEBOARD_SERVER is not a server's address: write it like {_EXAMPLE}.")
    try:
        parts = urlsplit(url)
        has_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        raise problem from None
    if parts.scheme not in ("http", "https") or not has_address or " " in url or not url.isprintable():
        raise problem
    if "@" in parts.netloc:
        raise ClientError("FLAKEBOARD_SERVER holds a user name: take it out, and set FLAKEBOARD_TOKEN.")
    path = parts.path.rstrip("/").removesuffix("/api/v1")
    return f"{parts.scheme}://{parts.netloc}{path}"


def _json_object(body: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(body)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
