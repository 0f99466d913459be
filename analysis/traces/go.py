"""Go: panics, data races, and what t.Errorf and testify print."""

import re
from collections.abc import Iterator
from itertools import takewhile

from analysis.traces.model import MESSAGE_LINES, Frame, Role, Trace, as_one, indent_of, join_message
from analysis.traces.paths import frame_at

_PANIC = re.compile(r"\s*+(panic|fatal error): (.*)")
_PLACE = re.compile(r"\s++(\S.*\.(?:go|s)):(\d{1,9})(?: \+0x.*)?$")
_CHECK = re.compile(r"\s++([\w.-]+\.go):(\d{1,9}):(?: (.*))?$")
_FIELD = re.compile(r"\s++(Error Trace|Error|Test|Messages):\s*+(.*)")
_RECOVERED = re.compile(r" \[recovered[^\]]{0,20}\]$")
_COMPLAINT = re.compile(
    r"(?i)\b(?:got|want|expect|unexpect|err|fail|should|must|mismatch|time[d ]*out|cannot|not\b)"
)
_VERDICTS = ("--- FAIL", "--- PASS", "--- SKIP", "=== ", "FAIL", "ok  ")
_TOOLING = (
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
    at = 0
    while at < len(lines):
        line, trace = lines[at], None
        if found := _CHECK.match(line):
            checks.append(_check(lines, at, found))
            at = checks[-1].last_line
        elif found := _PANIC.match(line):
            trace = _panic(lines, at, found)
        elif line.endswith("WARNING: DATA RACE"):
            trace = _race(lines, at)
        if trace:
            yield trace
            at = trace.last_line
        at += 1
    yield from as_one(_failed(checks))


def _failed(checks: list[Trace]) -> list[Trace]:
    """t.Log and t.Errorf print alike. Complaints count, and the last line, which t.Fatal may have written."""
    if not any(check.exception or _COMPLAINT.search(check.message) for check in checks):
        return checks
    return [c for c in checks if c.exception or _COMPLAINT.search(c.message) or c is checks[-1]]


def _check(lines: list[str], at: int, found: re.Match[str]) -> Trace:
    depth, last = indent_of(lines[at]), at
    while last + 1 < len(lines) and indent_of(lines[last + 1]) > depth and not _CHECK.match(lines[last + 1]):
        if lines[last + 1].lstrip().startswith(_VERDICTS):
            break
        last += 1
    below = lines[at + 1 : last + 1]
    exception, message = "", join_message([found[3] or "", *map(str.strip, below)])
    fields = [(n, field) for n, line in enumerate(below) if (field := _FIELD.match(line))]
    if error := next(((n, field) for n, field in fields if field[1] == "Error"), None):
        more = takewhile(lambda line: not _FIELD.match(line), below[error[0] + 1 :])
        own_words = [field[2] for _, field in fields if field[1] == "Messages"]
        exception, message = "assertion", join_message([*own_words, error[1][2], *map(str.strip, more)])
    # The file's name is all that is printed, so its folder can't be told.
    frame = Frame(found[1], "", int(found[2]), "", found[1] != "testing.go", "", at)
    return Trace("go", exception, message, (frame,), at, last, at)


def _stacks(lines: list[str], start: int) -> tuple[list[tuple[Frame, ...]], int]:
    """The stacks that follow a panic or a race, and their last line."""
    stacks: list[list[Frame]] = [[]]
    last = start
    for at in range(start + 1, len(lines)):
        line = lines[at]
        if at - last > MESSAGE_LINES or line.lstrip().startswith((*_VERDICTS, "=====")):
            break
        if place := _PLACE.match(line):
            last = at
            if not lines[at - 1].lstrip().startswith("created by "):
                stacks[-1].append(_frame(lines[at - 1].strip(), place, at))
        elif not line and stacks[-1]:
            stacks.append([])
    return [tuple(reversed(stack)) for stack in stacks if stack], last


def _frame(call: str, place: re.Match[str], at: int) -> Frame:
    function = call.rpartition("(")[0] or call
    frame = frame_at(place[1], function, place[2], at)
    if function.startswith(_TOOLING) and not (function == "main.main" and "_testmain" not in frame.path):
        return frame._replace(own=False, repository_path="")
    return frame


def _panic(lines: list[str], at: int, found: re.Match[str]) -> Trace | None:
    stacks, last = _stacks(lines, at)
    if not stacks and found[1] != "panic":
        return None  # compilers say "fatal error" too
    message = _RECOVERED.sub("", found[2])
    frames = stacks[0] if stacks else ()
    if not any(frame.own for frame in frames):
        # A timeout or a deadlock is raised from outside, so look for the goroutine that ran the test.
        tests = (stack for stack in stacks if stack[0].function == "testing.tRunner")
        frames = next((stack for stack in tests if any(frame.own for frame in stack)), frames)
    return Trace("go", found[1], message, frames, at, last, at, Role.REPORTED)


def _race(lines: list[str], at: int) -> Trace:
    stacks, last = _stacks(lines, at)
    # Either access may be the one that is noticed, so they are put in a fixed order.
    accesses = sorted(stacks[:2], key=lambda stack: [(f.function, f.line) for f in reversed(stack) if f.own])
    traces = [Trace("go", "data race", "", stack, at, last, at, Role.REPORTED) for stack in accesses or [()]]
    return as_one(traces)[0]
