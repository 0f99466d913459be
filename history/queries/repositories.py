"""Adds up the daily rollups of many repositories, in a number of queries that doesn't grow with them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.db.models import Count, Exists, OuterRef, QuerySet, Sum, TextField
from django.db.models.functions import Cast

from analysis.stats.enums import State
from analysis.stats.rates import Rate
from history.expressions import Among
from history.models import DailyRollup, Repository, Run, Test
from history.queries.comparison import Comparison, LikeForLike
from history.queries.date_buckets import MOST_BUCKETS, DateBuckets
from history.queries.period import Period
from history.queries.scope import DEFAULT_DAYS
from history.time_lost import TimeLost

_DEFAULT_PERIOD = Period(DEFAULT_DAYS)
_BARS_IN_A_ROW = DEFAULT_DAYS + 1  # a row's small chart has room for the default period, day by day
_HAS_ROLLUPS = Exists(DailyRollup.objects.filter(repository=OuterRef("pk")))
# Of a repository: some test has been judged. Until then, a count of 0 flaky tests is no all-clear.
KNOWS_TESTS = _HAS_ROLLUPS & Exists(Test.objects.filter(repository=OuterRef("pk")))


class RunTotals(NamedTuple):
    """Sums of the `DailyRollup` columns of these names."""

    runs: int = 0
    flaky_runs: int = 0
    hidden_runs: int = 0
    reruns: int = 0
    seconds_lost: int = 0
    untimed_jobs: int = 0

    @classmethod
    def add(cls, parts: Sequence["RunTotals"]) -> "RunTotals":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def rate(self) -> Rate:
        """Runs that a flake turned red, among all runs."""
        return Rate(self.flaky_runs, self.runs)

    @property
    def time_lost(self) -> TimeLost:
        return TimeLost(self.seconds_lost, self.untimed_jobs)


@dataclass(frozen=True)
class RepositoryRow:
    repository: Repository
    now: RunTotals
    before: RunTotals
    flaky_tests: int
    broken_tests: int
    has_runs: bool  # at any time
    has_rollups: bool  # at any time
    knows_tests: bool

    @property
    def comparison(self) -> Comparison:
        return Comparison(self.now.rate, self.before.rate)


def counted_together(repositories: Sequence[Repository]) -> list[Repository]:
    """Return those that go into totals: the real ones, or the simulated ones if there is no other."""
    real = [repository for repository in repositories if not repository.is_simulated]
    return real or list(repositories)


def rollups_of(repositories: Sequence[Repository], period: Period) -> QuerySet[DailyRollup]:
    ids = [repository.pk for repository in repositories]
    return DailyRollup.objects.filter(Among("repository", ids), period.rollup_filter())


def totals_by_repository(repositories: Sequence[Repository], period: Period | None) -> dict[int, RunTotals]:
    """Return the totals of each repository, by its id. With no period, they are all 0."""
    totals = {repository.pk: RunTotals() for repository in repositories}
    if period is None:
        return totals
    sums = [Sum(column) for column in RunTotals._fields]
    for repository_id, *values in rollups_of(repositories, period).values_list("repository").annotate(*sums):
        totals[repository_id] = RunTotals(*values)
    return totals


def chart_buckets(repositories: Sequence[Repository], period: Period, most: int) -> DateBuckets:
    return DateBuckets.for_period(period, rollups_of(repositories, period), most)


class DailyRuns:
    """How many runs each repository had on each day, and how many of them a flake turned red."""

    def __init__(self, repositories: Sequence[Repository], period: Period) -> None:
        # numpy reads dates from text many times as fast as Django makes objects of them.
        by_day = rollups_of(repositories, period).values("repository", "day")
        sums = by_day.annotate(Sum("flaky_runs"), Sum("runs"))
        rows = sums.values_list("repository", Cast("day", TextField()), "flaky_runs__sum", "runs__sum")
        columns = [("repository", "i8"), ("day", "datetime64[D]"), ("flaky_runs", "i8"), ("runs", "i8")]
        self._table = np.array(list(rows), columns)

    def rates(self, repositories: Sequence[Repository], buckets: DateBuckets) -> list[Rate]:
        """Return the share of these repositories' runs that a flake turned red, in each bucket."""
        ids = [repository.pk for repository in repositories]
        table = self._table[np.isin(self._table["repository"], ids)]
        flaky_runs = buckets.sum(table["day"], table["flaky_runs"])
        runs = buckets.sum(table["day"], table["runs"])
        return list(map(Rate, flaky_runs, runs))


