"""Schedules summarising: bringing a repository's verdicts and rollups up to date with what is stored.

The inbox holds at most one such item for a repository, so two workers never summarise it at once.
"""

import time
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from history.models import PendingUpdate, Repository
from ingest.hints import schedule_hints
from ingest.inbox import inbox
from ingest.models import InboxItem
from ingest.upgrades import take_regrouping_turn
from verdicts.summarising import summarise
from work_queue.queue import Postponed

# While more keeps coming in, rest this many times as long as summarising took.
REST_FACTOR = 4
PARKED_FOR = timedelta(hours=1)  # then it is tried again, because every page depends on summarising


def schedule_summaries() -> None:
    """Queue summarising for each repository that has pending updates and isn't queued already."""
    has_updates = Exists(PendingUpdate.objects.filter(repository=OuterRef("pk")))
    items = inbox.items.filter(repository=OuterRef("pk"), kind="summarise")
    is_scheduled = Exists(items.waiting_or_parked_since(timezone.now() - PARKED_FOR))
    for repository in Repository.objects.filter(has_updates, ~is_scheduled):
        _schedule(repository)


def summarise_item(item: InboxItem) -> None:
    """Summarise the item's repository. If more updates came in meanwhile, run again after a rest."""
    assert item.repository
    started = time.monotonic()
    try:
        summarise(item.repository)
    finally:
        if not inbox.is_still_ours(item):
            # Our lease ran out and another worker took over. We may have overwritten its newer results.
            item.repository.pending_updates.create(is_everything=True)
    if item.repository.pending_updates.exists():
        seconds_taken = time.monotonic() - started
        raise Postponed(timezone.now() + timedelta(seconds=REST_FACTOR * seconds_taken))
    # A command leaves no work behind, as there may be no worker to do it.
    if not item.payload.get("is_for_command"):
        schedule_hints(item.repository)


def summarise_now(repository: Repository) -> None:
    """Return once everything stored so far has been summarised, by this process or by a worker."""
    take_regrouping_turn(repository)
    newest_id = repository.pending_updates.order_by("-pk").values_list("pk", flat=True).first() or 0
    this_summary = Q(kind="summarise", repository=repository)
    _schedule(repository, is_for_command=True)
    updates_so_far = repository.pending_updates.filter(pk__lte=newest_id)
    inbox.work_until(lambda: not updates_so_far.exists(), this_summary)
    inbox.work_one(this_summary)


def _schedule(repository: Repository, is_for_command: bool = False) -> None:
    payload = {"is_for_command": is_for_command}
    inbox.put("summarise", str(repository.pk), repository, payload, priority=InboxItem.Priority.SUMMARY)
