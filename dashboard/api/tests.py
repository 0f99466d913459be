from datetime import datetime
from typing import Self

from django.http import HttpRequest
from ninja import Field, Path, Query, Router, Schema
from ninja.errors import HttpError

from analysis.stats.enums import State
from dashboard.api.auth import repository_of
from dashboard.api.parameters import Paging, Period, Search
from dashboard.api.shared import Diagnosis, Sighting, Triage, diagnosis_fields
from history import links
from history.models import FailureMode, Quarantine, Repository
from history.queries import insights, tests_list
from history.queries.list_filters import DEFAULT_TEST_ORDER_IN_API, TestOrder, TestSearch
from history.queries.period_stats import PeriodStats
from history.queries.tests_detail import load_test_detail

router = Router(tags=["tests"])


class TestSummary(Schema):
    id: int
    name: str
    folder: str = Field(description="In a monorepo, the folder that `name` starts from. Otherwise empty.")
    url: str
    state: State
    runs: int = Field(description="First tries in the period that passed or failed.")
    flakes: int
    flake_rate: float = Field(description="`flakes / runs`, from 0 to 1.")
    flake_rate_interval: tuple[float, float] = Field(description="Wilson, 95%.")
    failures: int = Field(description="Flakes or not, re-runs included.")
    pulls_hit: int
    last_failed_at: datetime | None
    first_seen_commit: str | None

    @classmethod
    def of(cls, repository: Repository, row: tests_list.TestRow, **subclass_fields: object) -> Self:
        test = row.test
        rate = row.rate
        return cls(
            id=test.pk,
            name=test.name,
            folder=test.folder,
            url=links.to_test(repository, test.pk),
            state=State(test.state),
            runs=rate.runs,
            flakes=rate.flakes,
            flake_rate=rate.value,
            flake_rate_interval=(rate.low, rate.high),
            failures=row.failures,
            pulls_hit=row.pulls_hit,
            last_failed_at=row.last_failed_at,
            first_seen_commit=row.first_seen_commit,
            **subclass_fields,
        )


class TestList(Schema):
    count: int
    items: list[TestSummary]


class WayOfFailing(Schema):
    """Counted over all time."""

    cluster: int
    error: str
    template: str = Field(description="Its masked message with * for what varies. Empty if nothing does.")
    failures: int
    flakes: int
    first_at: datetime
    last_at: datetime

    @classmethod
    def of(cls, mode: FailureMode) -> Self:
        return cls(
            cluster=mode.fingerprint.cluster_id,
            error=mode.fingerprint.title,
            template=mode.template,
            failures=mode.failures,
            flakes=mode.flakes,
            first_at=mode.first_at,
            last_at=mode.last_at,
        )


class TestDetail(Diagnosis, TestSummary):
    file: str
    ways: list[WayOfFailing]
    latest_failures: list[Sighting]
    triage: Triage


class TestFilters(Search):
    state: State | None = None
    order: TestOrder = DEFAULT_TEST_ORDER_IN_API


@router.get("/tests", response=TestList)
def list_tests(
    request: HttpRequest,
    owner: Path[str],
    name: Path[str],
    period: Query[Period],
    filters: Query[TestFilters],
    paging: Query[Paging],
) -> TestList:
    """Every known test, the flakiest first unless `order` says otherwise.

    `branch` and `workflow` keep the tests that have ever run there. `since` and `until` keep those that ran
    on those days.
    """
    repository = repository_of(request)
    search = TestSearch(filters.q, filters.state or "", filters.order)
    page = tests_list.list_tests(PeriodStats(period.of(repository)), search, paging.offset, paging.limit)
    items = [TestSummary.of(repository, row) for row in page.items]
    return TestList(count=page.count, items=items)


@router.get("/tests/{id}", response=TestDetail)
def get_test(
    request: HttpRequest, owner: Path[str], name: Path[str], id: int, period: Query[Period]
) -> TestDetail:
    """The old id of a renamed test answers with its present one."""
    repository = repository_of(request)
    test = repository.tests.resolve(id)
    if test is None:
        raise HttpError(404, f"There is no test {id} in {repository.full_name}.")
    scope = period.of(repository)
    detail = load_test_detail(PeriodStats(scope), test)
    return TestDetail.of(
        repository,
        detail.row,
        file=test.file,
        ways=[WayOfFailing.of(mode) for mode in detail.failure_modes],
        latest_failures=[Sighting.of(repository, failure) for failure in detail.latest_failures],
        triage=Triage.of(test),
        **diagnosis_fields(insights.of_test(test, scope)),
    )


class Quarantined(Schema):
    test_id: int
    test: str
    errors: list[str] = Field(description="The ways of failing that it covers. Any other still blocks.")
    owner: str
    reason: str
    expires_at: datetime


class QuarantineList(Schema):
    count: int
    items: list[Quarantined]


@router.get("/quarantine", response=QuarantineList)
def list_quarantine(
    request: HttpRequest, owner: Path[str], name: Path[str], paging: Query[Paging]
) -> QuarantineList:
    """The quarantines in force, the first to expire first. What is marked "never excuse" is left out."""
    in_force = Quarantine.objects.in_force().filter(test__repository=repository_of(request))
    ordered = in_force.with_coverage().order_by("expires_at", "pk")
    working = [quarantine for quarantine in ordered if not quarantine.is_suspended]
    items = []
    for quarantine in working[paging.offset : paging.offset + paging.limit]:
        item = Quarantined(
            test_id=quarantine.test_id,
            test=quarantine.test.name,
            errors=[fingerprint.title for fingerprint in quarantine.excused_fingerprints],
            owner=quarantine.owner,
            reason=quarantine.reason,
            expires_at=quarantine.expires_at,
        )
        items.append(item)
    return QuarantineList(count=len(working), items=items)
