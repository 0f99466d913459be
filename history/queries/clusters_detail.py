"""Loads what one cluster's page and API route show."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from django.db.models import Count, QuerySet

from history.models import Cluster, Failure, Fingerprint, Repository, Test
from history.queries.clusters import FailureCounts, as_arrays, count_failures, most_common_ids
from history.queries.date_buckets import DateBuckets
from history.queries.failures import latest_failures
from history.queries.period_stats import PeriodStats

ROWS_SHOWN = 10  # in each list of what a cluster hit
FINGERPRINTS_SHOWN = 30
# Rollups don't say which job failed, so jobs are counted from this many of the newest failures.
FAILURES_SAMPLED_FOR_JOBS = 2000

Part = tuple[str, str]  # something that went into a fingerprint: its label and its value


class PullHit(NamedTuple):
    number: int
    title: str
    failures: int


class TestsHit(NamedTuple):
    total: int  # over all pages
    hits: list[tuple[Test, int]]  # those hit most first, each with its number of failures


@dataclass(frozen=True)
class Member:
    """One of a cluster's fingerprints."""

    fingerprint: Fingerprint
    failures: int  # of all time
    own_parts: list[Part]  # those that not all members share


@dataclass(frozen=True)
class ClusterDetail:
    cluster: Cluster
    counts: FailureCounts
    buckets: DateBuckets
    flakes_by_bucket: list[int]
    latest_failures: list[Failure]  # of all time
    tests: list[tuple[Test, int]]  # those hit most, each with its number of failures
    jobs: list[tuple[str, int]]  # likewise, by name
    job_count: int
    pulls: list[PullHit]
    shared_parts: list[Part]
    members: list[Member]  # the commonest first
    member_count: int

    @property
    def jobs_are_sampled(self) -> bool:
        return self.counts.failures > FAILURES_SAMPLED_FOR_JOBS


def load_cluster_detail(stats: PeriodStats, cluster: Cluster) -> ClusterDetail:
    scope = stats.scope
    fingerprints = list(cluster.fingerprints.defer("features"))
    fingerprint_ids = [fingerprint.pk for fingerprint in fingerprints]
    failures = stats.failures[stats.failures["fingerprint"].isin(fingerprint_ids)]
    buckets = DateBuckets.for_scope(scope)

    all_time_failures = Failure.objects.counted().filter(fingerprint__cluster=cluster)
    newest_in_scope = all_time_failures.filter(scope.run_filter("job__attempt__run__")).order_by("-at")
    jobs = Counter(newest_in_scope.values_list("job__variant__name", flat=True)[:FAILURES_SAMPLED_FOR_JOBS])
    shared_parts, members = _compare_fingerprints(fingerprints, all_time_failures)
    return ClusterDetail(
        cluster=cluster,
        counts=count_failures(as_arrays(failures), buckets),
        buckets=buckets,
        flakes_by_bucket=buckets.count(failures["day"][failures["is_flake"]]),
        latest_failures=latest_failures(all_time_failures, ROWS_SHOWN),
        tests=_tests_hit(failures, offset=0, limit=ROWS_SHOWN).hits,
        jobs=jobs.most_common(ROWS_SHOWN),
        job_count=len(jobs),
        pulls=_pulls_hit_most(scope.repository, failures),
        shared_parts=shared_parts,
        members=members[:FINGERPRINTS_SHOWN],
        member_count=len(members),
    )


def list_tests_hit(stats: PeriodStats, cluster: Cluster, offset: int, limit: int) -> TestsHit:
    """Return one page of the tests that the cluster hit in the period."""
    fingerprint_ids = list(cluster.fingerprints.values_list("pk", flat=True))
    return _tests_hit(stats.failures[stats.failures["fingerprint"].isin(fingerprint_ids)], offset, limit)


def _tests_hit(failures: pd.DataFrame, offset: int, limit: int) -> TestsHit:
    counts = most_common_ids(failures["test"].to_numpy(), limit=None)
    page_ids = list(counts)[offset : offset + limit]
    tests = Test.objects.in_bulk(page_ids)
    return TestsHit(len(counts), [(tests[test_id], counts[test_id]) for test_id in page_ids])


def _pulls_hit_most(repository: Repository, failures: pd.DataFrame) -> list[PullHit]:
    counts = most_common_ids(failures["pull"].to_numpy(), ROWS_SHOWN)
    titles = dict(repository.pulls.filter(number__in=list(counts)).values_list("number", "title"))
    pulls = []
    for number, count in counts.items():
        pulls.append(PullHit(number, titles.get(number, ""), count))
    return pulls


def _compare_fingerprints(
    fingerprints: list[Fingerprint], failures: QuerySet[Failure]
) -> tuple[list[Part], list[Member]]:
    """Return the parts that all the fingerprints share, and each fingerprint with the parts that it adds."""
    failure_counts = dict(failures.values_list("fingerprint").annotate(Count("pk")))
    # A fingerprint with no counted failure came only from a log's duplicate of a failure in a report.
    counted = [fingerprint for fingerprint in fingerprints if fingerprint.pk in failure_counts]
    shown = counted or fingerprints
    shared_parts = _shared_parts(shown)

    members = []
    for fingerprint in shown:
        own_parts = [part for part in _parts_of(fingerprint) if part not in shared_parts]
        members.append(Member(fingerprint, failure_counts.get(fingerprint.pk, 0), own_parts))
    members.sort(key=lambda member: (-member.failures, member.fingerprint.pk))
    return shared_parts, members


def _shared_parts(fingerprints: list[Fingerprint]) -> list[Part]:
    if not fingerprints:
        return []
    shared = _parts_of(fingerprints[0])
    for fingerprint in fingerprints[1:]:
        its_parts = _parts_of(fingerprint)
        shared = [part for part in shared if part in its_parts]
    return shared


def _parts_of(fingerprint: Fingerprint) -> list[Part]:
    return [(label, value) for label, value in fingerprint.parts]
