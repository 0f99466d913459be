"""The gate, the run list, the run and the comment can't disagree."""

import io
import re

import pytest
from django.core.management import call_command

from bot import comment, commit_results
from history import triage
from history.models import Event
from history.queries.scope import RunScope
from tests.bot.helpers import as_read
from tests.builders import KEY_ERROR, TIMEOUT, History, junit
from tests.dashboard.api.test_unfinished_runs import post, work
from tests.dashboard.conftest import member, member_client, token_client
from tests.dashboard.pages.reading import SHOP, Page
from verdicts.run_list import latest_red_run

__all__ = ["member", "member_client", "post", "token_client"]

API = "/api/v1/repos/acme/shop"


@pytest.fixture
def history(db):
    history = History()
    history.flake(times=2)
    history.summarise()
    return history


def listed(client, key):
    return next(run for run in client.get(f"{API}/runs").json()["items"] if run["id"] == key)


@pytest.mark.parametrize(("error", "verdict"), [(TIMEOUT, "known_flake"), (KEY_ERROR, "new")])
def test_a_renamed_job_gets_one_verdict_before_and_after_summarising(
    history, post, token_client, error, verdict
):
    report = junit({"test_pay": error, "test_cart": None})
    gate = post("gate", report, run="77", job="unit", workflow="ci.yml", pr=5, outcome="failure").json()
    assert [failure["verdict"] for failure in gate["failures"]] == [verdict]
    for _ in ("before", "after"):
        [failure] = token_client.get(f"{API}/runs/77").json()["attempts"][0]["failures"]
        assert (failure["verdict"], failure["reason"]) == (verdict, gate["failures"][0]["reason"])
        assert listed(token_client, "77")["verdicts"] == {verdict: 1}
        history.summarise()


def test_a_partial_rerun_by_upload_leaves_the_run_red_everywhere(history, post, token_client):
    for job, error in (("unit", TIMEOUT), ("e2e", KEY_ERROR)):
        post("uploads", junit({"test_pay": error}), run="77", job=job, pr=5)
    work()
    post("uploads", junit({"test_pay": None}), run="77", attempt=2, job="unit", pr=5, finished="true")
    work()

    run = token_client.get(f"{API}/runs/77").json()
    assert run["answer"]["headline"] == "This may be yours: 1 new failure"
    assert (run["outcome"], listed(token_client, "77")["outcome"]) == ("failed", "failed")
    assert latest_red_run(RunScope(history.repository)).key == "77"

    post("uploads", junit({"test_pay": None}), run="77", attempt=3, job="e2e", pr=5, finished="true")
    work()
    assert listed(token_client, "77")["outcome"] == "passed_on_rerun"
    assert latest_red_run(RunScope(history.repository)) is None


def test_a_known_flake_has_one_count_and_one_rate(history, member_client, token_client):
    attempt = history.pull(1, {"test_pay": TIMEOUT})
    test = token_client.get(f"{API}/tests/{history.test().pk}").json()
    assert (test["flakes"], test["runs"]) == (3, 21)
    why = io.StringIO()
    call_command("why", attempt.run.key, stdout=why)

    for text in (
        as_read(comment.render(commit_results.of_pull(attempt.run.pull))),
        Page(member_client.get(f"{SHOP}/runs/{attempt.run.key}")).text,
        why.getvalue(),
    ):
        assert re.findall(r"(\S+%) of runs \((\d+ of \d+)", text) == [("14%", "3 of 21")]
        assert not re.search(r"\d+ times", text)


def test_a_known_flake_that_strikes_twice_and_then_passes_blames_nobody(history):
    second = history.rerun(history.pull(1, {"test_pay": TIMEOUT}), {"test_pay": TIMEOUT})
    assert commit_results.of_run(second.run).assessment.status == "new"
    assert "%" not in history.judged(second)[0].reason

    history.rerun(second)
    for _ in ("before", "after"):
        assert commit_results.of_run(second.run).assessment.status == "passed"
        history.summarise()
    history.pull(1)
    assert "may have brought" not in comment.render(commit_results.of_pull(history.repository.pulls.get()))


def test_a_failure_that_is_no_known_flake_and_then_passes_is_still_suspected(history):
    attempt = history.rerun(history.pull(1, {"test_pay": KEY_ERROR}))
    assert commit_results.of_run(attempt.run).assessment.status == "new_flake"


def test_a_bystander_is_not_blamed_when_a_named_fix_did_not_hold(history):
    history.main()
    triage.name_fix(history.test(), history.tip, by="admin")
    red = history.pull(1, {"test_pay": TIMEOUT})
    assert history.verdicts(red) == ["new"]
    history.rerun(red)
    history.summarise()
    assert commit_results.of_run(red.run).assessment.status == "passed"


def test_only_a_change_is_an_event(history):
    red = history.pull(1, {"test_pay": TIMEOUT})
    history.summarise()
    history.repository.pending_updates.create(is_everything=True)
    history.summarise()
    assert list(Event.objects.values_list("kind", "old", "new")) == [("state_changed", "healthy", "flaky")]

    triage.set_never_excuse(history.test(), True, by="admin")
    history.summarise()
    events = Event.objects.filter(failure__job__attempt=red).order_by("pk")
    assert list(events.values_list("kind", "old", "new")) == [
        ("verdict_changed", "known_flake", "new"),
        ("lean_changed", "not_yours", "unclear"),
    ]
