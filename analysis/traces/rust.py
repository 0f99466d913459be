"""Rust's panics, with or without a backtrace:

    thread 'tests::totals' panicked at src/lib.rs:12:9:
    no price
    stack backtrace:
       2: shop::total
                 at ./src/lib.rs:12:9

Before Rust 1.73 the message came first, in quotes:

    thread 'tests::totals' panicked at 'no price', src/lib.rs:12:9

A test that returns `Err` has no panic. It prints only this, and with anyhow its causes:

    Error: "no price"
"""

import re
from itertools import takewhile

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import MAX_MESSAGE_LINES, join_message, outermost_first, strip_lines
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
_RETURNED_ERROR = "Error: "
_AFTER_MESSAGE = ("stack backtrace:", "note: ", "thread '", "test ", "---- ", "failures:", _RETURNED_ERROR)
# What a thread says when it only passes on the panic of one that it waited for.
_PASSED_ON = re.compile(
    r"Any \{ \.\. \}|JoinError::Panic|a scoped thread panicked|PoisonError|termination value"
)
# A test's thread has its name: tests::totals, adds_prices. Others have names such as tokio-runtime-worker.
_TEST_THREAD = re.compile(r"\s*+thread '(?:main|\w*(?:_|::)[\w:]*+)'")
#     1: connection refused
_CAUSE = re.compile(r" {4}(?: *+\d++: )?(?P<message>.+)")


def read(lines: list[str]) -> list[Trace]:
    tests: list[list[Trace]] = [[]]  # the panics of each test
    for index, line in enumerate(lines):
        panic = _PANIC.match(line)
        if panic:
            tests[-1].append(_read_panic(lines, index, panic["rest"]))
        elif line.startswith("---- "):
            tests.append([])

    traces = []
    for panics in tests:
        if panics:
            _main_panic(panics, lines).role = Role.REPORTED
        traces += panics
    return traces


def _main_panic(panics: list[Trace], lines: list[str]) -> Trace:
    """Picks the panic that says most about a test's failure, whatever order its threads panicked in."""

    def best_first(panic: Trace) -> tuple[bool, bool, list[int]]:
        is_passed_on = bool(_PASSED_ON.search(panic.message))
        is_in_background = not _TEST_THREAD.match(lines[panic.first_line])
        return is_passed_on, is_in_background, [frame.line for frame in panic.frames]

    return min(panics, key=best_first)


def read_returned_error(lines: list[str], panics: list[Trace]) -> Trace | None:
    """Reads the error that a test returned, if it did. Only a Rust test's output may be passed.

    Any program may print "Error: ", so it counts only if no panic of the test's own comes after it.
    """
    starts = [index for index, line in enumerate(lines) if line.startswith(_RETURNED_ERROR)]
    if not starts:
        return None
    start = starts[-1]
    for panic in panics:
        if panic.first_line > start and not _PASSED_ON.search(panic.message):
            return None

    error = _returned_error(lines[start].removeprefix(_RETURNED_ERROR), start)
    lines_below = lines[start + 1 : start + MAX_MESSAGE_LINES]
    if lines_below[:2] == ["", "Caused by:"]:
        for index, line in enumerate(lines_below[2:], start + 3):
            cause = _CAUSE.match(line)
            if cause is None:
                break
            error.cause = _returned_error(cause["message"], index)
    elif error.message.endswith(("{", "(")):  # a struct that goes on in the next lines
        error.message = " ".join(strip_lines([error.message, *takewhile(_CAUSE.match, lines_below)]))
    return error


def _returned_error(message: str, index: int) -> Trace:
    return Trace(
        language="rust",
        exception="Err",
        message=message,
        frames=(),
        first_line=index,
        last_line=index,
        error_line=index,
        role=Role.REPORTED,
    )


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
