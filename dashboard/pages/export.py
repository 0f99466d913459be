"""The list of tests as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator

from history import bulk
from history.queries.tests import Listed

COLUMNS = (
    *("id", "name", "state", "runs", "flakes", "flake_rate", "flake_rate_low", "flake_rate_high"),
    *("failures", "pulls_hit", "first_seen_at", "first_seen_commit", "owners"),
)


def csv_lines(tests: Iterable[Listed]) -> Iterator[str]:
    yield _written([COLUMNS])
    for batch in bulk.batches(tests):
        yield _written(map(_row, batch))


def _row(listed: Listed) -> tuple[object, ...]:
    test, rate, first = listed.test, listed.rate, listed.test.first_failure
    shares = (round(share, 6) if rate.runs else "" for share in (rate.value, rate.low, rate.high))
    return (
        *(test.pk, _as_text(test.name), test.state, rate.runs, rate.flakes, *shares),
        *(listed.failures, listed.pulls_hit, first.at.isoformat() if first else ""),
        *(_as_text(listed.first_seen_commit or ""), _as_text(" ".join(listed.owners))),
    )


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    is_formula = cell.lstrip().startswith(tuple("=+-@＝＋－＠")) or cell.startswith(("\t", "\r", "\n"))
    return f"'{cell}" if is_formula else cell


def _written(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # All text is quoted, so that a semicolon in a name starts no cell where that is the separator.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
