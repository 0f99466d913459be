"""Keeps PostgreSQL's query planner informed. Without statistics, pages take several times as long."""

from django.db import connection

GROWTH = 1.25  # statistics are renewed once a table is this many times the size at which they were taken
FEW_PAGES = 4  # any plan is quick on these

_GROWN_TABLES = """
    SELECT relname FROM pg_class
    WHERE relname = ANY(%s) AND pg_table_is_visible(oid)
    AND pg_relation_size(oid) / current_setting('block_size')::int > relpages * %s + %s
"""


def analyze_grown_tables() -> None:
    """Run ANALYZE on our tables that have grown.

    Autovacuum does the same, but it may be off, and it comes too late for the end of an import.
    """
    if connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        cursor.execute(_GROWN_TABLES, [connection.introspection.django_table_names(), GROWTH, FEW_PAGES])
        for (table,) in cursor.fetchall():
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {connection.ops.quote_name(table)}")
