"""Adding work wakes the workers. None of these tests runs beat."""

from contextlib import suppress
from queue import Empty

import pytest
from kombu import Connection

from flakeboard.celery import REDIS_OPTIONS
from tests.builders import TIMEOUT, junit

WORKER = ("celery", "-A", "flakeboard", "worker", "--concurrency", "1")


def upload(instance, token, run):
    instance.http.post(
        f"{instance.url}/api/v1/repos/acme/shop/uploads?run={run}",
        junit({"test_pay": TIMEOUT}),
        headers={"Authorization": f"Bearer {token}"},
        timeout=30,
    ).raise_for_status()


def wait_for_summarised_runs(instance, number):
    instance.wait_until(
        lambda: [test["runs"] for test in instance.api("acme/shop/tests")["items"]] == [number]
    )


@pytest.mark.services
def test_uploads_are_read_and_summarised_without_beat_even_if_redis_was_down(production, broker):
    token = production.run("token", "acme/shop").stdout.strip()
    production.serve("--no-worker")
    broker.stop()
    upload(production, token, "while-redis-is-down")
    assert "Couldn't wake the workers" in production.log.read_text()

    broker.start()
    production.start(*WORKER)
    wait_for_summarised_runs(production, 1)

    upload(production, token, "while-the-worker-is-idle")
    wait_for_summarised_runs(production, 2)


@pytest.mark.services
def test_a_worker_that_holds_a_message_can_let_go_of_a_dead_redis(broker, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # kombu saves what it couldn't hand back
    connection = Connection(broker.url, transport_options=REDIS_OPTIONS)
    tasks = connection.SimpleQueue("tasks", channel=connection.default_channel)
    tasks.put("a delayed message")
    tasks.get(timeout=5)
    # As in a worker, two channels are waiting for Redis when it dies.
    with suppress(Empty):
        connection.SimpleQueue("control", channel=connection.channel()).get(timeout=0.1)
    broker.stop()

    # What Celery does before it reconnects. An error here ends the worker.
    connection.collect()
    connection.close()
    assert not connection.connected
