"""API tokens. They are long and random, so a fast hash protects them."""

import hashlib
import secrets
from contextlib import suppress

from django.db import OperationalError
from django.utils import timezone

from history.models import Repository
from ingest.models import Token

PREFIX = "flakeboard_"  # so that secret scanners and people can tell what it is


def create(repository: Repository, label: str = "") -> str:
    """Create a token and return its secret. Only a hash is stored, so it can't be shown again."""
    secret = PREFIX + secrets.token_hex(20)
    Token.objects.create(repository=repository, digest=digest(secret), ending=secret[-4:], label=label)
    return secret


def repository_for(secret: str) -> Repository | None:
    """Return the token's repository, or None for an unknown token. Records the day it was last used."""
    token = Token.objects.select_related("repository").filter(digest=digest(secret.strip())).first()
    if token is None:
        return None
    today = timezone.now().date()
    if token.last_used_on != today:  # one write a day, so that reading doesn't wait for the write lock
        with suppress(OperationalError):  # reading must still work on a full disk
            Token.objects.filter(pk=token.pk).update(last_used_on=today)
    return token.repository


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
