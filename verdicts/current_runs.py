"""Chooses which of a pull request's runs still count, when a workflow has run more than once on its head.

The newest run doesn't always have the last word. Adding a label, for example, can start a run that skips
the tests, and that says nothing about the failure before it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from history.models import Attempt, Job, PullRequest, Run
from verdicts.outcomes import current_jobs

# A run in which every job was skipped ends with one of these.
_NOT_FAILED = ("skipped", "success", "neutral")


@dataclass(frozen=True)
class _RunResult:
    run: Run
    last_attempt: Attempt | None
    jobs: list[Job]  # the latest result of each

    @property
    def is_skipped(self) -> bool:
        return self.last_attempt is not None and self.last_attempt.conclusion in _NOT_FAILED and not self.jobs

    @property
    def is_under_way(self) -> bool:
        """True if GitHub is running it. A run that awaits approval may never start, so it is not."""
        attempt = self.last_attempt
        if attempt is None or not self.run.from_github:
            return False
        return attempt.has_started and not attempt.is_complete


def runs_on_head(pull: PullRequest, runs: Sequence[Run]) -> list[Run]:
    """Of a pull request's runs, newest first, return those of its head and of its queue commit."""
    if not runs:
        return []
    head_sha = pull.head_sha or runs[0].sha
    started_on_head = [run.created_at for run in runs if run.sha == head_sha]
    if not started_on_head:
        return []
    head_pushed_at = min(started_on_head)

    on_head = [run for run in runs if run.sha == head_sha]
    for run in runs_on_queue_commit(runs):
        if run.created_at >= head_pushed_at and run.sha != head_sha:
            on_head.append(run)
    return on_head


def runs_on_queue_commit(runs: Sequence[Run]) -> list[Run]:
    """Of a pull request's runs, newest first, return those of the last commit that the merge queue made.

    Its earlier commits held other pull requests, which have left the queue since, or another base.
    """
    in_queue = [run for run in runs if run.is_in_merge_queue]
    return [run for run in in_queue if run.sha == in_queue[0].sha]


def current_runs(runs: Sequence[Run], attempts: Sequence[Attempt], jobs: Sequence[Job]) -> list[Run]:
    """Return the runs that no later run of the same workflow, event and commit has replaced.

    `runs` come newest first, and `attempts` in order of their number.
    """
    attempts_by_run = defaultdict(list)
    last_attempts = {}
    for attempt in attempts:
        attempts_by_run[attempt.run_id].append(attempt)
        last_attempts[attempt.run_id] = attempt
    jobs_by_run = defaultdict(list)
    for job in jobs:
        jobs_by_run[job.attempt.run_id].append(job)

    by_workflow = defaultdict(list)
    for run in runs:
        latest_jobs = current_jobs(attempts_by_run[run.pk], jobs_by_run[run.pk])
        result = _RunResult(run, last_attempts.get(run.pk), latest_jobs)
        by_workflow[run.workflow, run.event, run.sha].append(result)

    current = []
    for results in by_workflow.values():
        current += _current_of_workflow(results)
    return current


def _current_of_workflow(results: list[_RunResult]) -> list[Run]:
    not_skipped = [result for result in results if not result.is_skipped]
    if not not_skipped:
        return [results[0].run]

    current: list[Run] = []
    finished_later: set[str] = set()
    for result in not_skipped:
        if not current or _still_counts(result, finished_later):
            current.append(result.run)
        finished_later.update(job.name for job in result.jobs if not _was_cancelled(job))
    return current


def _still_counts(earlier: _RunResult, finished_later: set[str]) -> bool:
    """True if an earlier run has, or may yet have, a problem that the later runs' jobs didn't test."""
    if earlier.is_under_way:
        return True
    if earlier.last_attempt is None or earlier.last_attempt.conclusion == "success":
        return False
    # One commit may be deployed to several sites, whose runs look alike. So only a re-run clears a failure.
    is_deployment = earlier.run.event in Run.DEPLOYMENT_EVENTS

    cancelled = []
    for job in earlier.jobs:
        if _was_cancelled(job):
            cancelled.append(job)
        elif _has_failed(job, earlier.run) and (is_deployment or job.name not in finished_later):
            return True
    # One is enough: a cancelled run also lists jobs that it would have skipped, such as a deployment.
    return bool(cancelled) and not any(_ran_later(job, finished_later) for job in cancelled)


def _was_cancelled(job: Job) -> bool:
    return job.conclusion == "cancelled" and job.stop != Job.Stop.TIMEOUT


def _has_failed(job: Job, run: Run) -> bool:
    # Files that fit none of GitHub's jobs are stored under a name that the next run may not repeat.
    if run.from_github and not job.github_id:
        return False
    return job.is_red


def _ran_later(cancelled: Job, finished_later: set[str]) -> bool:
    # A matrix that is cancelled before it starts is listed as "test" or "test (${{ matrix.os }})".
    start_of_name = cancelled.name.partition("${{")[0]
    return any(name.startswith(start_of_name) for name in finished_later)
