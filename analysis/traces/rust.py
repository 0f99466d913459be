"""Rust's panics, with or without a backtrace:

    thread 'tests::totals' panicked at src/lib.rs:12:9:
    no price
    stack backtrace:
       2: shop::total
                 at ./src/lib.rs:12:9

Before Rust 1.73 the message came first, in quotes:

    thread 'tests::totals' panicked at 'no price', src/lib.rs:12:9
"""

import re
from collections.abc import Iterator

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import MAX_MESSAGE_LINES, join_message, outermost_first
from analysis.traces.paths import make_frame

# thread 'tests::totals' (4711) panicked at src/lib.rs:12:9:
_PANIC = re.compile(r"\s*+thread '[^']*+'(?: \(\d++\))? panicked at (?P<rest>.*)")
# src/lib.rs:12:9:
# 'no price', src/lib.rs:12:9
_PANIC_LOCATION = re.compile(r"(?:^|', )(?P<path>[^\s']+):(?P<line>\d{1,9}):\d++:?$")
#    2: 0x55d1c2a0 - shop::total::h0123456789abcdef
_FRAME_FUNCTION = re.compile(r"\s++\d++: ++(?:0x[0-9a-f]++ - )?(?P<function>.+)")
# The end of: shop::total::h0123456789abcdef
_SYMBOL_HASH = re.compile(r"::h[0-9a-f]{16}$")
#              at ./src/lib.rs:12:9
_FRAME_LOCATION = re.compile(r"\s++at (?P<path>[^:]++(?::[\\/][^:]++)?):(?P<line>\d{1,9})(?::\d++)?$")
_AFTER_MESSAGE = ("stack backtrace:", "note: ", "thread '", "test ", "---- ", "failures:")


def read(lines: list[str]) -> Iterator[Trace]:
    for index, line in enumerate(lines):
        panic = _PANIC.match(line)
        if panic:
            yield _read_panic(lines, index, panic["rest"])


def _read_panic(lines: list[str], start: int, opening: str) -> Trace:
    """Reads the panic at `start`. `opening` is what follows "panicked at" on that line."""
    is_message_first = opening.startswith("'")
    panic_lines = [opening]
    for line in lines[start + 1 : start + MAX_MESSAGE_LINES]:
        if not line or line.lstrip().startswith(_AFTER_MESSAGE):
            break
        panic_lines.append(line)

    frames: tuple[Frame, ...] = ()
    for offset, line in enumerate(panic_lines):
        location = _PANIC_LOCATION.search(line)
        if location:
            frames = (make_frame(location["path"], location["line"], start + offset),)
            if is_message_first:  # then it ends where the location starts
                panic_lines = [*panic_lines[:offset], line[: location.start()]]
            break

    if is_message_first:
        message = join_message(panic_lines).removeprefix("'")
    else:
        message = join_message(panic_lines[1:])

    backtrace, last_line = _read_backtrace(lines, start + len(panic_lines))
    if any(frame.own for frame in backtrace):
        frames = backtrace
    return Trace(
        language="rust",
        exception="panic",
        message=message,
        frames=frames,
        first_line=start,
        last_line=last_line,
        error_line=start,
        role=Role.REPORTED,
    )


def _read_backtrace(lines: list[str], start: int) -> tuple[tuple[Frame, ...], int]:
    """Returns the frames of the backtrace at `start`, if there is one, and the panic's last line."""
    last_line = start - 1
    if start == len(lines) or lines[start].strip() != "stack backtrace:":
        return (), last_line
    frames = []
    function = ""
    for index in range(start + 1, len(lines)):
        function_line = _FRAME_FUNCTION.match(lines[index])
        if function_line:
            function = _SYMBOL_HASH.sub("", function_line["function"])
        else:
            location = _FRAME_LOCATION.match(lines[index])
            if not location:
                break
            frames.append(make_frame(location["path"], location["line"], index, function))
        last_line = index
    return outermost_first(frames), last_line
