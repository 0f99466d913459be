"""Python's own tracebacks, whole or cut off, with their causes:

    Traceback (most recent call last):
      File "shop/cart.py", line 12, in total
        return prices[item]
    KeyError: 'tea'

Exception groups, and the dumps that faulthandler prints after a crash, are read too.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import MAX_MESSAGE_LINES, indent_of, join_message, outermost_first
from analysis.traces.paths import make_frame

# How the lines start that Python prints between a cause and the exception that it led to.
CHAIN_LINES = ("During handling of the above exception", "The above exception was the direct cause")
# shop.errors.NoPrice: tea
HEADER = re.compile(
    r"(?P<exception>(?>[A-Za-z_]\w*+\.|<locals>\.)*+[A-Za-z_]\w*+)(?::(?: (?P<message>.*))?)?$"
)

_TRACEBACK = "Traceback (most recent call last):"
#   File "shop/cart.py", line 12, in total
_FRAME = re.compile(r'\s*+File "(?P<path>[^"]++)", line (?P<line>\d{1,9}|\?\?\?)(?:,? in (?P<function>.+))?$')
_OMITTED_FRAMES = ("...", "[Previous line", "[...")
# KeyError, shop.Missing or NoPrice, but not INFO
_EXCEPTION_NAME = re.compile(
    r"(?:[Ee]rror|Exception|Exit|Interrupt|Warning|Group)$|\.[A-Z]|^[A-Z][a-z]+[A-Z]"
)
# The border of the boxes that Python draws around an exception group's members:
#   +-+---------------- 1 ----------------
#     | KeyError: 'tea'
_GROUP_BORDER = re.compile(r"\s*+(?:\+-[-+]*+ ?(?:\d++|\.\.\.)? ?-*+$|[|+](?: |$))")
# Current thread 0x00007f3a2c1b9d60 (most recent call first):
_THREAD_HEADING = re.compile(r"\s*+(?:Current thread|Thread|Stack)\b.{0,80}\(most recent call first\):$")
# Fatal Python error: Segmentation fault
_FATAL_ERROR = re.compile(r"(?P<kind>Fatal Python error|Windows fatal exception): (?P<message>.*)")
_MAX_LINES_ABOVE_THREAD = 1000  # how far up the fatal error is looked for, past the other threads
# Exception ignored in: <function Pool.__del__ at 0x7f3a2c1b9d60>
_CLEANUP_NOTICE = re.compile(r"Exception ignored|Error in atexit|Error in sys\.exitfunc")
_CLEANUP_FUNCTIONS = {"__del__", "_exitfunc", "_run_finalizers", "_exit_function"}


def read(lines: list[str]) -> list[Trace]:
    traces: list[Trace] = []
    for trace in _read_separately(lines):
        if traces and _is_caused_by(lines, trace, traces[-1]):
            cause = traces.pop()
            trace.cause = cause
            trace.first_line = cause.first_line
            trace.role = cause.role
        traces.append(trace)
    return traces


def _is_caused_by(lines: list[str], later: Trace, earlier: Trace) -> bool:
    """True if Python says, just above the later trace, that the earlier one led to it."""
    start = max(earlier.last_line + 1, later.first_line - 3)
    return any(line.lstrip(" |").startswith(CHAIN_LINES) for line in lines[start : later.first_line])


def _read_separately(lines: list[str]) -> Iterator[Trace]:
    """Yields every traceback by itself, not yet joined to its cause."""
    index = 0
    while index < len(lines):
        line = lines[index]
        if "most recent call first" in line and _THREAD_HEADING.match(line):
            trace = _read_dumped_thread(lines, index)
        elif line.endswith("+ Exception Group " + _TRACEBACK):
            trace = _read_group(lines, index)
        elif line.endswith(_TRACEBACK) or ('File "' in line and _FRAME.match(line)):
            trace = _read_traceback(lines, index, len(lines))
        else:
            index += 1
            continue
        yield trace
        index = trace.last_line + 1


def _read_traceback(lines: list[str], start: int, end: int, offset: int = 0) -> Trace:
    """Reads the traceback at `start`. `offset` is the index that `lines[0]` has in the whole text."""
    has_opening_line = lines[start].endswith(_TRACEBACK)
    first_frame = start + 1 if has_opening_line else start
    frames, after_frames = _read_frames(lines, first_frame, end, offset)

    exception = message = ""
    error_line = last_line = max(start, after_frames - 1)
    if after_frames < end:
        header = HEADER.match(lines[after_frames].strip())
        if header and _is_exception_name(header["exception"], follows_frames=bool(frames)):
            error_line = after_frames
            last_line = _last_line_of_message(lines, error_line, end)
            exception = header["exception"]
            message = join_message([header["message"] or "", *lines[error_line + 1 : last_line + 1]])

    if _is_from_cleanup(lines, start, frames):
        role = Role.CLEANUP
    elif exception or has_opening_line:
        role = Role.UNCAUGHT
    else:
        role = Role.DUMP
    return Trace(
        language="python",
        exception=exception,
        message=message,
        frames=tuple(frames),
        first_line=start + offset,
        last_line=last_line + offset,
        error_line=error_line + offset,
        role=role,
    )


def _is_from_cleanup(lines: list[str], start: int, frames: list[Frame]) -> bool:
    """True if the traceback at `start` comes from a destructor or an exit handler."""
    if start > 0 and _CLEANUP_NOTICE.search(lines[start - 1]):
        return True
    return bool(frames) and frames[0].function in _CLEANUP_FUNCTIONS


def _read_frames(lines: list[str], start: int, end: int, offset: int) -> tuple[list[Frame], int]:
    """Returns the frames that start here, in the order printed, and the index after them."""
    frames: list[Frame] = []
    frame_indent = 0
    index = start
    while index < end:
        line = lines[index]
        match = _FRAME.match(line)
        if match:
            frame_indent = indent_of(line)
            source = ""
            if index + 1 < end:
                line_below = lines[index + 1]
                if indent_of(line_below) > frame_indent and not _FRAME.match(line_below):
                    source = line_below.strip()
            line_number = match["line"].strip("?")
            frames.append(
                make_frame(match["path"], line_number, index + offset, match["function"] or "", source)
            )
        elif line.endswith(_TRACEBACK):
            break
        else:
            is_source = bool(frames) and indent_of(line) > frame_indent
            if not is_source and not line.strip().startswith(_OMITTED_FRAMES):
                break
        index += 1
    return frames, index


def _is_exception_name(name: str, *, follows_frames: bool) -> bool:
    """True if the name looks like an exception's.

    Any line can follow a traceback that was cut off, such as "INFO: done".
    """
    if _EXCEPTION_NAME.search(name):
        return True
    is_mixed_case = not name.isupper() and not name.islower()
    return follows_frames and ("." in name or is_mixed_case)


def _last_line_of_message(lines: list[str], header_index: int, end: int) -> int:
    """Returns the index of the message's last line.

    Nothing marks where a message ends, so a line belongs to it only if it is indented or follows a colon.
    """
    header_indent = indent_of(lines[header_index])
    last_line = header_index
    for index in range(header_index + 1, min(end, header_index + MAX_MESSAGE_LINES)):
        line = lines[index]
        if not line or line.startswith(("##[", "---", "===")):
            break
        if line.endswith(_TRACEBACK) or _FRAME.match(line):
            break
        if indent_of(line) <= header_indent and not lines[index - 1].endswith(":"):
            break
        last_line = index
    return last_line


def _read_group(lines: list[str], start: int) -> Trace:
    """Reads an exception group. The exceptions in nested groups all become members of the outermost."""
    inner_lines: list[str] = []  # without the border
    box_starts = []  # indexes in `inner_lines`; each box holds one member
    for index in range(start, len(lines)):
        border = _GROUP_BORDER.match(lines[index])
        if not border:
            break
        inner_lines.append(lines[index][border.end() :])
        if "+-" in border[0]:
            box_starts.append(len(inner_lines))
    if not inner_lines:
        return _read_traceback(lines, start, len(lines))

    members = []
    for box_start, box_end in pairwise([*box_starts, len(inner_lines)]):
        if box_start == box_end:
            continue
        member = _read_group_member(inner_lines, box_start, box_end, offset=start)
        if member is None or not member.exception:
            continue
        is_nested_group = member.message.endswith(("sub-exception)", "sub-exceptions)"))
        if not is_nested_group:
            members.append(member)

    group = _read_traceback(inner_lines, 0, len(inner_lines), offset=start)
    group.members = tuple(members)
    group.last_line = start + len(inner_lines) - 1
    return group


def _read_group_member(lines: list[str], start: int, end: int, offset: int) -> Trace | None:
    """Reads the last traceback in a member's box. Any tracebacks before it are its causes."""
    for index in reversed(range(start, end)):
        if lines[index].endswith(_TRACEBACK):
            return _read_traceback(lines, index, end, offset)
    # An exception that was never raised has no traceback.
    header = HEADER.match(lines[start])
    if not header:
        return None
    return Trace(
        language="python",
        exception=header["exception"],
        message=header["message"] or "",
        frames=(),
        first_line=start + offset,
        last_line=start + offset,
        error_line=start + offset,
    )


def _read_dumped_thread(lines: list[str], start: int) -> Trace:
    """Reads one thread of a faulthandler dump. Only the thread that crashed gets the error."""
    frames, end = _read_frames(lines, start + 1, len(lines), offset=0)
    trace = Trace(
        language="python",
        exception="",
        message="",
        frames=outermost_first(frames),
        first_line=start,
        last_line=end - 1,
        error_line=start,
        role=Role.DUMP,
    )
    if not _is_current_thread(lines[start]):
        return trace

    for index in range(start - 1, max(-1, start - _MAX_LINES_ABOVE_THREAD), -1):
        line = lines[index]
        fatal_error = _FATAL_ERROR.search(line) if "atal " in line else None
        if fatal_error:
            trace.exception = fatal_error["kind"]
            trace.message = fatal_error["message"]
            trace.role = Role.UNCAUGHT
            trace.first_line = trace.error_line = index
            break
        if "most recent call first" in line and _is_current_thread(line):
            break  # an earlier dump
    return trace


def _is_current_thread(heading: str) -> bool:
    """True for "Current thread" and "Stack". The other threads' headings start with "Thread"."""
    return not heading.lstrip().startswith("Thread")
