from bot import comment, commit_results
from history import store, triage
from history.models import Attempt, Job, PullRequest
from tests.bot.helpers import as_html, as_read, first_line, outside_code
from tests.builders import KEY_ERROR, RETRIED, TIMEOUT, job_log, trace
from tests.flaky_suite import run_suite

FLAKE = {"test_pay": TIMEOUT}
BUG = {"test_cart": KEY_ERROR}
ALL_CLEAR = "Nothing here looks like yours: 1 known flake, safe to re-run"
DISK_FULL = job_log("make", "OSError: [Errno 28] No space left on device")


def text(number=1):
    return comment.render(commit_results.of_pull(PullRequest.objects.get(number=number)))


def another_run(history, first, jobs, workflow="ci.yml"):
    """On the same head."""
    same = {name: getattr(first.run, name) for name in ("sha", "branch", "event", "pull", "base_sha")}
    run = store.record_run(
        history.repository, f"{history.now:%H%M}", created_at=history.now, workflow=workflow, **same
    )
    return history.rerun(Attempt(run=run, number=0), jobs=jobs)


def test_new_failures_come_first_in_full_and_flakes_are_folded(history):
    first_seen = history.test().first_failure.job.attempt.run.sha
    triage.link_issue(history.test(), "https://example.com/issues/4", by="admin")
    history.pull(1, FLAKE | BUG)
    history.summarise()
    shown, folded = text().split("<details>")
    assert first_line(shown) == "1 new failure, 1 known flake"
    assert "test_cart" in shown and 'rate = config["rate"]' in shown and "test_pay" not in shown
    assert "33% of runs (2 of 6 in 30 days; likely 9.7% to 70%)" in as_read(folded)
    assert f"First seen in {first_seen[:7]}" in as_read(folded)
    assert 'href="https://example.com/issues/4"' in as_html(folded)
    assert f'/r/acme/shop/tests/{history.test().pk}"' in as_html(folded)


def test_only_excused_failures_get_the_all_clear(history):
    history.main(jobs={"build": job_log("make", red=False)})
    history.pull(1, FLAKE)
    history.pull(2, jobs={"test": FLAKE, "build": DISK_FULL})
    history.main(BUG)
    history.pull(3, BUG)
    assert [first_line(text(number)) for number in (1, 2, 3)] == [
        ALL_CLEAR,
        "Nothing here looks like yours: 1 known flake, 1 infrastructure failure, safe to re-run",
        "Nothing here looks like yours: 1 base-branch failure",
    ]


def test_no_all_clear_while_a_failure_is_unknown(history):
    history.pull(1, jobs={"test": FLAKE, "lint": None})
    assert first_line(text()) == "We can't tell if it is yours: 1 unexplained failure, 1 known flake"


def test_no_all_clear_while_another_workflow_runs(history):
    other = another_run(history, history.pull(1, FLAKE), {"docs": {}}, "docs.yml")
    assert first_line(text()) == ALL_CLEAR
    Attempt.objects.filter(pk=other.pk).update(is_complete=False, conclusion="")
    assert first_line(text()) == "Still running: 1 known flake so far"


def test_no_all_clear_until_cancelled_jobs_have_finished(history):
    attempt = history.pull(1, jobs={"test": FLAKE, "slow": {}})
    Job.objects.filter(attempt=attempt, name="slow").update(stop="dismissed", conclusion="cancelled")
    assert first_line(text()) == "1 known flake, but 1 job didn't finish"
    again = history.rerun(attempt, jobs={"slow": {}})
    Attempt.objects.filter(pk=again.pk).update(conclusion="failure")
    assert first_line(text()) == ALL_CLEAR


def test_no_all_clear_for_a_run_that_was_cancelled(history):
    Attempt.objects.filter(pk=history.pull(1, FLAKE).pk).update(conclusion="cancelled")
    assert first_line(text()) == "1 known flake, but 1 run didn't finish"


def test_a_run_that_left_nothing_is_not_green(history):
    attempt = history.pull(1)
    attempt.jobs.all().delete()
    for conclusion in ("startup_failure", "action_required", "cancelled", "failure"):
        Attempt.objects.filter(pk=attempt.pk).update(conclusion=conclusion, finished_at=None)
        assert first_line(text()).startswith("We can't tell: 1 run ")


def test_while_it_runs_a_known_flake_deserves_comment_only_once_its_job_is_red(history):
    attempt = history.pull(1, FLAKE)
    Attempt.objects.filter(pk=attempt.pk).update(is_complete=False, conclusion="")
    assert commit_results.of_pull(attempt.run.pull).deserves_comment
    attempt.jobs.update(conclusion="")
    assert not commit_results.of_pull(attempt.run.pull).deserves_comment


