"""Reduces a trace to what stays the same each time that the failure happens."""

import re
from typing import NamedTuple

from analysis.grouping.details import find_details
from analysis.grouping.frames import function_name
from analysis.grouping.messages import has_default_wording, mask_message, message_shape
from analysis.traces import Frame, Trace

# AssertionError, org.junit.ComparisonFailure, RSpec::Expectations::ExpectationNotMetError
# No name at all is an assertion too: Go's t.Errorf, GoogleTest and xUnit print none.
_ASSERTION_EXCEPTION = re.compile(r"[Aa]ssert|Comparison|Expectation|Failures?Error|^Failed$|^$")
# assert_settled, _check_total, waitFor
_HELPER_FUNCTION = re.compile(
    r"(?i)_*+(?:assert|check|verify|expect|fail|raise|wait_?(?:for|until)|await|eventually)"
)
# What a wait says when it gives up, in its exception's name or its message:
# ConditionTimeoutException, Timed out after 5.001s, Condition never satisfied
_WAIT = re.compile(r"(?i)time[d ]*+out|deadline|never satisfied|not fulfilled|^failed after")
# JUnit's comparison: expected:<3> but was:<2>
# The expected value stands in the source, so it tells assertions apart, and unlike a line number it doesn't
# drift. A lone word, such as true or OK, is expected by too many assertions for that, and doesn't match.
_JUNIT_COMPARISON = re.compile(r"expected: ?<(?![A-Za-z_]++>)(?P<expected>.*?)(?:> but was|$)", re.MULTILINE)
# A number this small is likely written in the test, and not an id or a time: 404
_SMALL_NUMBER = re.compile(r"-?\d{1,3}")
# Python's standard library and test runners: /usr/lib/python3.11/socket.py
_PYTHON_RUNTIME_PATH = re.compile(r"/(?:_pytest|pluggy|unittest)/|/lib/python[\d.]*+/(?!site-|dist-)|^<")


class NormalisedTrace(NamedTuple):
    exception: str
    masked_message: str  # see `mask_message`
    message_shape: str  # see `message_shape`
    details: tuple[str, ...]  # see `find_details`
    is_default_message: bool  # the message is an assertion library's wording, not the test author's
    is_assertion: bool  # the test found something wrong, as opposed to the code raising an error
    is_wait: bool  # something waited, and gave up
    is_raised_by_own_code: bool  # False where we can't tell
    own_frames: tuple[Frame, ...]  # outermost first; see `_own_frames` for a trace that has none
    all_frames: tuple[Frame, ...]  # the own frames, and in Python also those of installed packages
    failing_frame: Frame | None  # the innermost own frame; for an assertion or timeout, its helpers' caller
    needs_line_number: bool  # only the line number tells this assertion from others in its function
    expected_number: str  # what a JUnit comparison expected, where that does the line number's job


def normalise(trace: Trace) -> NormalisedTrace:
    exception = trace.exception
    if exception == "Error":
        exception = ""  # Jest leaves out a plain "Error" in the log, and not in the report
    masked_message = mask_message(trace.message)
    shape = message_shape(masked_message)

    if trace.language == "go" and not exception:
        # Go has no assertion library of its own, so every word of a t.Errorf is its author's.
        is_default_message = has_default_wording(masked_message, shape=masked_message)
    else:
        is_default_message = has_default_wording(masked_message, shape)
    is_assertion = _is_assertion(trace, is_default_message)

    own_frames = _own_frames(trace)
    failing_frame = _failing_frame(own_frames, skip_helpers=is_assertion or "Timeout" in exception)

    # With no message of its own and no source line, an assertion looks like every other in its function.
    needs_line_number = False
    expected_number = ""
    if is_assertion and is_default_message and failing_frame and not failing_frame.source:
        comparison = _JUNIT_COMPARISON.match(trace.message)
        if comparison is None:
            needs_line_number = True
        elif _SMALL_NUMBER.fullmatch(comparison["expected"]):
            expected_number = comparison["expected"]

    return NormalisedTrace(
        exception=exception,
        masked_message=masked_message,
        message_shape=shape,
        details=find_details(trace.message),
        is_default_message=is_default_message,
        is_assertion=is_assertion,
        is_wait=bool(_WAIT.search(f"{exception} {masked_message}")),
        is_raised_by_own_code=_is_raised_by_own_code(trace),
        own_frames=own_frames,
        all_frames=_python_package_frames(trace) or own_frames,
        failing_frame=failing_frame,
        needs_line_number=needs_line_number,
        expected_number=expected_number,
    )


def short_exception_name(exception: str) -> str:
    """Returns the exception's name without its package or namespace."""
    name = exception
    for separator in (".", "\\", "::"):
        name = name.rpartition(separator)[2]
    if name.islower():
        return exception  # "cv2.error" says more than "error"
    return name


def _is_assertion(trace: Trace, is_default_message: bool) -> bool:
    if _ASSERTION_EXCEPTION.search(trace.exception):
        return True
    # In JavaScript and Rust, only its wording tells an assertion from any other error.
    return is_default_message and trace.exception in ("Error", "panic")


def _is_raised_by_own_code(trace: Trace) -> bool:
    # Other languages' test runners hide the frames of libraries, so an own frame is nearly always last.
    return trace.language == "jvm" and bool(trace.frames) and trace.frames[-1].own


def _failing_frame(own_frames: tuple[Frame, ...], *, skip_helpers: bool) -> Frame | None:
    """Returns the innermost frame. With `skip_helpers`, one such as `assert_settled` yields to its caller."""
    if not own_frames:
        return None
    if skip_helpers:
        for frame in reversed(own_frames):
            if not _HELPER_FUNCTION.match(function_name(frame)):
                return frame
    return own_frames[-1]


def _own_frames(trace: Trace) -> tuple[Frame, ...]:
    """Returns the project's frames in the trace, or the best substitute if it has none.

    A worker thread's trace has none, though its cause may. Nor has a project that is tested as an
    installed package, so the frames of installed packages come last.
    """
    for error in trace.chain:
        own_frames = [frame for frame in error.frames if frame.own]
        if own_frames:
            return tuple(own_frames)
    return _python_package_frames(trace)


def _python_package_frames(trace: Trace) -> tuple[Frame, ...]:
    """Returns a Python trace's frames in the project and in installed packages. Other languages have none."""
    if trace.language != "python":
        return ()
    return tuple(frame for frame in trace.frames if frame.own or not _PYTHON_RUNTIME_PATH.search(frame.path))
