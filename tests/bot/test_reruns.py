from datetime import timedelta

import pytest
from django.utils import timezone

from bot.models import Rerun
from history import outbox
from history.models import Attempt, AutomationEvent, Repository
from ingest.models import Quota
from tests.bot.helpers import announce, as_read, first_line, real_job, work_outbox
from tests.fake_github import bad_gateway, job, lost_reply, rate_limit
from tests.fake_github.fixtures import deliver
from tests.fake_github.jobs import FAIL_FAST, RUNNER_LOST

RERUN = r"POST actions/runs/\d+/rerun-failed-jobs"


@pytest.fixture
def pull(shop, repository):
    Repository.objects.update(rerun_mode="on")
    return shop.open_pull()


def recorded():
    return list(AutomationEvent.objects.order_by("pk").values_list("kind", "passed", "is_dry_run"))


def test_a_known_flake_is_rerun_and_the_comment_says_so(github, pull):
    run = pull.push(real_job("flake"), job("slow", conclusion="cancelled", annotation=FAIL_FAST))
    assert announce(github, run) == []
    assert len(run.attempts) == 2
    assert "Flakeboard re-ran the failed jobs of ci.yml" in as_read(pull.comments[0]["body"])
    names = [request.name for request in github.requests]
    assert names.index(f"GET actions/artifacts/{run.artifacts[0].id}/zip") < names.index(
        github.asked(RERUN)[0].name
    )
    announce(github, run.finish(real_job(), job("slow")))
    assert "after Flakeboard re-ran the failed jobs" in first_line(pull.comments[0]["body"])
    assert recorded() == [("rerun", True, False)]


def test_infrastructure_is_rerun_once_a_run(github, pull):
    lost = job(conclusion="failure", annotation=RUNNER_LOST, log=410, is_killed=True)
    run = pull.push(lost)
    announce(github, run)
    assert first_line(pull.comments[0]["body"]).endswith("1 infrastructure failure, being re-run")
    announce(github, run.finish(real_job("flake")))
    assert len(github.asked(RERUN)) == 1
    assert AutomationEvent.objects.latest("pk").reason.endswith(
        "This run has reached its limit of automatic re-runs."
    )


def test_nothing_else_is_rerun(github, shop, pull):
    announce(github, pull.push(real_job("both")))
    announce(github, pull.push(real_job("flake"), job("lint", conclusion="failure", log=410)))
    announce(github, pull.push(real_job("flake"), outcome="cancelled"))
    announce(github, pull.push(real_job("flake"), job("slow", conclusion=None)), "workflow_job")
    announce(github, shop.push(real_job("flake")))
    Repository.objects.update(rerun_mode="off")
    announce(github, pull.push(real_job("flake")))
    assert (github.asked(RERUN), recorded()) == ([], [])


def test_what_happened_on_github_meanwhile_stops_it(github, pull):
    for meanwhile in (
        lambda run: pull.push(job()),
        lambda run: run.rerun(real_job("flake")),
        lambda run: pull.close(),
    ):
        run = pull.push(real_job("flake"))
        deliver(github, run)
        meanwhile(run)
        assert work_outbox() == []
    assert github.asked(RERUN) == []


def test_the_days_budget_holds_and_comes_back(github, pull):
    Repository.objects.update(reruns_per_day=1)
    runs = []
    for hours_ago in (23, 25, 0):
        runs.append(pull.push(real_job("flake")))
        announce(github, runs[-1])
        Rerun.objects.update(at=timezone.now() - timedelta(hours=hours_ago))
    assert [len(run.attempts) for run in runs] == [2, 1, 2]


def test_a_dry_run_only_records(github, pull):
    Repository.objects.update(rerun_mode="dry_run")
    announce(github, pull.push(real_job("flake")))
    assert (github.asked(RERUN), recorded()) == ([], [("rerun", True, True)])
    assert first_line(pull.comments[0]["body"]).endswith("safe to re-run")


@pytest.mark.parametrize(("fault", "has_started"), [(lost_reply, True), (bad_gateway, False)])
def test_it_never_asks_twice_when_it_cannot_tell_what_became_of_the_first(github, pull, fault, has_started):
    github.inject(RERUN, fault)
    run = pull.push(real_job("flake"))
    assert announce(github, run)
    outbox.attempt_analysed(Attempt.objects.get(run__key=run.id))
    assert work_outbox() == []
    assert len(github.asked(RERUN)) == 1
    assert ("re-ran" in pull.comments[0]["body"]) is has_started


def test_a_rate_limit_only_delays_it(github, pull):
    github.inject(RERUN, rate_limit(seconds=0))
    run = pull.push(real_job("flake"))
    assert announce(github, run)
    Quota.objects.update(paused_until=None)
    assert work_outbox() == []
    assert len(run.attempts) == 2


def test_a_refusal_is_recorded_with_its_cause(github, pull):
    github.denied.add("actions: write")
    assert announce(github, pull.push(real_job("flake"))) == []
    assert recorded() == [("rerun", False, False)]
    assert "Actions: write" in AutomationEvent.objects.get().reason
    assert "re-ran" not in pull.comments[0]["body"]


README = {"README.md": ("Shop", "The shop")}


@pytest.mark.parametrize("mode, attempts", [("off", 1), ("dry_run", 1), ("on", 2)])
def test_a_probable_flake_is_rerun_only_if_the_team_opts_in(github, pull, mode, attempts):
    Repository.objects.update(unproven_rerun_mode=mode)
    run = pull.push(real_job("bug"), files=README)
    announce(github, run)
    assert len(run.attempts) == attempts
    assert recorded() == ([] if mode == "off" else [("rerun", True, mode == "dry_run")])
    assert ("being re-run to confirm" in pull.comments[0]["body"]) == (mode == "on")


def test_what_leans_yours_or_fails_again_is_not_rerun(github, shop, pull):
    Repository.objects.update(unproven_rerun_mode="on", reruns_per_run=3)
    announce(github, shop.open_pull().push(real_job("bug"), files={"test_shop.py": ("a", "b")}))
    assert github.asked(RERUN) == []

    run = pull.push(real_job("bug"), files=README)
    announce(github, run)
    announce(github, run.finish(real_job("bug")))
    assert len(github.asked(RERUN)) == 1


def test_only_the_first_red_run_of_a_tracked_branch_is_rerun(github, shop, repository):
    Repository.objects.update(unproven_rerun_mode="on", reruns_per_run=3)
    first = shop.push(real_job("bug"), files={"test_shop.py": ("a", "b")})
    announce(github, first)
    announce(github, first.finish(real_job("bug")))
    announce(github, shop.push(real_job("bug")))
    assert [request.name for request in github.asked(RERUN)] == [
        f"POST actions/runs/{first.id}/rerun-failed-jobs"
    ]
    assert "the first red run of main" in AutomationEvent.objects.get().reason


def test_a_tracked_branch_is_not_rerun_where_that_may_do_harm(github, shop, repository):
    Repository.objects.update(unproven_rerun_mode="on")
    red = real_job("flake")
    announce(github, shop.push(red, job("deploy", conclusion="failure", log=410), workflow="deploy.yml"))
    announce(github, shop.push(red, event="workflow_dispatch", workflow="release.yml"))
    overtaken = shop.push(red)
    shop.commit()
    announce(github, overtaken)
    assert (github.asked(RERUN), recorded()) == ([], [])
