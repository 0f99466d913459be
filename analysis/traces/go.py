"""Go's panics and data races, and the failed checks that t.Errorf and testify print.

For example:

        cart_test.go:21: got 10, want 9
    panic: no price [recovered]

    goroutine 7 [running]:
    example.com/shop/cart.Total(...)
        /src/shop/cart/cart.go:12 +0x1d
"""

import re
from collections.abc import Iterator

from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import (
    MAX_MESSAGE_LINES,
    indent_of,
    join_message,
    merge_checks,
    outermost_first,
    strip_lines,
)
from analysis.traces.paths import as_library_frame, make_frame

Stack = tuple[Frame, ...]  # of one goroutine, outermost first

# panic: no price
_PANIC = re.compile(r"\s*+(?P<kind>panic|fatal error): (?P<message>.*)")
# The end of: panic: no price [recovered, repanicked]
_RECOVERED = re.compile(r" \[recovered[^\]]{0,20}\]$")
#     /src/shop/cart/cart.go:12 +0x1d
_FRAME_LOCATION = re.compile(r"\s++(?P<path>\S.*\.(?:go|s)):(?P<line>\d{1,9})(?: \+0x.*)?$")
#     cart_test.go:21: got 10, want 9
_CHECK = re.compile(r"\s++(?P<file>[\w.-]+\.go):(?P<line>\d{1,9}):(?: (?P<message>.*))?$")
#         Error:          Not equal:
_TESTIFY_FIELD = re.compile(r"\s++(?P<name>Error Trace|Error|Test|Messages):\s*+(?P<value>.*)")
# Words that a failed check is likely to hold, and a line from t.Log is not: got 10, want 9
_ERROR_WORDS = re.compile(
    r"(?i)\b(?:got|want|expect|unexpect|err|fail|should|must|mismatch|time[d ]*out|cannot|not\b)"
)
# How the lines start that `go test` itself prints.
_RUNNER_LINES = ("--- FAIL", "--- PASS", "--- SKIP", "=== ", "FAIL", "ok  ")
_AFTER_STACKS = (*_RUNNER_LINES, "=====")
_LIBRARY_FUNCTIONS = (
    "runtime.",
    "runtime/",
    "testing.",
    "panic",
    "reflect.",
    "main.main",
    "github.com/stretchr/testify",
)


def read(lines: list[str]) -> Iterator[Trace]:
    checks: list[Trace] = []
    index = 0
    while index < len(lines):
        check_line = _CHECK.match(lines[index])
        if check_line:
            check = _read_check(lines, index, check_line)
            checks.append(check)
            index = check.last_line
        else:
            crash = _read_crash(lines, index)
            if crash:
                yield crash
                index = crash.last_line
        index += 1
    if checks:
        yield merge_checks(_without_log_lines(checks))


def _without_log_lines(checks: list[Trace]) -> list[Trace]:
    """Drops what probably came from t.Log, which prints just as t.Errorf does.

    If nothing reads like an error, all is kept. The last line always is, since t.Fatal may have written it.
    """
    errors = [check for check in checks if check.exception or _ERROR_WORDS.search(check.message)]
    if not errors:
        return checks
    if errors[-1] is not checks[-1]:
        errors.append(checks[-1])
    return errors


def _read_check(lines: list[str], start: int, check_line: re.Match[str]) -> Trace:
    """Reads what one call of t.Errorf, t.Log or a testify assertion printed."""
    last_line = _last_line_of_check(lines, start)
    lines_below = lines[start + 1 : last_line + 1]
    message = _testify_message(lines_below)
    if message is None:
        exception = ""
        message = join_message([check_line["message"] or "", *strip_lines(lines_below)])
    else:
        exception = "assertion"

    frame = Frame(
        path=check_line["file"],
        function="",
        line=int(check_line["line"]),
        source="",
        own=check_line["file"] != "testing.go",
        repository_path="",  # only the file's name is printed, so its folder is unknown
        text_line=start,
    )
    return Trace(
        language="go",
        exception=exception,
        message=message,
        frames=(frame,),
        first_line=start,
        last_line=last_line,
        error_line=start,
    )


def _last_line_of_check(lines: list[str], start: int) -> int:
    """Returns the index of a check's last line. The lines after its first are indented further."""
    indent = indent_of(lines[start])
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if indent_of(line) <= indent or _CHECK.match(line) or line.lstrip().startswith(_RUNNER_LINES):
            return index - 1
    return len(lines) - 1


