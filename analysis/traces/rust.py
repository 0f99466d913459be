"""Rust's panics, with or without a backtrace."""

import re
from collections.abc import Iterator
from itertools import takewhile

from analysis.traces.model import MESSAGE_LINES, Frame, Role, Trace, join_message
from analysis.traces.paths import frame_at

_PANIC = re.compile(r"\s*+thread '[^']*+'(?: \(\d++\))? panicked at (.*)")
# Before Rust 1.73 the message came first, in quotes.
_PLACE = re.compile(r"(?:^|', )([^\s']+):(\d{1,9}):\d++:?$")
_FUNCTION = re.compile(r"\s++\d++: ++(?:0x[0-9a-f]++ - )?(.+)")
_AT = re.compile(r"\s++at ([^:]++(?::[\\/][^:]++)?):(\d{1,9})(?::\d++)?$")
_HASH = re.compile(r"::h[0-9a-f]{16}$")
_AFTER_MESSAGE = ("stack backtrace:", "note: ", "thread '", "test ", "---- ", "failures:")


def read(lines: list[str]) -> Iterator[Trace]:
    for at, line in enumerate(lines):
        if found := _PANIC.match(line):
            yield _panic(lines, at, found[1])


def _panic(lines: list[str], at: int, opening: str) -> Trace:
    below = lines[at + 1 : at + MESSAGE_LINES]
    said = [opening, *takewhile(lambda line: line and not line.lstrip().startswith(_AFTER_MESSAGE), below)]
    frames: tuple[Frame, ...] = ()
    for n, line in enumerate(said):
        if place := _PLACE.search(line):
            frames = (frame_at(place[1], "", place[2], at + n),)
            said = [*said[:n], line[: place.start()]] if opening.startswith("'") else said
            break
    last = at + len(said) - 1
    message = join_message(said).removeprefix("'") if opening.startswith("'") else join_message(said[1:])
    backtrace, last = _backtrace(lines, last)
    if any(frame.own for frame in backtrace):
        frames = backtrace
    return Trace("rust", "panic", message, frames, at, last, at, Role.REPORTED)


def _backtrace(lines: list[str], last: int) -> tuple[tuple[Frame, ...], int]:
    if last + 1 == len(lines) or lines[last + 1].strip() != "stack backtrace:":
        return (), last
    frames, function = [], ""
    for at in range(last + 2, len(lines)):
        if named := _FUNCTION.match(lines[at]):
            function = _HASH.sub("", named[1])
        elif place := _AT.match(lines[at]):
            frames.append(frame_at(place[1], function, place[2], at))
        else:
            break
        last = at
    return tuple(reversed(frames)), last
