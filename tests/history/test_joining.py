"""What becomes of quarantines, notes and addresses when tests are joined, and when that is undone."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from history import triage
from history.models import Quarantine, Test
from tests.builders import KEY_ERROR, TIMEOUT, History, trace

BY = {"by": "admin"}


def quarantine(test, owner, days):
    expires_at = timezone.now() + timedelta(days=days)
    triage.quarantine(test, owner=owner, reason=f"Says {owner}", expires_at=expires_at, **BY)
    return triage.current_quarantine(test)


def listed(history):
    return [entry.quarantine for entry in triage.quarantine_list(history.repository)]


@pytest.fixture
def two_flakes(history):
    history.rerun(history.main({"test_pay": TIMEOUT, "test_cart": KEY_ERROR}))
    return history.test("test_pay"), history.test("test_cart")


def test_two_quarantines_become_one_that_ends_with_the_first(history, two_flakes):
    test, old = two_flakes
    own, of_old = quarantine(test, "@ann", days=20), quarantine(old, "@bob", days=5)
    action = triage.join(test, old, **BY)
    [joined] = listed(history)
    assert (joined.test, joined.owner, joined.reason) == (test, "@ann, @bob", "Says @ann\n\nSays @bob")
    assert (joined.expires_at, joined.fingerprints.count()) == (of_old.expires_at, 2)

    triage.undo(action, **BY)
    assert [(kept, kept.test) for kept in listed(history)] == [(of_old, old), (own, test)]


def test_a_join_neither_renews_an_overdue_quarantine_nor_ends_a_live_one(history, two_flakes):
    test, old = two_flakes
    quarantine(test, "@ann", days=20)
    Quarantine.objects.update(expires_at=timezone.now())
    live = quarantine(old, "@bob", days=5)
    triage.join(test, old, **BY)
    [joined] = listed(history)
    assert (joined, joined.test, joined.fingerprints.get().exception) == (live, test, "KeyError")


def test_undoing_a_join_gives_back_a_quarantine_that_the_other_tests_passes_ended(db):
    history = History(tests=["test_pay"])
    for _ in range(3):
        history.rerun(history.main({"test_pay": TIMEOUT}))
    held = quarantine(history.test(), "@ann", days=20)
    history.passing = {"test_other": None}
    history.main(times=12)
    action = triage.join(history.test("test_other"), history.test(), **BY)
    assert (history.test("test_other").state, listed(history)) == ("resolved", [])

    triage.undo(action, **BY)
    test = history.test()
    assert [(kept, kept.test) for kept in listed(history)] == [(held, test)]


def stored_state():
    quarantines = Quarantine.objects.filter(released_at=None).order_by("pk", "fingerprints")
    return (
        list(Test.objects.order_by("pk").values_list("joined_to", "note")),
        list(quarantines.values_list("pk", "test", "owner", "expires_at", "fingerprints")),
    )


@pytest.mark.parametrize("seed", range(3))
def test_any_joins_and_undos_leave_each_test_its_address_its_note_and_one_quarantine(db, seed):
    chance = random.Random(seed)
    flakes = {
        f"test_{name}": trace(f"TimeoutError: no {name}", name) for name in ("pay", "cart", "tax", "ship")
    }
    history = History(tests=flakes)
    history.rerun(history.main(flakes))
    history.summarise()
    tests = list(Test.objects.order_by("pk"))
    originals = {}
    for test in tests:
        triage.set_note(test, f"About {test.title}", **BY)
        if chance.random() < 0.75:
            originals[test] = quarantine(test, f"@{test.title}", days=chance.randrange(1, 30))
    holder = {test.pk: test.pk for test in tests}  # the test that each address should lead to

    done = []
    for _ in range(12):
        current = list(Test.objects.current().order_by("pk"))
        if len(current) == 1 or (done and chance.random() < 0.4):
            action, state_before, holder = done.pop()
            triage.undo(action, **BY)
            assert stored_state() == state_before
        else:
            state_before = stored_state()
            new, old = chance.sample(current, 2)
            done.append((triage.join(new, old, **BY), state_before, holder))
            holder = {pk: new.pk if held_by == old.pk else held_by for pk, held_by in holder.items()}

        for test in tests:
            resolved = Test.objects.resolve(test.pk)
            assert resolved.pk == holder[test.pk]
            assert f"About {test.title}" in resolved.note
            if test in originals:
                held = resolved.quarantines.get(released_at=None)
                assert set(originals[test].fingerprints.all()) <= set(held.fingerprints.all())
                assert held.expires_at <= originals[test].expires_at
