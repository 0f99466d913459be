"""Leans, from what is stored to the API, the comment, `why`, the pages and the gate."""

import pytest

from bot import comment, commit_results, why
from history.backtest import backtest
from history.models import Event, Failure, PullRequest
from tests.bot.helpers import as_read, first_line, outside_code
from tests.builders import KEY_ERROR, TIMEOUT, History, diff, trace
from tests.dashboard.conftest import member, member_client
from tests.dashboard.pages.reading import SHOP, Page
from verdicts import gate
from verdicts.failures import verdicts_of
from work_queue.models import OutboxItem

__all__ = ["member", "member_client"]

API = "/api/v1/repos/acme/shop"


@pytest.fixture
def history(db):
    history = History(tests=("test_pay", "test_cart", "test_mail"))
    history.main()
    return history


def comment_on(attempt):
    return comment.render(commit_results.of_pull(attempt.run.pull))


def decide(history, attempt):
    reports = list(attempt.jobs.get().reports.all())
    sent = gate.SentFiles(reports, problems=[], runners=[], step_outcome="")
    return gate.check_files(history.repository, sent, trusts_flakes=True)


def follow_pulls(history):
    history.repository.comment_since = history.now
    history.repository.save()
    PullRequest.objects.update(is_followed=True)


def test_a_probable_flake_is_not_red_and_is_not_let_through(history, member_client):
    earlier = history.main({"test_mail": TIMEOUT})
    history.main()
    red = history.touched(history.pull(1, {"test_pay": TIMEOUT}), diff("reports/sales.py"))
    key = red.run.key

    for _ in ("before summarising", "after"):
        run = member_client.get(f"{API}/runs/{key}").json()
        [failure] = run["attempts"][0]["failures"]
        assert (failure["verdict"], failure["lean"]) == ("new", "not_yours")
        assert (
            failure["clues"][0]
            == "The same error hit `tests/test_shop.py::test_mail` in the day before this run."
        )
        assert [link["run"] for link in failure["clue_evidence"]] == [earlier.run.key]
        assert (run["answer"]["standing"], run["answer"]["lean"]) == ("new", "not_yours")
        listed = member_client.get(f"{API}/runs").json()["items"][0]
        assert (listed["verdicts"], listed["leans"]) == ({"new": 1}, {"not_yours": 1})
        history.summarise()

    assert comment_on(red).startswith("### 🟡 Probably a flake: re-run to confirm\n")
    assert f"/runs/{earlier.run.key}#attempt-1" in comment_on(red)
    page = Page(member_client.get(f"{SHOP}/runs/{key}"))
    assert "Probably a flake: re-run to confirm" in page.all("answer")[0]
    assert "New" not in page.all("bad")
    assert "Probably a flake" in Page(member_client.get(f"{SHOP}/runs")).rows[0]
    assert not decide(history, red).passes

    history.rerun(red)
    history.summarise()
    assert "1 flake, probably not from this change, went away" in comment_on(red)
    scores = {score.lean: score.how_often_right for score in backtest(history.repository).leans}
    assert scores == {"yours": "", "unclear": "", "not_yours": "1 of 1 (100%)"}


def test_what_leans_yours_comes_first_and_its_path_stays_text(history, member_client):
    path = "shop/@all <b>[x](y).py"
    failures = {"test_cart": TIMEOUT, "test_pay": KEY_ERROR.replace("shop/gateway.py", "shop/total.py")}
    red = history.touched(history.pull(1, failures), diff("shop/total.py"))
    text = comment_on(red)
    assert first_line(text) == "Probably yours: 1 failure (also 1 new failure)"
    assert text.index("test_pay") < text.index("test_cart")
    assert "You changed shop/total.py, which is in this trace." in as_read(text)
    answer = why.as_json(commit_results.of_run(red.run))
    assert [failure["lean"] for failure in answer["failures"]] == ["yours", "unclear"]

    hostile = history.touched(history.pull(2, {"test_pay": TIMEOUT}), diff(f"tests/data/{path}"))
    assert "@all" in comment_on(hostile)
    assert "@all" not in outside_code(comment_on(hostile))
    assert f"tests/data/{path}" in Page(member_client.get(f"{SHOP}/pulls/2")).text


