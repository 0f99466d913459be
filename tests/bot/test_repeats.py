from uuid import uuid4

import pytest
from django.test import Client

from history import retention
from history.models import RepeatReport
from ingest import tokens
from tests.bot.helpers import announce, as_read, real_job, work_outbox
from tests.builders import KEY_ERROR, TIMEOUT, snapshot

FIX = "f" * 40
API = "/api/v1/repos/acme/shop"


def reporter(repository):
    client = Client(headers={"Authorization": f"Bearer {tokens.create(repository)}"})
    test = repository.tests.get(title="test_pay")

    def report(query="", **fields):
        body = {"id": str(uuid4()), "test_id": test.pk, "commit": FIX, "place": "laptop"} | fields
        return client.post(f"{API}/repeats{query}", body, "application/json")

    return report


@pytest.fixture
def report(history):
    history.summarise()
    return reporter(history.repository)


def on_commit(response):
    [item] = response.json()["items"]
    return item


def test_reports_add_up_once_each_and_change_no_rate_or_verdict(history, report, client, settings):
    before = snapshot(history.repository)
    first = str(uuid4())
    assert not on_commit(report(id=first, passed=100))["shows_fix"]
    assert on_commit(report(id=first, passed=100))["passed"] == 100
    assert report(id=first, passed=100, commit="e" * 40).status_code == 409
    assert on_commit(report(passed=50, command="pytest <b> --password=hunter2hunter2"))["shows_fix"]

    settings.PUBLIC = True
    page = client.get(f"/r/acme/shop/tests/{history.test().pk}").text
    assert "150 of 150 passed on this commit; at its old rate that would happen by luck under 1%" in page
    assert "pytest &lt;b&gt;" in page
    assert "hunter2" not in page

    report(passed=9, failed=1)
    assert on_commit(report(passed=500))["sentence"] == "1 of 660 failed on this commit."
    assert on_commit(client.get(f"{API}/tests/{history.test().pk}/repeats"))["failed"] == 1
    history.summarise()
    assert snapshot(history.repository) == before
    RepeatReport.objects.filter(passed=500).update(received_at=history.now)
    retention.prune(days=10)
    assert RepeatReport.objects.count() == 3
    retention.delete_repository(history.repository)
    assert not RepeatReport.objects.exists()


def test_passes_show_no_fix_on_a_commit_where_ci_saw_the_flake(history, report):
    assert "has failed on it in CI" in on_commit(report(passed=500, commit=history.tip))["sentence"]


def test_the_flake_must_have_shown_in_the_same_kind_of_place(report):
    report(passed=40, failed=10, flakes=9, commit="a" * 40, place="ci")
    report(failed=50, commit="b" * 40)
    assert "may never show" in on_commit(report(passed=150))["caveat"]
    assert "in 9 of 50" in on_commit(report(passed=150, commit="c" * 40, place="ci"))["caveat"]


def test_a_bad_report_or_a_readers_is_not_stored(history, report, client, settings):
    for fields in (
        {"not_run": 5},
        {"passed": -1},
        {"passed": 1, "flakes": 1},
        {"passed": 1, "commit": "fff"},
    ):
        assert report(**fields).status_code == 400
    assert report(passed=1, test_id=10**30).status_code == 404
    assert report("?dry_run=true", passed=1).status_code == 200
    settings.PUBLIC = True
    body = {"id": str(uuid4()), "test_id": history.test().pk, "commit": FIX, "place": "ci", "passed": 9}
    assert client.post(f"{API}/repeats", body, "application/json").status_code == 401
    assert not RepeatReport.objects.exists()


def test_a_failure_is_compared_with_the_flakes_of_its_own_test(history, client, settings):
    settings.PUBLIC = True
    history.pull(1, {"test_pay": KEY_ERROR})
    pay = history.test().identity._asdict()
    cart = history.test("test_cart").identity._asdict()
    other_caller = f"shop/refunds.py:7: in refund\n    wait()\n{TIMEOUT}"
    other_error = "shop/tax.py:3: in tax\n    1 / n\nE   ZeroDivisionError: division by zero"
    sent = [
        (pay, TIMEOUT),
        (pay, other_caller),
        (pay, KEY_ERROR),
        (pay, other_error),
        (cart, TIMEOUT),
        (None, ""),
    ]
    body = {"failures": [{"test": test, "text": text} for test, text in sent]}
    assert client.post(f"{API}/repeats/lookup", body, "application/json").json() == {
        "in_ci": ["same", "alike", "not_a_flake", "other", "unknown", "generic"],
        "flakes": 1,
        "runs": 5,
    }


def test_a_green_pull_request_gets_a_comment_until_its_next_push(github, shop, repository):
    pull = shop.open_pull()
    announce(github, pull.push(real_job()))
    assert not pull.comments
    reporter(repository)(passed=150, commit=pull.sha)
    assert work_outbox() == []
    assert "test_pay: 150 of 150 passed on this commit; at its old rate" in as_read(pull.comments[0]["body"])
    run = pull.push(real_job())
    announce(github, pull, "pull_request", "synchronize")
    announce(github, run)
    assert "150" not in as_read(pull.comments[0]["body"]).replace(pull.sha[:7], "")
