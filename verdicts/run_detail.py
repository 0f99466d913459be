"""Everything that we can say about one run or one pull request. Pages, API and bot all start here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import Q

from analysis.leans import Clue, Leaning
from analysis.stats.enums import Lean, Verdict
from history import merge_queue
from history.models import Attempt, Failure, Job, PullRequest, QueueEntry, Report, Repository, Run
from verdicts.answers import Answer, answer_to
from verdicts.current_runs import current_runs, runs_on_head, runs_on_queue_commit
from verdicts.display import DisplayStatus
from verdicts.ejections import Ejection, explain_ejection
from verdicts.failures import FailureGroup, FailureVerdict, urgency_of, verdicts_of
from verdicts.outcomes import RunOutcome, outcome_of
from verdicts.run_status import (
    RunAssessment,
    assess_run,
    combine,
    group_by_failure_mode,
    is_awaiting_log,
    looks_like_new_flake,
)

EARLIER_ATTEMPTS_SEARCHED = 20


@dataclass(frozen=True)
class AttemptDetail:
    attempt: Attempt
    outcome: RunOutcome
    groups: list[FailureGroup]  # the most urgent first; all failures of a group have one verdict and lean
    unread_files: list[Report]  # with their jobs


@dataclass(frozen=True)
class JobRow:
    """One job name in the table of jobs by attempt."""

    name: str
    by_attempt: list[list[Job]]  # empty where it didn't run again
    last: Job


@dataclass(frozen=True)
class RunDetail:
    run: Run
    outcome: RunOutcome
    assessment: RunAssessment
    attempts: list[AttemptDetail]
    jobs: list[JobRow]  # those that were ever red first

    @property
    def answer(self) -> Answer:
        return answer_to(self.assessment)

    @property
    def last_attempt_number(self) -> int:
        if not self.attempts:
            return 1
        return self.attempts[-1].attempt.number

    @property
    def groups(self) -> list[FailureGroup]:
        """The failures that the answer rests on: those that still block or, if none does, all."""
        groups = []
        for attempt in reversed(self.attempts):
            groups += attempt.groups
        blocking = [group for group in groups if group.is_blocking]
        return sorted(blocking or groups, key=urgency_of)


@dataclass(frozen=True)
class PullDetail:
    pull: PullRequest
    assessment: RunAssessment  # of `runs` together
    runs: list[RunDetail]  # those on its head that no later run has replaced, the most urgent first
    earlier_runs: list[Run]  # all the others, the newest first
    queue_entry: QueueEntry | None = None  # its last stay in the merge queue, if that was with this head

    @property
    def ejection(self) -> Ejection | None:
        entry = self.queue_entry
        if entry is None or not entry.is_ejection or self.pull.closed_at:
            return None
        queue = combine([detail.assessment for detail in self.runs if detail.run.sha == entry.sha])
        return explain_ejection(entry, queue, self.assessment)

    @property
    def answer(self) -> Answer:
        answer = answer_to(self.assessment)
        ejection = self.ejection
        if ejection is None:
            return answer
        return replace(answer, shown_as=ejection.shown_as, headline=ejection.headline, advice=ejection.advice)


def load_run(repository: Repository, run: Run) -> RunDetail:
    attempts, jobs = _load_attempts_and_jobs([run])
    failures = verdicts_of(repository, attempts)
    return _describe_run(repository, run, attempts, jobs, failures, _load_unread_files(attempts))


def load_pull(repository: Repository, pull: PullRequest) -> PullDetail:
    all_runs = list(pull.runs.newest_first())
    on_head = runs_on_head(pull, all_runs)
    details = _describe_current_runs(repository, on_head)
    assessment = combine([detail.assessment for detail in details])
    current_ids = {detail.run.pk for detail in details}
    earlier_runs = [run for run in all_runs if run.pk not in current_ids]
    return PullDetail(pull, assessment, details, earlier_runs, _queue_entry_of_head(pull, on_head))


def load_queue_commit(repository: Repository, pull: PullRequest) -> list[RunDetail]:
    """The runs of the last commit that the merge queue made for a pull request."""
    in_queue = list(pull.runs.in_merge_queue().newest_first())
    if not in_queue:
        return []
    return _describe_current_runs(repository, runs_on_queue_commit(in_queue))


def _queue_entry_of_head(pull: PullRequest, on_head: list[Run]) -> QueueEntry | None:
    entry = merge_queue.latest_entry(pull)
    if entry and any(run.created_at <= entry.added_at for run in on_head):
        return entry
    return None


def _describe_current_runs(repository: Repository, candidates: list[Run]) -> list[RunDetail]:
    """Describe those of a pull request's runs that no other has replaced, the most urgent first."""
    attempts, jobs = _load_attempts_and_jobs(candidates)
    runs = current_runs(candidates, attempts, jobs)

    run_ids = {run.pk for run in runs}
    attempts = [attempt for attempt in attempts if attempt.run_id in run_ids]
    failures = [_as_part_of_pull(judged) for judged in verdicts_of(repository, attempts)]
    unread_files = _load_unread_files(attempts)
    details = []
    for run in runs:
        details.append(_describe_run(repository, run, attempts, jobs, failures, unread_files))
    return sorted(details, key=_most_urgent_run_first)


def load_commit(repository: Repository, sha: str) -> list[RunDetail]:
    """Return a commit's runs that no later run has replaced, the most urgent first."""
    candidates = list(repository.runs.filter(sha=sha).select_related("pull").newest_first())
    attempts, jobs = _load_attempts_and_jobs(candidates)
    details = [load_run(repository, run) for run in current_runs(candidates, attempts, jobs)]
    return sorted(details, key=_most_urgent_run_first)


