"""What all handlers of a connected repository's inbox items share."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import wraps
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from github_api.client import Client
from github_api.connections import client_for
from github_api.errors import BadCredential, MissingPermission, NotFound, Paused, Refused, Unavailable
from github_api.models import Connection
from history.models import Repository
from history.outbox import outbox
from history.store.rows import update_changed
from ingest.github.handlers import HANDLERS, POLL
from ingest.inbox import inbox
from ingest.models import InboxItem
from work_queue.items import WorkItemQuerySet
from work_queue.queue import Postponed

Priority = InboxItem.Priority

NO_ACCESS_WAIT = timedelta(minutes=10)  # between tries at a repository that we couldn't read

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """An inbox item that is being handled, with what its handler needs. It is not a Celery task."""

    item: InboxItem
    repository: Repository
    connection: Connection
    client: Client

    def continue_later(self, priority: int, payload: dict[str, Any], at: datetime | None = None) -> None:
        """Store what is left to do and raise `Postponed`, so that the item keeps its place in the queue.

        If the item was put again meanwhile, this just returns: the item will run once more anyway.
        """
        if inbox.save_progress(self.item, payload, priority):
            raise Postponed(at or timezone.now())


def handler(function: Callable[[Task], None]) -> Callable[[InboxItem], None]:
    """Make a queue handler of a function that takes a `Task`.

    If it meets a rate limit or has lost access, the repository's other items are postponed with it.
    If it gets through after an outage, they are retried at once.
    """

    @wraps(function)
    def handle(item: InboxItem) -> None:
        repository = item.repository
        assert repository
        try:
            # Less urgent work must leave more of GitHub's rate limit unused. We check that before the item
            # starts. Its requests then count as live work, so that it isn't stopped halfway.
            client = client_for(repository, Priority.LIVE)
            if client.connection:
                client.budget.check(item.priority)
                function(Task(item, repository, client.connection, client))
        except Paused as pause:
            items_of(repository).filter(priority__gte=item.priority).postpone(pause.until)
            raise
        except Postponed:
            _resume_after_outage(item, repository)
            raise
        except (Refused, NotFound) as error:
            if not _has_lost_access(error, repository):
                raise
            raise _wait_for_access(error, repository) from None
        _resume_after_outage(item, repository)

    return handle


def outage_message(item: InboxItem) -> str:
    """Return what GitHub did if the item last failed because it was unavailable, and otherwise ""."""
    prefix = f"{Unavailable.__name__}: "
    if not item.error.startswith(prefix):
        return ""
    return item.error.removeprefix(prefix)


def _resume_after_outage(item: InboxItem, repository: Repository) -> None:
    """The item got through. If GitHub was unavailable to it last time, retry all that failed likewise."""
    if outage_message(item):
        items_of(repository).exclude(pk=item.pk).failed_with(Unavailable).retry()
        outbox.items.filter(repository=repository).failed_with(Unavailable).retry()


def _has_lost_access(error: Exception, repository: Repository) -> bool:
    # Handlers catch the permissions that they can do without, so one that is missing here is vital.
    return isinstance(error, BadCredential | MissingPermission) or not is_visible(repository)


def _wait_for_access(error: Exception, repository: Repository) -> Postponed:
    """Record why the repository can't be read, and postpone its work. Returns the exception to raise."""
    problem = str(error)
    if isinstance(error, NotFound):
        problem = not_visible_message(repository.full_name)
    until = timezone.now() + NO_ACCESS_WAIT
    connection = Connection.objects.filter(repository=repository)
    if not connection.filter(problem=problem).exists():  # once, and not at every retry
        fields = {"repository": repository.full_name, "reason": problem}
        logger.warning("GitHub refuses us a repository", extra=fields)
    connection.update(problem=problem, next_poll_at=until)
    items_of(repository).postpone(until)
    return Postponed(until, problem)


def is_visible(repository: Repository) -> bool:
    """True if we can still read the repository. A 404 may mean that one thing is gone, or that all is."""
    try:
        client_for(repository).get("")
    except (Refused, NotFound):
        return False
    return True


def not_visible_message(full_name: str) -> str:
    return f"GitHub shows us no {full_name}: check the name, and that the token or App may read it."


def put(kind: str, repository: Repository, name: object = "", payload: Any = None, **options: Any) -> None:
    """Queue work for a repository. `name`, such as a run's id, tells its items of one kind apart."""
    inbox.put(kind, item_key(repository, name), repository, payload, **options)


def is_queued(kind: str, repository: Repository, name: object) -> bool:
    return inbox.items.filter(kind=kind, key=item_key(repository, name)).exists()


def item_key(repository: Repository, name: object) -> str:
    return f"{repository.pk}:{name}"[:250]


def items_of(repository: Repository) -> WorkItemQuerySet[InboxItem]:
    return inbox.items.filter(repository=repository, kind__in=HANDLERS)


def record_synced(connection: Connection) -> None:
    """Record that we have listed the repository's runs, which shows that any problem is over."""
    update_changed(connection, synced_at=timezone.now())
    if connection.problem:
        resume(Connection.objects.filter(pk=connection.pk))


def poll_now(repository: Repository) -> None:
    """Queue a poll. If it gets through, all the work that was waiting for GitHub goes on."""
    if Connection.objects.filter(repository=repository).exists():
        put(POLL, repository)


def resume(connections: QuerySet[Connection]) -> None:
    """Clear these connections' problems, and retry at once all their waiting and parked work."""
    for connection in connections.select_related("repository"):
        items_of(connection.repository).retry()
        if connection.problem:
            # The bot's work was parked if it met the same problem.
            outbox.items.filter(repository=connection.repository, error=connection.problem).retry()
            update_changed(connection, problem="", next_poll_at=timezone.now())  # polls were put off too


def try_new_credential(**signal_arguments: Any) -> None:
    """Stop waiting for what the last credential lacked: access, or requests.

    This runs when one is stored, and when a worker starts, since its GITHUB_TOKEN may be new.
    """
    for connection in Connection.objects.select_related("repository"):
        if connection.problem:
            poll_now(connection.repository)
        else:
            items_of(connection.repository).stop_waiting()
