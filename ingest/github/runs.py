"""Reads one run from GitHub: every attempt, its jobs, their logs and artifacts.

A run has one inbox item, which also keeps two workers off it. The item fetches what its priority
covers, then takes the priority of what is left and goes back into the queue. Its payload has:

- `id`: the run's id on GitHub.
- `facts`: the run as a listing showed it, which saves a request. Optional.
- `live`: true if somebody may be waiting for the result. False in a backfill.
- `again`: true if somebody asked us to try the run's refused files again. See `refetching`.
"""

from django.db import transaction

from github_api.errors import NotFound
from history import outbox, store
from history.models import Attempt, Failure, Job, PullRequest, Run
from ingest.github import commits, diffs, jobs, merge_queue, pulls, refetching, work
from ingest.github.artifacts import PendingArtifacts
from ingest.github.downloads import AttemptDownloader
from ingest.github.fetch_budget import FetchBudget
from ingest.github.payloads import RunFacts
from ingest.github.work import Task


@work.handler
def fetch(task: Task) -> None:
    try:
        _fetch_run(task)
    except NotFound:
        if not work.is_visible(task.repository):
            raise
        # GitHub has deleted the run, or never had it. We keep what we have of it.
        _complete_run_of_other_ci(task)
        refetching.give_up(task.item)


@transaction.atomic
def _complete_run_of_other_ci(task: Task) -> None:
    """Mark the uploaded run with this id complete, if there is one, since GitHub will never report its end.

    This happens when another CI uploads to a connected repository, and its build number looks like a run id.
    """
    run = task.repository.runs.filter(key=str(task.item.payload["id"]), from_github=False).first()
    if run is None:
        return
    completed = run.attempts.filter(is_complete=False).update(is_complete=True)
    if completed and run.pull:
        outbox.pull_changed(run.pull)


def _fetch_run(task: Task) -> None:
    """Store the run, download what the budget allows, and queue the item again if something is left."""
    payload = task.item.payload
    is_live = bool(payload.get("live"))
    if "facts" in payload:
        facts = RunFacts(**payload["facts"])
    else:
        facts = RunFacts.from_github(task.client.get(f"actions/runs/{payload['id']}"))
    run = _record_run(task, facts, is_live)
    merge_queue.notice_run(task, run, facts, is_live)
    refetched_names = refetching.start(task.item, run)

    budget = FetchBudget(task)
    attempts = _fetch_attempts(task, run, facts, budget, refetched_names)
    if not run.is_tracked and Failure.objects.filter(job__attempt__run=run).exists():
        run.refresh_from_db(fields=["base_sha"])  # from its logs
        diffs.ensure_change_diff(task, run)

    # A sync may reach a new run before a poll does, and the bot must still comment. So a run that isn't
    # live also counts, unless it is from before comments were turned on.
    comment_since = task.repository.comment_since
    is_recent = comment_since and facts.updated_at >= comment_since
    if run.pull and (is_live or is_recent):
        outbox.pull_changed(run.pull)

    if budget.errors:
        raise budget.errors[0]
    if budget.recheck_at:
        task.continue_later(task.item.priority, _next_payload(facts, is_live), budget.recheck_at)
    elif budget.deferred_priorities:
        task.continue_later(min(budget.deferred_priorities), _next_payload(facts, is_live))
    else:
        if refetched_names:
            refetching.finish(task.item, attempts)
        if is_live and _has_all_jobs(attempts[-1]):
            outbox.attempt_analysed(attempts[-1])


def _fetch_attempts(
    task: Task, run: Run, facts: RunFacts, budget: FetchBudget, refetched_names: set[str]
) -> list[Attempt]:
    """Store the run's attempts with their jobs and files, and return them, the oldest first."""
    is_live = bool(task.item.payload.get("live"))
    attempts, facts_of_unfinished = _record_attempts(task, run, facts)
    artifacts = PendingArtifacts(task.client, run, attempts, refetched_names)
    for attempt in attempts:
        listing = jobs.JobListing()
        if attempt.number in facts_of_unfinished:
            listing = jobs.list_jobs(task.client, attempt, facts_of_unfinished[attempt.number])
        if listing.lags_since:
            budget.recheck_later(listing.lags_since)
        # Storing a failure starts the comment, so the diff comes first. A merged change has no comment to
        # write, and needs the base that its log names.
        if is_live and _has_red_job(listing) and not (run.pull and run.pull.merged_at):
            diffs.ensure_change_diff(task, run)
        AttemptDownloader(task, attempt, listing, artifacts, budget, is_refetch=bool(refetched_names)).run()
    return attempts


