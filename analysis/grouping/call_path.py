"""Turns the path that an error took through the project's own code into parts of its fingerprint.

A frame is named by its function, and by its line of code if that was printed. Line numbers move with every
edit, so one is used only where nothing else tells two faults apart.
"""

import re

from analysis.grouping.frames import file_name, frame_name, is_test_code
from analysis.grouping.normalising import NormalisedTrace
from analysis.grouping.signature import LineUse, Part, PartKind
from analysis.redaction import REDACTED
from analysis.traces import Frame

_GOMEGA_COMPARISON = "Expected <"  # Expected <*v1.Pod> to be nil
# How a project's own helper may say that it gave up: followers did not catch up in time
_WORDS_OF_A_WAIT = re.compile(
    r"(?i)\b(?:wait(?:ed|ing)|in time|within|never|still|gave up|not met|eventually)\b"
)


def path_parts(error: NormalisedTrace) -> list[Part]:
    """Returns the parts for the error's own frames, innermost first."""
    if not error.own_frames:
        return []
    innermost = error.own_frames[-1]
    # With --tb=line, an older pytest names a file in its log, and none in its report.
    is_only_a_location = innermost.path.endswith(".py") and not innermost.function and not innermost.source
    if is_only_a_location and len(error.own_frames) == 1 and not error.needs_line_number:
        return []
    parts = _frame_parts(innermost, _line_use(innermost, error), "frame", "source")
    for caller in reversed(error.own_frames[:-1]):
        line_use = _line_use(caller, error)
        if caller is error.own_frames[0] and line_use is LineUse.NONE:
            # This is usually the test. Its name is left out, so that one fault in many tests is seen as one.
            parts.append(Part("call", caller.source, PartKind.SOURCE, caller))
        else:
            parts += _frame_parts(caller, line_use, "called from", "call")
    return _without_repeats(parts)


def _frame_parts(frame: Frame, line_use: LineUse, label: str, source_label: str) -> list[Part]:
    if line_use is LineUse.NONE:
        location = frame_name(frame)
    else:
        location = f"{file_name(frame)}:{frame.line}"
    return [
        Part(label, location, PartKind.FRAME, frame, line_use),
        Part(source_label, frame.source, PartKind.SOURCE, frame),
    ]


def _line_use(frame: Frame, error: NormalisedTrace) -> LineUse:
    if not frame.line:
        return LineUse.NONE
    if frame.source:
        # Two assertions that differ only in a password read the same once it is redacted.
        if error.is_assertion and REDACTED in frame.source:
            return LineUse.REQUIRED
        return LineUse.NONE

    innermost = error.own_frames[-1]
    if error.needs_line_number and frame in (innermost, error.failing_frame):
        return LineUse.REQUIRED
    if frame is innermost:
        is_telling = _is_message_the_same_on_other_lines(error)
    else:
        is_telling = _may_call_twice(frame, error)
    if is_telling:
        return LineUse.PREFERRED
    return LineUse.NONE


def _is_message_the_same_on_other_lines(error: NormalisedTrace) -> bool:
    """True if a library or a helper worded the error, and would word it alike for another call."""
    if error.is_wait:
        return error.is_default_message or not error.is_raised_by_own_code
    # With no function printed, as in Go, the line may be that of a call to a helper that hid its own frame.
    if not error.own_frames[-1].function and _WORDS_OF_A_WAIT.search(error.masked_message):
        return True
    if _GOMEGA_COMPARISON in error.masked_message:
        return True
    # An assertion with default wording either needs its line anyway, or has its expected value to go by.
    if error.is_assertion or not error.is_default_message:
        return False
    # Outside the tests, the frame may be a library's that only looks like the project's. Its lines move
    # when it is upgraded, and no diff shows how.
    return _is_in_tests(error.own_frames[-1], error.own_frames[0])


def _may_call_twice(caller: Frame, error: NormalisedTrace) -> bool:
    """True if another call from this function could fail alike, and would be another fault.

    A test calls one helper for many checks and waits. An error in the code under test is the same fault
    whichever line of the test set it off.
    """
    if error.is_assertion:
        return True
    outermost = error.own_frames[0]
    if not _is_in_tests(caller, outermost):
        return False
    return error.is_wait or _is_in_tests(error.own_frames[-1], outermost)


def _is_in_tests(frame: Frame, outermost: Frame) -> bool:
    """The outermost frame is usually the test. Its file may have any name, as in Rust."""
    return is_test_code(frame) or frame.path == outermost.path


def _without_repeats(parts: list[Part]) -> list[Part]:
    """Keeps the first of equal parts, since the depth of a recursion or a retry is chance."""
    first_parts: dict[tuple[str, str], Part] = {}
    for part in parts:
        first_parts.setdefault((part.kind, part.value), part)
    return list(first_parts.values())
