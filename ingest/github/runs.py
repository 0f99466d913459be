"""Reads one run from GitHub: every attempt, its jobs, their logs and artifacts.

A run has one inbox item, which also keeps two workers off it. The item fetches what its priority
covers, then takes the priority of what is left and waits for its next turn.
"""

from contextlib import suppress

from django.db import transaction

from github_api.errors import NotFound
from history import outbox, store
from history.models import Attempt, Job, Run
from ingest.github import jobs, lines, pulls, work
from ingest.github.artifacts import Shelf
from ingest.github.harvest import Harvest, Turn
from ingest.github.payloads import RunFacts, is_settled
from ingest.github.work import Work
from ingest.models import FetchedArtifact, RefusedFile


@work.handler
def fetch(task: Work) -> None:
    try:
        _fetch(task)
    except NotFound:
        # GitHub deletes runs; we keep what we have of them.
        if not work.is_visible(task.repository):
            raise
        _complete_if_foreign(task)


@transaction.atomic
def _complete_if_foreign(task: Work) -> None:
    """Another CI's run, whose number we took for GitHub's: no word of its end will come."""
    run = task.repository.runs.filter(key=str(task.item.payload["id"]), from_github=False).first()
    if run and run.attempts.filter(is_complete=False).update(is_complete=True) and run.pull:
        outbox.pull_changed(run.pull)


def _fetch(task: Work) -> None:
    payload = task.item.payload
    is_live = bool(payload.get("live"))
    if "facts" in payload:
        facts = RunFacts(**payload["facts"])
    else:
        facts = RunFacts.of(task.client.get(f"actions/runs/{payload['id']}"))
    run = _record_run(task, facts, is_live)
    if payload.get("again"):
        _forget_refusals(task, run)
    attempts = _record_attempts(task, run, facts)
    turn = Turn(task, Shelf(task.client, run, [attempt for attempt, _ in attempts]), is_live)
    for attempt, unsettled in attempts:
        listed = jobs.list_jobs(task.client, attempt, unsettled) if unsettled else jobs.Listed()
        if listed.lags_since:
            turn.look_again(listed.lags_since)
        Harvest(turn, attempt, listed).run()
    # A sync may get to a new run before a poll does. History stays silent.
    bot_since = task.repository.comment_since
    if run.pull and (is_live or (bot_since and facts.updated_at >= bot_since)):
        outbox.pull_changed(run.pull)
    if turn.errors:
        raise turn.errors[0]
    later = {"id": facts.id, "live": is_live} | (
        {} if is_live and not facts.conclusion else {"facts": facts.as_json()}
    )
    if turn.look_again_at:
        task.come_back(task.item.priority, later, turn.look_again_at)
    elif turn.left:
        task.come_back(min(turn.left), later)
    elif is_live and is_settled(latest := attempts[-1][0]):
        outbox.attempt_analysed(latest)


def _record_run(task: Work, facts: RunFacts, is_live: bool) -> Run:
    known = task.repository.runs.filter(key=str(facts.id), from_github=True).select_related("pull").first()
    if known and known.pull:
        known.pull.repository = task.repository
    workflow = store.record_workflow(
        task.repository, facts.workflow_id, facts.workflow, is_own=facts.is_own_workflow
    )
    run = store.record_run(
        task.repository,
        str(facts.id),
        created_at=facts.created_at,
        from_github=True,
        workflow=workflow.name,
        workflow_github_id=workflow.github_id,
        title=facts.title,
        event=facts.event,
        sha=facts.sha,
        branch=facts.branch,
        is_fork=facts.is_fork,
        pull=(known and known.pull) or pulls.pull_of(task, facts, is_live),
    )
    may_be_red = facts.is_red or facts.attempt > 1 or not facts.conclusion
    if facts.event == "push" and may_be_red and not (run.is_tracked or run.base_sha):
        base_sha = lines.merge_base(task, run)
        run = store.record_run(
            task.repository, run.key, created_at=run.created_at, from_github=True, base_sha=base_sha
        )
    if is_live:
        branch, sha = (run.branch, run.sha) if run.is_tracked else (lines.base_branch(run), run.base_sha)
        lines.ensure(task, branch, [sha])
    return run


def _record_attempts(task: Work, run: Run, latest: RunFacts) -> list[tuple[Attempt, RunFacts | None]]:
    """Each attempt, oldest first, with GitHub's word on it unless it is settled."""
    stored = {attempt.number: attempt for attempt in run.attempts.all()}
    found: list[tuple[Attempt, RunFacts | None]] = []
    for number in range(1, latest.attempt + 1):
        known = stored.get(number)
        if (
            known
            and is_settled(known)
            and (number < latest.attempt or latest.conclusion in ("", known.conclusion))
        ):
            found.append((known, None))
        elif facts := latest if number == latest.attempt else _earlier(task, latest, number):
            attempt = store.record_attempt(
                run, number, started_at=facts.started_at, has_started=facts.has_started, is_complete=False
            )
            found.append((attempt, facts))
    return found


def _earlier(task: Work, latest: RunFacts, number: int) -> RunFacts | None:
    with suppress(NotFound):
        attempt = task.client.get(f"actions/runs/{latest.id}/attempts/{number}")
        # One that awaited approval is over too, once there is a later one.
        return RunFacts.of(attempt, is_over=True)
    return None


@transaction.atomic
def _forget_refusals(task: Work, run: Run) -> None:
    """Somebody has asked us to try the run's unreadable files again."""
    RefusedFile.objects.filter(kind=task.item.kind, key=task.item.key).delete()
    FetchedArtifact.objects.filter(run=run).delete()
    Job.objects.filter(attempt__run=run, log=Job.Log.MISSING).update(log=Job.Log.UNREAD)
