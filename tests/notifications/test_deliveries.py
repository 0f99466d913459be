import io
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone
from standardwebhooks import Webhook

from flakeboard.tasks import _lanes
from history.models import Repository
from history.retention import delete_repository
from notifications import announcing, deliveries
from notifications.models import Channel, Delivery, NotificationItem
from tests.builders import TIMEOUT
from work_queue.queue import RETRY_SECONDS


@pytest.fixture
def flaked(history, webhook):
    history.rerun(history.main({"test_pay": TIMEOUT}))
    history.summarise()


def notify(*arguments):
    output, errors = io.StringIO(), io.StringIO()
    call_command("notify", *arguments, stdout=output, stderr=errors)
    return output.getvalue(), errors.getvalue()


def test_a_refused_delivery_is_retried_with_one_id_and_each_attempt_is_signed(
    flaked, webhook, receiver, work
):
    receiver.statuses += [503, 307]
    errors = []
    for _ in range(4):
        work()
        errors.append(Delivery.objects.get().error)
    assert ["503" in errors[0], "no redirect" in errors[1], errors[2]] == [True, True, ""]

    assert [request.path for request in receiver.requests] == ["/hook/s3cr3t-path"] * 3
    assert len({(request.headers["webhook-id"], request.body) for request in receiver.requests}) == 1
    for request in receiver.requests:
        assert Webhook(webhook.secret).verify(request.body, request.headers)["type"] == "test.flaky"


def test_a_delivery_that_keeps_failing_is_given_up_and_can_be_sent_again(flaked, receiver, work):
    attempts = len(RETRY_SECONDS) + 1
    receiver.statuses += [500] * attempts
    for _ in range(attempts + 1):
        work()
    delivery = Delivery.objects.get()
    assert (delivery.status, delivery.attempts, NotificationItem.objects.count()) == ("failed", attempts, 0)

    deliveries.send_again(delivery)
    work()
    assert Delivery.objects.get().status == "sent"
    assert {request.headers["webhook-id"] for request in receiver.requests} == {delivery.public_id}


@pytest.mark.parametrize(
    ("module", "step", "requests"), [(announcing, "queue_delivery", 1), (deliveries, "_update", 2)]
)
def test_a_crash_loses_nothing_and_makes_no_second_id(
    flaked, receiver, work, monkeypatch, module, step, requests
):
    real_step = getattr(module, step)

    def crash(*arguments, **fields):
        if fields.get("status") != "waiting":
            raise KeyboardInterrupt
        real_step(*arguments, **fields)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, step, crash)
        work()
    work()
    ids = [request.headers["webhook-id"] for request in receiver.requests]
    assert ids == [Delivery.objects.get().public_id] * requests


def test_notifications_never_take_a_worker_that_a_comment_needs(db):
    lanes = _lanes()
    assert lanes["notifications"].celery_queue not in (
        lanes["live"].celery_queue,
        lanes["outbox"].celery_queue,
    )


def test_neither_the_database_nor_the_log_has_the_address(flaked, webhook, receiver, work, caplog):
    receiver.shutdown()
    receiver.server_close()
    work()
    assert Delivery.objects.get().error == "Couldn't reach the receiver."
    stored = [list(model.objects.values()) for model in (Channel, Delivery, NotificationItem)]
    for secret in ("s3cr3t-path", webhook.secret):
        assert secret not in str(stored) + caplog.text


def test_a_changed_secret_key_is_named(webhook, settings):
    settings.SECRET_KEY = "another"
    assert "FLAKEBOARD_SECRET_KEY" in deliveries.send_test(webhook.channel)


def test_old_deliveries_are_pruned_and_all_goes_with_the_repository(flaked, history, webhook, work):
    deliveries.send_test(webhook.channel)
    Delivery.objects.update(created_at=timezone.now() - timedelta(days=31))
    deliveries.send_test(webhook.channel)
    deliveries.prune()
    assert Delivery.objects.count() == 1
    delete_repository(history.repository)
    assert [model.objects.count() for model in (Channel, Delivery, NotificationItem)] == [0, 0, 0]


def test_the_command_adds_lists_tests_and_removes_a_channel(db, receiver):
    secret, _ = notify("acme/shop", receiver.url)
    again, said = notify(
        "acme/shop", receiver.url, "--event", "test.flaky", "--owner", "@ada", "--label", "Ops"
    )
    assert (again, "no test belongs to @ada" in said) == ("", True)
    pk = str(Channel.objects.get().pk)
    assert notify("acme/shop")[0] == f"{pk}  Ops (Webhook): “A test became flaky”, for @ada\n"

    notify("acme/shop", "--test", pk)
    [request] = receiver.requests
    assert Webhook(secret.strip()).verify(request.body, request.headers)["type"] == "channel.test"
    receiver.statuses.append(404)
    with pytest.raises(CommandError, match="answered 404"):
        notify("acme/shop", "--digest", pk)
    assert [line.split()[2] for line in notify("acme/shop", "--log", pk)[0].splitlines()] == [
        "failed",
        "sent",
    ]

    notify("acme/shop", "--remove", pk)
    with pytest.raises(CommandError, match="has no channel"):
        notify("acme/shop", "--test", pk)


@pytest.mark.parametrize("arguments", [["ftp://127.0.0.1/"], ["http://127.0.0.1/", "--owner", "payments"]])
def test_a_mistake_in_the_command_adds_nothing(db, arguments):
    with pytest.raises(CommandError):
        notify("acme/shop", *arguments)
    assert not Repository.objects.exists()
