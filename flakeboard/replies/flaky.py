"""The list that `flaky` prints."""

from typing import Any

from django.core.management import CommandError
from django.db.models import QuerySet

from analysis.stats.enums import State
from analysis.wording import count, one_line, percent
from dashboard.api.tests import TestSummary
from flakeboard.client.questions import FlakyQuestion, Reply
from flakeboard.replies.repositories import choose_repository, name_of
from flakeboard.replies.staleness import with_warning
from history.models import Repository
from history.queries.list_filters import LONGEST_PERIOD, LONGEST_SEARCH, TestOrder, TestSearch
from history.queries.period_stats import PeriodStats
from history.queries.scope import RunScope
from history.queries.tests_list import TestList, TestRow, list_tests

MOST_TESTS = 1000
_HEADINGS = ("ID", "RATE", "FLAKES/RUNS", "PULLS HIT", "LAST FAILED", "TEST")


def reply(question: FlakyQuestion, readable: QuerySet[Repository]) -> Reply:
    if not 1 <= question.days <= LONGEST_PERIOD:
        raise CommandError(f"--days must be from 1 to {LONGEST_PERIOD}.")
    if not 1 <= question.limit <= MOST_TESTS:
        raise CommandError(f"--limit must be from 1 to {MOST_TESTS}.")
    repository = choose_repository(question, readable)
    search = TestSearch(one_line(question.search, LONGEST_SEARCH), State.FLAKY, TestOrder.IMPACT)
    tests = list_tests(PeriodStats(RunScope(repository, question.days)), search, 0, question.limit)

    items = [_as_json(repository, row) for row in tests.items]
    data = {"repository": repository.full_name, "days": question.days, "count": tests.count, "items": items}
    text = "\n".join(_lines(repository, search, question.days, tests))
    return with_warning(Reply(text, data), repository)


def _as_json(repository: Repository, row: TestRow) -> dict[str, Any]:
    return TestSummary.of(repository, row).model_dump(mode="json") | {"owners": list(row.owners)}


def _lines(repository: Repository, search: TestSearch, days: int, tests: TestList) -> list[str]:
    where = name_of(repository)
    if not any(tests.states.values()):
        if search.text:
            return [f"No test in {where} matches {search.text!r}."]
        return [f"We know of no test at all in {where}: its runs may not have been read yet."]
    if search.text:
        where += f" for {search.text!r}"

    lines = [f"No test is known to be flaky in {where}."]
    if tests.items:
        lines = [
            f"{count(tests.count, 'flaky test')} in {where}, the most harmful first. "
            f"The figures cover the last {count(days, 'day')}.",
            "",
            *_table([_HEADINGS, *map(_cells, tests.items)]),
            "",
        ]
        if tests.count > len(tests.items):
            lines.append(f"And {tests.count - len(tests.items):,} more: raise --limit to see them.")
        lines.append(f"To fix one: flakeboard brief {tests.items[0].test.pk} --repo {repository.full_name}")
    if tests.states[State.BROKEN]:
        broken = count(tests.states[State.BROKEN], "broken test")
        lines.append(f"Not listed: {broken}, failing steadily on the default branch.")
    return lines


def _cells(row: TestRow) -> tuple[str, ...]:
    name = one_line(row.test.name)
    if row.test.folder:
        name += f" (in {one_line(row.test.folder)})"
    if row.owners:
        name += f"  {one_line(' '.join(row.owners), 80)}"
    return (
        str(row.test.pk),
        percent(row.rate.value) if row.rate.runs else "-",
        f"{row.rate.flakes:,}/{row.rate.runs:,}",
        f"{row.pulls_hit:,}",
        f"{row.last_failed_at:%Y-%m-%d}" if row.last_failed_at else "-",
        name,
    )


def _table(rows: list[tuple[str, ...]]) -> list[str]:
    """Align all columns but the last to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for *figures, name in rows:
        cells = [figure.rjust(width) for figure, width in zip(figures, widths, strict=False)]
        lines.append("  ".join([*cells, name]))
    return lines
