"""Bulk writes. Django builds SQL for each value, which costs more here than reading the report did."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.db import connection, transaction
from django.db.models import Field, Model

T = TypeVar("T")
BATCH = 900


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    """Lists short enough for any database's `IN (…)`."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def insert(model: type[Model], rows: Iterable[Sequence[Any]], names: Sequence[str], **same: Any) -> None:
    """Insert rows of plain values. Other fields take `same`, or their default, in every row."""
    given = [_field(model, name) for name in names]
    others = [
        field
        for field in model._meta.concrete_fields
        if field not in given and field is not model._meta.auto_field
    ]
    rest = [
        field.get_db_prep_save(same.get(field.attname, field.get_default()), connection) for field in others
    ]
    columns = ", ".join(_column(field) for field in (*given, *others))
    slots = ", ".join(["%s"] * (len(given) + len(others)))
    _run(f"INSERT INTO {_table(model)} ({columns}) VALUES ({slots})", ([*row, *rest] for row in rows))


def update(model: type[Model], rows: Iterable[Sequence[Any]], names: Sequence[str]) -> None:
    """Each row holds the values of `names`, then the primary key."""
    fields = [_field(model, name) for name in names]
    changes = ", ".join(f"{_column(field)} = %s" for field in fields)
    database = transaction.get_connection()
    _run(
        f"UPDATE {_table(model)} SET {changes} WHERE id = %s",
        (
            [*(f.get_db_prep_save(v, database) for f, v in zip(fields, row, strict=False)), row[-1]]
            for row in rows
        ),
    )


def _run(sql: str, rows: Iterable[Sequence[Any]]) -> None:
    for batch in batches(rows, 10_000):
        with transaction.atomic(savepoint=False), connection.cursor() as cursor:
            cursor.executemany(sql, batch)


def _field(model: type[Model], name: str) -> Field[Any, Any]:
    return next(field for field in model._meta.concrete_fields if field.attname == name)


def _column(field: Field[Any, Any]) -> str:
    return connection.ops.quote_name(str(field.column))


def _table(model: type[Model]) -> str:
    return connection.ops.quote_name(model._meta.db_table)
