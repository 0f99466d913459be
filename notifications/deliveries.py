"""Sends each delivery at least once, and keeps the log of how that went.

A worker that dies just after sending sends again. The delivery's id stays the same, so a webhook's
receiver can tell.
"""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from analysis.redaction import redact
from analysis.wording import one_line
from github_api import vault
from github_api.errors import BadCredential
from history import links
from notifications.errors import ChannelError, DeliveryError
from notifications.messages import Line, Message, Tone
from notifications.models import TEST_MESSAGE, Channel, Delivery, NotificationItem
from notifications.queue import notification_queue
from notifications.services import webhook
from work_queue.queue import is_last_attempt

KEPT_FOR = timedelta(days=30)


@transaction.atomic
def queue_delivery(channel: Channel, event_type: str, message: Message, **about: Any) -> None:
    """`about` are the fields of `Delivery` that say what it is about."""
    delivery = channel.deliveries.create(event_type=event_type, message=message.as_json(), **about)
    _put_in_queue(delivery)


@transaction.atomic
def send_again(delivery: Delivery) -> None:
    """Give the delivery a fresh set of attempts, with the id that it has."""
    _update(delivery, status=Delivery.Status.WAITING)
    _put_in_queue(delivery)


def _put_in_queue(delivery: Delivery) -> None:
    notification_queue.put("deliver", str(delivery.pk), delivery.channel.repository)


def deliver_item(item: NotificationItem) -> None:
    """Attempt a delivery. If that fails, the queue tries again later."""
    waiting = Delivery.objects.filter(pk=int(item.key), status=Delivery.Status.WAITING)
    delivery = waiting.select_related("channel").first()
    if delivery is None:
        return  # it has been sent, or its channel has been removed
    is_last = is_last_attempt(item)
    error = _attempt(delivery, is_last)
    if error and not is_last:
        raise DeliveryError(error)


def send_now(channel: Channel, event_type: str, message: Message) -> str:
    """Make one attempt, for someone who waits to hear how it went. Returns why it failed, or ""."""
    delivery = channel.deliveries.create(
        event_type=event_type, message=message.as_json(), status=Delivery.Status.FAILED
    )
    return _attempt(delivery, is_last=True)


def send_test(channel: Channel) -> str:
    """Returns why the test failed, or ""."""
    repository = channel.repository
    url = links.to_repository(repository)
    lines = [
        Line("This channel works. Nothing has happened to any test."),
        Line(f"It gets: {channel.filters_in_words}."),
        Line("", url, "Open the dashboard"),
    ]
    data = {"repository": repository.full_name, "url": url}
    message = Message(f"{repository.full_name}: a test message from Flakeboard", Tone.INFO, lines, data)
    return send_now(channel, TEST_MESSAGE, message)


def prune() -> None:
    Delivery.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()


def _attempt(delivery: Delivery, is_last: bool) -> str:
    """Send it, and log the attempt. Returns why it failed, or ""."""
    try:
        _send(delivery)
    except (DeliveryError, ChannelError) as failure:
        error = one_line(redact(str(failure)))
        status = Delivery.Status.FAILED if is_last else Delivery.Status.WAITING
    else:
        error = ""
        status = Delivery.Status.SENT
    _update(delivery, status=status, error=error, attempts=F("attempts") + 1)
    return error


def _send(delivery: Delivery) -> None:
    channel = delivery.channel
    address = _unseal(channel.sealed_address)
    if channel.service == Channel.Service.WEBHOOK:
        webhook.post(address, _unseal(channel.sealed_secret), delivery)
        return
    from notifications.services import through_apprise  # slow to load, and most workers never need it

    through_apprise.send(address, delivery)


def _unseal(sealed: str) -> str:
    try:
        return vault.unseal(sealed)
    except BadCredential:
        raise DeliveryError(
            "The address was encrypted with another key. Restore FLAKEBOARD_SECRET_KEY, or add it again."
        ) from None


def _update(delivery: Delivery, **fields: Any) -> None:
    """Unlike `save`, this doesn't mind if the channel has been removed meanwhile."""
    Delivery.objects.filter(pk=delivery.pk).update(**fields)
