"""Copies of a SQLite database, and the way from one into any database."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.apps import apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from history import bulk
from history.planner import analyze_grown_tables

_SOURCE = "backup"


class BackupError(Exception):
    """The message is for the user."""


def back_up(target: Path) -> None:
    """A consistent copy, taken while others read and write. It appears whole or not at all."""
    if connection.vendor != "sqlite":
        raise BackupError("This database is PostgreSQL: back it up with pg_dump (see docs/operating.md).")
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
        raise BackupError(f"Can't write {target}: {getattr(error, 'strerror', error)}.") from None


def restore(source: Path) -> int:
    """Fill an empty database from a backup of this or an earlier version. Returns how many rows it held."""
    models = [
        model
        for model in apps.get_models(include_auto_created=True)
        if not model._meta.app_config.name.startswith("django.")
    ]
    if any(model._base_manager.exists() for model in models):
        raise BackupError("This database isn't empty: point DATABASE_URL or FLAKEBOARD_HOME at a new one.")
    with _opened(source), transaction.atomic():
        for model in models:
            _copy(model)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), models):
                cursor.execute(statement)
    analyze_grown_tables()
    return sum(model._base_manager.count() for model in models)


def _copy(model: type[Model]) -> None:
    fields, database = model._meta.concrete_fields, transaction.get_connection()
    names = [field.attname for field in fields]
    rows = model._base_manager.using(_SOURCE).values_list(*names).iterator(chunk_size=100)
    prepared = (
        [
            None if value is None else field.get_db_prep_save(value, database)
            for field, value in zip(fields, row, strict=True)
        ]
        for row in rows
    )
    for batch in bulk.batches(prepared, 100):
        bulk.insert(model, batch, names)


@contextmanager
def _opened(source: Path) -> Iterator[None]:
    """A migrated copy of the backup, as the database `_SOURCE`. The backup itself is left as it is."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "backup.sqlite3")
        try:
            shutil.copyfile(source, copy)
            with closing(sqlite3.connect(copy)) as database:
                applied = set(database.execute("SELECT app, name FROM django_migrations"))
        except OSError as error:
            raise BackupError(f"Can't open {source}: {error.strerror}.") from None
        except sqlite3.Error:
            applied = set()
        if ("history", "0001_initial") not in applied:
            raise BackupError(f"{source} is not a Flakeboard backup: make one with `flakeboard backup`.")
        if applied - set(MigrationLoader(None).graph.nodes):
            raise BackupError(f"{source} was made by a newer Flakeboard: upgrade first.")
        wanted = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": copy}}
        connections.settings[_SOURCE] = connections.configure_settings(wanted)["default"]
        try:
            call_command("migrate", database=_SOURCE, verbosity=0, skip_checks=True)
            yield
        finally:
            connections[_SOURCE].close()
            del connections[_SOURCE], connections.settings[_SOURCE]
