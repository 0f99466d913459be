"""Decides how recent news must be, and records each item once."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Min
from django.utils import timezone

from history.models import NewsItem, Repository
from verdicts.signals import news_recorded

OLDEST_NEWS = timedelta(days=1)  # live results can be late too, as after an outage


def live_since(repository: Repository) -> float | None:
    """Return when the oldest live attempt that is still to be summarised began, or None if there is none.

    Only what happened from then on is news. So a backfill, an import, an upgrade or a regroup makes none,
    even if it is summarised together with live results. Call this after loading what you judge: results
    that arrived meanwhile may be part of it.
    """
    oldest = repository.pending_updates.filter(is_live=True).aggregate(since=Min("since"))["since"]
    if oldest is None:
        return None
    return float(max(oldest, timezone.now() - OLDEST_NEWS).timestamp())


@transaction.atomic(savepoint=False)
def record_news(repository: Repository, items: list[NewsItem]) -> None:
    """Store the items that aren't stored yet. Call it in the transaction that makes the changes."""
    new_items = []
    for item in items:
        fields = {"test_id": item.test_id, "failure_id": item.failure_id, "details": item.details}
        stored, is_new = repository.news.get_or_create(kind=item.kind, key=item.key, defaults=fields)
        if is_new:
            new_items.append(stored)
    if new_items:
        news_recorded.send(sender=None, repository=repository, items=new_items)
