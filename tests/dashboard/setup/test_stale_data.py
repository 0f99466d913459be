"""When new results can't come in, every place says so, and reading resumes as soon as it can."""

from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db.models import F
from django.utils import timezone

from flakeboard import tasks
from github_api import credentials
from history import disk
from history.models import Job
from history.outbox import outbox
from ingest.github import repositories, schedule
from ingest.inbox import inbox
from ingest.models import Connection, Quota
from tests.builders import KEY_ERROR
from tests.dashboard.pages.every_page import paths
from tests.dashboard.pages.reading import SHOP, Page
from tests.fake_github import bad_gateway, job
from tests.fake_github.fixtures import post, sync

API = "/api/v1/repos/acme/shop/status"
WARNING = "New results may be missing"
BAD_GATEWAY = "GitHub answered 502: Server Error."


@pytest.fixture
def shop(github, db):
    return github.add_repository("acme/shop")


def red_job():
    return job("test", {"test_pay": KEY_ERROR}, report=False)


def work():
    while inbox.work_one():
        pass


def pass_minutes(minutes):
    """Move all that is stored into the past, a minute at a time, with the scheduler and a worker running."""
    minute = timedelta(minutes=1)
    for _ in range(minutes):
        inbox.items.update(due_at=F("due_at") - minute, failing_since=F("failing_since") - minute)
        Connection.objects.update(synced_at=F("synced_at") - minute, next_poll_at=F("next_poll_at") - minute)
        schedule.schedule_polls()
        work()


def test_an_outage_is_named_everywhere_until_retry_gets_through(github, shop, member_client, capsys):
    shop.push(red_job())
    sync(shop)
    github.inject(".*", bad_gateway, times=1000)
    pass_minutes(7)

    status = Page(member_client.get(f"{SHOP}/status")).text
    assert "Up to date" not in status
    assert f"{BAD_GATEWAY} The data was last up to date 7 min ago" in status
    assert "Retry" in status
    assert "Asking GitHub for new runs. It first failed 6 min ago" in status
    assert BAD_GATEWAY in Page(member_client.get(f"{SHOP}/runs")).text
    assert "acme/shop Out of date" in Page(member_client.get("/")).rows[0]
    answer = member_client.get(API).json()
    assert (answer["needs_attention"], answer["stale"]["cause"]) == (True, BAD_GATEWAY)
    github.clear_faults()
    with pytest.raises(CommandError, match="1 problem"):
        call_command("doctor")
    assert BAD_GATEWAY in capsys.readouterr().out

    shop.push(red_job())
    member_client.post(f"{SHOP}/status/retry")
    assert member_client.get(API).json()["stale"]  # a click proves nothing
    work()
    assert Job.objects.count() == 2
    assert member_client.get(API).json()["stale"] is None
    assert WARNING not in member_client.get(f"{SHOP}/runs").text


def test_a_short_outage_is_neither_up_to_date_nor_an_alarm(github, shop, member_client):
    sync(shop)
    github.inject(".*", bad_gateway, times=1000)
    pass_minutes(1)
    assert "Status Retrying" in Page(member_client.get(f"{SHOP}/status")).text
    assert WARNING not in member_client.get(f"{SHOP}/runs").text


def test_webhooks_do_not_hide_that_their_run_cannot_be_read(github, shop, member_client):
    sync(shop)
    run = shop.push(red_job())
    github.inject("GET .*/jobs", bad_gateway, times=1000)
    for _ in range(3):
        post(*github.webhook("workflow_run", run))
        pass_minutes(1)
    assert member_client.get(API).json()["stale"]["cause"] == BAD_GATEWAY


def test_one_old_run_that_cannot_be_read_is_listed_but_makes_nothing_stale(github, shop, member_client):
    shop.push(red_job())
    github.inject("GET .*/jobs", bad_gateway, times=1000)
    repositories.connect("acme/shop")
    work()
    pass_minutes(4)
    assert member_client.get(API).json()["stale"] is None
    assert "It first failed 4 min ago" in Page(member_client.get(f"{SHOP}/status")).text


def test_a_spent_quota_says_when_reading_goes_on(shop, member_client):
    sync(shop)
    Quota.objects.update(remaining=0, resets_at=timezone.now() + timedelta(minutes=40, seconds=30))
    pass_minutes(1)
    for path in (f"{SHOP}/status", f"{SHOP}/runs"):
        text = Page(member_client.get(path)).text
        assert "rate limit is spent" in text
        assert "Reading goes on 40 minutes from now" in text
        assert "Up to date" not in text


def test_data_that_nothing_polls_is_stale(shop, member_client):
    sync(shop)
    Connection.objects.update(synced_at=timezone.now() - timedelta(hours=1))
    assert "Nothing is asking GitHub" in member_client.get(API).json()["stale"]["cause"]


