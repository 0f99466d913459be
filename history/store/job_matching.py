"""Decides which job made a file. GitHub doesn't say, and a wrong guess could prove a flake that isn't one.

A file comes to us in one of two ways:

- As an artifact that we fetch from GitHub. `find_uploader` picks its job among the attempt's jobs.
- As an upload, which may arrive before GitHub has told us of its job.

A file with no known job goes to a placeholder: a `Job` without a `github_id`. Whenever the attempt changes,
`merge_placeholder_jobs` looks again for the real job. All these rules give up unless exactly one job fits.
"""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from analysis.files import FileResult
from history.models import Attempt, Failure, Job, Report

CLOCKS_DIFFER_BY = timedelta(seconds=5)  # ours and GitHub's
RAN_TESTS = Q(cases__gt=0) | Q(others_passed=True)  # a filter on reports; a quiet log names no test
# Nearly every report's name has these words, whichever job made it.
_MEANINGLESS_WORDS = {"test", "tests"}


@dataclass(frozen=True)
class Artifact:
    id: int
    name: str
    size: int
    created_at: datetime | None


# Artifacts.


def find_uploader(
    artifact: Artifact, files: list[FileResult], jobs: list[Job], *, is_attempt_known: bool
) -> Job | None:
    """Return the one job that uploaded the artifact, or None. `jobs` are the real jobs of one attempt.

    If we can't tell that the artifact is from their attempt, only a log that names it counts.
    """
    candidates = _jobs_that_name(artifact, jobs)
    if not candidates and is_attempt_known:
        candidates = _guess_uploaders(artifact, files, jobs)
    if len(candidates) == 1:
        return candidates[0]
    return None


def possible_uploaders(artifact: Artifact, jobs: list[Job]) -> list[Job]:
    """Return every job that may have uploaded an artifact which we couldn't open."""
    return _jobs_that_name(artifact, jobs) or jobs


def _jobs_that_name(artifact: Artifact, jobs: list[Job]) -> list[Job]:
    """The upload action prints the artifact's id in its job's log, from version 4."""
    return [job for job in jobs if artifact.id in job.artifact_ids]


def _guess_uploaders(artifact: Artifact, files: list[FileResult], jobs: list[Job]) -> list[Job]:
    """Narrow the jobs down by time, then by name, then by the tests that failed."""
    candidates = [job for job in jobs if _was_running(job, artifact.created_at)]
    if not candidates:
        # Old versions of the upload action date an artifact by the end of the run.
        candidates = jobs
    if len(candidates) > 1:
        candidates = _closest_by_name(artifact, candidates)
    if len(candidates) > 1:
        failed_tests = _tests_failed_in_files(files)
        if failed_tests:
            candidates = [job for job in candidates if _tests_failed_in_log(job) == failed_tests]
    return candidates


def _was_running(job: Job, at: datetime | None) -> bool:
    if at is None:
        return False
    return job.started_at - CLOCKS_DIFFER_BY <= at <= job.finished_at + CLOCKS_DIFFER_BY


def _closest_by_name(artifact: Artifact, jobs: list[Job]) -> list[Job]:
    """Return the jobs whose name and system share the most words with the artifact's name."""
    artifact_words = _words(artifact.name) - _MEANINGLESS_WORDS
    jobs_by_score: dict[int, list[Job]] = {}
    for job in jobs:
        score = len(artifact_words & _words(f"{job.name} {job.os}"))
        jobs_by_score.setdefault(score, []).append(job)
    return jobs_by_score[max(jobs_by_score)]


def _words(name: str) -> set[str]:
    # "junit-py3.11" has "junit", "py" and "3.11".
    return set(re.findall(r"[a-z]+|\d+(?:\.\d+)*", name.lower()))


def _tests_failed_in_files(files: list[FileResult]) -> set[str]:
    keys = set()
    for file in files:
        if file.reading is None:
            continue
        for failure in file.reading.failures:
            if failure.test:
                keys.add(failure.test.key)
    return keys


def _tests_failed_in_log(job: Job) -> set[str]:
    failures = Failure.objects.filter(job=job, report__is_log=True, test__isnull=False)
    return set(failures.values_list("test__key", flat=True))


# Copies. A job that runs no tests may upload other jobs' reports again, merged into one artifact.


def without_copies(files: list[FileResult], uploader: Job | None, attempt: Attempt) -> list[FileResult]:
    """Return an artifact's files, less those that another job made. A red job's are judged later."""
    if uploader and (
        uploader.conclusion in Job.RED_CONCLUSIONS or uploader.reports.filter(RAN_TESTS).exists()
    ):
        return files
    stored = _reports_of_real_jobs(attempt)
    if uploader:
        stored = stored.filter(job__started_at__lt=uploader.finished_at)
    stored_digests = set(stored.values_list("digest", flat=True))
    return [file for file in files if file.digest not in stored_digests]