def _has_red_job(listing: jobs.JobListing) -> bool:
    counted = [job for job in listing.new_jobs if job.stop != Job.Stop.DISMISSED]
    return any(job.conclusion in Job.RED_CONCLUSIONS for job in counted)


def _next_payload(facts: RunFacts, is_live: bool) -> dict[str, object]:
    """Return the payload with which the item goes on. A live run that is under way must be read afresh."""
    payload: dict[str, object] = {"id": facts.id, "live": is_live}
    if facts.conclusion or not is_live:
        payload["facts"] = facts.as_json()
    return payload


def _record_run(task: Task, facts: RunFacts, is_live: bool) -> Run:
    repository = task.repository
    workflow = store.record_workflow(
        repository, facts.workflow_id, facts.workflow, is_own=facts.is_own_workflow
    )
    stored = repository.runs.filter(key=str(facts.id), from_github=True).select_related("pull").first()
    if stored and stored.pull:
        stored.pull.repository = repository  # saves a query later
        pull: PullRequest | None = stored.pull
    else:
        pull = pulls.find_pull(task, facts, is_live)
    run = store.record_run(
        repository,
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
        pull=pull,
    )

    # The log of a push doesn't name its base, but its diff does. We ask only if there may be a failure.
    may_have_failures = facts.is_red or facts.attempt > 1 or not facts.conclusion
    if facts.event == "push" and may_have_failures and not run.base_sha:
        diffs.ensure_change_diff(task, run)

    if is_live and run.is_tracked:
        commits.ensure_stored(task, run.branch, run.sha)
    elif is_live:
        commits.ensure_stored(task, run.base_branch, run.base_sha)
    return run


def _record_attempts(task: Task, run: Run, latest: RunFacts) -> tuple[list[Attempt], dict[int, RunFacts]]:
    """Store the run's attempts, and return them, the oldest first.

    Also returns what GitHub says of those whose jobs we must still list, by attempt number.
    """
    stored = {attempt.number: attempt for attempt in run.attempts.all()}
    attempts = []
    facts_of_unfinished = {}
    for number in range(1, latest.attempt + 1):
        if number in stored and _is_up_to_date(stored[number], latest):
            attempts.append(stored[number])
            continue
        facts = _facts_of_attempt(task, latest, number)
        if facts is None:
            continue
        attempt = store.record_attempt(
            run, number, started_at=facts.started_at, has_started=facts.has_started, is_complete=False
        )
        attempts.append(attempt)
        facts_of_unfinished[number] = facts
    return attempts, facts_of_unfinished


def _is_up_to_date(attempt: Attempt, latest: RunFacts) -> bool:
    """True if we needn't list a stored attempt's jobs again. `latest` describes the run's last attempt."""
    if not _has_all_jobs(attempt):
        return False
    # We have stored this attempt's end, so if `latest` shows it unfinished, `latest` is out of date.
    return attempt.number < latest.attempt or latest.conclusion in ("", attempt.conclusion)


def _has_all_jobs(attempt: Attempt) -> bool:
    """True if GitHub has told us how the attempt ended, and we have stored all its jobs."""
    return attempt.is_complete and bool(attempt.conclusion)


def _facts_of_attempt(task: Task, latest: RunFacts, number: int) -> RunFacts | None:
    """Return what GitHub says of one attempt, or None if it no longer has it."""
    if number == latest.attempt:
        return latest
    try:
        attempt = task.client.get(f"actions/runs/{latest.id}/attempts/{number}")
    except NotFound:
        return None
    # An attempt that awaited approval is over too, once there is a later one.
    return RunFacts.from_github(attempt, is_over=True)
