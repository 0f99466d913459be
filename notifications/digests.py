"""Queues each channel's weekly digest when it falls due."""

from datetime import UTC, datetime, time, timedelta

from django.db import transaction
from django.utils import timezone

from notifications.deliveries import queue_delivery, send_now
from notifications.messages import Message
from notifications.models import DIGEST, Channel, NotificationItem
from notifications.queue import notification_queue

SENT_AT = time(7, 0, tzinfo=UTC)  # on Mondays, before most of Europe and the Americas start work


def last_digest_time(now: datetime) -> datetime:
    """Return the last time, up to now, at which digests fell due."""
    monday = now.date() - timedelta(days=now.weekday())
    due_at = datetime.combine(monday, SENT_AT)
    if due_at > now:
        return due_at - timedelta(weeks=1)
    return due_at


def schedule_digests() -> None:
    """A periodic task calls this. After an outage of weeks, a channel gets only the newest digest."""
    due = Channel.objects.filter(last_digest_at__lt=last_digest_time(timezone.now()))
    for channel in due.select_related("repository"):
        with transaction.atomic():
            # The UPDATE finds no row if another worker was quicker.
            if due.filter(pk=channel.pk).update(last_digest_at=timezone.now()) and channel.wants_type(DIGEST):
                notification_queue.put("digest", str(channel.pk), channel.repository)


def send_digest_now(channel: Channel) -> str:
    """Send an extra digest, of the last seven whole days. Returns why that failed, or ""."""
    return send_now(channel, DIGEST, _write_digest(channel))


def digest_item(item: NotificationItem) -> None:
    channel = Channel.objects.filter(pk=int(item.key)).select_related("repository").first()
    if channel is None:
        return
    week = f"week:{channel.last_digest_at:%G-%V}"
    if not channel.deliveries.filter(cause=week).exists():  # it does if a worker died just after this
        queue_delivery(channel, DIGEST, _write_digest(channel), cause=week)


def _write_digest(channel: Channel) -> Message:
    from notifications.digest_messages import write_digest  # it needs pandas, which is slow to load

    return write_digest(channel)
