"""Real processes are killed, cut off and told everything twice, and end where a clean run does."""

import random
from contextlib import closing, suppress

import psycopg
import pytest
import requests

from tests.builders import KEY_ERROR, TIMEOUT
from tests.fake_github import FakeGitHub, bad_gateway, job, lost_reply, rate_limit, time_out
from tests.instances import kill

PASSING = {"test_pay": None, "test_cart": None}
FLAKED = PASSING | {"test_pay": TIMEOUT}
WORKER = ("celery", "-A", "flakeboard", "worker", "--concurrency", "2")


@pytest.fixture
def github():
    with closing(FakeGitHub()) as fake:
        yield fake


def connect(instance, github):
    instance.environment |= {
        "GITHUB_API_URL": github.url,
        "GITHUB_TOKEN": github.token,
        "GITHUB_WEBHOOK_SECRET": github.webhook_secret,
    }


def busy_day(shop):
    """Flakes on main, then a pull request with one of them and a bug of its own."""
    for number in range(9):
        run = shop.push(
            job("linux", FLAKED if number % 3 == 1 else PASSING), job("windows", PASSING, report=False)
        )
        if number % 3 == 1:
            run.rerun(job("linux", PASSING))
    pull = shop.open_pull(fork="visitor")
    pull.push(job("linux", FLAKED), job("windows", PASSING | {"test_cart": KEY_ERROR}, report=False))
    return pull


def deliver(instance, body, headers):
    with suppress(requests.RequestException):
        return instance.http.post(f"{instance.url}/webhooks/github", body, headers=headers, timeout=20).ok
    return False


def results(instance, shop):
    tests = (instance.api("acme/shop/tests") or {"items": []})["items"]
    found = sorted((test["name"], test["state"], test["runs"], test["flakes"]) for test in tests)
    for run in shop.runs:
        for attempt in run.attempts:
            answer = instance.api(f"acme/shop/runs/{run.id}/attempts/{attempt.number}")
            found.append(
                answer and [(f["job"], f["test"], f["verdict"], f["reason"]) for f in answer["failures"]]
            )
    return found


@pytest.mark.services
def test_counts_verdicts_and_the_one_comment_survive_every_disaster(production, instance, github, broker):
    dice, shop = random.Random(1), github.add_repository("acme/shop", days_ago=1)
    shop.push(job("linux", PASSING), job("windows", PASSING, report=False))
    connect(production, github)
    production.run("sync", "acme/shop", "--comment")
    pull = busy_day(shop)

    connect(instance, github)
    instance.run("sync", "acme/shop")
    instance.serve("--no-worker")
    clean = results(instance, shop)
    instance.stop()
    assert [verdict for _, _, verdict, _ in clean[-1]] == ["new", "known_flake"]

    web, workers = production.serve("--no-worker"), [production.start(*WORKER) for _ in range(2)]
    production.start("celery", "-A", "flakeboard", "beat")
    github.inject("GET actions/runs/.*/jobs", bad_gateway, times=2)
    github.inject("GET actions/jobs/.*/logs", rate_limit(seconds=1))
    github.inject("STORAGE", time_out)
    github.inject("POST issues/.*/comments", lost_reply)

    def kill_a_worker():
        kill(workers.pop(0))
        workers.append(production.start(*WORKER))

    def kill_the_web_server():
        kill(web)
        production.start("flakeboard", "serve", "--no-worker", "--port", production.port)

    def restart_redis():
        broker.stop()
        broker.start()

    def drop_connections():
        with psycopg.connect(production.environment["DATABASE_URL"], autocommit=True) as database:
            database.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )

    disasters = [kill_a_worker, kill_a_worker, kill_the_web_server, restart_redis, broker.client.flushall]
    disasters += [drop_connections] * 2
    dice.shuffle(disasters)
    deliveries = [github.webhook("workflow_run", run) for run in shop.runs[1:]] * 2
    dice.shuffle(deliveries)
    delivered = set()
    for body, headers in deliveries:
        asked = len(github.requests)
        production.wait_until(lambda sent=(body, headers): deliver(production, *sent))
        if disasters and body not in delivered:
            # Strike while a worker is in the middle of the new run.
            production.wait_until(lambda asked=asked: len(github.requests) > asked, 90)
            disasters.pop()()
        delivered.add(body)

    production.wait_until(lambda: results(production, shop) == clean, 120)
    production.wait_until(
        lambda: any("1 new failure, 1 known flake" in each["body"] for each in pull.comments), 90
    )
    production.wait_until(
        lambda: 'flakeboard_queue_depth{queue="outbox"} 0' in production.get("/metrics").text, 90
    )
    assert len(pull.comments) == 1


def test_a_delivery_that_was_answered_survives_a_power_cut_of_the_one_process(instance, github):
    shop = github.add_repository("acme/shop", days_ago=1)
    shop.push(job("linux", PASSING))
    connect(instance, github)
    instance.run("sync", "acme/shop", "--comment")
    pull = shop.open_pull()
    run = pull.push(job("linux", PASSING | {"test_cart": KEY_ERROR}))

    server = instance.serve("--no-worker")
    assert deliver(instance, *github.webhook("workflow_run", run))
    kill(server)
    instance.serve()
    instance.wait_until(lambda: pull.comments)
    assert ["1 new failure" in each["body"] for each in pull.comments] == [True]


def test_a_server_with_no_token_leaves_a_sync_its_work(instance, github):
    shop = github.add_repository("acme/shop")
    busy_day(shop)
    instance.environment["GITHUB_API_URL"] = github.url
    instance.serve()
    github.inject("GET actions/runs/.*/jobs", rate_limit(seconds=3))  # long enough for its worker to start
    assert "read 10 runs" in instance.run("sync", "acme/shop", GITHUB_TOKEN=github.token).stdout
