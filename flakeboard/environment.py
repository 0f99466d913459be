"""Reads and checks the environment for the settings. An empty variable counts as unset."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def flag(name: str) -> bool:
    value = text(name, "0").lower()
    if value not in ("0", "1", "false", "true", "no", "yes"):
        raise ImproperlyConfigured(f"{name} is {value!r}: set it to 1 or 0.")
    return value in ("1", "true", "yes")


def count(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or int(value) < 1:
        raise ImproperlyConfigured(f"{name} is {value!r}: set it to a whole number, 1 or more.")
    return int(value)


def choice(name: str, choices: tuple[str, ...], default: str) -> str:
    value = text(name, default).lower()
    if value not in choices:
        raise ImproperlyConfigured(f"{name} is {value!r}: set it to one of {', '.join(choices)}.")
    return value


def url(name: str, default: str = "", schemes: tuple[str, ...] = ("https", "http")) -> str:
    value = text(name, default).rstrip("/")
    prefixes = tuple(f"{scheme}://" for scheme in schemes)
    if value and not value.startswith(prefixes):
        raise ImproperlyConfigured(f"{name} is not a URL: it must begin with {schemes[0]}://.")
    return value


def home() -> Path:
    """Return the data folder, and create it if it is missing."""
    folder = Path(text("FLAKEBOARD_HOME") or user_data_path("flakeboard", appauthor=False)).expanduser()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(
            f"Can't keep data in {folder} ({error.strerror}): set FLAKEBOARD_HOME to a writable folder."
        ) from None
    return folder.resolve()


def secret_key(folder: Path) -> str:
    """Return the key kept in the data folder, and create it on the first start."""
    path = folder / "secret-key"
    if not path.exists():
        try:
            _create_secret_key(path)
        except OSError as error:
            raise ImproperlyConfigured(
                f"Can't write in {folder} ({error.strerror}): check its disk, or set FLAKEBOARD_HOME."
            ) from None
    return path.read_text().strip()


def _create_secret_key(path: Path) -> None:
    # A hard link appears whole, and only once, so processes that start together get the same key.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(secrets.token_urlsafe(50))
        draft.flush()
        os.link(draft.name, path)


def last_address(file: Path) -> str:
    """Return where `serve` last listened, so that other commands print links that work."""
    address = ""
    if file.exists():
        address = file.read_text().strip()  # a full disk leaves it empty
    return address or "http://127.0.0.1:8000"


def database(folder: Path) -> dict[str, Any]:
    """Return Django's settings for the database: PostgreSQL if DATABASE_URL is set, or else SQLite."""
    address = url("DATABASE_URL", schemes=("postgres", "postgresql"))
    if address:
        return {**environ.Env.db_url_config(address), "CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True}
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": folder / "flakeboard.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # A writer takes the lock at once and waits its turn; readers never wait.
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            # mmap_size is modest, since mapped pages count as our memory and a huge report touches many.
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA journal_size_limit=8000000; PRAGMA mmap_size=32000000"
            ),
        },
    }


def hostname(address: str) -> str:
    return urlsplit(address).hostname or ""
