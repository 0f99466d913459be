from contextlib import contextmanager
from dataclasses import replace

import pytest

from analysis import redaction
from analysis.redaction.matching import RuleSet
from analysis.redaction.vendors import VENDOR_RULES
from history import stored_secrets
from history.models import Failure, Job, PendingRedaction, Test, Variant
from history.stored_secrets import progress
from ingest import upgrades
from ingest.inbox import inbox
from tests.bot.helpers import announce, work_outbox
from tests.builders import TIMEOUT, job_log, trace
from tests.fake_github import job
from tests.fake_github.fixtures import github, sync

__all__ = ["github"]

REFUSED = trace("OSError: refused DB_PASS=hunter")


@pytest.fixture
def earlier_release(monkeypatch):
    """What is stored inside it is redacted by fewer rules. Leaving it is the upgrade."""

    @contextmanager
    def earlier_release():
        with monkeypatch.context() as patch:
            patch.setattr(redaction, "_RULE_SET", RuleSet(VENDOR_RULES))
            yield
        PendingRedaction.objects.create()

    return earlier_release


def store_under_raw_name(test, title):
    """Names are remembered for the life of the process, so they can't be read by fewer rules for a while."""
    key, name = (text.replace(test.title, title) for text in (test.key, test.name))
    Test.objects.filter(pk=test.pk).update(key=key, name=name, title=title)


def work_inbox():
    upgrades.schedule_upgrades()
    while inbox.items.filter(kind__in=["redact", "regroup"]).waiting().retry():
        assert inbox.work_one()
        assert not inbox.items.filter(attempts__gt=0).exclude(error="").exists()


def test_a_worker_goes_on_where_it_stopped_newest_failure_first(history, earlier_release, monkeypatch):
    with earlier_release():
        history.main({"test_pay": REFUSED}, times=3)
    monkeypatch.setattr(progress, "STEPS", [replace(step, rows_at_once=2) for step in progress.STEPS])

    def are_redacted():
        return ["hunter" not in failure.as_read.text for failure in Failure.objects.order_by("pk")]

    while not any(are_redacted()):
        stored_secrets.redact_stored_text(seconds=0)
    assert are_redacted() == [False, True, True]
    monkeypatch.setattr(upgrades, "REDACTING_SECONDS", 0)
    work_inbox()
    assert are_redacted() == [True, True, True]
    assert not stored_secrets.is_pending()


def test_a_report_that_overtakes_the_upgrade_joins_the_old_test_and_variant(history, earlier_release):
    job_name = "test (DB_PASS=hunter)"
    with earlier_release():
        for _ in range(3):
            history.main(jobs={job_name: {"test_old": None}}, times=4)
            red = history.main(jobs={job_name: {"test_old": REFUSED}})
            history.rerun(red, jobs={job_name: {"test_old": None}})
    old = history.test("test_old")
    store_under_raw_name(old, "test_old[DB_PASS=hunter]")
    early = history.pull(1, jobs={job_name: {"test_old[DB_PASS=hunter]": REFUSED}})
    assert history.verdicts(early) == ["unknown"]

    work_inbox()
    [judged] = history.judged(early)
    assert (judged.verdict, judged.test.pk) == ("known_flake", old.pk)
    assert judged.test.key == "tests.test_shop test_old[DB_PASS=[redacted]]"
    assert Variant.objects.exclude(name="test").count() == 1
    assert not Job.objects.filter(name__contains="hunter").exists()


@pytest.mark.parametrize("is_upgrade", [True, False])
def test_a_pass_of_one_test_is_no_proof_for_another_that_redacts_to_its_name(history, is_upgrade):
    broken, sound = "test_a[DB_PASS=wrong]", "test_a[DB_PASS=right]"
    results = {"test_broken": TIMEOUT, "test_sound": None} if is_upgrade else {broken: TIMEOUT, sound: None}
    history.rerun(history.pull(1, results), results)
    attempt = history.rerun(history.pull(2, results), results)
    if is_upgrade:
        store_under_raw_name(history.test("test_broken"), broken)
        store_under_raw_name(history.test("test_sound"), sound)
        PendingRedaction.objects.create()
        work_inbox()
    assert history.verdicts(attempt) == ["new"]
    assert not Failure.objects.filter(is_flake=True).exists()


def test_an_excerpt_still_points_to_its_cause(history, earlier_release):
    with earlier_release():
        history.main(
            jobs={"deploy": job_log("deploy", "DB_PASS=hunter", "Error: no route", "DB_PASS=hunter")}
        )
    before = Failure.objects.get().as_read.excerpt
    work_inbox()
    assert Failure.objects.get().as_read.excerpt == replace(
        before, text=before.text.replace("hunter", "[redacted]")
    )


def test_only_a_comment_that_held_a_secret_is_edited(db, github, earlier_release):
    shop = github.add_repository("acme/shop")
    shop.push(job("test", log="Deployed."))
    sync(shop, "--comment")
    leaky, harmless = shop.open_pull(), shop.open_pull()
    with earlier_release():
        for pull, reason in [(leaky, "DB_PASS=hunter"), (harmless, "the port is closed")]:
            log = f'Traceback (most recent call last):\n  File "a.py", line 1, in a\nOSError: {reason}'
            announce(github, pull.push(job("test", log=log, conclusion="failure")))
    assert "hunter" in leaky.comments[0]["body"]

    work_inbox()
    assert work_outbox() == []
    [comment] = leaky.comments
    assert "hunter" not in comment["body"]
    assert "DB_PASS=[redacted]" in comment["body"]
    assert len(github.asked("PATCH issues/.*")) == 1
