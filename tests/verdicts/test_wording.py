"""Reasons, clues and answers fit where the run was, and name the other tests that they speak of."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from bot import comment, commit_results, why
from history.models import Cluster, Failure, Fingerprint, Run
from tests.bot.helpers import as_read, outside_code
from tests.builders import KEY_ERROR, RETRIED, TIMEOUT, History, diff
from tests.dashboard.conftest import member, member_client
from tests.dashboard.pages.reading import SHOP
from verdicts.run_detail import load_run

__all__ = ["member", "member_client"]

HOSTILE = "test_[<img src=x> @acme/everyone {test} `]"


@pytest.fixture
def history(db):
    history = History()
    history.main()
    return history


def answer_to(attempt):
    return load_run(attempt.run.repository, attempt.run).answer


def all_that_is_said(attempt):
    results = commit_results.of_run(attempt.run)
    answer = answer_to(attempt)
    return "\n".join([answer.headline, answer.advice, *why.as_lines(results), comment.render(results)])


def test_nothing_on_main_speaks_of_a_change_or_of_rebasing(history):
    broke = history.touched(history.main({"test_cart": KEY_ERROR}), diff("shop/gateway.py"))
    still_broken = history.main({"test_cart": KEY_ERROR})
    new_flake = history.main({"test_pay": RETRIED})
    history.flake(times=1, clean=1)
    known_flake = history.touched(history.main({"test_pay": TIMEOUT}), diff("README.md"))
    history.summarise()

    expected = {
        broke: "The changes since the run before touch `shop/gateway.py`, which is in this trace.",
        still_broken: "The branch was already broken, and a re-run won't help until that is fixed.",
        new_flake: "this commit may have brought a flake",
        known_flake: "It has flaked this way before; a re-run should pass.",
    }
    for attempt, sentence in expected.items():
        said = all_that_is_said(attempt)
        assert sentence in said
        for words in ("this change", "your change", "you changed", "rebase"):
            assert words not in said.lower()


def test_a_merged_failure_is_not_said_to_be_the_first_of_its_kind(history):
    history.pull(1, {"test_cart": KEY_ERROR})
    [judged] = history.judged(history.main({"test_cart": KEY_ERROR}, sha=history.merge(1)))
    assert judged.reason == "It has never failed this way outside this commit and its pull request."


def test_a_run_in_the_merge_queue_is_to_be_queued_again_and_not_re_run(history):
    history.flake(times=1, clean=1)
    red = history.pull(1, {"test_pay": TIMEOUT})
    assert "Re-run the failed jobs" in answer_to(red).advice

    Run.objects.filter(pk=red.run.pk).update(event="merge_group")
    red.run.refresh_from_db()
    assert "queue it again" in answer_to(red).advice
    assert "safe to re-run" not in all_that_is_said(red)


def test_the_other_test_that_an_error_hit_is_named_as_text(history, member_client):
    history.main({HOSTILE: KEY_ERROR})
    history.main({"test_mail": KEY_ERROR})
    history.main({HOSTILE: None, "test_mail": None})
    red = history.pull(1, {"test_cart": KEY_ERROR})

    for _ in ("before summarising", "after"):
        text = comment.render(commit_results.of_pull(red.run.pull))
        assert f"this error has hit tests/test_shop.py::{HOSTILE} and 1 more test." in as_read(text)
        assert "@acme" not in outside_code(text)
        html = member_client.get(f"{SHOP}/runs/{red.run.key}").content.decode()
        assert "has hit <code>tests/test_shop.py::test_[&lt;img src=x&gt;" in html
        history.summarise()


def test_a_test_is_not_named_as_the_other_test(history):
    history.pull(1, {"test_cart": KEY_ERROR})
    history.pull(2, {"test_pay": KEY_ERROR})
    [judged] = history.judged(history.pull(1, {"test_cart": KEY_ERROR}))
    assert judged.reason == "It is new here, though this error has hit `tests/test_shop.py::test_pay`."


def test_a_very_long_name_is_cut_short(history):
    history.pull(1, {f"test_mail[{'x' * 900}]": KEY_ERROR})
    [judged] = history.judged(history.pull(2, {"test_cart": KEY_ERROR}))
    assert judged.reason.endswith("xxx…`.")
    assert len(judged.reason) < 300


def test_an_upgrade_rewords_stored_titles_and_reasons(history):
    history.judged(history.main({"test_cart": "Failed: Timeout >0.7s"}))
    key = Fingerprint.objects.get().key
    Fingerprint.objects.update(title="This test hung")
    Cluster.objects.update(title="This test hung")
    old_reason = "It has never failed this way outside this change."
    Failure.objects.update(explanation={"reason": old_reason, "links": [], "clues": [["Old.", "", []]]})

    migration = import_module("history.migrations.0026_reword")
    migration.reword(apps, SimpleNamespace(connection=connection))
    assert list(Fingerprint.objects.values_list("key", "title")) == [(key, "This test timed out")]
    assert Cluster.objects.get().title == "This test timed out"
    history.summarise()
    assert Failure.objects.get().explanation["reason"] == "It has never failed this way outside this commit."


def test_another_run_or_attempt_of_a_commit_is_not_called_an_earlier_commit(history):
    broke = history.main({"test_cart": KEY_ERROR})
    second_run = history.main({"test_cart": KEY_ERROR}, sha=broke.run.sha)
    second_attempt = history.rerun(broke, {"test_cart": KEY_ERROR})
    history.summarise()

    for attempt in (second_run, second_attempt):
        assert history.verdicts(attempt) == ["new"]
        assert "earlier commit" not in all_that_is_said(attempt)
