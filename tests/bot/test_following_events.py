"""What we have published follows what we learn later, with no new run on the pull request."""

from datetime import timedelta

import pytest
from django.utils import timezone

from history import triage
from history.models import Event, Quarantine, Repository
from tests.bot.helpers import announce, first_line, real_job, work_outbox
from tests.bot.test_checks import check_of
from tests.fake_github.fixtures import install_app, sync
from tests.flaky_suite import quarantine
from verdicts.events import notice_expired_quarantines
from verdicts.summarising import summarise


def said(pull):
    return [first_line(comment["body"]) for comment in pull.comments]


def events(kind):
    return list(Event.objects.filter(kind=kind).order_by("pk").values_list("old", "new"))


@pytest.fixture
def repository(github, shop):
    install_app(github, shop)
    repository = sync(shop, "--comment")
    Repository.objects.update(check_mode="on")
    repository.refresh_from_db()
    return repository


def test_a_backfill_that_finds_the_flake_edits_the_comment_and_the_check(github, db):
    shop = github.add_repository("acme/shop")
    install_app(github, shop)
    shop.push(real_job())
    repository = sync(shop, "--comment")
    shop.push(real_job("flake")).rerun(real_job())  # no webhook tells us of this one
    pull, bystander = shop.open_pull(), shop.open_pull()
    announce(github, pull.push(real_job("flake")))
    bystander.push(real_job("flake"))
    summarise(repository)
    work_outbox()
    assert said(pull) == ["1 new failure"]

    Repository.objects.update(comment_since=timezone.now() + timedelta(days=1))  # the rest is history
    sync(shop)
    assert work_outbox() == []

    excused = "Nothing here looks like yours: 1 known flake, safe to re-run"
    assert (said(pull), check_of(pull)["output"]["title"]) == ([excused], excused)
    assert events("verdict_changed") == [("new", "known_flake")]
    assert events("state_changed") == [("healthy", "flaky")]
    assert bystander.comments == []
    assert {check["head_sha"] for check in shop.check_runs} == {pull.sha}


def test_an_expired_quarantine_fails_the_check_and_leaves_the_comment(github, shop, repository):
    quarantine(repository)
    pull = shop.open_pull()
    announce(github, pull.push(real_job("flake")))
    notice_expired_quarantines()
    work_outbox()
    assert check_of(pull)["conclusion"] == "success"
    assert "Quarantined until" in pull.comments[0]["body"]

    Quarantine.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    notice_expired_quarantines()
    notice_expired_quarantines()
    assert work_outbox() == []

    assert check_of(pull)["conclusion"] == "failure"
    assert "Quarantined until" not in pull.comments[0]["body"]
    assert len(events("quarantine_expired")) == 1


def test_a_comment_that_is_ahead_of_summarising_is_checked_again(github, shop, repository):
    pull = shop.open_pull()
    announce(github, pull.push(real_job("flake")))
    summarise(repository)
    test = repository.tests.get(title="test_pay")
    triage.set_never_excuse(test, True, by="admin")
    assert work_outbox() == ["We will check that its verdicts still hold."]
    assert said(pull) == ["1 new failure"]

    repository.tests.update(never_excuse=False)  # it changes back, and nothing tells the bot
    summarise(repository)
    assert work_outbox() == []
    assert said(pull)[0].startswith("Nothing here looks like yours")
