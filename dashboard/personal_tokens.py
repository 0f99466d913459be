"""Personal API tokens. They only read, and have no access of their own: each use asks what its owner has."""

import secrets

from django.utils import timezone

from dashboard.models import PersonalToken, User
from ingest.tokens import digest

PREFIX = "fbp_"  # tells it from a repository's token


def create(user: User, label: str = "") -> str:
    """Create a token and return its secret. Only a hash is stored, so it can't be shown again."""
    secret = PREFIX + secrets.token_hex(20)
    user.personal_tokens.create(digest=digest(secret), ending=secret[-4:], label=label)
    return secret


def owner_of(secret: str) -> User | None:
    """Return the token's owner, or None for an unknown token. Records the day it was last used."""
    token = PersonalToken.objects.select_related("user").filter(digest=digest(secret)).first()
    if token is None:
        return None
    today = timezone.now().date()
    if token.last_used_on != today:  # one write a day, so that reading doesn't wait for the write lock
        PersonalToken.objects.filter(pk=token.pk).update(last_used_on=today)
    return token.user
