import hashlib
import hmac
from datetime import timedelta

import pytest

from history.models import Attempt, Failure, Job, OutboxItem, PendingUpdate, Report, Repository
from ingest.github import jobs, progress, webhook
from ingest.inbox import inbox
from tests.builders import KEY_ERROR
from tests.fake_github import job, shapes
from tests.fake_github.fixtures import deliver, install_app, post, sync, work
from tests.fake_github.wire import Reply

GREEN = {"test_pay": None}
RED = {"test_pay": KEY_ERROR}


@pytest.fixture
def repository(shop):
    repository = sync(shop, "--comment")
    Repository.objects.update(rerun_mode=Repository.Mode.ON)
    return repository


def signed(github, body, event="workflow_run"):
    signature = hmac.new(github.webhook_secret.encode(), body, hashlib.sha256).hexdigest()
    headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}"}
    return body, headers | {"Content-Type": "application/json"}


def told():
    kinds = set(OutboxItem.objects.values_list("kind", flat=True))
    OutboxItem.objects.all().delete()
    return kinds


def test_githubs_own_example_of_a_signature_is_accepted(db, settings):
    settings.GITHUB_WEBHOOK_SECRET = "It's a Secret to Everybody"
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    headers = {"Content-Type": "application/json", "X-Hub-Signature-256": signature}
    assert post(b"Hello, World!", headers).status_code == 400
    assert post(b"Hello, World?", headers).status_code == 403


@pytest.mark.parametrize("form", [False, True])
def test_a_delivery_is_stored_at_once_and_read_as_one_item(github, shop, repository, client, form):
    body, headers = github.webhook(
        "workflow_run", shop.open_pull(fork="visitor").push(job("test", RED)), form=form
    )
    github.requests.clear()
    assert client.post("/webhooks/github", body, headers["Content-Type"], headers=headers).status_code == 202
    assert not github.requests
    assert inbox.work_one() and not inbox.items.exists()
    assert Failure.objects.counted().get().job.attempt.run.pull.number == 1
    assert told() == {"pull", "attempt"}
    assert progress.status(repository).webhook_at


@pytest.mark.parametrize("signature", ["", "sha256=00", "sha256=é"])
def test_a_wrong_signature_is_refused(github, shop, repository, signature):
    body, headers = github.webhook("workflow_run", shop.push(job()))
    assert post(body, headers | {"X-Hub-Signature-256": signature}).status_code == 403
    assert not inbox.items.exists()


def test_without_a_secret_it_refuses_and_says_so(github, shop, settings):
    settings.GITHUB_WEBHOOK_SECRET = ""
    answer = post(*github.webhook("ping"))
    assert (answer.status_code, b"set GITHUB_WEBHOOK_SECRET" in answer.content) == (403, True)


@pytest.mark.parametrize(
    "body", [b"", b"{", b"{}", b"payload=[]", b"\xff", b'{"repository": {"id": "1"}}', b'{"a":' * 10**5]
)
def test_a_signed_body_that_is_no_event_is_a_bad_request(github, db, body):
    assert post(*signed(github, body)).status_code == 400


def test_a_body_may_be_as_large_as_githubs_limit_and_no_larger(github, db):
    body = b"{}".ljust(webhook.WEBHOOK_BYTES)
    assert post(*signed(github, body, "ping")).status_code == 200
    assert post(*signed(github, body + b" ", "ping")).status_code == 413


def test_a_repository_that_nobody_added_is_refused(github, shop):
    answer = post(*github.webhook("workflow_run", shop.push(job())))
    assert (answer.status_code, inbox.items.count()) == (404, 0)


def test_a_repository_with_our_app_is_added_by_its_first_run(github, shop):
    install_app(github, shop)
    shop.push(job("test", GREEN))
    deliver(github, shop.push(job("test", RED)))
    assert Repository.objects.get().runs.count() == 2


