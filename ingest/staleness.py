"""Decides whether a repository's data is stale: new results may exist that its pages don't show.

The warning on its pages, the list of repositories, the API and `doctor` all ask here. Nothing here calls
GitHub or writes, and many repositories with one credential take as many queries as one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Exists, Min, Q
from django.utils import timezone

from github_api.auth import auth_for
from github_api.budget import required_pause
from github_api.errors import BadCredential, Paused
from github_api.models import Connection, Quota
from history import disk
from history.expressions import Among
from history.models import Repository
from ingest.github import schedule, work
from ingest.github.handlers import HANDLERS as GITHUB_KINDS
from ingest.github.handlers import POLL
from ingest.github.listing import STILL_AWAITED
from ingest.inbox import inbox
from ingest.models import InboxItem
from work_queue.items import WorkItemQuerySet

Priority = InboxItem.Priority

STALE_AFTER = timedelta(minutes=2)  # shorter trouble ends before anyone misses a run
STALLED_AFTER = timedelta(minutes=1)  # workers look for work every few seconds
NOT_POLLED_AFTER = 2 * schedule.POLL_EVERY_WITH_WEBHOOKS

DISK_FULL = "The server's disk is full, so nothing new can be stored."
NO_WORKER = (
    "Work is waiting, and no worker is taking it. "
    "Run `flakeboard serve` without `--no-worker`, or check Celery's worker and beat."
)
NOT_POLLED = "Nothing is asking GitHub for new runs. Run `flakeboard serve`, or check Celery's beat."
KEEPS_FAILING = "Reading new results keeps failing with an error."


@dataclass(frozen=True)
class Staleness:
    cause: str  # a sentence that any reader of the repository may see
    since: datetime | None  # what happened after this may be missing; None if we can't tell
    can_retry: bool = False  # trying again now may help
    lacks_access: bool = False  # another token or App may help
    resumes_at: datetime | None = None  # when reading goes on by itself, if we know


def staleness_of(repository: Repository) -> Staleness | None:
    """Return why the repository's data is stale, or None if it isn't."""
    return staleness_of_all([repository]).get(repository.pk)


def staleness_of_all(repositories: Sequence[Repository]) -> dict[int, Staleness]:
    """Return the staleness of those that are stale, by repository id."""
    if disk.is_full():
        return {repository.pk: Staleness(DISK_FULL, since=None) for repository in repositories}

    is_ours = Among("repository", [repository.pk for repository in repositories])
    connections = list(Connection.objects.filter(is_ours))
    items = inbox.items.filter(is_ours, priority__lte=Priority.SUMMARY)
    # If a repository has several causes, the later one explains the earlier.
    found = _not_polled(connections) | _failing(items) | _stalled(items) | _kept_from_github(connections)
    # The last good poll may be long before the trouble began, as when the server was switched off.
    for connection in connections:
        stale = found.get(connection.repository_id)
        if stale and stale.since and _last_read_at(connection) < stale.since:
            found[connection.repository_id] = replace(stale, since=_last_read_at(connection))
    return found


def stalled(items: WorkItemQuerySet[InboxItem]) -> WorkItemQuerySet[InboxItem]:
    """Return the urgent ones of these items that are overdue, unless some worker is working.

    A backfill's items don't count: they rightly wait for hours, with no worker on them in between.
    """
    is_urgent = Q(priority__lte=Priority.SUMMARY) | ~Q(kind__in=GITHUB_KINDS)
    return items.overdue(by=STALLED_AFTER).filter(is_urgent).exclude(Exists(inbox.items.leased()))


def _stalled(items: WorkItemQuerySet[InboxItem]) -> dict[int, Staleness]:
    found = {}
    for repository_id, due_since in stalled(items).values_list("repository").annotate(Min("due_at")):
        found[repository_id] = Staleness(NO_WORKER, due_since)
    return found


def _not_polled(connections: list[Connection]) -> dict[int, Staleness]:
    found = {}
    for connection in connections:
        if timezone.now() - _last_read_at(connection) > NOT_POLLED_AFTER:
            found[connection.repository_id] = Staleness(NOT_POLLED, _last_read_at(connection))
    return found


def _failing(items: WorkItemQuerySet[InboxItem]) -> dict[int, Staleness]:
    """Find the repositories whose polls, summarising or recent live work keep failing."""
    now = timezone.now()
    # One old run that can't be read is listed on the Status page, but doesn't make all else stale.
    is_awaited = Q(priority=Priority.LIVE, parked_at=None, failing_since__gte=now - STILL_AWAITED)
    failing = items.filter(Q(kind__in=[POLL, "summarise"]) | is_awaited, failing_since__lte=now - STALE_AFTER)
    found = {}
    for item in failing.defer("payload").order_by("-failing_since"):  # so that the oldest has the last word
        assert item.repository_id
        # Other errors may tell of the server, so only the Status page shows them, to those who sign in.
        cause = work.outage_message(item) or KEEPS_FAILING
        found[item.repository_id] = Staleness(f"{cause.rstrip('.')}.", item.failing_since, can_retry=True)
    return found


def _kept_from_github(connections: list[Connection]) -> dict[int, Staleness]:
    """Find the repositories for which we have no credential, no access, or no requests left."""
    obstacles = {}
    for installation_id in {connection.installation_id for connection in connections}:
        obstacles[installation_id] = _obstacle(installation_id)

    found = {}
    for connection in connections:
        obstacle = obstacles[connection.installation_id]
        since = _last_read_at(connection)
        overdue_at = since + schedule.poll_interval(connection) + STALE_AFTER
        # While polls succeed, it is only this process that lacks the token, as in a second terminal.
        if isinstance(obstacle, BadCredential) and timezone.now() > overdue_at:
            found[connection.repository_id] = Staleness(str(obstacle), since, lacks_access=True)
        elif connection.problem:
            found[connection.repository_id] = Staleness(
                connection.problem, since, can_retry=True, lacks_access=True
            )
        elif isinstance(obstacle, Paused) and obstacle.until > overdue_at:
            found[connection.repository_id] = Staleness(str(obstacle), since, resumes_at=obstacle.until)
    return found


def _obstacle(installation_id: int | None) -> BadCredential | Paused | None:
    """Return what would stop a poll with this installation, or with the token, before it is sent."""
    try:
        auth = auth_for(installation_id)
    except BadCredential as error:
        return error
    quota = Quota.objects.filter(key=auth.key).first() or Quota()
    return required_pause(quota, Priority.LIVE)


def _last_read_at(connection: Connection) -> datetime:
    return connection.synced_at or connection.backfill_started_at
