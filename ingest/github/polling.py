"""Asks GitHub what has changed, so that a lost webhook loses nothing and none is needed."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from github_api.auth import stored_app
from github_api.errors import Unavailable
from github_api.models import Connection
from history.models import Attempt
from history.store.rows import revise
from ingest.github import installations, listing, pulls, work
from ingest.github.handlers import LISTING, POLL, REPOSITORY, RERUN_SCAN, RUN
from ingest.github.work import Priority, Task
from ingest.inbox import inbox

POLL_EVERY = timedelta(minutes=1)
POLL_EVERY_WITH_WEBHOOKS = timedelta(minutes=5)
WEBHOOKS_TRUSTED_FOR = timedelta(hours=1)  # after the last one came
# The listing doesn't show that one job of a run has ended, so we read unfinished runs again and again.
RECHECK_UNFINISHED_AFTER = timedelta(minutes=2)
RECHECK_UNFINISHED_FOR = timedelta(hours=12)
# A re-run keeps its run's old place in the listing, so we scan all the runs that can still be re-run.
RERUNS_POSSIBLE_FOR = timedelta(days=30)
SCAN_EVERY = timedelta(minutes=15)
SCAN_WAIT_PER_PAGE = timedelta(minutes=1)  # a long scan is repeated less often


def schedule_polls() -> None:
    """Queue the polls and the scans for re-runs that are due."""
    now = timezone.now()
    connections = Connection.objects.select_related("repository")
    for connection in connections.filter(next_poll_at__lte=now):
        interval = POLL_EVERY
        if connection.webhook_at and now - connection.webhook_at < WEBHOOKS_TRUSTED_FOR:
            interval = POLL_EVERY_WITH_WEBHOOKS
        with transaction.atomic():
            work.put(POLL, connection.repository)
            revise(connection, next_poll_at=now + interval)
    for connection in connections.filter(next_sweep_at__lte=now):
        with transaction.atomic():
            _start_scan(connection)
            revise(connection, next_sweep_at=now + SCAN_EVERY)


def _start_scan(connection: Connection) -> None:
    """Queue a scan for re-runs, and the other upkeep that is done as often."""
    repository = connection.repository
    items = work.items_of(repository)
    items.parked().failed_with(Unavailable).retry()
    work.put(REPOSITORY, repository, priority=Priority.FAILED_JOBS)
    if not items.waiting().filter(kind=RERUN_SCAN).exists():
        work.put(RERUN_SCAN, repository, payload={"page": 1}, priority=Priority.SUMMARY)
    # Without a webhook, nothing tells us that the App has been installed or removed.
    if (connection.problem or not connection.installation_id) and stored_app():
        installations.queue_update()


@work.handler
def poll(task: Task) -> None:
    """Read the newest pull requests and runs, and queue what has changed."""
    connection = task.connection
    since = _watched_since(task)
    pulls.poll(task)

    pages = [listing.fetch_runs_page(task, 1, connection.runs_etag)]
    # After downtime, read on until a page ends with a run that we know.
    while pages[-1].has_next and listing.changed_runs(task.repository, pages[-1].items[-1:], since):
        pages.append(listing.fetch_runs_page(task, len(pages) + 1))
    with transaction.atomic():
        for page in pages:
            listing.queue_changed_runs(task.repository, page.items, since)
        revise(connection, runs_etag=pages[0].etag)
    _queue_unfinished_runs(task)

    had_problem = bool(connection.problem)
    work.record_synced(connection)
    if had_problem:
        work.resume(Connection.objects.filter(pk=connection.pk))


@work.handler
def scan_for_reruns(task: Task) -> None:
    """Read one page of the runs that can still be re-run, queue what has changed, and go on to the next."""
    number = task.item.payload["page"]
    now = timezone.now()
    page = listing.fetch_runs_page(task, number)
    listing.identify_workflows(task.repository, page.items)
    listing.queue_changed_runs(task.repository, page.items, _watched_since(task))
    if listing.has_more_since(page, now - RERUNS_POSSIBLE_FOR):
        task.continue_later(task.item.priority, {"page": number + 1})
    else:
        revise(task.connection, next_sweep_at=now + max(SCAN_EVERY, SCAN_WAIT_PER_PAGE * number))


def _watched_since(task: Task) -> datetime:
    """Return the time before which polling ignores changes.

    While a backfill is still listing runs, the older ones are left to it, so the bot won't comment on them.
    """
    if work.items_of(task.repository).filter(kind=LISTING).exists():
        return task.connection.backfill_started_at
    return task.connection.since


def _queue_unfinished_runs(task: Task) -> None:
    now = timezone.now()
    repository = task.repository
    unfinished = Attempt.objects.filter(
        run__repository=repository,
        run__created_at__gte=now - RERUNS_POSSIBLE_FOR,
        is_complete=False,
        started_at__gte=now - RECHECK_UNFINISHED_FOR,
    )
    for key in set(unfinished.values_list("run__key", flat=True)):
        is_queued = inbox.items.filter(kind=RUN, key=work.item_key(repository, key)).exists()
        if key.isdecimal() and not is_queued:
            listing.queue_live_run(repository, int(key), due_at=now + RECHECK_UNFINISHED_AFTER)