def test_it_is_about_the_newest_head_even_before_that_has_runs(history):
    history.pull(1, BUG)
    PullRequest.objects.update(head_sha="f" * 40)
    assert as_read(text()) == "⏳ Waiting for the runs to finish on fffffff. Details"


def test_only_the_newest_run_of_a_workflow_counts(history):
    another_run(history, history.pull(1, BUG), {"test": FLAKE})
    assert first_line(text()) == ALL_CLEAR


def test_a_failed_job_that_was_not_rerun_still_stands(history):
    history.main(jobs={"other": {}})
    again = history.rerun(history.pull(1, jobs={"test": FLAKE, "other": BUG}), jobs={"test": {}})
    Attempt.objects.filter(pk=again.pk).update(conclusion="failure")
    assert first_line(text()) == "1 new failure"


def test_a_new_failure_is_not_forgotten_when_its_rerun_dies_early(history):
    history.rerun(history.pull(1, BUG), jobs={"test": DISK_FULL})
    assert first_line(text()) == "1 possible new flake, 1 infrastructure failure"


def test_once_green_it_is_one_line(history):
    attempt = history.rerun(history.pull(1, FLAKE))
    assert as_read(text()) == f"✅ All green on {attempt.run.sha[:7]}. Details"


def test_green_still_mentions_a_flake_that_the_change_may_have_brought(history):
    history.rerun(history.pull(1, BUG))
    history.pull(2, {"test_cart": RETRIED})
    for number in (1, 2):
        [line] = as_read(text(number)).splitlines()
        assert "All green" in line and "may have brought a flake: tests/test_shop.py::test_cart" in line
    history.pull(1)
    history.summarise()
    assert "test_cart failed on an earlier push" in as_read(text())


def test_a_bug_that_a_later_push_mended_is_no_flake(history):
    history.pull(1, BUG)
    history.pull(1)
    history.summarise()
    assert "flake" not in as_read(text())


def test_a_flake_that_blocked_nothing_is_no_news(history):
    attempt = history.pull(1, FLAKE)
    Attempt.objects.filter(pk=attempt.pk).update(conclusion="success")
    assert "1 known failure didn't fail the build" in as_read(text())
    assert not commit_results.of_pull(attempt.run.pull).deserves_comment


def test_one_cause_across_twenty_jobs_is_one_row(history):
    names = [f"test (shard {number}/20)" for number in range(1, 21)]
    history.pull(1, jobs=dict.fromkeys(names, BUG))
    read = as_read(text())
    assert first_line(text()) == "1 new failure"
    assert (read.count("test_cart"), read.count("KeyError")) == (1, 1)
    assert "in 20 jobs" in read


def test_a_long_trace_is_cut_to_its_frames_and_error(history):
    history.pull(1, jobs={"test": run_suite("flake").report})
    shown = text().split("```")[1].splitlines()[1:]
    assert shown[:2] == ["test_shop.py:17 in test_pay", '    assert charge(12) == {"paid": 12}']
    assert len(shown) == 5 and shown[-1].startswith("TimeoutError: no reply from port")


def test_it_fits_github_however_much_fails(history):
    def error(kind):
        return (
            trace(f"{chr(65 + kind)}Error: " + "𝕩" * 500, f"step_{chr(97 + kind)}", "𝕪" * 500)
            + "\nE   𝕫" * 50
        )

    history.pull(1, {f"test_{'𝕨' * 200}[{number}]": error(number % 26) for number in range(100)})
    assert first_line(text()) == "100 new failures"
    assert len(text().encode()) < 65_535
    assert comment.is_marked(text())


def test_no_name_or_error_can_mention_link_or_format(history):
    nasty = "``` @everyone </details><img src=x> [x](https://example.com/evil) #12 **evil** `"
    results = {f"test_{nasty}": trace(f"ValueError: {nasty}\n````\n{nasty}")}
    history.flake(f"test_flaky{nasty}", trace(f"OSError: {nasty}"), times=1, clean=1)
    history.pull(1, jobs={"test": {f"test_flaky{nasty}": trace(f"OSError: {nasty}")} | results, nasty: None})
    assert as_read(text()).count("@everyone") >= 5
    assert not any(word in outside_code(text()) for word in ("@everyone", "<img", "evil", "#12"))
    assert outside_code(text()).count("</details>") == 1
