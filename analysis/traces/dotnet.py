""".NET's stack traces, with inner exceptions, also as `dotnet test` lays them out.

For example:

    Error Message:
     System.InvalidOperationException : no price
    ---- System.Collections.Generic.KeyNotFoundException : tea
    Stack Trace:
       at Shop.Cart.Total(String item) in /src/Cart.cs:line 12
"""

import re
from collections.abc import Iterator

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import join_message, outermost_first, role_by_position
from analysis.traces.paths import as_library_frame, make_frame

# at Shop.Cart.Total(String item) in /src/Cart.cs:line 12
# The brackets hold parameters, which tells these frames from the JVM's "(Cart.java:12)".
_FRAME = re.compile(
    r"\s*+at (?P<function>[A-Z][^\s(]*+)\((?!Native Method|Unknown Source|[\w$]++\.\w++[:)])[^():]*+\)"
    r"(?: in (?P<path>.+):line (?P<line>\d{1,9}))?$"
)
# Unhandled exception. System.InvalidOperationException: no price
#  ---> System.IO.IOException (0x80070020): the file is locked
_HEADER = re.compile(
    r"\s*+(?:Unhandled [Ee]xception[.:] |(?P<inner>-{3,}+>?) )?"
    r"(?P<exception>(?>\w++\.)++\w*Exception)(?: \(\w++\))?(?: ?: (?P<message>.*))?$"
)
# --- End of inner exception stack trace ---
_STACK_DIVIDER = re.compile(r"\s*+-{3,}+ ?(?:End of|Inner Stack Trace)")
# The compiler's name for an async method or a lambda: Shop.Cart.<Total>d__3.MoveNext
_GENERATED_NAME = re.compile(r"[.+](?:<>c\w*+\.)?<++(\w++)>.*")
_LIBRARY_NAMESPACES = (
    "System.",
    "Microsoft.",
    "Xunit.",
    "NUnit.",
    "FluentAssertions.",
    "Shouldly.",
    "Moq.",
    "Castle.",
    "InvokeStub_",
)
_MAX_LINES_ABOVE_FRAMES = 100  # how far up the header is looked for
_MAX_LINES_WITHOUT_HEADER = 12  # so many lines above a text's first frames are taken for the message


def read(lines: list[str]) -> Iterator[Trace]:
    previous_last_line = 0
    index = 0
    while index < len(lines):
        if _FRAME.match(lines[index]):
            search_start = max(previous_last_line, index - _MAX_LINES_ABOVE_FRAMES)
            trace = _read_trace(lines, search_start, index)
            yield trace
            index = previous_last_line = trace.last_line
        index += 1


def _read_trace(lines: list[str], search_start: int, first_frame: int) -> Trace:
    """Reads the frames from `first_frame` down, and the error above them, up to `search_start`."""
    frames = _read_frames(lines, first_frame)
    label_index = _find_error_label(lines, search_start, first_frame)
    if label_index is None:
        header_index = _find_header(lines, search_start, first_frame)
        role = role_by_position(lines, header_index)
    else:
        header_index = label_index + 1
        role = Role.REPORTED

    exception, message = _split_error(lines[header_index:first_frame])
    trace = Trace(
        language="dotnet",
        exception=exception,
        message=message,
        frames=outermost_first(frames),
        first_line=header_index,
        last_line=frames[-1].text_line,
        error_line=header_index,
        role=role,
    )
    _add_inner_exceptions(trace, lines, max(search_start, header_index + 1), first_frame)
    return trace


def _read_frames(lines: list[str], first_frame: int) -> list[Frame]:
    frames = []
    for index in range(first_frame, len(lines)):
        match = _FRAME.match(lines[index])
        if match:
            function = _GENERATED_NAME.sub(r".\1", match["function"])
            frame = make_frame(match["path"] or "", match["line"], index, function)
            if match["function"].startswith(_LIBRARY_NAMESPACES):
                frame = as_library_frame(frame)
            frames.append(frame)
        elif not _STACK_DIVIDER.match(lines[index]):
            break
    return frames


def _find_error_label(lines: list[str], search_start: int, first_frame: int) -> int | None:
    """Returns the index of the nearest "Error Message:" above the frames, which `dotnet test` prints."""
    for index in reversed(range(search_start, first_frame)):
        if lines[index].strip() == "Error Message:":
            return index
    return None


def _find_header(lines: list[str], search_start: int, first_frame: int) -> int:
    """Returns the index of the line that names the outermost exception, or else where the trace starts."""
    for index in reversed(range(search_start, first_frame)):
        header = _HEADER.match(lines[index])
        if header and not header["inner"]:
            return index
    # A report may give the frames alone, and the message in an attribute.
    if first_frame <= _MAX_LINES_WITHOUT_HEADER:
        return 0
    return first_frame


def _split_error(lines_above_frames: list[str]) -> tuple[str, str]:
    """Returns the exception and its message. An xUnit assertion prints only a message."""
    error_lines = [line for line in lines_above_frames if line.strip() not in ("Stack Trace:", "StackTrace:")]
    if not error_lines:
        return "", ""
    header = _HEADER.match(error_lines[0])
    if not header:
        return "", join_message(error_lines)
    return header["exception"], join_message([header["message"] or "", *error_lines[1:]])


def _add_inner_exceptions(trace: Trace, lines: list[str], start: int, end: int) -> None:
    """Makes each inner exception between `start` and `end` the cause of the exception above it."""
    outer = trace
    for index in range(start, end):
        header = _HEADER.match(lines[index])
        if header and header["inner"]:
            outer.cause = Trace(
                language="dotnet",
                exception=header["exception"],
                message=header["message"] or "",
                frames=(),
                first_line=index,
                last_line=index,
                error_line=index,
                role=trace.role,
            )
            outer = outer.cause