def test_a_known_flake_whose_code_was_changed_gets_no_all_clear(history):
    history.flake(times=1, clean=2)
    red = history.pull(1, {"test_pay": TIMEOUT})
    history.summarise()
    assert decide(history, red).passes
    assert "We don't know which files were changed." in comment_on(red)

    follow_pulls(history)
    history.touched(red, diff("shop/gateway.py"))
    history.summarise()
    events = Event.objects.filter(failure__job__attempt=red)
    assert list(events.values_list("kind", "old", "new")) == [("lean_changed", "not_yours", "unclear")]
    assert OutboxItem.objects.filter(kind="pull").exists()
    assert commit_results.of_run(red.run).assessment.status == "unsure"
    assert first_line(comment_on(red)) == "We can't tell if it is yours: 1 known flake in changed code"
    assert not decide(history, red).passes

    history.rerun(red)
    assert commit_results.of_run(red.run).assessment.status == "passed"


def test_a_known_flake_shows_this_runs_values(history, member_client):
    def short_of(total):
        return trace(f"assert {total} == 40", "test_pay", "assert total == 40")

    history.flake(text=short_of(10), times=1, clean=2)
    red = history.pull(1, {"test_pay": short_of(0)})
    assert history.verdicts(red) == ["known_flake"]
    assert "assert 0 == 40" in comment_on(red)
    assert "assert 0 == 40" in "\n".join(why.as_lines(commit_results.of_run(red.run)))
    assert "assert 0 == 40" in Page(member_client.get(f"{SHOP}/pulls/1")).all("error-title")[0]


@pytest.mark.parametrize(
    ("is_rerun", "is_fork", "lean"),
    [(True, False, "not_yours"), (False, False, "unclear"), (True, True, "unclear")],
)
def test_another_pull_requests_failure_counts_once_it_passed_when_rerun(history, is_rerun, is_fork, lean):
    other = history.pull(1, {"test_mail": TIMEOUT}, fork=is_fork)
    if is_rerun:
        history.rerun(other)
    red = history.touched(history.pull(2, {"test_pay": TIMEOUT}), diff("reports/sales.py"))
    if not is_rerun:
        history.rerun(other)  # too late to count
    assert [judged.lean for judged in history.judged(red)] == [lean]


def test_an_upgrade_adds_leans_and_tells_the_bot_nothing(history):
    red = history.touched(history.pull(1, {"test_pay": TIMEOUT}), diff("shop/gateway.py"))
    history.summarise()
    Failure.objects.update(lean="")
    assert [judged.lean for judged in verdicts_of(history.repository, [red])] == ["unclear"]

    follow_pulls(history)
    history.repository.pending_updates.create(is_everything=True)
    history.summarise()
    assert Failure.objects.get().lean == "yours"
    assert not Event.objects.exists()
    assert not OutboxItem.objects.exists()


def test_the_chart_and_the_list_of_runs_count_a_probable_flake_apart_from_new(history, member_client):
    red = history.pull(1, {"test_pay": TIMEOUT})
    history.summarise()
    history.touched(red, diff("README.md"))  # a late diff changes the lean and not the verdict
    history.summarise()

    chart = member_client.get(SHOP, follow=True).context["verdict_chart"]
    assert "New: 0." in chart.summary
    assert "Probably a flake: 1." in chart.summary
    for verdict, is_listed in (("probable_flake", True), ("new", False)):
        page = member_client.get(f"{SHOP}/runs", {"verdict": verdict}, follow=True)
        assert (f"/runs/{red.run.key}" in page.text) == is_listed
    assert member_client.get(f"{API}/runs?verdict=new").json()["count"] == 1
