"""Asks GitHub what has changed, so that a lost webhook loses nothing and none is needed."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from github_api.client import Page
from github_api.errors import Unavailable
from github_api.models import Connection
from history.models import Attempt
from history.store.rows import update_changed
from ingest.github import listing, merge_queue, pulls, schedule, work
from ingest.github.handlers import LISTING, RUN
from ingest.github.payloads import parse_time
from ingest.github.work import Task
from ingest.inbox import inbox

# The listing doesn't show that one job of a run has ended, so we read unfinished runs again and again.
RECHECK_UNFINISHED_AFTER = timedelta(minutes=2)
RECHECK_UNFINISHED_FOR = timedelta(hours=12)
RERUNS_POSSIBLE_FOR = timedelta(days=30)
SCAN_WAIT_PER_PAGE = timedelta(minutes=1)  # a long scan is repeated less often
PROBE_FOR = timedelta(hours=2)  # so that one file that never downloads doesn't cost requests for ever


@work.handler
def poll(task: Task) -> None:
    """Read the newest runs and pull requests, and queue what has changed."""
    connection = task.connection
    since = _watched_since(task)
    first_page = listing.fetch_runs_page(task, 1, connection.runs_etag)
    pages = [first_page]
    # After downtime, read on until a page ends with a run that we know.
    while pages[-1].has_next and listing.changed_runs(task.repository, pages[-1].items[-1:], since):
        pages.append(listing.fetch_runs_page(task, len(pages) + 1))
    _record_activity(connection, first_page)
    if _should_poll_pulls(connection):
        pulls.poll(task)  # before the runs are queued, since they are joined to pull requests

    if not first_page.is_unchanged:
        listing.identify_workflows(task.repository, first_page.items)
        with transaction.atomic():
            for page in pages:
                listing.queue_changed_runs(task.repository, page.items, since)
            update_changed(connection, runs_etag=first_page.etag, older_runs_from=_continues_from(first_page))
    _queue_unfinished_runs(task)
    merge_queue.queue_waiting_entries(task.repository)
    work.record_synced(connection)
    _probe_for_end_of_outage(task)


def _probe_for_end_of_outage(task: Task) -> None:
    """Try one item that GitHub failed, without waiting for its next retry. If it gets through, all follow.

    A poll can't tell by itself: the listing of runs may work while jobs or downloads don't.
    """
    failed = work.items_of(task.repository).waiting().failed_with(Unavailable).exclude(pk=task.item.pk)
    newest = failed.filter(failing_since__gte=timezone.now() - PROBE_FOR).order_by("-failing_since").first()
    if newest:
        failed.filter(pk=newest.pk).retry_once()


def _should_poll_pulls(connection: Connection) -> bool:
    # A refusal has no ETag, so each one costs a request.
    if "Pull requests: read" in connection.missing_permissions and schedule.is_idle(connection):
        return False
    return schedule.may_read_all_listings(connection)


@work.handler
def scan_for_reruns(task: Task) -> None:
    """Read the runs that can still be re-run, one page each time that the item is handled.

    A re-run keeps its run's old place in the listing, where a poll doesn't look.
    """
    connection = task.connection
    number = task.item.payload["page"]
    continues_from = connection.older_runs_from  # polls keep the first page up to date
    if number > 1:
        continues_from = _scan_page(task, number)

    now = timezone.now()
    if continues_from and continues_from >= now - RERUNS_POSSIBLE_FOR:
        task.continue_later(task.item.priority, {"page": number + 1})
        return
    pages_in_use = {}
    for page_number, scanned in connection.scanned_pages.items():
        if int(page_number) <= number:
            pages_in_use[page_number] = scanned
    next_scan_at = now + max(schedule.SCAN_EVERY, SCAN_WAIT_PER_PAGE * number)
    update_changed(connection, scanned_pages=pages_in_use, next_sweep_at=next_scan_at)


def _scan_page(task: Task, number: int) -> datetime | None:
    """Queue the changed runs of one page. Returns the time from which the next page continues, if any."""
    connection = task.connection
    last_time = connection.scanned_pages.get(str(number), {})
    page = listing.fetch_runs_page(task, number, last_time.get("etag", ""))
    if page.is_unchanged:
        return parse_time(last_time["continues_from"])

    _record_activity(connection, page)
    listing.identify_workflows(task.repository, page.items)
    listing.queue_changed_runs(task.repository, page.items, _watched_since(task))
    continues_from = _continues_from(page)
    scanned = {"etag": page.etag, "continues_from": continues_from.isoformat() if continues_from else None}
    update_changed(connection, scanned_pages=connection.scanned_pages | {str(number): scanned})
    return continues_from


def _continues_from(page: Page) -> datetime | None:
    """Return when the page's oldest run was created, or None if no page follows it."""
    if not page.has_next or not page.items:
        return None
    return parse_time(page.items[-1]["created_at"])


def _record_activity(connection: Connection, page: Page) -> None:
    """Record when a run of the repository last changed."""
    if not page.items:
        return
    changed_at = max(datetime.fromisoformat(run["updated_at"]) for run in page.items)
    if connection.runs_changed_at is None or changed_at > connection.runs_changed_at:
        update_changed(connection, runs_changed_at=changed_at)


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
