"""Requests and replies, and the servers that carry them."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: dict
    name: str = ""  # such as "GET pulls/7" under a repository, or else "GET /user"
    caller: str = ""  # "user", "app", "installation", "person ID" for who signed in, or empty
    status: int = 0  # of its reply


@dataclass
class Reply:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    silence: float | None = None  # seconds after which the connection is closed without an answer


def error(status, message, **headers):
    return Reply({"message": message}, status, headers)


def listen(answer):
    """A server on a free loopback port that answers each request with `answer(request)`."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def respond(self):
            url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length") or 0))
            query = dict(parse_qsl(url.query))
            if self.headers.get("Content-Type") == "application/x-www-form-urlencoded":
                fields = dict(parse_qsl(sent.decode()))
            else:
                fields = json.loads(sent or "{}")
            reply = answer(Request(self.command, unquote(url.path), query, self.headers, fields))
            if reply.silence is not None:
                self.server.closing.wait(reply.silence)
                self.close_connection = True
                return
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(body)} | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PATCH = do_DELETE = respond  # noqa: N815

        def handle(self):
            with suppress(ConnectionError):  # tests kill clients
                super().handle()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.closing = threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    return server


def stop(server):
    server.closing.set()
    server.shutdown()
    server.server_close()
