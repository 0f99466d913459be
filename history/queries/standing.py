"""Is it mine? Decided here alone, for a run or a pull request's head. The pages and the bot only word it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cached_property
from itertools import chain

from analysis.stats.enums import Verdict
from history.models import Attempt, Job, Report
from history.queries.runs import Outcome, missing_jobs_of, outcome_of
from history.queries.verdicts import MOST_URGENT_FIRST, Judged


class Standing(StrEnum):
    """The most urgent first."""

    NEW = "new"
    UNSURE = "unsure"
    RUNNING = "running"
    NEW_FLAKE = "new_flake"
    EXCUSED = "excused"
    PASSED = "passed"


class Doubt(Enum):
    """Why there may be failures that we haven't seen, in the order in which they are told."""

    CANCELLED_JOB = auto()
    CANCELLED_RUN = auto()  # with no job to show for it: one that is cancelled in the queue never reaches us
    AWAITED_LOG = auto()  # of a red job; only a log tells whether a step besides the tests failed
    UNREAD_FILE = auto()
    MISSING_JOB = auto()  # of an uploaded run: it usually reports, and we have stopped waiting for it
    STOPPED_EARLY = auto()  # a red job's test runner gave up, so some tests never ran
    SILENT_RUN = auto()  # it didn't pass, and left nothing that says why


@dataclass(frozen=True)
class Row:
    """One test failing one way, in one job or many: one failure to a reader."""

    everywhere: list[Judged]  # the most urgent verdict first

    @property
    def judged(self) -> Judged:
        return self.everywhere[0]

    @property
    def jobs(self) -> list[Job]:
        return list(dict.fromkeys(each.failure.job for each in self.everywhere))


@dataclass(frozen=True)
class Situation:
    """Where some runs stand, and what that rests on."""

    outcomes: list[Outcome]  # one for each run
    has_passed: bool  # every run has; one that GitHub calls green may still hold failures
    jobs: list[Job]  # those whose result still holds
    blocking: list[Judged]  # no retry or re-run has mended them
    gone: list[Judged]  # all the others
    doubts: Counter[Doubt]
    # One for each red job of which we know nothing until its log is read. They are doubts, not failures.
    awaiting_logs: list[Judged] = field(default_factory=list)

    @cached_property
    def standing(self) -> Standing:
        if self.failing_as(Verdict.NEW):
            return Standing.NEW
        if self.failing_as(Verdict.UNKNOWN):
            return Standing.UNSURE
        if self.is_waiting:
            return Standing.RUNNING
        if self.doubts:
            return Standing.UNSURE
        if self.new_flakes:
            return Standing.NEW_FLAKE
        if self.mysteries:
            return Standing.UNSURE
        return Standing.PASSED if self.has_passed else Standing.EXCUSED

    @property
    def is_green(self) -> bool:
        """Nothing is left to mend or wait for, though what went away may still deserve a look."""
        return self.has_passed and not self.doubts and all(each.verdict.excuses for each in self.blocking)

    @property
    def is_waiting(self) -> bool:
        return not self.outcomes or Outcome.RUNNING in self.outcomes

    @property
    def deserves_rerun(self) -> bool:
        """Cancelled jobs simply run again, but what we haven't read may be a real failure."""
        verdicts = {each.verdict for each in self.blocking}
        is_read = not (self.doubts[Doubt.AWAITED_LOG] or self.doubts[Doubt.UNREAD_FILE])
        return is_read and bool(verdicts) and verdicts <= {Verdict.KNOWN_FLAKE, Verdict.INFRASTRUCTURE}

    @property
    def listed_doubts(self) -> list[tuple[Doubt, int]]:
        return [(doubt, self.doubts[doubt]) for doubt in Doubt if self.doubts[doubt]]

    @cached_property
    def failing(self) -> list[Row]:
        return rows_of(self.blocking)

    def failing_as(self, verdict: Verdict) -> list[Row]:
        return [row for row in self.failing if row.judged.verdict is verdict]

    @cached_property
    def new_flakes(self) -> list[Row]:
        """Nothing excused them, and they didn't come back."""
        return rows_of(filter(looks_like_new_flake, self._gone_unexcused))

    @cached_property
    def mysteries(self) -> list[Row]:
        """They didn't come back either, but we couldn't judge them, or their whole job had gone wrong."""
        return rows_of(each for each in self._gone_unexcused if not looks_like_new_flake(each))

    @cached_property
    def _gone_unexcused(self) -> list[Judged]:
        """Less those that a later verdict in their job replaces, or that are held against it anyway."""
        judged_again = {(way_of(each), each.failure.job.name) for each in self.blocking}
        held = {way_of(each) for each in self.blocking if not each.verdict.excuses}
        return [
            each
            for each in self.gone
            if not each.verdict.excuses
            and way_of(each) not in held
            and (way_of(each), each.failure.job.name) not in judged_again
        ]


