"""Selecting the items of a queue by their state, and changing it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self, TypeVar

from django.db.models import Count, F, Min, Q, QuerySet
from django.utils import timezone

from work_queue.models import WorkItem
from work_queue.wakeups import wake_workers

Item = TypeVar("Item", bound=WorkItem)


@dataclass(frozen=True)
class Backlog:
    waiting: int
    parked: int
    retrying: int  # those of the waiting items that failed when they were last handled
    due_since: datetime | None  # of the item that has been due the longest


class WorkItemQuerySet(QuerySet[Item]):
    """Other packages choose items by kind, key, repository or priority, and leave their state to these."""

    def waiting(self) -> Self:
        """Items that will still be handled, now or later. This includes those that a worker holds."""
        return self.filter(parked_at=None)

    def parked(self) -> Self:
        """Items that we gave up on. They wait for a person."""
        return self.exclude(parked_at=None)

    def exclude_waiting(self, *kinds: str) -> Self:
        """Leave out the items of these kinds, unless they are parked."""
        return self.exclude(kind__in=kinds, parked_at=None)

    def waiting_or_parked_since(self, since: datetime) -> Self:
        """Items that will still be handled, and those that we gave up on no earlier than this."""
        return self.exclude(parked_at__lt=since)

    def leased_since(self, since: datetime) -> Self:
        """Items that a worker holds, or whose lease ran out after this time."""
        return self.filter(leased_until__gt=since)

    def overdue(self, by: timedelta) -> Self:
        """Items that a worker could have taken for longer than this."""
        return self.due().filter(due_at__lt=timezone.now() - by)

    def leased(self) -> Self:
        """Items that a worker holds."""
        return self.filter(leased_until__gt=timezone.now())

    def due(self) -> Self:
        """Items that a worker may take now."""
        now = timezone.now()
        return self.waiting().filter(due_at__lte=now).exclude(leased_until__gt=now)

    def failed(self) -> Self:
        """Items whose handler has raised an error, and has not succeeded since."""
        return self.filter(attempts__gt=0).exclude(error="")

    def failing(self) -> Self:
        """Items that are parked, or whose last handling raised an error. Retrying doesn't change this."""
        return self.exclude(failing_since=None, parked_at=None)

    def failed_with(self, error_class: type[Exception]) -> Self:
        """Items whose last error was of this class, which must not be a `PermanentError`."""
        return self.filter(error__startswith=f"{error_class.__name__}: ")

    def still_trying(self, most_attempts: int) -> Self:
        """Waiting items that have had fewer attempts than this, or that a worker is handling."""
        return self.waiting().filter(Q(attempts__lt=most_attempts) | Q(leased_until__gt=timezone.now()))

    def next_due_at(self) -> datetime | None:
        """When the first of the waiting items falls due, or fell due. None if none is waiting."""
        first: datetime | None = self.waiting().aggregate(first=Min("due_at"))["first"]
        return first

    def retry(self) -> int:
        """Make these items due at once, with a fresh set of attempts. Returns how many there are."""
        retried = self.update(parked_at=None, attempts=0, due_at=timezone.now())
        if retried:
            wake_workers()
        return retried

    def retry_once(self) -> None:
        """Give the items that are waiting for a retry an extra attempt, at once."""
        now = timezone.now()
        if self.waiting().failed().filter(due_at__gt=now).update(due_at=now, attempts=F("attempts") - 1):
            wake_workers()

    def stop_waiting(self) -> None:
        """Make the waiting items due at once. Unlike `retry`, this leaves parked items and attempts alone."""
        now = timezone.now()
        if self.waiting().filter(due_at__gt=now).update(due_at=now):
            wake_workers()

    def postpone(self, until: datetime) -> None:
        """Let none of these items fall due before that time."""
        self.waiting().filter(due_at__lt=until).update(due_at=until)

    def backlog(self) -> Backlog:
        """Count the waiting and the parked items, and find how long work has been due."""
        is_waiting = Q(parked_at=None)
        is_due = is_waiting & Q(due_at__lte=timezone.now())
        totals = self.aggregate(
            waiting=Count("pk", filter=is_waiting),
            parked=Count("pk", filter=~is_waiting),
            retrying=Count("failing_since", filter=is_waiting),
            due_since=Min("due_at", filter=is_due),
        )
        return Backlog(**totals)
