"""Sends the simulation through the readers and the store, as a sync does with a real repository."""

import io

from django.db import transaction

from analysis.files import FileResult, read_file
from history import store, triage
from history.models import PullRequest, Repository
from ingest.demo import ci, output
from ingest.demo.schedule import Pull, Schedule
from ingest.demo.stories import NAMED_FIXES
from ingest.inbox import inbox
from ingest.models import InboxItem
from ingest.summaries import summarise_now


def load(item: InboxItem) -> None:
    """The inbox's handler. The history ends when the repository was added, so a second go adds nothing."""
    repository = item.repository
    assert repository
    schedule = Schedule(repository.added_at)
    days = schedule.days[-item.payload["working_days"] - 1 :]
    for done, pushes in enumerate(days, 1):
        attempts = ci.run_day(pushes)
        files = {job.id: _read(job) for attempt in attempts for job in attempt.jobs}
        with transaction.atomic():
            if not inbox.set_payload(item, {**item.payload, "stored": done / len(days)}):
                return  # it is being removed
            if done == 1:
                store.record_commits(repository, "main", schedule.commits[-1].sha, schedule.commits)
            for attempt in attempts:
                _store(repository, attempt, files)
            if done == len(days):
                _name_fixes(repository, schedule)
    summarise_now(repository)


def _name_fixes(repository: Repository, schedule: Schedule) -> None:
    for test in repository.tests.filter(title__in=NAMED_FIXES, fix_sha=""):
        fix = schedule.landmarks[NAMED_FIXES[test.title]]
        triage.name_fix(test, fix.sha, by=fix.author)


def _read(job: ci.Job) -> list[FileResult]:
    return [
        file for name, text in output.files_of(job) for file in read_file(name, io.BytesIO(text.encode()))
    ]


def _store(repository: Repository, simulated: ci.Attempt, files: dict[int, list[FileResult]]) -> None:
    push = simulated.push
    run = store.record_run(
        repository,
        str(push.run_id),
        created_at=push.at,
        from_github=True,
        workflow="ci.yml",
        title=push.title,
        event="pull_request" if push.pull else "push",
        sha=push.sha,
        branch=push.pull.branch if push.pull else "main",
        pull=_store_pull(repository, push.pull) if push.pull else None,
        base_sha=push.base_sha,
    )
    attempt = store.record_attempt(
        run, simulated.number, started_at=simulated.started_at, conclusion=_conclusion(simulated.is_red)
    )
    with store.updating_attempt(attempt):
        for each in simulated.jobs:
            job = store.record_job(
                attempt,
                each.name,
                github_id=each.id,
                started_at=each.started_at,
                finished_at=each.finished_at,
                conclusion=_conclusion(each.is_red),
                failed_step=output.failed_step(each),
                runner_name=each.runner,
                runner_host=each.host,
                os=each.os,
            )
            for file in files[each.id]:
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
