"""The goroutines that goleak found still running. Each becomes an error of its own.

For example:

    [Goroutine 19 in state chan send, with example.com/shop/feed.pump on top of the stack:
    goroutine 19 [chan send]:
    example.com/shop/feed.pump(...)
        /src/shop/feed/feed.go:5
    created by example.com/shop/feed.Start in goroutine 18
        /src/shop/feed/feed.go:9 +0x2b
    ]
"""

import re

from analysis.traces.go_stacks import CREATOR_PREFIX, read_frame
from analysis.traces.model import Frame, Trace

HEADING = "found unexpected goroutines"

_LEAK = re.compile(r"\s*+\[?Goroutine \d++ in state ")
# example.com/shop/feed.Start.func1
_CLOSURE = re.compile(r"\.func\d[\d.]*+$")


def read_leaks(lines: list[str]) -> list[Trace]:
    """Returns the leaks in an order that doesn't depend on the one in which they were listed."""
    starts = [index for index, line in enumerate(lines) if _LEAK.match(line)]
    if not starts:
        return []
    leaks = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        leaks.append(_read_leak(lines, start, end))
    return sorted(leaks, key=_what_leaked)


def _read_leak(lines: list[str], start: int, end: int) -> Trace:
    """A leak is known by what the goroutine runs and who started it. Where it stands now is chance."""
    function = ""
    creator: tuple[Frame, ...] = ()
    last_line = start
    for index in range(start + 1, end):
        if lines[index].strip() == "]":
            break
        frame = read_frame(lines, index)
        if frame is None:
            continue
        last_line = index
        if lines[index - 1].lstrip().startswith(CREATOR_PREFIX):
            creator = (frame,)
            break
        function = frame.function
    # A closure has only a number for a name. With no message, the line that started it counts instead.
    if _CLOSURE.search(function) and creator and creator[0].own:
        function = ""
    return Trace(
        language="go",
        exception="leaked goroutine",
        message=function,
        frames=creator,
        first_line=start,
        last_line=last_line,
        error_line=start,
    )


def _what_leaked(leak: Trace) -> tuple[str, list[tuple[str, int]]]:
    return leak.message, [(frame.function, frame.line) for frame in leak.frames]
