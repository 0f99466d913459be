"""Is this run red? That is decided here alone, from its attempts and jobs. Verdicts play no part."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum

from django.utils import timezone

from history.models import Attempt, Job

# GitHub's conclusions that nobody needs to act on. Uploaded files come with none.
_HARMLESS_CONCLUSIONS = ("", "success", "neutral", "skipped")
# Counted from an uploaded run's last upload. It is as long as a job may take on GitHub's runners.
MISSING_JOBS_AWAITED_FOR = timedelta(hours=6)


class RunOutcome(StrEnum):
    RUNNING = "running"
    FAILED = "failed"
    CANCELLED = "cancelled"
    UNREAD = "unread"  # we have none of its jobs
    INCOMPLETE = "incomplete"  # nothing failed, but a job that usually reports never did
    PASSED_ON_RERUN = "passed_on_rerun"
    PASSED = "passed"


def outcome_of(attempts: Sequence[Attempt], jobs: Sequence[Job]) -> RunOutcome:
    """The outcome of a run, given its attempts in order. `jobs` are needed only if there are several."""
    if not attempts:
        return RunOutcome.UNREAD
    last = attempts[-1]
    if not last.is_complete or uploads_awaited_until(last):
        return RunOutcome.RUNNING
    # A re-run may leave out a job that failed earlier.
    is_red = last.is_red or any(job.is_red for job in current_jobs(attempts, jobs))
    # If GitHub calls it a success, a gate let its failures through, or their job is allowed to fail.
    if is_red and last.conclusion != "success":
        return RunOutcome.FAILED
    if missing_jobs_of(last):
        return RunOutcome.INCOMPLETE
    if last.conclusion == "cancelled":
        return RunOutcome.CANCELLED
    if last.conclusion not in _HARMLESS_CONCLUSIONS:
        return RunOutcome.FAILED
    if not last.finished_at and last.conclusion != "success":
        return RunOutcome.UNREAD
    if any(attempt.is_red for attempt in attempts[:-1]):
        return RunOutcome.PASSED_ON_RERUN
    return RunOutcome.PASSED


def missing_jobs_of(attempt: Attempt) -> list[str]:
    """The names of the jobs that have yet to report. There are none once GitHub has ended the attempt."""
    if attempt.conclusion:
        return []
    return list(attempt.missing_jobs)


def uploads_awaited_until(attempt: Attempt) -> datetime | None:
    """When we will stop waiting for the attempt's missing jobs. None if we aren't waiting."""
    last_upload = attempt.finished_at or attempt.started_at
    deadline = last_upload + MISSING_JOBS_AWAITED_FOR
    if missing_jobs_of(attempt) and timezone.now() < deadline:
        return deadline
    return None


def current_jobs(attempts: Sequence[Attempt], jobs: Sequence[Job]) -> list[Job]:
    """The jobs of a run whose result still holds.

    A job that nobody re-ran keeps the result that it had. So does a red job whose re-run was cancelled.
    """
    if attempts and attempts[-1].conclusion == "success":
        return [job for job in jobs if job.attempt_id == attempts[-1].pk]

    # By job name, the id of the last attempt in which it started, and of the last in which it finished.
    last_started: dict[str, int] = {}
    last_finished: dict[str, int] = {}
    for job in sorted(jobs, key=lambda job: job.attempt.number):
        last_started[job.name] = job.attempt_id
        if job.stop != Job.Stop.DISMISSED:
            last_finished[job.name] = job.attempt_id

    current = []
    for job in jobs:
        is_still_red = job.is_red and job.attempt_id == last_finished.get(job.name)
        if is_still_red or job.attempt_id == last_started[job.name]:
            current.append(job)
    return current
