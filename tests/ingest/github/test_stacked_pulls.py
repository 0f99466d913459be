"""A pull request may target another's branch, and a long-lived branch may have a pull request."""

from importlib import import_module
from itertools import permutations
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from history import store
from history.models import PendingUpdate, Run
from ingest.inbox import inbox
from tests.builders import KEY_ERROR
from tests.fake_github import job
from tests.fake_github.fixtures import deliver, post, sync, work
from verdicts.run_detail import load_pull

GREEN, RED = job("test", {"test_pay": None}), job("test", {"test_pay": KEY_ERROR})


@pytest.fixture
def repository(shop):
    shop.push(GREEN)
    shop.push(GREEN)
    return sync(shop)


def tell(github, *pulls):
    for pull in pulls:
        deliver(github, pull, "pull_request", "edited")


def standing(repository, pull):
    return load_pull(repository, repository.pulls.get(number=pull.number)).assessment.status


def state(repository):
    return repository.tests.get(title="test_pay").state


def open_red_stack(shop):
    lower = shop.open_pull("lower")
    runs = [lower.push(RED, event="push") for _ in range(4)]
    return lower, shop.open_pull("upper", base="lower"), runs


@pytest.mark.parametrize("order", list(permutations(["lower", "upper", "runs"])), ids="-".join)
def test_the_lower_pull_request_keeps_its_failures_in_any_order(github, shop, repository, order):
    lower, upper, runs = open_red_stack(shop)
    for part in order:
        if part == "runs":
            for run in runs:
                deliver(github, run)
        else:
            tell(github, {"lower": lower, "upper": upper}[part])
    assert (standing(repository, lower), state(repository)) == ("new", "healthy")
    assert store.tracked_branches(repository) == {"main"}


def test_a_stack_that_is_opened_from_the_top_rebuilds_only_its_own_runs(github, shop, repository):
    for _ in range(4):
        deliver(github, shop.push(RED, branch="lower"))
    tell(github, shop.open_pull("upper", base="lower"))
    assert state(repository) == "broken"
    lower = shop.open_pull("lower")
    post(*github.webhook("pull_request", lower, "opened"))
    assert inbox.work_one()
    assert set(PendingUpdate.objects.values_list("run__branch", flat=True)) == {"lower"}
    work()
    assert (standing(repository, lower), state(repository)) == ("new", "healthy")


@pytest.mark.parametrize("ending", ["retarget", "merge into the old branch", "stay"])
def test_the_branch_stays_a_change_after_the_lower_one_merges(shop, repository, ending):
    lower, upper, _ = open_red_stack(shop)
    lower.merge()
    if ending == "retarget":
        upper.retarget("main")
    elif ending != "stay":
        upper.merge()
    sync(shop)
    assert (store.tracked_branches(repository), state(repository)) == ({"main"}, "healthy")


def test_a_branch_that_nothing_targets_any_more_is_not_tracked(github, shop, repository):
    deliver(github, shop.push(RED, branch="spike"))
    pull = shop.open_pull(base="spike")
    tell(github, pull)
    assert repository.runs.get(branch="spike").is_tracked
    pull.retarget("main")
    tell(github, pull)
    assert not repository.runs.get(branch="spike").is_tracked


@pytest.mark.parametrize(
    ("branch", "merges", "is_tracked"),
    [
        ("develop", 0, True),
        ("release/2.1", 0, True),
        ("3.x", 0, True),
        ("integration", 2, True),
        ("integration", 1, False),
        ("release-notes", 0, False),
        ("support/1.x", 0, True),
        ("maintenance/bump-deps", 0, False),
    ],
)
def test_a_long_lived_branch_stays_tracked_with_a_pull_request_of_its_own(
    shop, repository, branch, merges, is_tracked
):
    shop.push(GREEN, branch=branch)
    for _ in range(merges):
        merged = shop.open_pull(base=branch)
        merged.push(GREEN)
        merged.merge()
    shop.open_pull(base=branch)
    shop.open_pull(branch)
    sync(shop)
    assert repository.runs.get(branch=branch).is_tracked == is_tracked


def test_a_forks_branch_of_the_same_name_changes_nothing(shop, repository):
    shop.push(GREEN, branch="shared")
    shop.open_pull(base="shared")
    run = shop.open_pull("shared", fork="visitor").push(GREEN, event="dynamic")
    sync(shop)
    assert store.tracked_branches(repository) == {"main", "shared"}
    assert repository.runs.get(key=run.id).pull.number == 2


def test_a_broken_develop_excuses_changes_to_it_but_not_its_own_pull_request(github, shop, repository):
    shop.push(GREEN, branch="develop")
    release, feature = shop.open_pull("develop"), shop.open_pull(base="develop")
    for _ in range(2):
        release.push(RED, event="push")
    feature.push(RED)
    sync(shop)
    assert (standing(repository, feature), standing(repository, release)) == ("excused", "unsure")


def test_the_upgrade_corrects_what_was_stored(shop, repository):
    lower, _, _ = open_red_stack(shop)
    scan = lower.scan(job("Analyze"))
    sync(shop)
    Run.objects.filter(branch="lower").update(is_tracked=True, pull=None)
    Run.objects.filter(key=scan.id).update(pull=None)
    PendingUpdate.objects.create(repository=repository, is_everything=True)
    work()
    assert (standing(repository, lower), state(repository)) == ("running", "broken")

    migration = import_module("history.migrations.0005_runs_of_pull_requests")
    migration.correct_runs(apps, SimpleNamespace(connection=connection))
    work()
    assert (standing(repository, lower), state(repository)) == ("new", "healthy")
    assert Run.objects.get(key=scan.id).pull.number == lower.number
