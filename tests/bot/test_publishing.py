from datetime import timedelta

import pytest

from bot import comment, publishing
from bot.models import Comment, Publication
from bot.outbox import outbox
from flakeboard import tasks
from flakeboard.celery import app
from history import triage
from history.models import OutboxItem, Repository
from ingest import tokens
from ingest.models import Quota
from tests.bot.helpers import announce, first_line, real_job, work_outbox
from tests.fake_github import bad_gateway, job, lost_reply, rate_limit
from tests.fake_github.fixtures import deliver, sync
from tests.flaky_suite import quarantine, run_suite

POST = r"POST issues/\d+/comments"
WRITES = "(POST|PATCH) issues/.*"


@pytest.fixture
def pull(shop, repository):
    return shop.open_pull(fork="visitor")


def said(pull):
    return [first_line(each["body"]) for each in pull.comments]


def test_one_comment_follows_a_fork_across_workflows_and_pushes(github, pull):
    announce(github, pull.push(real_job("flake")))
    assert said(pull) == ["Nothing here looks like yours: 1 known flake, safe to re-run"]
    announce(github, pull.run(real_job("bug"), workflow="new.yml"))
    assert said(pull) == ["1 new failure, 1 known flake"]
    green = pull.push(real_job())
    announce(github, pull, "pull_request", "synchronize")
    assert said(pull)[0].startswith("Waiting")
    assert announce(github, green) == []
    assert said(pull) == [f"All green on {pull.sha[:7]}. Details"]
    sent = [request.body["body"] for request in github.asked(WRITES)]
    assert list(Publication.objects.order_by("pk").values_list("text", flat=True)) == sent
    announce(github, green)
    assert len(github.asked(WRITES)) == len(sent)
    assert not github.asked(".*check-runs")


def test_no_all_clear_while_a_red_jobs_log_is_late(github, shop, pull):
    shop.catch_up(minutes_ago=3)
    announce(github, pull.push(real_job("flake", log=404)))
    assert said(pull) == ["1 known flake, but we haven't read the log of 1 red job yet"]


def test_there_is_none_if_nothing_failed_or_it_is_closed_or_off(github, shop, repository, pull):
    announce(github, pull.push(real_job()))
    run = pull.push(real_job("bug"))
    deliver(github, run)
    pull.close()
    announce(github, pull, "pull_request", "closed")
    deliver(github, shop.open_pull().push(real_job("bug")))
    type(repository).objects.update(comment_since=None)
    assert work_outbox() == []
    assert not github.asked(".* issues/.*")


def test_a_build_that_the_gate_rescued_gets_no_comment(github, repository, pull, client):
    quarantine(repository)
    run = pull.push(job(conclusion=None))
    announce(github, run, "workflow_run", "in_progress")
    answer = client.post(
        f"/api/v1/repos/acme/shop/gate?run={run.id}&job=test&pr={pull.number}&outcome=failure",
        run_suite("flake").report,
        "application/xml",
        headers={"Authorization": f"Bearer {tokens.create(repository)}"},
    )
    assert answer.json()["pass"] is True
    assert work_outbox() == []
    assert announce(github, run.finish(real_job("flake", conclusion="success"))) == []
    assert pull.comments == []
    assert repository.failures.counted().filter(job__attempt__run__key=run.id).count() == 1


def test_a_backfill_and_triage_start_no_comment_but_triage_edits_one(github, shop):
    old = shop.open_pull()
    old.push(real_job("flake"))
    repository = sync(shop, "--comment")
    test = repository.tests.get(title="test_pay")
    live = shop.open_pull()
    deliver(github, live.push(real_job("flake")))
    triage.link_issue(test, "https://example.com/issues/4", by="admin")
    assert work_outbox() == []
    assert (len(old.comments), len(live.comments)) == (0, 1)
    triage.set_never_excuse(test, True, by="admin")
    work_outbox()
    assert (said(old), said(live)) == ([], ["1 new failure"])


def test_a_reply_that_was_lost_makes_no_second_comment_and_leaves_none_stale(github, pull):
    github.inject(POST, lost_reply)
    assert announce(github, pull.push(real_job("bug")))
    assert announce(github, pull.push(real_job())) == []
    assert said(pull) == [f"All green on {pull.sha[:7]}. Details"]


def test_a_post_that_may_still_land_is_waited_for(github, pull):
    github.inject(POST, bad_gateway)
    announce(github, pull.push(real_job("bug")))
    assert work_outbox() == ["An earlier comment may still be on its way."]
    Comment.objects.update(posting_since=Comment.objects.get().posting_since - publishing.POST_TIMEOUT)
    assert work_outbox() == []
    assert said(pull) == ["1 new failure"]


def test_a_worker_that_stalls_past_its_lease_posts_nothing(github, pull, monkeypatch):
    deliver(github, pull.push(real_job("bug")))
    find = publishing._find_our_comment

    def stall(*arguments):
        found = find(*arguments)
        monkeypatch.setattr(publishing, "_find_our_comment", find)
        publishing.publish(OutboxItem.objects.get())
        return found

    monkeypatch.setattr(publishing, "_find_our_comment", stall)
    assert work_outbox() == []
    assert said(pull) == ["1 new failure"]


def test_a_rate_limit_only_delays_it(github, pull):
    github.inject(POST, rate_limit(seconds=0))
    assert announce(github, pull.push(real_job("bug"))) == ["GitHub has asked for a pause."]
    Quota.objects.update(paused_until=Quota.objects.get().paused_until - timedelta(minutes=1))
    assert work_outbox() == []
    assert said(pull) == ["1 new failure"]


def test_it_finds_its_own_comment_among_many_and_no_one_elses(github, pull):
    announce(github, pull.push(real_job("flake")))
    [ours] = pull.comments
    forged = [ours | {"id": number, "user": {"id": 5, "type": "User"}} for number in range(1, 102)]
    quoted = ours | {"id": 102, "body": f"> {comment.MARKER}"}
    pull.comments[:0] = [*forged, quoted]
    Comment.objects.all().delete()
    announce(github, pull.push(real_job("bug")))
    assert first_line(ours["body"]) == "1 new failure"
    assert [request.name for request in github.asked(WRITES)[1:]] == [f"PATCH issues/comments/{ours['id']}"]


def test_a_deleted_comment_comes_back_only_with_bad_news(github, pull):
    announce(github, pull.push(real_job("flake")))
    pull.comments.clear()
    announce(github, pull.push(real_job("bug")))
    assert said(pull) == ["1 new failure"]
    pull.comments.clear()
    assert announce(github, pull.push(real_job())) == []
    assert said(pull) == []


def test_a_missing_permission_is_named(github, pull):
    github.denied.add("pull_requests: write")
    [error] = announce(github, pull.push(real_job("bug")))
    assert "Pull requests: write" in error
    assert outbox.items.parked().exists()


@pytest.mark.django_db(transaction=True)
def test_the_scheduled_task_drains_the_outbox(github, pull, monkeypatch):
    monkeypatch.setitem(app.conf, "task_always_eager", True)
    deliver(github, pull.push(real_job("bug")))
    assert app.conf.beat_schedule["dispatch"]["task"] == tasks.dispatch.name
    tasks.dispatch()
    assert said(pull) == ["1 new failure"]


def test_a_sync_that_gets_to_a_new_run_first_doesnt_swallow_its_comment(shop, repository, pull):
    Repository.objects.update(comment_since=shop.now)
    pull.push(real_job("flake"))
    sync(shop)
    work_outbox()
    assert len(pull.comments) == 1
