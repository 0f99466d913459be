"""One-time sign-in links: for the first admin, for invitations, and for a forgotten password."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.utils import timezone

from dashboard.models import SignInLink, User
from dashboard.sign_in import providers

PATH = "sign-in/link/"
LIFETIME = timedelta(days=1)
INVITATION_LIFETIME = timedelta(days=7)
FIRST_ADMIN = "admin"


def make_link(user: User | None = None, *, next_path: str = "", made_by: User | None = None) -> str:
    """Create a sign-in link and return its URL.

    Without `user`, it signs in the oldest admin. If there is no admin yet, opening it creates one.
    """
    secret = secrets.token_urlsafe(32)
    now = timezone.now()
    lifetime = INVITATION_LIFETIME if made_by else LIFETIME
    SignInLink.objects.filter(expires_at__lte=now).delete()
    SignInLink.objects.create(
        digest=_digest(secret),
        user=user or _oldest_admin(),
        made_by=made_by,
        next_path=next_path,
        expires_at=now + lifetime,
    )
    return f"{settings.SITE_URL}/{PATH}{secret}"


def find_link(secret: str) -> SignInLink | None:
    """Return the link with this secret, or None if it is unknown, used or expired."""
    links = SignInLink.objects.filter(digest=_digest(secret), expires_at__gt=timezone.now())
    return links.select_related("user").first()


def use_link(link: SignInLink) -> User | None:
    """Delete the link and return the user to sign in, or None if another request used it first."""
    with transaction.atomic():
        deleted, _ = SignInLink.objects.filter(pk=link.pk).delete()
        if not deleted:
            return None
        if link.user:
            return link.user
        # `serve` prints a first-admin link at every start, and logs keep them, so end them all.
        SignInLink.objects.filter(user=None).delete()
        return _oldest_admin() or _make_first_admin()


def is_needed_by(user: User) -> bool:
    """Return True if the user has no other way to sign in: no password, and no provider."""
    if user.managed_by or user.has_usable_password():
        return False
    return not any(is_connected for _, is_connected in providers.connections_of(user))


def is_needed_by_every_admin() -> bool:
    """Return True if no admin can sign in without a link, so that none can make one for another either."""
    return all(is_needed_by(admin) for admin in User.objects.filter(is_admin=True))


def _oldest_admin() -> User | None:
    """Leave out those whom a provider manages: this is the way back in when that provider is broken."""
    return User.objects.filter(is_admin=True, managed_by="").order_by("pk").first()


def _make_first_admin() -> User:
    name = FIRST_ADMIN
    if User.objects.filter(username__iexact=name).exists():
        name = f"{FIRST_ADMIN}-{secrets.token_hex(2)}"
    return User.objects.create(username=name, is_admin=True, password=make_password(None))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
