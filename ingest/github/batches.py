"""What has been fetched for an attempt, and goes into the store together."""

from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import QuerySet

from analysis.files import FileResult
from analysis.results import Unreadable
from history import store
from history.models import Attempt, Job, Report
from history.store.rows import revise
from history.store.tellings import RED
from ingest.github.artifacts import Artifact, Shelf, maker
from ingest.github.jobs import RAN_TESTS

LISTING_DIGEST = "unread:artifacts"


@dataclass(frozen=True)
class UnreadArtifact:
    """An artifact that we couldn't download. It may hold failures that no log shows."""

    artifact: Artifact | None  # None if we couldn't even list the run's artifacts
    reason: str
    is_final: bool  # False if the download will be tried again

    @property
    def file(self) -> FileResult:
        if self.artifact is None:
            return FileResult("The list of artifacts", LISTING_DIGEST, None, Unreadable(self.reason))
        return FileResult(self.artifact.name, _unread_digest(self.artifact), None, Unreadable(self.reason))


def _unread_digest(artifact: Artifact) -> str:
    return f"unread:{artifact.id}"


@dataclass
class Batch:
    attempt: Attempt
    shelf: Shelf
    new_jobs: list[Job] = field(default_factory=list)
    conclusion: str = ""  # the attempt's, if these are the last of its jobs
    logs: list[tuple[Job, FileResult | None]] = field(default_factory=list)  # None: GitHub has none
    artifacts: list[tuple[Artifact, list[FileResult]]] = field(default_factory=list)
    unread: list[UnreadArtifact] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.new_jobs or self.conclusion or self.logs or self.artifacts or self.unread)

    @property
    def has_failures(self) -> bool:
        return any(job.conclusion in RED for job, _ in self.logs)

    @property
    def files(self) -> list[FileResult]:
        files = [file for _, file in self.logs if file]
        for _, reports in self.artifacts:
            files += reports
        return files + [unread.file for unread in self.unread if unread.is_final]

    def record(self) -> None:
        """Call it inside `store.changing`."""
        with_logs = {job.github_id for job, _ in self.logs}
        for job in self.new_jobs:
            if job.github_id not in with_logs:
                self._record_job(job)
        for job, file in self.logs:
            if file and file.reading:
                store.record_file(self._record_job(job), file)
            else:
                self._record_job(job, log=Job.Log.MISSING)
        jobs = list(self.attempt.jobs.exclude(github_id=None)) if self.artifacts or self.unread else []
        for unread in self.unread:
            self._record_unread(unread, jobs)
        for artifact, files in self.artifacts:
            self.shelf.note_fetched(artifact, files)
            self._held.filter(digest__in=[LISTING_DIGEST, _unread_digest(artifact)]).delete()
            if files:
                self._record_reports(artifact, files, jobs)
        for job in jobs:
            if job.conclusion in RED:
                self._drop_copies(job)
        if self.conclusion:
            attempt, ended = self.attempt, {"is_complete": True, "conclusion": self.conclusion}
            store.record_attempt(attempt.run, attempt.number, started_at=attempt.started_at, **ended)
            attempt.is_complete, attempt.conclusion = True, self.conclusion

    def _record_job(self, job: Job, log: str = "") -> Job:
        return store.record_job(
            self.attempt,
            job.name,
            github_id=job.github_id,
            started_at=job.started_at,
            finished_at=job.finished_at,
            conclusion=job.conclusion,
            stop=job.stop,
            failed_step=job.failed_step,
            runner_name=job.runner_name,
            os=job.os,
            log=log,
        )

    def _record_unread(self, unread: UnreadArtifact, jobs: list[Job]) -> None:
        """Store it as an unreadable file of each red job that may have made it, so none is excused."""
        if unread.artifact:
            if unread.is_final:
                self.shelf.note_refused(unread.artifact)
            known_maker = [job for job in jobs if unread.artifact.id in job.artifact_ids]
            jobs = known_maker or jobs
        for job in jobs:
            if job.conclusion in RED and job.stop != Job.Stop.DISMISSED:
                store.record_file(job, unread.file)

    def _record_reports(self, artifact: Artifact, files: list[FileResult], jobs: list[Job]) -> None:
        is_placed = self.shelf.attempt_of(artifact) or any(artifact.id in job.artifact_ids for job in jobs)
        job = maker(artifact, files, jobs) if is_placed else None
        # A broken report counts against its job. A broken archive may never have held one.
        reports = [file for file in files if file.reading or (job and file.name.lower().endswith(".xml"))]
        if not (job and (job.conclusion in RED or job.reports.filter(RAN_TESTS).exists())):
            reports = self._without_copies(reports, job)
        if not reports:
            return
        job = job or self._stand_in(artifact, artifact.created_at or max(each.finished_at for each in jobs))
        for file in reports:
            store.record_file(job, file)

    def _stand_in(self, artifact: Artifact, at: datetime) -> Job:
        """It keeps the artifact's id, since a log that is late may yet name it."""
        job = store.record_job(self.attempt, artifact.name, started_at=at, finished_at=at, is_matched=False)
        revise(job, artifact_ids=sorted({*job.artifact_ids, artifact.id}))
        return job

    def _without_copies(self, files: list[FileResult], job: Job | None) -> list[FileResult]:
        """A job that runs no tests may upload its siblings' reports again, merged into one artifact."""
        held = self._held.filter(job__started_at__lt=job.finished_at) if job else self._held
        digests = set(held.values_list("digest", flat=True))
        return [file for file in files if file.digest not in digests]

    def _drop_copies(self, red: Job) -> None:
        """Two red jobs may fail alike, so its report is a copy only of one that was there when it began."""
        earlier = self._held.filter(job__finished_at__lte=red.started_at).exclude(job=red)
        copies = red.reports.filter(is_log=False, error="", digest__in=earlier.values("digest"))
        if copies.exists() and not red.reports.filter(RAN_TESTS, is_log=True).exists():
            copies.delete()

    @property
    def _held(self) -> QuerySet[Report]:
        return Report.objects.filter(job__attempt=self.attempt, job__github_id__isnull=False)
