from datetime import timedelta

from django.db import connection
from django.db.models import Q
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from history.models import Job, OutboxItem, Repository
from ingest.github import progress, repositories
from ingest.github.work import Priority
from ingest.inbox import inbox
from ingest.models import Quota
from tests.builders import KEY_ERROR
from tests.fake_github import job, rate_limit
from tests.fake_github.fixtures import deliver, sync, work

GREEN = {"test_pay": None}
RED = {"test_pay": KEY_ERROR}


def matrix(red=0):
    return [job(f"test ({n})", RED if n < red else GREEN, report=False) for n in range(40)]


def next_hour(github, limit):
    github.set_quota(limit)
    Quota.objects.update(resets_at=timezone.now(), paused_until=None)
    inbox.items.retry()
    work()


def read():
    return Job.objects.filter(log=Job.Log.READ)


def logs_in_order(github):
    names = dict(Job.objects.values_list("github_id", "name"))
    return [names[int(each.name.split("/")[2])] for each in github.asked("GET actions/jobs/.*/logs")]


def test_failed_jobs_come_first_then_the_default_branch_then_the_rest(github, shop):
    shop.push(job("old red", RED), job("old main", GREEN))
    shop.open_pull().push(job("new red", RED), job("old change", GREEN))
    shop.push(job("new main", GREEN))
    shop.open_pull().push(job("new change", GREEN))
    sync(shop)
    assert logs_in_order(github) == ["new red", "old red", "new main", "old main", "new change", "old change"]


def test_a_wide_matrix_under_a_small_quota_is_useful_early_and_complete_in_the_end(github, shop):
    shop.push(job("test (0)", RED), job("test (1)", GREEN))
    shop.open_pull().push(*matrix(red=4))
    github.set_quota(30)
    repository = repositories.connect("acme/shop")
    Repository.objects.update(comment_since=timezone.now())
    work()
    assert read().filter(is_red=True).count() == 5
    assert not read().filter(is_red=False, attempt__run__is_tracked=False).exists()
    waiting = progress.of(repository)
    assert not waiting.is_done and waiting.waiting_until
    assert (waiting.runs_done, waiting.runs_begun, waiting.runs_total, waiting.percent) == (0, 2, 2, 50)
    assert waiting.time_left > timedelta(minutes=59)

    live = shop.open_pull().push(*matrix(red=1))
    deliver(github, live)
    assert read().filter(is_red=True, attempt__run__key=str(live.id)).count() == 1
    assert OutboxItem.objects.exists()

    for _ in range(12):
        assert github.remaining >= 30 / 5
        next_hour(github, 30)
    assert progress.of(repository).percent == 100
    assert len(logs_in_order(github)) == read().count() == 82


def test_even_live_work_leaves_a_fifth_alone(github, shop):
    sync(shop)
    next_hour(github, 30)
    deliver(github, shop.push(*matrix(red=40)))
    assert github.remaining == 6
    assert Job.objects.filter(is_red=True).count() == 40
    assert 0 < read().count() < 40


def test_repositories_take_turns(github, shop):
    site = github.add_repository("acme/site")
    for repo in (shop, site):
        for _ in range(3):
            repo.push(job(repo.full_name, RED))
        repositories.connect(repo.full_name)
    work()
    order = logs_in_order(github)
    assert order == order[:2] * 3 and order[0] != order[1]


def test_one_pause_holds_for_every_repository_of_a_credential(github, shop):
    site = github.add_repository("acme/site")
    added = [repositories.connect(repo.full_name) for repo in (shop, site)]
    github.inject(".*", rate_limit(120))
    github.requests.clear()
    work()
    assert len(github.requests) == 1
    for repository in added:
        assert progress.status(repository).paused_until > timezone.now() + timedelta(seconds=100)


def test_the_progress_of_many_repositories_adds_up_in_as_many_queries_as_of_one(github, db):
    ids = []
    for number in range(3):
        repo = github.add_repository(f"acme/shop-{number}")
        repo.push(job("test", RED))
        repo.push(job("test", GREEN))
        ids.append(repositories.connect(repo.full_name).pk)
    while inbox.work_one(Q(priority__lte=Priority.FAILED_JOBS)):
        pass
    with CaptureQueriesContext(connection) as of_one:
        assert progress.of_all(ids[:1]).runs_total == 2
    with CaptureQueriesContext(connection) as of_three:
        together = progress.of_all(ids)
    assert (together.runs_done, together.runs_total, together.percent) == (3, 6, 50)
    assert len(of_three) == len(of_one)
