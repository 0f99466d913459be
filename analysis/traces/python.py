"""Python's own tracebacks: chains, exception groups, faulthandler dumps, and cut-off ones."""

import re
from collections.abc import Iterator

from analysis.traces.model import MESSAGE_LINES, Frame, Role, Trace, indent_of, join_message
from analysis.traces.paths import frame_at

_HEADER = "Traceback (most recent call last):"
EXCEPTION = re.compile(r"((?:[A-Za-z_]\w*+\.|<locals>\.)*+[A-Za-z_]\w*+)(?::(?: (.*))?)?$")
_FRAME = re.compile(r'\s*+File "([^"]++)", line (\d{1,9}|\?\?\?)(?:,? in (.+))?$')
_GUTTER = re.compile(r"\s*+(?:\+-[-+]*+ ?(?:\d++|\.\.\.)? ?-*+$|[|+](?: |$))")
_THREAD = re.compile(r"\s*+(Current thread|Thread|Stack)\b.{0,80}\(most recent call first\):$")
_FATAL = re.compile(r"(Fatal Python error|Windows fatal exception): (.*)")
_ERROR_NAME = re.compile(r"(?:[Ee]rror|Exception|Exit|Interrupt|Warning|Group)$|\.[A-Z]|^[A-Z][a-z]+[A-Z]")
_CLEANUP = re.compile(r"Exception ignored|Error in atexit|Error in sys\.exitfunc")
_CLEANUP_FUNCTIONS = {"__del__", "_exitfunc", "_run_finalizers", "_exit_function"}
LINKS = ("During handling of the above exception", "The above exception was the direct cause")


def read(lines: list[str]) -> Iterator[Trace]:
    previous: Trace | None = None
    for trace in _unlinked(lines):
        if previous and _is_linked(lines, previous, trace):
            trace.cause, trace.first_line, trace.role = previous, previous.first_line, previous.role
        elif previous:
            yield previous
        previous = trace
    if previous:
        yield previous


def _is_linked(lines: list[str], earlier: Trace, later: Trace) -> bool:
    """Whether Python says, just above the later trace, that the earlier one led to it."""
    between = lines[max(earlier.last_line + 1, later.first_line - 3) : later.first_line]
    return any(line.lstrip(" |").startswith(LINKS) for line in between)


def _unlinked(lines: list[str]) -> Iterator[Trace]:
    at = 0
    while at < len(lines):
        line, trace = lines[at], None
        if "most recent call first" in line and _THREAD.match(line):
            trace = _dump(lines, at)
        elif line.endswith("+ Exception Group " + _HEADER):
            trace = _group(lines, at)
        elif line.endswith(_HEADER) or ('File "' in line and _FRAME.match(line)):
            trace = _traceback(lines, at, len(lines))
        if trace:
            yield trace
            at = trace.last_line
        at += 1


def _traceback(lines: list[str], start: int, end: int, offset: int = 0) -> Trace:
    """The traceback at `start`. `offset` is the index that `lines[0]` has in the whole text."""
    headed = lines[start].endswith(_HEADER)
    frames, at = _frames(lines, start + headed, end, offset)
    exception, message, error, last = "", "", max(start, at - 1), max(start, at - 1)
    if at < end and (named := EXCEPTION.match(lines[at].strip())) and _is_exception(named, bool(frames)):
        error, last = at, _message_end(lines, at, end)
        exception, message = named[1], join_message([named[2] or "", *lines[at + 1 : last + 1]])
    role = Role.UNCAUGHT if exception or headed else Role.DUMP
    if (start and _CLEANUP.search(lines[start - 1])) or (frames and frames[0].function in _CLEANUP_FUNCTIONS):
        role = Role.CLEANUP
    return Trace("python", exception, message, frames, start + offset, last + offset, error + offset, role)


def _frames(lines: list[str], at: int, end: int, offset: int) -> tuple[tuple[Frame, ...], int]:
    frames: list[Frame] = []
    depth = 0
    while at < end:
        line = lines[at]
        if found := _FRAME.match(line):
            depth = indent_of(line)
            below = lines[at + 1] if at + 1 < end else ""
            source = below.strip() if indent_of(below) > depth and not _FRAME.match(below) else ""
            frames.append(frame_at(found[1], found[3] or "", found[2].strip("?"), at + offset, source))
        elif line.endswith(_HEADER) or not (
            line.strip().startswith(("...", "[Previous line", "[...")) or (frames and indent_of(line) > depth)
        ):
            break
        at += 1
    return tuple(frames), at


def _is_exception(named: re.Match[str], after_frames: bool) -> bool:
    """After a traceback that was cut off comes any line, such as "INFO: done"."""
    name = named[1]
    is_capitalised = not name.isupper() and not name.islower()
    return bool(_ERROR_NAME.search(name)) or (after_frames and ("." in name or is_capitalised))


def _message_end(lines: list[str], start: int, end: int) -> int:
    """Nothing marks the end of a message, so go on only where it plainly does."""
    at, depth = start, indent_of(lines[start])
    while at + 1 < min(end, start + MESSAGE_LINES):
        below = lines[at + 1]
        if (
            not below
            or below.endswith(_HEADER)
            or _FRAME.match(below)
            or below.startswith(("##[", "---", "==="))
        ):
            break
        if indent_of(below) <= depth and not lines[at].endswith(":"):
            break
        at += 1
    return at


def _group(lines: list[str], start: int) -> Trace:
    """An exception group. The leaves of nested groups all become members of the outermost."""
    bare: list[str] = []
    edges = [0]
    for at in range(start, len(lines)):
        if not (gutter := _GUTTER.match(lines[at])):
            break
        bare.append(lines[at][gutter.end() :])
        if "+-" in gutter[0]:
            edges.append(len(bare))
    if not bare:
        return _traceback(lines, start, len(lines))
    group = _traceback(bare, 0, len(bare), start)
    boxes = zip(edges[1:], [*edges[2:], len(bare)], strict=False)
    members = (_member(bare, first, end, start) for first, end in boxes if first < end)
    group.members = tuple(
        m for m in members if m.exception and not m.message.endswith(("sub-exception)", "sub-exceptions)"))
    )
    group.last_line = start + len(bare) - 1
    return group


def _member(bare: list[str], first: int, end: int, offset: int) -> Trace:
    """The last traceback in a member's box: any before it are its causes."""
    head = max((at for at in range(first, end) if bare[at].endswith(_HEADER)), default=None)
    if head is not None:
        return _traceback(bare, head, end, offset)
    named, at = EXCEPTION.match(bare[first]), first + offset
    return Trace("python", named[1] if named else "", (named and named[2]) or "", (), at, at, at)


def _dump(lines: list[str], start: int) -> Trace:
    """One thread of a faulthandler dump. Only the thread that crashed has an error."""
    frames, end = _frames(lines, start + 1, len(lines), 0)
    trace = Trace("python", "", "", frames[::-1], start, end - 1, start, Role.DUMP)
    if not lines[start].lstrip().startswith("Thread"):
        for at in range(start - 1, max(-1, start - 1000), -1):
            if fatal := _FATAL.search(lines[at]) if "atal " in lines[at] else None:
                trace.exception, trace.message, trace.role = fatal[1], fatal[2], Role.UNCAUGHT
                trace.error_line = trace.first_line = at
                break
            if "most recent call first" in lines[at] and not lines[at].lstrip().startswith("Thread"):
                break
    return trace
