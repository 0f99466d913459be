"""Fetches one attempt's logs and artifacts, the most urgent first, and stores them in batches."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils import timezone

from analysis.files import FileResult
from analysis.limits import LOG_BYTES
from analysis.logs import read_log
from analysis.results import Cause, Unreadable
from history import outbox, store
from history.models import Attempt, Job, Report
from history.store.settling import RED
from ingest.files import record_refusals
from ingest.github import artifacts, jobs, lines, stops
from ingest.github.artifacts import Artifact, Shelf
from ingest.github.errors import NotFound, Unavailable
from ingest.github.work import Priority, Work
from ingest.models import InboxItem

FILES_PER_BATCH = 12
TURN_SECONDS = 5  # then a backfill lets other work by
LOG_MAY_LAG = timedelta(minutes=5)  # behind the end of its job
MOST_ERRORS = 3  # one bad file mustn't hold up the others, but GitHub may be down
_CAUSES: dict[str, Cause] = {Job.Stop.TIMEOUT: Cause.TIMEOUT, Job.Stop.RUNNER: Cause.RUNNER}
_JOB_FIELDS = (
    "github_id",
    "started_at",
    "finished_at",
    "conclusion",
    "stop",
    "failed_step",
    "runner_name",
    "os",
)


@dataclass
class Turn:
    """One go at a run, and what it had to leave."""

    task: Work
    shelf: Shelf
    is_live: bool
    ends_at: float = field(default_factory=lambda: time.monotonic() + TURN_SECONDS)
    left: set[int] = field(default_factory=set)  # priorities
    look_again_at: datetime | None = None
    errors: list[Unavailable] = field(default_factory=list)
    has_fetched: bool = False

    def allows(self, urgency: int) -> bool:
        """If not, that is noted."""
        priority = self.task.item.priority
        if priority == Priority.LIVE:
            is_allowed = urgency == Priority.FAILED_JOBS or self.task.client.budget.allows(urgency)
        else:
            has_time = time.monotonic() < self.ends_at and self.task.client.budget.allows(priority)
            is_allowed = urgency <= priority and (has_time or not self.has_fetched)
        if not is_allowed:
            self.left.add(max(urgency, priority))
        return is_allowed

    def look_again(self, since: datetime) -> None:
        """For something that GitHub has been about to show since then. The waits grow."""
        now = timezone.now()
        at = now + max((now - since) / 2, timedelta(seconds=1))
        self.look_again_at = min(at, self.look_again_at or at)

    @contextmanager
    def fetching(self) -> Iterator[None]:
        try:
            yield
            self.has_fetched = True
        except Unavailable as error:
            self.errors.append(error)
            if len(self.errors) >= MOST_ERRORS:
                raise


class Harvest:
    def __init__(self, turn: Turn, attempt: Attempt, listed: jobs.Listed) -> None:
        self.turn, self.attempt, self.listed = turn, attempt, listed
        self.client, self.shelf = turn.task.client, turn.shelf
        self.jobs = [*attempt.jobs.exclude(github_id=None), *listed.new]
        self._unsaved = list(listed.new)
        self._logs: list[tuple[Job, FileResult | None]] = []
        self._artifacts: list[tuple[Artifact, list[FileResult]]] = []
        self._bases = {""}

    def run(self) -> None:
        """What has been fetched is stored even if a pause or an error then ends it."""
        try:
            if self._fetch_logs() and self.jobs:
                self._fetch_other_artifacts()
        except Exception:
            self._store()
            raise
        self._store()

    def _fetch_logs(self) -> bool:
        """False if some must wait for their turn."""
        wanted = [job for job in self.jobs if jobs.wants_log(job, self.attempt)]
        for job in sorted(wanted, key=lambda job: (job.conclusion not in RED, job.finished_at)):
            if not self.turn.allows(jobs.urgency(job, self.attempt)):
                return False
            # Somebody is waiting to hear of the failures.
            if (
                self.turn.is_live
                and self._logs
                and self._logs[-1][0].conclusion in RED
                and job.conclusion not in RED
            ):
                self._store()
            with self.turn.fetching():
                self._fetch_log(job)
            self._store_if_full()
        return True

    def _fetch_log(self, job: Job) -> None:
        assert job.github_id
        try:
            file = self._read_log(job)
        except NotFound as error:
            if error.status == 404 and timezone.now() - job.finished_at < LOG_MAY_LAG:
                self.turn.look_again(job.finished_at)
                return
            if job.conclusion == "failure" and not job.stop:
                job.stop = stops.stop_without_log(self.client, job.github_id)
            self._logs.append((job, None))
            return
        told = file.reading and file.reading.log
        if told and self.turn.is_live and told.base_sha not in self._bases:
            self._bases.add(told.base_sha)
            lines.ensure(self.turn.task, lines.base_branch(self.attempt.run), [told.base_sha])
        self._logs.append((job, file))
        for artifact_id in told.artifact_ids if told else ():
            artifact = self.shelf.waiting.get(artifact_id)
            if artifact and self.shelf.attempt_of(artifact) in (self.attempt, None):
                self._fetch_artifact(artifact)

    def _read_log(self, job: Job) -> FileResult:
        name, digest = f"{job.name}.log", ""
        stopped = _CAUSES.get(job.stop, Cause.CANCELLED if job.conclusion == "cancelled" else None)
        try:
            with self.client.download(f"actions/jobs/{job.github_id}/logs", LOG_BYTES) as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[arg-type]
                if not file.tell():
                    raise NotFound("The log is empty.", 404)
                file.seek(0)
                return FileResult(
                    name, digest, read_log(file, stopped=stopped, failed=job.conclusion in RED), None
                )
        except Unreadable as error:
            return FileResult(name, digest, None, Unreadable(str(error)))

    def _fetch_other_artifacts(self) -> None:
        """Those that no log has named, unless a job that is still running may yet name them."""
        busy_since = self.listed.busy_since
        named = {artifact_id for job in self.jobs for artifact_id in job.artifact_ids}
        for artifact in list(self.shelf.waiting.values()):
            is_ours = (self.shelf.attempt_of(artifact) or self.shelf.attempts[-1]) == self.attempt
            may_be_named = busy_since and (artifact.created_at or busy_since) >= busy_since
            if is_ours and (artifact.id in named or not may_be_named):
                with self.turn.fetching():
                    self._fetch_artifact(artifact)

    def _fetch_artifact(self, artifact: Artifact) -> None:
        if (files := self.shelf.take(artifact)) is not None:
            self._artifacts.append((artifact, files))
            self._store_if_full()

    def _store_if_full(self) -> None:
        if len(self._logs) + len(self._artifacts) >= FILES_PER_BATCH:
            self._store()

    def _store(self) -> None:
        attempt, conclusion = self.attempt, self.listed.conclusion
        unsaved, logs, fetched = self._unsaved, self._logs, self._artifacts
        self._unsaved, self._logs, self._artifacts = [], [], []
        is_concluding = conclusion and (attempt.conclusion, attempt.is_complete) != (conclusion, True)
        if not (unsaved or logs or fetched or is_concluding):
            return
        self.listed.conclusion = ""  # if this fails, some jobs are missing, and no later batch may conclude
        with store.changing(attempt):
            for job in unsaved:
                if not any(job is read for read, _ in logs):
                    self._record_job(job)
            for job, file in logs:
                stored = self._record_job(job, log="" if file and file.reading else Job.Log.MISSING)
                if file and file.reading:
                    store.record_file(stored, file)
                    job.artifact_ids = stored.artifact_ids
            self._record_artifacts(fetched)
            self._record_refusals(
                [*(file for _, file in logs if file), *(f for _, fs in fetched for f in fs)]
            )
            if is_concluding:
                self.attempt.is_complete, self.attempt.conclusion = True, conclusion
                store.record_attempt(
                    attempt.run,
                    attempt.number,
                    started_at=attempt.started_at,
                    is_complete=True,
                    conclusion=conclusion,
                )
            if self.turn.is_live and attempt.run.pull:
                outbox.pull_changed(attempt.run.pull)

    def _record_job(self, job: Job, log: str = "") -> Job:
        fields = {name: getattr(job, name) for name in _JOB_FIELDS}
        return store.record_job(self.attempt, job.name, log=log, **fields)

    def _record_artifacts(self, fetched: list[tuple[Artifact, list[FileResult]]]) -> None:
        stored = list(self.attempt.jobs.exclude(github_id=None)) if any(fs for _, fs in fetched) else []
        for artifact, files in fetched:
            self.shelf.note_fetched(artifact, files)
            is_placed = self.shelf.attempt_of(artifact) or any(
                artifact.id in job.artifact_ids for job in stored
            )
            job = artifacts.maker(artifact, files, stored) if files and is_placed else None
            # A broken report counts against its job. A broken archive may never have held one.
            reports = [file for file in files if file.reading or (job and file.name.lower().endswith(".xml"))]
            if reports and not (job and (job.conclusion in RED or job.reports.filter(cases__gt=0).exists())):
                reports = self._without_copies(reports)
            if reports and job is None:
                at = artifact.created_at or max(each.finished_at for each in stored)
                job = store.record_job(
                    self.attempt, artifact.name, started_at=at, finished_at=at, is_matched=False
                )
            for file in reports:
                assert job
                store.record_file(job, file)

    def _without_copies(self, files: list[FileResult]) -> list[FileResult]:
        """A job that runs no tests may upload its siblings' reports again, merged into one artifact."""
        held = Report.objects.filter(job__attempt=self.attempt, job__github_id__isnull=False)
        digests = set(held.values_list("digest", flat=True))
        return [file for file in files if file.digest not in digests]

    def _record_refusals(self, files: list[FileResult]) -> None:
        item = self.turn.task.item
        payload = {"id": item.payload["id"], "again": True}
        retry = InboxItem(kind=item.kind, key=item.key, repository=item.repository, payload=payload)
        record_refusals(retry, files, can_retry=True)
