"""Fetches one attempt's logs and artifacts, the most urgent first, and stores them in batches."""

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
from analysis.source import Source
from github_api.errors import NotFound, Refused, Unavailable
from history import outbox, store
from history.models import Attempt, Job
from history.store.tellings import RED
from ingest.files import record_refusals
from ingest.github import jobs, lines, stops
from ingest.github.artifacts import Artifact, Shelf, explain_refusal
from ingest.github.batches import Batch, UnreadArtifact
from ingest.github.work import Priority, Work
from ingest.models import InboxItem

FILES_PER_BATCH = 12
TURN_SECONDS = 5  # then a backfill lets other work by
LOG_MAY_LAG = timedelta(minutes=5)  # behind the end of its job
MOST_ERRORS = 3  # one bad file mustn't hold up the others, but GitHub may be down
_CAUSES: dict[str, Cause] = {Job.Stop.TIMEOUT: Cause.TIMEOUT, Job.Stop.RUNNER: Cause.RUNNER}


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
        self._batch = Batch(attempt, self.shelf, listed.new, listed.conclusion)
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
        for job in sorted(self.jobs, key=lambda job: (job.conclusion not in RED, job.finished_at)):
            if not jobs.wants_log(job, self.attempt):
                continue
            if not self.turn.allows(jobs.urgency(job, self.attempt)):
                return False
            if self.turn.is_live and self._batch.has_failures and job.conclusion not in RED:
                self._store()  # somebody is waiting to hear of them
            with self.turn.fetching():
                self._fetch_log(job)
            self._store_if_full()
        return True

    def _fetch_log(self, job: Job) -> None:
        assert job.github_id
        try:
            file = self._read_log(job)
        except NotFound as error:
            never_started = job.stop == Job.Stop.RUNNER and not job.runner_name
            if error.status == 404 and not never_started and timezone.now() - job.finished_at < LOG_MAY_LAG:
                self.turn.look_again(job.finished_at)
                return
            if job.conclusion == "failure" and not job.stop:
                job.stop = stops.stop_without_log(self.client, job.github_id)
            self._batch.logs.append((job, None))
            return
        told = file.reading and file.reading.log
        if told and self.turn.is_live and told.base_sha not in self._bases:
            self._bases.add(told.base_sha)
            lines.ensure(self.turn.task, lines.base_branch(self.attempt.run), [told.base_sha])
        self._batch.logs.append((job, file))
        job.artifact_ids = told.artifact_ids if told else []
        for artifact_id in job.artifact_ids:
            artifact = self.shelf.waiting.get(artifact_id)
            if artifact and self.shelf.attempt_of(artifact) in (self.attempt, None):
                self._fetch_artifact(artifact)

    def _read_log(self, job: Job) -> FileResult:
        name = f"{job.name}.log"
        stopped = _CAUSES.get(job.stop, Cause.CANCELLED if job.conclusion == "cancelled" else None)
        try:
            with self.client.download(f"actions/jobs/{job.github_id}/logs", LOG_BYTES) as file:
                source = Source(file.read)
                if not source.head:
                    raise NotFound("The log is empty.", 404)
                reading = read_log(source.stream, stopped=stopped, failed=job.conclusion in RED)
                source.drain()
                return FileResult(name, source.digest, reading, None)
        except Unreadable as error:
            return FileResult(name, "", None, Unreadable(str(error)))
        except Refused as error:
            return FileResult(name, "", None, Unreadable(explain_refusal(self.client, error)))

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
        try:
            files = self.shelf.take(artifact)
        except Unreadable as error:
            self._batch.unread.append(UnreadArtifact(artifact, str(error), is_final=True))
            return
        except Unavailable as error:
            self._batch.unread.append(UnreadArtifact(artifact, str(error), is_final=False))
            raise
        if files is not None:
            self._batch.artifacts.append((artifact, files))
            self._store_if_full()

    def _store_if_full(self) -> None:
        if len(self._batch.logs) + len(self._batch.artifacts) >= FILES_PER_BATCH:
            self._store()

    def _store(self) -> None:
        if self.shelf.listing_error:
            self._batch.unread.append(UnreadArtifact(None, self.shelf.listing_error, is_final=True))
        batch, self._batch = self._batch, Batch(self.attempt, self.shelf)
        if batch.is_empty:
            return
        item, pull = self.turn.task.item, self.attempt.run.pull
        again = {"id": item.payload["id"], "again": True}
        retry = InboxItem(kind=item.kind, key=item.key, repository=item.repository, payload=again)
        with store.changing(self.attempt):
            batch.record()
            record_refusals(retry, batch.files, can_retry=True)
            if pull and (self.turn.is_live or item.payload.get("again")):
                outbox.pull_changed(pull)
