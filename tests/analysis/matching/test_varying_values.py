"""Failures match if their messages differ only where a proven flake's varies."""

import pytest

from analysis.matching import MatchKind
from analysis.stats.jobs import FOREVER
from tests.analysis.matching.story import (
    GO,
    JUNIT,
    NOTHING,
    PYTEST,
    UNKNOWN,
    Story,
    assert_equals,
    edit,
    python,
    worker,
)


def test_two_proven_flakes_show_what_varies():
    story = Story(PYTEST)
    flake = story.flake(worker("ann"), worker("bob"))
    later = story.pull(1, worker("cy"))
    assert story.match(flake, later)
    assert story.matches().templates == {flake.id: "worker '*' lost the lock on orders"}
    assert story.matches().kinds[later.id] is MatchKind.VALUES


@pytest.mark.parametrize(
    "other",
    [
        worker("cy", table="payments"),
        worker("cy", call="refunded"),
        python("KeyError: worker 'cy' lost the lock on orders"),
    ],
    ids=["other words", "another call", "another exception"],
)
def test_a_varying_flake_takes_in_no_other_fault(other):
    story = Story(PYTEST)
    flake = story.flake(worker("ann"), worker("bob"))
    assert not story.match(flake, story.pull(1, other))


def test_a_failure_without_proof_teaches_nothing():
    story = Story(PYTEST)
    flake = story.flake(worker("ann"))
    story.main(worker("bob"))
    assert not story.match(flake, story.pull(1, worker("cy")))


def test_what_is_learned_later_changes_no_verdict_but_counts_in_hindsight():
    story = Story(PYTEST)
    flake = story.flake(worker("ann"))
    early = story.pull(1, worker("cy"))
    story.flake(worker("bob"))
    assert not story.match(flake, early)
    assert story.match(flake, early, until=FOREVER)


def test_a_pull_request_teaches_only_once_it_is_merged():
    story = Story(PYTEST)
    flake = story.flake(worker("ann"))
    staged = story.pull(1, worker("bob"), proven=True)
    story.pull(2, worker("dee"), proven=True)
    before = story.pull(3, worker("cy"))
    story.merge(staged)
    assert not story.match(flake, before)
    assert story.match(flake, story.pull(4, worker("cy")))


def test_another_tracked_branch_teaches_nothing():
    story = Story(PYTEST)
    flake = story.flake(worker("ann"))
    story.main(worker("bob"), proven=True, branch="rewrite", is_on_default=False)
    assert not story.match(flake, story.pull(1, worker("cy")))


def test_two_assertions_of_one_method_are_not_taken_for_one_that_varies():
    story = Story(JUNIT)
    flake = story.flake(assert_equals(10, "order-a", "none-yet"), assert_equals(20, "order-b", "none-yet"))
    assert not story.match(flake, story.pull(1, assert_equals(10, "order-c", "none-yet")))


@pytest.mark.parametrize(
    ("changes", "line", "matches"), [(NOTHING, 10, True), (NOTHING, 20, False), (UNKNOWN, 20, False)]
)
def test_a_wildcard_holds_only_for_the_assertion_that_taught_it(changes, line, matches):
    story = Story(JUNIT)
    flake = story.flake(assert_equals(10, "id-a", "id-b"), assert_equals(10, "id-c", "id-d"))
    assert story.match(flake, story.pull(1, assert_equals(line, "id-e", "id-f"), changes)) is matches


def test_a_failure_with_no_frames_has_no_place_to_vary_at():
    story = Story(PYTEST)
    flake = story.flake("TimeoutError: worker ann is late", "TimeoutError: worker bob is late")
    assert not story.match(flake, story.pull(1, "TimeoutError: worker cy is late"))


def test_a_flake_that_varies_and_moves_is_followed():
    def errorf(line, name):
        return f"    pay_test.go:{line}: worker {name} lost the lock"

    story = Story(GO)
    flake = story.flake(errorf(10, "ann"), errorf(10, "bob"))
    story.commit(edit("pay/pay_test.go", insert_at=1))
    assert story.match(flake, story.pull(1, errorf(12, "cy")))
    assert not story.match(flake, story.pull(2, errorf(10, "dee")))
