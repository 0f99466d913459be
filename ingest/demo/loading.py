"""Sends the simulation through the readers and the store, as a sync does with a real repository."""

import io

from django.db import transaction

from analysis.diffs import Diff, read_diff
from analysis.files import FileResult, read_file
from history import store, triage
from history.models import PullRequest, Repository
from ingest.demo import ci, output
from ingest.demo.flakes import NAMED_FIXES
from ingest.demo.schedule import Pull, Schedule
from ingest.inbox import inbox
from ingest.models import InboxItem
from ingest.summaries import summarise_now


def load(item: InboxItem) -> None:
    """Handle the inbox item "demo": simulate each day, and store it.

    The history ends when the repository was added, so handling the item again adds nothing.
    """
    repository = item.repository
    assert repository
    schedule = Schedule(repository.added_at)
    days = schedule.days[-item.payload["working_days"] - 1 :]
    for days_done, pushes in enumerate(days, 1):
        attempts = ci.run_day(pushes)
        files = _parse_output(attempts)
        with transaction.atomic():
            if not inbox.set_payload(item, {**item.payload, "stored": days_done / len(days)}):
                return  # it is being removed
            if days_done == 1:
                store.record_commits(repository, "main", schedule.commits[-1].sha, schedule.commits)
                _store_commit_diffs(repository, schedule)
            for attempt in attempts:
                _store_attempt(repository, attempt, files)
            if days_done == len(days):
                _name_fixes(repository, schedule)
    summarise_now(repository)


def _store_commit_diffs(repository: Repository, schedule: Schedule) -> None:
    diffs = []
    for pull in schedule.pulls:
        if pull.merge:
            diffs.append(store.CommitDiffFacts(pull.merge.sha, pull.merge.parent_sha, _read_diff(pull)))
    store.record_commit_diffs(repository, diffs)


def _read_diff(pull: Pull) -> Diff:
    return read_diff(output.diff_of(pull).encode())


def _name_fixes(repository: Repository, schedule: Schedule) -> None:
    for test in repository.tests.filter(title__in=NAMED_FIXES, fix_sha=""):
        fix = schedule.key_commits[NAMED_FIXES[test.title]]
        triage.name_fix(test, fix.sha, by=fix.author)


def _parse_output(attempts: list[ci.Attempt]) -> dict[int, list[FileResult]]:
    """Return each job's parsed report and log, by the job's id."""
    files: dict[int, list[FileResult]] = {}
    for attempt in attempts:
        for job in attempt.jobs:
            files[job.id] = []
            for name, text in output.files_of(job):
                files[job.id].extend(read_file(name, io.BytesIO(text.encode())))
    return files


def _store_attempt(repository: Repository, simulated: ci.Attempt, files: dict[int, list[FileResult]]) -> None:
    push = simulated.push
    if push.pull:
        event = "pull_request"
        branch = push.pull.branch
        pull = _store_pull(repository, push.pull)
    else:
        event = "push"
        branch = "main"
        pull = None
    run = store.record_run(
        repository,
        str(push.run_id),
        created_at=push.at,
        from_github=True,
        workflow="ci.yml",
        title=push.title,
        event=event,
        sha=push.sha,
        branch=branch,
        pull=pull,
        base_sha=push.base_sha,
    )
    if push.pull and any(job.is_red or job.errors for job in simulated.jobs):
        store.record_run_diff(run, _read_diff(push.pull), push.base_sha)
    attempt = store.record_attempt(
        run, simulated.number, started_at=simulated.started_at, conclusion=_conclusion(simulated.is_red)
    )
    with store.updating_attempt(attempt):
        for simulated_job in simulated.jobs:
            job = store.record_job(
                attempt,
                simulated_job.name,
                github_id=simulated_job.id,
                started_at=simulated_job.started_at,
                finished_at=simulated_job.finished_at,
                conclusion=_conclusion(simulated_job.is_red),
                failed_step=output.failed_step(simulated_job),
                runner_name=simulated_job.runner,
                runner_host=simulated_job.host,
                os=simulated_job.os,
            )
            for file in files[simulated_job.id]:
                store.record_file(job, file)


def _store_pull(repository: Repository, pull: Pull) -> PullRequest:
    merged_at = pull.merge.committed_at if pull.merge else None
    return store.record_pull(
        repository,
        pull.number,
        title=pull.title,
        author=f"{pull.team}-team",
        head_branch=pull.branch,
        head_sha=pull.head_sha,
        base_branch="main",
        merge_sha=pull.merge.sha if pull.merge else "",
        opened_at=pull.opened_at,
        updated_at=pull.updated_at,
        closed_at=merged_at,
        merged_at=merged_at,
    )


def _conclusion(is_red: bool) -> str:
    return "failure" if is_red else "success"
