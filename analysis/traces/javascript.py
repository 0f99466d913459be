"""JavaScript and TypeScript: V8's stacks, as Node, Jest, Vitest, Mocha and Playwright print them."""

import re
from collections.abc import Iterator
from itertools import takewhile

from analysis.traces.model import Frame, Role, Trace, join_message, role_at
from analysis.traces.paths import frame_at

_CALL = re.compile(r"\s*+at (?:async )?([^(]*+)\((.+):(\d{1,9}):\d++\)(?: \{|,)?$")
_PLACE = re.compile(r"\s*+at (?:async )?()([^\s(].*):(\d{1,9}):\d++(?: \{|,)?$")
_VITEST = re.compile(r"\s*+❯ (?:(\S++) )?(\S+):(\d{1,9}):\d++$")
_CODE = re.compile(r"\s*+(?:(?:> *+)?\d*+ ?\||at \S+:\d++$)")  # the code that is quoted around a frame
_NATIVE = re.compile(r"\s*+(?:at .*\((?:<anonymous>|native|index \d++)\)|\.\.\. \d++ lines? matching)")
_HEAD = re.compile(
    r"\s*+(\[?cause\]?: |Caused by: )?(?:Uncaught )?\[?((?=[A-Z])[\w$.]*(?:Error|Exception)|Error)"
    r"(?: \[(?!ERR_TEST_FAILURE)\w++\])?(?:: ?(.*))?$"
)
_TITLE = re.compile(r"\s*+(?:● |console\.\w++$)")
_LONGEST_MESSAGE = 300


def read(lines: list[str]) -> Iterator[Trace]:
    floor = at = 0
    trace: Trace | None = None
    root: Trace | None = None
    while at < len(lines):
        if not _frame(lines[at], at):
            at += 1
            continue
        found, is_cause = _trace(lines, max(floor, at - _LONGEST_MESSAGE), at)
        if trace and root and is_cause and found.first_line - floor < 20:
            root.cause, trace.last_line = found, found.last_line
        else:
            yield from filter(None, [trace])
            trace = found
        root = found
        floor = at = found.last_line + 1
    yield from filter(None, [trace])


def _frame(line: str, at: int) -> Frame | None:
    if not line[-1:].isdigit() and not line.endswith((")", "{", ",")):
        return None
    found = _CALL.match(line) or _PLACE.match(line) or _VITEST.match(line)
    if not found or found[2].endswith(".rs"):
        return None
    return frame_at(found[2], (found[1] or "").partition(" [as ")[0].strip(), found[3], at)


def _trace(lines: list[str], floor: int, first_frame: int) -> tuple[Trace, bool]:
    """The trace whose frames start here, and whether it says that it is a cause."""
    frames, last = [], first_frame
    for at in range(first_frame, len(lines)):
        if frame := _frame(lines[at], at):
            frames.append(frame)
        elif not (_CODE.match(lines[at]) or _NATIVE.match(lines[at])):
            break
        last = at
    title = next((at for at in range(first_frame - 1, floor - 1, -1) if _TITLE.match(lines[at])), None)
    head = _head(lines, floor if title is None else title + 1, first_frame)
    named = _HEAD.match(lines[head])
    below = takewhile(
        lambda line: not (_CODE.match(line) or _NATIVE.match(line)), lines[head + 1 : first_frame]
    )
    opening = (named[3] or "") if named else lines[head] if head < first_frame else ""
    logged = title is not None and "●" not in lines[title]
    role = Role.LOGGED if logged else role_at(lines, head)
    message = join_message([opening, *below])
    trace = Trace(
        "javascript", named[2] if named else "Error", message, tuple(frames[::-1]), head, last, head, role
    )
    return trace, bool(named and named[1])


def _head(lines: list[str], floor: int, first_frame: int) -> int:
    """The line that names the error. Jest leaves out a plain "Error: ", so then it is the first line."""
    heads = [at for at in range(floor, first_frame) if _HEAD.match(lines[at])]
    opening = next((at for at in range(floor, first_frame) if lines[at]), first_frame)
    if not heads or heads[0] == opening or lines[opening].lstrip().startswith("expect("):
        return opening
    return heads[-1]
