from datetime import datetime
from typing import Self

from django.http import HttpRequest
from ninja import Field, Path, Query, Router, Schema
from ninja.errors import HttpError

from dashboard.api.auth import repository_of
from dashboard.api.parameters import Paging, Period, Search
from dashboard.api.shared import Diagnosis, Sighting, Triage, diagnosis_fields
from history import links
from history.models import Cluster, Repository, Test
from history.queries import clusters_list, insights, similar
from history.queries.clusters import FailureCounts, resolve_cluster
from history.queries.clusters_detail import list_tests_hit, load_cluster_detail
from history.queries.list_filters import DEFAULT_CLUSTER_ORDER, ClusterOrder, ClusterSearch
from history.queries.period_stats import PeriodStats

router = Router(tags=["clusters"])


class ClusterSummary(Schema):
    """Its counts are of the period."""

    id: int
    title: str
    url: str
    failures: int
    flakes: int
    runs_hit: int
    tests_hit: int
    pulls_hit: int
    last_failed_at: datetime | None
    first_seen_commit: str | None

    @classmethod
    def of(
        cls, repository: Repository, cluster: Cluster, counts: FailureCounts, **subclass_fields: object
    ) -> Self:
        first_seen_commit = None
        if cluster.first_failure:
            first_seen_commit = cluster.first_failure.job.attempt.run.sha or None
        return cls(
            id=cluster.pk,
            title=cluster.label,
            url=links.to_cluster(repository, cluster.pk),
            failures=counts.failures,
            flakes=counts.flakes,
            runs_hit=counts.runs,
            tests_hit=counts.tests,
            pulls_hit=counts.pulls,
            last_failed_at=counts.last_at,
            first_seen_commit=first_seen_commit,
            **subclass_fields,
        )


class ClusterList(Schema):
    count: int
    items: list[ClusterSummary]


class TestHit(Schema):
    id: int
    name: str
    failures: int


class TestHitList(Schema):
    count: int
    items: list[TestHit]


class ClusterDetail(Diagnosis, ClusterSummary):
    trace: str = Field(description="Of its latest failure.")
    top_tests: list[TestHit]
    latest_failures: list[Sighting]
    similar: list[int] = Field(description="Ids of clusters that look alike, the most similar first.")
    triage: Triage


class ClusterFilters(Search):
    order: ClusterOrder = DEFAULT_CLUSTER_ORDER


@router.get("/clusters", response=ClusterList)
def list_clusters(
    request: HttpRequest,
    owner: Path[str],
    name: Path[str],
    period: Query[Period],
    filters: Query[ClusterFilters],
    paging: Query[Paging],
) -> ClusterList:
    """The clusters that had a failure in the period."""
    repository = repository_of(request)
    stats = PeriodStats(period.of(repository))
    search = ClusterSearch(filters.q, filters.order)
    count, page = clusters_list.list_clusters(stats, search, paging.offset, paging.limit)
    items = [ClusterSummary.of(repository, row.cluster, row.counts) for row in page]
    return ClusterList(count=count, items=items)


@router.get("/clusters/{id}", response=ClusterDetail)
def get_cluster(
    request: HttpRequest, owner: Path[str], name: Path[str], id: int, period: Query[Period]
) -> ClusterDetail:
    """The id of a merged cluster answers with the one that it joined."""
    repository = repository_of(request)
    cluster = _resolve_or_404(repository, id)
    scope = period.of(repository)
    detail = load_cluster_detail(PeriodStats(scope), cluster)
    trace = ""
    if detail.latest_failures:
        trace = detail.latest_failures[0].as_read.text
    return ClusterDetail.of(
        repository,
        cluster,
        detail.counts,
        trace=trace,
        top_tests=_as_test_hits(detail.tests),
        latest_failures=[Sighting.of(repository, failure) for failure in detail.latest_failures],
        similar=[match.cluster.pk for match in similar.to_cluster(cluster)],
        triage=Triage.of(cluster),
        **diagnosis_fields(insights.of_cluster(cluster, scope)),
    )


@router.get("/clusters/{id}/tests", response=TestHitList)
def list_cluster_tests(
    request: HttpRequest,
    owner: Path[str],
    name: Path[str],
    id: int,
    period: Query[Period],
    paging: Query[Paging],
) -> TestHitList:
    """All the tests that the cluster hit in the period, those hit most first."""
    repository = repository_of(request)
    cluster = _resolve_or_404(repository, id)
    total, hits = list_tests_hit(PeriodStats(period.of(repository)), cluster, paging.offset, paging.limit)
    return TestHitList(count=total, items=_as_test_hits(hits))


def _resolve_or_404(repository: Repository, cluster_id: int) -> Cluster:
    cluster = resolve_cluster(repository, cluster_id)
    if cluster is None:
        raise HttpError(404, f"There is no cluster {cluster_id} in {repository.full_name}.")
    return cluster


def _as_test_hits(hits: list[tuple[Test, int]]) -> list[TestHit]:
    return [TestHit(id=test.pk, name=test.name, failures=failures) for test, failures in hits]
