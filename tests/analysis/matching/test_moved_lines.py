"""Failures match if the line of one has moved to that of the other."""

import pytest

from analysis import identity
from analysis.diffs import ChangedFile, Diff
from analysis.matching import MatchKind
from tests.analysis.matching.story import (
    JAVA_FILE,
    JUNIT,
    NOTHING,
    UNKNOWN,
    VITEST,
    Story,
    assert_equals,
    edit,
    java,
    vitest,
)


@pytest.mark.parametrize("is_in_the_pull_request", [False, True])
@pytest.mark.parametrize(
    ("test", "path", "text"),
    [(VITEST, "web/cart.test.js", vitest), (JUNIT, JAVA_FILE, java)],
    ids=["js", "java"],
)
@pytest.mark.parametrize(
    ("change", "line", "matches"),
    [
        ({"insert_at": 1}, 12, True),
        ({"remove": (3,)}, 9, True),
        ({"insert_at": 30}, 10, True),
        ({"rewrite": (10,)}, 10, True),
        ({"insert_at": 1}, 10, False),  # another assertion has moved to its line
        ({"insert_at": 1}, 22, False),
        ({"insert_at": 30}, 12, False),
        ({"remove": (10,)}, 10, False),  # it is gone, and the next has moved up
        ({"insert_at": 1, "rewrite": (10,)}, 12, False),
    ],
)
def test_a_line_is_followed_through_a_diff(test, path, text, change, line, matches, is_in_the_pull_request):
    story = Story(test)
    flake = story.flake(text(10))
    own, landed = NOTHING, edit(path, **change)
    if is_in_the_pull_request:
        own, landed = landed, own
    story.commit(landed)
    assert story.match(flake, story.pull(1, text(line), own)) is matches


def test_a_pull_request_on_an_older_base_matches_the_line_as_it_was():
    story = Story(VITEST)
    old_base = story.commit()
    story.commit(edit("web/cart.test.js", insert_at=1))
    flake = story.flake(vitest(12))
    assert story.match(flake, story.pull(1, vitest(10), base=old_base))
    assert not story.match(flake, story.pull(2, vitest(12), base=old_base))


def test_a_file_of_the_same_name_in_another_package_moves_nothing():
    story = Story(JUNIT)
    flake = story.flake(java(10))
    story.commit(edit("core/src/test/java/com/other/PayTest.java", insert_at=1))
    assert story.match(flake, story.pull(1, java(10)))


NO_LINES = Diff((ChangedFile(JAVA_FILE, JAVA_FILE),), is_complete=True)


@pytest.mark.parametrize(("changes", "matches"), [(UNKNOWN, True), (NO_LINES, True), (NOTHING, False)])
def test_a_wait_on_another_line_is_another_fault_unless_its_file_may_have_changed(changes, matches):
    story = Story(JUNIT)
    flake = story.flake(java(10))
    story.commit(changes)
    assert story.match(flake, story.pull(1, java(20))) is matches


def test_unknown_edits_excuse_no_other_function_message_or_assertion():
    story = Story(JUNIT)
    flake = story.flake(java(10))
    assertion = story.flake(java(15, "java.lang.AssertionError"))
    story.commit(UNKNOWN)
    assert not story.match(flake, story.pull(1, java(20, method="com.acme.PayTest.setUp")))
    assert not story.match(flake, story.pull(2, java(20, "java.util.concurrent.TimeoutException: no leader")))
    assert not story.match(assertion, story.pull(3, java(25, "java.lang.AssertionError")))


def test_lines_count_again_once_the_flake_is_seen_after_unknown_edits():
    story = Story(JUNIT)
    flake = story.flake(java(10))
    story.commit(UNKNOWN)
    moved = story.main(java(12))
    assert story.match(flake, moved)
    assert story.matches().kinds == {moved.id: MatchKind.MAY_HAVE_MOVED}
    assert not story.match(flake, story.pull(1, java(22)))


def test_two_waits_that_fail_on_one_commit_stay_apart_with_no_diffs_at_all():
    story = Story(JUNIT)
    flake = story.flake(java(10))
    other = story.main(java(20), commit=story.clock.tip)
    story.commit(UNKNOWN)
    assert not story.match(flake, other)
    assert not story.match(flake, story.pull(1, java(20), UNKNOWN))


def test_an_unmerged_pull_request_moves_nothing_for_others():
    story = Story(VITEST)
    flake = story.flake(vitest(10))
    mover = story.pull(1, vitest(12), edit("web/cart.test.js", insert_at=1), proven=True)
    assert story.match(flake, mover)
    assert not story.match(flake, story.pull(2, vitest(12)))
    assert story.match(flake, story.pull(3, vitest(10)))
    story.merge(mover)
    assert story.match(flake, story.pull(4, vitest(12)))


@pytest.mark.parametrize(
    ("changes", "line", "is_match"),
    [
        (NOTHING, 20, True),
        (NOTHING, 22, False),
        (edit(JAVA_FILE, insert_at=3), 22, True),
        (edit(JAVA_FILE, insert_at=3), 20, False),
        (UNKNOWN, 22, True),
    ],
)
def test_only_their_lines_tell_apart_two_comparisons_that_expect_one_number(changes, line, is_match):
    story = Story(JUNIT)
    flake = story.flake(assert_equals(20, 1, 0))
    story.commit(changes)
    assert story.match(flake, story.pull(1, assert_equals(line, 1, 0))) is is_match


def test_lines_are_followed_at_the_top_of_a_go_module():
    story = Story(identity.from_parts("github.com/acme/shop", "TestRefund", runner="go"))
    flake = story.flake("    pay_test.go:10: got 10, want 40")
    story.commit(edit("pay_test.go", insert_at=1))
    assert story.match(flake, story.pull(1, "    pay_test.go:12: got 10, want 40"))
    assert not story.match(flake, story.pull(2, "    pay_test.go:10: got 10, want 40"))
