"""What counts as a run, and what as a flake."""

import io
from datetime import timedelta

import pytest

from analysis.files import read_file
from history import store
from history.models import Evidence, Failure, Job
from history.queries.period_stats import PeriodStats
from history.queries.scope import CHANGES, RunScope
from history.rollups import RollupBuilder
from tests.builders import KEY_ERROR, SKIP, TIMEOUT, History, job_log, junit, quiet_pytest_log

FLAKED = {"test_pay": TIMEOUT}


def rate(history, name="test_pay", **scope):
    test = history.test(name)
    return tuple(PeriodStats(RunScope(history.repository, **scope)).rates([test.pk])[test.pk])


def add_file(attempt, body, job="test"):
    with store.updating_attempt(attempt):
        found = attempt.jobs.get(name=job)
        for file in read_file("more", io.BytesIO(body)):
            store.record_file(found, file)


def test_only_first_tries_count(history):
    history.rerun(history.rerun(history.main(FLAKED), FLAKED))
    assert rate(history) == (1, 3)


def test_later_evidence_makes_earlier_failures_flakes_rerun_or_not(history):
    history.pull(1, FLAKED)
    assert rate(history) == (0, 3)
    history.rerun(history.main(FLAKED))
    assert rate(history) == (2, 4)


def test_a_real_breakage_stays_in_runs_and_out_of_flakes(history):
    history.flake(times=2)
    history.main(FLAKED, times=6)
    history.pull(1, FLAKED)
    history.main({"test_pay": KEY_ERROR})
    history.main()
    assert rate(history) == (2, 31)


def test_a_test_that_is_only_skipped_is_listed_with_no_runs(history):
    history.main({"test_old": SKIP})
    history.main(jobs={"test": None}, conclusion="success")
    assert rate(history, "test_old") == (0, 0)
    assert rate(history) == (0, 4), "a green job that we haven't read counts for the tests known there"


def test_a_log_that_names_only_failures_passes_the_others_earlier_and_later(db):
    history = History()
    history.main(jobs={"test": quiet_pytest_log()}, times=3)
    history.rerun(history.main(jobs={"test": quiet_pytest_log(FLAKED)}), jobs={"test": quiet_pytest_log()})
    history.main(jobs={"test": quiet_pytest_log({"test_cart": KEY_ERROR})})
    assert rate(history) == (1, 5)


def test_a_green_job_that_we_havent_read_proves_nothing(history):
    history.rerun(history.main(FLAKED), jobs={"test": None}, conclusion="success")
    history.summarise()
    assert not Evidence.objects.exists()


def test_a_rerun_that_died_before_its_tests_proves_nothing(history):
    history.rerun(history.main(FLAKED), jobs={"test": job_log("pip install .", "No space left on device")})
    history.summarise()
    assert not Evidence.objects.exists()


def test_shards_are_one_variant_and_one_shard_vouches_for_no_other(db):
    history = History()
    history.main(jobs={"test (1/2)": quiet_pytest_log(), "test (2/2)": quiet_pytest_log(passed=3)})
    failed = history.main(jobs={"test (1/2)": quiet_pytest_log(FLAKED), "test (2/2)": quiet_pytest_log()})
    second = history.rerun(failed, jobs={"test (2/2)": quiet_pytest_log()})
    assert rate(history) == (0, 2)
    history.rerun(second, jobs={"test (1/2)": quiet_pytest_log()})
    assert rate(history) == (1, 2)


def test_a_failure_told_by_both_log_and_report_counts_once(history):
    attempt = history.main(jobs={"test": quiet_pytest_log(FLAKED)})
    add_file(attempt, junit(history.passing | FLAKED))
    add_file(attempt, junit(history.passing | FLAKED))
    assert (Failure.objects.count(), len(history.judged(attempt))) == (2, 1)
    assert rate(history) == (0, 3)


def test_a_log_that_arrives_late_replaces_the_unknown_failure(history):
    attempt = history.pull(1, jobs={"test": None})
    assert history.verdicts(attempt) == ["unknown"]
    add_file(attempt, quiet_pytest_log(FLAKED))
    assert history.verdicts(attempt) == ["new"]


