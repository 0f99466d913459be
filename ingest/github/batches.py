"""A batch of one attempt's jobs and files, which have been fetched and are stored in one transaction."""

from dataclasses import dataclass, field

from analysis.files import FileResult
from analysis.results import Unreadable
from history import store
from history.models import Attempt, Job, Report
from history.store import job_matching
from history.store.job_matching import Artifact
from history.store.rows import update_changed
from ingest.github.artifacts import PendingArtifacts
from ingest.upgrades import regroup_before_storing

# What we couldn't download is stored as a `Report` with an error. Its digest is made up.
LISTING_DIGEST = "unread:artifacts"
LISTING_NAME = "The list of artifacts"


def _unread_digest(artifact: Artifact) -> str:
    return f"unread:{artifact.id}"


@dataclass(frozen=True)
class UnreadArtifact:
    """An artifact that we couldn't download. It may hold failures that no log shows."""

    artifact: Artifact | None  # None if we couldn't even list the run's artifacts
    reason: str
    is_final: bool  # False if the download will be tried again

    @property
    def file(self) -> FileResult:
        if self.artifact is None:
            return FileResult(LISTING_NAME, LISTING_DIGEST, None, Unreadable(self.reason))
        return FileResult(self.artifact.name, _unread_digest(self.artifact), None, Unreadable(self.reason))


@dataclass
class Batch:
    attempt: Attempt
    pending_artifacts: PendingArtifacts
    new_jobs: list[Job] = field(default_factory=list)
    conclusion: str = ""  # the attempt's, if these are the last of its jobs
    logs: list[tuple[Job, FileResult | None]] = field(default_factory=list)  # None: GitHub has no log
    artifacts: list[tuple[Artifact, list[FileResult]]] = field(default_factory=list)
    unread: list[UnreadArtifact] = field(default_factory=list)
    prepared: store.PreparedFiles = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not (self.new_jobs or self.conclusion or self.logs or self.artifacts or self.unread)

    @property
    def has_failures(self) -> bool:
        return any(job.conclusion in Job.RED_CONCLUSIONS for job, _ in self.logs)

    @property
    def files(self) -> list[FileResult]:
        """Every file that we have finished with, whether or not it could be read."""
        files = []
        for _, log in self.logs:
            if log:
                files.append(log)
        for _, reports in self.artifacts:
            files += reports
        for unread in self.unread:
            if unread.is_final:
                files.append(unread.file)
        return files

    def prepare(self) -> None:
        """Do the slow part of storing the batch. Call it before `record`, outside any transaction."""
        regroup_before_storing(self.attempt.run.repository, self.files)
        self.prepared = store.prepare_files(self.attempt.run.repository, self.files)

    def record(self) -> None:
        """Store the batch. Call it inside `store.updating_attempt`."""
        self._record_jobs_and_logs()
        if self.artifacts or self.unread:
            self._record_artifacts()
        if self.conclusion:
            attempt = self.attempt
            store.record_attempt(
                attempt.run,
                attempt.number,
                started_at=attempt.started_at,
                is_complete=True,
                conclusion=self.conclusion,
            )
            attempt.is_complete = True
            attempt.conclusion = self.conclusion

    def _record_jobs_and_logs(self) -> None:
        ids_with_logs = {job.github_id for job, _ in self.logs}
        for job in self.new_jobs:
            if job.github_id not in ids_with_logs:
                self._record_job(job)
        for job, log in self.logs:
            if log and log.reading:
                store.record_file(self._record_job(job), log, self.prepared)
            else:
                self._record_job(job, log=Job.Log.MISSING)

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

    def _record_artifacts(self) -> None:
        jobs = list(self.attempt.jobs.exclude(github_id=None))
        for unread in self.unread:
            self._record_unread(unread, jobs)
        for artifact, files in self.artifacts:
            self.pending_artifacts.record_fetched(artifact, files)
            earlier_errors = [LISTING_DIGEST, _unread_digest(artifact)]
            Report.objects.filter(job__attempt=self.attempt, digest__in=earlier_errors).delete()
            if files:
                self._record_reports(artifact, files, jobs)
        for job in jobs:
            if job.conclusion in Job.RED_CONCLUSIONS:
                job_matching.delete_copies_of_red_job(job, self.attempt)

    def _record_unread(self, unread: UnreadArtifact, jobs: list[Job]) -> None:
        """Store it as an unreadable file of each red job that may have made it, so none is excused."""
        if unread.artifact:
            jobs = job_matching.possible_uploaders(unread.artifact, jobs)
            if unread.is_final:
                self.pending_artifacts.record_refused(unread.artifact)
        for job in jobs:
            if job.conclusion in Job.RED_CONCLUSIONS and job.stop != Job.Stop.DISMISSED:
                store.record_file(job, unread.file)

    def _record_reports(self, artifact: Artifact, files: list[FileResult], jobs: list[Job]) -> None:
        is_attempt_known = self.pending_artifacts.attempt_of(artifact) is not None
        job = job_matching.find_uploader(artifact, files, jobs, is_attempt_known=is_attempt_known)

        reports = []
        for file in files:
            # A broken report counts against its job. A broken archive may never have held a report.
            if file.reading or (job and file.name.lower().endswith(".xml")):
                reports.append(file)
        reports = job_matching.without_copies(reports, job, self.attempt)
        if not reports:
            return

        if job is None:
            job = self._record_placeholder(artifact, jobs)
        if self.pending_artifacts.is_asked_for(artifact):
            # What is still broken is stored again below.
            names = [report.name for report in reports]
            Report.objects.filter(job=job, name__in=names).exclude(error="").delete()
        for report in reports:
            store.record_file(job, report, self.prepared)

    def _record_placeholder(self, artifact: Artifact, jobs: list[Job]) -> Job:
        """Store a job for an artifact that fits none. It keeps the id, which a late log may yet name."""
        at = artifact.created_at or max(job.finished_at for job in jobs)
        job = store.record_job(self.attempt, artifact.name, started_at=at, finished_at=at, is_matched=False)
        update_changed(job, artifact_ids=sorted(set(job.artifact_ids) | {artifact.id}))
        return job
