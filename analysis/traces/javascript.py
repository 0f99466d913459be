"""JavaScript and TypeScript: V8's stacks, as Node, Jest, Vitest, Mocha and Playwright print them.

For example:

    TypeError: Cannot read properties of undefined (reading 'price')
        at total (/src/shop/cart.js:12:20)
        at /src/shop/test/cart.test.js:21:5
"""

import re

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import join_message, outermost_first, role_by_position
from analysis.traces.paths import make_frame

#     at async total (/src/shop/cart.js:12:20)
_NAMED_FRAME = re.compile(
    r"\s*+at (?:async )?(?P<function>[^(]*+)\((?P<path>.+):(?P<line>\d{1,9}):\d++\)(?: \{|,)?$"
)
#     at /src/shop/test/cart.test.js:21:5
_ANONYMOUS_FRAME = re.compile(
    r"\s*+at (?:async )?(?P<function>)(?P<path>[^\s(].*):(?P<line>\d{1,9}):\d++(?: \{|,)?$"
)
#  ❯ total src/cart.ts:12:20
_VITEST_FRAME = re.compile(r"\s*+❯ (?:(?P<function>\S++) )?(?P<path>\S+):(?P<line>\d{1,9}):\d++$")
# The code that is quoted around a frame:
#     > 21 |   expect(total(cart)).toBe(9);
_QUOTED_CODE = re.compile(r"\s*+(?:(?:> *+)?\d*+ ?\||at \S+:\d++$)")
#     at Array.map (<anonymous>)
#     ... 4 lines matching cause stack trace ...
_FRAME_WITHOUT_FILE = re.compile(
    r"\s*+(?:at .*\((?:<anonymous>|native|index \d++)\)|\.\.\. \d++ lines? matching)"
)
# AssertionError [ERR_ASSERTION]: 10 == 9
#   [cause]: Error: connect ECONNREFUSED
_HEADER = re.compile(
    r"\s*+(?P<cause>\[?cause\]?: |Caused by: )?(?:Uncaught )?"
    r"\[?(?P<exception>(?=[A-Z])[\w$.]*(?:Error|Exception)|Error)"
    r"(?: \[(?!ERR_TEST_FAILURE)\w++\])?(?:: ?(?P<message>.*))?$"
)
# What Jest prints above a failure, or above something that a test logged:
#   ● cart › applies a discount
#   console.error
_JEST_TITLE = re.compile(r"\s*+(?:● |console\.\w++$)")
# Messages that Jest prints without their "Error: ", and that often quote another error.
_OPENINGS = ("expect(", "Command failed")
# The fields of a Playwright assertion. An "Error:" below one of them is another field.
_PLAYWRIGHT_FIELDS = ("Locator:", "Expected", "Received", "Timeout:")
_MAX_LINES_ABOVE_FRAMES = 300  # how far up the header is looked for
_MAX_GAP_BEFORE_CAUSE = 20  # a cause that is this many lines below an error belongs to something else


def read(lines: list[str]) -> list[Trace]:
    traces: list[Trace] = []
    previous: Trace | None = None  # the error that was read last, which may itself be a cause
    previous_end = 0
    index = 0
    while index < len(lines):
        if not _read_frame(lines[index], index):
            index += 1
            continue
        trace = _read_trace(lines, max(previous_end, index - _MAX_LINES_ABOVE_FRAMES), index)
        is_near = trace.first_line - previous_end < _MAX_GAP_BEFORE_CAUSE
        if previous and is_near and _is_cause_header(lines[trace.error_line]):
            previous.cause = trace
            traces[-1].last_line = trace.last_line
        else:
            traces.append(trace)
        previous = trace
        index = previous_end = trace.last_line + 1
    return traces


def _is_cause_header(line: str) -> bool:
    header = _HEADER.match(line)
    return bool(header and header["cause"])


def _read_frame(line: str, index: int) -> Frame | None:
    """Returns the frame that this line names, or None if it names none."""
    # Most lines are no frames, and their last character shows that faster than a pattern.
    if not line[-1:].isdigit() and not line.endswith((")", "{", ",")):
        return None
    match = _NAMED_FRAME.match(line) or _ANONYMOUS_FRAME.match(line) or _VITEST_FRAME.match(line)
    if not match or match["path"].endswith(".rs"):  # Rust's backtraces have the same form
        return None
    function = match["function"] or ""
    function = function.partition(" [as ")[0].strip()  # Cart.total [as sum]
    return make_frame(match["path"], match["line"], index, function)


def _read_trace(lines: list[str], search_start: int, first_frame: int) -> Trace:
    """Reads the frames from `first_frame` down, and the error above them, up to `search_start`."""
    frames, last_line = _read_frames(lines, first_frame)

    is_logged = False
    for index in reversed(range(search_start, first_frame)):
        if _JEST_TITLE.match(lines[index]):
            is_logged = "●" not in lines[index]
            search_start = index + 1
            break

    header_index = _find_header(lines, search_start, first_frame)
    exception, message = _split_error(lines, header_index, first_frame)
    return Trace(
        language="javascript",
        exception=exception,
        message=message,
        frames=outermost_first(frames),
        first_line=header_index,
        last_line=last_line,
        error_line=header_index,
        role=Role.LOGGED if is_logged else role_by_position(lines, header_index),
    )


def _read_frames(lines: list[str], first_frame: int) -> tuple[list[Frame], int]:
    """Returns the frames that start here, and the index of the stack's last line."""
    frames = []
    last_line = first_frame
    for index in range(first_frame, len(lines)):
        frame = _read_frame(lines[index], index)
        if frame:
            frames.append(frame)
        elif not _is_part_of_stack(lines[index]):
            break
        last_line = index
    return frames, last_line


def _is_part_of_stack(line: str) -> bool:
    """True for a line that stands among the frames, but names no file that we can use."""
    return bool(_QUOTED_CODE.match(line) or _FRAME_WITHOUT_FILE.match(line))


def _find_header(lines: list[str], search_start: int, first_frame: int) -> int:
    """Returns the index of the line that names the error.

    Jest leaves out a plain "Error: ", so without a name this is the first line that isn't blank.
    """
    opening = search_start
    while opening < first_frame and not lines[opening]:
        opening += 1
    # An error that is named further down is then only quoted in the message.
    if _HEADER.match(lines[opening]) or lines[opening].lstrip().startswith(_OPENINGS):
        return opening
    for index in reversed(range(opening, first_frame)):
        if _HEADER.match(lines[index]) and not lines[index - 1].lstrip().startswith(_PLAYWRIGHT_FIELDS):
            return index
    return opening


def _split_error(lines: list[str], header_index: int, first_frame: int) -> tuple[str, str]:
    """Returns the exception and its message."""
    exception = "Error"
    message_lines = []
    header = _HEADER.match(lines[header_index])
    if header:
        exception = header["exception"]
        message_lines.append(header["message"] or "")
    elif header_index < first_frame:
        message_lines.append(lines[header_index])

    for line in lines[header_index + 1 : first_frame]:
        if _is_part_of_stack(line):
            break
        message_lines.append(line)
    return exception, join_message(message_lines)
