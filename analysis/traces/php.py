"""PHP's uncaught exceptions, and PHPUnit's lists of files and lines."""

import re
from collections.abc import Iterator

from analysis.traces.model import Frame, Role, Trace, join_message
from analysis.traces.paths import frame_at

_PLACE = re.compile(r"[\s│]*+(\S+\.php):(\d{1,9})$")
_CALL = re.compile(r"#\d++ (?:(\S+\.php)\((\d{1,9})\)|\[internal function\]): ([^(]*+)|#\d++ \{main\}")
_UNCAUGHT = re.compile(r"(?:.{0,80}?Uncaught |Next )?([A-Z][\w\\]*+)(?:: (.*))? in (\S+\.php):(\d{1,9})$")
_HEAD = re.compile(r"((?:[A-Z]\w*+\\)++\w++|(?=[A-Z])\w*(?:Exception|Error)): ?(.*)")
_TITLE = re.compile(r"(?:\d++\) )?[\w\\]++::\w++(?: with data set .*)?$|Caused by$|\s*+✘ ")
_LONGEST_MESSAGE = 200


def read(lines: list[str]) -> Iterator[Trace]:
    floor = at = 0
    traces: list[Trace] = []
    root: Trace | None = None
    while at < len(lines):
        if " in " in lines[at] and (thrown := _UNCAUGHT.match(lines[at])):
            trace = _uncaught(lines, at, thrown)
            if traces and lines[at].startswith("Next "):
                trace.cause = traces.pop()
                trace.first_line = trace.cause.first_line
            traces.append(trace)
        elif _PLACE.match(lines[at]):
            trace = _phpunit(lines, max(floor, at - _LONGEST_MESSAGE), at)
            if root and trace.first_line and lines[trace.first_line - 1] == "Caused by":
                root.cause, traces[-1].last_line = trace, trace.last_line
            else:
                traces.append(trace)
        else:
            at += 1
            continue
        root = trace
        floor = at = trace.last_line + 1
    return iter(traces)


def _uncaught(lines: list[str], head: int, thrown: re.Match[str]) -> Trace:
    """Each "#" line names a call, so its function is that of the place before it."""
    frames, last = [frame_at(thrown[3], "", thrown[4], head)], head
    if head + 1 < len(lines) and lines[head + 1] == "Stack trace:":
        last += 1
    while last + 1 < len(lines) and (call := _CALL.match(lines[last + 1])):
        last += 1
        frames[-1] = frames[-1]._replace(function=frames[-1].function or call[3] or "")
        if call[1]:
            frames.append(frame_at(call[1], "", call[2], last))
    return Trace("php", thrown[1], thrown[2] or "", tuple(frames[::-1]), head, last, head)


def _phpunit(lines: list[str], floor: int, first: int) -> Trace:
    frames: list[Frame] = []
    for at in range(first, len(lines)):
        if not (place := _PLACE.match(lines[at])):
            break
        frames.append(frame_at(place[1], "", place[2], at))
    start = next((at + 1 for at in range(first - 1, floor - 1, -1) if _TITLE.match(lines[at])), floor)
    head = next((at for at in range(start, first) if lines[at].strip(" │")), first)
    said = [line.lstrip(" │") for line in lines[head:first]]
    exception = "PHPUnit\\Framework\\ExpectationFailedException"
    if said and (named := _HEAD.match(said[0])):
        exception, said[0] = named[1], named[2]
    last = first + len(frames) - 1
    return Trace("php", exception, join_message(said), tuple(frames[::-1]), head, last, head, Role.REPORTED)
