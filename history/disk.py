"""Recognises a full disk, and says what to do about it."""

import errno
import shutil

from django.conf import settings
from django.db import DatabaseError, connection

# With less than this free, a write of ordinary size may fail at any moment.
FULL_BELOW_BYTES = 10 * 1024 * 1024
_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_POSTGRES_DISK_FULL = "53100"


def free_bytes() -> int:
    """Return the free space on the disk of the data folder."""
    return shutil.disk_usage(settings.HOME).free


def is_full() -> bool:
    """True if SQLite's disk is full. We can't see PostgreSQL's."""
    return connection.vendor == "sqlite" and free_bytes() < FULL_BELOW_BYTES


def is_full_disk_error(error: BaseException | None) -> bool:
    if isinstance(error, OSError):
        return error.errno in _NO_SPACE_ERRNOS
    if not isinstance(error, DatabaseError):
        return False
    if getattr(error.__cause__, "sqlstate", None) == _POSTGRES_DISK_FULL:
        return True
    # SQLite's error is vaguer if it can't create or grow the files beside the database.
    is_vague = "disk I/O error" in str(error) or "unable to open" in str(error)
    return "disk is full" in str(error) or (is_vague and is_full())


def full_disk_message(error: BaseException) -> str:
    """Say which disk to make room on, for whoever runs Flakeboard."""
    if isinstance(error, OSError):
        where = f"that holds {error.filename}" if error.filename else "for data, temporary files or output"
        return f"The disk {where} is full: make room, and try again."
    if connection.vendor == "postgresql":
        return "PostgreSQL's disk is full: make room, and try again."
    return f"The disk that holds {settings.HOME} is full: make room, and try again."