def _testify_message(lines: list[str]) -> str | None:
    """Returns testify's "Messages" field and then its "Error" field, or None if there is no "Error"."""
    author_lines: list[str] = []
    error_lines: list[str] = []
    in_error_field = False
    for line in lines:
        field = _TESTIFY_FIELD.match(line)
        if field is None:
            if in_error_field:
                error_lines.append(line.strip())
            continue
        in_error_field = field["name"] == "Error" and not error_lines
        if in_error_field:
            error_lines.append(field["value"])
        elif field["name"] == "Messages":
            author_lines.append(field["value"])
    if not error_lines:
        return None
    return join_message(author_lines + error_lines)


def _read_crash(lines: list[str], start: int) -> Trace | None:
    """Reads the panic or data race that starts at this line, if one does."""
    panic = _PANIC.match(lines[start])
    if panic:
        return _read_panic(lines, start, panic)
    if lines[start].endswith("WARNING: DATA RACE"):
        return _read_race(lines, start)
    return None


def _read_panic(lines: list[str], start: int, panic: re.Match[str]) -> Trace | None:
    stacks, last_line = _read_stacks(lines, start)
    if not stacks and panic["kind"] != "panic":
        return None  # compilers say "fatal error" too
    return Trace(
        language="go",
        exception=panic["kind"],
        message=_RECOVERED.sub("", panic["message"]),
        frames=_stack_of_panic(stacks),
        first_line=start,
        last_line=last_line,
        error_line=start,
        role=Role.REPORTED,
    )


def _stack_of_panic(stacks: list[Stack]) -> Stack:
    """Picks the goroutine that shows where a panic happened. That is usually the first."""
    if not stacks:
        return ()
    if _has_own_frame(stacks[0]):
        return stacks[0]
    # A timeout or a deadlock is raised from outside, so look for the goroutine that ran the test.
    for stack in stacks:
        if stack[0].function == "testing.tRunner" and _has_own_frame(stack):
            return stack
    return stacks[0]


def _has_own_frame(stack: Stack) -> bool:
    return any(frame.own for frame in stack)


def _read_race(lines: list[str], start: int) -> Trace:
    """Reads a data race. One of its two accesses is the trace, and the other is its member."""
    stacks, last_line = _read_stacks(lines, start)
    # Either access may be the one that is noticed, so they are put in a fixed order.
    accesses = sorted(stacks[:2], key=_own_calls)
    if not accesses:
        accesses = [()]
    traces = []
    for stack in accesses:
        trace = Trace(
            language="go",
            exception="data race",
            message="",
            frames=stack,
            first_line=start,
            last_line=last_line,
            error_line=start,
            role=Role.REPORTED,
        )
        traces.append(trace)
    return merge_checks(traces)


def _own_calls(stack: Stack) -> list[tuple[str, int]]:
    """Returns the function and line of each own frame, innermost first."""
    return [(frame.function, frame.line) for frame in reversed(stack) if frame.own]


def _read_stacks(lines: list[str], start: int) -> tuple[list[Stack], int]:
    """Returns the stacks that follow a panic or a race, and the index of their last line."""
    stacks: list[Stack] = []
    frames: list[Frame] = []
    last_line = start
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if index - last_line > MAX_MESSAGE_LINES or line.lstrip().startswith(_AFTER_STACKS):
            break
        location = _FRAME_LOCATION.match(line)
        if location:
            last_line = index
            call = lines[index - 1].strip()
            if not call.startswith("created by "):
                frames.append(_read_frame(call, location, index))
        elif not line and frames:
            stacks.append(outermost_first(frames))
            frames = []
    if frames:
        stacks.append(outermost_first(frames))
    return stacks, last_line


def _read_frame(call: str, location: re.Match[str], index: int) -> Frame:
    """Reads a frame from its two lines: the call with its arguments, and the location below it."""
    function = call.rpartition("(")[0] or call
    frame = make_frame(location["path"], location["line"], index, function)
    if function == "main.main":
        is_library = "_testmain" in frame.path  # the main function that `go test` generates
    else:
        is_library = function.startswith(_LIBRARY_FUNCTIONS)
    if is_library:
        return as_library_frame(frame)
    return frame
