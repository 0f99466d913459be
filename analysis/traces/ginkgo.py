"""Ginkgo's failed specs. They say what was expected, and then where.

For example:

    [FAILED] Expected
        <int>: 10
    to equal
        <int>: 9
    In [It] at: /src/shop/cart_test.go:21 @ 05/01/24 10:15:00.123
"""

import re
from collections.abc import Iterator

from analysis.traces import gomega
from analysis.traces.go_stacks import has_own_frame, read_stacks
from analysis.traces.model import Role, Trace
from analysis.traces.parsing import join_message, strip_lines
from analysis.traces.paths import make_frame

# [FAILED] Expected
# Ginkgo 1 has no label, and starts with "Expected" alone.
# The timeline's "[FAILED] in [It] - cart_test.go:21" only announces the failure.
_HEADER = re.compile(r"\s*+(?:\[(?:FAILED|PANICKED)\] (?!in \[)(?P<message>.*)|(?P<unlabelled>Expected)$)")
# In [It] at: /src/shop/cart_test.go:21 @ 05/01/24 10:15:00.123
# Ginkgo 1 prints only the path and line.
_LOCATION = re.compile(r"\s*+(?:In \[[\w ]++\] at: )?(?P<path>\S+\.go):(?P<line>\d{1,9})(?: @ .*)?$")
_PANIC_HEADING = "Test Panicked"
_STACK_HEADING = "Full Stack Trace"
_MAX_LINES_ABOVE_STACK = 50


def read(lines: list[str]) -> Iterator[Trace]:
    open_header: re.Match[str] | None = None  # of the failure whose location is still to come
    header_index = 0
    for index, line in enumerate(lines):
        header = _HEADER.match(line)
        # Below a header, a bare "Expected" is part of the message.
        if header and not (open_header and header["unlabelled"]):
            open_header = header
            header_index = index
            continue
        if open_header is None:
            continue
        location = _LOCATION.match(line)
        if location:
            opening = open_header["message"] or open_header["unlabelled"] or ""
            message_lines = [opening, *lines[header_index + 1 : index]]
            failure = Trace(
                language="go",
                exception="",
                message=join_message(strip_lines(message_lines)),
                frames=(make_frame(location["path"], location["line"], index),),
                first_line=header_index,
                last_line=index,
                error_line=header_index,
                role=Role.REPORTED,
            )
            if is_panic(opening):
                read_panic_into(failure, lines)
            elif gomega.is_gomega_message(message_lines):
                failure.message = gomega.read_message(message_lines)
                failure.frames += gomega.poll_frames(message_lines, header_index)
            yield failure
            open_header = None


def is_panic(message: str) -> bool:
    return message.removeprefix("[PANICKED] ").startswith(_PANIC_HEADING)


def read_panic_into(failure: Trace, lines: list[str]) -> None:
    """Gives a spec that panicked the message and the stack that follow its heading.

    The location that Ginkgo names is where the panic was raised, which is often in Go's runtime.
    """
    start = failure.first_line + 1
    lines_below = strip_lines(lines[start : start + _MAX_LINES_ABOVE_STACK])
    if _STACK_HEADING not in lines_below:
        return
    message_lines = lines_below[: lines_below.index(_STACK_HEADING)]
    failure.exception = "panic"
    failure.message = join_message([line for line in message_lines if not _LOCATION.match(line)])
    stacks, _ = read_stacks(lines, start + len(message_lines))
    if stacks and has_own_frame(stacks[0]):
        failure.frames = stacks[0]
