"""Slows the guessing of passwords."""

import logging
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from dashboard.models import SignInTry

logger = logging.getLogger(__name__)

WINDOW = timedelta(minutes=15)
TRIES_PER_NAME = 10
TRIES_PER_ADDRESS = 50  # an office shares one


def allow_try(request: HttpRequest, name: str) -> bool:
    """Record a try at a password, and return False if the name or the address has had too many.

    Call this before the password is checked, so that parallel guesses can't slip through.
    """
    SignInTry.objects.filter(at__lt=timezone.now() - WINDOW).delete()
    this_try = SignInTry.objects.create(name=_hash_name(name), address=client_address(request))
    tries_of_name = SignInTry.objects.filter(name=this_try.name).count()
    tries_of_address = SignInTry.objects.filter(address=this_try.address).count()
    if tries_of_name <= TRIES_PER_NAME and tries_of_address <= TRIES_PER_ADDRESS:
        return True
    this_try.delete()  # a refused try doesn't count, so that the wait ends when we say it will
    # The name is left out, because people type passwords into the wrong box.
    limit = "name" if tries_of_name > TRIES_PER_NAME else "address"
    logger.warning("A sign-in was throttled", extra={"address": this_try.address, "limit": limit})
    return False


def clear_tries(name: str) -> None:
    """Forget a name's tries, once its owner has proved who they are."""
    SignInTry.objects.filter(name=_hash_name(name)).delete()


def _hash_name(name: str) -> str:
    # Upper case first, as databases do to match names: some letters have two lower cases.
    return salted_hmac(__name__, name.upper().casefold(), algorithm="sha256").hexdigest()


def client_address(request: HttpRequest) -> str:
    """Return the IP address that a request came from."""
    address = ""
    if settings.SECURE_PROXY_SSL_HEADER:
        # Our proxy adds the last address: "203.0.113.7, 198.51.100.2". A client can forge the earlier ones.
        address = request.headers.get("X-Forwarded-For", "").split(",")[-1].strip()
    if not address:
        address = str(request.META.get("REMOTE_ADDR", ""))
    return address[:64]
