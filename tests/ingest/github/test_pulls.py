from django.utils import timezone

from history.branch_commits import load_branch_commits
from history.models import Run
from tests.builders import KEY_ERROR
from tests.fake_github import job
from tests.fake_github.fixtures import deliver, poll, sync

RED = job("test", {"test_pay": KEY_ERROR}, report=False)


def stored(run):
    return Run.objects.get(key=str(run.id))


def line(repository, branch="main"):
    return [commit.sha for commit in load_branch_commits(repository)[branch]]


def test_a_forks_main_is_not_our_main(shop):
    ours, theirs = shop.open_pull("main", fork="visitor"), shop.open_pull("main", fork="stranger")
    runs = ours.push(job()), theirs.push(job())
    sync(shop)
    assert [(it.pull.number, it.is_fork, it.is_tracked) for it in map(stored, runs)] == [
        (1, True, False),
        (2, True, False),
    ]


def test_a_reused_branch_name_goes_by_the_dates(shop):
    first = shop.open_pull("fix")
    early = first.push(job())
    first.push(job())
    first.merge()
    shop.catch_up()
    late = shop.open_pull("fix").push(job())
    sync(shop)
    assert (stored(early).pull.number, stored(late).pull.number) == (1, 2)
    assert (stored(early).pull.merge_sha, stored(late).pull.merge_sha) == (first.merge_sha, "")


def test_a_deleted_fork_goes_by_its_head(shop):
    pull = shop.open_pull("main", fork="visitor")
    run = pull.push(job())
    pull.is_fork_deleted = True
    sync(shop)
    assert (stored(run).pull.number, stored(run).is_tracked) == (1, False)


def test_a_merge_queue_run_belongs_to_its_pull(shop):
    shop.open_pull().push(job())
    run = shop.push(job(), branch=f"gh-readonly-queue/main/pr-1-{shop.branches['main']}", event="merge_group")
    sync(shop)
    assert (stored(run).pull.number, stored(run).is_tracked) == (1, False)


def test_a_run_that_another_workflow_starts_is_not_credited_to_main(shop):
    run = shop.run(job(), event="workflow_run")
    sync(shop)
    assert (stored(run).pull, stored(run).is_tracked) == (None, False)


def test_a_red_push_gets_its_base_and_later_its_pull(github, shop):
    base = shop.commit()
    run = shop.push(RED, branch="fix/rates#2")
    shop.commit()
    sync(shop)
    assert (stored(run).base_sha, stored(run).pull) == (base, None)
    deliver(github, shop.open_pull("fix/rates#2"), "pull_request", "opened")
    assert stored(run).pull.number == 1


def test_a_merged_push_is_not_its_own_base(shop):
    pull = shop.open_pull()
    run = pull.push(RED, event="push")
    pull.merge()
    sync(shop)
    assert (stored(run).base_sha, stored(run).pull.number) == ("", 1)


def test_the_line_follows_first_parents_across_pages(shop):
    shas = [shop.branches["main"], *(shop.commit() for _ in range(110))]
    pull = shop.open_pull()
    pull.push(job())
    pull.merge()
    assert line(sync(shop)) == [*shas, pull.merge_sha]


def test_a_branch_that_pulls_target_has_its_own_line(shop):
    root, untested = shop.branches["main"], shop.commit("release")
    run = shop.push(job(), branch="release")
    shop.open_pull(base="release")
    assert line(sync(shop), "release") == [root, untested, run.sha]
    assert stored(run).is_tracked


def test_the_line_is_brought_up_to_the_base_of_a_live_run(github, shop):
    repository = sync(shop)
    base = shop.commit()
    run = shop.open_pull().push(RED)
    deliver(github, run)
    assert line(repository)[-1] == stored(run).base_sha == base


def test_runs_are_tracked_anew_when_the_default_branch_changes(shop):
    old, new = shop.push(job()), shop.push(job(), branch="trunk")
    sync(shop)
    shop.default_branch = "trunk"
    shop.now = timezone.now()
    shop.push(job(), branch="trunk")  # an idle repository's settings are read only once a day
    poll()
    poll(scan=True)
    assert (stored(old).is_tracked, stored(new).is_tracked) == (False, True)