def test_a_report_that_is_both_uploaded_and_pulled_counts_once(history):
    attempt = history.main(FLAKED)
    with store.updating_attempt(attempt):
        at = attempt.finished_at
        upload = store.record_job(attempt, "yaml-key", started_at=at, finished_at=at)
        for file in read_file("junit.xml", io.BytesIO(junit(history.passing | FLAKED, attempt.started_at))):
            store.record_file(upload, file)
    assert Job.objects.filter(attempt=attempt).count() == 1
    assert len(history.judged(attempt)) == 1
    assert rate(history) == (0, 3)


def test_an_unexplained_failure_is_known_by_the_lines_that_the_last_green_log_lacks(history):
    usual = ["Checking the catalogue", "Checking prices"]
    history.main(jobs={"check": job_log("./check", *usual, red=False)})
    attempt = history.pull(1, jobs={"check": job_log("./check", usual[0], "teapot has no lid", usual[1])})
    [judged] = history.judged(attempt)
    assert judged.failure.as_read.text.strip() == "teapot has no lid"
    assert judged.verdict == "new"


def test_a_period_counts_only_its_own_days_branch_and_workflow(history):
    history.flake(times=1, clean=1)
    history.now += timedelta(days=15)
    history.pull(1, FLAKED)
    history.main()
    assert rate(history) == (2, 6)
    assert rate(history, days=7) == (1, 2)
    assert rate(history, branch="main") == (1, 5)
    assert rate(history, branch=CHANGES) == (1, 1)
    assert rate(history, workflow="other.yml") == (0, 0)


def test_totals_count_what_flakes_cost(history):
    history.rerun(history.main(FLAKED))
    history.rerun(history.pull(1, FLAKED | {"test_cart": KEY_ERROR}), {"test_cart": KEY_ERROR})
    history.summarise()
    assert PeriodStats(RunScope(history.repository)).days.sum().to_dict() == {
        "runs": 4,
        "red_runs": 2,
        "flaky_runs": 2,
        "hidden_runs": 0,
        "reruns": 1,
        "seconds_lost": 300,
        "untimed_jobs": 0,
    }


def test_passes_alone_resolve_a_flake(history):
    history.flake(times=12, clean=1)
    states = []
    for _ in range(14):
        history.main()
        states.append(history.test().state)
    # 12 flakes in 26 runs: a cautious 28.8%, which stays hidden for 14 runs under 1% of the time.
    assert states == ["flaky"] * 13 + ["resolved"]


def test_a_crash_while_summarising_leaves_no_old_day_behind(history, monkeypatch):
    history.pull(1, FLAKED)
    history.summarise()
    history.now += timedelta(days=3)
    history.rerun(history.main(FLAKED))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(RollupBuilder, "rebuild", lambda *_: 1 / 0)
        history.summarise()
    assert rate(history) == (2, 4)


@pytest.mark.parametrize(
    "second", [junit({"test_pay": KEY_ERROR}), quiet_pytest_log({"test_pay": KEY_ERROR})]
)
def test_a_known_flake_in_one_file_doesnt_hide_another_error_in_the_next(history, second):
    history.flake()
    attempt = history.pull(1, FLAKED)
    add_file(attempt, second)
    assert history.verdicts(attempt) == ["new", "known_flake"]


@pytest.mark.parametrize(("step", "failures"), [("./run-tests", 1), ("./check-schema", 2)])
def test_a_report_explains_a_bare_exit_only_of_the_test_step(history, step, failures):
    attempt = history.pull(1, FLAKED)
    add_file(attempt, job_log(step, "out of date"))
    assert len(history.judged(attempt)) == failures


def test_a_linters_report_doesnt_cancel_a_logs_unnamed_passes(history):
    add_file(history.main(jobs={"test": quiet_pytest_log()}), junit({"test_style": None}))
    assert rate(history) == (0, 3)


def test_an_unnamed_pass_counts_once_for_a_renamed_test(history):
    history.main(jobs={"test": quiet_pytest_log({"test_paying": KEY_ERROR})})
    history.main(jobs={"test": quiet_pytest_log()})
    history.repository.tests.filter(title="test_pay").update(joined_to=history.test("test_paying"))
    assert rate(history, "test_paying") == (0, 4)
