"""Failures match though a helper or the test was renamed, reformatted or put in another file."""

import pytest

from analysis import identity
from tests.analysis.matching.story import (
    JUNIT,
    NOTHING,
    PYTEST,
    UNKNOWN,
    VITEST,
    Story,
    edit,
    java,
    python,
    vitest,
)
from tests.builders import diff

HELPER = (
    "import os\n\ndef wait_until(check):\n    raise error\n\n\ndef test_refund():\n    wait_until(paid)\n"
)


def test_a_renamed_helper_is_followed_even_in_the_message():
    story = Story(PYTEST)
    flake = story.flake(python("TimeoutError: wait_until gave up"))
    renamed = "import io\n" + HELPER.replace("wait_until", "eventually")
    story.commit(diff(files={"tests/test_pay.py": (HELPER, renamed)}))
    text = python("TimeoutError: eventually gave up", helper="eventually", lines=(13, 6))
    for failure in (story.main(text), story.pull(1, text)):
        assert story.match(flake, failure)


@pytest.mark.parametrize(
    ("changes", "lines", "matches"),
    [(UNKNOWN, (12, 5), True), (UNKNOWN, (12, 8), False), (NOTHING, (12, 5), False)],
)
def test_with_no_diff_a_helper_is_renamed_only_if_every_line_agrees(changes, lines, matches):
    story = Story(PYTEST)
    flake = story.flake(python())
    assert story.match(flake, story.pull(1, python(helper="eventually", lines=lines), changes)) is matches


def test_a_joined_test_keeps_the_flake_in_its_own_body():
    story = Story(JUNIT)
    waiting = story.flake(java(10, "java.util.concurrent.TimeoutException: in com.acme.PayTest"))
    story.commit(UNKNOWN)
    story.test = identity.from_parts("com.acme.RefundTest", "settles", runner="maven")
    error = "java.util.concurrent.TimeoutException: in com.acme.RefundTest"
    assert story.match(waiting, story.pull(1, java(31, error, "com.acme.RefundTest.settles")))
    assert not story.match(waiting, story.pull(2, java(31, error, "com.acme.RefundTest.tearDown")))


@pytest.mark.parametrize(
    ("message", "matches"), [("expected 10 to be 30", True), ("expected 1 to be 2", False)]
)
def test_a_joined_test_that_was_cut_and_pasted_keeps_an_assertion_with_the_same_values(message, matches):
    story = Story(VITEST)
    flake = story.flake(vitest(10))
    story.commit(edit("web/cart.test.js", remove=range(8, 13)))
    story.test = identity.from_parts("", "cart > sums", "web/totals.test.js", "vitest")
    assert story.match(flake, story.pull(1, vitest(4, "web/totals.test.js", message))) is matches


def test_a_formatter_makes_no_other_statement():
    story = Story(PYTEST)
    flake = story.flake(python(call="'a b',2"))
    assert story.match(flake, story.pull(1, python(call='"a b", 2')))
    assert not story.match(flake, story.pull(2, python(call='"ab", 2')))


@pytest.mark.parametrize(("removed_lines", "is_match"), [((4, 5), True), ((30,), False)])
def test_a_helper_is_followed_to_another_file_if_it_has_left_its_own(removed_lines, is_match):
    story = Story(PYTEST)
    flake = story.flake(python())
    story.commit(edit("tests/test_pay.py", remove=removed_lines))
    moved = python().replace("tests/test_pay.py:5", "tests/waits.py:5")
    assert story.match(flake, story.pull(1, moved)) is is_match
