"""Loads the repository's failures from just before a given one, for its lean to compare it with."""

from bisect import bisect_right
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery

from analysis.leans.errors import describe_error
from analysis.leans.precedents import Precedent
from analysis.leans.sites import package_of_test
from analysis.results import Cause, TestName
from analysis.stats.jobs import FOREVER, JobRun
from history.expressions import Among, Seconds
from history.models import Failure, Fingerprint, Job, Test
from history.timelines.loader import TimelineLoader

# A failure is compared with so many of the latest ones. That keeps the cost the same as the history grows.
FAILURES_COMPARED = 1000
# Code that is older than this says little about today's. A quiet repository needs most of it.
OLDEST_SECONDS = 365 * 24 * 3600


class _Row(NamedTuple):
    pk: int
    job_id: int
    passed_on_retry: bool
    finished: float
    passed_when_rerun: float | None  # when its job did


class RecentFailures:
    """Keeps what it reads. It uses nothing that summarising derives, so the order of judging is free."""

    def __init__(self, loader: TimelineLoader) -> None:
        self._loader = loader
        self._earliest = FOREVER
        self._latest = -FOREVER
        self._rows: list[_Row] = []  # in order
        self._precedents: dict[int, Precedent] = {}  # by failure id

    def load(self, jobs: Collection[JobRun]) -> None:
        """Read all that `before` needs for these jobs."""
        times = [job.attempt_finished for job in jobs]
        if not times or self._earliest <= min(times) <= max(times) <= self._latest:
            return
        self._earliest = min(self._earliest, *times)
        self._latest = max(self._latest, *times)

        failures = self._loader.repository.failures.counted().filter(
            test__isnull=False, job__is_incident=False
        )
        start = datetime.fromtimestamp(self._earliest, UTC)
        end = datetime.fromtimestamp(self._latest, UTC)
        earlier = failures.filter(at__lte=start, at__gte=start - timedelta(seconds=OLDEST_SECONDS))
        self._rows = _read_rows(earlier.order_by("-at", "-pk")[:FAILURES_COMPARED])[::-1]
        between = failures.filter(at__gt=start, at__lte=end)
        self._rows += _read_rows(between.order_by("at", "pk"))

        jobs_by_id = self._loader.job_runs.by_job
        self._loader.job_runs.load({row.job_id for row in self._rows})
        self._rows = [row for row in self._rows if row.job_id in jobs_by_id]
        self.describe([row.pk for row in self._rows if self._needs_no_change(row, FOREVER)])

    def before(self, job: JobRun) -> list[Precedent]:
        """Return the latest failures of tests, in order, that are known not to need anyone's change."""
        until = job.attempt_finished
        end = bisect_right(self._rows, until, key=attrgetter("finished"))
        precedents = []
        for row in self._rows[max(0, end - FAILURES_COMPARED) : end]:
            precedent = self._precedents.get(row.pk)
            if not precedent or row.finished < until - OLDEST_SECONDS:
                continue
            if self._needs_no_change(row, until) and job.may_learn_from(precedent.job):
                precedents.append(precedent)
        return precedents

    def describe(self, failure_ids: Collection[int]) -> dict[int, Precedent]:
        """Return at least these failures, by id, less any that are gone. Their jobs must be loaded."""
        missing = Failure.objects.filter(Among("pk", set(failure_ids).difference(self._precedents)))
        rows = list(missing.values_list("pk", "job", "test", "fingerprint", "cause"))
        tests = Test.objects.filter(Among("pk", {row[2] for row in rows if row[2]}))
        names = {test.pk: test.identity for test in tests}
        fingerprints = Fingerprint.objects.filter(Among("pk", {row[3] for row in rows})).defer("parts")
        by_id = {fingerprint.pk: fingerprint for fingerprint in fingerprints}

        for pk, job_id, test_id, fingerprint_id, cause in rows:
            fingerprint = by_id.get(fingerprint_id)
            if fingerprint is None:
                continue  # it was regrouped while we were reading, which left a pending update
            name = names.get(test_id, TestName(key="", name=""))
            innermost_frames = fingerprint.features.get("frames", [])[:1]
            self._precedents[pk] = Precedent(
                job=self._loader.job_runs.by_job[job_id],
                test=self._loader.canonical(test_id),
                test_name=name.name,
                suite=name.file or name.classname,
                package=package_of_test(name, name.file),
                error=describe_error(
                    fingerprint.title,
                    fingerprint.exception,
                    "".join(innermost_frames),
                    Cause(cause),
                    is_generic=fingerprint.is_generic,
                    has_test=test_id is not None,
                ),
            )
        return self._precedents

    def _needs_no_change(self, row: _Row, until: float) -> bool:
        """A failure that only a later push mended doesn't count: many authors make the same mistake."""
        if row.passed_on_retry or self._loader.job_runs.by_job[row.job_id].is_tracked:
            return True
        return row.passed_when_rerun is not None and row.passed_when_rerun <= until


def _read_rows(failures: QuerySet[Failure]) -> list[_Row]:
    green_reruns = Job.objects.counted().filter(
        attempt__run=OuterRef("job__attempt__run"),
        attempt__number__gt=OuterRef("job__attempt__number"),
        name=OuterRef("job__name"),
        is_red=False,
    )
    first_rerun = green_reruns.order_by("finished_at").values_list(Seconds("finished_at"))[:1]
    rows = failures.values_list("pk", "job", "passed_on_retry", Seconds("at"), Subquery(first_rerun))
    return list(map(_Row._make, rows))
