import io
from datetime import timedelta

from django.utils import timezone

from history import store
from history.backtest import Backtest, backtest
from history.models import AutomationEvent, StoredBacktest
from history.outbox import outbox
from ingest.files import submit, wait_for
from ingest.github.handlers import LISTING
from ingest.inbox import inbox
from ingest.models import Connection, RefusedFile
from ingest.upload_metadata import UploadMetadata
from tests.builders import TIMEOUT, junit

PAGE = "/r/acme/shop/status"
API = "/api/v1/repos/acme/shop/status"


def park(queue, repository, error):
    return queue.items.create(
        kind="k", key=error, repository=repository, error=error, parked_at=timezone.now()
    )


def test_a_file_that_could_not_be_read_is_listed_with_why(history, member_client):
    wait_for(
        submit(
            history.repository, UploadMetadata(), [("<b>.xml", io.BytesIO(junit({"test_pay": None})[:80]))]
        )
    )
    (file,) = member_client.get(API).json()["refused_files"]
    page = member_client.get(PAGE).text
    assert file["name"] == "<b>.xml"
    assert "&lt;b&gt;.xml" in page
    assert "send it again" in page
    assert member_client.post(f"{PAGE}/files/{RefusedFile.objects.get().pk}/retry").status_code == 404


def test_parked_work_is_shown_and_retried_one_by_one_or_all_at_once(history, member_client):
    first = park(inbox, history.repository, "first cause")
    park(inbox, history.repository, "second cause"), park(outbox, history.repository, "third cause")
    elsewhere = park(inbox, store.add_repository("acme/other"), "fourth cause")
    assert member_client.get(PAGE).text.count(" cause</p>") == 3
    member_client.post(f"{PAGE}/retry", {"item": f"inbox:{first.pk}"})
    assert list(inbox.items.due()) == [first]
    member_client.post(f"{PAGE}/retry")
    assert [*inbox.items.parked(), *outbox.items.parked()] == [elsewhere]


def test_work_of_no_repository_is_for_admins(history, member_client, admin_client):
    park(inbox, None, "about acme/secret")
    assert "acme/secret" in admin_client.get(PAGE).text
    assert "acme/secret" not in member_client.get(PAGE).text


def test_anonymous_readers_learn_that_work_failed_but_not_how(history, client, settings):
    settings.PUBLIC = True
    park(inbox, history.repository, "could not reach db.example.com")
    assert "1 item kept failing" in client.get(PAGE).text
    assert "db.example.com" not in client.get(PAGE).text + client.get(API).text


def test_work_that_no_worker_takes_is_noticed(history, member_client):
    inbox.put("files", "1", history.repository, due_at=timezone.now() - timedelta(minutes=5))
    assert "no worker is taking it" in member_client.get(PAGE).text
    inbox.items.update(leased_until=timezone.now() + timedelta(minutes=1))
    assert not member_client.get(API).json()["needs_attention"]


def test_a_long_backfill_is_no_stall(history, member_client):
    long_ago = timezone.now() - timedelta(hours=2)
    inbox.put("github.run", "1", history.repository, priority=inbox.model.Priority.SPARE, due_at=long_ago)
    assert not member_client.get(API).json()["needs_attention"]


def test_the_page_refreshes_itself_only_until_all_is_analysed(history, member_client):
    history.main()
    assert "every 3s" in member_client.get(f"{PAGE}/intake").text
    history.summarise()
    assert "every 3s" not in member_client.get(f"{PAGE}/intake").text


def test_a_missing_permission_is_named(history, member_client, settings):
    settings.GITHUB_TOKEN = "token"
    missing = ["Pull requests: write"]
    Connection.objects.create(
        repository=history.repository, since=timezone.now(), missing_permissions=missing
    )
    assert "Pull requests: write</b>, which is needed for the comment" in member_client.get(PAGE).text
    assert member_client.get(API).json()["github"]["missing_permissions"] == missing


def test_a_dry_run_is_told_from_what_really_happened(history, member_client):
    told = {"repository": history.repository, "run": history.main().run, "attempt_number": 1, "passed": True}
    AutomationEvent.objects.create(kind="rerun", is_dry_run=True, **told)
    AutomationEvent.objects.create(kind="gate", **told)
    page = member_client.get(PAGE).text
    assert ("Would re-run" in page, "Let through" in page, "Re-ran" in page) == (True, True, False)


def test_the_backtest_points_at_an_excuse_that_did_not_hold(history, member_client):
    history.flake(clean=4)
    doubtful = history.pull(7, {"test_pay": TIMEOUT})
    history.rerun(doubtful, {"test_pay": TIMEOUT})
    history.summarise()
    for _ in range(2):
        member_client.post(f"{PAGE}/backtest/start")
    assert "Waiting for a worker" in member_client.get(PAGE).text
    assert not member_client.get(API).json()["is_busy"]

    assert inbox.work_one() and not inbox.work_one()
    card = member_client.get(f"{PAGE}/backtest").text
    assert f"runs/{doubtful.run.key}#attempt-1" in card
    assert "This result was made" in card
    assert "hx-trigger" not in card
    assert Backtest.from_json(StoredBacktest.objects.get().content) == backtest(history.repository)


def test_a_backtest_that_fails_says_why_and_can_be_run_again(history, member_client):
    member_client.post(f"{PAGE}/backtest/start")
    inbox.items.update(error="MemoryError", failing_since=timezone.now(), parked_at=timezone.now())
    assert "MemoryError" in member_client.get(f"{PAGE}/backtest").text
    member_client.post(f"{PAGE}/backtest/start")
    inbox.work_one()
    assert "no verdict to test" in member_client.get(f"{PAGE}/backtest").text


def test_no_runs_are_counted_before_github_has_listed_any(history, member_client, settings):
    settings.GITHUB_TOKEN = "token"
    now = timezone.now()
    Connection.objects.create(repository=history.repository, since=now, backfill_started_at=now)
    inbox.put(LISTING, "1", history.repository, priority=inbox.model.Priority.SPARE)
    page = member_client.get(PAGE).text
    assert "Asking GitHub for its runs" in page and "Read 0 of" not in page
