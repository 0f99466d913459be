import io

import pytest

from analysis.files import read_file
from history import store
from history.models import Attempt, Job
from tests.builders import KEY_ERROR, RETRIED, TIMEOUT, quiet_pytest_log
from tests.dashboard.pages.reading import SHOP, words


@pytest.fixture
def answer(see):
    """The tone and the words of a run's answer."""

    def answer(attempt):
        [box] = see(f"/runs/{attempt.run.key}").root.find_class("answer")
        return box.get("class").removeprefix("answer "), words(box[1])

    return answer


def add_file(attempt, body):
    with store.updating_attempt(attempt):
        for file in read_file("extra", io.BytesIO(body)):
            store.record_file(attempt.jobs.get(), file)


def test_one_new_failure_outweighs_known_flakes(history, flaky, answer, see):
    red = history.pull(1, {"test_pay": TIMEOUT, "test_cart": KEY_ERROR})
    tone, said = answer(red)
    assert (tone, said.startswith("This may be yours: 1 new failure")) == ("bad", True)
    page = see(f"/runs/{red.run.key}")
    new, known = page.all("finding")
    assert (new.startswith("New test_cart"), known.startswith("Known flake test_pay")) == (True, True)
    assert "TimeoutError" in see(page.link("passed when re-run").partition("#")[0]).text


def test_a_known_flake_advises_a_rerun_and_is_not_green(history, flaky, answer):
    assert answer(history.pull(1, {"test_pay": TIMEOUT})) == (
        "warn",
        "Probably not yours 1 failure is a known flake. Re-run the failed jobs to be sure.",
    )


def test_a_broken_base_advises_a_rebase(history, answer):
    history.main()
    history.main({"test_cart": KEY_ERROR}, times=3)
    assert "also happens without this change. Rebase" in answer(history.pull(1, {"test_cart": KEY_ERROR}))[1]


def test_an_unknown_job_beside_a_known_flake_is_no_all_clear(history, flaky, answer):
    said = answer(history.pull(1, jobs={"test": {"test_pay": TIMEOUT}, "lint": None}))[1]
    assert said.startswith("We can't tell: 1 failure couldn't be judged")


@pytest.mark.parametrize("results", [{}, {"test_pay": TIMEOUT}])
def test_an_unfinished_run_is_no_all_clear(history, flaky, answer, results):
    attempt = history.pull(1, results)
    Attempt.objects.filter(pk=attempt.pk).update(is_complete=False, conclusion="")
    assert answer(attempt)[1].startswith("Too early to tell")


def test_a_cancelled_job_beside_a_known_flake_is_no_all_clear(history, flaky, answer):
    attempt = history.pull(1, {"test_pay": TIMEOUT})
    times = {"started_at": attempt.started_at, "finished_at": attempt.finished_at}
    with store.updating_attempt(attempt):
        store.record_job(
            attempt, "e2e", github_id=1, conclusion="cancelled", stop=Job.Stop.DISMISSED, **times
        )
    assert answer(attempt)[1].startswith("We can't tell: 1 job didn't finish")


def test_a_known_flake_is_no_all_clear_in_a_cancelled_run_or_before_its_log_is_read(history, flaky, answer):
    attempt = history.pull(1, {"test_pay": TIMEOUT})
    Attempt.objects.filter(pk=attempt.pk).update(conclusion="cancelled")
    assert answer(attempt)[1].startswith("We can't tell: this run didn't finish")
    history.repository.github_id = 1
    history.repository.save()
    assert "haven't read the log of 1 red job" in answer(history.pull(2, {"test_pay": TIMEOUT}))[1]


def test_a_file_that_could_not_be_read_is_no_all_clear(history, flaky, answer, see):
    attempt = history.pull(1, {"test_pay": TIMEOUT})
    add_file(attempt, quiet_pytest_log({"test_pay": TIMEOUT}))
    add_file(attempt, b"<testsuite><testcase name='cut")
    assert answer(attempt)[1].startswith("We can't tell: 1 file couldn't be read")
    assert "We couldn't read extra of test" in see(f"/runs/{attempt.run.key}").text


@pytest.mark.parametrize("conclusion", ["", "failure", "startup_failure", "cancelled", "action_required"])
def test_a_run_with_no_jobs_is_no_all_clear(history, answer, conclusion):
    run = store.record_run(history.repository, "a run/1", created_at=history.now)
    attempt = store.record_attempt(run, 1, started_at=history.now, conclusion=conclusion)
    assert answer(attempt)[1].startswith("We can't tell")


