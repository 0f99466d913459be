"""Plain HTTP. Nothing here adds a credential, not even one from .netrc, or follows a redirect."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any
from urllib.parse import urlsplit

import requests

from analysis.limits import KB, MB
from analysis.results import Unreadable
from github_api.errors import Unavailable

TIMEOUT_SECONDS: tuple[float, float] = (10, 30)  # to connect, and between bytes
DOWNLOAD_SECONDS = 600

_thread = threading.local()  # a session keeps connections open, but isn't safe to share between threads


def send(method: str, url: str, headers: dict[str, str], **options: Any) -> requests.Response:
    address = urlsplit(url)
    if not hasattr(_thread, "session"):
        _thread.session = requests.Session()
        _thread.session.trust_env = False
        _thread.session.headers["User-Agent"] = "Flakeboard"
    session: requests.Session = _thread.session
    with _as_unavailable(url):
        return session.request(
            method,
            url,
            headers=headers,
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,
            **_environment(address.scheme, address.netloc),
            **options,
        )


def save(response: requests.Response, file: IO[bytes], most_bytes: int) -> None:
    """Copy a streamed reply into a file. Raises `Unreadable` once it is too large."""
    deadline = time.monotonic() + DOWNLOAD_SECONDS
    with _as_unavailable(response.url):
        for chunk in response.iter_content(256 * KB):
            file.write(chunk)
            if file.tell() > most_bytes:
                raise Unreadable(f"The file is larger than the limit of {most_bytes // MB} MB.")
            if time.monotonic() > deadline:
                raise requests.Timeout


@lru_cache(maxsize=64)
def _environment(scheme: str, host: str) -> dict[str, Any]:
    """Return the proxy and certificate options that the environment sets for this host."""
    with requests.Session() as session:
        options = session.merge_environment_settings(f"{scheme}://{host}", {}, None, None, None)
    return {"proxies": options["proxies"], "verify": options["verify"]}


@contextmanager
def _as_unavailable(url: str) -> Iterator[None]:
    """Turn network errors into `Unavailable`. Their messages quote the URL, which may be a secret."""
    try:
        yield
    except requests.RequestException as error:
        host = urlsplit(url).hostname
        if isinstance(error, requests.exceptions.SSLError):
            message = f"TLS with {host} failed: if it has a private certificate, set REQUESTS_CA_BUNDLE."
        elif isinstance(error, requests.Timeout):
            message = f"{host} took too long to answer: try again later."
        else:
            message = f"Can't reach {host}: check the network and GITHUB_API_URL."
        raise Unavailable(message) from None
