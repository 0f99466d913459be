"""Ruby's backtraces, as the interpreter, RSpec and Minitest print them."""

import re
from collections.abc import Iterator

from analysis.traces.model import Frame, Role, Trace, join_message, role_at
from analysis.traces.paths import frame_at

_FRAME = re.compile(r"\s*+(?:# |from )?((?:[A-Za-z]:)?[^\s:]++):(\d{1,9}):in [`']([^']*+)'(?:: (.*))?$")
_UNCAUGHT = re.compile(r"(.*) \(([A-Z][\w:]*+)\)$")
_HEAD = re.compile(r"\s*+((?:[A-Z]\w*+::)*+[A-Z]\w*+):(?: (.*))?$")
_ERROR_NAME = re.compile(r"::|[a-z](?:Error|Exception)$|^[A-Z]+Error$|^Exception$|^[A-Z][a-z]+[A-Z]")
_MINITEST_FAILURE = re.compile(r"\[((?:[A-Za-z]:)?[^\s:\[]+\.rb):(\d{1,9})\]:$")
_RSPEC_SOURCE = "Failure/Error:"
_LONGEST_MESSAGE = 200


def read(lines: list[str]) -> Iterator[Trace]:
    floor = at = 0
    while at < len(lines):
        if found := _FRAME.match(lines[at]):
            trace = _backtrace(lines, max(floor, at - _LONGEST_MESSAGE), at, found[4])
        elif lines[at].endswith("]:") and (found := _MINITEST_FAILURE.search(lines[at])):
            # Minitest's reports put this line above an exception's backtrace too.
            if at + 1 < len(lines) and _named(lines[at + 1]):
                at += 1
                continue
            trace = _assertion(lines, at, found)
        else:
            at += 1
            continue
        yield trace
        floor = at = trace.last_line + 1


def _named(line: str) -> re.Match[str] | None:
    named = _HEAD.match(line)
    return named if named and _ERROR_NAME.search(named[1]) else None


def _assertion(lines: list[str], at: int, place: re.Match[str]) -> Trace:
    last = at
    while last + 1 < len(lines) and lines[last + 1]:
        last += 1
    frames = (frame_at(place[1], "", place[2], at),)
    message = join_message(lines[at + 1 : last + 1])
    return Trace("ruby", "", message, frames, at, last, min(at + 1, last), Role.REPORTED)


def _backtrace(lines: list[str], floor: int, first: int, uncaught: str | None) -> Trace:
    frames: list[Frame] = []
    for at in range(first, len(lines)):
        found = _FRAME.match(lines[at])
        if not found or (found[4] and frames):
            break
        frames.append(frame_at(found[1], found[3], found[2], at))
    last = first + len(frames) - 1
    if uncaught:
        named = _UNCAUGHT.match(uncaught)
        exception, message = (named[2], named[1]) if named else ("", uncaught)
        return Trace("ruby", exception, message, tuple(frames[::-1]), first, last, first)
    start, source, body = _rspec_source(lines, floor, first)
    head = next((at for at in range(body, first) if _named(lines[at])), None)
    exception, message = "", join_message([line.strip() for line in lines[body:first]]) if source else ""
    if head is not None and (named := _named(lines[head])):
        exception, message = (
            named[1],
            join_message([named[2] or "", *map(str.strip, lines[head + 1 : first])]),
        )
    elif source:
        exception = "RSpec::Expectations::ExpectationNotMetError"
    if source and (top := next((n for n, frame in enumerate(frames) if frame.own), None)) is not None:
        frames[top] = frames[top]._replace(source=source)
    error = head if head is not None else start if source else first
    start = start if source else error
    role = Role.REPORTED if source else role_at(lines, start) if exception else Role.DUMP
    return Trace("ruby", exception, message, tuple(frames[::-1]), start, last, error, role)


def _rspec_source(lines: list[str], floor: int, end: int) -> tuple[int, str, int]:
    """Where RSpec quotes the failing code, that code, and where the message starts."""
    for at in range(end - 1, floor - 1, -1):
        if (line := lines[at].strip()).startswith(_RSPEC_SOURCE):
            if source := line.removeprefix(_RSPEC_SOURCE).strip():
                return at, source, at + 1
            blank = next((n for n in range(at + 1, end) if not lines[n]), end)
            return at, " ".join(map(str.strip, lines[at + 1 : blank])), blank
    return floor, "", floor
