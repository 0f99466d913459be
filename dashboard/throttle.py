"""Slows the guessing of passwords."""

from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from dashboard.models import SignInTry

WINDOW = timedelta(minutes=15)
TRIES_PER_NAME = 10
TRIES_PER_ADDRESS = 50  # an office shares one


def admit(request: HttpRequest, name: str) -> bool:
    """Counts the try before its password is checked, so that parallel guesses can't slip through."""
    SignInTry.objects.filter(at__lt=timezone.now() - WINDOW).delete()
    this = SignInTry.objects.create(name=_hashed(name), address=_address(request))
    if (
        SignInTry.objects.filter(name=this.name).count() <= TRIES_PER_NAME
        and SignInTry.objects.filter(address=this.address).count() <= TRIES_PER_ADDRESS
    ):
        return True
    this.delete()  # so that the wait ends when we say it will
    return False


def forgive(name: str) -> None:
    SignInTry.objects.filter(name=_hashed(name)).delete()


def _hashed(name: str) -> str:
    # Upper case first, as databases do to match names: some letters have two lower cases.
    return salted_hmac(__name__, name.upper().casefold(), algorithm="sha256").hexdigest()


def _address(request: HttpRequest) -> str:
    """Behind our TLS proxy, the address that it added. A client can write all the earlier ones."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    return (forwarded.rpartition(",")[2].strip() or str(request.META.get("REMOTE_ADDR", "")))[:64]
