"""Shortens a failure's trace to what fits in a comment."""

import textwrap

from analysis.traces import Trace, find_traces, main_trace, without_colour
from history.models import Failure

MOST_LINES = 12
MOST_FRAMES = 3


def short_trace(failure: Failure) -> list[str]:
    """The trace as it was printed or, if that is long, the project's innermost frames and the error."""
    printed = failure.as_read
    text = printed.text if printed.text.strip() else printed.message
    text = without_colour(text)
    lines = text.split("\n")
    trace = main_trace(find_traces(text))
    if trace:
        lines = lines[trace.first_line : trace.last_line + 1]
        if len(lines) > MOST_LINES and (trace.exception or trace.message):
            return _outline(trace)

    shown = [line for line in lines if line.strip()][:MOST_LINES]
    if not shown:
        return []
    return textwrap.dedent("\n".join(shown)).split("\n")


def _outline(trace: Trace) -> list[str]:
    own_frames = [frame for frame in trace.frames if frame.own]
    frames = own_frames or trace.frames
    lines = []
    for frame in frames[-MOST_FRAMES:]:
        location = frame.repository_path or frame.path
        if frame.line:
            location += f":{frame.line}"
        if frame.function:
            location += f" in {frame.function}"
        lines.append(location)
        if frame.source:
            lines.append(f"    {frame.source.strip()}")

    lines += _error_lines(trace)[: MOST_LINES - len(lines)]
    if trace.cause:
        root_cause = trace.chain[-1]
        lines.append(f"Caused by {_error_lines(root_cause)[0]}")
    return lines


def _error_lines(trace: Trace) -> list[str]:
    if trace.exception and trace.message:
        return f"{trace.exception}: {trace.message}".split("\n")
    return (trace.exception or trace.message).split("\n")
