"""SQL for queries over thousands of rows, where Django's work on each value would outweigh the query."""

from collections.abc import Iterable
from typing import Any

from django.db import connection as database
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import F, FloatField, Func, Lookup
from django.db.models.functions import Collate
from django.db.models.lookups import IContains
from django.db.models.sql.compiler import SQLCompiler

Sql = tuple[str, tuple[Any, ...]]


class Seconds(Func):
    """A time as seconds since the epoch: exactly what `datetime.timestamp` gives."""

    arity = 1
    output_field = FloatField()
    template = "date_part('epoch', %(expressions)s)"

    def as_sqlite(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper, **context: Any) -> Sql:
        # SQLite's date functions round to milliseconds, so the fraction is read from the text.
        text, values = compiler.compile(self.get_source_expressions()[0])
        whole, fraction = f"strftime('%%s', substr({text}, 1, 19))", f"CAST(substr({text}, 21) AS INTEGER)"
        return f"({whole} * 1000000 + {fraction}) / 1e6", (*values, *values)

    def get_db_converters(self, connection: BaseDatabaseWrapper) -> list[Any]:
        return []


class Among(Lookup[str]):
    """As `field__in=ids`, for any number of ids: they travel as one value."""

    prepare_rhs = False

    def __init__(self, field: str, ids: Iterable[int]) -> None:
        super().__init__(F(field), ",".join(map(str, ids)))

    def as_sqlite(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> Sql:
        column, values = self.process_lhs(compiler, connection)
        return f"{column} IN (SELECT value FROM json_each(%s))", (*values, f"[{self.rhs}]")

    def as_postgresql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> Sql:
        column, values = self.process_lhs(compiler, connection)
        return f"{column} = ANY(%s::bigint[])", (*values, f"{{{self.rhs}}}")


def has_word(field: str, word: str) -> IContains:
    """As `field__icontains=word`. PostgreSQL is quicker if it need only know the cases of ASCII."""
    is_plain = database.vendor == "postgresql" and word.isascii()
    return IContains(Collate(field, "C") if is_plain else F(field), word)
