"""Is it mine? That is decided here alone, for a run or for all the runs of a pull request's head."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cached_property

from analysis.stats.enums import Lean, Verdict
from history.models import Attempt, Job, Report
from verdicts.display import DisplayStatus, DisplayVerdict
from verdicts.failures import FailureGroup, FailureVerdict, urgency_of
from verdicts.outcomes import RunOutcome, current_jobs, missing_jobs_of, outcome_of


class RunStatus(StrEnum):
    """The answer in one word, the most urgent first. The API calls it `standing`."""

    NEW = "new"
    UNSURE = "unsure"
    RUNNING = "running"
    NEW_FLAKE = "new_flake"
    EXCUSED = "excused"
    PASSED = "passed"


class MissingData(Enum):
    """Why there may be failures that we haven't seen, in the order in which we mention them."""

    CANCELLED_JOB = auto()
    CANCELLED_RUN = auto()  # with no cancelled job: one that is cancelled in the queue never reaches us
    AWAITED_LOG = auto()  # of a red job; only a log tells whether a step besides the tests failed
    UNREAD_FILE = auto()
    MISSING_JOB = auto()  # of an uploaded run: it usually reports, and we have stopped waiting for it
    STOPPED_EARLY = auto()  # a red job's test runner gave up, so some tests never ran
    SILENT_RUN = auto()  # it didn't pass, and left nothing that says why


