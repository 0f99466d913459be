"""Asks GitHub what has changed, so that a lost webhook loses nothing and none is needed."""

from datetime import datetime, timedelta
from itertools import count

from django.db import transaction
from django.utils import timezone

from github_api.auth import stored_app
from github_api.errors import OUTAGE
from github_api.models import Connection
from history.models import Attempt
from history.store.rows import revise
from ingest.github import installations, listing, pulls, work
from ingest.github.handlers import LISTING, POLL, REPOSITORY, RUN, SWEEP
from ingest.github.work import Priority, Work
from ingest.inbox import inbox

POLL_EVERY = timedelta(minutes=1)
POLL_EVERY_WITH_WEBHOOKS = timedelta(minutes=5)
WEBHOOKS_TRUSTED_FOR = timedelta(hours=1)
# A listing doesn't show that one job of a run has ended, so we look in on runs that are under way.
LOOK_IN_AFTER = timedelta(minutes=2)
LOOK_IN_FOR = timedelta(hours=12)
# A re-run keeps its run's old place in the listing, so a sweep reads all that can still be re-run.
RERUNS_POSSIBLE_FOR = timedelta(days=30)
SWEEP_EVERY = timedelta(minutes=15)
SWEEP_REST_PER_PAGE = timedelta(minutes=1)


def schedule_polls() -> None:
    now = timezone.now()
    connections = Connection.objects.select_related("repository")
    for connection in connections.filter(next_poll_at__lte=now):
        has_webhooks = connection.webhook_at and now - connection.webhook_at < WEBHOOKS_TRUSTED_FOR
        with transaction.atomic():
            work.put(POLL, connection.repository)
            revise(connection, next_poll_at=now + (POLL_EVERY_WITH_WEBHOOKS if has_webhooks else POLL_EVERY))
    for connection in connections.filter(next_sweep_at__lte=now):
        with transaction.atomic():
            _start_sweep(connection)
            revise(connection, next_sweep_at=now + SWEEP_EVERY)


def _start_sweep(connection: Connection) -> None:
    repository = connection.repository
    items = work.items_of(repository)
    items.parked().filter(error__startswith=OUTAGE).retry()
    work.put(REPOSITORY, repository, priority=Priority.FAILED_JOBS)
    if not items.filter(kind=SWEEP, parked_at=None).exists():
        work.put(SWEEP, repository, payload={"page": 1}, priority=Priority.SUMMARY)
    # Without a webhook, nothing tells us that the App has been installed or removed.
    if (connection.problem or not connection.installation_id) and stored_app():
        installations.changed()


@work.handler
def poll(task: Work) -> None:
    connection, since = task.connection, _watched_since(task)
    pulls.poll(task)
    pages = []
    for number in count(1):
        pages.append(page := listing.runs_page(task, number, connection.runs_etag if number == 1 else ""))
        # After time away, read on until we meet what we know.
        if not page.has_next or not listing.news(task.repository, page.items[-1:], since):
            break
    with transaction.atomic():
        for page in pages:
            listing.queue_live(task.repository, page.items, since)
        revise(connection, runs_etag=pages[0].etag)
    _look_in_on_unfinished(task)
    was_shut_out = connection.problem
    work.note_synced(connection)
    if was_shut_out:
        work.resume(Connection.objects.filter(pk=connection.pk))


@work.handler
def sweep(task: Work) -> None:
    number, now = task.item.payload["page"], timezone.now()
    page = listing.runs_page(task, number)
    listing.identify_workflows(task.repository, page.items)
    listing.queue_live(task.repository, page.items, _watched_since(task))
    if listing.goes_on(page, now - RERUNS_POSSIBLE_FOR):
        task.come_back(task.item.priority, {"page": number + 1})
    else:
        revise(task.connection, next_sweep_at=now + max(SWEEP_EVERY, SWEEP_REST_PER_PAGE * number))


def _watched_since(task: Work) -> datetime:
    """Older runs are a backfill's while it is still listing them, and the bot must not speak of those."""
    is_listing = work.items_of(task.repository).filter(kind=LISTING).exists()
    return task.connection.backfill_started_at if is_listing else task.connection.since


def _look_in_on_unfinished(task: Work) -> None:
    now, repository = timezone.now(), task.repository
    unfinished = Attempt.objects.filter(
        run__repository=repository,
        run__created_at__gte=now - RERUNS_POSSIBLE_FOR,
        is_complete=False,
        started_at__gte=now - LOOK_IN_FOR,
    )
    for key in set(unfinished.values_list("run__key", flat=True)):
        is_queued = inbox.items.filter(kind=RUN, key=work.key(repository, key)).exists()
        if key.isdecimal() and not is_queued:
            listing.put_live(repository, int(key), due_at=now + LOOK_IN_AFTER)
