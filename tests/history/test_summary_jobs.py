"""A red job is left out only when its times and its log both show that it sums up other jobs."""

import io
from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from analysis.files import read_file
from history import store
from history.models import Attempt, Failure, Job, Report
from tests.builders import KEY_ERROR, job_log

SUMMARY_LOG = job_log("exit 1")
OWN_ERROR_LOG = job_log("npm run size", "The bundle is over its budget")


def add_late_job(attempt, name, log, *, waited=True):
    start = attempt.finished_at if waited else attempt.started_at
    with store.updating_attempt(attempt):
        times = {"started_at": start, "finished_at": start + timedelta(seconds=9)}
        job = store.record_job(attempt, name, github_id=1, conclusion="failure", **times)
        if log:
            [file] = read_file("job.log", io.BytesIO(log))
            store.record_file(job, file)
    return job


@pytest.mark.parametrize("name", ["all-green", "migrations"])
def test_a_summary_job_is_no_failure_whatever_its_name(history, name):
    attempt = history.pull(1, {"test_pay": KEY_ERROR})
    add_late_job(attempt, name, SUMMARY_LOG)
    assert history.verdicts(attempt) == ["new"]


@pytest.mark.parametrize("name", ["all-green", "build-all", "coverage gate", "compass"])
@pytest.mark.parametrize("log", [OWN_ERROR_LOG, None])
def test_a_name_does_not_excuse_a_job_with_its_own_error_or_no_log(history, name, log):
    attempt = history.pull(1, {"test_pay": KEY_ERROR})
    add_late_job(attempt, name, log)
    assert history.verdicts(attempt) == ["new", "unknown"]


def test_a_job_that_did_not_wait_for_the_failed_one_is_a_failure(history):
    attempt = history.pull(1, {"test_pay": KEY_ERROR})
    add_late_job(attempt, "all-green", SUMMARY_LOG, waited=False)
    assert history.verdicts(attempt) == ["new", "unknown"]


@pytest.mark.parametrize(
    ("log", "verdicts"),
    [
        (job_log('test "failure" = success'), ["new"]),
        (job_log("./ci/check", "A required job failed."), ["new"]),
        (SUMMARY_LOG, ["new", "unknown"]),
    ],
)
def test_a_job_that_says_what_it_sums_up_need_not_wait_for_every_other(history, log, verdicts):
    attempt = history.pull(1, {"test_pay": KEY_ERROR})
    add_late_job(attempt, "all-green", log)
    with store.updating_attempt(attempt):
        times = {"started_at": attempt.started_at, "finished_at": attempt.finished_at + timedelta(minutes=3)}
        store.record_job(attempt, "benchmarks", github_id=2, conclusion="success", **times)
    assert history.verdicts(attempt) == verdicts


def test_a_summary_job_that_fails_after_green_jobs_is_a_failure(history):
    attempt = history.pull(1)
    add_late_job(attempt, "all-green", SUMMARY_LOG)
    assert history.verdicts(attempt) == ["unknown"]


@pytest.mark.parametrize(
    ("log", "verdicts"),
    [(SUMMARY_LOG, ["new"]), (OWN_ERROR_LOG, ["new", "unknown"]), (None, ["new", "unknown"])],
)
def test_an_upgrade_brings_back_the_jobs_that_were_dropped_for_their_name(history, log, verdicts):
    attempt = history.pull(1, {"test_pay": KEY_ERROR})
    job = add_late_job(attempt, "build-all", log)
    # This is how the first release stored a job that it dropped.
    Job.objects.filter(pk=job.pk).update(is_red=False)
    Report.objects.update(is_summary_job=False)
    Failure.objects.filter(job=job, report=None).delete()
    Failure.objects.filter(job=job).update(is_counted=False)
    assert history.verdicts(attempt) == ["new"]

    migration = import_module("history.migrations.0003_summary_jobs")
    migration.review_dropped_jobs(apps, SimpleNamespace(connection=connection))
    assert history.verdicts(attempt) == verdicts
    assert not history.repository.pending_updates.exists()
    with store.updating_attempt(Attempt.objects.get(pk=attempt.pk)):
        pass  # as when a late file arrives
    assert history.verdicts(attempt) == verdicts
