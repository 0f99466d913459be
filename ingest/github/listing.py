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
from ingest.github import lines, pulls, work
from ingest.github.handlers import LISTING, RUN
from ingest.github.payloads import RunFacts
from ingest.github.work import Priority, Work
from ingest.inbox import inbox

PAGES_LISTED_FIRST = 10  # later ones take turns with the runs that they bring
STILL_AWAITED = timedelta(hours=6)  # after time away, older news takes its turn as in a backfill


def start_backfill(repository: Repository, since: datetime) -> None:
    """Pull requests come first, since runs are joined to them."""
    _put_page(repository, since, "pulls", 1)


@work.handler
def backfill(task: Work) -> None:
    payload, repository = task.item.payload, task.repository
    since, number = datetime.fromisoformat(payload["since"]), payload["page"]
    if payload["of"] == "pulls":
        if pulls.backfill_page(task, number, since):
            _put_page(repository, since, "pulls", number + 1)
        else:
            lines.put(repository, repository.default_branch)
            _put_page(repository, since, "runs", 1)
        return
    page = runs_page(task, number)
    with transaction.atomic():
        _queue_backfill(repository, news(repository, page.items, since))
        if goes_on(page, since):
            _put_page(repository, since, "runs", number + 1)
        work.note_synced(task.connection)


def _put_page(repository: Repository, since: datetime, of: str, number: int) -> None:
    priority = Priority.FAILED_JOBS if of == "runs" and number > PAGES_LISTED_FIRST else Priority.SUMMARY
    payload = {"since": since.isoformat(), "of": of, "page": number}
    work.put(LISTING, repository, f"{since:%F}:{of}:{number}", payload, priority=priority)


def runs_page(task: Work, number: int, etag: str = "") -> Page:
    return task.client.page("actions/runs", "workflow_runs", number, etag)


def goes_on(page: Page, since: datetime) -> bool:
    return page.has_next and bool(page.items) and RunFacts.of(page.items[-1]).created_at >= since


def news(repository: Repository, listed: list[Json], since: datetime) -> list[RunFacts]:
    """The runs that are neither stored nor queued as they now stand."""
    kept_from = repository.pruned_before or date.min  # what retention has dropped must not come back
    runs = [
        run
        for run in map(RunFacts.of, listed)
        if run.updated_at >= since and run.created_at.date() >= kept_from
    ]
    stored = Attempt.objects.filter(
        run__repository=repository, run__from_github=True, run__key__in=[str(run.id) for run in runs]
    )
    known = {(int(key), *state) for key, *state in stored.values_list("run__key", "number", "conclusion")}
    queued = inbox.items.filter(kind=RUN, key__in=[work.key(repository, run.id) for run in runs])
    for payload in queued.values_list("payload", flat=True):
        if facts := payload.get("facts"):
            known.add((facts["id"], facts["attempt"], facts["conclusion"]))
    return [run for run in runs if (run.id, run.attempt, run.conclusion) not in known]


def _queue_backfill(repository: Repository, runs: list[RunFacts]) -> None:
    branches = store.tracked_branches(repository)
    keys = [work.key(repository, run.id) for run in runs]
    live = set(inbox.items.filter(kind=RUN, key__in=keys, payload__live=True).values_list("key", flat=True))
    for run, key in zip(runs, keys, strict=True):
        if key not in live:
            payload = {"id": run.id, "facts": run.as_json()}
            work.put(RUN, repository, run.id, payload, priority=_priority(run, branches))
    Connection.objects.filter(repository=repository).update(backfill_runs=F("backfill_runs") + len(runs))
    for branch in {run.branch for run in runs if _is_tracked(run, branches)} - {repository.default_branch}:
        lines.put(repository, branch)


def queue_live(repository: Repository, listed: list[Json], since: datetime) -> None:
    """Queue what a poll has found."""
    runs = news(repository, listed, since)
    branches = store.tracked_branches(repository) if runs else set()
    for run in runs:
        is_awaited = timezone.now() - run.updated_at < STILL_AWAITED
        put_live(repository, run.id, priority=Priority.LIVE if is_awaited else _priority(run, branches))


def identify_workflows(repository: Repository, listed: list[Json]) -> None:
    """Add the workflow's id to listed runs that an older version stored with a file name only."""
    by_key = {str(run["id"]): run for run in listed}
    for run in repository.runs.filter(key__in=list(by_key), from_github=True, workflow_github_id=None):
        facts = RunFacts.of(by_key[run.key])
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


def put_live(repository: Repository, run_id: int, **options: Any) -> None:
    """News of a run is only a hint, and may be late: the item reads the run afresh."""
    work.put(RUN, repository, run_id, {"id": run_id, "live": True}, **options)


def _priority(run: RunFacts, branches: set[str]) -> int:
    if run.is_red or run.attempt > 1:
        return Priority.FAILED_JOBS
    return Priority.TRACKED_JOBS if _is_tracked(run, branches) else Priority.SPARE


def _is_tracked(run: RunFacts, branches: set[str]) -> bool:
    return may_be_tracked(run.event, run.is_fork) and run.branch in branches
