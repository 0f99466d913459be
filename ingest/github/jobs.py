"""An attempt's jobs: which really ran, and how urgent their files are."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from analysis.jobs import variant_name
from github_api.client import Client, Json
from history.models import Attempt, Job, Report, Run, Variant
from history.store.tellings import RED
from ingest.github import stops
from ingest.github.payloads import RunFacts
from ingest.github.work import Priority, moment, text

LISTING_MAY_LAG = timedelta(minutes=5)  # behind a run that is complete
RUN_MAY_LAG = timedelta(seconds=30)  # behind its last job
LOGS_TO_LEARN_FROM = 3  # after this many green logs without a test, a job is taken to run none
SAMPLE_ONE_IN = 23  # of what we skip, to notice a change; prime, since ids come in regular steps
RAN_TESTS = Q(cases__gt=0) | Q(others_passed=True)  # of a report; a quiet log names no test
_SYSTEMS = {"windows": "windows|win", "macos": "macos|osx|mac", "linux": "linux|ubuntu|debian"}


@dataclass
class Listed:
    new: list[Job] = field(default_factory=list)  # finished, and not yet stored
    busy_since: datetime | None = None  # when the first of the unfinished jobs started
    conclusion: str = ""  # the attempt's, if no more jobs will come
    lags_since: datetime | None = None  # set if the run and its jobs disagree on whether it has ended


def list_jobs(client: Client, attempt: Attempt, facts: RunFacts) -> Listed:
    path = f"actions/runs/{facts.id}/attempts/{facts.attempt}/jobs"
    jobs = (
        list({job["id"]: job for job in client.pages(path, "jobs")}.values()) if facts.may_have_jobs else []
    )
    stored = Job.objects.filter(attempt__run=attempt.run, github_id__isnull=False)
    known, earlier = set(), set()
    for github_id, number, *told in stored.values_list(
        "github_id", "attempt__number", "name", "started_at", "finished_at"
    ):
        known.add(github_id)
        if number < attempt.number:
            earlier.add(tuple(told))
    listed, inquiry = Listed(conclusion=facts.conclusion), stops.Inquiry(client, facts, jobs)
    may_go_on = not facts.conclusion or timezone.now() - facts.updated_at < LISTING_MAY_LAG
    for found in jobs:
        if _is_published_check(found, inquiry):
            continue
        job = _job(found, facts)
        # After a partial re-run, the jobs that didn't run again come back with new ids and old times.
        is_copy = facts.attempt > 1 and (
            job.started_at < facts.started_at or (job.name, job.started_at, job.finished_at) in earlier
        )
        if found["status"] != "completed" or not job.conclusion:
            if may_go_on:
                listed.busy_since, listed.conclusion = (
                    min(job.started_at, listed.busy_since or job.started_at),
                    "",
                )
        elif not (is_copy or job.github_id in known or job.conclusion == "skipped"):
            job.stop = inquiry.stop_of(found)
            listed.new.append(job)
    listed.lags_since = _lags_since(facts, jobs, listed)
    return listed


def _is_published_check(entry: Json, inquiry: stops.Inquiry) -> bool:
    """True if an entry of the jobs listing is no job, but a check run that an action made from a report.

    Such an entry has no labels, runner or steps. Neither has a job that asked for a runner group and never
    started, so an entry that was cancelled, or whose annotations say why it stopped, is kept as a job.
    """
    if entry.get("labels") or stops.has_started(entry) or entry["conclusion"] == "cancelled":
        return False
    return not inquiry.stop_of(entry)


def _lags_since(facts: RunFacts, jobs: list[Json], listed: Listed) -> datetime | None:
    if facts.conclusion:
        return facts.updated_at if listed.busy_since else None
    ended = (
        None if listed.busy_since else moment(max((job["completed_at"] or "" for job in jobs), default=""))
    )
    return ended if ended and timezone.now() - ended < RUN_MAY_LAG else None


def _job(found: Json, facts: RunFacts) -> Job:
    started = moment(found.get("started_at")) or facts.started_at
    labels = " ".join(found.get("labels") or ()).lower()
    return Job(
        github_id=found["id"],
        name=text(found["name"]),
        conclusion=found["conclusion"] or "",
        failed_step=text(stops.failed_step(found) or stops.failed_step(found, "cancelled")),
        started_at=started,
        finished_at=max(started, moment(found.get("completed_at")) or started),
        runner_name=text(found.get("runner_name")),
        os=next(
            (os for os, words in _SYSTEMS.items() if re.search(rf"(?<![a-z])({words})(?![a-z])", labels)), ""
        ),
    )


def urgency(job: Job, attempt: Attempt) -> int:
    if job.conclusion in RED or attempt.number > 1:
        return Priority.FAILED_JOBS
    return Priority.TRACKED_JOBS if attempt.run.is_tracked else Priority.SPARE


def wants_log(job: Job, attempt: Attempt) -> bool:
    if job.log != Job.Log.UNREAD or job.stop == Job.Stop.DISMISSED:
        return False
    if urgency(job, attempt) == Priority.FAILED_JOBS or is_sampled(job.github_id or 0):
        return True
    return not _never_runs_tests(job, attempt.run)


def is_sampled(github_id: int) -> bool:
    return github_id % SAMPLE_ONE_IN == 0


def _never_runs_tests(job: Job, run: Run) -> bool:
    without_tests = Variant.objects.filter(
        repository=run.repository_id, workflow=run.workflow, name=variant_name(job.name), known_tests=b""
    )
    variant = without_tests.filter(is_matched=True).values_list("pk", flat=True).first()
    if variant is None:
        return False
    green = Job.objects.filter(variant=variant, conclusion="success", log=Job.Log.READ)
    return (
        green[:LOGS_TO_LEARN_FROM].count() == LOGS_TO_LEARN_FROM
        and not Report.objects.filter(RAN_TESTS, job__variant=variant).exists()
    )
