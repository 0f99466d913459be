"""A pull request's head often has several runs, and none of them may hide another's failure."""

import pytest

from history.models import Repository, Run
from ingest.github import downloads
from tests.bot.helpers import announce, first_line, real_job, work_outbox
from tests.fake_github import job
from tests.fake_github.fixtures import install_app, poll, sync
from tests.fake_github.jobs import SUPERSEDED
from verdicts.run_detail import load_pull


@pytest.fixture
def repository(github, shop):
    install_app(github, shop)
    repository = sync(shop, "--comment")
    Repository.objects.update(check_mode="on")
    return repository


@pytest.fixture
def pull(shop, repository):
    return shop.open_pull()


def check_of(pull):
    """The newest check run's conclusion, or its status if it has none, and its title."""
    check = pull.repository.check_runs[-1]
    return check.get("conclusion") or check["status"], check["output"]["title"]


def cancelled(name="test"):
    return job(name, conclusion="cancelled", annotation=SUPERSEDED)


@pytest.mark.parametrize(
    ("jobs", "outcome", "conclusion"),
    [
        ([], "skipped", "failure"),
        ([job(conclusion="skipped")], "success", "failure"),
        ([job("labels"), job(conclusion="skipped")], None, "failure"),
        ([], "cancelled", "failure"),
        ([cancelled()], None, "failure"),
        ([], "startup_failure", "failure"),
        ([], "action_required", "in_progress"),
        ([job(conclusion=None)], None, "in_progress"),
    ],
)
def test_a_run_that_did_not_finish_the_red_job_does_not_replace_it(github, pull, jobs, outcome, conclusion):
    announce(github, pull.push(real_job("bug")))
    announce(github, pull.run(*jobs, outcome=outcome))
    assert check_of(pull)[0] == conclusion
    assert first_line(pull.comments[0]["body"]).startswith("1 new failure")

    announce(github, pull.run(real_job()))
    if outcome or jobs[0].conclusion:
        assert check_of(pull) == ("success", "All green")


def test_a_skipped_run_replaces_only_a_skipped_run(github, repository, pull):
    announce(github, pull.push(outcome="skipped"))
    second = pull.run(outcome="skipped")
    announce(github, second)
    assert [it.run.key for it in load_pull(repository, repository.pulls.get()).runs] == [str(second.id)]
    assert check_of(pull)[0] == "success"
    announce(github, pull.run(outcome="cancelled"))
    announce(github, pull.run(outcome="skipped"))
    assert check_of(pull) == ("failure", "We can't tell: 1 run didn't finish")


def test_a_quick_run_for_a_label_does_not_end_the_wait_for_the_tests(github, pull):
    slow = pull.push(job(conclusion=None))
    announce(github, slow)
    announce(github, pull.run(job("labels")))
    assert check_of(pull)[0] == "in_progress"
    announce(github, slow.finish(real_job()))
    assert check_of(pull) == ("success", "All green")


def test_cancelled_jobs_count_until_a_later_run_finishes_them(github, pull):
    announce(github, pull.push(job("labels"), cancelled("test (${{ matrix.os }})"), cancelled("deploy")))
    announce(github, pull.run(job("labels")))
    assert check_of(pull) == ("failure", "We can't tell: 2 jobs didn't finish")
    announce(github, pull.run(job("labels"), real_job(name="test (linux)")))
    assert check_of(pull) == ("success", "All green")


def test_a_re_run_that_is_skipped_or_cancelled_leaves_the_failure(github, pull):
    run = pull.push(real_job("bug"))
    announce(github, run)
    run.start([], outcome="skipped")
    announce(github, run)
    assert check_of(pull) == ("failure", "1 new failure")
    announce(github, run.rerun(cancelled()))
    assert check_of(pull) == ("failure", "1 new failure")


def test_a_re_run_waits_for_a_run_that_is_under_way(github, pull):
    Repository.objects.update(rerun_mode="on")
    red = pull.push(real_job("flake"))
    for_a_label = pull.run(job("labels", conclusion=None))
    announce(github, for_a_label)
    announce(github, red)
    assert not github.asked("POST actions/.*")
    announce(github, for_a_label.finish(job("labels")))
    assert len(red.attempts) == 2


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_runs_in_one_second_the_higher_id_is_the_later(github, repository, pull, order):
    first, second = pull.push(outcome="cancelled"), pull.run(real_job())
    first.id, second.id, second.created = 999, 1000, first.created
    for run in [first, second][::order]:
        announce(github, run)
    assert check_of(pull) == ("success", "All green")
    assert [run.key for run in repository.runs.newest_first()[:2]] == ["1000", "999"]


