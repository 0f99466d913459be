"""How many tests a job usually runs, so that one that stopped short is noticed."""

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
ENOUGH = 0.75
JOBS_COMPARED = 10


class Usual(NamedTuple):
    tests: int = 0
    has_empty_reports: bool = False  # as Gradle writes for a class that only holds others


def shortfall(repository: Repository, job: Job, reports: Sequence[Report]) -> str:
    """Why these readable files of a job are not a whole run of its tests, or empty if they are."""
    every = [Tries.unpack(report.tries) for report in reports]
    ran = np.unique(
        np.concatenate([[], *(each.test_ids[each.outcomes != Outcome.SKIPPED] for each in every)])
    )
    size = _size(reports, len(ran))
    if not size:
        return "No test ran."
    usual = _usual(repository, job, ran.astype(np.int64))
    if size < ENOUGH * usual.tests:
        return f"Only {count(size, 'test')} ran, where {usual.tests:,} are usual."
    may_have_stopped = any(report.early_stop == EarlyStop.POSSIBLE for report in reports)
    if may_have_stopped and size < usual.tests:
        ran_of_usual = f"{count(size, 'test')} ran, where {usual.tests:,} are usual"
        return f"The test runner seems to have stopped at a failure: {ran_of_usual}."
    if _has_empty(reports) and not usual.has_empty_reports:
        return "One of the reports holds no tests."
    return ""


def _size(reports: Sequence[Report], named: int) -> int:
    """A log may count tests that it doesn't name."""
    return max(named, sum(each.cases for each in reports if each.is_log and each.others_passed))


def _has_empty(reports: Sequence[Report]) -> bool:
    return any(not (each.is_log or each.cases) for each in reports)


def _usual(repository: Repository, job: Job, ran: Ints) -> Usual:
    """Of this job or shard; for a name that we have never seen, of the jobs that run these tests."""
    for only_tracked in (True, False):
        if alike := _recent(job, job.variant_id, only_tracked, job.name):
            return _typical(alike)
        for variants in ([job.variant_id], _closest_variants(repository, job, ran)):
            found = [_recent(job, variant, only_tracked) for variant in variants]
            if any(found):
                return max(_smallest_shard(jobs) for jobs in found if jobs)
    return Usual()


def _closest_variants(repository: Repository, job: Job, ran: Ints) -> list[int]:
    others = repository.variants.exclude(pk=job.variant_id).known_tests()
    shared = {pk: int(known.holds(ran).sum()) for pk, known in others.items()}
    most = max(shared.values(), default=0)
    return [pk for pk, number in shared.items() if number == most > 0][:JOBS_COMPARED]


def _recent(job: Job, variant: int, only_tracked: bool, name: str = "") -> list[Job]:
    has_tests = Exists(Report.objects.filter(job=OuterRef("pk"), cases__gt=0))
    jobs = Job.objects.filter(
        has_tests, variant=variant, stop=Job.Stop.NONE, finished_at__lte=job.finished_at
    )
    jobs = jobs.exclude(attempt__run=job.attempt.run_id)
    if only_tracked:
        jobs = jobs.filter(attempt__run__is_tracked=True)
    if name:
        jobs = jobs.filter(name=name)
    return list(jobs.select_related("test_set").order_by("-finished_at")[:JOBS_COMPARED])


def _smallest_shard(jobs: list[Job]) -> Usual:
    return min(_typical([job for job in jobs if job.name == name]) for name in {job.name for job in jobs})


def _typical(jobs: list[Job]) -> Usual:
    reports = defaultdict(list)
    for report in Report.objects.filter(job__in=jobs, error="").defer("tries", "line_hashes"):
        reports[report.job_id].append(report)
    sizes = (
        _size(reports[job.pk], len(IdSet.unpack(job.test_set.ran)) if job.test_set else 0) for job in jobs
    )
    return Usual(median_low(sizes), sum(map(_has_empty, reports.values())) > len(jobs) / 2)
