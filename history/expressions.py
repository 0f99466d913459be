"""SQL for queries over thousands of rows, where Django's work on each value would outweigh the query."""

import re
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
        # The text is like 2026-01-06 08:12:35.775894.
        seconds = f"strftime('%%s', substr({text}, 1, 19))"
        microseconds = f"CAST(substr({text}, 21) AS INTEGER)"
        return f"({seconds} * 1000000 + {microseconds}) / 1e6", (*values, *values)

    def get_db_converters(self, connection: BaseDatabaseWrapper) -> list[Any]:
        return []  # it is a float already, and Django would call float() on each


class Among(Lookup[str]):
    """A filter like `field__in=ids` that takes any number of ids, because it sends them as one parameter.

    For example: `Failure.objects.filter(Among("job", job_ids))`.
    """

    prepare_rhs = False

    def __init__(self, field: str, ids: Iterable[int]) -> None:
        super().__init__(F(field), ",".join(map(str, ids)))

    def as_sqlite(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> Sql:
        column, values = self.process_lhs(compiler, connection)
        return f"{column} IN (SELECT value FROM json_each(%s))", (*values, f"[{self.rhs}]")

    def as_postgresql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> Sql:
        column, values = self.process_lhs(compiler, connection)
        return f"{column} = ANY(%s::bigint[])", (*values, f"{{{self.rhs}}}")


class _ContainsInAnyCase(Lookup[str]):
    """Like `icontains`, for a word that isn't ASCII.

    SQLite knows the cases of ASCII letters only, and so does PostgreSQL in the "C" locale.
    So the pattern spells out each letter's cases: "är" becomes `*[Ää][Rr]*` or `(?:Ä|ä)(?:R|r)`.
    """

    prepare_rhs = False

    def as_sqlite(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> Sql:
        column, values = self.process_lhs(compiler, connection)
        pattern = ""
        for character in self.rhs:
            cases = _cases_of(character)
            if len(cases) > 1 or character in "*?[":
                pattern += f"[{''.join(cases)}]"
            else:
                pattern += character
        return f"{column} GLOB %s", (*values, f"*{pattern}*")

    def as_postgresql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> Sql:
        column, values = self.process_lhs(compiler, connection)
        pattern = ""
        for character in self.rhs:
            cases = [re.escape(case) for case in _cases_of(character)]
            pattern += f"(?:{'|'.join(cases)})"
        return f"{column} ~ %s", (*values, pattern)


def _cases_of(character: str) -> list[str]:
    cases = {character, character.lower(), character.upper(), character.upper().lower()}
    if "Σ" in cases:
        cases.add("ς")  # its small form at the end of a word
    return sorted(case for case in cases if len(case) == 1)


def has_word(field: str, word: str) -> Lookup[str]:
    """Return a filter like `field__icontains=word` that ignores case in every alphabet."""
    if not word.isascii():
        return _ContainsInAnyCase(F(field), word)
    if database.vendor == "postgresql":
        # The "C" collation changes the case of ASCII letters only, which is quicker.
        return IContains(Collate(field, "C"), word)
    return IContains(F(field), word)
