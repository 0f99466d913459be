"""Inserts and updates many rows with `executemany`.

Django's `bulk_create` and `bulk_update` build SQL for each value, which takes longer than parsing the
report that the rows came from.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.db import connection, transaction
from django.db.models import Field, Model

T = TypeVar("T")
BATCH = 900  # older builds of SQLite allow 999 parameters in a query
ROWS_PER_CALL = 10_000  # bounds the memory that one `executemany` takes


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    """Yield the items in lists of `size`. By default each is short enough for any database's `IN (…)`."""
    remaining = iter(items)
    while True:
        batch = list(islice(remaining, size))
        if not batch:
            return
        yield batch


def insert(model: type[Model], rows: Iterable[Iterable[Any]], names: Sequence[str], **shared: Any) -> None:
    """Insert rows that hold the values of the fields in `names`. Those go to the database unconverted.

    Every other field has the same value in all rows: the one given in `shared`, or else its default.
    """
    fields = _fields(model, names)
    shared_values = []
    for field in model._meta.concrete_fields:
        if field.attname not in names and field is not model._meta.auto_field:
            fields.append(field)
            value = shared.get(field.attname, field.get_default())
            shared_values.append(field.get_db_prep_save(value, connection))
    columns = ", ".join(map(_column, fields))
    placeholders = ", ".join(["%s"] * len(fields))
    sql = f"INSERT INTO {_table(model)} ({columns}) VALUES ({placeholders})"
    _execute_many(sql, ([*row, *shared_values] for row in rows))


def update(model: type[Model], rows: Iterable[Sequence[Any]], names: Sequence[str]) -> None:
    """Update the fields in `names`. Each row holds their values, and then the primary key."""
    fields = _fields(model, names)
    database = transaction.get_connection()  # quicker than going through the `connection` proxy each time

    def parameters(row: Sequence[Any]) -> list[Any]:
        values = list(row)
        for index, field in enumerate(fields):
            values[index] = field.get_db_prep_save(values[index], database)
        return values

    assignments = ", ".join(f"{_column(field)} = %s" for field in fields)
    _execute_many(f"UPDATE {_table(model)} SET {assignments} WHERE id = %s", map(parameters, rows))


def _execute_many(sql: str, rows: Iterable[Sequence[Any]]) -> None:
    for batch in batches(rows, ROWS_PER_CALL):
        with transaction.atomic(savepoint=False), connection.cursor() as cursor:
            cursor.executemany(sql, batch)


def _fields(model: type[Model], names: Sequence[str]) -> list[Field[Any, Any]]:
    by_name = {field.attname: field for field in model._meta.concrete_fields}
    return [by_name[name] for name in names]


def _column(field: Field[Any, Any]) -> str:
    return connection.ops.quote_name(str(field.column))


def _table(model: type[Model]) -> str:
    return connection.ops.quote_name(model._meta.db_table)
