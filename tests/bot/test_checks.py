import pytest

from history.models import AutomationEvent, Job, Repository
from tests.bot.helpers import announce, real_job, work_outbox
from tests.fake_github import job
from tests.fake_github.fixtures import install_app, sync
from tests.fake_github.jobs import FAIL_FAST
from tests.fake_github.wire import error
from tests.flaky_suite import quarantine, run_suite


@pytest.fixture
def repository(github, shop):
    install_app(github, shop)
    return sync(shop, "--comment")


@pytest.fixture
def pull(shop, repository):
    return shop.open_pull()


def check_of(pull):
    """The newest on its head, which is the one that GitHub counts."""
    return [each for each in pull.repository.check_runs if each["head_sha"] == pull.sha][-1]


def recorded():
    return list(AutomationEvent.objects.order_by("pk").values_list("kind", "passed", "is_dry_run"))


def test_it_is_neutral_by_default_and_edited_in_place(github, shop, pull):
    run = pull.push(real_job("bug"))
    announce(github, run)
    assert (check_of(pull)["conclusion"], check_of(pull)["output"]["title"]) == ("neutral", "1 new failure")
    assert announce(github, run.rerun(real_job())) == []
    assert (len(shop.check_runs), len(pull.comments), recorded()) == (1, 1, [])
    assert check_of(pull)["output"]["title"] == "All green"


def test_as_a_required_check_it_follows_the_gates_rule(github, repository, pull):
    Repository.objects.update(check_mode="on", comment_since=None)
    run = pull.push(job(conclusion=None))
    announce(github, run, "workflow_run", "in_progress")
    assert check_of(pull)["status"] == "in_progress"
    announce(github, run.finish(real_job("flake")))
    assert check_of(pull)["conclusion"] == "failure"
    quarantine(repository)
    work_outbox()
    assert check_of(pull)["conclusion"] == "success"
    announce(github, run.rerun(job(conclusion=None)), "workflow_run", "in_progress")
    assert check_of(pull)["status"] == "in_progress"
    announce(github, run.finish(real_job("bug")))
    assert check_of(pull)["conclusion"] == "failure"
    announce(github, pull.push(real_job()))
    assert check_of(pull)["conclusion"] == "success"
    assert recorded() == [("check", False, False), ("check", True, False), ("check", False, False)]
    assert pull.comments == []


def test_as_a_required_check_it_fails_closed(github, shop, repository):
    Repository.objects.update(check_mode="on")
    quarantine(repository)
    short = run_suite("flake", "-x")
    for reason, jobs in {
        "1 job didn't finish": [real_job("flake"), job("slow", conclusion="cancelled", annotation=FAIL_FAST)],
        "1 failure blocks": [real_job("flake", log=410)],
        "Only 1 test ran": [job(conclusion="failure", log=short.log, artifacts={"junit-test": short.report})],
    }.items():
        pull = shop.open_pull()
        announce(github, pull.push(*jobs))
        assert check_of(pull)["conclusion"] == "failure"
        assert reason in check_of(pull)["output"]["summary"].splitlines()[0]


def test_as_a_required_check_it_fails_when_the_flake_kept_another_job_from_running(github, repository, pull):
    Repository.objects.update(check_mode="on")
    quarantine(repository)
    announce(github, pull.push(real_job(), job("e2e")))
    announce(github, pull.push(real_job("flake"), job("e2e", conclusion="skipped")))
    assert check_of(pull)["conclusion"] == "failure"
    assert check_of(pull)["output"]["summary"].startswith("1 job that we expected didn't run")


def test_a_job_that_runs_for_other_paths_is_not_missed(github, repository, pull):
    Repository.objects.update(check_mode="on")
    quarantine(repository)
    announce(github, pull.push(real_job(), job("web", conclusion="skipped")))
    for _ in range(3):
        announce(github, pull.push(real_job(), job("web")))
    announce(github, pull.push(real_job("flake"), job("web", conclusion="skipped")))
    assert check_of(pull)["conclusion"] == "success"


def test_a_job_that_needs_the_red_one_is_missed_though_other_paths_run_neither(github, repository, pull):
    Repository.objects.update(check_mode="on")
    quarantine(repository)
    announce(github, pull.push(real_job(), job("e2e", starts_after=70)))
    announce(github, pull.push(job("web"), job(conclusion="skipped"), job("e2e", conclusion="skipped")))
    announce(github, pull.push(real_job("flake"), job("e2e", conclusion="skipped")))
    assert check_of(pull)["conclusion"] == "failure"
    assert check_of(pull)["output"]["summary"].startswith("1 job that we expected didn't run")


def test_a_dry_run_stays_neutral_and_records_what_it_would_do(github, repository, pull):
    Repository.objects.update(check_mode="dry_run")
    quarantine(repository)
    announce(github, pull.push(real_job("flake")))
    assert check_of(pull)["conclusion"] == "neutral"
    assert check_of(pull)["output"]["summary"].startswith("Dry run: this check would pass.")
    assert recorded() == [("check", True, True)]


def test_a_comment_that_github_refuses_does_not_hold_it_up(github, pull):
    github.inject(r"POST issues/\d+/comments", lambda serve: error(403, "This conversation is locked."))
    assert announce(github, pull.push(real_job("bug"))) == [
        "GitHub answered 403: This conversation is locked."
    ]
    assert check_of(pull)["conclusion"] == "neutral"


def test_a_runner_that_stopped_early_is_no_all_clear_however_many_tests_ran(github, repository, pull):
    Repository.objects.update(check_mode="on")
    quarantine(repository)
    log = run_suite("flake", "-x").log
    stopped = job(conclusion="failure", log=log, artifacts={"junit-test": run_suite("flake").report})
    announce(github, pull.push(stopped))
    assert check_of(pull)["conclusion"] == "failure"
    assert check_of(pull)["output"]["title"] == "1 known flake, but 1 job stopped before running every test"
    stored = Job.objects.get(attempt__run__sha=pull.sha)
    assert stored.implied_passes == Job.ImpliedPasses.NAMED_ONLY
