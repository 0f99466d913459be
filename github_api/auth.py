"""The three ways to sign a request: a person's token, the App itself, and one installation of the App."""

import hashlib
import time
from datetime import datetime
from functools import lru_cache

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from django.conf import settings
from django.utils import timezone

from github_api import vault
from github_api.client import Client
from github_api.errors import BadCredential, NotFound, Refused
from github_api.models import Credential, InstallationToken

NO_CREDENTIAL = "There is no GitHub credential: set GITHUB_TOKEN, or connect to GitHub in the dashboard."
APP_NOT_INSTALLED = (
    "The App has no active installation on this repository: install it there. "
    "If the repository is someone else's, add a token, which can read any public one."
)


class TokenAuth:
    """A personal access token. `label` is what error messages call it."""

    def __init__(self, token: str, label: str = "the token") -> None:
        if not (token.isascii() and token.isprintable()) or " " in token:
            raise BadCredential(f"There are characters in {label} that no token has: copy it again.")
        self._token = token
        self.key = f"token:{hashlib.sha256(token.encode()).hexdigest()[:16]}"
        self.rejection = f"GitHub doesn't accept {label}: it is mistyped, expired or revoked. Make a new one."

    def bearer(self) -> str:
        return self._token

    def renew(self) -> bool:
        return False


class AppAuth:
    """The App itself, which may list its installations and get their tokens."""

    rejection = "GitHub doesn't accept the App's key: check this machine's clock, or create the App again."

    def __init__(self, app: Credential) -> None:
        self.app = app
        self.key = f"app:{app.github_id}"

    def bearer(self) -> str:
        # GitHub allows ten minutes, and its clock may differ from ours.
        now = int(time.time())
        claims = {"iss": str(self.app.github_id), "iat": now - 60, "exp": now + 9 * 60}
        return jwt.encode(claims, _private_key(vault.unseal(self.app.sealed_secret)), "RS256")

    def renew(self) -> bool:
        return False


class InstallationAuth:
    """One installation of the App. Its token lasts an hour, and all workers share it."""

    rejection = "The App's installation is suspended or removed: install the App on this repository again."

    def __init__(self, app: Credential, installation_id: int) -> None:
        self.app = app
        self.installation_id = installation_id
        self.key = f"installation:{installation_id}"
        self._token: InstallationToken | None = None

    def bearer(self) -> str:
        if self._token is None:
            self._token = self._stored_token() or self._create_token()
        return vault.unseal(self._token.sealed_token)

    def renew(self) -> bool:
        self._token = self._create_token()
        return True

    def _stored_token(self) -> InstallationToken | None:
        # We use a token to its very end, since every ETag lapses with it. If it ends early, we renew it.
        tokens = InstallationToken.objects.filter(installation_id=self.installation_id)
        return tokens.filter(expires_at__gt=timezone.now()).first()

    def _create_token(self) -> InstallationToken:
        client = Client(AppAuth(self.app))
        try:
            created = client.post(f"/app/installations/{self.installation_id}/access_tokens")
        except BadCredential:
            raise  # the App's own key is at fault, and the message says so
        except (NotFound, Refused) as error:
            raise BadCredential(self.rejection, error.status) from None
        token, _ = InstallationToken.objects.update_or_create(
            installation_id=self.installation_id,
            defaults={
                "sealed_token": vault.seal(created["token"]),
                "expires_at": datetime.fromisoformat(created["expires_at"]),
            },
        )
        return token


def stored_app() -> Credential | None:
    return Credential.objects.filter(kind=Credential.Kind.APP).first()


def token_auth() -> TokenAuth | None:
    """Return GITHUB_TOKEN if it is set, or else the stored token if there is one."""
    if settings.GITHUB_TOKEN:
        return TokenAuth(settings.GITHUB_TOKEN, "GITHUB_TOKEN")
    stored = Credential.objects.filter(kind=Credential.Kind.TOKEN).first()
    if stored is None:
        return None
    return TokenAuth(vault.unseal(stored.sealed_secret), "the stored token")


def auth_for(installation_id: int | None) -> TokenAuth | InstallationAuth:
    """Return this installation of the App, or else the token. Raises `BadCredential` if there is neither."""
    if installation_id:
        app = stored_app()
        if app:
            return InstallationAuth(app, installation_id)
    token = token_auth()
    if token:
        return token
    if stored_app():
        raise BadCredential(APP_NOT_INSTALLED)
    raise BadCredential(NO_CREDENTIAL)


@lru_cache(maxsize=2)
def _private_key(pem: str) -> RSAPrivateKey:
    key = load_pem_private_key(pem.encode(), password=None)
    assert isinstance(key, RSAPrivateKey)
    return key