def situation_of(
    attempts: Sequence[Attempt],
    jobs: Sequence[Job],
    judged: Sequence[Judged],
    unread: Sequence[Report],
    *,
    fetches_logs: bool,
) -> Situation:
    """Of one run, given its attempts in order."""
    outcome, conclusion = outcome_of(attempts), attempts[-1].conclusion if attempts else ""
    standing = standing_jobs(attempts, jobs)
    ids = {job.pk for job in standing}
    blocking: list[Judged] = []
    gone: list[Judged] = []
    awaiting_logs: list[Judged] = []
    for each in judged:
        if each.failure.job_id not in ids or each.failure.passed_on_retry:
            gone.append(each)
        elif fetches_logs and is_awaiting_log(each):
            awaiting_logs.append(each)
        else:
            blocking.append(each)

    # A green job hides no failure, whatever became of its files.
    suspect = {job.pk: job for job in standing if not _is_green(job)}
    doubts = Counter({Doubt.UNREAD_FILE: sum(report.job_id in suspect for report in unread)})
    doubts[Doubt.AWAITED_LOG] = sum(map(_awaits_log, suspect.values())) if fetches_logs else 0
    if outcome is Outcome.RUNNING:
        return Situation([outcome], False, standing, blocking, gone, +doubts, awaiting_logs)

    # A gate may have let a green run's failures through, or their job is allowed to fail.
    has_failures = bool(blocking or awaiting_logs)
    ended_well = conclusion == "skipped" or outcome in (Outcome.PASSED, Outcome.PASSED_ON_RERUN)
    has_passed = conclusion == "success" or (ended_well and not has_failures)
    doubts[Doubt.STOPPED_EARLY] = len([job for job in suspect.values() if job.is_red and job.stopped_early])
    if attempts:
        doubts[Doubt.MISSING_JOB] = len(missing_jobs_of(attempts[-1]))
    if cancelled := sum(job.stop == Job.Stop.DISMISSED for job in standing):
        doubts[Doubt.CANCELLED_JOB] = cancelled
    elif conclusion == "cancelled":
        doubts[Doubt.CANCELLED_RUN] = 1
    elif not (has_passed or has_failures or doubts[Doubt.MISSING_JOB]):
        doubts[Doubt.SILENT_RUN] = 1
    return Situation([outcome], has_passed, standing, blocking, gone, +doubts, awaiting_logs)


def together(situations: Sequence[Situation]) -> Situation:
    return Situation(
        outcomes=[outcome for each in situations for outcome in each.outcomes],
        has_passed=bool(situations) and all(each.has_passed for each in situations),
        jobs=[job for each in situations for job in each.jobs],
        blocking=[judged for each in situations for judged in each.blocking],
        gone=[judged for each in situations for judged in each.gone],
        doubts=sum((each.doubts for each in situations), Counter()),
        awaiting_logs=list(chain.from_iterable(situation.awaiting_logs for situation in situations)),
    )


def rows_of(failures: Iterable[Judged]) -> list[Row]:
    alike = defaultdict(list)
    for each in sorted(failures, key=lambda each: MOST_URGENT_FIRST.index(each.verdict)):
        alike[way_of(each)].append(each)
    return [Row(everywhere) for everywhere in alike.values()]


def way_of(judged: Judged) -> tuple[int, int]:
    return judged.test.pk if judged.test else 0, judged.fingerprint.pk


def looks_like_new_flake(gone: Judged) -> bool:
    return gone.verdict in (Verdict.NEW, Verdict.NEW_FLAKE) and not gone.failure.job.is_incident


def is_awaiting_log(judged: Judged) -> bool:
    """True if this failure only marks a red job whose log we have yet to fetch."""
    failure = judged.failure
    return judged.verdict is Verdict.UNKNOWN and failure.report_id is None and _awaits_log(failure.job)


def standing_jobs(attempts: Sequence[Attempt], jobs: Sequence[Job]) -> list[Job]:
    """Return a run's jobs whose result still holds.

    A job that nobody re-ran keeps the result that it had. So does a red job whose re-run was cancelled.
    """
    if attempts and attempts[-1].conclusion == "success":
        return [job for job in jobs if job.attempt_id == attempts[-1].pk]
    last_started: dict[str, int] = {}
    last_finished: dict[str, int] = {}
    for job in sorted(jobs, key=lambda job: job.attempt.number):
        last_started[job.name] = job.attempt_id
        if job.stop != Job.Stop.DISMISSED:
            last_finished[job.name] = job.attempt_id
    standing = []
    for job in jobs:
        is_still_red = job.is_red and job.attempt_id == last_finished.get(job.name)
        if is_still_red or job.attempt_id == last_started[job.name]:
            standing.append(job)
    return standing


def _is_green(job: Job) -> bool:
    """By GitHub's word. Uploaded files come with none, so their run's counts."""
    return (job.conclusion or job.attempt.conclusion) == "success"


def _awaits_log(job: Job) -> bool:
    return bool(job.github_id) and job.is_red and job.log == Job.Log.UNREAD
