import io
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db.models import Q

from history.models import Attempt, Job, OutboxItem, Repository, Run
from ingest.github import repositories, syncing
from ingest.inbox import inbox
from tests.builders import KEY_ERROR, TIMEOUT, History, quiet_pytest_log
from tests.fake_github import bad_gateway, job, lost_reply, rate_limit
from tests.fake_github.fixtures import sync
from verdicts.failures import verdicts_of
from work_queue import queue

GREEN = {"test_pay": None, "test_cart": None}
FLAKING = GREEN | {"test_pay": TIMEOUT}
LOGS = "GET actions/jobs/.*/logs"


def verdicts(repository, run):
    judged = verdicts_of(repository, Attempt.objects.filter(run__key=str(run.id)))
    return sorted((each.test and each.test.title, each.verdict) for each in judged)


def flake_then_bug(shop):
    shop.push(job("test", GREEN))
    shop.push(job("test", FLAKING)).rerun(job("test", GREEN))
    return shop.open_pull(fork="visitor").push(job("test", FLAKING | {"test_cart": KEY_ERROR}))


def said(*arguments):
    out, err = io.StringIO(), io.StringIO()
    call_command("sync", *arguments, stdout=out, stderr=err)
    return out.getvalue() + err.getvalue()


def test_a_synced_history_tells_a_known_flake_from_a_bug(shop):
    run = flake_then_bug(shop)
    repository = sync(shop)
    assert verdicts(repository, run) == [("test_cart", "new"), ("test_pay", "known_flake")]
    assert not repository.pending_updates.exists()
    assert not inbox.items.exists()


def test_sync_says_which_flag_would_name_a_quiet_jobs_tests(shop):
    shop.push(job("unit", log=quiet_pytest_log()))
    printed = said("acme/shop")
    assert "  unit: Its log names only the tests that fail" in printed
    assert "    Run pytest with `-v`" in printed


def test_a_run_and_its_jobs_are_recorded_as_github_tells_them(shop):
    run = shop.push(
        job("unit", FLAKING, labels=("self-hosted", "Windows")), job("docs", conclusion="skipped")
    )
    sync(shop)
    stored = Job.objects.get()
    assert (stored.name, stored.os, stored.runner_name) == ("unit", "windows", "r1")
    assert (stored.failed_step, stored.log) == ("Run the checks", Job.Log.READ)
    assert (stored.attempt.is_complete, stored.attempt.conclusion) == (True, "failure")
    assert Run.objects.values_list("key", "workflow", "sha", "is_tracked", "from_github").get() == (
        *(str(run.id), "ci.yml", run.sha, True, True),
    )


def test_a_second_sync_reads_only_what_is_new(github, shop):
    old = flake_then_bug(shop)
    sync(shop)
    github.requests.clear()
    assert "read 0 runs" in said("acme/shop")
    assert not github.asked("GET actions/(runs|jobs|artifacts)/.*")
    old.rerun(job("test", GREEN))
    sync(shop)
    assert len(github.asked(LOGS)) == 1
    assert Attempt.objects.filter(run__key=str(old.id)).count() == 2


def test_days_bounds_the_history_and_can_be_widened(github, db):
    shop = github.add_repository(days_ago=20)
    old = shop.push(job("test", GREEN))
    shop.catch_up()
    new = shop.push(job("test", GREEN))
    assert [run.key for run in sync(shop, "--days", "5").runs.all()] == [str(new.id)]
    assert {run.key for run in sync(shop).runs.all()} == {str(old.id), str(new.id)}


def test_jobs_copied_into_a_later_attempt_are_no_tries(shop):
    shop.push(job("a", FLAKING), job("b", FLAKING), job("c", GREEN)).rerun(job("a", GREEN))
    sync(shop)
    assert sorted(Job.objects.values_list("attempt__number", "name")) == [
        (1, "a"),
        (1, "b"),
        (1, "c"),
        (2, "a"),
    ]


def test_runs_past_the_cap_and_behind_a_stale_index_are_all_queued(github, shop):
    github.index_lag, github.filter_cap = timedelta(days=7), 100
    for _ in range(105):
        shop.run(outcome="skipped")
    repositories.connect("acme/shop")
    while inbox.work_one(~Q(kind="github.run")):
        pass
    assert inbox.items.filter(kind="github.run").count() == 105


def test_a_listing_that_always_fails_at_full_size_is_read_in_small_pages(github, shop):
    shop.push(*(job(f"check {number}", conclusion="skipped") for number in range(110)), job("test", GREEN))
    sync(shop)
    assert Job.objects.get().name == "test"
    assert [each.status for each in github.asked("GET .*/jobs")] == [502, *[200] * 5]


def test_errors_and_a_pause_change_nothing(github, shop):
    run = flake_then_bug(shop)
    github.inject("GET actions/runs", bad_gateway, times=2)
    github.inject("GET .*/jobs", rate_limit(1, status=429))
    github.inject(LOGS, lost_reply)
    github.inject("STORAGE", bad_gateway)
    assert verdicts(sync(shop), run) == [("test_cart", "new"), ("test_pay", "known_flake")]
    assert not Job.objects.exclude(log=Job.Log.READ).exists()


