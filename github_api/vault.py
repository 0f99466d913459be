"""Encrypts the credentials that we store, so that the database or its backup alone gives none away."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from github_api.errors import BadCredential


def seal(secret: str) -> str:
    return _fernet().encrypt(secret.encode()).decode()


def unseal(sealed: str) -> str:
    try:
        return _fernet().decrypt(sealed).decode()
    except InvalidToken:
        raise BadCredential(
            "The stored GitHub credential was encrypted with another secret key: "
            "restore FLAKEBOARD_SECRET_KEY, or connect to GitHub again."
        ) from None


def _fernet() -> Fernet:
    key = salted_hmac("flakeboard.github.vault", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
