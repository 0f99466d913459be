"""What one job's log and reports say together. They often tell of the same failure."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from analysis.jobs import Shape
from analysis.results import Cause, EarlyStop
from history.models import Attempt, Failure, Job, Report

RED = ("failure", "timed_out", "cancelled")
_RUNS_TESTS = re.compile(r"test|spec|e2e", re.IGNORECASE)
MOST_NAMES_SOUGHT = 20


class Told(NamedTuple):
    """A failure as one file tells it."""

    pk: int
    job_id: int
    report_id: int | None
    test_id: int | None
    cause: str
    passed_on_retry: bool
    is_counted: bool
    fingerprint__is_generic: bool
    fingerprint__key: str
    fingerprint__exception: str
    at: datetime


@dataclass
class JobFiles:
    job: Job
    reports: list[Report] = field(default_factory=list)
    told: list[Told] = field(default_factory=list)

    @cached_property
    def logs(self) -> set[int]:
        return {report.pk for report in self.reports if report.is_log}

    @cached_property
    def failures(self) -> list[Told]:
        """One telling of each way in which each test failed, as in two tox environments."""
        by_test: dict[int | str, list[Told]] = {}
        for told in sorted((told for told in self.told if told.report_id), key=self._best_first):
            kept = by_test.setdefault(told.test_id or told.fingerprint__key, [])
            if not any(self._echoes(told, other) for other in kept):
                kept.append(told)
        found = [told for kept in by_test.values() for told in kept]
        from_logs = [told for told in self.told if told.report_id in self.logs and not told.passed_on_retry]
        if [(told.test_id, told.cause) for told in from_logs] == [(None, Cause.UNKNOWN)]:
            reported = [told for told in found if told.test_id and not told.passed_on_retry]
            if reported and _is_test_step(from_logs[0], reported):
                # We don't know this runner's log, and the report says what its "exit code 1" was about.
                found.remove(from_logs[0])
        return found

    def _best_first(self, told: Told) -> tuple[bool, bool, bool, str]:
        is_log = told.report_id in self.logs
        return told.passed_on_retry, told.fingerprint__is_generic, is_log, told.fingerprint__key

    def _echoes(self, told: Told, better: Told) -> bool:
        if (
            told.passed_on_retry
            or told.fingerprint__is_generic
            or told.fingerprint__key == better.fingerprint__key
        ):
            return True
        # A log may print less of a failure than its report does, but not another exception.
        exceptions = {each.fingerprint__exception.rpartition(".")[2] for each in (told, better)} - {""}
        return told.report_id in self.logs and better.report_id not in self.logs and len(exceptions) < 2

    @property
    def is_unexplained(self) -> bool:
        """It is red, or a report of it is broken, and what we read may not be all that failed."""
        broken = any(report.error for report in self.reports) and not self.logs
        if broken and self.job.conclusion != "success":
            return True
        # Its reports may name a flake, but only the log tells whether another step failed too.
        lacks_log = bool(self.job.stop or self.job.log == Job.Log.MISSING) and not self.logs
        return self.job.conclusion in RED and (
            lacks_log or all(told.passed_on_retry for told in self.failures)
        )

    @cached_property
    def shape(self) -> Shape:
        job = self.job
        speaks = any(r.cases for r in self.reports) or any(t.cause != Cause.UNKNOWN for t in self.failures)
        logs = [report for report in self.reports if report.is_log]
        return Shape(
            job.started_at,
            job.finished_at,
            is_green=job.conclusion not in RED,
            says_anything=speaks or bool(job.stop),
            has_summary_log=bool(logs) and all(log.is_summary_job for log in logs),
        )

    @property
    def stopped_early(self) -> bool:
        """Whether one of its files says that the test runner gave up before the last test."""
        return any(report.early_stop == EarlyStop.CERTAIN for report in self.reports)

    @property
    def implied_passes(self) -> Job.ImpliedPasses:
        if self.stopped_early:
            return Job.ImpliedPasses.NAMED_ONLY
        if not self.reports:
            is_unread_green = self.job.conclusion == "success"
            return Job.ImpliedPasses.OTHERS_ASSUMED if is_unread_green else Job.ImpliedPasses.NAMED_ONLY
        logs = [report for report in self.reports if report.is_log]
        others = [report for report in self.reports if not report.is_log]
        if not logs or not all(log.others_passed for log in logs) or any(report.error for report in others):
            return Job.ImpliedPasses.NAMED_ONLY
        # Reports name every pass, unless they are of something else, such as a linter.
        are_named = others and sum(report.cases for report in others) >= sum(log.cases for log in logs)
        return Job.ImpliedPasses.NAMED_ONLY if are_named else Job.ImpliedPasses.OTHERS_PASSED


def load_files(attempt: Attempt) -> list[JobFiles]:
    jobs = {job.pk: JobFiles(job) for job in attempt.jobs.select_related("variant", "test_set")}
    for report in Report.objects.filter(job__in=list(jobs)):
        jobs[report.job_id].reports.append(report)
    for row in Failure.objects.filter(job__in=list(jobs)).values_list(*Told._fields):
        jobs[row[1]].told.append(Told(*row))
    return list(jobs.values())


def _is_test_step(failed_step: Told, failed_tests: list[Told]) -> bool:
    """By its command, or because it printed the name of a test that failed."""
    step = Failure.objects.get(pk=failed_step.pk).as_read
    named = Failure.objects.filter(pk__in=sorted(told.pk for told in failed_tests)[:MOST_NAMES_SOUGHT])
    printed = step.excerpt.text if step.excerpt else step.text
    titles = named.values_list("test__title", flat=True)
    return bool(_RUNS_TESTS.search(step.step)) or any(title and title in printed for title in titles)
