"""Lists the parts of a fingerprint: the labelled values that tell one failure from another.

Labels, values and their order are all hashed and stored, so any change here needs a new `VERSION`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from analysis.grouping.call_path import path_parts
from analysis.grouping.masks import mask
from analysis.grouping.normalising import NormalisedTrace, normalise, short_exception_name
from analysis.grouping.signature import Part, PartKind, hash_parts
from analysis.grouping.untraced import further_step_errors
from analysis.results import Cause, Failure
from analysis.traces import Trace

MAX_PART_LENGTH = 300
_MAX_LISTED_PARTS = 100  # they are stored and shown, so the rest go in as one hash
_FURTHER_ERROR = "also:"  # opens the labels of its parts
# assert response.status_code == 200
_STATUS_ASSERTION = re.compile(r"(?i)status|return_?code|exit_?code|\.code\b")
# Both numbers in: assert 503 == 200
_STATUS_CODE = re.compile(r"(?<![\w.])\d{1,3}(?![\w.])")


def trace_parts(trace: Trace, normalised: NormalisedTrace) -> list[Part]:
    """Returns the parts that come from the failure's primary trace, and from its further errors."""
    parts = _error_parts(trace, normalised)
    return parts + _member_parts(trace, parts)


def step_parts(failure: Failure) -> list[Part]:
    """Returns the further parts of a failure that has no test and printed no trace."""
    parts = [Part("cause", failure.cause.value)]
    if failure.cause is Cause.TIMEOUT:
        parts.append(Part("step", masked_step_name(failure)))
    for error in further_step_errors(failure):
        parts.append(Part("also", error))
    return parts


def masked_step_name(failure: Failure) -> str:
    return mask(failure.step[:MAX_PART_LENGTH])


def shorten(parts: list[Part]) -> list[Part]:
    """Drops the empty parts, cuts the long ones, and replaces the end of a long list with its hash."""
    kept = [part._replace(value=part.value[:MAX_PART_LENGTH]) for part in parts if part.value]
    listed = kept[:_MAX_LISTED_PARTS]
    unlisted = kept[_MAX_LISTED_PARTS:]
    if unlisted:
        listed.append(Part("more", f"{len(unlisted)} more parts ({hash_parts(unlisted)})"))
    return listed


def only_adds_errors(parts: Sequence[Sequence[str]], other_parts: Sequence[Sequence[str]]) -> bool:
    """True if a fingerprint's labels and values are those of the other, and then some of further errors."""
    main_parts = [part for part in parts if not part[0].startswith(_FURTHER_ERROR)]
    return len(main_parts) < len(parts) and main_parts == list(other_parts)


def _error_parts(trace: Trace, normalised: NormalisedTrace) -> list[Part]:
    """Returns the parts of one error and its root cause."""
    parts = [
        Part("exception", normalised.exception),
        Part("message", normalised.masked_message, PartKind.MESSAGE),
        Part("expected", normalised.expected_number),
    ]
    for detail in normalised.details:
        if detail not in normalised.masked_message:
            parts.append(Part("detail", detail, PartKind.MESSAGE))
    parts += path_parts(normalised)
    parts += _status_code_parts(trace, normalised)
    parts += _root_cause_parts(trace, normalised)
    return parts


def _status_code_parts(trace: Trace, normalised: NormalisedTrace) -> list[Part]:
    """Returns an assertion's numbers, if its source line shows them to be codes. Masking removed them."""
    frame = normalised.failing_frame
    if not normalised.is_assertion or frame is None or not _STATUS_ASSERTION.search(frame.source):
        return []
    first_line = trace.message[:80].partition("\n")[0]
    return [Part("codes", " ".join(_STATUS_CODE.findall(first_line)))]


def _root_cause_parts(trace: Trace, normalised: NormalisedTrace) -> list[Part]:
    if trace.cause is None:
        return []
    root_cause = normalise(_root_cause(trace))
    # A wait such as Awaitility's adds a bare TimeoutException when its time runs out during a poll.
    if normalised.is_wait and root_cause.is_wait and not root_cause.masked_message:
        return []
    parts = [
        # It is usually a library's, and those move between packages.
        Part("root cause", short_exception_name(root_cause.exception)),
        Part("root cause's message", root_cause.masked_message, PartKind.MESSAGE),
    ]
    if root_cause.own_frames != normalised.own_frames:
        parts += _relabel(path_parts(root_cause), "root cause's")
    return parts


def _root_cause(trace: Trace) -> Trace:
    """Returns the last error of the chain, without the frames that it shares with those that wrap it.

    The JVM prints "... 12 more" for them, and Gradle's log leaves out fewer than its report does.
    """
    *wrappers, root_cause = trace.chain
    shared: set[tuple[str, int]] = set()
    for wrapper in wrappers:
        shared.update((frame.path, frame.line) for frame in wrapper.frames)
    frames = tuple(frame for frame in root_cause.frames if (frame.path, frame.line) not in shared)
    return replace(root_cause, frames=frames)


def _member_parts(trace: Trace, main_parts: list[Part]) -> list[Part]:
    """Returns the parts of each further error, so that a real bug can't hide behind a flaky one above it.

    Threads and subtests fail in any order and any number of times, so errors are sorted and count once.
    """
    if not trace.members:
        return []
    errors: dict[tuple[str, ...], list[Part]] = {}
    for member in trace.members:
        member_parts = _error_parts(member, normalise(member))
        errors[_values(member_parts)] = member_parts
    errors.pop(_values(main_parts), None)

    parts = []
    for values in sorted(errors):
        parts += _relabel(errors[values], _FURTHER_ERROR)
    return parts


def _values(parts: list[Part]) -> tuple[str, ...]:
    return tuple(part.value for part in parts)


def _relabel(parts: list[Part], prefix: str) -> list[Part]:
    return [part._replace(label=f"{prefix} {part.label}") for part in parts]
