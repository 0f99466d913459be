"""A GitHub App: its manifest, its key, its one installation and that installation's tokens."""

import ipaddress
import json
import secrets
import time
from datetime import timedelta
from functools import cache
from urllib.parse import urlsplit

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.fake_github import shapes
from tests.fake_github.world import new_id, real_now

EVENT_PERMISSIONS = {
    "workflow_run": "actions",
    "workflow_job": "actions",
    "pull_request": "pull_requests",
    "repository": "metadata",
}


@cache
def _key():
    return rsa.generate_private_key(65537, 2048)


class App:
    def __init__(self, manifest):
        """Raises ValueError for a manifest that GitHub rejects."""
        manifest = json.loads(manifest)
        self.permissions = dict(manifest["default_permissions"])
        _check(manifest, self.permissions)
        self.id, self.slug, self.installation_id = new_id(), "flakeboard-test", new_id()
        self.code, self.is_suspended = secrets.token_hex(10), False
        self.webhook_secret = secrets.token_hex(10) if "hook_attributes" in manifest else None
        self.client_id, self.client_secret = f"Iv23{secrets.token_hex(8)}", secrets.token_hex(20)
        self.callback_urls = manifest.get("callback_urls", [])
        self.repositories, self.tokens = [], {}  # what it is installed on; when each token expires

    def keys(self):
        form = serialization.PrivateFormat.TraditionalOpenSSL
        pem = _key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()
        client = {"client_id": self.client_id, "client_secret": self.client_secret}
        return self.description() | client | {"pem": pem, "webhook_secret": self.webhook_secret}

    def description(self):
        """Its page is under its owner's name, as on GHE.com."""
        return {
            "id": self.id,
            "slug": self.slug,
            "html_url": f"https://github.example.com/apps/acme/{self.slug}",
        }

    def installation(self):
        suspended = shapes.stamp(real_now()) if self.is_suspended else None
        return {"id": self.installation_id, "permissions": self.permissions, "suspended_at": suspended}

    def new_token(self):
        token = f"ghs_{self.id}_{secrets.token_urlsafe(150)}.{secrets.token_urlsafe(60)}"
        self.tokens[token] = real_now() + timedelta(hours=1)
        return {"token": token, "expires_at": shapes.stamp(self.tokens[token])}

    def caller(self, bearer):
        if bearer in self.tokens:
            return "installation" if self.tokens[bearer] > real_now() and not self.is_suspended else ""
        try:
            claims = jwt.decode(bearer, _key().public_key(), ["RS256"], issuer=str(self.id))
        except jwt.InvalidTokenError:
            return ""
        return "app" if claims["iat"] < time.time() < claims["exp"] <= time.time() + 600 else ""


def _check(manifest, permissions):
    if not manifest.get("url"):
        raise ValueError("url wasn't supplied")
    for event in manifest.get("default_events", ()):
        if EVENT_PERMISSIONS.get(event) not in permissions:
            raise ValueError(f"Default events are not supported by permissions: {event}")
    if "hook_attributes" in manifest or manifest.get("default_events"):
        host = urlsplit(manifest.get("hook_attributes", {}).get("url", "")).hostname or ""
        if "." not in host or (host[-1].isdigit() and not ipaddress.ip_address(host).is_global):
            raise ValueError("Hook url is not supported because it isn't reachable over the public Internet")
