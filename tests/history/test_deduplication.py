"""A failure that both a log and a report describe counts once, in whichever of a job's files we look."""

import io

import pytest

from analysis.files import read_file
from history import store
from history.models import Failure
from tests.builders import KEY_ERROR, TIMEOUT, job_log, junit, quiet_pytest_log, trace


def store_files(history, *bodies):
    attempt = history.main(jobs={"test": None})
    job = attempt.jobs.get()
    reports = []
    with store.updating_attempt(attempt):
        for body in bodies:
            [file] = read_file("output", io.BytesIO(body))
            reports.append(store.record_file(job, file))
    return reports


def failure_ids(report):
    return sorted(report.failures.values_list("pk", flat=True))


def test_all_of_a_jobs_files_give_the_failures_that_are_counted(history):
    log, report = store_files(
        history, quiet_pytest_log({"test_pay": TIMEOUT}), junit({"test_pay": TIMEOUT, "test_cart": None})
    )
    assert store.distinct_failure_ids([log, report]) == failure_ids(report)
    assert [failure.pk for failure in Failure.objects.counted()] == failure_ids(report)


def test_a_log_alone_keeps_the_failure_that_a_report_would_replace(history):
    log, _ = store_files(history, quiet_pytest_log({"test_pay": TIMEOUT}), junit({"test_pay": TIMEOUT}))
    assert len(failure_ids(log)) == 1
    assert store.distinct_failure_ids([log]) == failure_ids(log)


def test_another_exception_in_the_log_is_another_failure(history):
    log, report = store_files(
        history, quiet_pytest_log({"test_pay": KEY_ERROR}), junit({"test_pay": TIMEOUT})
    )
    assert store.distinct_failure_ids([log, report]) == failure_ids(log) + failure_ids(report)


def test_a_log_that_has_the_child_processs_error_is_counted_in_place_of_the_report(history):
    error = trace("subprocess.CalledProcessError: Command 'export' returned non-zero exit status 1.")
    stderr = "\n----- Captured stderr call -----\nexporting\nfatal: the lock is held"
    log, report = store_files(
        history, quiet_pytest_log({"test_pay": error + stderr}), junit({"test_pay": error})
    )
    assert store.distinct_failure_ids([log, report]) == failure_ids(log)
    assert Failure.objects.counted().get().as_read.text.endswith("[and also]\n\nfatal: the lock is held")


def test_a_report_explains_a_failed_test_step_but_no_other_step(history):
    log, report = store_files(history, job_log("make test", "oh no"), junit({"test_pay": TIMEOUT}))
    assert store.distinct_failure_ids([log, report]) == failure_ids(report)
    log, report = store_files(history, job_log("make deploy", "oh no"), junit({"test_pay": TIMEOUT}))
    assert store.distinct_failure_ids([log, report]) == failure_ids(log) + failure_ids(report)


@pytest.mark.parametrize(("in_report", "passed_on_retry"), [(TIMEOUT, True), (KEY_ERROR, False)])
def test_a_log_tells_that_the_failure_in_a_report_passed_on_retry(history, in_report, passed_on_retry):
    first = ["=== FAILURES ===", "___ test_pay ___", *TIMEOUT.splitlines(), "=== short test summary info ==="]
    first += ["FAILED tests/test_shop.py::test_pay", "1 failed, 1 passed in 0.1s"]
    log = job_log("pytest -q || pytest -q --lf", *first, "1 passed in 0.1s", red=False)
    store_files(history, log, junit({"test_pay": in_report, "test_cart": None}))
    assert Failure.objects.counted().get(test__title="test_pay").passed_on_retry == passed_on_retry
