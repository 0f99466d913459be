import io
from datetime import timedelta
from itertools import permutations

import pytest

from analysis.files import read_file
from history import store
from history.models import Failure, PullRequest, Run
from ingest.files import store_files
from ingest.upload_metadata import UploadMetadata
from ingest.upload_runs import run_key
from tests.builders import KEY_ERROR, History, junit, quiet_pytest_log

A, B = "a" * 40, "b" * 40
GREEN, RED = junit({"test_pay": None}), junit({"test_pay": KEY_ERROR})
LINT = junit({"test_style": None})


@pytest.fixture
def history(db):
    return History()


def read(*bodies):
    return [file for body in bodies for file in read_file("report.xml", io.BytesIO(body))]


def upload(history, *bodies, at=None, **origin):
    history.now += timedelta(minutes=1)
    sent = UploadMetadata(is_live=True, **origin)
    return store_files(history.repository, sent, read(*bodies or [GREEN]), at or history.now).run


def failed_jobs():
    return list(Failure.objects.counted().values_list("job__name", flat=True))


@pytest.mark.parametrize(
    ("senders", "expected"),
    [
        ([{"pr": 5}, {}, {"branch": "main"}], ("pull_request", "", "", False)),
        ([{"pr": 5}, {"branch": "fix", "commit": A}, {"commit": A[:7]}], ("pull_request", "fix", A, False)),
        ([{"branch": "fix"}, {}], ("push", "fix", "", False)),
        ([{"commit": A}, {}], ("push", "main", A, True)),
    ],
)
def test_a_run_is_the_same_whichever_sender_comes_first(history, senders, expected):
    for key, order in enumerate(permutations(senders)):
        for sender in order:
            upload(history, run=str(key), **sender)
    assert set(Run.objects.values_list("event", "branch", "sha", "is_tracked")) == {expected}


def test_builds_that_share_a_number_stay_apart(history):
    builds = [{"pr": 5, "commit": A}, {"pr": 6, "commit": B}, {"pr": 7, "commit": B}, {"pr": 8}]
    for build in builds * 2:
        upload(history, RED, run="1", **build)
    keys = ["1", "1-bbbbbbb", "1-bbbbbbb-pr7", "1-pr8"]
    assert list(Run.objects.order_by("pull__number").values_list("key", flat=True)) == keys
    assert [run_key(history.repository, UploadMetadata(run="1", **build)) for build in builds] == keys
    assert len(failed_jobs()) == 4


def test_a_run_that_github_described_takes_files_whatever_commit_they_name(history):
    run = history.pull(1).run
    assert upload(history, run=run.key, commit=A) == run


def test_a_late_upload_for_an_older_commit_leaves_the_head(history):
    for run, commit, job in (("old", A, "unit"), ("new", B, "unit"), ("old", A, "browser")):
        upload(history, run=run, commit=commit, job=job, pr=5)
    assert PullRequest.objects.get().head_sha == B


@pytest.mark.parametrize(
    ("senders", "default"),
    [
        ([{"branch": "fix"}, {"branch": "master"}], "master"),
        ([{"branch": "master", "pr": 1}, {"branch": "main"}, {"branch": "master"}], "main"),
    ],
)
def test_master_is_the_default_branch_unless_main_has_run(history, senders, default):
    for sender in senders:
        upload(history, **sender)
    history.repository.refresh_from_db()
    assert history.repository.default_branch == Run.objects.get(is_tracked=True).branch == default


@pytest.mark.parametrize(("runner", "uploads"), [("", [[LINT, RED]]), ("two", [[LINT], [RED]])])
def test_one_file_in_common_does_not_move_an_upload_to_another_job(history, runner, uploads):
    attempt = history.pull(1, jobs={"linux": {}}, runner_name="one")
    with store.updating_attempt(attempt):
        store.record_file(attempt.jobs.get(), *read(LINT))
    for bodies in uploads:
        upload(history, *bodies, run=attempt.run.key, job="windows", runner=runner)
    assert failed_jobs() == ["windows"]
    assert attempt.jobs.get(name="windows").reports.count() == 2


@pytest.mark.parametrize(("seconds", "jobs"), [(2, ["Unit tests"]), (60, ["Unit tests", "unit"])])
def test_our_clock_may_be_a_little_ahead_of_githubs(history, seconds, jobs):
    log = quiet_pytest_log({"test_pay": KEY_ERROR})
    attempt = history.pull(1, jobs={"Unit tests": log}, runner_name="one")
    at = attempt.jobs.get().finished_at + timedelta(seconds=seconds)
    upload(history, RED, at=at, run=attempt.run.key, job="unit", runner="one")
    assert sorted(failed_jobs()) == jobs


def test_a_whole_runs_log_is_stored_as_its_jobs_and_proves_no_flake(history):
    lines = []
    for name, failed in (("test (3.11)", {"test_pay": KEY_ERROR}), ("test (3.12)", {})):
        lines += [f"{name}\tRun pytest\t{line}\n" for line in quiet_pytest_log(failed).decode().splitlines()]
    files = list(read_file("run.log", io.BytesIO("".join(lines).encode())))
    attempt = store_files(history.repository, UploadMetadata(run="7"), files, history.now)

    assert dict(attempt.jobs.values_list("name", "is_red")) == {"test (3.11)": True, "test (3.12)": False}
    assert history.verdicts(attempt) == ["unknown"]
