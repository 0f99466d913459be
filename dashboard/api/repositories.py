from datetime import date
from typing import Self

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, Path, Query, Router, Schema

from analysis.stats.enums import State
from dashboard.access import visible_repositories
from dashboard.api.auth import has_token, may_list, repository_of
from dashboard.api.parameters import Days, Period
from dashboard.api.tests import TestSummary
from history import links
from history.models import Repository
from history.queries import overview as queries
from history.queries.period_stats import PeriodStats
from history.queries.repositories import AllRepositories
from history.queries.worst_causes import CauseRow

router = Router(tags=["repositories"])


class RepositorySummary(Schema):
    """Its runs are those of the period. Its flaky and broken tests are today's."""

    name: str
    url: str
    is_simulated: bool
    runs: int
    flaky_runs: int = Field(description="Runs that a flake turned red.")
    flaky_tests: int
    broken_tests: int


class RepositoryList(Schema):
    count: int
    items: list[RepositorySummary]


class Totals(Schema):
    runs: int
    red_runs: int
    flaky_runs: int = Field(description="Runs that a flake turned red.")
    hidden_runs: int = Field(description="Runs in which a retry inside the job hid a failure.")
    pulls_blocked: int
    reruns: int
    minutes_lost: int = Field(description="In the jobs that only flakes made red, less the `untimed_jobs`.")
    untimed_jobs: int = Field(description="Those of them whose length is unknown, as with uploads.")

    @classmethod
    def of(cls, totals: queries.Totals) -> Self:
        return cls(
            runs=totals.flaky_runs.runs,
            red_runs=totals.red_runs,
            flaky_runs=totals.flaky_runs.flakes,
            hidden_runs=totals.hidden_runs,
            pulls_blocked=totals.pulls_blocked,
            reruns=totals.reruns,
            minutes_lost=totals.time_lost.minutes,
            untimed_jobs=totals.time_lost.untimed_jobs,
        )


class TrendPoint(Schema):
    first_day: date
    last_day: date
    runs: int
    flaky_runs: int


class Cause(Schema):
    cluster: int
    title: str
    state: State
    top_test: TestSummary = Field(description="Of the tests that it hit, the one hit most.")
    tests_hit: int
    failures: int
    pulls_hit: int
    ejections: int = Field(description="From the merge queue.")

    @classmethod
    def of(cls, repository: Repository, row: CauseRow) -> Self:
        return cls(
            cluster=row.cluster.pk,
            title=row.cluster.label,
            state=row.state,
            top_test=TestSummary.of(repository, row.top_test),
            tests_hit=row.tests_hit,
            failures=row.failures,
            pulls_hit=row.pulls_hit,
            ejections=row.ejections,
        )


class Overview(Schema):
    is_simulated: bool
    totals: Totals
    before: Totals | None = Field(description="Of the period before this one, if it had runs.")
    trend: list[TrendPoint]
    states: dict[State, int] = Field(description="How many tests are in each.")
    fix_first: list[TestSummary]
    causes: list[Cause] = Field(description="What to fix first, with one entry for all the tests of a cause.")


@router.get("/repos", response=RepositoryList, auth=may_list)
def list_repositories(request: HttpRequest, period: Query[Days]) -> RepositoryList:
    """Those that the caller may read, the worst first. A token sees only its own."""
    items = []
    for row in AllRepositories(readable_repositories(request), period.as_period()).rows:
        summary = RepositorySummary(
            name=row.repository.full_name,
            url=links.to_repository(row.repository),
            is_simulated=row.repository.is_simulated,
            runs=row.now.runs,
            flaky_runs=row.now.flaky_runs,
            flaky_tests=row.flaky_tests,
            broken_tests=row.broken_tests,
        )
        items.append(summary)
    return RepositoryList(count=len(items), items=items)


@router.get("/repos/{owner}/{name}", response=Overview)
def get_overview(request: HttpRequest, owner: Path[str], name: Path[str], period: Query[Period]) -> Overview:
    repository = repository_of(request)
    stats = PeriodStats(period.of(repository))
    overview = queries.load_overview(stats)
    most_urgent = queries.load_most_urgent_tests(stats)
    trend = []
    for days, rate in zip(overview.trend.buckets.ranges, overview.trend.flaky_runs, strict=True):
        point = TrendPoint(
            first_day=days.first_day, last_day=days.last_day, runs=rate.runs, flaky_runs=rate.flakes
        )
        trend.append(point)
    return Overview(
        is_simulated=repository.is_simulated,
        totals=Totals.of(overview.totals),
        before=Totals.of(overview.before) if overview.before else None,
        trend=trend,
        states=most_urgent.states,
        fix_first=[TestSummary.of(repository, row) for row in most_urgent.items],
        causes=[Cause.of(repository, row) for row in overview.causes],
    )


def readable_repositories(request: HttpRequest) -> QuerySet[Repository]:
    if has_token(request):
        return Repository.objects.filter(pk=repository_of(request).pk)
    return visible_repositories(request)
