"""Whatever is wrong with the server or the way to it, the client says so in one line."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from flakeboard.client.errors import ClientError
from flakeboard.client.server import Server


class Site(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.paths.append(self.path)
        status, body, headers = self.server.answer
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Site) as server:
        server.paths = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("FLAKEBOARD_SERVER", server.url)
        monkeypatch.setenv("FLAKEBOARD_TOKEN", "the-secret")
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "body", "headers", "cure"),
    [
        (404, {"detail": "There is no such route: /api/v1/docs lists them."}, {}, "upgrade the server"),
        (200, {"blocks": []}, {}, "install the version"),
        (200, "<html>Welcome</html>", {}, "check FLAKEBOARD_SERVER"),
        (404, "<html>\nNot found\n</html>", {}, "check FLAKEBOARD_SERVER"),
        (502, "Bad gateway", {}, "try again"),
        (302, "", {"Location": "/login?next=/api/v1/commands/flaky"}, "let /api/ through"),
        (308, "", {"Location": "/new/api/v1/commands/flaky"}, "/new: if that is your server"),
        (400, {"detail": "Two\nlines \x1b[2J"}, {}, "Two lines [2J"),
    ],
)
def test_an_odd_answer_names_its_cure(site, flakeboard, status, body, headers, cure):
    site.answer = status, body, headers
    said = flakeboard("flaky", status=1)
    assert cure in said
    assert said.removesuffix("\n").isprintable() and "the-secret" not in said
    assert site.paths == ["/api/v1/commands/flaky"]


def test_a_page_in_place_of_the_address_is_corrected(site, flakeboard, monkeypatch):
    site.answer = 404, "<html></html>", {}
    monkeypatch.setenv("FLAKEBOARD_SERVER", f"{site.url}/r/acme/shop")
    assert f"try FLAKEBOARD_SERVER={site.url}." in flakeboard("flaky", status=1)


def test_a_server_that_is_down(site, flakeboard):
    site.shutdown()
    site.server_close()
    assert "that the server is running" in flakeboard("why", "7", status=1)


@pytest.mark.parametrize(("scheme", "cure"), [("https", "its http or https"), ("http", "took too long")])
def test_a_port_that_stays_silent(flakeboard, monkeypatch, scheme, cure):
    monkeypatch.setattr("flakeboard.client.transport.CONNECT_SECONDS", 0.2)
    monkeypatch.setattr("flakeboard.client.transport.ANSWER_SECONDS", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("FLAKEBOARD_SERVER", f"{scheme}://127.0.0.1:{listener.getsockname()[1]}")
        assert cure in flakeboard("flaky", status=1)


def test_a_server_can_not_command_the_terminal(site, flakeboard):
    site.answer = 200, {"text": "a\x1b]0;title\x07\nb\r\x9b\u202e", "data": {"name": "\x1b\x9b\x7f"}}, {}
    assert flakeboard("flaky") == "a ]0;title \nb   \n"
    assert json.loads(flakeboard("flaky", "--json")) == {"name": "\x1b\x9b\x7f"}


@pytest.mark.parametrize(
    "url", ["flakes.example", "file:///etc", "https://", "http://a:port", "http://[", "https://me:secret@a"]
)
def test_what_is_no_address_is_refused_and_not_repeated(url):
    with pytest.raises(ClientError, match="FLAKEBOARD_SERVER") as raised:
        Server(url)
    assert "secret" not in str(raised.value)


def test_the_address_of_the_api_will_do():
    assert Server("https://flakes.example/api/v1/").url == "https://flakes.example"


def test_a_mangled_token_is_refused():
    with pytest.raises(ClientError, match="copy it again"):
        Server("https://flakes.example", "abc\ndef…")
