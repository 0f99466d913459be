"""Runs a repository's backtest in a worker, since it reads every failure, and stores the result."""

from django.utils import timezone

from history.backtest import backtest
from history.models import Repository, StoredBacktest
from ingest.inbox import inbox
from ingest.models import InboxItem

KIND = "backtest"


def schedule_backtest(repository: Repository) -> None:
    """Queue a backtest, unless one is under way already."""
    item = queued_backtest(repository)
    if item is None or item.failing_since:
        inbox.put(KIND, str(repository.pk), repository, priority=InboxItem.Priority.SUMMARY)


def queued_backtest(repository: Repository) -> InboxItem | None:
    """Return the item of a backtest that is waiting, running or failing."""
    return inbox.items.filter(kind=KIND, key=str(repository.pk)).first()


def backtest_item(item: InboxItem) -> None:
    assert item.repository
    made_at = timezone.now()
    content = backtest(item.repository).as_json()
    StoredBacktest.objects.update_or_create(
        repository=item.repository, defaults={"made_at": made_at, "content": content}
    )
