"""Notifications have a queue and workers of their own, so a slow receiver never delays a comment."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from history.models import NewsItem, Repository
from notifications.models import NotificationItem, UnannouncedNews
from work_queue.queue import Queue

GATHER_FOR = timedelta(seconds=2)  # so that jobs which end together share one message

# Each kind of item, and the function that handles it. The kinds are stored, so they can't be renamed.
notification_queue = Queue(
    NotificationItem,
    {
        "announce": "notifications.announcing.announce_item",
        "deliver": "notifications.deliveries.deliver_item",
        "digest": "notifications.digests.digest_item",
    },
)


def queue_announcement(repository: Repository, items: list[NewsItem], **_: Any) -> None:
    """The receiver of `verdicts.signals.news_recorded`. It runs in the transaction that records the news."""
    if not repository.channels.exists():
        return
    UnannouncedNews.objects.bulk_create([UnannouncedNews(item=item) for item in items], batch_size=100)
    notification_queue.put("announce", str(repository.pk), repository, due_at=timezone.now() + GATHER_FOR)
