"""Searches, orders and pages the list of tests."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import compress

import numpy as np
import pandas as pd
from django.db.models import QuerySet

from analysis.stats.enums import State
from analysis.stats.rates import Rate
from history import bulk
from history.models import Repository, Test
from history.packing import IdSet
from history.queries.failures import with_first_failure
from history.queries.insights import owners_of
from history.queries.list_filters import TestOrder, TestSearch
from history.queries.period_stats import PeriodStats, as_datetime, count_distinct
from history.queries.tests_in_scope import find_tests_in_scope
from history.queries.tests_search import search_test_ids

# For each order, the columns of `_ranking_table` to sort by. All are descending.
_SORT_COLUMNS = {
    TestOrder.IMPACT: ["urgency", "pulls", "failures"],
    TestOrder.RATE: ["rate", "flakes"],
    TestOrder.FAILURES: ["failures"],
    TestOrder.PULLS: ["pulls", "failures"],
    TestOrder.RECENT: ["last_at"],
}
_URGENCY = {
    State.BROKEN: 3,
    State.FLAKY: 2,
    State.RESOLVED: 1,
    State.HEALTHY: 0,
    State.SKIPPED: -1,
    State.REMOVED: -2,
}


@dataclass(frozen=True)
class TestRow:
    """A test, with its figures for a period."""

    test: Test  # with the run of its first failure loaded
    rate: Rate
    failures: int  # flakes or not, re-runs included
    pulls_hit: int  # pull requests that it turned red
    last_failed_at: datetime | None
    owners: tuple[str, ...]

    @property
    def first_seen_commit(self) -> str | None:
        first_failure = self.test.first_failure
        if first_failure is None:
            return None
        return first_failure.job.attempt.run.sha or None


@dataclass(frozen=True)
class TestList:
    count: int  # over all pages
    states: dict[State, int]  # how many tests in each state are in scope and fit the search text
    items: list[TestRow]


def list_tests(stats: PeriodStats, search: TestSearch, offset: int, limit: int) -> TestList:
    """Return one page of the tests that fit the search."""
    failure_counts = _count_failures(stats.failures)
    matches = _Matches(stats, failure_counts, search)
    rows = _load_rows(stats, failure_counts, matches.page_of_ids(offset, limit))
    return TestList(matches.count, matches.state_counts, rows)


def iterate_tests(stats: PeriodStats, search: TestSearch) -> Iterator[TestRow]:
    """Yield every test that fits the search, loading them in batches."""
    failure_counts = _count_failures(stats.failures)
    matches = _Matches(stats, failure_counts, search)
    for test_ids in bulk.batches(matches.page_of_ids(0, matches.count)):
        yield from _load_rows(stats, failure_counts, test_ids)


def load_test_row(stats: PeriodStats, test_id: int) -> TestRow:
    return load_test_rows(stats, [test_id])[0]


def load_test_rows(stats: PeriodStats, test_ids: list[int]) -> list[TestRow]:
    """Return a row for each id, in their order. An id may be given twice."""
    failures = stats.failures[stats.failures["test"].isin(test_ids)]
    distinct_ids = sorted(set(test_ids))
    rows = {row.test.pk: row for row in _load_rows(stats, _count_failures(failures), distinct_ids)}
    return [rows[test_id] for test_id in test_ids]


class _Matches:
    """The ids of the tests that fit a search, in its order.

    Tests that failed in the period or aren't healthy are ranked in memory. The others, which are nearly
    all, have nothing to rank them by. They follow in order of id, and are read only if a page needs them.
    """

    def __init__(self, stats: PeriodStats, failure_counts: pd.DataFrame, search: TestSearch) -> None:
        repository = stats.scope.repository
        in_scope = find_tests_in_scope(stats)
        states = _unhealthy_states(repository)
        if in_scope is not None:
            states = dict(compress(states.items(), in_scope.holds(list(states))))
        table = _ranking_table(stats, failure_counts, states)
        if not search.state:
            # A skipped or removed test that didn't fail has no claim to stand before the healthy ones.
            table = table[(table["urgency"] >= 0) | (table["failures"] > 0)]
        counted_ids = set(states)

        self._all_ids: Sequence[int] | QuerySet[Test, int]
        if search.text or in_scope is not None:
            self._all_ids = _matching_ids(repository, search, in_scope, ranked_ids=table.index.tolist())
            total = len(self._all_ids)
            counted_ids.intersection_update(self._all_ids)
            table = table[table.index.isin(self._all_ids)]
        else:
            self._all_ids = repository.tests.current().order_by("pk").values_list("pk", flat=True)
            # Unlike `current().count()`, this reads an index and not every test.
            total = repository.tests.count() - len(Test.objects.joined_in(repository))
        self._ids_in_table = set(table.index.tolist())
        self.state_counts = _count_states(counted_ids, states, total)

        self.count = total
        if search.state:
            state = State(search.state)
            self.count = self.state_counts[state]
            table = table[table["urgency"] == _URGENCY[state]]
        ranked = table.sort_values(_SORT_COLUMNS[search.order], ascending=False, kind="stable")
        self._ranked_ids: list[int] = ranked.index.tolist()

    def page_of_ids(self, offset: int, limit: int) -> list[int]:
        page = self._ranked_ids[offset : offset + limit]
        has_unranked = self.count > len(self._ranked_ids)
        if len(page) == limit or not has_unranked or offset >= self.count:
            return page

        start = max(offset - len(self._ranked_ids), 0)
        end = start + limit - len(page)
        # Even if every test of the table is among these, enough others are left to fill the page.
        candidates = self._all_ids[: len(self._ids_in_table) + end]
        unranked = [test_id for test_id in candidates if test_id not in self._ids_in_table]
        return page + unranked[start:end]


def _matching_ids(
    repository: Repository, search: TestSearch, in_scope: IdSet | None, ranked_ids: list[int]
) -> list[int]:
    """Return, in order, the ids of the tests that are in scope and fit the search text."""
    if search.text:
        test_ids = search_test_ids(repository, search, ranked_ids)
    else:
        # Old names are never in scope. Without `current()`, this reads an index and not every test.
        test_ids = list(repository.tests.values_list("pk", flat=True))
    if in_scope is not None:
        test_ids = list(compress(test_ids, in_scope.holds(test_ids)))
    return sorted(test_ids)


def _unhealthy_states(repository: Repository) -> dict[int, State]:
    """Return the state of each test that isn't healthy, by id."""
    wanted = {state.value: state for state in State if state is not State.HEALTHY}
    tests = repository.tests.filter(state__in=list(wanted))
    states: dict[int, State] = {}
    # Old names are left out here: given `current()`, SQLite would choose the wrong index.
    for test_id, state, joined_to in tests.values_list("pk", "state", "joined_to"):
        if not joined_to:
            states[test_id] = wanted[state]
    return states


