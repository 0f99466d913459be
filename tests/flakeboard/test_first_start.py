"""Commands that start at the same moment on a data folder and a database that don't exist yet."""

import subprocess
import sys
from contextlib import nullcontext
from functools import partial

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from tests.instances import Instance, postgres_database

COMMANDS = [("token", "acme/shop"), ("token", "acme/shop"), ("migrate",)]


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def test_commands_started_together_all_succeed(database, tmp_path, request):
    instance = Instance(tmp_path / "home")
    if database == "postgresql":
        instance.environment["DATABASE_URL"] = request.getfixturevalue("database_url")
    try:
        processes = [instance.start("flakeboard", *command) for command in COMMANDS]
        statuses = [process.wait() for process in processes]
    finally:
        instance.stop()
    assert statuses == [0] * len(COMMANDS), instance.log.read_text()
    assert instance.evaluate("[Repository.objects.count(), Token.objects.count()]", "ingest.tokens") == [1, 2]


def schema():
    """Every table's columns, indexes and constraints, and the applied migrations."""
    migrations = MigrationRecorder(connection).applied_migrations()
    tables = {"migrations": sorted(map(list, migrations))}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            columns = connection.introspection.get_table_description(cursor, table)
            described = [
                (column.name, column.type_code, column.internal_size, column.null_ok) for column in columns
            ]
            for constraint in connection.introspection.get_constraints(cursor, table).values():
                described.append([constraint[key] for key in ("columns", "unique", "foreign_key", "check")])
            tables[table] = sorted(map(str, described))
    # Django's own migrations and models disagree on the size of this unused table's id.
    del tables["auth_group_permissions"]
    return tables


def schema_after(command, home, database_url):
    instance = Instance(home, DATABASE_URL=database_url)
    instance.run(*command)
    return instance.evaluate("schema()", "tests.flakeboard.test_first_start")


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.services)])
def test_a_new_database_is_the_same_as_one_that_ran_every_migration(database, tmp_path):
    new_database = postgres_database if database == "postgresql" else partial(nullcontext, "")
    with new_database() as first_url, new_database() as second_url:
        from_models = schema_after(["token", "acme/shop"], tmp_path / "first", first_url)
        from_migrations = schema_after(["migrate"], tmp_path / "second", second_url)
    assert from_models == from_migrations


# Says that it is ready, and makes the key only when told to, so that all processes do so at once.
MAKE_KEY = """
from flakeboard import environment
print(flush=True)
input()
print(environment.secret_key(environment.home()))
"""


def test_processes_started_together_agree_on_one_secret_key(instance, tmp_path):
    home = tmp_path / "not" / "made" / "yet"
    processes = []
    for _ in range(4):
        process = subprocess.Popen(
            [sys.executable, "-c", MAKE_KEY],
            env=instance.environment | {"FLAKEBOARD_HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        processes.append(process)
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    keys = {process.communicate()[0].strip() for process in processes}
    assert keys == {(home / "secret-key").read_text()}
    assert len(keys.pop()) >= 50
