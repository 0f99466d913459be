"""Writes the list of tests as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator

from history import bulk
from history.queries.tests_list import TestRow

COLUMNS = (
    "id",
    "name",
    "state",
    "runs",
    "flakes",
    "flake_rate",
    "flake_rate_low",
    "flake_rate_high",
    "failures",
    "pulls_hit",
    "first_seen_at",
    "first_seen_commit",
    "owners",
)
_FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def csv_chunks(rows: Iterable[TestRow]) -> Iterator[str]:
    """Yield the header, and then the rows in batches."""
    yield _as_csv([COLUMNS])
    for batch in bulk.batches(rows):
        yield _as_csv(map(_cells, batch))


def _cells(row: TestRow) -> list[object]:
    """Return a value for each of the `COLUMNS`."""
    test = row.test
    rate = row.rate
    cells: list[object] = [test.pk, _escape_formula(test.name), test.state, rate.runs, rate.flakes]
    if rate.runs:
        cells += [round(rate.value, 6), round(rate.low, 6), round(rate.high, 6)]
    else:
        cells += ["", "", ""]
    cells += [row.failures, row.pulls_hit]
    cells.append(test.first_failure.at.isoformat() if test.first_failure else "")
    cells.append(_escape_formula(row.first_seen_commit or ""))
    cells.append(_escape_formula(" ".join(row.owners)))
    return cells


def _escape_formula(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    if cell.lstrip().startswith(_FORMULA_SIGNS) or cell.startswith(("\t", "\r", "\n")):
        return f"'{cell}"
    return cell


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # All text is quoted, so that a semicolon in a name starts no cell where that is the separator.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