def test_a_red_job_that_nobody_reran_still_counts(history, flaky, answer):
    first = history.pull(1, jobs={"test": {"test_pay": TIMEOUT}, "unit": {"test_cart": KEY_ERROR}})
    second = history.rerun(first, jobs={"test": {}})
    Attempt.objects.filter(pk=second.pk).update(conclusion="failure")
    assert answer(first)[1].startswith("This may be yours: 1 new failure")


def test_a_green_run_is_only_green_if_what_it_mended_was_known(history, flaky, answer):
    assert answer(history.pull(1)) == ("good", "Passed Nothing failed.")
    assert answer(history.rerun(history.pull(2, {"test_pay": TIMEOUT})))[0] == "good"
    for attempt in (
        history.rerun(history.pull(3, {"test_cart": KEY_ERROR})),
        history.pull(4, {"test_x": RETRIED}),
    ):
        assert "may have brought a flake" in answer(attempt)[1]


def test_attempts_stand_side_by_side(history, flaky, see):
    first = history.pull(1, jobs={"test": {"test_pay": TIMEOUT}, "lint": {}})
    history.rerun(first)
    page = see(f"/runs/{first.run.key}")
    rows = page.card("Jobs, by attempt").xpath(".//tbody/tr")
    assert {row[0].text: [title.split()[0] for title in row.xpath("td//@title")] for row in rows} == {
        "test": ["Failed", "Passed"],
        "lint": ["Passed", "Didn't"],
    }
    assert "Since then: Passed on attempt 2." in words(page.root.get_element_by_id("attempt-1"))


def test_a_long_list_of_failures_is_capped_with_its_count(history, see):
    history.main()
    red = history.pull(1, {f"test_{number}": KEY_ERROR for number in range(40)})
    page = see(f"/runs/{red.run.key}")
    assert (len(page.all("finding")), "The 30 most urgent of 40" in page.text) == (30, True)
    assert len(see(f"/runs/{red.run.key}", more=1).all("finding")) == 40


def test_a_reports_failure_shows_the_log_of_its_twin_at_the_cause(history, flaky, see, on_github):
    red = history.pull(1, {"test_cart": KEY_ERROR})
    add_file(red, quiet_pytest_log({"test_cart": KEY_ERROR}))
    [judged] = history.judged(red)
    assert judged.failure.as_read.excerpt is None
    output = see(see(f"/runs/{red.run.key}").root.xpath("//@hx-get")[0])
    [cause] = output.root.find_class("error")
    path, _, anchor = cause[0].get("href").partition("#")
    page = see(path)
    assert words(page.root.get_element_by_id(anchor)) == words(cause) == f"{anchor[1:]} E KeyError: 'rate'"
    assert page.link("gateway.py") == f"{on_github}/blob/{red.run.sha}/shop/gateway.py#L41"


def test_a_pull_request_answers_for_its_newest_commit(history, flaky, see):
    history.pull(1, {"test_cart": KEY_ERROR})
    history.pull(1, {"test_pay": TIMEOUT})
    page = see("/pulls/1")
    assert "Probably not yours" in page.all("answer")[0]
    assert [row.split()[0] for row in page.rows] == ["Failed"]
    store.record_pull(history.repository, 1, head_sha="f" * 40, updated_at=history.now)
    assert "no run of its newest commit" in see("/pulls/1").all("answer")[0]


def test_a_pull_request_is_as_red_as_its_worst_workflow(history, flaky, see):
    red, green = history.pull(1, {"test_cart": KEY_ERROR}).run, history.pull(1).run
    history.repository.runs.filter(pk=red.pk).update(sha=green.sha, workflow="other.yml")
    assert "This may be yours" in see("/pulls/1").all("answer")[0]


def test_runs_can_be_searched_and_filtered(history, flaky, see):
    red = history.pull(17, {"test_cart": KEY_ERROR})
    [judged] = history.judged(red)
    assert len(see("/runs").rows) == 9
    for query in (
        *({"q": "#17"}, {"q": red.run.sha[:8]}, {"q": red.run.key}, {"q": "CHANGE-17"}),
        *({"test": judged.test.pk}, {"cluster": judged.fingerprint.cluster_id}),
        {"verdict": "new", "branch": ":changes"},
    ):
        page = see("/runs", **query)
        assert (page.names, page.link("Change 17").partition("?")[0]) == (
            ["Change 17"],
            f"{SHOP}/runs/{red.run.key}",
        )
    assert [row.startswith("Passed on re-run") for row in see("/runs", verdict="flaky").rows] == [True] * 2
