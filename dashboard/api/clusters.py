from datetime import datetime
from typing import Literal, Self

from django.http import HttpRequest
from ninja import Field, Path, Query, Router, Schema
from ninja.errors import HttpError

from dashboard.api.auth import repository_of
from dashboard.api.parameters import Paging, Period, Search
from dashboard.api.shared import Diagnosis, Sighting, Triage, diagnosis
from history import links
from history.models import Cluster, Repository
from history.queries import clusters as queries
from history.queries import insights, similar
from history.queries.window import Window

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
    def of(cls, repository: Repository, cluster: Cluster, hits: queries.Hits, **more: object) -> Self:
        first = cluster.first_failure
        return cls(
            id=cluster.pk,
            title=cluster.label,
            url=links.to_cluster(repository, cluster.pk),
            failures=hits.failures,
            flakes=hits.flakes,
            runs_hit=hits.runs,
            tests_hit=hits.tests,
            pulls_hit=hits.pulls,
            last_failed_at=hits.last_at,
            first_seen_commit=(first.job.attempt.run.sha or None) if first else None,
            **more,
        )


class ClusterList(Schema):
    count: int
    items: list[ClusterSummary]


class TestHit(Schema):
    id: int
    name: str
    failures: int


class ClusterDetail(Diagnosis, ClusterSummary):
    trace: str = Field(description="Of its latest failure.")
    top_tests: list[TestHit]
    latest_failures: list[Sighting]
    similar: list[int] = Field(description="Ids of clusters that look alike, the most similar first.")
    triage: Triage


class ClusterFilters(Search):
    order: Literal["runs", "tests", "pulls", "recent", "newest"] = "runs"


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
    window = Window(period.of(repository))
    count, page = queries.list_clusters(window, filters.q, filters.order, paging.offset, paging.limit)
    items = [ClusterSummary.of(repository, each.cluster, each.hits) for each in page]
    return ClusterList(count=count, items=items)


@router.get("/clusters/{id}", response=ClusterDetail)
def get_cluster(
    request: HttpRequest, owner: Path[str], name: Path[str], id: int, period: Query[Period]
) -> ClusterDetail:
    """The id of a merged cluster answers with the one that it joined."""
    repository = repository_of(request)
    cluster = queries.present_cluster(repository, id)
    if cluster is None:
        raise HttpError(404, f"There is no cluster {id} in {repository.full_name}.")
    scope = period.of(repository)
    story = queries.story_of_cluster(Window(scope), cluster)
    return ClusterDetail.of(
        repository,
        cluster,
        story.hits,
        trace=story.latest[0].as_read.text if story.latest else "",
        top_tests=[TestHit(id=test.pk, name=test.name, failures=count) for test, count in story.tests],
        latest_failures=[Sighting.of(repository, failure) for failure in story.latest],
        similar=[each.cluster.pk for each in similar.to_cluster(cluster)],
        triage=Triage.of(cluster),
        **diagnosis(insights.of_cluster(cluster, scope)),
    )
