"""Schedules summarising. It goes through the inbox, whose one item a repository keeps two from racing."""

import time
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from history.models import PendingUpdate, Repository
from ingest.inbox import inbox
from ingest.models import InboxItem
from ingest.upgrades import take_regrouping_turn
from verdicts.summarising import summarise
from work_queue.queue import Postponed

# While more keeps coming in, rest this many times as long as summarising took.
REST_FACTOR = 4
PARKED_FOR = timedelta(hours=1)  # all the pages wait for it, so it is never given up for good


def schedule_summaries() -> None:
    is_stale = Exists(PendingUpdate.objects.filter(repository=OuterRef("pk")))
    items = inbox.items.filter(repository=OuterRef("pk"), kind="summarise")
    is_scheduled = Exists(items.exclude(parked_at__lt=timezone.now() - PARKED_FOR))
    for repository in Repository.objects.filter(is_stale, ~is_scheduled):
        _schedule(repository)


def summarise_item(item: InboxItem) -> None:
    assert item.repository
    started = time.monotonic()
    try:
        summarise(item.repository)
    finally:
        if not inbox.is_still_ours(item):
            # We stalled past our lease, and may have written over a successor's newer results.
            item.repository.pending_updates.create(is_everything=True)
    if item.repository.pending_updates.exists():
        raise Postponed(timezone.now() + timedelta(seconds=REST_FACTOR * (time.monotonic() - started)))


def summarise_now(repository: Repository) -> None:
    """Returns once all that is stored now has been summarised, by us or by a worker."""
    take_regrouping_turn(repository)
    newest = repository.pending_updates.order_by("-pk").values_list("pk", flat=True).first() or 0
    ours = Q(kind="summarise", repository=repository)
    _schedule(repository)
    stored_by_now = repository.pending_updates.filter(pk__lte=newest)
    inbox.work_until(lambda: not stored_by_now.exists(), ours)
    inbox.work_one(ours)


def _schedule(repository: Repository) -> None:
    inbox.put("summarise", str(repository.pk), repository, priority=InboxItem.Priority.SUMMARY)
