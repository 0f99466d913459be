"""The comment and check of a pull request whose tests run in another CI, which uploads its files."""

import io
from datetime import timedelta

import pytest
from django.utils import timezone

from analysis.files import read_file
from history.models import Attempt, Repository
from ingest.files import store_files
from ingest.upload_metadata import UploadMetadata
from tests.analysis.test_early_stops import printed
from tests.bot.helpers import announce, work_outbox
from tests.bot.test_checks import check_of
from tests.fake_github.fixtures import install_app, sync
from tests.flaky_suite import quarantine
from verdicts.summarising import summarise

FLAKE = printed("incomplete/vitest-flake.xml")
GREEN = FLAKE[: FLAKE.index("<failure")] + FLAKE.partition("</failure>")[2]


@pytest.fixture
def shop(github, db):
    shop = github.add_repository("acme/shop")
    install_app(github, shop)
    return shop


@pytest.fixture
def repository(shop):
    repository = sync(shop, "--comment")
    Repository.objects.update(check_mode="on")
    repository.refresh_from_db()
    return repository


@pytest.fixture
def pull(github, shop, repository):
    pull = shop.open_pull()
    pull.sha = shop.commit(pull.branch)
    announce(github, pull, "pull_request", "opened")
    return pull


def upload(repository, text, minutes_ago=0, **metadata):
    files = list(read_file("output", io.BytesIO(text.encode())))
    received = timezone.now() - timedelta(minutes=minutes_ago)
    store_files(repository, UploadMetadata(is_live=True, **metadata), files, received)


def test_the_check_wants_the_log_of_a_report_that_can_hide_a_failure(shop, repository, pull):
    on_main = {"run": "main-1", "job": "unit", "commit": shop.branches["main"]}
    upload(repository, FLAKE, 60, **on_main)
    upload(repository, GREEN, 50, attempt=2, **on_main)
    summarise(repository)
    quarantine(repository, "pays")

    on_pull = {"run": "pr-1", "job": "unit", "commit": pull.sha, "pr": pull.number}
    upload(repository, FLAKE, **on_pull)
    work_outbox()
    assert check_of(pull)["conclusion"] == "failure"
    assert "a report of vitest can leave out a failure" in check_of(pull)["output"]["summary"]

    upload(repository, printed("incomplete/vitest-flake.log"), **on_pull)
    work_outbox()
    assert check_of(pull)["conclusion"] == "success"


def test_the_check_stops_waiting_for_a_usual_job_when_the_pages_do(repository, pull):
    for job in ("unit", "e2e"):
        upload(repository, GREEN, 60, run="main-1", job=job)
    upload(repository, GREEN, run="pr-1", job="unit", commit=pull.sha, pr=pull.number)
    work_outbox()
    assert check_of(pull)["status"] == "in_progress"

    Attempt.objects.filter(run__key="pr-1").update(finished_at=timezone.now() - timedelta(hours=7))
    assert work_outbox() == []
    assert check_of(pull)["output"]["title"] == "We can't tell: 1 expected job never reported"


def test_an_upload_from_the_merge_queues_branch_gets_the_check_on_its_commit(shop, repository, pull):
    branch = "gh-readonly-queue/main/pr-1-1a2b3c"
    sha = shop.commit(branch)
    upload(repository, FLAKE, run="queue-1", job="unit", commit=sha, branch=branch)
    work_outbox()
    assert [(check["head_sha"], check["conclusion"]) for check in shop.check_runs] == [(sha, "failure")]
