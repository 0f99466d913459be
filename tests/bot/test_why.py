import io
import json

import pytest
from django.core.management import CommandError, call_command

from bot import comment, commit_results
from history.models import Run
from tests.builders import KEY_ERROR, TIMEOUT, History, job_log


def why(*arguments):
    printed = io.StringIO()
    call_command("why", *arguments, stdout=printed)
    return printed.getvalue()


@pytest.fixture
def run(history):
    return history.pull(7, {"test_pay": TIMEOUT, "test_cart": KEY_ERROR}).run


def test_it_opens_with_the_answer_however_the_run_is_named(run):
    printed = why(run.key)
    assert printed.startswith("1 new failure, 1 known flake\n\nNEW FAILURE  tests/test_shop.py::test_cart\n")
    assert "KeyError: 'rate'" in printed and "passed when re-run): http" in printed
    for address in (
        f"https://github.com/Acme/shop/actions/runs/{run.key}/job/5?pr=7",
        f"github.com/acme/shop/actions/runs/{run.key}/attempts/1",
        f"http://localhost:8000/r/acme/shop/runs/{run.key}#attempt-1",
        f"acme/shop/runs/{run.key}",
        " https://github.com/acme/shop/pull/7/files\n",
    ):
        assert why(address) == printed


def test_a_green_run_that_may_have_brought_a_flake_says_so(history):
    rerun = history.rerun(history.pull(7, {"test_cart": KEY_ERROR}))
    assert why(rerun.run.key).splitlines()[:2] == ["All green", "But this change may have brought a flake."]


def test_json_lists_every_attempt(history, run):
    history.rerun(run.attempts.get(), {"test_cart": KEY_ERROR})
    failures = json.loads(why(run.key, "--json"))["failures"]
    assert [
        (each["attempt"], each["test"][20:], each["verdict"], each["still_failing"]) for each in failures
    ] == [
        (1, "test_cart", "new", False),
        (1, "test_pay", "known_flake", False),
        (2, "test_cart", "new", True),
    ]


def test_markdown_is_the_comment_or_an_older_run_alone(history, run):
    assert why(run.key, "--markdown") == comment.render(commit_results.of_pull(run.pull)) + "\n"
    history.pull(7)
    assert "1 new failure" in why(run.key, "--markdown")
    assert "All green" in why("acme/shop/pull/7", "--markdown")


def test_no_control_character_reaches_the_terminal(history):
    log = job_log("make", "ValueError: \x1b]0;title\x07 \x9b2J \u202eevil")
    printed = why(history.pull(7, jobs={"job\x1b[2J": log}).run.key)
    assert "job [2J" in printed and "evil" in printed
    assert printed.replace("\n", "").isprintable()


def test_a_mistake_names_its_cure(run):
    Run.objects.filter(pk=History("acme/other").main().run_id).update(key=run.key)
    for given, cure in {
        "1": "flakeboard sync",
        "https://github.com/acme/shop": "give a run's id",
        "https://github.com/acme/none/actions/runs/1": "There is no acme/none",
        "acme/shop/pull/99": "no pull request 99",
        run.key: f"/runs/{run.key}",
    }.items():
        with pytest.raises(CommandError, match=cure):
            why(given)
