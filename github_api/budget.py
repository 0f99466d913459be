"""Shares one credential's rate limit among workers, and among kinds of work."""

import logging
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from github_api.errors import Paused
from github_api.models import Quota
from work_queue.models import WorkItem

Priority = WorkItem.Priority

WINDOW = timedelta(hours=1)  # GitHub resets the limit this often
RESERVE = 0.2  # the share of the limit that queued work never uses: the credential may have other users
# The further share that work of each priority leaves for more urgent work. It is this large when the
# window opens, and shrinks evenly to nothing as the window ends.
HEADROOM = {
    Priority.LIVE: 0.0,
    Priority.SUMMARY: 0.2,
    Priority.FAILED_JOBS: 0.2,
    Priority.TRACKED_JOBS: 0.3,
    Priority.SPARE: 0.4,
}
SHORTEST_WAIT = timedelta(minutes=5)  # for headroom to shrink; by then enough is free to be worth waking for
FIRST_PAUSE = timedelta(minutes=1)  # when GitHub names no length; it doubles with each pause in a row
MOST_DOUBLINGS = 6
IN_A_ROW_WITHIN = timedelta(minutes=5)  # of the end of the last pause
WRITE_GAP = timedelta(seconds=1)  # GitHub asks for this between writes
CACHE_SECONDS = 0.1  # for so long we may miss another worker's pause

logger = logging.getLogger(__name__)


class Budget:
    def __init__(self, key: str) -> None:
        self.key = key
        self._stored = Quota.objects.filter(key=key)
        self._cached: Quota | None = None
        self._cached_at = 0.0

    def check(self, priority: int | None) -> None:
        """Raise `Paused` unless a request may go now. A request without a priority may use the reserve."""
        quota = self._cached
        if quota is None or time.monotonic() - self._cached_at >= CACHE_SECONDS:
            quota = self._load()
        pause = required_pause(quota, priority)
        if pause:
            raise pause

    def allows(self, priority: int) -> bool:
        """True if work of this priority may go on, judging by what we knew at the last request."""
        return required_pause(self._cached or self._load(), priority) is None

    def record_limit(self, headers: Mapping[str, str]) -> None:
        """Store what a response's headers say is left of the rate limit."""
        limit = _number(headers, "x-ratelimit-limit")
        remaining = _number(headers, "x-ratelimit-remaining")
        reset = _number(headers, "x-ratelimit-reset")
        if self._cached is None or not limit or remaining is None or not reset:
            return
        resets_at = datetime.fromtimestamp(reset, UTC)
        self._stored.update(limit=limit, remaining=remaining, resets_at=resets_at)
        had_remaining = self._cached.remaining
        if had_remaining is not None and remaining < RESERVE * limit + 1 <= had_remaining:
            fields = {"rate_limit": self.key, "remaining": remaining, "until": resets_at}
            logger.warning("This hour's share of GitHub's rate limit is spent", extra=fields)
        self._cached.limit = limit
        self._cached.remaining = remaining
        self._cached.resets_at = resets_at

    def pause(self, headers: Mapping[str, str]) -> Paused:
        """Stop every worker for as long as a rate-limited response asks. Returns the exception to raise."""
        quota = self._load()
        now = timezone.now()
        strikes = 0
        if quota.paused_until and now - quota.paused_until < IN_A_ROW_WITHIN:
            strikes = min(quota.strikes + 1, MOST_DOUBLINGS)

        retry_after = _number(headers, "retry-after")
        if retry_after is not None:
            until = now + timedelta(seconds=max(retry_after, 1))
        elif _number(headers, "x-ratelimit-remaining") == 0 and quota.resets_at and quota.resets_at > now:
            until = quota.resets_at
        else:
            until = now + FIRST_PAUSE * 2**strikes

        # Never shorten a pause that another worker has stored.
        ends_sooner = Q(paused_until=None) | Q(paused_until__lt=until)
        self._stored.filter(ends_sooner).update(paused_until=until, strikes=strikes)
        self._cached = None
        logger.warning("GitHub asked for a pause", extra={"rate_limit": self.key, "until": until})
        return Paused(until, "GitHub has asked for a pause.")

    def wait_to_write(self) -> None:
        """Book the next free moment for a write, and sleep until it comes."""
        self._load()  # makes sure that the row exists
        with transaction.atomic():
            now = timezone.now()
            quota = self._stored.select_for_update().get()
            write_at = max(quota.next_write_at or now, now)
            self._stored.update(next_write_at=write_at + WRITE_GAP)
        time.sleep((write_at - now).total_seconds())

    def _load(self) -> Quota:
        self._cached_at = time.monotonic()
        self._cached, _ = Quota.objects.get_or_create(key=self.key)
        return self._cached


def required_pause(quota: Quota, priority: int | None) -> Paused | None:
    """Return why and until when a request of this priority must wait, or None if it needn't."""
    now = timezone.now()
    if quota.paused_until and quota.paused_until > now:
        return Paused(quota.paused_until, "GitHub has asked for a pause.")
    if not quota.limit or quota.remaining is None or not quota.resets_at or quota.resets_at <= now:
        return None

    usable: float = quota.remaining
    full_headroom = 0.0
    if priority is not None:
        usable -= RESERVE * quota.limit
        full_headroom = HEADROOM[Priority(priority)] * quota.limit
    if usable < 1:
        return Paused(quota.resets_at, "This hour's share of GitHub's rate limit is spent.")

    share_of_window_left = min((quota.resets_at - now) / WINDOW, 1)
    if usable >= full_headroom * share_of_window_left:
        return None
    # When the headroom will have shrunk to what is usable.
    shrunk_at = quota.resets_at - WINDOW * (usable / full_headroom)
    until = min(max(shrunk_at, now) + SHORTEST_WAIT, quota.resets_at)
    return Paused(until, "GitHub's rate limit is kept for more urgent work.")


def _number(headers: Mapping[str, str], name: str) -> int | None:
    value = headers.get(name, "")
    if not value.isdecimal():
        return None
    return int(value)
