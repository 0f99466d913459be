"""What the check run and re-runs make of GitHub's odd jobs and refused files."""

import pytest

from history.models import Job, Repository
from ingest.inbox import inbox
from tests.bot.helpers import announce, first_line, real_job, work_outbox
from tests.fake_github import bad_gateway, forbidden, job
from tests.fake_github.fixtures import install_app, post, sync, work
from tests.fake_github.jobs import NO_RUNNER, UNPAID, never_started, published_check
from tests.flaky_suite import quarantine

ARTIFACT = "GET actions/artifacts/.*/zip"
ARTIFACT_LISTING = "GET actions/runs/.*/artifacts"


@pytest.fixture
def repository(github, shop):
    """Its flake is quarantined, and both the required check and re-runs are on."""
    install_app(github, shop)
    repository = sync(shop, "--comment")
    Repository.objects.update(check_mode="on", rerun_mode="on")
    quarantine(repository)
    return repository


@pytest.fixture
def pull(shop, repository):
    return shop.open_pull()


def check_conclusion(pull):
    return pull.repository.check_runs[-1]["conclusion"]


def test_a_published_check_run_does_not_defeat_a_quarantine(github, pull):
    Repository.objects.update(rerun_mode="off")
    announce(github, pull.push(real_job("flake"), published_check()))
    assert check_conclusion(pull) == "success"


def test_a_published_check_run_does_not_stop_a_rerun(github, pull):
    run = pull.push(real_job("flake"), published_check())
    announce(github, run)
    assert len(run.attempts) == 2


@pytest.mark.parametrize("other_jobs", [[], [job("lint")]])
def test_a_run_that_only_a_published_check_run_made_red_is_no_all_clear(github, pull, other_jobs):
    run = pull.push(*other_jobs, published_check())
    announce(github, run)
    assert (check_conclusion(pull), len(run.attempts)) == ("failure", 1)


@pytest.mark.parametrize(("conclusion", "annotation"), [("cancelled", NO_RUNNER), ("failure", UNPAID)])
def test_a_job_that_never_started_is_infrastructure_at_once(github, shop, pull, conclusion, annotation):
    shop.catch_up(minutes_ago=4)
    announce(github, pull.push(never_started(conclusion=conclusion, annotation=annotation)))
    assert "1 infrastructure failure" in first_line(pull.comments[0]["body"])
    assert "never started" in Job.objects.latest("pk").failures.get().as_read.message
    assert check_conclusion(pull) == "failure"
    assert not inbox.items.exists()


@pytest.mark.parametrize("refused", [ARTIFACT, ARTIFACT_LISTING])
@pytest.mark.parametrize("names_artifacts", [True, False])
def test_a_refused_artifact_is_missing_data_until_it_is_read(
    github, repository, pull, refused, names_artifacts
):
    github.inject(refused, forbidden, times=5)
    run = pull.push(real_job("flake", names_artifacts=names_artifacts), job("lint"))
    announce(github, run)
    assert not Job.objects.filter(attempt__run__key=run.id, log=Job.Log.UNREAD).exists()
    assert not inbox.items.exists()
    assert (check_conclusion(pull), len(run.attempts)) == ("failure", 1)

    github.clear_faults()
    Repository.objects.update(rerun_mode="off")
    refusal = repository.refused_files.get()
    assert "actions scope" in refusal.reason
    inbox.put(refusal.kind, refusal.key, repository, refusal.payload)
    work()
    work_outbox()
    assert check_conclusion(pull) == "success"


def test_an_artifact_that_fails_to_download_is_missing_data_meanwhile(github, pull):
    Repository.objects.update(rerun_mode="off")
    github.inject(ARTIFACT, bad_gateway, times=50)
    post(*github.webhook("workflow_run", pull.push(real_job("flake"))))
    inbox.work_one()
    work_outbox()
    assert check_conclusion(pull) == "failure"

    github.clear_faults()
    inbox.items.retry()
    work()
    work_outbox()
    assert check_conclusion(pull) == "success"
