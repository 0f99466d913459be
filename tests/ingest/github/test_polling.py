import io

import pytest

from github_api import client as api
from history import retention
from history.models import Attempt, Job, OutboxItem, Run
from ingest.files import submit, wait_for
from ingest.github import progress, repositories, schedule
from ingest.inbox import inbox
from ingest.models import InboxItem
from ingest.upload_metadata import UploadMetadata
from tests.builders import KEY_ERROR, junit
from tests.fake_github import bad_gateway, job
from tests.fake_github.fixtures import poll, sync

RED = job("test", {"test_pay": KEY_ERROR})


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 2)


def test_a_poll_brings_what_a_webhook_would(shop):
    sync(shop, "--comment")
    shop.catch_up()
    shop.open_pull(fork="visitor").push(RED)
    poll()
    assert Job.objects.get().reports.count() == 2
    assert OutboxItem.objects.get().kind == "pull"


def test_nothing_is_polled_before_its_time(shop):
    sync(shop)
    schedule.schedule_polls()
    assert not inbox.items.exists()


def test_a_quiet_repository_costs_no_quota(github, shop):
    shop.open_pull().push(RED)
    sync(shop)
    poll()
    remaining = github.remaining
    poll()
    assert [request.status for request in github.requests[-2:]] == [304, 304]
    assert github.remaining == remaining


def test_a_job_that_ends_is_noticed_while_its_run_goes_on(shop):
    run = shop.push(job("test", conclusion=None), job("slow", conclusion=None))
    sync(shop)
    Attempt.objects.update(started_at=Run.objects.get().received_at)
    poll()
    run.finish(RED)
    poll()
    assert (Job.objects.get().is_red, Attempt.objects.get().is_complete) == (True, False)


def test_another_cis_numbered_run_ends_when_github_does_not_know_it(shop):
    origin = UploadMetadata(run="123", pr=5, is_live=True)
    wait_for(submit(sync(shop, "--comment"), origin, [("junit.xml", io.BytesIO(junit({"test_pay": None})))]))
    OutboxItem.objects.all().delete()
    poll()
    assert not Attempt.objects.get().is_complete
    poll()
    assert (Attempt.objects.get().is_complete, OutboxItem.objects.get().kind) == (True, "pull")


def test_a_poll_after_time_away_reads_back_to_what_is_known(github, shop, small_pages):
    for _ in range(4):
        shop.push(job())
    sync(shop)
    for _ in range(5):
        shop.push(job())
    github.requests.clear()
    poll()
    assert (Run.objects.count(), len(github.asked("GET actions/runs"))) == (9, 3)


def test_a_scan_notices_the_rerun_of_an_old_run(github, db, small_pages):
    shop = github.add_repository(days_ago=20)
    old = shop.push(RED)
    shop.catch_up()
    for _ in range(4):
        shop.push(job())
    sync(shop, "--days", "5")
    old.rerun(job("test", {"test_pay": None}))
    poll()
    assert not Run.objects.filter(key=str(old.id)).exists()
    poll(scan=True)
    assert Attempt.objects.filter(run__key=str(old.id)).count() == 2


def test_a_poll_during_a_backfill_does_not_make_old_runs_live(shop):
    shop.open_pull().push(RED)
    repository = repositories.connect("acme/shop")
    type(repository).objects.update(comment_since=repository.added_at)
    poll(scan=True)
    assert (Job.objects.count(), OutboxItem.objects.count()) == (1, 0)


def test_runs_that_retention_has_dropped_do_not_come_back(github, db):
    shop = github.add_repository(days_ago=10)
    shop.push(job())
    sync(shop)
    Run.objects.update(received_at=shop.now)
    retention.prune(days=1)
    poll(scan=True)
    assert not Run.objects.exists()


def test_a_merge_is_noticed(shop):
    pull = shop.open_pull()
    pull.push(job())
    repository = sync(shop)
    pull.merge()
    poll()
    assert repository.pulls.get().merge_sha == pull.merge_sha
    assert repository.commits.filter(sha=pull.merge_sha).exists()


def test_a_repository_that_we_lose_says_so_and_recovers_by_itself(shop):
    repository = sync(shop)
    shop.is_hidden = True
    poll()
    assert "GitHub shows us no acme/shop" in progress.status(repository).problem
    shop.is_hidden = False
    shop.push(RED)
    poll()
    assert (progress.status(repository).problem, Job.objects.count()) == ("", 1)


def test_what_an_outage_parked_is_tried_again(github, shop):
    shop.push(RED)
    github.inject("GET .*/jobs", bad_gateway, times=4)
    repository = repositories.connect("acme/shop")
    while inbox.work_one() and not inbox.items.exclude(error="").exists():
        pass
    assert InboxItem.objects.exclude(error="").update(parked_at=repository.added_at) == 1
    poll(scan=True)
    assert Job.objects.count() == 1
