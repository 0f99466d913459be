"""An uploaded run hasn't passed while jobs that usually report are missing."""

import io
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.core.management import call_command
from django.db.models import Q
from django.utils import timezone

from analysis.files import read_file
from bot.commit_results import of_pull
from history import store
from history.models import Run
from ingest.files import store_files
from ingest.inbox import inbox
from ingest.models import InboxItem
from ingest.upload_metadata import UploadMetadata
from tests.builders import TIMEOUT, junit

API = "/api/v1/repos/acme/shop"
GREEN = junit({"test_pay": None})
RED = junit({"test_pay": TIMEOUT})


def work():
    while inbox.work_one():
        pass


@pytest.fixture
def stored(history):
    """Stores an upload as if it had come some hours ago."""

    def stored(run, job, hours_ago, body=GREEN, **fields):
        origin = UploadMetadata(run=run, job=job, is_live=True, **fields)
        files = list(read_file("junit.xml", io.BytesIO(body)))
        store_files(history.repository, origin, files, timezone.now() - timedelta(hours=hours_ago))

    return stored


@pytest.fixture(autouse=True)
def usual_runs(stored):
    """Five runs in which `e2e` reported half an hour after `unit`."""
    for hours_ago in range(100, 95, -1):
        stored(f"old-{hours_ago}", "unit", hours_ago)
        stored(f"old-{hours_ago}", "e2e", hours_ago - 0.5)


@pytest.fixture
def post(token_client):
    def post(route, body=GREEN, **parameters):
        reply = token_client.post(f"{API}/{route}?{urlencode(parameters)}", body, "application/xml")
        assert reply.status_code in (200, 202), reply.content
        return reply

    return post


@pytest.fixture
def state(token_client):
    def state(run):
        answer = token_client.get(f"{API}/runs/{run}").json()
        return answer["outcome"], answer["answer"]["standing"]

    return state


def test_a_run_is_running_everywhere_until_its_usual_jobs_have_reported(post, state, member_client, history):
    post("uploads", run="b", job="unit", pr=5)
    work()
    assert state("b") == ("running", "running")
    assert member_client.get(f"{API}/runs").json()["items"][0]["outcome"] == "running"
    assert member_client.get(f"{API}/pulls/5").json()["answer"]["standing"] == "running"
    assert of_pull(Run.objects.get(key="b").pull).headline == "Waiting for the runs to finish"
    assert "that we expect: e2e" in member_client.get("/r/acme/shop/runs/b").text

    post("uploads", run="b", job="e2e", pr=5)
    work()
    assert state("b") == ("passed", "passed")


@pytest.mark.parametrize("route", ["uploads", "gate", "finish"])
def test_a_sender_can_say_that_a_run_is_finished(post, state, route):
    post("uploads", run="b", job="unit")
    work()
    post(route, run="b", job="unit", branch="main", finished="true")
    work()
    assert state("b") == ("passed", "passed")
    post("uploads", run="b", job="lint")
    work()
    assert state("b") == ("passed", "passed")


def test_the_word_does_not_overtake_an_upload_that_is_yet_to_be_read(post, state):
    post("uploads", run="b", job="unit")
    work()
    post("uploads", RED, run="b", job="e2e")
    post("finish", run="b")
    inbox.work_one(Q(kind="finish"))
    assert state("b") == ("running", "running")
    InboxItem.objects.update(due_at=timezone.now())
    work()
    assert state("b")[0] == "failed"
    assert not InboxItem.objects.filter(kind="finish").exists()


def test_finishing_needs_a_run(token_client, post):
    reply = token_client.post(f"{API}/finish")
    assert (reply.status_code, "run is missing" in reply.json()["detail"]) == (400, True)
    post("finish", run="unheard-of")
    work()
    assert not Run.objects.filter(key="unheard-of").exists()


def test_files_that_name_no_run_wait_for_nothing(post, state):
    post("uploads", job="unit")
    post("gate", job="unit")
    work()
    for run in Run.objects.exclude(key__startswith="old-"):
        assert state(run.key) == ("passed", "passed")


def test_a_job_that_never_reports_is_no_pass(stored, state, token_client):
    stored("b", "unit", 7)
    stored("c", "unit", 7, RED)
    assert state("b") == ("incomplete", "unsure")
    assert "1 expected job never reported" in token_client.get(f"{API}/runs/b").json()["answer"]["headline"]
    assert state("c")[0] == "failed"


def test_a_job_that_was_removed_is_missed_in_three_runs(stored, state):
    outcomes = []
    for hours_ago in range(50, 40, -2):
        stored(f"new-{hours_ago}", "unit", hours_ago)
        outcomes.append(state(f"new-{hours_ago}")[0])
    assert outcomes == ["incomplete"] * 3 + ["passed"] * 2


def test_runs_that_wait_for_a_slow_job_do_not_make_it_unusual(stored, state):
    for number in range(8):
        stored(f"burst-{number}", "unit", 0.2 - number / 100)
    assert state("burst-7")[0] == "running"


def test_a_rerun_waits_for_the_jobs_that_were_red(stored, state):
    for job, body in [("unit", RED), ("e2e", RED), ("lint", GREEN)]:
        stored("b", job, 1, body)
    stored("b", "unit", 0.5, attempt=2)
    assert state("b")[0] == "running"
    stored("b", "e2e", 0.4, attempt=2)
    assert state("b")[0] == "passed_on_rerun"


def test_another_workflow_and_a_job_of_tracked_branches_are_not_awaited(stored, state):
    stored("docs", "unit", 1, workflow="docs.yml")
    assert state("docs")[0] == "passed"
    for number in range(1, 5):
        stored(f"pull-{number}", "unit", 20 - 2 * number, pr=number)
    stored("main", "unit", 1)
    assert (state("pull-4")[0], state("main")[0]) == ("passed", "running")


def test_githubs_conclusion_ends_the_wait(stored, state):
    stored("b", "unit", 1)
    store.record_attempt(Run.objects.get(key="b"), 1, started_at=timezone.now(), conclusion="success")
    assert state("b") == ("passed", "passed")


def test_an_import_is_finished_unless_it_is_one_job_of_a_named_run(state, tmp_path):
    report = tmp_path / "junit.xml"
    report.write_bytes(GREEN)
    command = ["import", str(report), "--repo", "acme/shop", "--job", "unit"]
    call_command(*command)
    assert state(Run.objects.latest("pk").key)[0] == "passed"
    call_command(*command, "--run", "b")
    assert state("b")[0] == "running"
    call_command(*command, "--run", "b", "--finished")
    assert state("b")[0] == "passed"