@dataclass
class RunAssessment:
    """The status of one or more runs, with the failures and the gaps in our data that it rests on."""

    outcomes: list[RunOutcome] = field(default_factory=list)  # one for each run
    has_passed: bool = False  # every run has; one that GitHub calls green may still hold failures
    jobs: list[Job] = field(default_factory=list)  # those whose result still holds
    blocking: list[FailureVerdict] = field(default_factory=list)  # no retry or re-run has passed since
    recovered: list[FailureVerdict] = field(default_factory=list)  # a retry or a re-run has replaced them
    # One for each red job of which we know nothing until its log is read. They count as missing data.
    awaiting_logs: list[FailureVerdict] = field(default_factory=list)
    missing_data: Counter[MissingData] = field(default_factory=Counter)  # holds no zeros

    @cached_property
    def status(self) -> RunStatus:
        if any(judged.verdict is Verdict.NEW for judged in self.blocking):
            return RunStatus.NEW
        return self._status_apart_from_new_failures(self.new_flakes)

    @cached_property
    def shown_as(self) -> DisplayStatus:
        """The status that we put into words. Unlike `status`, it believes the leans."""
        if self.failing_shown_as(DisplayVerdict.YOURS):
            return DisplayStatus.YOURS
        if self.failing_shown_as(DisplayVerdict.NEW):
            return DisplayStatus.NEW
        status = self._status_apart_from_new_failures(self.suspect_flakes)
        is_all_clear = status in (RunStatus.EXCUSED, RunStatus.PASSED)
        if is_all_clear and self.failing_shown_as(DisplayVerdict.PROBABLE_FLAKE):
            return DisplayStatus.PROBABLE_FLAKE
        return DisplayStatus(status.value)

    @property
    def lean(self) -> Lean | None:
        """The lean of the blocking failures together. None if there are none."""
        leans = {judged.lean for judged in self.blocking}
        if not leans:
            return None
        if Lean.YOURS in leans:
            return Lean.YOURS
        if Lean.UNCLEAR in leans or self.missing_data or self.is_waiting:
            return Lean.UNCLEAR
        return Lean.NOT_YOURS

    @property
    def is_in_doubt(self) -> bool:
        """True if a blocking failure couldn't be judged, or is a known flake whose code was changed."""
        for judged in self.blocking:
            if judged.verdict is Verdict.UNKNOWN or judged.shown_as is DisplayVerdict.TOUCHED_FLAKE:
                return True
        return False

    def _status_apart_from_new_failures(self, new_flakes: list[FailureGroup]) -> RunStatus:
        if self.is_in_doubt:
            return RunStatus.UNSURE
        if self.is_waiting:
            return RunStatus.RUNNING
        if self.missing_data:
            return RunStatus.UNSURE
        if new_flakes:
            return RunStatus.NEW_FLAKE
        if self.unexplained_recoveries:
            return RunStatus.UNSURE
        if self.has_passed:
            return RunStatus.PASSED
        return RunStatus.EXCUSED

    @property
    def is_green(self) -> bool:
        """True if nothing is left to fix or wait for. What passed on a re-run may still deserve a look."""
        if not self.has_passed or self.missing_data:
            return False
        return all(judged.shown_as.is_all_clear for judged in self.blocking)

    @property
    def is_on_tracked_branch(self) -> bool:
        """True if its failures are of a tracked branch's commit, so there is no change to speak of."""
        failures = self.blocking + self.recovered
        return bool(failures) and all(judged.failure.job.attempt.run.is_tracked for judged in failures)

    @property
    def fails_only_in_merge_queue(self) -> bool:
        runs = [judged.failure.job.attempt.run for judged in self.blocking]
        return bool(runs) and all(run.is_in_merge_queue for run in runs)

    @property
    def is_waiting(self) -> bool:
        return not self.outcomes or RunOutcome.RUNNING in self.outcomes

    @property
    def has_unread_data(self) -> bool:
        """A re-run must not start then: cancelled jobs simply run again, but this may be a real failure."""
        return MissingData.AWAITED_LOG in self.missing_data or MissingData.UNREAD_FILE in self.missing_data

    @property
    def deserves_rerun(self) -> bool:
        """True if only known flakes and the infrastructure made it red."""
        return self.probably_deserves_rerun and not any(judged.is_probable_flake for judged in self.blocking)

    @property
    def probably_deserves_rerun(self) -> bool:
        """True if only known flakes, probable flakes and the infrastructure made it red."""
        for judged in self.blocking:
            if not judged.is_probable_flake and judged.verdict not in (
                Verdict.KNOWN_FLAKE,
                Verdict.INFRASTRUCTURE,
            ):
                return False
        return bool(self.blocking) and not self.has_unread_data

    @cached_property
    def failing(self) -> list[FailureGroup]:
        """The failures in `blocking`, grouped by test and fingerprint."""
        return group_by_failure_mode(self.blocking, is_blocking=True)

    def failing_as(self, verdict: Verdict) -> list[FailureGroup]:
        return [group for group in self.failing if group.verdict is verdict]

    def failing_shown_as(self, shown_as: DisplayVerdict) -> list[FailureGroup]:
        return [group for group in self.failing if group.shown_as is shown_as]

    @cached_property
    def new_flakes(self) -> list[FailureGroup]:
        """Failures that nothing excused, and that didn't come back when tried again."""
        return group_by_failure_mode(filter(looks_like_new_flake, self._recovered_without_excuse))

    @cached_property
    def suspect_flakes(self) -> list[FailureGroup]:
        """The new flakes that the change may have brought: all but those that lean not yours."""
        new_flakes = filter(looks_like_new_flake, self._recovered_without_excuse)
        return group_by_failure_mode(judged for judged in new_flakes if judged.lean is not Lean.NOT_YOURS)

    @cached_property
    def unexplained_recoveries(self) -> list[FailureGroup]:
        """Failures that didn't come back, but that we couldn't judge, or whose whole job had gone wrong."""
        others = [judged for judged in self._recovered_without_excuse if not looks_like_new_flake(judged)]
        return group_by_failure_mode(others)

    @cached_property
    def _recovered_without_excuse(self) -> list[FailureVerdict]:
        """The failures that went away when tried again, and that nothing excuses.

        It leaves out those that are mentioned anyway, because the test still fails in the same way.
        """
        failed_again_in_job = set()
        blamed_modes = set()
        for judged in self.blocking:
            failed_again_in_job.add((judged.failure_mode, judged.failure.job.name))
            if not judged.verdict.excuses:
                blamed_modes.add(judged.failure_mode)

        unexcused = []
        for judged in self.recovered:
            # A known flake that struck too often to be excused has shown, by passing, that it was the flake.
            if judged.verdict.excuses or judged.matches_flake or judged.failure_mode in blamed_modes:
                continue
            if (judged.failure_mode, judged.failure.job.name) not in failed_again_in_job:
                unexcused.append(judged)
        return unexcused