def test_prometheus_is_told_when_data_is_stale(shop, member_client):
    sync(shop)
    assert 'flakeboard_stale{repository="acme/shop"} 0.0' in member_client.get("/metrics").text
    Connection.objects.update(synced_at=timezone.now() - timedelta(hours=1))
    assert 'flakeboard_stale{repository="acme/shop"} 1.0' in member_client.get("/metrics").text


def test_the_commands_warn_too_but_not_for_lacking_the_servers_token(shop, settings, member_client):
    def ask(command, **arguments):
        return member_client.post(f"/api/v1/commands/{command}", arguments, "application/json").json()

    run = shop.push(job("test"))
    sync(shop)
    settings.GITHUB_TOKEN = ""
    assert ask("flaky")["data"]["stale"] is None

    Connection.objects.update(synced_at=timezone.now() - timedelta(hours=1))
    for reply in (ask("flaky"), ask("why", target=str(run.id))):
        assert reply["text"].splitlines()[-1].startswith("New results may be missing.")
        assert reply["data"]["stale"]["cause"] in reply["text"]


def test_every_page_warns_without_telling_strangers_of_the_server(history, client, settings):
    settings.PUBLIC = True
    history.flake(times=1, clean=1)
    history.pull(1, {"test_pay": KEY_ERROR})
    history.summarise()
    inbox.put("files", "1", history.repository)
    inbox.items.update(error="db.example.com is down", failing_since=timezone.now() - timedelta(minutes=3))
    whole_pages = 0
    for path in paths(history.repository):
        text = client.get(path).content.decode()
        if path.startswith(SHOP) and "<main" in text:
            whole_pages += 1
            assert "keeps failing with an error" in text, path
            assert "db.example.com" not in text, path
    assert whole_pages > 5


def test_a_full_disk_is_named_as_the_cause(history, member_client, monkeypatch):
    monkeypatch.setattr(disk, "is_full", lambda: True)
    assert "disk is full" in member_client.get(f"{SHOP}/runs").text


@pytest.mark.parametrize("broken", [".*", "GET .*/jobs"])
def test_a_backfill_resumes_with_the_first_poll_after_an_outage(github, shop, broken):
    for _ in range(3):
        shop.push(red_job())
    repository = repositories.connect("acme/shop")
    while not inbox.items.filter(kind="github.run").exists():
        inbox.work_one()
    github.inject(broken, bad_gateway, times=1000)
    work()
    pass_minutes(1)
    in_an_hour = timezone.now() + timedelta(hours=1)
    inbox.items.exclude(kind="github.poll").update(attempts=7, due_at=in_an_hour)
    outbox.put("pull", "1", repository, due_at=in_an_hour)
    outbox.items.update(attempts=7, error="Unavailable: GitHub answered 502")

    github.clear_faults()
    pass_minutes(1)
    assert Job.objects.count() == 3
    assert outbox.items.due().exists()


@pytest.mark.parametrize("replaced_in", ["environment", "dashboard"])
def test_reading_resumes_at_once_when_a_revoked_token_is_replaced(github, shop, settings, replaced_in):
    sync(shop)
    settings.GITHUB_TOKEN = "revoked"
    post(*github.webhook("workflow_run", shop.push(red_job())))
    work()
    assert "expired or revoked" in Connection.objects.get().problem

    if replaced_in == "environment":
        settings.GITHUB_TOKEN = github.token
        tasks.resume_reading()  # as a worker does when it starts
    else:
        settings.GITHUB_TOKEN = ""
        credentials.save_token(github.token)
    work()
    assert (Job.objects.count(), Connection.objects.get().problem) == (1, "")

    shop.push(red_job())
    pass_minutes(1)
    assert Job.objects.count() == 2


def test_an_admin_is_led_to_where_a_revoked_token_is_replaced(
    github, shop, settings, admin_client, member_client
):
    link = "/start?replace=1#replace"
    sync(shop)
    assert link not in admin_client.get(SHOP).text
    settings.GITHUB_TOKEN = "revoked"
    post(*github.webhook("workflow_run", shop.push(red_job())))
    work()
    assert link in admin_client.get(SHOP).text
    assert link not in member_client.get(SHOP).text
    assert '<details id="replace" open>' in admin_client.get(link).text


def test_a_new_token_does_not_wait_for_the_quota_of_the_old(github, shop, settings):
    sync(shop)
    settings.GITHUB_TOKEN = "spent"
    post(*github.webhook("workflow_run", shop.push(red_job())))
    inbox.items.postpone(timezone.now() + timedelta(minutes=50))
    settings.GITHUB_TOKEN = github.token
    tasks.resume_reading()
    work()
    assert Job.objects.count() == 1
