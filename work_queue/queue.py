"""A queue of work in the database, used for the inbox, the outbox and notifications.

Every item is handled at least once, and removed only after its handler has returned, so handlers must
be idempotent. A worker holds a short lease and renews it; when it dies, the item falls due again.
Two workers never hold one item, so an item's key also serves as a lock.
"""

import logging
import secrets
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, Generic

from django.db import DatabaseError, IntegrityError, InterfaceError, connection, transaction
from django.db.models import F, Model, Q
from django.db.models.functions import Least
from django.utils import timezone
from django.utils.module_loading import import_string

from analysis.redaction import redact
from work_queue.items import Item, WorkItemQuerySet
from work_queue.models import WorkItem
from work_queue.wakeups import wake_workers

LEASE = timedelta(seconds=10)
RETRY_SECONDS = (1, 4, 15, 60, 240, 900, 3600)  # after these, an item is parked
LONGEST_ERROR = 2000
# Each lane has workers of its own, so that a backfill never delays a comment.
LANES = {
    "live": Q(priority__lt=WorkItem.Priority.SUMMARY),
    "backfill": Q(priority__gte=WorkItem.Priority.SUMMARY),
}
# Someone who waits for an item sits through this many retries. The waits between later ones are too long.
RETRIES_TO_WAIT_FOR = 2
WAIT_STEP_SECONDS = 0.05

logger = logging.getLogger(__name__)


class Postponed(Exception):
    """Raised by a handler whose item is fine but must wait. It costs no attempt."""

    def __init__(self, until: datetime, reason: str = "") -> None:
        super().__init__(reason)
        self.until = until


class PermanentError(Exception):
    """Raised by a handler when only a person can help. The item is parked with this message."""


