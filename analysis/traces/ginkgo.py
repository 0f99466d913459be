"""Ginkgo's failed specs: what was expected, then where."""

import re
from collections.abc import Iterator

from analysis.traces.model import Role, Trace, join_message
from analysis.traces.paths import frame_at

# Version 1 has no label, and names the place alone.
_OPENING = re.compile(r"\s*+(?:\[(?:FAILED|PANICKED)\] (.*)|(Expected)$)")
_PLACE = re.compile(r"\s*+(?:In \[[\w ]++\] at: )?(\S+\.go):(\d{1,9})(?: @ .*)?$")


def read(lines: list[str]) -> Iterator[Trace]:
    opening: re.Match[str] | None = None
    head = 0
    for at, line in enumerate(lines):
        if (found := _OPENING.match(line)) and not (opening and found[2]):
            opening, head = found, at
        elif opening and (place := _PLACE.match(line)):
            message = join_message([opening[1] or opening[2] or "", *map(str.strip, lines[head + 1 : at])])
            frames = (frame_at(place[1], "", place[2], at),)
            yield Trace("go", "assertion", message, frames, head, at, head, Role.REPORTED)
            opening = None
