"""Durable work, shared by the inbox and the outbox.

Every item is handled at least once, and removed only after its handler has returned, so handlers must
be idempotent. A worker holds a short lease and renews it; when it dies, the item falls due again.
Two workers never hold one item, so an item's key also serves as a lock.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from django.db import DatabaseError, IntegrityError, InterfaceError, connection, transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Least
from django.utils import timezone
from django.utils.module_loading import import_string

from analysis.redaction import redact
from history.models import Repository, WorkItem

LEASE = timedelta(seconds=10)
RETRY_SECONDS = (1, 4, 15, 60, 240, 900, 3600)  # after these, an item is parked
QUEUES = {
    "live": Q(priority__lt=WorkItem.Priority.SUMMARY),
    "backfill": Q(priority__gte=WorkItem.Priority.SUMMARY),
}

Item = TypeVar("Item", bound=WorkItem)
logger = logging.getLogger(__name__)


class Postponed(Exception):
    """Raised by a handler whose item is fine but must wait. It costs no attempt."""

    def __init__(self, until: datetime, reason: str = "") -> None:
        super().__init__(reason)
        self.until = until


class Hopeless(Exception):
    """Raised by a handler when only a person can help. The item is parked with this message."""


class Mailbox(Generic[Item]):
    def __init__(self, model: type[Item], handlers: dict[str, str] | None = None) -> None:
        """`handlers` gives the dotted path of a `function(item)` for each kind."""
        self.model, self.handlers = model, handlers or {}
        self._last_served = 0

    @property
    def items(self) -> QuerySet[Item]:
        return self.model._default_manager.all()

    def put(
        self,
        kind: str,
        key: str,
        repository: Repository | None,
        payload: dict[str, Any] | None = None,
        *,
        priority: int = WorkItem.Priority.LIVE,
        due_at: datetime | None = None,
    ) -> None:
        """Add an item, or renew one: it takes the new payload, and the sooner priority and time."""
        payload, due_at = payload or {}, due_at or timezone.now()
        while not self.items.filter(kind=kind, key=key).update(
            payload=payload,
            priority=Least("priority", int(priority)),
            due_at=Least("due_at", due_at),
            puts=F("puts") + 1,
            attempts=0,
            parked_at=None,
        ):
            try:
                with transaction.atomic():
                    self.items.create(
                        kind=kind,
                        key=key,
                        repository=repository,
                        payload=payload,
                        priority=priority,
                        due_at=due_at,
                    )
                return
            except IntegrityError:
                if not self.items.filter(kind=kind, key=key).exists():
                    raise

    def due(self) -> QuerySet[Item]:
        now = timezone.now()
        return self.items.filter(parked_at=None, due_at__lte=now).exclude(leased_until__gt=now)

    def parked(self) -> QuerySet[Item]:
        return self.items.exclude(parked_at=None)

    def retry(self, items: QuerySet[Item]) -> int:
        return items.update(parked_at=None, attempts=0, due_at=timezone.now())

    def workers_wanted(self, queue: Q, most: int) -> int:
        """How many more workers a queue could keep busy, if at most `most` may serve it."""
        due = self.due().filter(queue)[:most].count()
        if not due:
            return 0
        return min(due, most - self.items.filter(queue, leased_until__gt=timezone.now()).count())

    def work_for(self, seconds: float, among: Q) -> None:
        deadline = time.monotonic() + seconds
        while self.work_one(among) and time.monotonic() < deadline:
            pass

    def work_one(self, among: Q | None = None) -> bool:
        """Handle the most urgent item that is due. False if there was none."""
        item = self._claim(among or Q())
        if item is None:
            return False
        held = self.items.filter(pk=item.pk, lease=item.lease)
        try:
            if item.attempts > len(RETRY_SECONDS) + 1:
                raise Hopeless(item.error or "Its worker died each time.")
            handler: Callable[[Item], None] = import_string(self.handlers[item.kind])
            with _renewing(held):
                handler(item)
        except Postponed as wait:
            # If it was put again meanwhile, it is due when that said.
            held.filter(puts=item.puts).update(due_at=wait.until, attempts=item.attempts - 1, error=str(wait))
            held.update(leased_until=None)
        except KeyboardInterrupt:
            held.update(leased_until=None, attempts=item.attempts - 1)
            raise
        except Exception as error:
            _record_failure(held, item, error)
        else:
            if not held.filter(puts=item.puts).delete()[0]:
                held.update(leased_until=None, attempts=0, error="")
        return True

    def _claim(self, among: Q) -> Item | None:
        while item := self._next(among):
            item.lease, item.attempts = secrets.token_hex(16), item.attempts + 1
            unchanged = self.due().filter(pk=item.pk, puts=item.puts, attempts=item.attempts - 1)
            if unchanged.update(
                lease=item.lease, leased_until=timezone.now() + LEASE, attempts=item.attempts
            ):
                self._last_served = item.repository_id or 0
                return item
        return None

    def _next(self, among: Q) -> Item | None:
        """The oldest item of the most urgent priority, with repositories taking turns."""
        waiting = self.due().filter(among).order_by("priority", "repository_id", "id")
        heads = list(waiting[:2])
        first = heads[0] if heads else None
        if first and len(heads) > 1 and first.repository_id and first.repository_id <= self._last_served:
            return waiting.filter(priority=first.priority, repository__gt=self._last_served).first() or first
        return first


def _record_failure(held: QuerySet[Item], item: Item, error: Exception) -> None:
    expected = isinstance(error, Hopeless)
    if not expected:
        logger.warning("Work failed", exc_info=error, extra={"kind": item.kind, "key": item.key})
    if isinstance(error, DatabaseError | InterfaceError):
        connection.close_if_unusable_or_obsolete()
    now = timezone.now()
    message = redact(str(error) if expected else f"{type(error).__name__}: {error}")[:2000]
    unrenewed = held.filter(puts=item.puts)
    if expected or item.attempts > len(RETRY_SECONDS):
        unrenewed.update(parked_at=now)
    else:
        unrenewed.update(due_at=now + timedelta(seconds=RETRY_SECONDS[item.attempts - 1]))
    held.update(leased_until=None, error=message)


@contextmanager
def _renewing(held: QuerySet[Item]) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE.total_seconds() / 4):
            with suppress(DatabaseError, InterfaceError):
                held.exclude(leased_until=None).update(leased_until=timezone.now() + LEASE)
            connection.close()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()
