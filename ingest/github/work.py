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
from github_api.errors import BadCredential, MissingPermission, NotFound, Paused, Refused
from github_api.models import Connection
from history.models import Repository
from history.store.rows import update_changed
from ingest.github.handlers import HANDLERS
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
        except (Refused, NotFound) as error:
            if not _has_lost_access(error, repository):
                raise
            raise _wait_for_access(error, repository) from None

    return handle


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
    update_changed(connection, synced_at=timezone.now(), problem="")


def resume(connections: QuerySet[Connection]) -> None:
    """Clear these connections' problems, and retry at once all their waiting and parked work."""
    for connection in connections.select_related("repository"):
        items_of(connection.repository).retry()
        update_changed(connection, problem="")


def resume_blocked_repositories(**signal_arguments: Any) -> None:
    """Try again every repository that we couldn't read. This runs when a new credential is stored."""
    resume(Connection.objects.exclude(problem=""))
