"""The stacks of Go's goroutines, as panics, the race detector, Ginkgo and goleak print them.

For example:

    goroutine 7 [running]:
    example.com/shop/cart.Total(...)
        /src/shop/cart/cart.go:12 +0x1d
    created by example.com/shop/cart.Start in goroutine 1
        /src/shop/cart/cart.go:30 +0x2b
"""

import re

from analysis.traces.model import Frame
from analysis.traces.parsing import MAX_MESSAGE_LINES, outermost_first
from analysis.traces.paths import as_library_frame, make_frame

Stack = tuple[Frame, ...]  # of one goroutine, outermost first

# How the lines start that `go test` itself prints.
RUNNER_LINES = ("--- FAIL", "--- PASS", "--- SKIP", "=== ", "FAIL", "ok  ")
CREATOR_PREFIX = "created by "

#     /src/shop/cart/cart.go:12 +0x1d
_FRAME_LOCATION = re.compile(r"\s++(?P<path>\S.*\.(?:go|s)):(?P<line>\d{1,9})(?: \+0x.*)?$")
_AFTER_STACKS = (*RUNNER_LINES, "=====", "-----", "Full Stack Trace")
_LIBRARY_PACKAGES = (
    "runtime.",
    "runtime/",
    "testing.",
    "reflect.",
    "github.com/stretchr/",
    "github.com/onsi/",
)


def read_stacks(lines: list[str], start: int) -> tuple[list[Stack], int]:
    """Returns the stacks below the line `start`, and the index of their last line."""
    stacks: list[Stack] = []
    frames: list[Frame] = []
    last_line = start
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if index - last_line > MAX_MESSAGE_LINES or line.lstrip().startswith(_AFTER_STACKS):
            break
        frame = read_frame(lines, index)
        if frame:
            last_line = index
            if not lines[index - 1].lstrip().startswith(CREATOR_PREFIX):
                frames.append(frame)
        elif not line and frames:
            stacks.append(outermost_first(frames))
            frames = []
    if frames:
        stacks.append(outermost_first(frames))
    return stacks, last_line


def read_frame(lines: list[str], index: int) -> Frame | None:
    """Reads the frame whose location is on this line, if one is. Its call is on the line above."""
    location = _FRAME_LOCATION.match(lines[index])
    if location is None:
        return None
    call = lines[index - 1].strip()
    if call.startswith(CREATOR_PREFIX):
        function = call.removeprefix(CREATOR_PREFIX).partition(" in goroutine ")[0]
    else:
        function = call.rpartition("(")[0] or call

    frame = make_frame(location["path"], location["line"], index, function)
    is_generated = frame.path.endswith("_testmain.go")  # by `go test`
    if is_generated or function == "panic" or function.startswith(_LIBRARY_PACKAGES):
        return as_library_frame(frame)
    return frame


def has_own_frame(stack: Stack) -> bool:
    return any(frame.own for frame in stack)
