"""What one job's log and reports say when they are taken together."""

from dataclasses import dataclass, field
from functools import cached_property

from analysis.jobs import JobFacts
from analysis.results import Cause, EarlyStop
from history.models import Attempt, Failure, Job, Report
from history.store.deduplication import ReportedFailure, deduplicate, load_reported_failures


@dataclass
class JobFiles:
    job: Job
    files: list[Report] = field(default_factory=list)  # both logs and JUnit reports
    # With duplicates, and with the placeholder of a red job whose files don't explain it.
    stored_failures: list[ReportedFailure] = field(default_factory=list)

    @cached_property
    def logs(self) -> list[Report]:
        return [file for file in self.files if file.is_log]

    @cached_property
    def reports(self) -> list[Report]:
        """The JUnit reports. The model `Report` stands for logs too."""
        return [file for file in self.files if not file.is_log]

    @cached_property
    def failures(self) -> list[ReportedFailure]:
        """The distinct failures in the job's files."""
        from_files = [failure for failure in self.stored_failures if failure.report_id]
        return deduplicate(from_files, {log.pk for log in self.logs})

    @property
    def has_lasting_failure(self) -> bool:
        """Whether the files hold a failure that did not pass on a retry."""
        return any(not failure.passed_on_retry for failure in self.failures)

    @property
    def is_unexplained(self) -> bool:
        """Whether something may have failed that the job's files don't show."""
        job = self.job
        has_broken_report = any(file.error for file in self.files)
        if has_broken_report and not self.logs and job.conclusion != "success":
            return True
        if job.conclusion not in Job.RED_CONCLUSIONS:
            return False
        # Its reports may name a flake, but only the log tells whether another step failed too.
        if not self.logs and (job.stop or job.log == Job.Log.MISSING):
            return True
        return not self.has_lasting_failure

    @cached_property
    def facts(self) -> JobFacts:
        """What `analysis.jobs` needs in order to recognise a job that only checks other jobs' results."""
        job = self.job
        has_tests = any(file.cases for file in self.files)
        has_known_cause = any(failure.cause != Cause.UNKNOWN for failure in self.failures)
        return JobFacts(
            job.started_at,
            job.finished_at,
            is_green=job.conclusion not in Job.RED_CONCLUSIONS,
            has_tests_or_cause=has_tests or has_known_cause or bool(job.stop),
            has_summary_log=bool(self.logs) and all(log.is_summary_job for log in self.logs),
            tells_of_other_jobs=any(log.tells_of_other_jobs for log in self.logs),
        )

    @property
    def stopped_early(self) -> bool:
        """Whether one of its files says that the test runner gave up before the last test."""
        return any(file.early_stop == EarlyStop.CERTAIN for file in self.files)

    @property
    def implied_passes(self) -> Job.ImpliedPasses:
        """What the job says about the tests that its files don't name."""
        if self.stopped_early:
            return Job.ImpliedPasses.NAMED_ONLY
        if not self.files and self.job.conclusion == "success":
            return Job.ImpliedPasses.OTHERS_ASSUMED
        if not self.logs or not all(log.others_passed for log in self.logs):
            return Job.ImpliedPasses.NAMED_ONLY
        if any(report.error for report in self.reports):
            return Job.ImpliedPasses.NAMED_ONLY
        # Reports name every pass, unless they are of something else, such as a linter.
        cases_in_reports = sum(report.cases for report in self.reports)
        cases_in_logs = sum(log.cases for log in self.logs)
        if self.reports and cases_in_reports >= cases_in_logs:
            return Job.ImpliedPasses.NAMED_ONLY
        return Job.ImpliedPasses.OTHERS_PASSED


def load_job_files(attempt: Attempt) -> list[JobFiles]:
    """Return each job of the attempt with its files and failures."""
    by_job_id = {}
    for job in attempt.jobs.select_related("variant", "test_set"):
        by_job_id[job.pk] = JobFiles(job)
    job_ids = list(by_job_id)
    for file in Report.objects.filter(job__in=job_ids):
        by_job_id[file.job_id].files.append(file)
    for failure in load_reported_failures(Failure.objects.filter(job__in=job_ids)):
        by_job_id[failure.job_id].stored_failures.append(failure)
    return list(by_job_id.values())
