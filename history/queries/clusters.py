"""Lists of clusters, and one cluster in full."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd
from django.db.models import Count, Max, Q, QuerySet

from history.models import Cluster, Failure, Fingerprint, Repository, Test
from history.queries.failures import latest_failures
from history.queries.periods import Steps
from history.queries.window import Window, count_distinct

CLUSTER_ORDERS = ("runs", "tests", "pulls", "recent", "newest")
SHOWN = 10  # rows in each list of what a cluster hit
FINGERPRINTS_SHOWN = 30
JOBS_COUNTED = 2000  # the newest failures; only these tell their jobs
_SPARK_POINTS = 32


@dataclass(frozen=True)
class Hits:
    """What some failures amount to."""

    failures: int
    flakes: int
    runs: int
    tests: int
    pulls: int
    last_at: datetime | None
    series: list[int]  # failures in each step of the period


@dataclass(frozen=True)
class ListedCluster:
    cluster: Cluster  # with its first failure loaded
    hits: Hits
    top_test: Test | None


@dataclass(frozen=True)
class Member:
    fingerprint: Fingerprint
    failures: int  # of all time
    last_at: datetime | None
    own_parts: list[tuple[str, str]]  # those that not all members share


@dataclass(frozen=True)
class ClusterStory:
    cluster: Cluster
    hits: Hits
    steps: Steps
    flake_series: list[int]
    latest: list[Failure]  # of all time
    tests: list[tuple[Test, int]]
    jobs: list[tuple[str, int]]
    job_count: int
    pulls: list[tuple[int, str, int]]  # number, title, failures
    shared_parts: list[tuple[str, str]]
    members: list[Member]
    member_count: int

    @property
    def jobs_are_sampled(self) -> bool:
        return self.hits.failures > JOBS_COUNTED


def present_cluster(repository: Repository, cluster_id: int) -> Cluster | None:
    """The cluster of this id, or the one that it was merged into."""
    clusters = _with_first_failure(repository)
    cluster = clusters.filter(pk=cluster_id).first()
    while cluster and cluster.merged_into_id:
        cluster = clusters.filter(pk=cluster.merged_into_id).first()
    return cluster


def list_clusters(
    window: Window, text: str, order: str, offset: int, limit: int
) -> tuple[int, list[ListedCluster]]:
    """How many clusters failed in the window, and a page of them. `order` is of `CLUSTER_ORDERS`."""
    repository = window.scope.repository
    failures = _with_clusters(window)
    if text:
        fits = repository.clusters.all()
        for word in text.split():
            fits = fits.filter(Q(name__icontains=word) | Q(fingerprints__title__icontains=word))
        failures = failures[failures["cluster"].isin(list(fits.values_list("pk", flat=True)))]
    ranked = _scores(repository, failures, order).sort_values(ascending=False, kind="stable")
    ids = ranked.index[offset : offset + limit].tolist()
    clusters = _with_first_failure(repository).in_bulk(ids)
    steps = Steps.over(window.scope, _SPARK_POINTS)
    rows = dict(list(failures[failures["cluster"].isin(ids)].groupby("cluster")))
    top = {pk: _commonest(rows[pk]["test"], 1) for pk in ids}
    tests = Test.objects.in_bulk([test for found in top.values() for test, _ in found])
    return len(ranked), [
        ListedCluster(clusters[pk], _hits(rows[pk], steps), tests[top[pk][0][0]] if top[pk] else None)
        for pk in ids
    ]


def story_of_cluster(window: Window, cluster: Cluster) -> ClusterStory:
    scope = window.scope
    ever = Failure.objects.counted().filter(fingerprint__cluster=cluster)
    fingerprints = list(cluster.fingerprints.defer("features"))
    failures = window.failures[window.failures["fingerprint"].isin([each.pk for each in fingerprints])]
    steps = Steps.over(scope)

    by_test, by_pull = _commonest(failures["test"], SHOWN), _commonest(failures["pull"], SHOWN)
    tests = Test.objects.in_bulk([pk for pk, _ in by_test])
    pulls = scope.repository.pulls.filter(number__in=[number for number, _ in by_pull])
    titles = dict(pulls.values_list("number", "title"))
    in_scope = ever.filter(scope.run_filter("job__attempt__run__")).order_by("-at")
    jobs = Counter(in_scope.values_list("job__variant__name", flat=True)[:JOBS_COUNTED])
    shared, members = _members(fingerprints, ever)
    return ClusterStory(
        cluster=cluster,
        hits=_hits(failures, steps),
        steps=steps,
        flake_series=steps.sums(failures["day"][failures["is_flake"]]),
        latest=latest_failures(ever, SHOWN),
        tests=[(tests[pk], count) for pk, count in by_test],
        jobs=jobs.most_common(SHOWN),
        job_count=len(jobs),
        pulls=[(number, titles.get(number, ""), count) for number, count in by_pull],
        shared_parts=shared,
        members=members[:FINGERPRINTS_SHOWN],
        member_count=len(members),
    )


def _with_first_failure(repository: Repository) -> QuerySet[Cluster]:
    return repository.clusters.select_related("first_failure__job__attempt__run__pull").defer(
        "first_failure__packed_text", "first_failure__packed_excerpt", "first_failure__explanation"
    )


def _with_clusters(window: Window) -> pd.DataFrame:
    """Tallies hold fingerprints, so a merge or a split shows at once."""
    pairs = list(window.scope.repository.fingerprints.values_list("pk", "cluster"))
    fingerprints, clusters = np.array(pairs, np.int64).reshape(-1, 2).T
    places = pd.Index(fingerprints).get_indexer(pd.Index(window.failures["fingerprint"]))
    is_known = places >= 0
    failures = window.failures if is_known.all() else window.failures[is_known]
    return failures.assign(cluster=clusters[places[is_known]])


def _scores(repository: Repository, failures: pd.DataFrame, order: str) -> "pd.Series[float]":
    last_at = failures.groupby("cluster")["at"].max().astype(float)
    if order == "recent":
        return last_at
    if order == "newest":
        firsts = repository.clusters.exclude(first_failure=None).values_list("pk", "first_failure__at")
        return pd.Series({pk: at.timestamp() for pk, at in firsts}, dtype=float).reindex(last_at.index)
    counts = count_distinct(failures[order.removesuffix("s")], by=failures["cluster"])
    return counts.reindex(last_at.index, fill_value=0).astype(float)


def _hits(failures: pd.DataFrame, steps: Steps) -> Hits:
    def distinct(column: str) -> int:
        return int(np.count_nonzero(pd.unique(failures[column].to_numpy())))

    return Hits(
        failures=len(failures),
        flakes=int(failures["is_flake"].to_numpy().sum()),
        runs=distinct("run"),
        tests=distinct("test"),
        pulls=distinct("pull"),
        last_at=datetime.fromtimestamp(failures["at"].to_numpy().max(), UTC) if len(failures) else None,
        series=steps.sums(failures["day"].to_numpy()),
    )


def _commonest(ids: "pd.Series[int]", most: int) -> list[tuple[int, int]]:
    """With their counts, less the 0 that stands for none. Of equals, the highest id comes first."""
    values = ids.to_numpy()
    found, counts = np.unique(values[values > 0], return_counts=True)
    order = np.argsort(counts, kind="stable")[::-1][:most]
    return list(zip(found[order].tolist(), counts[order].tolist(), strict=True))


def _members(
    fingerprints: Sequence[Fingerprint], failures: QuerySet[Failure]
) -> tuple[list[tuple[str, str]], list[Member]]:
    """What they all share, and each with what sets it apart, the commonest first."""
    rows = failures.values_list("fingerprint").annotate(Count("pk"), Max("at"))
    seen = {pk: (count, last_at) for pk, count, last_at in rows}
    # A fingerprint with no counted failure is only a log's second telling of one that a report has.
    shown = [each for each in fingerprints if each.pk in seen] or list(fingerprints)
    parts = {each.pk: [(label, value) for label, value in each.parts] for each in shown}
    shared = [part for part in next(iter(parts.values()), []) if all(part in own for own in parts.values())]
    members = [
        Member(each, *seen.get(each.pk, (0, None)), [part for part in parts[each.pk] if part not in shared])
        for each in shown
    ]
    return shared, sorted(members, key=lambda member: (-member.failures, member.fingerprint.pk))