def assess_run(
    attempts: Sequence[Attempt],
    jobs: Sequence[Job],
    failures: Sequence[FailureVerdict],
    unread_files: Sequence[Report],
    *,
    fetches_logs: bool,
) -> RunAssessment:
    """Assess one run, given its attempts in order. `fetches_logs` says whether unread logs will come."""
    outcome = outcome_of(attempts, jobs)
    assessment = RunAssessment(outcomes=[outcome], jobs=current_jobs(attempts, jobs))
    current_job_ids = {job.pk for job in assessment.jobs}
    for judged in failures:
        if judged.failure.job_id not in current_job_ids or judged.failure.passed_on_retry:
            assessment.recovered.append(judged)
        elif fetches_logs and is_awaiting_log(judged):
            assessment.awaiting_logs.append(judged)
        else:
            assessment.blocking.append(judged)

    assessment.missing_data = _unread_data(assessment.jobs, unread_files, fetches_logs)
    if not attempts:
        assessment.missing_data[MissingData.SILENT_RUN] = 1
    elif outcome is not RunOutcome.RUNNING:
        assessment.has_passed = _has_passed(assessment, attempts[-1], outcome)
        assessment.missing_data += _unfinished_work(assessment, attempts[-1])
    return assessment


def _has_passed(assessment: RunAssessment, last: Attempt, outcome: RunOutcome) -> bool:
    if last.conclusion == "success":
        return True
    if assessment.blocking or assessment.awaiting_logs:
        return False
    return last.conclusion == "skipped" or outcome in (RunOutcome.PASSED, RunOutcome.PASSED_ON_RERUN)


def _unread_data(jobs: list[Job], unread_files: Sequence[Report], fetches_logs: bool) -> Counter[MissingData]:
    """Count the files and logs that we haven't read. A green job hides no failure, so its own don't count."""
    files_by_job = Counter(report.job_id for report in unread_files)
    missing: Counter[MissingData] = Counter()
    for job in jobs:
        if _is_green(job):
            continue
        if job.pk in files_by_job:
            missing[MissingData.UNREAD_FILE] += files_by_job[job.pk]
        if fetches_logs and _awaits_log(job):
            missing[MissingData.AWAITED_LOG] += 1
    return missing


def _unfinished_work(assessment: RunAssessment, last: Attempt) -> Counter[MissingData]:
    """Count what never ran to its end, in a run that has ended."""
    missing: Counter[MissingData] = Counter()
    for job in assessment.jobs:
        if job.stop == Job.Stop.DISMISSED:
            missing[MissingData.CANCELLED_JOB] += 1
        if job.is_red and job.stopped_early and not _is_green(job):
            missing[MissingData.STOPPED_EARLY] += 1
    missing_jobs = missing_jobs_of(last)
    if missing_jobs:
        missing[MissingData.MISSING_JOB] = len(missing_jobs)

    if MissingData.CANCELLED_JOB in missing:
        return missing
    if last.conclusion == "cancelled":
        missing[MissingData.CANCELLED_RUN] = 1
    elif not (assessment.has_passed or assessment.blocking or assessment.awaiting_logs or missing_jobs):
        missing[MissingData.SILENT_RUN] = 1
    return missing


def combine(assessments: Sequence[RunAssessment]) -> RunAssessment:
    """Assess several runs together."""
    combined = RunAssessment(has_passed=bool(assessments))
    for assessment in assessments:
        combined.has_passed = combined.has_passed and assessment.has_passed
        combined.outcomes += assessment.outcomes
        combined.jobs += assessment.jobs
        combined.blocking += assessment.blocking
        combined.recovered += assessment.recovered
        combined.awaiting_logs += assessment.awaiting_logs
        combined.missing_data += assessment.missing_data
    return combined


def group_by_failure_mode(
    failures: Iterable[FailureVerdict], is_blocking: bool = False
) -> list[FailureGroup]:
    """Put together the failures of one test with one fingerprint. The most urgent groups come first."""
    by_mode = defaultdict(list)
    for judged in sorted(failures, key=urgency_of):
        by_mode[judged.failure_mode].append(judged)
    return [FailureGroup(members, is_blocking) for members in by_mode.values()]


def looks_like_new_flake(recovered: FailureVerdict) -> bool:
    """True if the change may have brought this failure, which went away when tried again."""
    if recovered.matches_flake or recovered.failure.job.is_incident:
        return False
    return recovered.verdict in (Verdict.NEW, Verdict.NEW_FLAKE)


def is_awaiting_log(judged: FailureVerdict) -> bool:
    """True if this failure only marks a red job whose log we have yet to fetch."""
    failure = judged.failure
    return judged.verdict is Verdict.UNKNOWN and failure.report_id is None and _awaits_log(failure.job)


def _is_green(job: Job) -> bool:
    """True if GitHub calls the job a success. An uploaded job has no conclusion, so its attempt's counts."""
    return (job.conclusion or job.attempt.conclusion) == "success"


def _awaits_log(job: Job) -> bool:
    return bool(job.github_id) and job.is_red and job.log == Job.Log.UNREAD
