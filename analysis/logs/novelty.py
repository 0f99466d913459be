"""Explains a failure that no rule fits by the lines that the job's last green log lacks."""

import re
import string
import struct
import zlib
from dataclasses import replace

from analysis.logs.signs import line_to_point_to
from analysis.logs.steps import Step, is_exit_line
from analysis.logs.window import LINES_BEFORE, shorten
from analysis.results import Cause, Failure

_MOST_HASHES = 2048
_MOST_STEPS = 200
# A green step goes on after the place where a red one stops, so it keeps more than an excerpt shows.
_LINES_A_STEP = 4 * LINES_BEFORE
_COMPARED_CHARACTERS = 120
_MOST_SHOWN = 20

# The hashes are stored, so this mask must not change with those of grouping.
_TEMPORARY = re.compile(rb"tmp[\w./\\-]*+")
_VARYING = (string.hexdigits + " \t.,").encode()


class LineHashes:
    def __init__(self) -> None:
        self._ends: list[list[str]] = []

    def add(self, step: Step) -> None:
        if len(self._ends) < _MOST_STEPS:
            lines = step.output(step.last_line - _LINES_A_STEP).lines
            self._ends.append([line[:_COMPARED_CHARACTERS] for line in lines])

    def packed(self) -> bytes:
        """The steps share the room evenly, each giving its last lines first."""
        steps = [list(dict.fromkeys(reversed(_hashes(lines)))) for lines in self._ends]
        by_depth = (step[depth] for depth in range(_LINES_A_STEP + 1) for step in steps if depth < len(step))
        hashes = sorted(list(dict.fromkeys(by_depth))[:_MOST_HASHES])
        return struct.pack(f"<{len(hashes)}I", *hashes)


def explain(failure: Failure, green_line_hashes: bytes) -> Failure:
    """The failure told by its new lines. One with a cause, or with no new lines, comes back as it is."""
    if failure.cause is not Cause.UNKNOWN or failure.excerpt is None or not green_line_hashes:
        return failure
    green = set(struct.unpack_from(f"<{len(green_line_hashes) // 4}I", green_line_hashes))
    lines = _step_output(
        failure.excerpt.text.split("\n"), failure.excerpt.cause_line - failure.excerpt.first_line
    )
    hashes = _hashes([line[:_COMPARED_CHARACTERS] for line in lines])
    new = [
        line.removeprefix("##[error]")
        for line, known in zip(lines, hashes, strict=True)
        if known not in green
    ]
    if not new:
        return failure
    new = new[-_MOST_SHOWN:]
    return replace(failure, text="\n".join(new), message=shorten(line_to_point_to(new).strip(), 1000))


def _step_output(lines: list[str], cause: int) -> list[str]:
    """The excerpt's lines that the failed step printed."""
    headings = [
        at for at, line in enumerate(lines) if line.startswith(("##[group]Run ", "Post job cleanup."))
    ]
    start = max((at for at in headings if at <= cause), default=0)
    lines = lines[start : min((at for at in headings if at > cause), default=len(lines))]
    if "##[endgroup]" in lines:
        end = lines.index("##[endgroup]")
        if start in headings or any(line.startswith("shell: ") for line in lines[:end]):
            lines = lines[end:]
    output = []
    for line in lines:
        if is_exit_line(line.removeprefix("##[error]")) or line == "Cleaning up orphan processes":
            break
        if line.strip() and (line.startswith("##[error]") or not line.startswith("##[")):
            output.append(line)
    return output


def _hashes(lines: list[str]) -> list[int]:
    text = _TEMPORARY.sub(b"", "\n".join(lines).encode(errors="replace")).translate(None, _VARYING)
    return list(map(zlib.crc32, text.split(b"\n"))) if lines else []
