"""C and C++ checks in GoogleTest's style: a file and line, then what was expected."""

import re
from collections.abc import Iterator

from analysis.traces.model import Role, Trace, as_one, join_message
from analysis.traces.paths import frame_at

# The report leaves out ": Failure", and MSVC builds write "cart_test.cc(13): error: ".
_PLACE = re.compile(
    r"(?:unknown file|(\S+\.(?:cc|cpp|cxx|c|h|hpp|mm|cu))(?::(\d{1,9})|\((\d{1,9})\)))"
    r"(?:: Failure|: error: ((?:Expected|Value of|Failed).*))?$"
)
_VERDICT = re.compile(r"\[[ A-Z=-]{10}\]")


def read(lines: list[str]) -> Iterator[Trace]:
    checks: list[Trace] = []
    for at, line in enumerate(lines):
        if place := _PLACE.match(line):
            checks.append(_check(lines, at, place))
        elif _VERDICT.match(line):
            yield from as_one(checks)
            checks = []
    yield from as_one(checks)


def _check(lines: list[str], at: int, place: re.Match[str]) -> Trace:
    last = at
    while last + 1 < len(lines) and (below := lines[last + 1]):
        if _VERDICT.match(below) or _PLACE.match(below):
            break
        last += 1
    said = [*filter(None, [place[4]]), *lines[at + 1 : last + 1]]
    frames = (frame_at(place[1], "", place[2] or place[3], at),) if place[1] else ()
    return Trace("googletest", "", join_message(said), frames, at, last, min(at + 1, last), Role.REPORTED)
