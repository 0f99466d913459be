"""What our management commands share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from history import disk, store, stored_secrets
from history.migration_lock import migration_lock
from history.models import Repository
from history.new_database import create_tables_if_empty

_FULL_NAME = re.compile(
    # https://git.example.com:8443/, git@github.com: or github.com/
    r"(?P<host>(?:https?://|git@)[^/:]+(?::\d+)?[/:]|github\.com/)?"
    r"(?P<name>[\w.-]+/[\w.-]+)"  # pallets/flask
    r"(?P<path>/.*)?",  # /actions/runs/42
    re.ASCII,
)
LONGEST_FULL_NAME = 200  # the length of its column
# After an upgrade. It is enough for a small database, and a worker does the rest of a large one.
REDACTING_SECONDS = 3


class Command(BaseCommand):
    """A command that first creates or migrates the database, and says in one line if that fails."""

    requires_system_checks = []
    # Django's own options would crowd ours out of --help.
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        with explaining_full_disk():
            open_database()
            return super().execute(*args, **options)


@contextmanager
def explaining_full_disk() -> Iterator[None]:
    """Turn the error of a full disk into a CommandError that says so."""
    try:
        yield
    except (DatabaseError, OSError) as error:
        if not disk.is_full_disk_error(error):
            raise
        raise CommandError(disk.full_disk_message(error)) from None


def open_database() -> None:
    """Get the database ready for a command, or raise CommandError."""
    try:
        with explaining_full_disk():
            migrate()
    except OperationalError as error:
        cause = str(error).strip().splitlines()[0]
        raise CommandError(
            f"Can't open the database ({cause}): check DATABASE_URL or FLAKEBOARD_HOME."
        ) from None
    except OSError as error:
        raise CommandError(
            f"Can't open {error.filename} ({error.strerror}): check FLAKEBOARD_HOME."
        ) from None
    stored_secrets.redact_stored_text(REDACTING_SECONDS)


def migrate() -> None:
    """Makes the database or brings it up to date. Several processes may call this at once."""
    # On SQLite, connecting needs the lock too: two processes can't switch a new file to WAL mode at once.
    with migration_lock(connection):
        create_tables_if_empty(connection)
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0, skip_checks=True)


def full_name_in(text: str) -> str | None:
    """Return OWNER/NAME, given just that or any URL of the repository. None if the text is neither."""
    match = _FULL_NAME.fullmatch(text.strip())
    if not match or len(match["name"]) > LONGEST_FULL_NAME:
        return None
    if not match["host"] and match["path"] not in (None, "/"):
        return None
    return match["name"].removesuffix(".git")


def full_name(text: str) -> str:
    name = full_name_in(text)
    if name is None:
        raise CommandError(f"{text!r} is not a repository: write it as OWNER/NAME, such as pallets/flask.")
    return name


def add_repository(text: str) -> Repository:
    repository = store.add_repository(full_name(text))
    if repository.is_simulated:
        raise CommandError(f"{repository.full_name} is the demo, which gets replaced: choose another name.")
    return repository


def find_repository(text: str) -> Repository:
    name = full_name(text)
    repository = Repository.objects.named(name).first()
    if repository is None:
        raise CommandError(f"There is no {name} here: add it with `flakeboard sync` or `flakeboard import`.")
    return repository
