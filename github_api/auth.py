"""The three ways to sign a request: a person's token, the App itself, and one installation of the App."""

import hashlib
import time
from datetime import datetime, timedelta
from functools import cached_property, lru_cache

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from django.conf import settings
from django.utils import timezone

from github_api import vault
from github_api.client import Client
from github_api.errors import BadCredential, NotFound, Refused
from github_api.models import Credential, InstallationToken

RENEW_BEFORE = timedelta(minutes=5)
NO_CREDENTIAL = "There is no GitHub credential: set GITHUB_TOKEN, or connect to GitHub in the dashboard."
APP_NOT_INSTALLED = (
    "The App has no active installation on this repository: install it there. "
    "If the repository is someone else's, add a token, which can read any public one."
)


class TokenAuth:
    def __init__(self, token: str, called: str = "the token") -> None:
        if not (token.isascii() and token.isprintable()) or " " in token:
            raise BadCredential(f"There are characters in {called} that no token has: copy it again.")
        self._token = token
        self.key = f"token:{hashlib.sha256(token.encode()).hexdigest()[:16]}"
        self.rejection = (
            f"GitHub doesn't accept {called}: it is mistyped, expired or revoked. Make a new one."
        )

    def bearer(self) -> str:
        return self._token

    def renew(self) -> bool:
        return False


class AppAuth:
    rejection = "GitHub doesn't accept the App's key: check this machine's clock, or create the App again."

    def __init__(self, app: Credential) -> None:
        self.app, self.key = app, f"app:{app.github_id}"

    def bearer(self) -> str:
        # GitHub allows ten minutes, and its clock may differ from ours.
        now = int(time.time())
        claims = {"iss": str(self.app.github_id), "iat": now - 60, "exp": now + 9 * 60}
        return jwt.encode(claims, _private_key(vault.unseal(self.app.sealed_secret)), "RS256")

    def renew(self) -> bool:
        return False


class InstallationAuth:
    rejection = "The App's installation is suspended or removed: install the App on this repository again."

    def __init__(self, app: Credential, installation_id: int) -> None:
        self.app, self.installation_id, self.key = app, installation_id, f"installation:{installation_id}"
        self._stored = InstallationToken.objects.filter(installation_id=installation_id)

    @cached_property
    def _current(self) -> InstallationToken:
        return self._stored.filter(expires_at__gt=timezone.now() + RENEW_BEFORE).first() or self._mint()

    def bearer(self) -> str:
        return vault.unseal(self._current.sealed_token)

    def renew(self) -> bool:
        self._current = self._mint()
        return True

    def _mint(self) -> InstallationToken:
        try:
            made = Client(AppAuth(self.app)).post(f"/app/installations/{self.installation_id}/access_tokens")
        except BadCredential:
            raise
        except (NotFound, Refused) as error:
            raise BadCredential(self.rejection, error.status) from None
        return InstallationToken.objects.update_or_create(
            installation_id=self.installation_id,
            defaults={
                "sealed_token": vault.seal(made["token"]),
                "expires_at": datetime.fromisoformat(made["expires_at"]),
            },
        )[0]


def stored_app() -> Credential | None:
    return Credential.objects.filter(kind=Credential.Kind.APP).first()


def token_auth() -> TokenAuth | None:
    """GITHUB_TOKEN outranks a stored token."""
    if settings.GITHUB_TOKEN:
        return TokenAuth(settings.GITHUB_TOKEN, "GITHUB_TOKEN")
    stored = Credential.objects.filter(kind=Credential.Kind.TOKEN).first()
    return TokenAuth(vault.unseal(stored.sealed_secret), "the stored token") if stored else None


def auth_for(installation_id: int | None) -> TokenAuth | InstallationAuth:
    if installation_id and (app := stored_app()):
        return InstallationAuth(app, installation_id)
    if token := token_auth():
        return token
    raise BadCredential(APP_NOT_INSTALLED if stored_app() else NO_CREDENTIAL)


@lru_cache(maxsize=2)
def _private_key(pem: str) -> RSAPrivateKey:
    key = load_pem_private_key(pem.encode(), password=None)
    assert isinstance(key, RSAPrivateKey)
    return key
