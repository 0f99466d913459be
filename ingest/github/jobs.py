"""Lists an attempt's jobs, and decides which of their logs to read and how soon."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils import timezone

from analysis.jobs import variant_name
from github_api.client import Client, Json
from history.models import Attempt, Job, Report, Run, Variant
from history.store.job_matching import RAN_TESTS
from ingest.github import stops
from ingest.github.payloads import RunFacts, clean_text, parse_time
from ingest.github.stops import StopClassifier
from ingest.github.work import Priority

LISTING_MAY_LAG = timedelta(minutes=5)  # a complete run's jobs may be listed as unfinished for this long
RUN_MAY_LAG = timedelta(seconds=30)  # a run may look unfinished for this long after its last job
LOGS_TO_LEARN_FROM = 3  # after this many green logs without a test, we assume that a job runs none
# We still read one in so many of the logs and artifacts that we would skip, in case they now hold tests.
# They are chosen by id. Ids come in regular steps, so the number is a prime.
SAMPLE_ONE_IN = 23
# The words in a job's labels that tell its system: "ubuntu-latest", "self-hosted win".
_SYSTEM_WORDS = {
    "windows": {"windows", "win"},
    "macos": {"macos", "osx", "mac"},
    "linux": {"linux", "ubuntu", "debian"},
}


@dataclass
class JobListing:
    new_jobs: list[Job] = field(default_factory=list)  # finished, and not yet stored
    running_since: datetime | None = None  # when the first of the unfinished jobs started
    conclusion: str = ""  # the attempt's, if no more jobs will come
    lags_since: datetime | None = None  # set if the run and its jobs disagree on whether it has ended


def list_jobs(client: Client, attempt: Attempt, facts: RunFacts) -> JobListing:
    """Ask GitHub for an attempt's jobs. The result holds only those that really ran in this attempt."""
    entries = _fetch_entries(client, facts)
    stored_ids, earlier_jobs = _load_stored_jobs(attempt)
    classifier = StopClassifier(client, facts, entries)
    may_still_run = not facts.conclusion or timezone.now() - facts.updated_at < LISTING_MAY_LAG

    listing = JobListing(conclusion=facts.conclusion)
    for entry in entries:
        if _is_published_check(entry, classifier):
            continue
        job = _build_job(entry, facts)
        if entry["status"] != "completed" or not job.conclusion:
            if may_still_run:
                listing.running_since = min(job.started_at, listing.running_since or job.started_at)
                listing.conclusion = ""
            continue
        if job.github_id in stored_ids or job.conclusion == "skipped" or _is_copy(job, facts, earlier_jobs):
            continue
        job.stop = classifier.stop_of(entry)
        listing.new_jobs.append(job)
    listing.lags_since = _lags_since(facts, entries, listing)
    return listing


def _fetch_entries(client: Client, facts: RunFacts) -> list[Json]:
    if not facts.may_have_jobs:
        return []
    # A job that moves between pages while we read them comes twice.
    by_id = {}
    for entry in client.pages(f"actions/runs/{facts.id}/attempts/{facts.attempt}/jobs", "jobs"):
        by_id[entry["id"]] = entry
    return list(by_id.values())


def _load_stored_jobs(attempt: Attempt) -> tuple[set[int | None], set[tuple[str, datetime, datetime]]]:
    """Return the ids of the run's stored jobs, and the name, start and end of those of earlier attempts."""
    stored_ids = set()
    earlier_jobs = set()
    stored = Job.objects.filter(attempt__run=attempt.run, github_id__isnull=False)
    for github_id, attempt_number, name, started_at, finished_at in stored.values_list(
        "github_id", "attempt__number", "name", "started_at", "finished_at"
    ):
        stored_ids.add(github_id)
        if attempt_number < attempt.number:
            earlier_jobs.add((name, started_at, finished_at))
    return stored_ids, earlier_jobs


