"""Sends one HTTP request. It uses urllib, since importing requests would double a command's time."""

from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from urllib.request import HTTPHandler, HTTPRedirectHandler, HTTPSHandler, Request, build_opener

CONNECT_SECONDS = 8  # a wrong address often just stays silent
ANSWER_SECONDS = 60  # a busy server may have to judge a large run on the spot


def send(request: Request) -> bytes:
    """Return the body of a successful answer, or raise what urllib does."""
    opener = build_opener(_NoRedirects, _PatientHandler, _PatientTlsHandler)
    with opener.open(request, timeout=CONNECT_SECONDS) as response:
        return bytes(response.read())


class _NoRedirects(HTTPRedirectHandler):
    """Following one would hand the token to whatever it points to."""

    def redirect_request(self, *arguments: object, **options: object) -> None:
        return None


class _PatientConnection(HTTPConnection):
    """Waits longer once it is connected. urllib has only one timeout for both."""

    def connect(self) -> None:
        super().connect()
        self.sock.settimeout(ANSWER_SECONDS)


class _PatientTlsConnection(_PatientConnection, HTTPSConnection):
    pass


class _PatientHandler(HTTPHandler):
    def http_open(self, request: Request) -> HTTPResponse:
        return self.do_open(_PatientConnection, request)


class _PatientTlsHandler(HTTPSHandler):
    def https_open(self, request: Request) -> HTTPResponse:
        return self.do_open(_PatientTlsConnection, request)