@pytest.mark.parametrize("source", ["acme/policies", "acme/policies@main"])
def test_a_required_workflow_with_our_file_name_hides_nothing(github, pull, source):
    announce(github, pull.push(real_job("bug")))
    announce(github, pull.run(real_job(), required_from=source))
    assert check_of(pull) == ("failure", "1 new failure")


@pytest.mark.parametrize("fork", ["", "visitor"])
def test_a_red_code_scan_reaches_the_check(github, shop, repository, fork):
    pull = shop.open_pull(fork=fork)
    announce(github, pull.push(real_job()))
    announce(github, pull.scan(job("Analyze", conclusion="failure")))
    assert check_of(pull)[0] == "failure"


def test_a_dynamic_run_on_a_branch_belongs_to_its_pull_request_unless_that_is_main(github, shop, pull):
    announce(github, pull.push(real_job()))
    announce(github, pull.run(job("Analyze", conclusion="failure"), event="dynamic", workflow="codeql"))
    assert check_of(pull)[0] == "failure"
    shop.commit("production")
    announce(github, shop.open_pull("main", base="production"), "pull_request", "opened")
    on_main = shop.run(job("Analyze"), event="dynamic", workflow="codeql")
    poll()
    assert Run.objects.get(key=on_main.id).pull is None


def deploy(pull, branch, *jobs):
    """A run that tests a preview deployment. It may name the commit in place of a branch."""
    return pull.repository.run(
        *jobs, sha=pull.sha, branch=branch, event="deployment_status", workflow="e2e.yml"
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_red_test_of_a_deployment_reaches_the_check(github, pull, order):
    runs = [pull.push(real_job()), deploy(pull, pull.sha, job("e2e", conclusion="failure"))]
    for run in runs[::order]:
        announce(github, run)
    assert check_of(pull)[0] == "failure"


def test_another_deployment_of_the_commit_does_not_replace_a_red_one(github, pull):
    announce(github, pull.push(real_job()))
    red = deploy(pull, pull.branch, job("e2e", conclusion="failure"))
    announce(github, red)
    announce(github, deploy(pull, pull.branch, job("e2e")))
    assert check_of(pull)[0] == "failure"
    announce(github, red.rerun(job("e2e")))
    assert check_of(pull)[0] == "success"


@pytest.mark.parametrize(
    ("mishap", "headline"),
    [("bug", "1 new failure"), ("flake", "1 new failure, 1 known flake")],
)
def test_a_wide_matrix_is_not_called_unreadable_while_its_logs_are_queued(
    github, shop, monkeypatch, mishap, headline
):
    names = ["test (linux)", "test (macos)"]
    for _ in range(2):
        shop.push(*[real_job(name=name) for name in names])
    sync(shop, "--comment")
    store = downloads.AttemptDownloader._store_batch

    def store_and_publish(self):
        store(self)
        work_outbox()

    monkeypatch.setattr(downloads, "FILES_PER_BATCH", 1)
    monkeypatch.setattr(downloads.AttemptDownloader, "_store_batch", store_and_publish)
    announce(github, shop.open_pull().push(real_job(mishap, names[0]), real_job("bug", names[1])))
    first_text = github.asked(r"POST issues/\d+/comments")[0].body["body"]
    assert first_line(first_text) == headline
    assert "couldn't read" not in first_text
    assert ("we haven't read the log of 1 red job yet" in first_text) == (mishap == "bug")


def test_a_red_job_whose_log_is_late_is_a_doubt_and_no_failure(github, shop, repository, pull):
    shop.catch_up(minutes_ago=3)
    announce(github, pull.push(job(conclusion="failure", log=404)))
    assert check_of(pull) == ("failure", "We can't tell: we haven't read the log of 1 red job yet")
    assert pull.comments == []
    [finding] = load_pull(repository, repository.pulls.get()).runs[0].groups
    assert (finding.first.reason, finding.is_blocking) == ("We haven't read this job's log yet.", True)
