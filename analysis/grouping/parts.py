"""Lists the parts of a fingerprint: the labelled values that tell one failure from another.

Labels, values and their order are all hashed and stored, so any change here needs a new `VERSION`.
A part whose value is empty is dropped by the caller.
"""

import re

from analysis.grouping.frames import file_name, frame_name
from analysis.grouping.masks import mask
from analysis.grouping.normalising import NormalisedTrace, normalise
from analysis.grouping.signature import Part
from analysis.grouping.untraced import further_step_errors
from analysis.redaction import REDACTED
from analysis.results import Cause, Failure
from analysis.traces import Frame, Trace

MAX_PART_LENGTH = 300
_MAX_MEMBERS = 50
# assert response.status_code == 200
_STATUS_ASSERTION = re.compile(r"(?i)status|return_?code|exit_?code|\.code\b")
# Both numbers in: assert 503 == 200
_STATUS_CODE = re.compile(r"(?<![\w.])\d{1,3}(?![\w.])")


def trace_parts(trace: Trace, normalised: NormalisedTrace) -> list[Part]:
    """Returns the parts that come from the failure's primary trace."""
    parts = [
        ("exception", normalised.exception),
        ("message", normalised.masked_message),
        ("expected", normalised.expected_number),
    ]
    parts += _frame_parts(normalised)
    parts += _status_code_parts(trace, normalised)
    parts += _root_cause_parts(trace)
    parts += _member_parts(trace, normalised)
    return parts


def step_parts(failure: Failure) -> list[Part]:
    """Returns the further parts of a failure that has no test and printed no trace."""
    parts = [("cause", failure.cause.value)]
    if failure.cause is Cause.TIMEOUT:
        parts.append(("step", masked_step_name(failure)))
    for error in further_step_errors(failure):
        parts.append(("also", error))
    return parts


def masked_step_name(failure: Failure) -> str:
    return mask(failure.step[:MAX_PART_LENGTH])


def join_with_colons(*values: str) -> str:
    """Joins the values that aren't empty, as in "KeyError: 'tea'"."""
    return ": ".join(value for value in values if value)


def _frame_parts(normalised: NormalisedTrace) -> list[Part]:
    """Returns the parts that say where in the project's code the failure happened."""
    failing_frame = normalised.failing_frame
    if failing_frame is None:
        return []
    innermost = normalised.own_frames[-1]
    parts = [("frame", _location(innermost, normalised)), ("source", innermost.source)]
    if failing_frame is not innermost:
        parts.append(("called from", _location(failing_frame, normalised)))
        parts.append(("call", failing_frame.source))
    if not normalised.is_assertion:
        return parts

    # Two assertions in one test may both fail inside a shared helper.
    test_frame = _find_test_frame(normalised.own_frames) or failing_frame
    if test_frame is not failing_frame and test_frame is not innermost:
        parts.append(("line in the test", test_frame.source))
    # Two assertions that differ only in a password read the same once it is redacted.
    for frame in (test_frame, failing_frame):
        if REDACTED in frame.source:
            parts.append(("line of the redacted check", str(frame.line)))
            break
    return parts


def _find_test_frame(frames: tuple[Frame, ...]) -> Frame | None:
    for frame in frames:
        if frame.function.startswith("test"):
            return frame
    return None


def _status_code_parts(trace: Trace, normalised: NormalisedTrace) -> list[Part]:
    """Returns an assertion's numbers, if its source line shows them to be codes. Masking removed them."""
    frame = normalised.failing_frame
    if not normalised.is_assertion or frame is None or not _STATUS_ASSERTION.search(frame.source):
        return []
    first_line = trace.message[:80].partition("\n")[0]
    return [("codes", " ".join(_STATUS_CODE.findall(first_line)))]


def _root_cause_parts(trace: Trace) -> list[Part]:
    if trace.cause is None:
        return []
    root_cause = normalise(trace.chain[-1])
    return [("root cause", join_with_colons(root_cause.exception, root_cause.masked_message))]


def _member_parts(trace: Trace, normalised: NormalisedTrace) -> list[Part]:
    """Returns a part for each further error, so that a real bug can't hide behind a flaky one above it."""
    if not trace.members:
        return []
    errors = set()
    for member in trace.members[:_MAX_MEMBERS]:
        errors.add(_in_one_line(normalise(member)))
    errors.discard(_in_one_line(normalised))
    return [("also", error) for error in sorted(errors)]


def _in_one_line(normalised: NormalisedTrace) -> str:
    """Returns an error in one line, such as "total in cart.py: KeyError: 'tea'"."""
    location = ""
    if normalised.failing_frame:
        location = _location(normalised.failing_frame, normalised)
    return join_with_colons(location, normalised.exception, normalised.masked_message)


def _location(frame: Frame, normalised: NormalisedTrace) -> str:
    """Names a frame by its function. Line numbers drift between commits, so they are the last resort."""
    if normalised.needs_line_number and frame.line:
        return f"{file_name(frame)}:{frame.line}"
    return frame_name(frame)
