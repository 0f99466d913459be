"""Adding work wakes the workers. None of these tests runs beat."""

import pytest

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