class AllRepositories:
    """The figures of a list of repositories in one period. Each is loaded when it is first asked for."""

    def __init__(self, repositories: QuerySet[Repository], period: Period = _DEFAULT_PERIOD) -> None:
        self._repositories = repositories
        self.period = period

    @cached_property
    def rows(self) -> list[RepositoryRow]:
        """A row for each repository. Those whose runs flakes turn red most often come first."""
        annotated = self._repositories.defer("codeowners").annotate(
            has_runs=Exists(Run.objects.filter(repository=OuterRef("pk"))),
            has_rollups=_HAS_ROLLUPS,
            knows_tests=KNOWS_TESTS,
        )
        repositories = list(annotated)
        now = totals_by_repository(repositories, self.period)
        before = totals_by_repository(repositories, self.period.before)
        test_counts = _count_flaky_and_broken_tests(repositories)

        rows = []
        for repository in repositories:
            row = RepositoryRow(
                repository=repository,
                now=now[repository.pk],
                before=before[repository.pk],
                flaky_tests=test_counts[repository.pk, State.FLAKY],
                broken_tests=test_counts[repository.pk, State.BROKEN],
                has_runs=repository.has_runs,
                has_rollups=repository.has_rollups,
                knows_tests=repository.knows_tests,
            )
            rows.append(row)
        return sorted(rows, key=lambda row: (-row.now.rate.value, row.repository.full_name.lower()))

    @cached_property
    def counted(self) -> list[Repository]:
        return counted_together([row.repository for row in self.rows])

    @cached_property
    def counted_rows(self) -> list[RepositoryRow]:
        counted = set(self.counted)
        return [row for row in self.rows if row.repository in counted]

    @cached_property
    def now(self) -> RunTotals:
        return RunTotals.add([row.now for row in self.counted_rows])

    @cached_property
    def before(self) -> RunTotals:
        return RunTotals.add([row.before for row in self.counted_rows])

    @property
    def flaky_tests(self) -> int:
        return sum(row.flaky_tests for row in self.counted_rows)

    @property
    def broken_tests(self) -> int:
        return sum(row.broken_tests for row in self.counted_rows)

    @property
    def without_tests(self) -> int:
        """How many of the counted repositories have no test that we have judged."""
        return sum(not row.knows_tests for row in self.counted_rows)

    @property
    def with_runs(self) -> int:
        """How many of the counted repositories had runs in the period."""
        return sum(row.now.runs > 0 for row in self.counted_rows)

    @cached_property
    def comparison(self) -> LikeForLike:
        return LikeForLike([row.comparison for row in self.counted_rows])

    def trend(self) -> tuple[DateBuckets, list[Rate]]:
        """Return the share of the counted repositories' runs that a flake turned red, over time."""
        buckets = chart_buckets(self.counted, self.period, MOST_BUCKETS)
        return buckets, self._daily_runs.rates(self.counted, buckets)

    def lead_in_rates(self, buckets: DateBuckets) -> list[Rate]:
        """Return the same share in each of `buckets.lead_in`."""
        return DailyRuns(self.counted, buckets.lead_in.period).rates(self.counted, buckets.lead_in)

    def rows_with_trends(self) -> list[tuple[RepositoryRow, list[Rate]]]:
        buckets = chart_buckets([row.repository for row in self.rows], self.period, _BARS_IN_A_ROW)
        return [(row, self._daily_runs.rates([row.repository], buckets)) for row in self.rows]

    @cached_property
    def _daily_runs(self) -> DailyRuns:
        return DailyRuns([row.repository for row in self.rows], self.period)


def _count_flaky_and_broken_tests(repositories: Sequence[Repository]) -> Counter[tuple[int, str]]:
    """Count them by repository id and state."""
    ids = [repository.pk for repository in repositories]
    tests = Test.objects.filter(Among("repository", ids), state__in=[State.FLAKY, State.BROKEN])
    # Old names are subtracted here: given `current()`, SQLite would choose the wrong index.
    groups = tests.values_list("repository", "state").annotate(count=Count("pk") - Count("joined_to"))
    counts = Counter[tuple[int, str]]()
    for repository_id, state, count in groups:
        counts[repository_id, state] = count
    return counts
