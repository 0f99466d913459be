"""What every handler of a connected repository's inbox items shares."""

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
from history.store.rows import revise
from ingest.github.handlers import HANDLERS
from ingest.inbox import inbox
from ingest.models import InboxItem
from work_queue.items import WorkItemQuerySet
from work_queue.queue import Postponed

Priority = InboxItem.Priority

LOCKED_OUT_WAIT = timedelta(minutes=10)


@dataclass(frozen=True)
class Work:
    item: InboxItem
    repository: Repository
    connection: Connection
    client: Client

    def come_back(self, priority: int, payload: dict[str, Any], at: datetime | None = None) -> None:
        """Leave the rest for later, keeping the item's place. If it was put again, it is due anyway."""
        if inbox.save_progress(self.item, payload, priority):
            raise Postponed(at or timezone.now())


def handler(function: Callable[[Work], None]) -> Callable[[InboxItem], None]:
    """When one item meets a pause or a locked door, all that would meet it too wait with it."""

    @wraps(function)
    def handle(item: InboxItem) -> None:
        assert item.repository
        waiting = items_of(item.repository)
        try:
            # A backfill's share is checked as an item starts; one that has begun may go on to the reserve.
            client = client_for(item.repository, Priority.LIVE)
            if client.connection:
                client.budget.check(item.priority)
                function(Work(item, item.repository, client.connection, client))
        except Paused as pause:
            waiting.filter(priority__gte=item.priority).postpone(pause.until)
            raise
        except (Refused, NotFound) as error:
            if not _shuts_us_out(error, item.repository):
                raise
            until = timezone.now() + LOCKED_OUT_WAIT
            problem = hidden(item.repository.full_name) if isinstance(error, NotFound) else str(error)
            Connection.objects.filter(repository=item.repository).update(problem=problem, next_poll_at=until)
            waiting.postpone(until)
            raise Postponed(until, problem) from None

    return handle


def _shuts_us_out(error: Exception, repository: Repository) -> bool:
    """Handlers deal with what they can do without, so a missing permission here is a vital one."""
    return isinstance(error, BadCredential | MissingPermission) or not is_visible(repository)


def is_visible(repository: Repository) -> bool:
    """GitHub answers 404 alike for a thing that is gone, and for all of a repository that we have lost."""
    try:
        client_for(repository).get("")
    except (Refused, NotFound):
        return False
    return True


def hidden(full_name: str) -> str:
    return f"GitHub shows us no {full_name}: check the name, and that the token or App may read it."


def put(kind: str, repository: Repository, name: object = "", payload: Any = None, **options: Any) -> None:
    inbox.put(kind, key(repository, name), repository, payload, **options)


def key(repository: Repository, name: object) -> str:
    return f"{repository.pk}:{name}"[:250]


def items_of(repository: Repository) -> WorkItemQuerySet[InboxItem]:
    return inbox.items.filter(repository=repository, kind__in=HANDLERS)


def note_synced(connection: Connection) -> None:
    revise(connection, synced_at=timezone.now(), problem="")


def resume(connections: QuerySet[Connection]) -> None:
    """Something has been put right, so try again at once whatever waits or was given up."""
    for connection in connections.select_related("repository"):
        items_of(connection.repository).retry()
        revise(connection, problem="")


def resume_blocked_repositories(**signal_arguments: Any) -> None:
    """Try again every repository that we couldn't read. This runs when a new credential is stored."""
    resume(Connection.objects.exclude(problem=""))


def moment(stamp: str | None) -> datetime | None:
    return datetime.fromisoformat(stamp) if stamp else None


def text(value: str | None, most: int = 300) -> str:
    """GitHub's text as a database can hold it."""
    return (value or "")[:most].replace("\0", "").encode(errors="replace").decode()