def _is_copy(job: Job, facts: RunFacts, earlier_jobs: set[tuple[str, datetime, datetime]]) -> bool:
    """True if the job didn't run again in a partial re-run. GitHub lists it with a new id and old times."""
    if facts.attempt == 1:
        return False
    return job.started_at < facts.started_at or (job.name, job.started_at, job.finished_at) in earlier_jobs


def _is_published_check(entry: Json, classifier: StopClassifier) -> bool:
    """True if an entry of the jobs listing is no job, but a check run that an action made from a report.

    Such an entry has no labels, runner or steps. Neither has a job that asked for a runner group and never
    started, so an entry that was cancelled, or whose annotations say why it stopped, is kept as a job.
    """
    if entry.get("labels") or stops.has_started(entry) or entry["conclusion"] == "cancelled":
        return False
    return not classifier.stop_of(entry)


def _lags_since(facts: RunFacts, entries: list[Json], listing: JobListing) -> datetime | None:
    """Return since when the run and its jobs have disagreed on whether it has ended, if they do."""
    if listing.running_since:
        if facts.conclusion:
            return facts.updated_at
        return None
    if facts.conclusion:
        return None
    last_job_ended_at = parse_time(stops.last_completed_at(entries))
    if last_job_ended_at and timezone.now() - last_job_ended_at < RUN_MAY_LAG:
        return last_job_ended_at
    return None


def _build_job(entry: Json, facts: RunFacts) -> Job:
    """Return an unsaved `Job` for an entry of the listing."""
    started_at = parse_time(entry.get("started_at")) or facts.started_at
    completed_at = parse_time(entry.get("completed_at")) or started_at
    return Job(
        github_id=entry["id"],
        name=clean_text(entry["name"]),
        conclusion=entry["conclusion"] or "",
        failed_step=clean_text(stops.failed_step(entry) or stops.failed_step(entry, "cancelled")),
        started_at=started_at,
        finished_at=max(started_at, completed_at),
        runner_name=clean_text(entry.get("runner_name")),
        os=_system_of(entry.get("labels") or []),
    )


def _system_of(labels: list[str]) -> str:
    words = set(re.findall(r"[a-z]+", " ".join(labels).lower()))
    for system, system_words in _SYSTEM_WORDS.items():
        if words & system_words:
            return system
    return ""


def log_priority(job: Job, attempt: Attempt) -> int:
    """Return how urgent a job's log is. Failures and re-runs come first, since they prove flakes."""
    if job.conclusion in Job.RED_CONCLUSIONS or attempt.number > 1:
        return Priority.FAILED_JOBS
    if attempt.run.is_tracked:
        return Priority.TRACKED_JOBS
    return Priority.SPARE


def wants_log(job: Job, attempt: Attempt) -> bool:
    """True if we have yet to read the job's log, and it may tell us something."""
    if job.log != Job.Log.UNREAD or job.stop == Job.Stop.DISMISSED:
        return False
    if log_priority(job, attempt) == Priority.FAILED_JOBS or is_sampled(job.github_id or 0):
        return True
    return not _never_runs_tests(job, attempt.run)


def is_sampled(github_id: int) -> bool:
    """True for the few jobs and artifacts that we read even though their like never held a test."""
    return github_id % SAMPLE_ONE_IN == 0


def _never_runs_tests(job: Job, run: Run) -> bool:
    """True if we have read several green logs of this job, and nothing of it has ever shown a test."""
    variants_without_tests = Variant.objects.filter(
        repository=run.repository_id,
        workflow=run.workflow,
        name=variant_name(job.name),
        is_matched=True,
        known_tests=b"",
    )
    variant_id = variants_without_tests.values_list("pk", flat=True).first()
    if variant_id is None:
        return False
    green_jobs = Job.objects.filter(variant=variant_id, conclusion="success", log=Job.Log.READ)
    if green_jobs[:LOGS_TO_LEARN_FROM].count() < LOGS_TO_LEARN_FROM:
        return False
    return not Report.objects.filter(RAN_TESTS, job__variant=variant_id).exists()
