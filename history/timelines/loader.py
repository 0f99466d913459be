"""Loads history into the timelines that `analysis.stats` judges."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from analysis.results import Cause
from analysis.stats.assessment import Assessment
from analysis.stats.enums import Proof
from analysis.stats.evidence import Evidence
from analysis.stats.jobs import JobIndex
from analysis.stats.timeline import FailedTry, FailureInfo, Timeline
from history import bulk
from history.expressions import Among, Seconds
from history.models import Failure, Job, Repository, Test
from history.timelines.job_runs import JobRunLoader
from history.timelines.passes import PassSources, Rosters

JOB_FAILURES = 0  # stands in for a test id: the failures that have no test to blame
TESTS_AT_ONCE = 100
_CAUSES = {cause.value: cause for cause in Cause}


class FailureRow(NamedTuple):
    """A failure's row, with that of its evidence."""

    pk: int
    test_id: int | None
    job_id: int
    fingerprint_id: int
    cause: str
    passed_on_retry: bool
    failed_tries: int
    is_flake: bool
    is_first_try: bool
    verdict: str
    proof: str | None
    passed_in_id: int | None
    proven_at: float | None


@dataclass
class TestHistory:
    """A test under all its names, or `JOB_FAILURES`."""

    test_id: int
    assessment: Assessment
    rows: dict[int, FailureRow]  # by failure id


class TimelineLoader:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.job_runs = JobRunLoader(repository)
        self._test_sets = Rosters(repository, self.job_runs.kept_since)

    def histories(self, test_ids: Iterable[int]) -> Iterator[TestHistory]:
        """An old name's id gives the test that it was joined to."""
        for batch in bulk.batches(sorted({self.canonical(test_id) for test_id in test_ids}), TESTS_AT_ONCE):
            names = [[] if test_id == JOB_FAILURES else self.names_of(test_id) for test_id in batch]
            failures = self._failures(names)
            failed_in = self._variants_of(failures)
            # Jobs are read before failures: one that came in between would otherwise look like a pass.
            passes = self._test_sets.passes_of(names, [failed_in[test_id] for test_id in batch])
            rows = self._rows_of(failures)
            job_runs = self.job_runs.load(
                {*passes.jobs, *(row.job_id for own in rows.values() for row in own)}
            )
            job_index = JobIndex(
                (job for job in job_runs if job.id not in self.job_runs.pruned), self.job_runs.reverts
            )
            tests = Test.objects.filter(pk__in=batch).values_list("pk", "never_excuse", "fix_sha")
            triage = {pk: (never_excuse, fix_sha) for pk, never_excuse, fix_sha in tests}
            for test_id, own in zip(batch, passes.on(job_index), strict=True):
                assessment = self._assess(job_index, own, rows[test_id], *triage.get(test_id, (False, "")))
                yield TestHistory(test_id, assessment, {row.pk: row for row in rows[test_id]})

    def canonical(self, test_id: int | None) -> int:
        return self.joined.get(test_id, test_id) if test_id else JOB_FAILURES

    @cached_property
    def joined(self) -> dict[int, int]:
        return Test.objects.joined_in(self.repository)

    def names_of(self, test_id: int) -> list[int]:
        return [test_id, *(old for old, new in self.joined.items() if new == test_id)]

    @cached_property
    def now(self) -> float:
        # Variant by variant, the database finds it in an index.
        newest = Job.objects.filter(variant=OuterRef("pk")).order_by("-finished_at").values("finished_at")
        found = self.repository.variants.aggregate(at=Max(Subquery(newest[:1])))["at"]
        return (found or timezone.now()).timestamp()

    def _failures(self, tests: list[list[int]]) -> QuerySet[Failure]:
        about = Q(Among("test", (name for names in tests for name in names)))
        if not all(tests):
            about |= Q(test=None, repository=self.repository)
        return Failure.objects.counted().filter(about)

    def _variants_of(self, failures: QuerySet[Failure]) -> defaultdict[int, set[int]]:
        found = defaultdict(set)
        for test_id, variant in failures.values_list("test", "job__variant").distinct():
            found[self.canonical(test_id)].add(variant)
        return found

    def _rows_of(self, failures: QuerySet[Failure]) -> defaultdict[int, list[FailureRow]]:
        evidence = "evidence__proof", "evidence__passed_in", Seconds("evidence__at")
        found = defaultdict(list)
        for row in map(
            FailureRow._make, failures.values_list(*FailureRow._fields[: -len(evidence)], *evidence)
        ):
            found[self.canonical(row.test_id)].append(row)
        return found

    @cached_property
    def _fingerprints(self) -> dict[int, tuple[bool, bool, str]]:
        """Those that are out of the ordinary: generic, never to be excused, or with a named fix."""
        unusual = Q(is_generic=True) | Q(cluster__never_excuse=True) | ~Q(cluster__fix_sha="")
        rows = self.repository.fingerprints.filter(unusual).values_list(
            "pk", "is_generic", "cluster__never_excuse", "cluster__fix_sha"
        )
        return {pk: (is_generic, never_excuse, fix_sha) for pk, is_generic, never_excuse, fix_sha in rows}

    def _assess(
        self,
        job_index: JobIndex,
        passes: PassSources,
        rows: list[FailureRow],
        never_excuse: bool,
        fix_sha: str,
    ) -> Assessment:
        failures, earlier = [], []
        for row in rows:
            if not (job := self.job_runs.by_job.get(row.job_id)):
                continue  # its job was dismissed while we were reading, which left a stale mark
            is_generic, cluster_never, cluster_fix = self._fingerprints.get(
                row.fingerprint_id, (False, False, "")
            )
            info = FailureInfo(
                row.pk,
                row.fingerprint_id,
                _CAUSES[row.cause],
                is_generic,
                row.passed_on_retry,
                row.failed_tries,
                never_excuse or cluster_never,
                self.job_runs.commit_time_of_fix(cluster_fix or fix_sha, job.branch),
                has_test=row.test_id is not None,
            )
            if row.job_id not in self.job_runs.pruned:
                failures.append(FailedTry(job, info))
            elif row.proof and row.proven_at:
                earlier.append(Evidence(FailedTry(job, info), Proof(row.proof), row.proven_at))
        return Assessment(Timeline(job_index, passes, failures), self.now, earlier)
