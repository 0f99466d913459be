"""Lists a repository's runs, and queues those that we lack.

Only the unfiltered listing is used: any filter caps it at 1,000 runs, and may be answered from an
index that is weeks behind.
"""

from datetime import date, datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from github_api.client import Json, Page
from github_api.models import Connection
from history import store
from history.models import Attempt, Repository
from history.store.branches import may_be_tracked
from ingest.github import commits, pulls, work
from ingest.github.handlers import LISTING, RUN
from ingest.github.payloads import RunFacts
from ingest.github.work import Priority, Task
from ingest.inbox import inbox
from work_queue.items import WorkItemQuerySet
from work_queue.models import InboxItem

PAGES_LISTED_FIRST = 10  # later pages take turns with fetching the runs that they list
# After downtime a poll finds many changes. Nobody is waiting for those older than this, so they are queued
# with a backfill's priority.
STILL_AWAITED = timedelta(hours=6)


def start_backfill(repository: Repository, since: datetime) -> None:
    """Queue the listing of a repository's history. Pull requests come first: runs are joined to them."""
    _queue_page(repository, since, "pulls", 1)


@work.handler
def backfill(task: Task) -> None:
    """Read one page of pull requests or of runs, and queue the next."""
    payload = task.item.payload
    since = datetime.fromisoformat(payload["since"])
    if payload["of"] == "pulls":
        _backfill_pulls(task, since, payload["page"])
    else:
        _backfill_runs(task, since, payload["page"])


def _backfill_pulls(task: Task, since: datetime, number: int) -> None:
    repository = task.repository
    has_more = pulls.backfill_page(task, number, since)
    if has_more:
        _queue_page(repository, since, "pulls", number + 1)
    else:
        commits.queue_update(repository, repository.default_branch)
        _queue_page(repository, since, "runs", 1)


def _backfill_runs(task: Task, since: datetime, number: int) -> None:
    repository = task.repository
    page = fetch_runs_page(task, number)
    with transaction.atomic():
        _queue_for_backfill(repository, changed_runs(repository, page.items, since))
        if _has_more_since(page, since):
            _queue_page(repository, since, "runs", number + 1)
        work.record_synced(task.connection)


def _queue_page(repository: Repository, since: datetime, of: str, number: int) -> None:
    priority = Priority.SUMMARY
    if of == "runs" and number > PAGES_LISTED_FIRST:
        priority = Priority.FAILED_JOBS
    payload = {"since": since.isoformat(), "of": of, "page": number}
    work.put(LISTING, repository, f"{since:%F}:{of}:{number}", payload, priority=priority)


def fetch_runs_page(task: Task, number: int, etag: str = "") -> Page:
    """Return a page of the repository's runs, the most recently created first."""
    return task.client.page("actions/runs", "workflow_runs", number, etag)


def _has_more_since(page: Page, since: datetime) -> bool:
    """True if the next page may hold runs that were created since that time."""
    if not page.has_next or not page.items:
        return False
    return RunFacts.from_github(page.items[-1]).created_at >= since


def changed_runs(repository: Repository, listed: list[Json], since: datetime) -> list[RunFacts]:
    """Return the listed runs whose present attempt and conclusion are neither stored nor queued."""
    kept_from = repository.pruned_before or date.min  # what retention has dropped must not come back
    runs = []
    for entry in listed:
        run = RunFacts.from_github(entry)
        if run.updated_at >= since and run.created_at.date() >= kept_from:
            runs.append(run)

    known_states = set()
    keys = [str(run.id) for run in runs]
    attempts = Attempt.objects.filter(run__repository=repository, run__from_github=True, run__key__in=keys)
    for key, number, conclusion in attempts.values_list("run__key", "number", "conclusion"):
        known_states.add((int(key), number, conclusion))
    for payload in _items_of_runs(repository, runs).values_list("payload", flat=True):
        facts = payload.get("facts")
        if facts:
            known_states.add((facts["id"], facts["attempt"], facts["conclusion"]))
    return [run for run in runs if (run.id, run.attempt, run.conclusion) not in known_states]


def _items_of_runs(repository: Repository, runs: list[RunFacts]) -> WorkItemQuerySet[InboxItem]:
    keys = [work.item_key(repository, run.id) for run in runs]
    return inbox.items.filter(kind=RUN, key__in=keys)


def _queue_for_backfill(repository: Repository, runs: list[RunFacts]) -> None:
    tracked_branches = store.tracked_branches(repository)
    live_keys = set(_items_of_runs(repository, runs).filter(payload__live=True).values_list("key", flat=True))
    branches_with_runs = set()
    for run in runs:
        if work.item_key(repository, run.id) not in live_keys:
            payload = {"id": run.id, "facts": run.as_json()}
            work.put(RUN, repository, run.id, payload, priority=_backfill_priority(run, tracked_branches))
        if _is_tracked(run, tracked_branches):
            branches_with_runs.add(run.branch)
    Connection.objects.filter(repository=repository).update(backfill_runs=F("backfill_runs") + len(runs))
    for branch in branches_with_runs - {repository.default_branch}:
        commits.queue_update(repository, branch)


def queue_changed_runs(repository: Repository, listed: list[Json], since: datetime) -> None:
    """Queue the runs of a poll's listing that have changed, as live work."""
    runs = changed_runs(repository, listed, since)
    if not runs:
        return
    tracked_branches = store.tracked_branches(repository)
    for run in runs:
        priority: int = Priority.LIVE
        if timezone.now() - run.updated_at >= STILL_AWAITED:
            priority = _backfill_priority(run, tracked_branches)
        queue_live_run(repository, run.id, priority=priority)


def queue_live_run(repository: Repository, run_id: int, **options: Any) -> None:
    """Queue a run by its id alone. What we heard of it may be out of date, so the handler reads it afresh."""
    work.put(RUN, repository, run_id, {"id": run_id, "live": True}, **options)


def identify_workflows(repository: Repository, listed: list[Json]) -> None:
    """Add the workflow's id to listed runs that an older version stored with a file name only."""
    by_key = {str(run["id"]): run for run in listed}
    for run in repository.runs.filter(key__in=list(by_key), from_github=True, workflow_github_id=None):
        facts = RunFacts.from_github(by_key[run.key])
        workflow = store.record_workflow(
            repository, facts.workflow_id, facts.workflow, is_own=facts.is_own_workflow
        )
        store.record_run(
            repository,
            run.key,
            created_at=run.created_at,
            from_github=True,
            workflow=workflow.name,
            workflow_github_id=workflow.github_id,
        )


def _backfill_priority(run: RunFacts, tracked_branches: set[str]) -> int:
    if run.is_red or run.attempt > 1:
        return Priority.FAILED_JOBS
    if _is_tracked(run, tracked_branches):
        return Priority.TRACKED_JOBS
    return Priority.SPARE


def _is_tracked(run: RunFacts, tracked_branches: set[str]) -> bool:
    return may_be_tracked(run.event, run.is_fork) and run.branch in tracked_branches
