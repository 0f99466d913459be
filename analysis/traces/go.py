"""Go's panics and data races, and the failed checks that t.Errorf, testify and Gomega print.

For example:

        cart_test.go:21: got 10, want 9
    panic: no price [recovered]

    goroutine 7 [running]:
    example.com/shop/cart.Total(...)
        /src/shop/cart/cart.go:12 +0x1d
"""

import re
from collections.abc import Iterator

from analysis.traces import ginkgo, goleak, gomega
from analysis.traces.go_stacks import RUNNER_LINES, Stack, has_own_frame, read_stacks
from analysis.traces.model import Frame, Role, Trace
from analysis.traces.parsing import indent_of, join_message, merge_checks, outermost_first, strip_lines
from analysis.traces.paths import make_frame

# panic: no price
_PANIC = re.compile(r"\s*+(?P<kind>panic|fatal error): (?P<message>.*)")
# The end of: panic: no price [recovered, repanicked]
_RECOVERED = re.compile(r" \[recovered[^\]]{0,20}\]$")
#     cart_test.go:21: got 10, want 9
_CHECK = re.compile(r"\s++(?P<file>[\w.-]+\.go):(?P<line>\d{1,9}):(?: (?P<message>.*))?$")
#         Error:          Not equal:
_TESTIFY_FIELD = re.compile(r"\s++(?P<name>Error Trace|Error|Test|Messages):\s*+(?P<value>.*)")
# One of the lines of testify's "Error Trace": /src/shop/cart_test.go:21
_TESTIFY_FRAME = re.compile(r"(?P<path>\S.*\.go):(?P<line>\d{1,9})$")
# Words that a failed check is likely to hold, and a line from t.Log is not: got 10, want 9
_ERROR_WORDS = re.compile(
    r"(?i)\b(?:got|want|expect|unexpect|err|fail|should|must|mismatch|time[d ]*out|cannot|not\b)"
)


def read(lines: list[str]) -> Iterator[Trace]:
    checks: list[Trace] = []
    has_crashed = False
    index = 0
    while index < len(lines):
        check_line = _CHECK.match(lines[index])
        if check_line:
            check = _read_check(lines, index, check_line)
            if goleak.HEADING not in check.message:
                checks.append(check)
            index = check.last_line
        else:
            crash = _read_crash(lines, index)
            if crash:
                yield crash
                has_crashed = True
                index = crash.last_line
        index += 1

    leaks = goleak.read_leaks(lines)
    errors = _without_log_lines(checks, is_explained=has_crashed or bool(leaks)) + leaks
    if errors:
        yield merge_checks(errors)


def _without_log_lines(checks: list[Trace], *, is_explained: bool) -> list[Trace]:
    """Drops what probably came from t.Log, which prints just as t.Errorf does.

    Unless a crash or a leak explains the failure, the last line is kept too, since t.Fatal may have written
    it. If nothing reads like an error, all are.
    """
    errors = [check for check in checks if check.exception or _ERROR_WORDS.search(check.message)]
    if is_explained:
        return errors
    if not errors:
        return checks
    # What the testing package says of its own clean-up comes after the test's last line.
    written_by_test = [check for check in checks if has_own_frame(check.frames)]
    if written_by_test and written_by_test[-1] not in errors:
        errors.append(written_by_test[-1])
    return errors


def _read_check(lines: list[str], start: int, check_line: re.Match[str]) -> Trace:
    """Reads what one call of t.Errorf or t.Log printed, or of a library that calls them."""
    last_line = _last_line_of_check(lines, start)
    message_lines = [check_line["message"] or "", *lines[start + 1 : last_line + 1]]
    frame = Frame(
        path=check_line["file"],
        function="",
        line=int(check_line["line"]),
        source="",
        own=check_line["file"] != "testing.go",
        repository_path="",  # only the file's name is printed, so its folder is unknown
        text_line=start,
    )
    check = Trace(
        language="go",
        exception="",
        message=join_message(strip_lines(message_lines)),
        frames=(frame,),
        first_line=start,
        last_line=last_line,
        error_line=start,
    )
    if ginkgo.is_panic(check.message):
        ginkgo.read_panic_into(check, lines)
    elif gomega.is_gomega_message(message_lines) and "Error Trace:" not in check.message:
        check.message = gomega.read_message(message_lines)
        check.frames += gomega.poll_frames(message_lines, start)
    else:
        _read_testify_into(check, lines)
    return check


def _last_line_of_check(lines: list[str], start: int) -> int:
    """Returns the index of a check's last line. The lines after its first are indented further, or blank."""
    indent = indent_of(lines[start])
    last_line = start
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if not line:
            continue
        if indent_of(line) <= indent or _CHECK.match(line) or line.lstrip().startswith(RUNNER_LINES):
            break
        last_line = index
    return last_line


def _read_testify_into(check: Trace, lines: list[str]) -> None:
    """Gives the check the message and the frames from testify's fields, if it has those."""
    values: dict[str, list[str]] = {"Error": [], "Messages": []}
    frames = []
    field_name = ""
    for index in range(check.first_line + 1, check.last_line + 1):
        value = lines[index].strip()
        field = _TESTIFY_FIELD.match(lines[index])
        # An error's own text may have a line that starts with "Error:".
        if field and not values.get(field["name"]):
            field_name = field["name"]
            value = field["value"]
        if field_name == "Error Trace":
            location = _TESTIFY_FRAME.match(value)
            if location:
                frames.append(make_frame(location["path"], location["line"], index))
        elif field_name == "Error" or (field and field_name == "Messages"):
            values[field_name].append(value)

    if values["Error"]:
        check.exception = "assertion"
        check.message = join_message(values["Messages"] + values["Error"])
        check.frames = outermost_first(frames) or check.frames


def _read_crash(lines: list[str], start: int) -> Trace | None:
    """Reads the panic or data race that starts at this line, if one does."""
    panic = _PANIC.match(lines[start])
    if panic:
        return _read_panic(lines, start, panic)
    if lines[start].endswith("WARNING: DATA RACE"):
        return _read_race(lines, start)
    return None


def _read_panic(lines: list[str], start: int, panic: re.Match[str]) -> Trace | None:
    stacks, last_line = read_stacks(lines, start)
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
    if has_own_frame(stacks[0]):
        return stacks[0]
    # A timeout or a deadlock is raised from outside, so look for the goroutine that ran the test.
    for stack in stacks:
        if stack[0].function == "testing.tRunner" and has_own_frame(stack):
            return stack
    return stacks[0]


def _read_race(lines: list[str], start: int) -> Trace:
    """Reads a data race. One of its two accesses is the trace, and the other is its member."""
    stacks, last_line = read_stacks(lines, start)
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
