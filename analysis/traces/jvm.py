"""Java, Kotlin and Scala. Causes are read; suppressed exceptions and thread dumps are passed over.

For example:

    java.lang.IllegalStateException: no total
        at com.shop.Cart.total(Cart.java:12)
        at com.shop.CartTest.addsPrices(CartTest.java:21)
    Caused by: java.io.IOException: no price
        at com.shop.Prices.load(Prices.java:30)
        ... 2 more
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from analysis.traces.jvm_packages import mark_own_frames
from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import (
    MAX_MESSAGE_LINES,
    indent_of,
    join_message,
    outermost_first,
    role_by_position,
    strip_lines,
)

# at app//com.shop.Cart.total(Cart.java:12) ~[shop.jar:1.0]
_FRAME = re.compile(
    r"\s*+at (?>[\w.@-]*+/){0,2}+(?P<function>[\w$]++\.[^()]++)"
    r"\((?P<file>[^():]+\.[a-z]{2,6}|Native Method|Unknown Source|SourceFile|<\w+>)"
    r"(?::(?P<line>-?\d{1,9}))?\)"
)
# Caused by: java.io.IOException: no price
# Some exceptions print a code before their name, or the class that they wrap after it:
# KEY_NOT_FOUND com.shop.RemoteException(java.io.IOException): no price
_HEADER = re.compile(
    r'\s*+(?:(?P<link>Caused by|Suppressed): |Exception in thread "[^"]*+" )?(?:[A-Z_]{4,}+ )?'
    r"(?P<exception>(?>[a-z_]\w*+\.)++[A-Z][\w$]*+)(?:\([\w.$]++\))?(?::(?: ?(?P<message>.*))?)?$"
)
# Gradle's short form of a whole trace:
#     java.lang.AssertionError at CartTest.java:21
_GRADLE_SHORT_TRACE = re.compile(
    r"\s*+(?:Caused by: )?(?P<exception>(?>\w++\.)++[\w$]++) at (?P<file>[\w$]++\.\w++):(?P<line>\d{1,9})$"
)
# java.io.IOException, but not com.shop.Cart
_EXCEPTION_NAME = re.compile(r"Exception|Error|Failure|Throwable")
# Any line of a stack, whether or not it is a frame that we can read:
#     ... 2 more
#     - locked <0x000000076ab62208> (a java.lang.Object)
_STACK_LINE = re.compile(r"\s*+(?:\.\.\. ?\d++ |\[\.\.\.|at |- (?:locked|waiting|parking))")
# "main" #1 prio=5 tid=0x00007f3a2c00a000 waiting on condition
#    java.lang.Thread.State: WAITING (parking)
_THREAD_HEADING = re.compile(r'\s*+(?:"[^"]*+" .*(?:tid|Id|prio)=|java\.lang\.Thread\.State)')
_MAX_LINES_ABOVE_CAUSE_FRAMES = 50  # how far below a cause's header its frames are looked for


class _LinkedException(NamedTuple):
    """A "Caused by" or "Suppressed" below a trace."""

    header_index: int
    is_cause: bool


def read(lines: list[str]) -> Iterator[Trace]:
    previous_end = 0  # no header is looked for above the previous trace, which keeps the search linear
    dump_indent: int | None = None  # of the frames in the thread dump that is being passed over
    index = 0
    while index < len(lines):
        if "at " not in lines[index] or not _FRAME.match(lines[index]):
            index += 1
        elif _is_in_thread_dump(lines, index, dump_indent):
            # A dump may sit inside a message, above the exception's own frames, so `previous_end` stays.
            dump_indent = indent_of(lines[index])
            _, index = _read_frames(lines, index)
        else:
            trace = _read_with_causes(lines, _find_header(lines, previous_end, index), index)
            yield trace
            index = previous_end = trace.last_line + 1
            dump_indent = None

    if previous_end == 0:
        frameless = _read_without_frames(lines)
        if frameless:
            yield frameless


def _is_in_thread_dump(lines: list[str], first_frame: int, dump_indent: int | None) -> bool:
    """True if these frames stand below a thread's heading, or go on with the stack of such a thread."""
    if first_frame == 0:
        return False
    line_above = lines[first_frame - 1]
    if _THREAD_HEADING.match(line_above):
        return True
    indent = indent_of(lines[first_frame])
    # An exception's own frames are indented by one tab, so that indent says nothing.
    return bool(line_above) and indent == dump_indent and indent > 1


def _read_without_frames(lines: list[str]) -> Trace | None:
    """Reads a trace that was cut off before its frames, or that Gradle shortened."""
    for index, line in enumerate(lines):
        if line:
            if _HEADER.match(line):
                return _read_exception(lines, index, len(lines))
            break
    return _read_gradle_short_trace(lines)