def _count_states(test_ids: set[int], unhealthy_states: dict[int, State], total: int) -> dict[State, int]:
    """Count the unhealthy tests among `test_ids` by state. The rest of `total` are healthy."""
    counts = Counter[State]()
    for test_id, state in unhealthy_states.items():
        if test_id in test_ids:
            counts[state] += 1
    counts[State.HEALTHY] = total - counts.total()
    return {state: counts[state] for state in State}


def _count_failures(failures: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each test id among the failures, with its `failures`, `last_at` and `pulls`."""
    times = failures.groupby("test")["at"]
    counts = pd.DataFrame({"failures": times.size(), "last_at": times.max()})
    counts = counts.drop(0, errors="ignore")  # the failures that have no test
    # A failure that passed on retry turned no pull request red.
    red_pulls = np.where(failures["on_retry"], 0, failures["pull"])
    pulls = count_distinct(red_pulls, by=failures["test"])
    return counts.assign(pulls=pulls.reindex(counts.index, fill_value=0))


def _ranking_table(
    stats: PeriodStats, failure_counts: pd.DataFrame, states: dict[int, State]
) -> pd.DataFrame:
    """Return a row of sort keys for each test that failed in the period or isn't healthy, in order of id."""
    test_ids = np.union1d(failure_counts.index.to_numpy(), np.array(list(states), np.int64))
    flakes = stats.flakes.reindex(test_ids, fill_value=0).to_numpy()
    # As in `Rate.value`, a rate is at most 1, and nothing is divided by 0.
    runs = np.maximum(stats.run_counter.totals(test_ids), flakes).clip(min=1)
    urgency = [_URGENCY[states.get(test_id, State.HEALTHY)] for test_id in test_ids.tolist()]
    table = failure_counts.reindex(test_ids, fill_value=0)
    return table.assign(flakes=flakes, rate=flakes / runs, urgency=urgency)


def _load_rows(stats: PeriodStats, failure_counts: pd.DataFrame, test_ids: list[int]) -> list[TestRow]:
    tests = with_first_failure(Test.objects.all()).in_bulk(test_ids)
    rates = stats.rates(test_ids)
    owners = owners_of(stats.scope.repository, tests.values())
    counts = failure_counts.reindex(test_ids, fill_value=0)[["failures", "pulls", "last_at"]]

    rows = []
    for test_id, (failures, pulls, last_at) in zip(test_ids, counts.to_numpy().tolist(), strict=True):
        row = TestRow(
            test=tests[test_id],
            rate=rates[test_id],
            failures=failures,
            pulls_hit=pulls,
            last_failed_at=as_datetime(last_at),
            owners=owners[test_id],
        )
        rows.append(row)
    return rows
