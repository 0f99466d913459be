from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from history import store
from history.models import OutboxItem
from work_queue.queue import RETRY_SECONDS, PermanentError, Postponed, Queue
from work_queue.wakeups import work_added

pytestmark = pytest.mark.django_db
Priority = OutboxItem.Priority


@pytest.fixture
def queue(monkeypatch):
    """A queue whose handler records the item's key, then does `queue.then`."""
    queue = Queue(OutboxItem, {"note": "work_queue.queue.under_test"})
    queue.done, queue.then = [], lambda item: None

    def handle(item):
        queue.done.append(item.key)
        queue.then(item)

    monkeypatch.setattr("work_queue.queue.under_test", handle, raising=False)
    return queue


def raising(error):
    def then(item):
        if item.key == "bad":
            raise error

    return then


def drain(queue):
    while queue.work_one():
        pass


def test_urgent_work_goes_first_and_repositories_take_turns(queue):
    big, small = store.add_repository("acme/big"), store.add_repository("acme/small")
    for key in ("big 1", "big 2", "big 3"):
        queue.put("note", key, big, priority=Priority.SPARE)
    queue.put("note", "small 1", small, priority=Priority.SPARE)
    queue.put("note", "live", small)
    drain(queue)
    assert queue.done == ["live", "big 1", "small 1", "big 2", "big 3"]
    assert not queue.items.exists()


def test_an_item_put_twice_runs_once_but_again_if_put_while_it_runs(queue):
    queue.put("note", "a", None)
    queue.put("note", "a", None)
    queue.then = lambda item: len(queue.done) == 1 and queue.put("note", "a", None)
    drain(queue)
    assert queue.done == ["a", "a"]


def test_a_held_item_is_given_to_nobody_else_until_its_lease_lapses(queue):
    queue.put("note", "a", None)
    queue.items.update(leased_until=timezone.now() + timedelta(minutes=1))
    assert not queue.work_one()
    queue.items.update(leased_until=timezone.now() - timedelta(seconds=1))
    assert queue.work_one()


def test_an_item_that_keeps_failing_blocks_nothing_is_parked_and_can_be_retried(queue):
    queue.then = raising(KeyError("boom"))
    queue.put("note", "bad", None)
    queue.put("note", "good", None)
    drain(queue)
    assert queue.done == ["bad", "good"]
    for _ in RETRY_SECONDS:
        assert not queue.items.parked().exists()
        queue.items.update(due_at=timezone.now())
        drain(queue)
    assert queue.items.parked().get().error == "KeyError: 'boom'"

    queue.then = lambda item: None
    assert queue.items.parked().retry() == 1
    drain(queue)
    assert not queue.items.exists()


def test_an_item_that_kills_its_worker_each_time_is_parked_unopened(queue):
    queue.put("note", "a", None)
    queue.items.update(attempts=len(RETRY_SECONDS) + 1)
    drain(queue)
    assert (queue.done, queue.items.parked().get().error) == ([], "Its worker died each time.")


def test_a_hopeless_item_is_parked_at_once_and_a_postponed_one_loses_no_attempt(queue):
    later = timezone.now() + timedelta(hours=1)
    queue.put("note", "bad", None)
    queue.then = raising(Postponed(later))
    drain(queue)
    assert queue.items.values_list("attempts", "due_at", "parked_at").get() == (0, later, None)

    queue.put("note", "bad", None)
    queue.then = raising(PermanentError("The token is wrong."))
    drain(queue)
    assert queue.items.parked().get().error == "The token is wrong."


@pytest.mark.parametrize("error", [KeyError(), Postponed(timezone.now() + timedelta(days=1))])
def test_an_item_put_while_it_fails_or_postpones_itself_is_due_at_once(queue, error):
    def then(item):
        queue.put("note", "a", None)
        raise error

    queue.then = then
    queue.put("note", "a", None)
    queue.work_one()
    assert queue.items.due().exists()


@pytest.fixture
def wakeups():
    """For each wake-up that was sent, the seconds until its work falls due."""
    sent = []

    def receive(in_seconds, **_):
        sent.append(in_seconds)

    work_added.connect(receive)
    yield sent
    work_added.disconnect(receive)


@pytest.mark.django_db(transaction=True)
def test_workers_are_woken_when_the_transaction_commits_and_not_if_it_rolls_back(queue, wakeups):
    with pytest.raises(KeyError), transaction.atomic():
        queue.put("note", "a", None)
        raise KeyError
    with transaction.atomic():
        queue.put("note", "b", None)
        assert wakeups == []
    assert wakeups == [0]


@pytest.mark.django_db(transaction=True)
def test_workers_are_woken_for_the_time_to_which_an_item_was_postponed(queue, wakeups):
    queue.put("note", "bad", None)
    queue.then = raising(Postponed(timezone.now() + timedelta(days=1)))
    drain(queue)
    assert [round(seconds / 3600) for seconds in wakeups] == [0, 24]