def load_failure(repository: Repository, failure: Failure) -> FailureGroup | None:
    """One failure with its verdict, or None if it isn't counted."""
    for judged in verdicts_of(repository, [failure.job.attempt]):
        if judged.failure == failure:
            return FailureGroup([judged], is_blocking=False)
    return None


def new_flakes_of_earlier_pushes(repository: Repository, detail: PullDetail) -> list[FailureGroup]:
    """Return the flakes that the pull request may have brought, and that only its earlier runs show.

    A rare flake seldom strikes again on the next push, so a green head doesn't show that it is gone.
    """
    flaked = Failure.objects.counted().filter(
        Q(passed_on_retry=True) | Q(evidence__isnull=False), job__attempt__run__in=detail.earlier_runs
    )
    attempts = Attempt.objects.filter(pk__in=flaked.values("job__attempt")).order_by("-started_at")
    shown_anyway = set()
    for group in detail.assessment.failing + detail.assessment.new_flakes:
        shown_anyway.add(group.first.failure_mode)

    new_flakes = []
    for judged in verdicts_of(repository, attempts[:EARLIER_ATTEMPTS_SEARCHED]):
        has_flaked = judged.failure.passed_on_retry or hasattr(judged.failure, "evidence")
        is_suspect = looks_like_new_flake(judged) and judged.lean is not Lean.NOT_YOURS
        if has_flaked and is_suspect and judged.failure_mode not in shown_anyway:
            new_flakes.append(judged)
    return group_by_failure_mode(new_flakes)


def _load_attempts_and_jobs(runs: Sequence[Run]) -> tuple[list[Attempt], list[Job]]:
    attempts = list(Attempt.objects.filter(run__in=runs).order_by("number"))
    jobs = list(Job.objects.filter(attempt__in=attempts).select_related("attempt").order_by("name", "pk"))
    return attempts, jobs


def _load_unread_files(attempts: list[Attempt]) -> list[Report]:
    reports = Report.objects.filter(job__attempt__in=attempts).exclude(error="")
    return list(reports.select_related("job__attempt").defer("tries", "line_hashes"))


def _as_part_of_pull(judged: FailureVerdict) -> FailureVerdict:
    """Withdraw the excuse `broken_on_base` if the pull request would merge that broken base too.

    Take a pull request from `develop` into `main`. A push to `develop` is compared with the commit before it,
    and that commit may itself be part of the pull request.
    """
    if judged.verdict is Verdict.BROKEN_ON_BASE and judged.failure.job.attempt.run.is_tracked:
        reason = Clue("It also fails on an earlier commit of the branch that this pull request would merge.")
        leaning = Leaning(Lean.UNCLEAR, (Clue("The commit that broke it may be part of this pull request."),))
        return replace(judged, verdict=Verdict.UNKNOWN, reason_as_clue=reason, leaning=leaning)
    return judged


def _most_urgent_run_first(detail: RunDetail) -> tuple[int, str]:
    return list(DisplayStatus).index(detail.assessment.shown_as), detail.run.workflow


def _describe_run(
    repository: Repository,
    run: Run,
    all_attempts: list[Attempt],
    all_jobs: list[Job],
    all_failures: list[FailureVerdict],
    all_unread_files: list[Report],
) -> RunDetail:
    """Return one run's detail. The four lists may also hold what belongs to other runs."""
    fetches_logs = bool(repository.github_id)
    attempts = [attempt for attempt in all_attempts if attempt.run_id == run.pk]
    jobs = [job for job in all_jobs if job.attempt.run_id == run.pk]
    failures = []
    for judged in all_failures:
        if judged.failure.job.attempt.run_id != run.pk:
            continue
        if fetches_logs and is_awaiting_log(judged):
            judged = replace(judged, reason_as_clue=Clue("We haven't read this job's log yet."))
        failures.append(judged)

    assessment = assess_run(attempts, jobs, failures, all_unread_files, fetches_logs=fetches_logs)
    blocking_ids = {judged.failure.pk for judged in assessment.blocking + assessment.awaiting_logs}
    attempt_details = []
    for attempt in attempts:
        groups = _group_failures_of(attempt, failures, blocking_ids)
        unread_files = [report for report in all_unread_files if report.job.attempt_id == attempt.pk]
        attempt_details.append(AttemptDetail(attempt, outcome_of([attempt], jobs=[]), groups, unread_files))
    return RunDetail(run, outcome_of(attempts, jobs), assessment, attempt_details, _job_table(attempts, jobs))


def _group_failures_of(
    attempt: Attempt, failures: list[FailureVerdict], blocking_ids: set[int]
) -> list[FailureGroup]:
    groups: dict[tuple[object, ...], FailureGroup] = {}
    for judged in failures:
        if judged.failure.job.attempt_id != attempt.pk:
            continue
        is_blocking = judged.failure.pk in blocking_ids
        key = (judged.failure_mode, judged.verdict, judged.lean, is_blocking)
        if key not in groups:
            groups[key] = FailureGroup([], is_blocking)
        groups[key].members.append(judged)
    return list(groups.values())


def _job_table(attempts: list[Attempt], jobs: list[Job]) -> list[JobRow]:
    jobs_by_name = defaultdict(list)
    for job in sorted(jobs, key=lambda job: (job.name, job.attempt.number)):
        jobs_by_name[job.name].append(job)

    red_rows = []
    other_rows = []
    for name, its_jobs in jobs_by_name.items():
        by_attempt = []
        for attempt in attempts:
            by_attempt.append([job for job in its_jobs if job.attempt_id == attempt.pk])
        row = JobRow(name, by_attempt, last=its_jobs[-1])
        if any(job.is_red for job in its_jobs):
            red_rows.append(row)
        else:
            other_rows.append(row)
    return red_rows + other_rows
