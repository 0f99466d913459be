"""What an operator finds in the log when GitHub says no."""

import json

import pytest

from flakeboard.logs import FieldsFormatter
from ingest.inbox import inbox
from tests.fake_github import forbidden, job, rate_limit
from tests.fake_github.fixtures import deliver, poll, post, sync
from tests.fake_github.wire import error


@pytest.fixture
def logged(github, shop, caplog):
    """Returns the lines with a message, as they would be written. No record may hold a secret."""
    sync(shop)
    secrets = [github.token, github.webhook_secret, "sig="]

    def lines_with(message):
        for record in caplog.records:
            assert not any(secret in str(vars(record)) for secret in secrets)
        lines = [json.loads(FieldsFormatter().format(record)) for record in caplog.records]
        return [line for line in lines if line["message"] == message]

    return lines_with


def test_a_pause_is_logged_with_its_end(github, logged):
    github.inject("GET actions/runs", rate_limit(60))
    poll()
    [line] = logged("GitHub asked for a pause")
    assert line["until"] == str(inbox.items.get().due_at)


def test_a_spent_rate_limit_is_logged_once(github, shop, logged):
    github.set_quota(10)
    deliver(github, shop.push(*(job(f"test {number}", conclusion="failure") for number in range(10))))
    [line] = logged("This hour's share of GitHub's rate limit is spent")
    assert line["remaining"] == "2"


def test_a_refused_credential_is_logged_once(github, logged):
    github.token = "another"
    poll()
    inbox.items.retry()
    poll()
    [line] = logged("GitHub refuses us a repository")
    assert (line["repository"], "expired or revoked" in line["reason"]) == ("acme/shop", True)


def test_a_missing_permission_is_logged(github, logged):
    github.denied = {"pull_requests: read"}
    poll()
    [line] = logged("A permission on GitHub is missing")
    assert (line["repository"], line["permission"]) == ("acme/shop", "Pull requests: read")


def test_a_refused_webhook_is_logged_with_its_delivery(github, shop, logged):
    post(*github.webhook("workflow_run", shop.push(job())))
    post(*github.webhook("workflow_run", shop.push(job()), secret="wrong", delivery="d-1"))
    [line] = logged("A webhook was refused")
    assert (line["status"], line["event"], line["delivery"]) == ("403", "workflow_run", "d-1")


def test_a_parked_run_is_logged_with_its_id(github, shop, logged):
    github.inject("GET .*/jobs", lambda serve: error(422, "Unprocessable"))
    run = shop.push(job())
    post(*github.webhook("workflow_run", run))
    inbox.work_one()
    [line] = logged("Work was parked")
    assert (line["key"].endswith(f":{run.id}"), "422" in line["error"]) == (True, True)


def test_files_that_we_give_up_are_logged_without_their_address(github, shop, logged):
    github.inject("GET actions/artifacts/.*/zip", forbidden)
    run = shop.push(job("lost", conclusion="failure", log=404), job("test", {"test_pay": None}))
    deliver(github, run)
    [log] = logged("A red job has no log")
    [artifact] = logged("A file couldn't be read")
    assert (log["run"], log["file"], artifact["file"]) == (str(run.id), "lost", "junit-test")