def _read_gradle_short_trace(lines: list[str]) -> Trace | None:
    """Reads Gradle's short form, which has one line for an exception and one for each cause."""
    chain = []
    for index, line in enumerate(lines[:MAX_MESSAGE_LINES]):
        match = _GRADLE_SHORT_TRACE.match(line)
        if not match:
            continue
        frame = Frame(
            path=match["file"],
            function="",
            line=int(match["line"]),
            source="",
            own=True,
            repository_path="",
            text_line=index,
        )
        error = Trace(
            language="jvm",
            exception=match["exception"],
            message="",
            frames=(frame,),
            first_line=index,
            last_line=index,
            error_line=index,
            role=Role.REPORTED,
        )
        chain.append(error)
    if not chain:
        return None
    for error, cause in pairwise(chain):
        error.cause = cause
    chain[0].last_line = chain[-1].last_line
    return chain[0]


def _find_header(lines: list[str], search_start: int, first_frame: int) -> int | None:
    """Returns the index of the line that names the exception. A long message may lie below it."""
    candidates = []
    for index in range(search_start, first_frame):
        if _HEADER.match(lines[index]) and not _THREAD_HEADING.match(lines[index]):
            candidates.append(index)
    if not candidates:
        return None
    if search_start == 0 and not any(lines[: candidates[0]]):
        return candidates[0]  # a report's text opens with its exception, whatever the message quotes
    for index in reversed(candidates):
        name = lines[index].partition(": ")[0]
        if _EXCEPTION_NAME.search(name):
            return index
    return candidates[-1]


def _read_with_causes(lines: list[str], header_index: int | None, first_frame: int) -> Trace:
    trace = _read_exception(lines, header_index, first_frame)
    indent = max(indent_of(lines[trace.first_line]), indent_of(lines[first_frame]) - 1)
    root_cause = trace
    while True:
        link = _find_linked_exception(lines, trace.last_line + 1, indent)
        if link is None:
            break
        linked = _read_exception(lines, link.header_index, _find_first_frame(lines, link.header_index))
        trace.last_line = linked.last_line
        if link.is_cause:
            root_cause.cause = linked
            root_cause = linked
    mark_own_frames(trace)
    return trace


def _find_linked_exception(lines: list[str], start: int, trace_indent: int) -> _LinkedException | None:
    """Returns the cause or suppressed exception that starts at this line, if one does."""
    next_lines = strip_lines(lines[start : start + 3])
    if not next_lines:
        return None
    # Gradle prints a blank line, "Caused by:", and then the header.
    if len(next_lines) == 3 and next_lines[:2] == ["", "Caused by:"] and _HEADER.match(next_lines[2]):
        return _LinkedException(start + 2, is_cause=True)
    header = _HEADER.match(next_lines[0])
    if not header or not header["link"]:
        return None
    # A suppressed exception came from closing a resource, as did the causes indented beneath it.
    is_cause = header["link"] == "Caused by" and indent_of(lines[start]) <= trace_indent
    return _LinkedException(start, is_cause)


def _find_first_frame(lines: list[str], header_index: int) -> int:
    """Returns the index where a linked exception's stack starts, or the next line if it has none."""
    for index in range(header_index + 1, min(len(lines), header_index + _MAX_LINES_ABOVE_CAUSE_FRAMES)):
        if _STACK_LINE.match(lines[index]):
            return index
        if lines[index].lstrip().startswith(("Caused by: ", "Suppressed: ")):
            break
    return header_index + 1


def _read_exception(lines: list[str], header_index: int | None, first_frame: int) -> Trace:
    """Reads one exception, without its causes. Frames with no header count as a thread dump."""
    frames, end = _read_frames(lines, first_frame)
    trace = Trace(
        language="jvm",
        exception="",
        message="",
        frames=frames,
        first_line=first_frame,
        last_line=end - 1,
        error_line=first_frame,
        role=Role.DUMP,
    )
    if header_index is None:
        return trace
    header = _HEADER.match(lines[header_index])
    if not header:
        return trace

    message_lines = [header["message"] or ""]
    for line in lines[header_index + 1 : min(first_frame, header_index + MAX_MESSAGE_LINES)]:
        if _THREAD_HEADING.match(line):
            break
        message_lines.append(line)
    trace.exception = header["exception"]
    trace.message = join_message(message_lines)
    trace.first_line = trace.error_line = header_index
    trace.role = role_by_position(lines, header_index)
    return trace


def _read_frames(lines: list[str], start: int) -> tuple[tuple[Frame, ...], int]:
    """Returns the frames that start here, none of them marked as own yet, and the index after them."""
    frames = []
    index = start
    while index < len(lines):
        match = _FRAME.match(lines[index])
        if match:
            function, file, line = match.groups()
            if "." not in file:
                file = ""  # "Native Method" and the like
            line_number = max(0, int(line or 0))
            frames.append(
                Frame(file, function, line_number, source="", own=False, repository_path="", text_line=index)
            )
        elif not _STACK_LINE.match(lines[index]):
            break
        index += 1
    return outermost_first(frames), index
