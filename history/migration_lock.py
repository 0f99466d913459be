"""Lets one process at a time make or migrate a database. A process that dies gives its lock up."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.backends.base.base import BaseDatabaseWrapper
from filelock import FileLock

_ADVISORY_LOCK_ID = 0x666C616B  # any number that no other program on the database uses


@contextmanager
def migration_lock(connection: BaseDatabaseWrapper) -> Iterator[None]:
    """Waits for any other process that is migrating, and keeps others waiting until the block ends."""
    if connection.vendor == "sqlite":
        with FileLock(f"{connection.settings_dict['NAME']}.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK_ID])
        try:
            yield
        finally:
            if connection.is_usable():  # a lost connection has lost its lock already
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_ADVISORY_LOCK_ID])
