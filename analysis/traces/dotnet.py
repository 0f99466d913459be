""".NET's stack traces, with inner exceptions, and as `dotnet test` lays them out."""

import re
from collections.abc import Iterator

from analysis.traces.model import Frame, Role, Trace, join_message, role_at
from analysis.traces.paths import frame_at

# Parameters have types, which tells these frames from the JVM's "(Cart.java:12)".
_FRAME = re.compile(
    r"\s*+at ([A-Z][^\s(]*+)\((?!Native Method|Unknown Source|[\w$]++\.\w++[:)])[^():]*+\)"
    r"(?: in (.+):line (\d{1,9}))?$"
)
_HEAD = re.compile(
    r"\s*+(?:Unhandled [Ee]xception[.:] |(-{3,}+>?) )?((?:\w++\.)++\w*Exception)(?: \(\w++\))?(?: ?: (.*))?$"
)
_SEAM = re.compile(r"\s*+-{3,}+ ?(?:End of|Inner Stack Trace)")
_STATE_MACHINE = re.compile(r"[.+](?:<>c\w*+\.)?<++(\w++)>.*")
_FRAMEWORKS = (
    "System.",
    "Microsoft.",
    "Xunit.",
    "NUnit.",
    "FluentAssertions.",
    "Shouldly.",
    "Moq.",
    "Castle.",
    "InvokeStub_",
)
_LONGEST_MESSAGE = 100


def read(lines: list[str]) -> Iterator[Trace]:
    floor = at = 0
    while at < len(lines):
        if _FRAME.match(lines[at]):
            trace = _trace(lines, max(floor, at - _LONGEST_MESSAGE), at)
            yield trace
            floor = at = trace.last_line
        at += 1


def _trace(lines: list[str], floor: int, first_frame: int) -> Trace:
    frames, last = [], first_frame
    for at in range(first_frame, len(lines)):
        if found := _FRAME.match(lines[at]):
            frames.append(_frame(found, at))
            last = at
        elif not _SEAM.match(lines[at]):
            break
    above = range(first_frame - 1, floor - 1, -1)
    label = next((at for at in above if lines[at].strip() == "Error Message:"), None)
    heads = [(at, named) for at in above if (named := _HEAD.match(lines[at]))]
    outer = next((at for at, named in heads if not named[1]), None)
    head = label + 1 if label is not None else outer if outer is not None else first_frame
    # A report may give the frames alone, and the message in an attribute.
    if label is None and outer is None and first_frame <= 12:
        head = 0
    said = [line for line in lines[head:first_frame] if line.strip() not in ("Stack Trace:", "StackTrace:")]
    named = _HEAD.match(said[0]) if said else None
    exception, message = (
        (named[2], join_message([named[3] or "", *said[1:]])) if named else ("", join_message(said))
    )
    role = Role.REPORTED if label is not None else role_at(lines, head)
    trace = link = Trace("dotnet", exception, message, tuple(frames[::-1]), head, last, head, role)
    for at, inner in reversed(heads):
        if inner[1] and at > head:
            link.cause = Trace("dotnet", inner[2], inner[3] or "", (), at, at, at, role)
            link = link.cause
    return trace


def _frame(found: re.Match[str], at: int) -> Frame:
    frame = frame_at(found[2] or "", _STATE_MACHINE.sub(r".\1", found[1]), found[3], at)
    if found[1].startswith(_FRAMEWORKS):
        return frame._replace(own=False, repository_path="")
    return frame
