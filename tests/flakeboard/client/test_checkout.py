"""Plain `flakeboard why`, in a real checkout."""

import json

import pytest

from flakeboard.client.checkout import find_checkout, repository_in_url
from history import store
from history.models import PullRequest, Run
from tests.builders import KEY_ERROR, History


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("git@github.com:acme/shop.git", "acme/shop"),
        ("work:acme/shop.js", "acme/shop.js"),
        ("https://me:secret@github.com/acme/shop/", "acme/shop"),
        ("ssh://git@git.example:2222/acme/shop.git", "acme/shop"),
        ("https://git.example/shop", ""),
        ("/home/me/shop", ""),
    ],
)
def test_a_remote_names_its_repository(url, name):
    assert repository_in_url(url) == name


def test_upstream_comes_before_the_fork(git):
    for remote, name in {"backup": "old/shop", "origin": "me/shop", "upstream": "acme/shop"}.items():
        git("remote", "add", remote, f"git@github.com:{name}.git")
    assert find_checkout().repositories == ("acme/shop", "me/shop", "old/shop")


@pytest.fixture
def shop(db, git):
    git("remote", "add", "origin", "https://github.com/Acme/shop.git")
    History("acme/other").main()
    history = History()
    history.main()
    history.pull(7, {"test_cart": KEY_ERROR})
    return history


def as_pushed(git, number):
    """Make the checkout's commit the head of this pull request."""
    commit = git("rev-parse", "HEAD")
    PullRequest.objects.filter(number=number).update(head_sha=commit)
    Run.objects.filter(pull__number=number).update(sha=commit)


def test_it_finds_the_branch_s_pull_request_and_says_if_that_is_behind(shop, git, flakeboard):
    git("switch", "--quiet", "--create", "change-7")
    first, second, _, answer = flakeboard("why").splitlines()[:4]
    assert first == "Pull request 7 of acme/shop: Change 7"
    assert second.endswith("which you have checked out.")
    assert answer.startswith("1 new failure")
    assert json.loads(flakeboard("why", "--json"))["is_checked_out"] is False

    as_pushed(git, 7)
    assert "checked out" not in flakeboard("why")
    git("switch", "--quiet", "--detach")
    assert flakeboard("why").startswith("Pull request 7 ")


def test_a_fork_s_branch_of_the_same_name_is_not_taken_for_ours(shop, git, flakeboard):
    shop.pull(8, fork=True)
    PullRequest.objects.update(head_branch="patch-1")
    git("switch", "--quiet", "--create", "patch-1")
    assert "give one of '#8', '#7'" in flakeboard("why", status=1)
    assert flakeboard("why", "#7").startswith("1 new failure")
    as_pushed(git, 7)
    assert flakeboard("why").startswith("Pull request 7 ")

    git("config", "branch.patch-1.merge", "refs/pull/8/head")
    assert flakeboard("why").startswith("Pull request 8 ")


def test_on_main_every_workflow_of_the_commit_counts(shop, git, flakeboard):
    shop.pull(8, fork=True)
    PullRequest.objects.filter(number=8).update(head_branch="main")
    assert flakeboard("why").startswith(f"Commit {shop.tip[:7]} of acme/shop\nThis is about")

    commit = git("rev-parse", "HEAD")
    red = shop.main({"test_cart": KEY_ERROR}, sha=commit)
    Run.objects.filter(pk=red.run_id).update(workflow="nightly.yml")
    shop.main(sha=commit)
    assert "KeyError" in flakeboard("why")


def test_a_fork_s_pull_request_does_not_answer_for_a_shared_branch(shop, git, flakeboard):
    shop.pull(8, fork=True)
    PullRequest.objects.filter(number=8).update(head_branch="develop", base_branch="develop")
    pushed = shop.push("develop").run
    git("switch", "--quiet", "--create", "develop")
    assert flakeboard("why").startswith(f"Commit {pushed.sha[:7]} ")


def test_a_closed_pull_request_does_not_answer_for_a_new_branch(shop, git, flakeboard):
    store.record_pull(shop.repository, 7, closed_at=shop.now, updated_at=shop.now)
    git("switch", "--quiet", "--create", "change-7")
    assert "push it and wait for CI" in flakeboard("why", status=1)


def test_another_project_s_checkout_gets_no_answer(db, git, flakeboard):
    History().main()
    git("remote", "add", "origin", "git@github.com:acme/blog.git")
    assert "This checkout is of acme/blog" in flakeboard("why", status=1)
    assert flakeboard("why", "--repo", "acme/shop").startswith("Commit ")


def test_outside_a_checkout_it_asks_for_a_run(db, flakeboard):
    assert "give a run's id" in flakeboard("why", status=1)