class Queue(Generic[Item]):
    def __init__(self, model: type[Item], handlers: dict[str, str] | None = None) -> None:
        """`handlers` gives the dotted path of a `function(item)` for each kind."""
        self.model = model
        self.handlers = handlers or {}
        self._last_repository_id = 0

    @property
    def items(self) -> WorkItemQuerySet[Item]:
        return WorkItemQuerySet(self.model)

    # Putting work in.

    def add(self, kind: str, repository: Model, *, priority: int) -> Item:
        """Add a one-off item, such as an upload. Set its payload in the same transaction."""
        item = self.items.create(kind=kind, key=uuid.uuid4().hex, repository=repository, priority=priority)
        wake_workers()
        return item

    def put(
        self,
        kind: str,
        key: str,
        repository: Model | None,
        payload: dict[str, Any] | None = None,
        *,
        priority: int = WorkItem.Priority.LIVE,
        due_at: datetime | None = None,
        keep_payload: bool = False,
    ) -> None:
        """Add an item, or renew the one with this kind and key so that it runs once more.

        A renewed item takes the sooner priority and time, and the new payload unless `keep_payload` is set.
        """
        payload = payload or {}
        due_at = due_at or timezone.now()
        renewal: dict[str, Any] = {
            "priority": Least("priority", int(priority)),
            "due_at": Least("due_at", due_at),
            "version": F("version") + 1,
            "attempts": 0,
            "parked_at": None,
        }
        if not keep_payload:
            renewal["payload"] = payload

        existing = self.items.filter(kind=kind, key=key)
        while not existing.update(**renewal):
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
                break
            except IntegrityError:
                # Someone else may have added it since our UPDATE. If so, we go round and renew theirs.
                if not existing.exists():
                    raise
        wake_workers(due_at)

    # For handlers.

    def set_payload(self, item: Item, payload: dict[str, Any]) -> bool:
        """Store an item's payload. Returns False if the item has been removed."""
        item.payload = payload
        return bool(self.items.filter(pk=item.pk).update(payload=payload))

    def save_progress(self, item: Item, payload: dict[str, Any], priority: int) -> bool:
        """Store what is left to do. Returns False, storing nothing, if the item was put again meanwhile."""
        unchanged = self.items.filter(pk=item.pk, version=item.version)
        return bool(unchanged.update(payload=payload, priority=priority))

    def is_still_ours(self, item: Item) -> bool:
        """False if we stalled past the lease, and another worker has taken the item."""
        return self.items.filter(pk=item.pk, lease=item.lease).exists()

    # Working. `among` narrows the items to work on, for example to one lane.

    def workers_wanted(self, among: Q, most: int) -> int:
        """How many more workers these items could keep busy, if at most `most` may serve them."""
        items = self.items.filter(among)
        due = items.due()[:most].count()
        if not due:
            return 0
        return min(due, most - items.leased().count())

    def work_for(self, seconds: float, among: Q) -> None:
        """Handle items until none is due or the time is up."""
        deadline = time.monotonic() + seconds
        while self.work_one(among):
            if time.monotonic() >= deadline:
                break

    def work_until(self, is_done: Callable[[], bool], among: Q) -> None:
        """Handle items in this process, or wait while a worker does, until `is_done()` is true.

        Raises PermanentError if an item is parked or keeps failing.
        """
        is_given_up = Q(parked_at__isnull=False) | Q(attempts__gt=RETRIES_TO_WAIT_FOR)
        while True:
            has_worked = self.work_one(among)
            if is_done():
                return
            failed = self.items.filter(among, is_given_up).failed().first()
            if failed:
                raise PermanentError(failed.error)
            if not has_worked:
                time.sleep(WAIT_STEP_SECONDS)

    def work_one(self, among: Q | None = None) -> bool:
        """Handle the most urgent item that is due. Returns False if there was none."""
        item = self._claim(among or Q())
        if item is None:
            return False
        held = self.items.filter(pk=item.pk, lease=item.lease)
        # An item that is put again while we work on it must run once more, when that `put` said.
        not_put_again = held.filter(version=item.version)
        try:
            # An error in the last attempt parks the item, so it gets further only if its worker died.
            most_attempts = len(RETRY_SECONDS) + 1
            if item.attempts > most_attempts:
                raise PermanentError(item.error or "Its worker died each time.")
            handler: Callable[[Item], None] = import_string(self.handlers[item.kind])
            with _renewing_lease(held):
                handler(item)
        except Postponed as postponed:
            not_put_again.update(due_at=postponed.until, attempts=item.attempts - 1, error=str(postponed))
            held.update(leased_until=None, failing_since=None)
            wake_workers(postponed.until)
        except KeyboardInterrupt:
            held.update(leased_until=None, attempts=item.attempts - 1)
            raise
        except Exception as error:
            _record_failure(held, item, error)
        else:
            deleted, _ = not_put_again.delete()
            if not deleted:
                held.update(leased_until=None, attempts=0, error="", failing_since=None)
        return True

    def _claim(self, among: Q) -> Item | None:
        """Take the lease on the next item. If another worker is quicker, try the one after it."""
        while True:
            item = self._next_item(among)
            if item is None:
                return None
            unclaimed = self.items.due().filter(pk=item.pk, version=item.version, attempts=item.attempts)
            item.lease = secrets.token_hex(16)
            item.attempts += 1
            if unclaimed.update(
                lease=item.lease, leased_until=timezone.now() + LEASE, attempts=item.attempts
            ):
                self._last_repository_id = item.repository_id or 0
                return item

    def _next_item(self, among: Q) -> Item | None:
        """The oldest item of the most urgent priority, with repositories taking turns."""
        due = self.items.due().filter(among).order_by("priority", "repository_id", "id")
        first_two = list(due[:2])
        if not first_two:
            return None
        first = first_two[0]
        if len(first_two) == 1 or not first.repository_id:
            return first
        # Repositories take turns in order of id. After the last one, the first has its turn again.
        if first.repository_id > self._last_repository_id:
            return first
        next_in_turn = due.filter(priority=first.priority, repository__gt=self._last_repository_id).first()
        return next_in_turn or first


def is_last_attempt(item: WorkItem) -> bool:
    """True if the item will be parked, should its handler fail now."""
    return item.attempts > len(RETRY_SECONDS)


def _record_failure(held: WorkItemQuerySet[Item], item: Item, error: Exception) -> None:
    """Give up the lease, and either schedule another attempt or park the item."""
    is_permanent = isinstance(error, PermanentError)
    if is_permanent:
        message = str(error)
    else:
        message = f"{type(error).__name__}: {error}"
        logger.warning("Work failed", exc_info=error, extra={"kind": item.kind, "key": item.key})
    message = redact(message)[:LONGEST_ERROR]
    if isinstance(error, DatabaseError | InterfaceError):
        connection.close_if_unusable_or_obsolete()

    not_put_again = held.filter(version=item.version)
    failing_since = item.failing_since or timezone.now()
    if is_permanent or is_last_attempt(item):
        not_put_again.update(parked_at=timezone.now())
        held.update(leased_until=None, error=message, failing_since=failing_since)
        logger.warning("Work was parked", extra={"kind": item.kind, "key": item.key, "error": message})
        return
    retry_at = timezone.now() + timedelta(seconds=RETRY_SECONDS[item.attempts - 1])
    not_put_again.update(due_at=retry_at)
    held.update(leased_until=None, error=message, failing_since=failing_since)
    wake_workers(retry_at)


@contextmanager
def _renewing_lease(held: WorkItemQuerySet[Item]) -> Iterator[None]:
    """Keep an item's lease alive from a second thread while the block runs."""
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
