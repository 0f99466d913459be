"""The users whom providers manage. A name or an email address never decides who someone is."""

import re

from django.contrib.auth.hashers import make_password

from dashboard.models import User

LONGEST_NAME = 140  # the column's length, less room for a number


def create(kind: str, wanted_name: str) -> User:
    return User.objects.create(
        username=_free_name(wanted_name, own_name=""), managed_by=kind, password=make_password(None)
    )


def rename(user: User, wanted_name: str) -> None:
    """Follow the user's name at their provider."""
    name = _free_name(wanted_name, own_name=user.username)
    if name != user.username:
        user.username = name
        user.save(update_fields=["username"])


def _free_name(wanted_name: str, own_name: str) -> str:
    """Return the wanted name, or one such as "ada-2" if somebody else has it."""
    stem = re.sub(r"[^\w.@+-]+", "-", wanted_name)[:LONGEST_NAME].strip("-") or "member"
    others = User.objects.exclude(username=own_name)
    name = stem
    number = 1
    while others.filter(username__iexact=name).exists():
        number += 1
        name = f"{stem}-{number}"
    return name
