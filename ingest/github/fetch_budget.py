"""Limits what one handling of a run's inbox item downloads, and remembers what it left for later."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.utils import timezone

from github_api.errors import Unavailable
from ingest.github.work import Priority, Task

BACKFILL_SECONDS = 5  # then a run that is being backfilled lets other work go first
MOST_ERRORS = 3  # one bad file mustn't hold up the others, but GitHub may be down
SHORTEST_RECHECK = timedelta(seconds=1)


class FetchBudget:
    def __init__(self, task: Task) -> None:
        self.deferred_priorities: set[int] = set()  # of the downloads that had to wait
        self.recheck_at: datetime | None = None
        self.errors: list[Unavailable] = []
        self._item_priority = task.item.priority
        self._rate_limit = task.client.budget
        self._deadline = time.monotonic() + BACKFILL_SECONDS
        self._has_downloaded = False

    def allows(self, priority: int) -> bool:
        """True if a download of this priority may happen now."""
        if self._item_priority == Priority.LIVE:
            return priority == Priority.FAILED_JOBS or self._rate_limit.allows(priority)
        if priority > self._item_priority:
            return False
        if not self._has_downloaded:
            return True  # so that every handling makes some progress
        return time.monotonic() < self._deadline and self._rate_limit.allows(self._item_priority)

    def defer(self, priority: int) -> None:
        """Record that a download of this priority is left for a later handling."""
        self.deferred_priorities.add(max(priority, self._item_priority))

    def recheck_later(self, expected_since: datetime) -> None:
        """Ask to be run again, for something that GitHub is late with. The waits grow."""
        now = timezone.now()
        at = now + max((now - expected_since) / 2, SHORTEST_RECHECK)
        if self.recheck_at is None or at < self.recheck_at:
            self.recheck_at = at

    @contextmanager
    def downloading(self) -> Iterator[None]:
        """Wrap one download. If GitHub is unavailable, the error is kept in `errors` and we go on."""
        try:
            yield
            self._has_downloaded = True
        except Unavailable as error:
            self.errors.append(error)
            if len(self.errors) >= MOST_ERRORS:
                raise
