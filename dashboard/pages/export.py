"""Writes the lists of tests, repositories and owners as CSV."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseBase
from django.utils.http import content_disposition_header

from analysis.stats.rates import Rate
from dashboard.pages.period_filter import PeriodFilter
from history import bulk
from history.queries.flake_costs import FlakeCost
from history.queries.owners import OwnerRow
from history.queries.repositories import RepositoryRow
from history.queries.tests_list import TestRow
from history.time_lost import TimeLost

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
    "last_failed_at",
)
_RUN_COLUMNS = ("runs", "flaky_runs", "flaky_run_share")
_SHARED_COLUMNS = (
    *_RUN_COLUMNS,
    *(f"{column}_before" for column in _RUN_COLUMNS),
    "pulls_blocked",
    "minutes_lost",
    "flaky_tests",
    "broken_tests",
)
# A new column goes last, so that a script that counts columns keeps working.
_REPOSITORY_COLUMNS = ("repository", "simulated", *_SHARED_COLUMNS, "untimed_jobs")
_OWNER_COLUMNS = (
    "owner",
    *_SHARED_COLUMNS,
    "quarantines",
    "overdue_quarantines",
    "untimed_jobs",
    "suspended_quarantines",
)
_FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def refuses_bad_dates(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """A page says that it left bad dates out. A file can't, and would pass for one of those dates."""

    @wraps(view)
    def checked_view(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        errors = PeriodFilter(request.GET).date_errors
        if errors:
            return HttpResponseBadRequest(" ".join(errors), content_type="text/plain; charset=utf-8")
        return view(request, *args, **kwargs)

    return checked_view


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
    cells.append(row.last_failed_at.isoformat() if row.last_failed_at else "")
    return cells


def repositories_csv(rows: Iterable[RepositoryRow], costs: dict[int, FlakeCost]) -> str:
    """`costs` is by repository id. What we don't know is an empty cell."""
    lines: list[Iterable[object]] = [_REPOSITORY_COLUMNS]
    for row in rows:
        repository = row.repository
        cells: list[object] = [
            _escape_formula(repository.full_name),
            "yes" if repository.is_simulated else "no",
        ]
        cells += _run_cells(row.now.rate) + _run_cells(row.before.rate)
        if row.now.runs:
            cells += [costs.get(repository.pk, FlakeCost()).pulls_blocked, _minutes_cell(row.now.time_lost)]
        else:
            cells += [None, None]
        cells += [row.flaky_tests, row.broken_tests] if row.knows_tests else [None, None]
        cells.append(row.now.untimed_jobs if row.now.runs else None)
        lines.append(cells)
    return _as_csv(lines)


def owners_csv(rows: Iterable[OwnerRow]) -> str:
    lines: list[Iterable[object]] = [_OWNER_COLUMNS]
    for row in rows:
        figures = row.figures
        cells: list[object] = [_escape_formula(row.label)]
        cells += _run_cells(figures.comparison.now) + _run_cells(figures.comparison.before)
        if figures.runs:
            cells += [figures.cost.pulls_blocked, _minutes_cell(figures.cost.time_lost)]
        else:
            cells += [None, None]
        cells += [figures.flaky_tests, figures.broken_tests] if figures.knows_tests else [None, None]
        cells += [len(row.quarantines), row.overdue]
        cells.append(figures.cost.untimed_jobs if figures.runs else None)
        cells.append(row.suspended)
        lines.append(cells)
    return _as_csv(lines)


def download(filename: str, csv_text: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=filename)
    return HttpResponse(csv_text, "text/csv; charset=utf-8", headers={"Content-Disposition": disposition})


def _minutes_cell(time_lost: TimeLost) -> int | None:
    return None if time_lost.is_unknown else time_lost.minutes


def _run_cells(rate: Rate) -> list[object]:
    if not rate.runs:
        return [0, None, None]
    return [rate.runs, rate.flakes, round(rate.value, 6)]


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
