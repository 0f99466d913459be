"""Computes a failure's signature: its fingerprint, its title, and the keys that link it to others."""

import re
from collections.abc import Callable

from analysis.grouping import keys
from analysis.grouping.frames import frame_name
from analysis.grouping.messages import is_uninformative
from analysis.grouping.normalising import NormalisedTrace, normalise, short_exception_name
from analysis.grouping.parts import MAX_PART_LENGTH, masked_step_name, shorten, step_parts, trace_parts
from analysis.grouping.primary_trace import primary_trace
from analysis.grouping.signature import Features, Part, PartKind, Parts, Signature, hash_parts
from analysis.results import Cause, Failure
from analysis.traces import Frame, Trace
from analysis.wording import one_line

_MAX_TITLE_LENGTH = 120
_MAX_TITLE_LENGTH_BEFORE_FRAME = 70  # leaves room for the frame's name
_MAX_MESSAGE_LENGTH = 1000
# Exceptions whose name says nothing about what went wrong.
_VAGUE_EXCEPTIONS = ("", "Exception", "java.lang.Exception", "panic", "SystemExit", "Failure")
# The masked message of a test runner's own time limit.
_TIME_LIMIT_MESSAGE = re.compile(
    r"(?i)test timed out"  # JUnit 4, Go, Vitest: test timed out after 10m0s
    r"|(?:thrown: .)?exceeded timeout of <duration> for a test"  # Jest
    r"|timeout \(?><duration>"  # pytest-timeout: Timeout >5.0s
    r"|(?:test )?timeout of <duration> exceeded(?:\.$|\. for async| while)"  # Mocha, Playwright
    r"|\w++\([^()]*+\) timed out after <duration>$"  # JUnit 5: addsPrices() timed out after 5 seconds
)
_TIME_LIMIT_EXCEPTIONS = ("", "Failed", "panic", "Exception", "TestTimedOutException", "TimeoutException")


def compute_signature(failure: Failure, rewrite: Callable[[Frame], Frame] | None = None) -> Signature:
    """Returns the failure's signature.

    It depends only on the failure's test, cause, text, message, exception and step, so it can be
    computed again from a stored failure. `rewrite` is applied to every frame first, to see what the
    signature would be after code was moved or renamed.
    """
    trace = primary_trace(failure)
    if rewrite:
        trace = trace.with_frames_rewritten(rewrite)
    normalised = normalise(trace)
    if failure.test and _is_hang(failure, trace, normalised):
        # Where a time limit catches a test is chance, so the frames identify nothing.
        parts = [Part("cause", "timeout"), Part("test", failure.test.key, PartKind.TEST)]
        return _unclustered_signature(trace, "This test timed out", parts, is_generic=False)
    if _is_generic(failure, trace, normalised):
        return _generic_signature(failure, trace, normalised)
    return _ordinary_signature(failure, trace, normalised)


def _is_hang(failure: Failure, trace: Trace, normalised: NormalisedTrace) -> bool:
    """True if the test hung with no error printed, or was stopped by its runner's time limit."""
    if failure.cause is Cause.TIMEOUT and not trace.exception and not trace.message:
        return True
    exception_name = normalised.exception.rpartition(".")[2]
    if exception_name not in _TIME_LIMIT_EXCEPTIONS:
        return False
    if normalised.masked_message == "Timeout" and not trace.language:
        return True  # as CTest puts it
    return bool(_TIME_LIMIT_MESSAGE.match(normalised.masked_message))


def _is_generic(failure: Failure, trace: Trace, normalised: NormalisedTrace) -> bool:
    """True if nothing that the failure printed tells it from other failures."""
    if normalised.failing_frame or trace.members:
        return False
    # With no frame to say where, "assert 1 == 2" could be any assertion.
    if normalised.is_assertion and normalised.is_default_message and (normalised.exception or failure.test):
        return True
    is_exception_vague = normalised.is_assertion or normalised.exception in _VAGUE_EXCEPTIONS
    return is_exception_vague and is_uninformative(normalised.masked_message)


def _ordinary_signature(failure: Failure, trace: Trace, normalised: NormalisedTrace) -> Signature:
    all_parts = trace_parts(trace, normalised)
    if failure.test is None and not trace.language:
        all_parts += step_parts(failure)
    parts = shorten(all_parts)
    index_keys = keys.compute_keys(normalised)
    return Signature(
        fingerprint=hash_parts(parts),
        is_generic=False,
        exception=trace.exception[:MAX_PART_LENGTH],
        message=trace.message[:_MAX_MESSAGE_LENGTH],
        title=one_line(_title(normalised) or "Failed", _MAX_TITLE_LENGTH),
        parts=_labels_and_values(parts),
        details=tuple(parts),
        cluster_keys=index_keys.cluster_keys,
        neighbour_keys=index_keys.neighbour_keys,
        features=index_keys.features,
    )


def _generic_signature(failure: Failure, trace: Trace, normalised: NormalisedTrace) -> Signature:
    """Returns a signature that says only which test or step failed."""
    if failure.test:
        subject = Part("test", failure.test.key, PartKind.TEST)
        fallback_title = f"{failure.test.title or failure.test.name} failed with no error printed"
    else:
        subject = Part("step", masked_step_name(failure))
        fallback_title = f"{failure.step} failed" if failure.step else "Failed"
    parts = [Part("cause", failure.cause.value), subject]
    return _unclustered_signature(trace, _title(normalised) or fallback_title, parts, is_generic=True)


def _unclustered_signature(trace: Trace, title: str, parts: list[Part], *, is_generic: bool) -> Signature:
    """Returns a signature with no keys, so it joins no other in a cluster and is similar to none."""
    # `is_generic` is hashed too, because a stored fingerprint must always be one or the other.
    hashed_parts = [*parts, Part("generic", str(is_generic))]
    return Signature(
        fingerprint=hash_parts(hashed_parts),
        is_generic=is_generic,
        exception=trace.exception[:MAX_PART_LENGTH],
        message=trace.message[:_MAX_MESSAGE_LENGTH],
        title=one_line(title, _MAX_TITLE_LENGTH),
        parts=_labels_and_values(parts),
        details=tuple(parts),
        cluster_keys=(),
        neighbour_keys=(),
        features=Features(exception="", words=[], frames=[]),
    )


def _labels_and_values(parts: list[Part]) -> Parts:
    return tuple((part.label, part.value) for part in parts)


def _title(normalised: NormalisedTrace) -> str:
    """Returns a line that names the failure for people, or "" if there is nothing to say."""
    frame = normalised.failing_frame
    if frame and frame.source and normalised.is_assertion and normalised.is_default_message:
        return frame.source
    exception = short_exception_name(normalised.exception)
    title = ": ".join(text for text in (exception, normalised.masked_message) if text)
    if frame and (normalised.needs_line_number or not normalised.masked_message):
        title = one_line(title, _MAX_TITLE_LENGTH_BEFORE_FRAME) or "Failed"
        return f"{title} ({frame_name(frame)})"
    return title
