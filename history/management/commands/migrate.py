from typing import Any

from django.core.management.commands import migrate
from django.db import connections

from history.commands import explaining_full_disk
from history.migration_lock import migration_lock


class Command(migrate.Command):
    """Django's own command, which first waits for any other process that is migrating."""

    help = "Create or upgrade the database. The other commands do so themselves."

    def execute(self, *args: Any, **options: Any) -> Any:
        with explaining_full_disk(), migration_lock(connections[options["database"]]):
            return super().execute(*args, **options)
