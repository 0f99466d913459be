"""Notices that a job ran fewer tests than usual. What didn't run may hide a failure."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np
from django.db.models import Exists, OuterRef

from analysis.results import EarlyStop, Outcome
from analysis.wording import count
from history.models import Job, Report, Repository
from history.packing import IdSet, Ints, Tries

# Suites shrink a little and shards are uneven, but a runner that stopped early loses more than this.
ENOUGH_OF_USUAL = 0.75
JOBS_COMPARED = 10


class UsualJob(NamedTuple):
    tests: int = 0
    has_empty_reports: bool = False  # as Gradle writes for a class that only holds others


def missing_tests_reason(repository: Repository, job: Job, reports: Sequence[Report]) -> str:
    """Say why these readable files of a job are not a whole run of its tests. Returns "" if they are."""
    test_ids = _tests_that_ran(reports)
    tests = _count_tests(reports, len(test_ids))
    if not tests:
        return "No test ran."

    usual = _find_usual_job(repository, job, test_ids)
    comparison = f"{count(tests, 'test')} ran, where {usual.tests:,} are usual"
    if tests < ENOUGH_OF_USUAL * usual.tests:
        return f"Only {comparison}."
    may_have_stopped = any(report.early_stop == EarlyStop.POSSIBLE for report in reports)
    if may_have_stopped and tests < usual.tests:
        return f"The test runner seems to have stopped at a failure: {comparison}."
    if _has_empty_report(reports) and not usual.has_empty_reports:
        return "One of the reports holds no tests."
    return ""


def _tests_that_ran(reports: Sequence[Report]) -> Ints:
    test_ids = [np.empty(0, np.int64)]
    for report in reports:
        tries = Tries.unpack(report.tries)
        test_ids.append(tries.test_ids[tries.outcomes != Outcome.SKIPPED])
    return np.unique(np.concatenate(test_ids))


def _count_tests(reports: Sequence[Report], named_tests: int) -> int:
    """A log may count tests that it doesn't name."""
    counted_by_logs = 0
    for report in reports:
        if report.is_log and report.others_passed:
            counted_by_logs += report.cases
    return max(named_tests, counted_by_logs)


def _has_empty_report(reports: Sequence[Report]) -> bool:
    return any(not report.is_log and not report.cases for report in reports)


def _find_usual_job(repository: Repository, job: Job, test_ids: Ints) -> UsualJob:
    """Compare with jobs of the same name, else with its other shards, else with jobs that run these tests."""
    for only_tracked in (True, False):
        same_name = _recent_jobs(job, job.variant_id, only_tracked, name=job.name)
        if same_name:
            return _median_job(same_name)
        usual = _usual_in_variants(job, [job.variant_id], only_tracked)
        if usual is None:
            usual = _usual_in_variants(job, _closest_variants(repository, job, test_ids), only_tracked)
        if usual is not None:
            return usual
    return UsualJob()


def _usual_in_variants(job: Job, variant_ids: list[int], only_tracked: bool) -> UsualJob | None:
    """We don't know which shard the job is, so each variant is represented by its smallest."""
    smallest_shards = []
    for variant_id in variant_ids:
        jobs_by_name = defaultdict(list)
        for recent in _recent_jobs(job, variant_id, only_tracked):
            jobs_by_name[recent.name].append(recent)
        if jobs_by_name:
            smallest_shards.append(min(map(_median_job, jobs_by_name.values())))
    return max(smallest_shards, default=None)


def _closest_variants(repository: Repository, job: Job, test_ids: Ints) -> list[int]:
    """The other variants that are known to run the most of these tests."""
    most_shared = 0
    closest = []
    for variant_id, known_tests in repository.variants.exclude(pk=job.variant_id).known_tests().items():
        shared = int(known_tests.holds(test_ids).sum())
        if shared > most_shared:
            most_shared = shared
            closest = [variant_id]
        elif shared and shared == most_shared:
            closest.append(variant_id)
    return closest[:JOBS_COMPARED]


def _recent_jobs(job: Job, variant_id: int, only_tracked: bool, name: str = "") -> list[Job]:
    """The last jobs of other runs that ran tests and finished before this one."""
    has_tests = Exists(Report.objects.filter(job=OuterRef("pk"), cases__gt=0))
    jobs = Job.objects.filter(
        has_tests, variant=variant_id, stop=Job.Stop.NONE, finished_at__lte=job.finished_at
    )
    jobs = jobs.exclude(attempt__run=job.attempt.run_id)
    if only_tracked:
        jobs = jobs.filter(attempt__run__is_tracked=True)
    if name:
        jobs = jobs.filter(name=name)
    return list(jobs.select_related("test_set").order_by("-finished_at")[:JOBS_COMPARED])


def _median_job(jobs: list[Job]) -> UsualJob:
    reports_by_job = defaultdict(list)
    for report in Report.objects.filter(job__in=jobs, error="").defer("tries", "line_hashes"):
        reports_by_job[report.job_id].append(report)

    test_counts = []
    jobs_with_empty_reports = 0
    for job in jobs:
        reports = reports_by_job[job.pk]
        named_tests = len(IdSet.unpack(job.test_set.ran)) if job.test_set else 0
        test_counts.append(_count_tests(reports, named_tests))
        if _has_empty_report(reports):
            jobs_with_empty_reports += 1
    return UsualJob(median_low(test_counts), jobs_with_empty_reports > len(jobs) / 2)
