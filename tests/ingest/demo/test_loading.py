import io
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db.models import F

from history.models import Attempt, Job, Repository
from ingest import demo
from ingest.demo import loading
from ingest.inbox import inbox
from tests.builders import History, snapshot
from verdicts.failures import verdicts_of
from work_queue.queue import PermanentError

pytestmark = pytest.mark.django_db(transaction=True)


def load(working_days=0):
    repository = demo.start(working_days)
    demo.wait_for(repository)
    return repository


def command(*arguments):
    call_command("demo", *arguments, stdout=(printed := io.StringIO()))
    return printed.getvalue()


def test_it_starts_at_once_and_the_inbox_loads_it():
    repository = demo.start(working_days=1)

    assert (repository.is_simulated, repository.web_url, repository.runs.count()) == (True, "", 0)
    assert demo.progress(repository) == demo.Progress(0)

    inbox.work_one()

    assert demo.progress(repository).is_done
    assert repository.tests.count() == 150
    assert repository.rollups.exists()
    assert not repository.pending_updates.exists()


def test_the_last_pull_requests_show_each_lean():
    repository = load(working_days=12)
    pull = repository.pulls.latest("number")

    judged = verdicts_of(repository, Attempt.objects.filter(run__pull=pull))

    assert pull.closed_at is None
    assert {each.test.title: each.verdict for each in judged} == {
        "test_gift_card_covers_part_of_the_order": "new",
        "test_resizes_a_whole_album": "known_flake",
        "test_pdf_replaces_the_draft": "known_flake",
    }
    most_urgent = []
    for pull in repository.pulls.order_by("-number")[:3]:
        first = verdicts_of(repository, Attempt.objects.filter(run__pull=pull))[0]
        most_urgent.append((first.verdict, first.lean))
    assert most_urgent == [("new", "yours"), ("new", "not_yours"), ("known_flake", "unclear")]


def test_running_it_again_keeps_a_fresh_demo():
    repository = load()
    before = snapshot(repository)

    assert demo.is_loaded()
    assert command().startswith("demo/simulated-shop has 150 tests in 7 runs, all simulated.")
    assert Repository.objects.get() == repository
    assert snapshot(repository) == before


def test_an_old_demo_is_replaced():
    old = load()
    jobs = Job.objects.count()
    Repository.objects.update(added_at=F("added_at") - timedelta(days=2))

    assert not demo.is_loaded()
    new = load()

    assert Repository.objects.get().added_at == new.added_at > old.added_at
    assert Job.objects.count() == jobs


def test_a_load_that_fails_says_why_and_goes_on_without_doubling(monkeypatch):
    def fail(repository):
        raise OSError("disk full")

    with monkeypatch.context() as patch:
        patch.setattr(loading, "summarise_now", fail)
        patch.setattr("work_queue.queue.RETRY_SECONDS", (0, 0, 60))
        with pytest.raises(PermanentError, match="disk full"):
            load()
    halted, jobs = demo.progress(demo.find()), Job.objects.count()

    assert 0 < halted.percent < 100
    assert "disk full" in halted.error
    assert demo.progress(load()).is_done
    assert Job.objects.count() == jobs


def test_removing_it_stops_a_load_under_way():
    demo.start(working_days=1)
    item = inbox.items.select_related("repository").get()

    demo.remove()
    loading.load(item)

    assert not Repository.objects.exists()
    assert not Job.objects.exists()


def test_a_real_repository_of_the_same_name_is_left_alone():
    real = History("Demo/Simulated-Shop")
    real.main(times=2)
    real.summarise()
    before = snapshot(real.repository)

    assert command("--remove") == "There is no demo to remove.\n"
    assert load().full_name == "demo/simulated-shop-2"
    assert command("--remove") == "Removed the demo.\n"
    assert Repository.objects.get() == real.repository
    assert snapshot(real.repository) == before
