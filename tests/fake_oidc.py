"""A fake OpenID Connect provider over HTTP on loopback: the authorization code flow, with PKCE.

It is written from OpenID Connect Core 1.0 and Discovery 1.0, not from a live service.
"""

import base64
import json
import secrets
import time

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from tests.fake_github import wire
from tests.fake_github.people import challenge_of, consent_page

ADA = {"sub": "00u1", "preferred_username": "ada", "email": "ada@example.com", "email_verified": True}


class FakeOidc:
    client_id, client_secret = "flakeboard", "fake-oidc-secret"

    def __init__(self):
        self._server = wire.listen(self._answer)
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._codes, self._tokens = {}, {}
        self.issuer = f"http://127.0.0.1:{self._server.server_port}/realms/acme"
        self.in_browser = dict(ADA)  # the claims of whoever is signed in there; None refuses
        self.id_token_changes = {}  # None leaves the ID token out
        self.configuration = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "userinfo_endpoint": f"{self.issuer}/userinfo",
            "jwks_uri": f"{self.issuer}/keys",
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["ES256"],
        }

    def close(self):
        wire.stop(self._server)

    def _answer(self, request):
        match request.path.removeprefix("/realms/acme"):
            case "/.well-known/openid-configuration":
                return _json(self.configuration)
            case "/authorize":
                return self._authorize(request.query)
            case "/token":
                return self._token(request)
            case "/userinfo":
                return _json(self._tokens[request.headers["Authorization"].removeprefix("Bearer ")])
            case "/keys":
                key = json.loads(jwt.algorithms.ECAlgorithm.to_jwk(self._key.public_key()))
                return _json({"keys": [key | {"kid": "1", "alg": "ES256"}]})
        return _json({}, 404)

    def _authorize(self, query):
        is_valid = query["client_id"] == self.client_id and query["response_type"] == "code"
        if not is_valid or "openid" not in query["scope"].split():
            return _json({"error": "invalid_request"}, 400)
        if self.in_browser is None:
            return consent_page(query["redirect_uri"], error="access_denied", state=query["state"])
        code = secrets.token_hex(10)
        self._codes[code] = (dict(self.in_browser), query["redirect_uri"], query["code_challenge"])
        return consent_page(query["redirect_uri"], code=code, state=query["state"])

    def _token(self, request):
        form = request.body
        # Basic is the default when the configuration lists no method.
        methods = self.configuration.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        if "client_secret_post" in methods and "client_secret" in form:
            client = f"{form['client_id']}:{form['client_secret']}"
        else:
            client = base64.b64decode(
                (request.headers["Authorization"] or "").removeprefix("Basic ")
            ).decode()
        if client != f"{self.client_id}:{self.client_secret}":
            return _json({"error": "invalid_client"}, 401)
        claims, redirect_uri, challenge = self._codes.pop(form["code"], (None, None, None))
        if (redirect_uri, challenge) != (form["redirect_uri"], challenge_of(form["code_verifier"])):
            return _json({"error": "invalid_grant"}, 400)

        token = secrets.token_hex(10)
        self._tokens[token] = claims
        answer = {"access_token": token, "token_type": "Bearer", "expires_in": 3600}
        if self.id_token_changes is not None:
            now = int(time.time())
            standard = {"iss": self.issuer, "aud": self.client_id, "iat": now, "exp": now + 300}
            payload = claims | standard | self.id_token_changes
            answer["id_token"] = jwt.encode(payload, self._key, "ES256", {"kid": "1"})
        return _json(answer)


def _json(body, status=200):
    return wire.Reply(body, status, {"Content-Type": "application/json"})
