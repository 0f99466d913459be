"""Backs up a SQLite database to a file, and restores such a file into SQLite or PostgreSQL."""

import logging
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from history import bulk
from history.planner import analyze_grown_tables

_BACKUP_ALIAS = "backup"  # the backup's name in Django's `connections` while it is restored
ROWS_AT_ONCE = 100  # a row can hold a whole report, so this bounds the memory

logger = logging.getLogger(__name__)


class BackupError(Exception):
    """The message is for the user."""


def back_up(target: Path) -> None:
    """Write a consistent copy, even while others write. The file appears whole or not at all."""
    if connection.vendor != "sqlite":
        raise BackupError("This database is PostgreSQL: back it up with pg_dump (docs/tasks/operating.md).")
    if target.exists():
        raise BackupError(f"{target} exists already: name a new file.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(draft)])
            draft.chmod(0o600)
            draft.rename(target)
    except (OSError, DatabaseError) as error:
        cause = getattr(error, "strerror", error)
        raise BackupError(f"Can't write {target} ({cause}): choose another folder.") from None
    logger.info("Wrote a backup", extra={"file": target, "bytes": target.stat().st_size})


def restore(source: Path) -> int:
    """Fill an empty database from a backup of this or an earlier version. Returns how many rows it held."""
    models = _our_models()
    if any(model._base_manager.exists() for model in models):
        raise BackupError("This database isn't empty: point DATABASE_URL or FLAKEBOARD_HOME at a new one.")
    with _migrated_copy(source), transaction.atomic():
        for model in models:
            _copy_table(model)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), models):
                cursor.execute(statement)
    analyze_grown_tables()
    row_count = sum(model._base_manager.count() for model in models)
    logger.info("Restored a backup", extra={"file": source, "rows": row_count})
    return row_count


def _our_models() -> list[type[Model]]:
    """Return the models to restore. Django's own hold only sessions and what `migrate` puts there."""
    models = []
    for model in apps.get_models(include_auto_created=True):
        if not model._meta.app_config.name.startswith("django."):
            models.append(model)
    return models


def _copy_table(model: type[Model]) -> None:
    fields = model._meta.concrete_fields
    names = [field.attname for field in fields]
    database = transaction.get_connection()

    def convert(row: tuple[Any, ...]) -> list[Any]:
        values = list(row)
        for index, field in enumerate(fields):
            if values[index] is not None:
                values[index] = field.get_db_prep_save(values[index], database)
        return values

    rows = model._base_manager.using(_BACKUP_ALIAS).values_list(*names).iterator(chunk_size=ROWS_AT_ONCE)
    for batch in bulk.batches(rows, ROWS_AT_ONCE):
        bulk.insert(model, map(convert, batch), names)


@contextmanager
def _migrated_copy(source: Path) -> Iterator[None]:
    """Copy the backup, migrate the copy, and keep it open as `_BACKUP_ALIAS`. The backup is not changed."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "backup.sqlite3")
        try:
            shutil.copyfile(source, copy)
        except OSError as error:
            raise BackupError(f"Can't open {source}: {error.strerror}.") from None
        applied = _applied_migrations(copy)
        if ("history", "0001_initial") not in applied:
            raise BackupError(f"{source} is not a Flakeboard backup: make one with `flakeboard backup`.")
        if applied - set(MigrationLoader(None).graph.nodes):
            raise BackupError(f"{source} was made by a newer Flakeboard: upgrade first.")

        # Django fills in a database's default settings only for a whole DATABASES setting.
        databases = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": copy}}
        connections.settings[_BACKUP_ALIAS] = connections.configure_settings(databases)["default"]
        try:
            call_command("migrate", database=_BACKUP_ALIAS, verbosity=0, skip_checks=True)
            yield
        finally:
            connections[_BACKUP_ALIAS].close()
            del connections[_BACKUP_ALIAS]
            del connections.settings[_BACKUP_ALIAS]


def _applied_migrations(path: Path) -> set[tuple[str, str]]:
    """Return the app and name of each migration in a file. There are none unless it is a Django database."""
    try:
        with closing(sqlite3.connect(path)) as database:
            return set(database.execute("SELECT app, name FROM django_migrations"))
    except sqlite3.Error:
        return set()
