"""Schedules summarising. It goes through the inbox, whose one item a repository keeps two from racing."""

import time
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from history.mailbox import Postponed
from history.models import Repository, StaleMark
from history.summarising import summarise
from ingest.inbox import inbox
from ingest.models import InboxItem

# While more keeps coming in, rest this many times as long as summarising took.
REST_FACTOR = 4
PARKED_FOR = timedelta(hours=1)  # all the pages wait for it, so it is never given up for good


def schedule_summaries() -> None:
    is_stale = Exists(StaleMark.objects.filter(repository=OuterRef("pk")))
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
        if not inbox.items.filter(pk=item.pk, lease=item.lease).exists():
            # We stalled past our lease, and may have written over a successor's newer results.
            item.repository.stale_marks.create(is_everything=True)
    if item.repository.stale_marks.exists():
        raise Postponed(timezone.now() + timedelta(seconds=REST_FACTOR * (time.monotonic() - started)))


def summarise_now(repository: Repository) -> None:
    """Returns once all that is stored now has been summarised, by us or by a worker."""
    newest = repository.stale_marks.order_by("-pk").values_list("pk", flat=True).first() or 0
    ours = Q(kind="summarise", repository=repository)
    _schedule(repository)
    while repository.stale_marks.filter(pk__lte=newest).exists():
        if failed := inbox.items.filter(ours, attempts__gt=2).exclude(error="").first():
            raise RuntimeError(f"Summarising {repository.full_name} failed: {failed.error}")
        if not inbox.work_one(ours):
            time.sleep(0.1)
    inbox.work_one(ours)


def _schedule(repository: Repository) -> None:
    inbox.put("summarise", str(repository.pk), repository, priority=InboxItem.Priority.SUMMARY)
