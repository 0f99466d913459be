"""Idle repositories cost few requests, and still nothing that happens in them is missed."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from github_api import client
from history.models import Attempt, PullRequest, Repository, Run
from ingest.github import schedule
from tests.fake_github import job
from tests.fake_github.idle import add_idle_repositories, charged_each_hour, let_time_pass

# Four repositories stand for 200: they share a fiftieth of the allowance, and of the aim of 400 an hour.
REPOSITORIES = 4
AIM = 8
TOKEN_AND_APP = pytest.mark.parametrize("with_app", [False, True], ids=["token", "app"])


@pytest.fixture(autouse=True)
def scaled_down(db, monkeypatch):
    monkeypatch.setattr(schedule, "IDLE_REQUESTS_PER_HOUR", schedule.IDLE_REQUESTS_PER_HOUR / 50)
    monkeypatch.setattr(client, "PAGE_SIZE", 2)


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now(), tick=False) as clock:
        yield clock


@TOKEN_AND_APP
@pytest.mark.parametrize("runs", [1, 5], ids=["one page", "three pages"])
def test_an_idle_repository_costs_at_most_two_requests_an_hour(github, with_app, runs):
    add_idle_repositories(github, REPOSITORIES, with_app, runs)
    _, *day = charged_each_hour(github, hours=25, polls_per_hour=2)
    assert sum(day) <= AIM * 24


def test_a_missing_permission_is_not_asked_for_again_while_idle(github):
    github.denied = {"pull_requests: read"}
    add_idle_repositories(github, 1, with_app=False)
    charged_each_hour(github, hours=1, polls_per_hour=4)
    assert not github.asked("GET pulls")


@TOKEN_AND_APP
def test_a_new_run_and_the_rerun_of_a_recent_one_are_seen_at_the_next_poll(github, clock, with_app):
    repos = add_idle_repositories(github, REPOSITORIES, with_app)
    let_time_pass(clock, 2, polls_per_hour=1)
    for repo in repos:
        repo.catch_up()
        repo.runs[0].rerun(job())
        repo.push(job())
    let_time_pass(clock, 1 / 60, polls_per_hour=60)
    assert Run.objects.count() == 2 * REPOSITORIES
    assert Attempt.objects.filter(number=2).count() == REPOSITORIES


@pytest.mark.parametrize(("with_app", "hours"), [(False, 0.5), (True, 12)], ids=["token", "app"])
def test_the_rerun_of_a_run_behind_unchanged_pages_is_seen(github, clock, with_app, hours):
    repos = add_idle_repositories(github, REPOSITORIES, with_app, runs=5)
    let_time_pass(clock, 2, polls_per_hour=2)
    for repo in repos:
        repo.catch_up()
        repo.runs[0].rerun(job())
    let_time_pass(clock, hours, polls_per_hour=2)
    assert Attempt.objects.filter(number=2).count() == REPOSITORIES


def test_a_repository_that_wakes_up_no_longer_waits_for_its_turn(github, clock):
    repos = add_idle_repositories(github, REPOSITORIES, with_app=True)
    let_time_pass(clock, 2, polls_per_hour=1)
    for repo in repos:
        repo.now = timezone.now() - timedelta(minutes=1)
        repo.files["CODEOWNERS"] = "* @team"
        repo.push(job(), branch="feature")
    let_time_pass(clock, 0.25, polls_per_hour=4)
    for repo in repos:
        repo.open_pull("feature")
    let_time_pass(clock, 0.25, polls_per_hour=4)
    assert PullRequest.objects.filter(head_branch="feature").count() == REPOSITORIES
    assert set(Repository.objects.values_list("codeowners", flat=True)) == {"* @team"}


def test_an_idle_repositorys_new_name_is_seen_within_a_day(github, clock):
    [repo] = add_idle_repositories(github, 1, with_app=False)
    repo.rename("acme/renamed")
    let_time_pass(clock, 24, polls_per_hour=1)
    assert Repository.objects.get().full_name == "acme/renamed"