def test_it_goes_on_after_an_interrupt(github, shop, monkeypatch):
    run = flake_then_bug(shop)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ingest.github.artifacts.read_file", interrupt)
        sync(shop)
    assert verdicts(sync(shop), run) == [("test_cart", "new"), ("test_pay", "known_flake")]
    assert Job.objects.count() == 4


def test_one_file_that_never_comes_holds_up_nothing_else(github, shop, monkeypatch):
    monkeypatch.setattr(queue, "RETRY_SECONDS", (0, 0, 0, 60))
    run = shop.push(job("a", FLAKING), job("b", FLAKING))
    shop.push(job("a", GREEN))
    github.inject(f"GET actions/jobs/{run.attempts[0].jobs[0].id}/logs", bad_gateway, times=100)
    with pytest.raises(CommandError, match=r"502.*run the same command"):
        sync(shop)
    assert Job.objects.filter(log=Job.Log.READ).count() == 2
    assert inbox.items.get().attempts == syncing.MOST_ATTEMPTS
    github.clear_faults()
    sync(shop)
    assert Job.objects.filter(log=Job.Log.READ).count() == 3


def test_it_stops_soon_when_github_is_down(github, shop, monkeypatch):
    monkeypatch.setattr(syncing, "CHECK_OUTAGE_EVERY_SECONDS", 0)
    for _ in range(30):
        shop.push(job())
    github.inject("GET .*/jobs", bad_gateway, times=1000)
    with pytest.raises(CommandError, match="502"):
        sync(shop)
    assert inbox.items.filter(attempts=0).count() >= 30 - syncing.MOST_FAILING


def test_a_backfill_tells_the_bot_nothing(shop):
    flake_then_bug(shop)
    first = sync(shop, "--comment").comment_since
    shop.pulls[0].push(job("test", FLAKING))
    assert sync(shop, "--comment").comment_since == first is not None
    assert not OutboxItem.objects.exists()


def test_an_imported_repository_is_adopted(shop):
    imported = History("Acme/Shop")
    imported.main()
    shop.push(job("test", GREEN))
    said("https://github.example.com/acme/shop/pull/3")
    repository = Repository.objects.get()
    assert (repository.pk, repository.full_name) == (imported.repository.pk, "acme/shop")
    assert (repository.github_id, repository.runs.count()) == (shop.id, 2)


def test_an_old_name_finds_the_renamed_repository(shop):
    sync(shop)
    shop.rename("acme/store")
    said("acme/shop")
    assert Repository.objects.get().full_name == "acme/store"


def test_a_name_that_has_passed_to_another_repository_is_refused(github, shop):
    sync(shop)
    shop.rename("acme/store")
    github.add_repository("acme/shop")
    with pytest.raises(CommandError, match="Another repository here is called acme/shop"):
        said("acme/shop")


def test_a_star_adds_all_of_an_owner_but_the_archived(github, shop):
    github.add_repository("acme/site").push(job("test", GREEN))
    github.add_repository("acme/old").is_archived = True
    github.add_repository("other/thing")
    assert "acme/site: read 1 run" in said("acme/*")
    assert sorted(Repository.objects.values_list("full_name", flat=True)) == ["acme/shop", "acme/site"]


@pytest.mark.parametrize(
    ("arguments", "token", "cure"),
    [
        (["acme/shop"], "", "set GITHUB_TOKEN"),
        (["acme/shop"], "wrong", "doesn't accept GITHUB_TOKEN.*Make a new one"),
        (["acme/shop"], "two\nlines", "copy it again"),
        (["acme/shpo"], None, "no acme/shpo: check the name"),
        (["nobody/*"], None, "no repositories of nobody"),
        (["shop"], None, "write it as OWNER/NAME"),
        (["acme/shop", "--days", "0"], None, "from 1 up"),
    ],
)
def test_a_mistake_ends_in_one_line_with_the_cure(shop, settings, arguments, token, cure):
    if token is not None:
        settings.GITHUB_TOKEN = token
    with pytest.raises(CommandError, match=cure) as raised:
        said(*arguments)
    assert "\n" not in str(raised.value)
    assert not Repository.objects.exists()


def test_a_vital_permission_is_named_and_the_sync_goes_on_once_it_is_granted(github, shop):
    shop.push(job("test", GREEN))
    github.denied = {"actions: read"}
    with pytest.raises(CommandError, match='"Actions: read"'):
        sync(shop)
    github.denied = set()
    repository = sync(shop)
    assert (repository.runs.count(), repository.connection.missing_permissions) == (1, [])


def test_it_does_without_lesser_permissions_and_says_so(github, shop):
    shop.open_pull().push(job("test", FLAKING))
    github.denied = {"contents: read", "pull_requests: read"}
    output = said("acme/shop")
    assert '"Contents: read" is missing' in output and '"Pull requests: read" is missing' in output
    assert Run.objects.get().pull.number == 1


@pytest.mark.parametrize("padding", [0, 2**20])
def test_the_first_codeowners_file_is_kept(shop, padding):
    rules = "* @acme/core\n" + "#" * padding
    shop.files = {"CODEOWNERS": f"\ufeff{rules}", "docs/CODEOWNERS": "* @acme/docs"}
    assert sync(shop).codeowners == rules
