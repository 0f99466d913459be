from datetime import timedelta

import pytest

from history.models import Failure, Job
from ingest.github import jobs
from tests.builders import KEY_ERROR
from tests.fake_github import job
from tests.fake_github.fixtures import sync
from tests.fake_github.jobs import (
    FAIL_FAST,
    NO_RUNNER,
    RUNNER_LOST,
    SUPERSEDED,
    TIMED_OUT,
    UNPAID,
    never_started,
    published_check,
)
from tests.fake_github.world import Run

GREEN = {"test_pay": None}
RED = {"test_pay": KEY_ERROR}


def cancelled(name="test", **fields):
    return job(name, conclusion="cancelled", **fields)


def stops():
    return dict(Job.objects.values_list("name", "stop"))


@pytest.mark.parametrize(
    ("ended", "stop", "causes"),
    [
        (cancelled(annotation=TIMED_OUT), "timeout", ["timeout"]),
        (cancelled(annotation=SUPERSEDED), "dismissed", []),
        (cancelled(annotation=FAIL_FAST), "dismissed", []),
        (cancelled(annotation="The run was canceled by @author."), "dismissed", []),
        (cancelled(annotation="Something that GitHub says from next year."), "", ["cancelled"]),
        (job(conclusion="failure", annotation=RUNNER_LOST, is_killed=True, log=404), "runner", ["runner"]),
        (job(conclusion="failure", is_killed=True, log=404), "runner", ["runner"]),
        (job(conclusion="failure", is_killed=True), "", ["unknown"]),
        (job(conclusion="failure", annotation=SUPERSEDED, log=410), "", ["unknown"]),
        (never_started(conclusion="cancelled", annotation=NO_RUNNER), "runner", ["runner"]),
        (never_started(conclusion="timed_out", annotation=NO_RUNNER), "runner", ["runner"]),
        (never_started(annotation=UNPAID), "runner", ["runner"]),
        (never_started(annotation=UNPAID, labels=()), "runner", ["runner"]),  # it named a runner group
        (never_started(conclusion="cancelled", labels=()), "", ["cancelled"]),
        (never_started(annotation="The deployment was rejected."), "", ["unknown"]),
        (job(conclusion="failure", annotation=UNPAID, log=410), "", ["unknown"]),  # its own step said so
        (job(conclusion="failure", labels=()), "", ["unknown"]),
    ],
)
def test_annotations_log_and_shape_tell_why_a_job_stopped(shop, ended, stop, causes):
    shop.push(ended)
    sync(shop)
    assert stops() == {"test": stop}
    assert list(Failure.objects.counted().values_list("cause", flat=True)) == causes


def test_a_timeout_is_not_dismissed_with_the_siblings_that_it_cancels(shop):
    shop.push(cancelled("test (a)", annotation=FAIL_FAST), cancelled("test (b)", annotation=TIMED_OUT))
    sync(shop)
    assert stops() == {"test (a)": "dismissed", "test (b)": "timeout"}


def test_a_superseded_matrix_costs_one_look_at_annotations_and_no_log(github, shop):
    shop.push(*(cancelled(f"test ({number})", annotation=SUPERSEDED) for number in range(5)))
    sync(shop)
    assert set(stops().values()) == {"dismissed"}
    assert len(github.asked("GET .*/(annotations|logs)")) == 1


def test_without_annotations_only_a_telling_shape_dismisses_a_job(github, shop):
    github.denied = {"checks: read"}
    shop.push(
        job("test (a)", RED),
        cancelled("test (sibling)", seconds=70),
        cancelled("test (hung)", seconds=1200),
        cancelled("docs", seconds=70),
    )
    old = shop.push(cancelled("superseded"))
    newer = Run(shop, old.sha, "main", "push", "ci.yml", old.attempts[0].updated - timedelta(seconds=10))
    newer.start([], outcome="skipped")
    shop.runs.append(newer)
    repository = sync(shop)
    assert {name for name, stop in stops().items() if stop} == {"test (sibling)", "superseded"}
    assert repository.connection.missing_permissions == ["Checks: read"]


@pytest.mark.parametrize("log", [404, 410, b""])
def test_a_red_job_without_a_log_stays_red(shop, log):
    shop.push(job("test", RED, report=False, log=log))
    sync(shop)
    assert Job.objects.values_list("log", "is_red").get() == (Job.Log.MISSING, True)


def test_a_log_past_the_limit_is_refused_by_name(shop, monkeypatch):
    monkeypatch.setattr("ingest.github.downloads.LOG_BYTES", 2**20)
    shop.push(job("test", RED, report=False, log=b"x" * (2**20 + 1)))
    assert "limit of 1 MB" in sync(shop).refused_files.get(name="test.log").reason
    assert Job.objects.get().is_red


def test_green_jobs_that_never_run_tests_are_no_longer_read(shop, monkeypatch):
    monkeypatch.setattr(jobs, "SAMPLE_ONE_IN", 2**62)
    for _ in range(6):
        shop.push(job("lint"), job("test", GREEN, report=False))
    shop.push(job("lint", conclusion="failure"))
    sync(shop)
    read = Job.objects.filter(log=Job.Log.READ)
    assert read.filter(name="test").count() == 6
    assert read.filter(name="lint", conclusion="success").count() == jobs.LOGS_TO_LEARN_FROM
    assert read.filter(name="lint", conclusion="failure").count() == 1


@pytest.mark.parametrize("conclusion", ["failure", "success", "neutral", None])
def test_a_check_run_that_an_action_published_is_no_job(shop, conclusion):
    shop.catch_up(minutes_ago=4)
    shop.push(job("test", RED), published_check(conclusion=conclusion), outcome="failure")
    sync(shop)
    assert list(Job.objects.values_list("name", "attempt__is_complete")) == [("test", True)]