def delete_copies_of_red_job(job: Job, attempt: Attempt) -> None:
    """Delete the reports that a red job only passed on from other jobs.

    Two red jobs may fail in just the same way. So a report is a copy only if the other job had finished
    before this one began, and this job's log shows no tests.
    """
    earlier = _reports_of_real_jobs(attempt).filter(job__finished_at__lte=job.started_at).exclude(job=job)
    copies = job.reports.filter(is_log=False, error="", digest__in=earlier.values("digest"))
    if copies.exists() and not job.reports.filter(RAN_TESTS, is_log=True).exists():
        copies.delete()


def _reports_of_real_jobs(attempt: Attempt) -> QuerySet[Report]:
    return Report.objects.filter(job__attempt=attempt, job__github_id__isnull=False)


# Placeholders.


def merge_placeholder_jobs(jobs: list[Job], reports: list[Report]) -> bool:
    """Merge each of an attempt's placeholders into the job that it stands for. True if any was merged."""
    has_merged = False
    for placeholder in jobs:
        if placeholder.github_id:
            continue
        match = _find_match(placeholder, jobs, reports)
        if match:
            _merge_jobs(placeholder, match, reports)
            has_merged = True
    return has_merged


def _merge_jobs(placeholder: Job, match: Job, reports: list[Report]) -> None:
    """Move the reports that `match` lacks to it, in `reports` too, and delete the placeholder."""
    known_digests = _digests_of(match, reports)
    moved_ids = []
    for report in reports:
        if report.job_id == placeholder.pk and report.digest not in known_digests:
            report.job_id = match.pk
            moved_ids.append(report.pk)
    Failure.objects.filter(report__in=moved_ids).update(job=match)
    Report.objects.filter(pk__in=moved_ids).update(job=match)
    placeholder.delete()


def _find_match(placeholder: Job, jobs: list[Job], reports: list[Report]) -> Job | None:
    """Return the job that a placeholder stands for: the only one that fits the strongest kind of evidence."""
    digests = _digests_of(placeholder, reports)
    shared_files = Counter(report.job_id for report in reports if report.digest in digests)
    artifact_ids = set()
    if _holds_an_artifact(placeholder):
        artifact_ids = set(placeholder.artifact_ids)

    names_the_artifacts = []
    has_the_files = []
    used_the_runner_around_then = []
    has_the_name = []
    used_the_runner_just_then = []
    for job in jobs:
        if not _may_match(job, placeholder):
            continue
        if artifact_ids and artifact_ids <= set(job.artifact_ids):
            names_the_artifacts.append(job)
        # One file in common proves nothing: a linter's empty report is the same in every job.
        if digests and shared_files[job.pk] == len(digests):
            has_the_files.append(job)
        if _shares_runner(job, placeholder, CLOCKS_DIFFER_BY):
            used_the_runner_around_then.append(job)
        if job.name == placeholder.name:
            has_the_name.append(job)
        if _shares_runner(job, placeholder, timedelta()):
            used_the_runner_just_then.append(job)

    for fitting in (
        names_the_artifacts,
        has_the_files,
        used_the_runner_around_then,
        has_the_name,
        used_the_runner_just_then,
    ):
        if len(fitting) == 1:
            return fitting[0]
    return None


def _may_match(job: Job, placeholder: Job) -> bool:
    was_deleted = job.pk is None
    if was_deleted or job is placeholder or _holds_an_artifact(job):
        return False
    # An artifact may join an upload's placeholder, but two uploads with different names are two jobs.
    if not job.github_id and not _holds_an_artifact(placeholder):
        return False
    if placeholder.runner_name and job.runner_name:
        # A sender may name the runner, or the machine that it is on.
        return placeholder.runner_name in (job.runner_name, job.runner_host)
    return True


def _holds_an_artifact(job: Job) -> bool:
    """True for the placeholder of an artifact that fitted no job."""
    return not job.variant.is_matched


def _shares_runner(job: Job, placeholder: Job, tolerance: timedelta) -> bool:
    """True if both were on one runner at one time. A runner does only one job at a time."""
    if not placeholder.runner_name or job.runner_name != placeholder.runner_name:
        return False
    overlap = min(job.finished_at, placeholder.finished_at) - max(job.started_at, placeholder.started_at)
    return overlap >= -tolerance


def _digests_of(job: Job, reports: list[Report]) -> set[str]:
    return {report.digest for report in reports if report.job_id == job.pk}
