"""Receivers on loopback: a webhook's, the chat services' as their documentation describes them, and SMTP."""

import email
import email.policy
import json
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address
from socketserver import StreamRequestHandler, TCPServer
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _HttpHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        status, reply = _answer(request)
        if self.server.statuses:
            status, reply = self.server.statuses.pop(0), b""
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Retry-After", "3600")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


def _answer(request):
    if request.path.startswith("/services/"):  # Slack
        return (200, b"ok") if request.json.keys() & {"text", "blocks", "attachments"} else (400, b"no_text")
    if request.path.startswith("/api/webhooks/"):  # Discord
        embed = request.json["embeds"][0]
        fits = len(embed["title"]) <= 256 and len(embed["description"]) <= 4096
        return (204 if fits else 400), b""
    if "/workflows/" in request.path:  # Teams
        return (202 if len(request.body) <= 28_000 else 413), b""
    return 204, b""


@contextmanager
def _running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def http_receiver(certificate=None):
    """It has `requests`, and answers with its `statuses` first, if a test adds any."""
    server = HTTPServer(("127.0.0.1", 0), _HttpHandler)
    server.requests, server.statuses = [], []
    server.url = f"http://127.0.0.1:{server.server_port}"
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    return _running(server)


def write_certificate(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=receiver")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


class _SmtpHandler(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 receiver\r\n")
        for line in self.rfile:
            command = line[:4].upper()
            if command == b"QUIT":
                self.wfile.write(b"221 bye\r\n")
                return
            if command == b"RCPT":
                self.server.recipients.append(line.decode().partition("<")[2].partition(">")[0])
            if command == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mails.append(email.message_from_bytes(text, policy=email.policy.default))
            self.wfile.write(b"250 ok\r\n")


def smtp_receiver():
    server = TCPServer(("127.0.0.1", 0), _SmtpHandler)
    server.mails, server.recipients = [], []
    return _running(server)
