"""The pages, the API and the comment give one answer to "is it mine?"."""

import io

import pytest

from analysis.files import read_file
from bot import comment, commit_results
from history import store
from history.models import Attempt, Job, PullRequest
from tests.bot.helpers import as_read
from tests.bot.test_comment import ALL_CLEAR, BUG, DISK_FULL, FLAKE, another_run
from tests.builders import quiet_pytest_log
from tests.dashboard.conftest import member, member_client, token_client
from tests.dashboard.pages.reading import SHOP, Page, words

__all__ = ["member", "member_client", "token_client"]


@pytest.fixture
def said(history, member_client, token_client):
    """Of pull request 1: the API's standing, the page's headline, and the comment's first line."""

    def said():
        history.summarise()
        answer = token_client.get("/api/v1/repos/acme/shop/pulls/1").json()["answer"]
        [box] = Page(member_client.get(f"{SHOP}/pulls/1")).root.find_class("answer")
        assert words(box[1]) == f"{answer['headline']} {answer['advice']}"
        text = comment.render(commit_results.of_pull(PullRequest.objects.get(number=1)))
        return answer["standing"], answer["headline"], as_read(text).splitlines()[0].partition(" on 0")[0]

    return said


def conclude(attempt, conclusion, **fields):
    Attempt.objects.filter(pk=attempt.pk).update(conclusion=conclusion, **fields)


def add_broken_file(attempt, job):
    with store.updating_attempt(attempt):
        for file in read_file("extra", io.BytesIO(b"<testsuite><testcase name='cut")):
            store.record_file(attempt.jobs.get(name=job), file)


def test_a_green_run_with_a_broken_file_is_green(history, said):
    add_broken_file(history.pull(1), "test")
    assert said() == ("passed", "Passed", "✅ All green")


def test_a_broken_file_is_a_doubt_only_in_a_job_that_is_not_green(history, said):
    attempt = history.pull(1, jobs={"test": quiet_pytest_log(FLAKE), "docs": {}})
    add_broken_file(attempt, "docs")
    assert said() == ("excused", "Probably not yours", f"🔵 {ALL_CLEAR}")
    add_broken_file(attempt, "test")
    doubt = "1 file couldn't be read"
    assert said() == ("unsure", f"We can't tell: {doubt}", f"🟠 1 known flake, but {doubt}")
    assert not commit_results.of_run(attempt.run).assessment.deserves_rerun


def test_a_green_run_that_holds_a_known_flake_is_green(history, said, token_client):
    attempt = history.pull(1, FLAKE, conclusion="success")
    conclude(attempt, "success")
    assert said() == ("passed", "Passed", "✅ All green")
    run = token_client.get(f"/api/v1/repos/acme/shop/runs/{attempt.run.key}").json()
    assert (run["outcome"], run["answer"]["advice"]) == ("passed", "1 known failure didn't fail the build.")


def test_a_green_run_does_not_excuse_a_new_failure(history, said):
    conclude(history.pull(1, BUG), "success")
    assert said() == ("new", "This may be yours: 1 new failure", "🔴 1 new failure")


def test_nothing_is_excused_or_rerun_until_a_red_jobs_log_is_read(history, said):
    history.repository.github_id = 1
    history.repository.save()
    attempt = history.pull(1, FLAKE)
    doubt = "we haven't read the log of 1 red job"
    assert said() == ("unsure", f"We can't tell yet: {doubt}", f"🟠 1 known flake, but {doubt} yet")
    assert not commit_results.of_run(attempt.run).assessment.deserves_rerun
    attempt.jobs.update(log=Job.Log.READ)
    assert said() == ("excused", "Probably not yours", f"🔵 {ALL_CLEAR}")
    assert commit_results.of_run(attempt.run).assessment.deserves_rerun


def test_a_new_failure_whose_rerun_died_early_is_no_all_clear(history, said):
    history.rerun(history.pull(1, BUG), jobs={"test": DISK_FULL})
    assert said() == (
        "new_flake",
        "The red jobs are explained, but this change may have brought a flake",
        "🔴 1 possible new flake, 1 infrastructure failure",
    )


def test_an_unknown_failure_that_went_away_is_told_even_when_green(history, said):
    second = history.rerun(history.pull(1, jobs={"test": None}), FLAKE)
    gone = "1 failure that we couldn't judge went away"
    assert said() == ("unsure", "We can't tell why it failed first", f"🟠 1 known flake, but {gone}")
    history.rerun(second)
    assert said() == ("unsure", "Passed on a re-run, but we can't tell why it failed first", "✅ All green")
    assert gone in comment.render(commit_results.of_run(second.run))


def test_a_cancelled_run_is_a_doubt_though_one_job_stopped_for_a_reason(history, said):
    conclude(history.pull(1, FLAKE, stop=Job.Stop.RUNNER), "cancelled")
    standing, headline, first_line = said()
    assert (standing, headline) == ("unsure", "We can't tell: this run didn't finish")
    assert first_line.endswith("but 1 run didn't finish")


def test_a_skipped_workflow_is_no_doubt(history, said):
    skipped = another_run(history, history.pull(1, FLAKE), {"docs": {}}, "docs.yml")
    skipped.jobs.all().delete()
    conclude(skipped, "skipped", finished_at=None)
    assert said() == ("excused", "Probably not yours", f"🔵 {ALL_CLEAR}")


def test_a_head_is_running_while_any_of_its_runs_is(history, said):
    first = history.pull(1, FLAKE)
    conclude(first, "cancelled")
    conclude(another_run(history, first, {"docs": {}}, "docs.yml"), "", is_complete=False)
    assert said() == (
        "running",
        "Too early to tell: 1 run hasn't finished",
        "⏳ Still running: 1 known flake so far",
    )


def test_new_failures_are_counted_over_all_workflows(history, said):
    first = history.pull(1, BUG)
    another_run(history, first, {"test": {"test_pay": BUG["test_cart"]}})
    history.repository.runs.filter(pk=first.run_id).update(workflow="other.yml")
    assert said() == ("new", "This may be yours: 2 new failures", "🔴 2 new failures")