def test_repeated_and_late_deliveries_change_nothing(github, shop, repository):
    run = shop.open_pull().push(job("test", conclusion=None))
    early = github.webhook("workflow_run", run, "in_progress")
    first = github.webhook("workflow_run", run.finish(job("test", RED)))
    deliver(github, run.rerun(job("test", GREEN)))
    before = [list(model.objects.values()) for model in (Attempt, Job, Report, Failure)]
    for delivery in (first, early, first):
        post(*delivery)
        inbox.work_one()
    assert not PendingUpdate.objects.exists()
    assert [list(model.objects.values()) for model in (Attempt, Job, Report, Failure)] == before


def test_a_jobs_artifact_is_safe_before_a_rerun_deletes_it(github, shop, repository):
    run = shop.open_pull().push(job("b", conclusion=None), job("a", RED))
    deliver(github, run, "workflow_job")
    assert (Attempt.objects.get().is_complete, told()) == (False, {"pull"})
    assert Job.objects.get().reports.count() == 2
    deliver(github, run.finish(job("b", GREEN)).rerun(job("a", GREEN), job("b", GREEN), everything=True))
    assert list(Attempt.objects.values_list("is_complete", flat=True)) == [True, True]
    assert Job.objects.get(name="a", attempt__number=1).reports.count() == 2


def test_a_log_that_is_late_is_waited_for(github, shop, repository):
    shop.catch_up(minutes_ago=4)
    run = shop.open_pull().push(job("test", RED, log=404))
    deliver(github, run)
    assert (Job.objects.values_list("log", "is_red").get(), told()) == ((Job.Log.UNREAD, True), {"pull"})
    run.attempts[0].jobs[0].log = None
    inbox.items.retry()
    work()
    assert (Job.objects.get().log, told()) == (Job.Log.READ, {"pull", "attempt"})


def test_an_attempt_is_incomplete_while_its_jobs_listing_lags(github, shop, repository):
    shop.catch_up(minutes_ago=3)
    run = shop.push(job("test", conclusion=None), outcome="failure")
    deliver(github, run)
    assert not Attempt.objects.get().is_complete
    run.finish(job("test", RED))
    inbox.items.retry()
    work()
    assert Attempt.objects.values_list("is_complete", "is_red").get() == (True, True)


def test_a_run_that_lags_behind_its_last_job_is_looked_at_again(github, shop, repository, monkeypatch):
    monkeypatch.setattr(jobs, "RUN_MAY_LAG", timedelta(hours=1))
    shop.catch_up()
    run = shop.push(job("test", RED))
    github.inject(r"GET actions/runs/\d+", lambda _: Reply(shapes.run(run) | {"status": "in_progress"}))
    deliver(github, run)
    assert not Attempt.objects.get().is_complete
    inbox.items.retry()
    work()
    assert Attempt.objects.get().is_complete


def test_a_run_that_awaits_approval_is_not_complete(github, shop, repository):
    run = shop.open_pull(fork="visitor").push(outcome="action_required")
    deliver(github, run)
    assert not Attempt.objects.get().is_complete
    deliver(github, run.rerun(job("test", GREEN)))
    assert sorted(Attempt.objects.values_list("is_complete", "conclusion")) == [
        (True, "action_required"),
        (True, "success"),
    ]


def test_a_new_head_is_told_to_the_bot(github, shop, repository):
    pull = shop.open_pull()
    deliver(github, pull.push(job("test", RED)))
    told()
    pull.push(job("test", conclusion=None))
    deliver(github, pull, "pull_request", "synchronize")
    assert (repository.pulls.get().head_sha, told()) == (pull.sha, {"pull"})


def test_a_rename_is_followed(github, shop, repository):
    shop.rename("megacorp/store")
    deliver(github, shop, "repository", "transferred")
    assert Repository.objects.get().full_name == "megacorp/store"


def test_a_deleted_run_keeps_its_history(github, shop, repository):
    run = shop.push(job("test", RED))
    deliver(github, run)
    shop.runs.clear()
    deliver(github, run)
    assert (Job.objects.count(), inbox.items.count(), progress.status(repository).problem) == (1, 0, "")
