"""What changed, as we learn it from GitHub."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from analysis.stats.jobs import FOREVER
from history.diffs import commit_diffs, diffs_of_runs
from history.models import Run
from ingest.github import diffs
from ingest.inbox import inbox
from tests.builders import TIMEOUT
from tests.fake_github import bad_gateway, forbidden, job
from tests.fake_github.fixtures import deliver, poll, post, sync

RED = job("test", {"test_pay": TIMEOUT})
GREEN = job("test", {"test_pay": None})


def edits(*paths):
    return dict.fromkeys(paths, ("a = 1", "a = 2"))


def diff_of(fake_run):
    run = Run.objects.get(key=fake_run.id)
    return diffs_of_runs(run.repository, [run]).get(run.pk)


def touched_by(fake_run):
    diff = diff_of(fake_run)
    return diff and ([file.path for file in diff.files], diff.is_complete)


def diff_requests(github):
    return [request for request in github.requests if re.search(r"/compare/|/commits/|/files", request.path)]


def retry_until_done():
    while inbox.items.waiting().exists():
        inbox.items.update(due_at=timezone.now())
        inbox.work_one()


def test_each_red_run_gets_the_diff_of_the_commit_that_it_tested(github, shop):
    shop.push(GREEN, files=edits("first.py"))
    pull = shop.open_pull(fork="visitor")
    older = pull.push(RED, files=edits("one.py"))
    other_workflow = pull.run(RED, workflow="other.yml")
    green = pull.push(GREEN, files=edits("two.py"))
    shop.commit(files=edits("untested.py"))
    newer = pull.push(RED, files=edits("three.py"))
    pull.merge()
    on_main = shop.run(RED)

    sync(shop)

    assert touched_by(older) == touched_by(other_workflow) == (["one.py"], True)
    assert touched_by(newer) == (["one.py", "two.py", "three.py"], True)
    assert touched_by(green) is None
    assert touched_by(on_main) == (["untested.py", "one.py", "two.py", "three.py"], True)
    assert len(diff_requests(github)) == 2 + 3  # the red commits of the pull request, and those of main

    github.requests.clear()
    sync(shop)
    poll(scan=True)
    assert diff_requests(github) == []


def test_a_live_run_has_its_diff_before_any_failure_is_stored(github, shop):
    sync(shop, "--comment")
    shop.catch_up()
    run = shop.open_pull().push(RED, files=edits("cart.py"))
    github.requests.clear()

    deliver(github, run)

    paths = [request.path for request in github.requests if re.search("/compare/|/logs", request.path)]
    assert ["/compare/" in path for path in paths] == [True, False]
    assert touched_by(run) == (["cart.py"], True)


def test_a_list_that_is_cut_off_is_completed_or_called_incomplete(github, shop):
    many = edits(*(f"{number}.py" for number in range(310)))
    pull = shop.open_pull()
    older = pull.push(RED, files=many)
    head = pull.push(RED)
    shop.push(GREEN, files=edits("first.py"))
    on_main = shop.push(RED, files=many)

    sync(shop)

    sizes = [(len(diff_of(run).files), diff_of(run).is_complete) for run in (older, head, on_main)]
    assert sizes == [(300, False), (310, True), (310, True)]


def test_the_files_of_a_newer_head_are_not_taken_for_the_runs(github, shop):
    sync(shop)
    pull = shop.open_pull()
    run = pull.push(RED, files=edits("cart.py"))

    def refuse_and_push(serve):
        pull.push(files=edits("later.py"))
        return forbidden(serve)

    github.inject("GET compare/.*", refuse_and_push)
    deliver(github, run)
    assert touched_by(run) is None


@pytest.mark.parametrize("failures, expected", [(1, (["cart.py"], True)), (1000, None)])
def test_a_diff_that_github_fails_to_give_holds_nothing_up(github, shop, failures, expected):
    sync(shop)
    run = shop.open_pull().push(RED, files=edits("cart.py"))
    github.inject("GET compare/.*", bad_gateway, times=failures)

    post(*github.webhook("workflow_run", run))
    inbox.work_one()
    assert Run.objects.get(key=run.id).attempts.get().is_red
    retry_until_done()

    assert touched_by(run) == expected
    assert not inbox.items.exists()


def test_one_commit_that_github_cannot_show_leaves_the_others_known(github, shop):
    repository = sync(shop)
    shop.commit(files=edits("first.py"))
    github.inject(f"GET commits/{shop.commit(files=edits('huge.py'))}", bad_gateway, times=1000)
    shop.commit()  # an empty list
    post(*github.webhook("workflow_run", shop.push(GREEN, files=edits("last.py"))))

    retry_until_done()

    known = [diff is not None for _, diff in commit_diffs(repository, "main", -FOREVER, FOREVER)]
    assert known == [False, True, False, False, True]
    assert not inbox.items.exists()


def test_a_branch_with_few_runs_gets_diffs_for_its_newest_commits_only(github, shop, monkeypatch):
    monkeypatch.setattr(diffs, "URGENT_COMMITS", 2)
    for _ in range(9):
        shop.now += timedelta(minutes=1)
        shop.commit(files=edits("cart.py"))
    shop.run(GREEN)

    repository = sync(shop)

    known = [diff is not None for _, diff in commit_diffs(repository, "main", -FOREVER, FOREVER)]
    assert known == [False] * 5 + [True] * 5
