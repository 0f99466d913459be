from datetime import timedelta

import pytest
from django.utils import timezone

from history import store
from history.models import OutboxItem
from work_queue.queue import RETRY_SECONDS, PermanentError, Postponed, Queue

pytestmark = pytest.mark.django_db
Priority = OutboxItem.Priority


@pytest.fixture
def box(monkeypatch):
    """A queue whose handler records the item's key, then does `box.then`."""
    box = Queue(OutboxItem, {"note": "work_queue.queue.under_test"})
    box.done, box.then = [], lambda item: None

    def handle(item):
        box.done.append(item.key)
        box.then(item)

    monkeypatch.setattr("work_queue.queue.under_test", handle, raising=False)
    return box


def raising(error):
    def then(item):
        if item.key == "bad":
            raise error

    return then


def drain(box):
    while box.work_one():
        pass


def test_urgent_work_goes_first_and_repositories_take_turns(box):
    big, small = store.add_repository("acme/big"), store.add_repository("acme/small")
    for key in ("big 1", "big 2", "big 3"):
        box.put("note", key, big, priority=Priority.SPARE)
    box.put("note", "small 1", small, priority=Priority.SPARE)
    box.put("note", "live", small)
    drain(box)
    assert box.done == ["live", "big 1", "small 1", "big 2", "big 3"]
    assert not box.items.exists()


def test_an_item_put_twice_runs_once_but_again_if_put_while_it_runs(box):
    box.put("note", "a", None)
    box.put("note", "a", None)
    box.then = lambda item: len(box.done) == 1 and box.put("note", "a", None)
    drain(box)
    assert box.done == ["a", "a"]


def test_a_held_item_is_given_to_nobody_else_until_its_lease_lapses(box):
    box.put("note", "a", None)
    box.items.update(leased_until=timezone.now() + timedelta(minutes=1))
    assert not box.work_one()
    box.items.update(leased_until=timezone.now() - timedelta(seconds=1))
    assert box.work_one()


def test_an_item_that_keeps_failing_blocks_nothing_is_parked_and_can_be_retried(box):
    box.then = raising(KeyError("boom"))
    box.put("note", "bad", None)
    box.put("note", "good", None)
    drain(box)
    assert box.done == ["bad", "good"]
    for _ in RETRY_SECONDS:
        assert not box.items.parked().exists()
        box.items.update(due_at=timezone.now())
        drain(box)
    assert box.items.parked().get().error == "KeyError: 'boom'"

    box.then = lambda item: None
    assert box.items.parked().retry() == 1
    drain(box)
    assert not box.items.exists()


def test_an_item_that_kills_its_worker_each_time_is_parked_unopened(box):
    box.put("note", "a", None)
    box.items.update(attempts=len(RETRY_SECONDS) + 1)
    drain(box)
    assert (box.done, box.items.parked().get().error) == ([], "Its worker died each time.")


def test_a_hopeless_item_is_parked_at_once_and_a_postponed_one_loses_no_attempt(box):
    later = timezone.now() + timedelta(hours=1)
    box.put("note", "bad", None)
    box.then = raising(Postponed(later))
    drain(box)
    assert box.items.values_list("attempts", "due_at", "parked_at").get() == (0, later, None)

    box.put("note", "bad", None)
    box.then = raising(PermanentError("The token is wrong."))
    drain(box)
    assert box.items.parked().get().error == "The token is wrong."


@pytest.mark.parametrize("error", [KeyError(), Postponed(timezone.now() + timedelta(days=1))])
def test_an_item_put_while_it_fails_or_postpones_itself_is_due_at_once(box, error):
    def then(item):
        box.put("note", "a", None)
        raise error

    box.then = then
    box.put("note", "a", None)
    box.work_one()
    assert box.items.due().exists()
