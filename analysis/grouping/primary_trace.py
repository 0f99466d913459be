"""Picks the one trace that stands for a failure. If none was printed, `untraced.py` makes one up."""

import re
from dataclasses import replace

from analysis.grouping.messages import is_uninformative, mask_message
from analysis.grouping.untraced import find_error_message, trace_from_message
from analysis.results import ERROR_SEPARATOR, Cause, Failure
from analysis.traces import Frame, Role, Trace, find_traces, main_trace, rust

_RUST_RUNNERS = ("cargo", "nextest")
# What tells a Rust test in a report whose runner we don't recognise: Error: "deadline passed"
_RETURNED_STRING = re.compile(r'^Error: ".*"$', re.MULTILINE)


def primary_trace(failure: Failure) -> Trace:
    """Returns the trace of the failure's first error.

    Any further errors become its members, so that none can hide behind the first.
    """
    first_text, *further_texts = failure.text.split(ERROR_SEPARATOR)
    errors = _read_errors(replace(failure, text=first_text))
    for text in dict.fromkeys(further_texts):
        # The failure's message and exception belong to its first text.
        errors += _read_errors(replace(failure, text=text, message="", exception=""))

    primary, *further_errors = errors
    if not further_errors:
        return primary
    members = list(primary.members)
    for error in further_errors:
        members.append(error)
        members.extend(error.members)
    return replace(primary, members=tuple(members))


def own_frames(failure: Failure) -> list[Frame]:
    """Returns the project's frames in all of the failure's errors and their causes, innermost first."""
    primary = primary_trace(failure)
    frames = []
    for trace in (primary, *primary.members):
        for error in trace.chain:
            frames += [frame for frame in reversed(error.frames) if frame.own]
    return frames


def _read_errors(failure: Failure) -> list[Trace]:
    """Returns the main error in the failure's text, and then any others that count."""
    traces = find_traces(failure.text)
    if _is_from_rust(failure):
        returned_error = rust.read_returned_error(failure.text.split("\n"), traces)
        if returned_error:
            traces.insert(0, returned_error)
    main = _choose_trace(failure, traces)

    # Below an error that a runner reported come the test's other errors. In plain output, traces are noise.
    is_test_report = failure.test is not None and main.role is Role.REPORTED
    if not is_test_report and not _may_hold_several_tests(failure):
        return [main]
    errors = [main]
    for trace in traces:
        is_within_main = main.first_line <= trace.first_line and trace.last_line <= main.last_line
        if trace.role >= Role.UNCAUGHT and not is_within_main:
            errors.append(trace)
    return errors


def _is_from_rust(failure: Failure) -> bool:
    if failure.test is None:
        return False
    if failure.test.runner:
        return failure.test.runner in _RUST_RUNNERS
    return bool(_RETURNED_STRING.search(failure.text))


def _may_hold_several_tests(failure: Failure) -> bool:
    """True for a CTest test, which runs a whole program, and for a step that failed for an unknown cause."""
    if failure.test:
        return failure.test.runner == "ctest"
    return failure.cause is Cause.UNKNOWN


def _choose_trace(failure: Failure, traces: list[Trace]) -> Trace:
    """Chooses among the traces found in the failure's text, and falls back on its message.

    The text is preferred, since a summary line may be cut short and a report's attributes vary.
    """
    if failure.cause is Cause.TIMEOUT and failure.test:
        # A crashed child process is the usual cause of a hang. Where the threads stood is chance.
        for candidate in reversed(traces):
            if candidate.role > Role.DUMP:
                return candidate
        return trace_from_message(exception="", message="")

    trace = main_trace(traces)
    if trace is None or _is_unrelated(trace, failure):
        return trace_from_message(failure.exception, find_error_message(failure))
    if trace.exception or trace.message:
        return trace

    # The trace has only frames, so the error is the failure's message, or else the text above them.
    lines_above = failure.text.split("\n", trace.first_line)[: trace.first_line]
    error = trace_from_message(failure.exception, failure.message or "\n".join(lines_above))
    return replace(trace, exception=error.exception, message=error.message)


def _is_unrelated(trace: Trace, failure: Failure) -> bool:
    """True if the trace was only logged or the like, and the failure's message is about another error."""
    if trace.role >= Role.UNCAUGHT or not trace.exception:
        return False
    if is_uninformative(mask_message(failure.message)):
        return False
    return trace.exception not in failure.message and trace.exception != failure.exception
