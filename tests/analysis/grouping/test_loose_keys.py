from analysis.grouping import (
    LineUse,
    PartKind,
    compute_signature,
    error_key,
    hash_parts,
    key_without_preferred_lines,
    own_frames,
    place_key,
)
from analysis.results import Cause
from tests.analysis.grouping.test_fingerprints import failed, java, python

WAIT = "org.awaitility.core.ConditionTimeoutException: Condition was not fulfilled within 2 seconds."
BARE = "java.lang.AssertionError"
CAUSE = "\nCaused by: java.lang.NullPointerException\n\tat shop.Till.open(Till.java:7)"


def signature(text):
    return compute_signature(failed(text))


def test_rewritten_frames_give_the_signature_of_the_moved_code():
    def move_down(frame):
        return frame._replace(line=frame.line + 2)

    moved = java(WAIT, line=22) + CAUSE.replace(":7", ":9")
    assert (
        compute_signature(failed(java(WAIT) + CAUSE), move_down).fingerprint == signature(moved).fingerprint
    )
    assert signature(java(WAIT) + CAUSE).fingerprint != signature(moved).fingerprint


def test_the_details_say_what_each_part_was_made_from():
    wait = signature(java(WAIT))
    assert [(part.kind, part.line_use) for part in wait.details] == [
        (PartKind.OTHER, LineUse.NONE),
        (PartKind.MESSAGE, LineUse.NONE),
        (PartKind.FRAME, LineUse.PREFERRED),
    ]
    assert (wait.details[-1].value, wait.details[-1].frame.line) == ("PayTest.java:20", 20)
    assert hash_parts(wait.details) == wait.fingerprint


def test_a_waits_line_can_be_given_up_but_not_a_bare_assertions():
    def key(error, line):
        return key_without_preferred_lines(signature(java(error, line)))

    assert key(WAIT, 20) == key(WAIT, 30)
    assert key(BARE, 20) != key(BARE, 30)


def test_a_place_leaves_out_only_the_message():
    place = place_key(signature(python("KeyError: 'tea'")))
    assert place == place_key(signature(python("KeyError: 'milk'")))
    assert place != place_key(signature(python("KeyError: 'tea'", function="void")))
    assert place != place_key(signature(python("OSError: 'tea'")))


def test_an_error_is_the_same_wherever_it_was_raised():
    key = error_key(signature(python("KeyError: 'tea'")).parts)
    assert key == error_key(signature(python("KeyError: 'tea'", function="void")).parts)
    assert key != error_key(signature(python("KeyError: 'milk'")).parts)
    assert error_key(compute_signature(failed(cause=Cause.TIMEOUT)).parts) == ""


def test_own_frames_include_those_of_causes():
    frames = own_frames(failed(java(WAIT) + CAUSE))
    assert [frame.path for frame in frames] == ["PayTest.java", "Till.java"]
