"""Downloads one attempt's logs and artifacts, the most urgent first, and stores them in batches."""

import logging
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
from history.store.job_matching import Artifact
from ingest.github import commits, jobs, refetching, stops
from ingest.github.artifacts import PendingArtifacts, explain_refusal
from ingest.github.batches import Batch, UnreadArtifact
from ingest.github.fetch_budget import FetchBudget
from ingest.github.work import Task
from ingest.models import RefusedFile
from ingest.refusals import record_refusals

FILES_PER_BATCH = 12
LOG_MAY_LAG = timedelta(minutes=5)  # a job's log may answer 404 for this long after the job ends

logger = logging.getLogger(__name__)


class AttemptDownloader:
    """Call `run` once. `budget` decides which downloads happen now, and which wait for a later handling."""

    def __init__(
        self,
        task: Task,
        attempt: Attempt,
        listing: jobs.JobListing,
        artifacts: PendingArtifacts,
        budget: FetchBudget,
        is_refetch: bool = False,
    ) -> None:
        self.task = task
        self.client = task.client
        self.attempt = attempt
        self.listing = listing
        self.artifacts = artifacts
        self.budget = budget
        self.is_refetch = is_refetch  # somebody has asked for the run's refused files again
        self.is_live = bool(task.item.payload.get("live"))
        self.jobs = list(attempt.jobs.exclude(github_id=None)) + listing.new_jobs
        self._batch = Batch(attempt, artifacts, listing.new_jobs, listing.conclusion)
        self._checked_base_shas: set[str] = set()

    def run(self) -> None:
        """Download what the budget allows. What we have is stored even if a pause or an error stops us."""
        try:
            has_all_logs = self._fetch_logs()
            if has_all_logs and self.jobs:
                self._fetch_remaining_artifacts()
        except Exception:
            self._store_batch()
            raise
        self._store_batch()

    def _fetch_logs(self) -> bool:
        """Fetch logs, those of red jobs first. Returns False if the budget left some for later."""
        for job in sorted(self.jobs, key=_red_jobs_first):
            if not jobs.wants_log(job, self.attempt):
                continue
            priority = jobs.log_priority(job, self.attempt)
            if not self.budget.allows(priority):
                self.budget.defer(priority)
                return False
            if self.is_live and self._batch.has_failures and job.conclusion not in Job.RED_CONCLUSIONS:
                self._store_batch()  # somebody is waiting to hear of the failures
            with self.budget.downloading():
                self._fetch_log(job)
            self._store_batch_if_full()
        return True

    def _fetch_log(self, job: Job) -> None:
        """Add a job's log to the batch, with the artifacts that the log names."""
        try:
            log_file = self._read_log(job)
        except NotFound as error:
            self._handle_missing_log(job, error)
            return

        job.artifact_ids = []
        parsed = log_file.reading
        if parsed and parsed.log:
            job.artifact_ids = parsed.log.artifact_ids
            self._ensure_base_commit(parsed.log.base_sha)
        self._batch.logs.append((job, log_file))
        for artifact_id in job.artifact_ids:
            artifact = self.artifacts.by_id.get(artifact_id)
            if not artifact:
                continue
            made_in = self.artifacts.attempt_of(artifact)
            if made_in is None or made_in == self.attempt:
                self._fetch_artifact(artifact)

    def _read_log(self, job: Job) -> FileResult:
        name = f"{job.name}.log"
        try:
            with self.client.download(f"actions/jobs/{job.github_id}/logs", LOG_BYTES) as file:
                source = Source(file.read)
                if not source.head:
                    raise NotFound("The log is empty.", 404)
                reading = read_log(
                    source.stream, stopped=_cause_of_stop(job), failed=job.conclusion in Job.RED_CONCLUSIONS
                )
                source.drain()
                return FileResult(name, source.digest, reading, None)
        except Unreadable as error:
            return FileResult(name, "", None, Unreadable(str(error)))
        except Refused as error:
            return FileResult(name, "", None, Unreadable(explain_refusal(self.client, error)))

    def _handle_missing_log(self, job: Job, error: NotFound) -> None:
        """Wait for the log if it may only be late. Otherwise record that the job has none."""
        assert job.github_id
        never_started = job.stop == Job.Stop.RUNNER and not job.runner_name
        has_just_ended = timezone.now() - job.finished_at < LOG_MAY_LAG
        if error.status == 404 and has_just_ended and not never_started:
            self.budget.recheck_later(job.finished_at)
            return
        if job.conclusion == "failure" and not job.stop:
            job.stop = stops.stop_of_job_without_log(self.client, job.github_id)
        self._batch.logs.append((job, None))
        # Old logs expire, so in a backfill this is nothing unusual.
        if self.is_live and job.conclusion in Job.RED_CONCLUSIONS:
            self._warn("A red job has no log", job.name, str(error))

    def _ensure_base_commit(self, base_sha: str) -> None:
        """A live failure is judged at once, so we must know by then where its base is on the branch."""
        if self.is_live and base_sha not in self._checked_base_shas:
            self._checked_base_shas.add(base_sha)
            commits.ensure_stored(self.task, self.attempt.run.base_branch, base_sha)

    def _fetch_remaining_artifacts(self) -> None:
        """Fetch the attempt's other artifacts, but for those that a running job's log may yet name."""
        named_ids = set()
        for job in self.jobs:
            named_ids.update(job.artifact_ids)
        for artifact in list(self.artifacts.by_id.values()):
            attempt = self.artifacts.attempt_of(artifact) or self.artifacts.attempts[-1]
            if attempt != self.attempt:
                continue
            if artifact.id in named_ids or not self._may_be_from_running_job(artifact):
                with self.budget.downloading():
                    self._fetch_artifact(artifact)

    def _may_be_from_running_job(self, artifact: Artifact) -> bool:
        if self.listing.running_since is None:
            return False
        return artifact.created_at is None or artifact.created_at >= self.listing.running_since

    def _fetch_artifact(self, artifact: Artifact) -> None:
        try:
            files = self.artifacts.download(artifact)
        except Unreadable as error:
            self._batch.unread.append(UnreadArtifact(artifact, str(error), is_final=True))
            return
        except Unavailable as error:
            self._batch.unread.append(UnreadArtifact(artifact, str(error), is_final=False))
            raise
        if files is not None:
            self._batch.artifacts.append((artifact, files))
            self._store_batch_if_full()

    def _store_batch_if_full(self) -> None:
        if len(self._batch.logs) + len(self._batch.artifacts) >= FILES_PER_BATCH:
            self._store_batch()

    def _store_batch(self) -> None:
        """Store what we have downloaded, tell the bot, and finalise the attempt, all in one transaction."""
        batch = self._batch
        self._batch = Batch(self.attempt, self.artifacts)
        if self.artifacts.listing_error:
            batch.unread.append(UnreadArtifact(None, self.artifacts.listing_error, is_final=True))
        if batch.is_empty:
            return

        pull = self.attempt.run.pull
        batch.prepare()
        with store.updating_attempt(self.attempt, self.is_live):  # leaving this block finalises the attempt
            batch.record()
            self._record_refusals(batch)
            if pull and (self.is_live or self.is_refetch):
                outbox.pull_changed(pull)
        for file in batch.files:
            if file.error:
                self._warn("A file couldn't be read", file.name, str(file.error))

    def _record_refusals(self, batch: Batch) -> None:
        item = self.task.item
        record_refusals(
            item,
            batch.files,
            payload={"id": item.payload["id"], "again": True},
            run_key=self.attempt.run.key,
            retry=RefusedFile.Retry.FAILED if self.is_refetch else RefusedFile.Retry.NONE,
        )
        if self.is_refetch:
            refetching.clear_what_was_read(item, batch)

    def _warn(self, message: str, file_name: str, reason: str) -> None:
        fields = {
            "repository": self.task.repository.full_name,
            "run": self.attempt.run.key,
            "file": file_name,
            "reason": reason,
        }
        logger.warning(message, extra=fields)


def _red_jobs_first(job: Job) -> tuple[bool, datetime]:
    """Return a sort key that puts red jobs before the others, and each kind in the order that they ended."""
    return job.conclusion not in Job.RED_CONCLUSIONS, job.finished_at


def _cause_of_stop(job: Job) -> Cause | None:
    """Return what cut the job short, in the log reader's terms, or None if it ran to its end."""
    if job.stop == Job.Stop.TIMEOUT:
        return Cause.TIMEOUT
    if job.stop == Job.Stop.RUNNER:
        return Cause.RUNNER
    if job.conclusion == "cancelled":
        return Cause.CANCELLED
    return None
