from datetime import timedelta

import pytest
from django.utils import timezone

from notifications import channels
from notifications.models import NotificationItem
from notifications.queue import notification_queue
from tests.builders import History
from tests.notifications.receivers import http_receiver


@pytest.fixture
def receiver():
    with http_receiver() as server:
        yield server


@pytest.fixture
def history(db):
    """Its results are live, and it has room for 120 runs before now."""
    history = History(days_ago=0.9)
    history.is_live = True
    history.repository.codeowners = "tests/ @acme/payments"
    history.repository.save()
    return history


@pytest.fixture
def webhook(history, receiver):
    return channels.save_channel(history.repository, f"{receiver.url}/hook/s3cr3t-path")


@pytest.fixture
def work():
    """Handle the queue's items once each, as if their time had come."""

    def work():
        NotificationItem.objects.update(due_at=timezone.now() - timedelta(seconds=1))
        while notification_queue.work_one():
            pass

    return work


@pytest.fixture
def news(history, webhook, receiver, work):
    """Summarise, and return the payloads that the webhook got since the last call."""

    def news():
        history.summarise()
        work()
        assert not NotificationItem.objects.values_list("error")
        payloads = [request.json for request in receiver.requests]
        receiver.requests.clear()
        for payload in payloads:
            print(payload["data"]["title"], payload["data"]["text"], sep="\n", end="\n\n")
        return payloads

    return news
