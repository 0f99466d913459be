"""One run, and one pull request's runs, in full."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import Q

from analysis.stats.enums import Verdict
from history.models import Attempt, AutomationEvent, Failure, Job, PullRequest, Report, Repository, Run
from history.queries.answers import Answer, answer_to
from history.queries.current_runs import current_runs
from history.queries.runs import ListedRun, Outcome, describe_runs, outcome_of
from history.queries.standing import Situation, Standing, is_awaiting_log, situation_of, together
from history.queries.verdicts import MOST_URGENT_FIRST, Judged, verdicts_of

EARLIER_RUNS_SHOWN = 50


@dataclass(frozen=True)
class Finding:
    """One test failing one way with one verdict, in one job or several."""

    judged: Judged  # in the first of them
    also: list[Judged]
    is_blocking: bool


@dataclass(frozen=True)
class AttemptStory:
    attempt: Attempt
    outcome: Outcome
    findings: list[Finding]  # the most urgent first
    unread: list[Report]  # with their jobs


@dataclass(frozen=True)
class JobRow:
    name: str
    jobs: list[list[Job]]  # for each attempt; empty where it didn't run again

    @property
    def last(self) -> Job:
        return [job for jobs in self.jobs for job in jobs][-1]


@dataclass(frozen=True)
class RunStory:
    run: Run
    outcome: Outcome
    situation: Situation
    attempts: list[AttemptStory]
    jobs: list[JobRow]  # those that were ever red first

    @property
    def answer(self) -> Answer:
        return answer_to(self.situation)

    @property
    def findings(self) -> list[Finding]:
        """Over all attempts, what the answer rests on: those that still block, or else all."""
        every = [each for attempt in reversed(self.attempts) for each in attempt.findings]
        found = [each for each in every if each.is_blocking] or every
        return sorted(found, key=lambda each: MOST_URGENT_FIRST.index(each.judged.verdict))


@dataclass(frozen=True)
class PullStory:
    pull: PullRequest
    situation: Situation
    newest: list[RunStory]  # the runs on its head that no later run has replaced
    earlier: list[ListedRun]
    earlier_count: int

    @property
    def answer(self) -> Answer:
        return answer_to(self.situation)


def story_of_run(repository: Repository, run: Run) -> RunStory:
    attempts, jobs = _load_attempts_and_jobs([run])
    return _stories(repository, [run], attempts, jobs)[0]


def story_of_pull(repository: Repository, pull: PullRequest) -> PullStory:
    runs = list(pull.runs.newest_first())
    head = pull.head_sha or (runs[0].sha if runs else "")
    # A merge queue tests a commit of its own, after the head's runs.
    on_head = [run for run in runs if run.sha == head]
    since = on_head[-1].created_at if on_head else None
    queued = [run for run in runs if run.event == "merge_group" and since and run.created_at >= since]
    candidates = [run for run in runs if run in on_head or run in queued]
    attempts, jobs = _load_attempts_and_jobs(candidates)
    current = current_runs(candidates, attempts, jobs)
    newest = _stories(repository, current, attempts, jobs, is_for_pull=True)
    newest.sort(key=lambda story: (list(Standing).index(story.situation.standing), story.run.workflow))
    earlier = [run for run in runs if run not in current]
    situation = together([story.situation for story in newest])
    return PullStory(pull, situation, newest, describe_runs(earlier[:EARLIER_RUNS_SHOWN]), len(earlier))


def finding_of(repository: Repository, failure: Failure) -> Finding | None:
    """None for a failure that isn't counted."""
    judged = verdicts_of(repository, [failure.job.attempt])
    return next((Finding(each, [], is_blocking=False) for each in judged if each.failure == failure), None)


def interventions_in(run: Run) -> list[AutomationEvent]:
    return list(run.automation_events.order_by("-at")[:20])


def _load_attempts_and_jobs(runs: Sequence[Run]) -> tuple[list[Attempt], list[Job]]:
    attempts = list(Attempt.objects.filter(run__in=runs).order_by("number"))
    jobs = list(Job.objects.filter(attempt__in=attempts).select_related("attempt").order_by("name", "pk"))
    return attempts, jobs


def _stories(
    repository: Repository,
    runs: Sequence[Run],
    attempts: list[Attempt],
    jobs: list[Job],
    *,
    is_for_pull: bool = False,
) -> list[RunStory]:
    """`attempts` and `jobs` may include those of other runs."""
    run_ids = {run.pk for run in runs}
    attempts = [attempt for attempt in attempts if attempt.run_id in run_ids]
    judged = verdicts_of(repository, attempts)
    if is_for_pull:
        judged = [_judge_as_part_of_pull(failure) for failure in judged]
    if repository.github_id:
        judged = [_explain_queued_log(failure) for failure in judged]
    unread = list(
        Report.objects.filter(~Q(error=""), job__attempt__in=attempts)
        .select_related("job__attempt")
        .defer("tries", "line_hashes")
    )
    return [
        _story(
            run,
            [attempt for attempt in attempts if attempt.run_id == run.pk],
            [job for job in jobs if job.attempt.run_id == run.pk],
            [each for each in judged if each.failure.job.attempt.run_id == run.pk],
            [report for report in unread if report.job.attempt.run_id == run.pk],
            fetches_logs=bool(repository.github_id),
        )
        for run in runs
    ]


def _judge_as_part_of_pull(judged: Judged) -> Judged:
    """A push to `develop` is compared with the commit before it, which its pull request merges too."""
    if judged.verdict is Verdict.BROKEN_ON_BASE and judged.failure.job.attempt.run.is_tracked:
        reason = "It also fails on an earlier commit of the branch that this pull request would merge."
        return replace(judged, verdict=Verdict.UNKNOWN, reason=reason)
    return judged


def _explain_queued_log(judged: Judged) -> Judged:
    if is_awaiting_log(judged):
        return replace(judged, reason="We haven't read this job's log yet.")
    return judged


def _story(
    run: Run,
    attempts: list[Attempt],
    jobs: list[Job],
    judged: list[Judged],
    unread: list[Report],
    *,
    fetches_logs: bool,
) -> RunStory:
    situation = situation_of(attempts, jobs, judged, unread, fetches_logs=fetches_logs)
    blocks = {each.failure.pk for each in situation.blocking + situation.awaiting_logs}
    told = [
        AttemptStory(
            attempt,
            outcome_of([attempt]),
            _findings([each for each in judged if each.failure.job.attempt_id == attempt.pk], blocks),
            [report for report in unread if report.job.attempt_id == attempt.pk],
        )
        for attempt in attempts
    ]
    return RunStory(run, outcome_of(attempts), situation, told, _side_by_side(attempts, jobs))


def _findings(judged: list[Judged], blocks: set[int]) -> list[Finding]:
    alike = defaultdict(list)
    for each in judged:
        alike[each.failure.pk in blocks, each.test, each.fingerprint.pk, each.verdict].append(each)
    return [Finding(first, others, is_blocking) for (is_blocking, *_), (first, *others) in alike.items()]


def _side_by_side(attempts: list[Attempt], jobs: list[Job]) -> list[JobRow]:
    by_name = defaultdict(list)
    for job in jobs:
        by_name[job.name].append(job)
    return [
        JobRow(name, [[job for job in named if job.attempt_id == attempt.pk] for attempt in attempts])
        for name, named in sorted(by_name.items(), key=lambda item: not any(job.is_red for job in item[1]))
    ]
