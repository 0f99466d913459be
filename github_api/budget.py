"""Shares one credential's rate limit among workers, and among kinds of work."""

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

WINDOW = timedelta(hours=1)
RESERVE = 0.2  # no reading touches it: the credential may have other users
# Kept back for more urgent work when the window opens, and released evenly as it runs out.
HEADROOM = {
    Priority.LIVE: 0.0,
    Priority.SUMMARY: 0.2,
    Priority.FAILED_JOBS: 0.2,
    Priority.TRACKED_JOBS: 0.3,
    Priority.SPARE: 0.4,
}
SHORTEST_WAIT = timedelta(minutes=5)  # for headroom; then there is enough to be worth waking for
FIRST_PAUSE = timedelta(minutes=1)  # when GitHub names none; it doubles
WRITE_GAP = timedelta(seconds=1)
FRESH_SECONDS = 0.1  # for so long we may miss another worker's pause


class Budget:
    def __init__(self, key: str) -> None:
        self.key = key
        self._row = Quota.objects.filter(key=key)
        self._last: Quota | None = None
        self._read_at = 0.0

    def read(self) -> Quota:
        self._read_at = time.monotonic()
        try:
            self._last = self._row.get()
        except Quota.DoesNotExist:
            self._last = Quota.objects.get_or_create(key=self.key)[0]
        return self._last

    def check(self, priority: int | None) -> None:
        """Raises `Paused` unless a request may go now. Without a priority, it may use the reserve."""
        is_fresh = time.monotonic() - self._read_at < FRESH_SECONDS
        if pause := _pause(self._last if self._last and is_fresh else self.read(), priority):
            raise pause

    def allows(self, priority: int) -> bool:
        """As of the last request."""
        return _pause(self._last or self.read(), priority) is None

    def note(self, headers: Mapping[str, str]) -> None:
        """Learn what is left from a reply."""
        limit, remaining, reset = (
            _number(headers, f"x-ratelimit-{it}") for it in ("limit", "remaining", "reset")
        )
        if self._last and limit and remaining is not None and reset:
            told = {"limit": limit, "remaining": remaining, "resets_at": datetime.fromtimestamp(reset, UTC)}
            self._row.update(**told)
            self._last.__dict__.update(told)

    def pause(self, headers: Mapping[str, str]) -> Paused:
        """GitHub has rate-limited us: stop every worker for as long as it asks."""
        quota, now = self.read(), timezone.now()
        is_repeat = quota.paused_until and now - quota.paused_until < FIRST_PAUSE * 5
        strikes = min(quota.strikes + 1, 6) if is_repeat else 0
        if (seconds := _number(headers, "retry-after")) is not None:
            until = now + timedelta(seconds=max(seconds, 1))
        elif _number(headers, "x-ratelimit-remaining") == 0 and quota.resets_at and quota.resets_at > now:
            until = quota.resets_at
        else:
            until = now + FIRST_PAUSE * 2**strikes
        sooner = Q(paused_until=None) | Q(paused_until__lt=until)
        self._row.filter(sooner).update(paused_until=until, strikes=strikes)
        self._last = None
        return Paused(until, "GitHub has asked for a pause.")

    def wait_to_write(self) -> None:
        """GitHub asks for a second between writes."""
        self.read()
        with transaction.atomic():
            now = timezone.now()
            turn = max(self._row.select_for_update().get().next_write_at or now, now)
            self._row.update(next_write_at=turn + WRITE_GAP)
        time.sleep((turn - now).total_seconds())


def _pause(quota: Quota, priority: int | None) -> Paused | None:
    now = timezone.now()
    if quota.paused_until and quota.paused_until > now:
        return Paused(quota.paused_until, "GitHub has asked for a pause.")
    if not quota.limit or quota.remaining is None or not quota.resets_at or quota.resets_at <= now:
        return None
    spare = quota.remaining - (0 if priority is None else RESERVE * quota.limit)
    headroom = HEADROOM[Priority(priority or 0)] * quota.limit
    if spare < 1:
        return Paused(quota.resets_at, "This hour's share of GitHub's rate limit is spent.")
    if spare < headroom * min((quota.resets_at - now) / WINDOW, 1):
        released_at = max(quota.resets_at - WINDOW * (spare / headroom), now) + SHORTEST_WAIT
        return Paused(min(released_at, quota.resets_at), "GitHub's rate limit is kept for more urgent work.")
    return None


def _number(headers: Mapping[str, str], name: str) -> int | None:
    value = headers.get(name, "")
    return int(value) if value.isdecimal() else None
