"""Explains a failure that no rule fits by the lines that the job's last green log lacks.

A green log isn't stored. Only hashes of the last lines of its steps are.
"""

import re
import string
import struct
import zlib
from dataclasses import replace

from analysis.logs.error_lines import last_error_line
from analysis.logs.excerpts import LINES_BEFORE, shorten
from analysis.logs.steps import Step, is_exit_line
from analysis.results import Cause, Failure

_MAX_HASHES = 2048
_MAX_STEPS = 200
# A green step goes on after the place where a red one stops, so it keeps more than an excerpt shows.
_LINES_OF_A_STEP = 4 * LINES_BEFORE
_COMPARED_CHARACTERS = 120  # of a line
_MAX_SHOWN_LINES = 20

# What differs between two runs is left out of a hash: temporary paths, numbers and spacing.
# The hashes are stored, so this must not change with the masks of grouping.
_TEMPORARY_PATH = re.compile(rb"tmp[\w./\\-]*+")
_IGNORED_BYTES = (string.hexdigits + " \t.,").encode()


class LineHashes:
    """Collects the last lines of each step, in case the log turns out to be green."""

    def __init__(self) -> None:
        self._lines_by_step: list[list[str]] = []

    def add(self, step: Step) -> None:
        if len(self._lines_by_step) < _MAX_STEPS:
            lines = step.output(step.last_line - _LINES_OF_A_STEP).lines
            self._lines_by_step.append(_compared_parts(lines))

    def pack(self) -> bytes:
        """Return the hashes as they are stored. The steps take turns, each giving its last lines first."""
        hashes_by_step = []
        for lines in self._lines_by_step:
            last_first = reversed(_hash_lines(lines))
            hashes_by_step.append(list(dict.fromkeys(last_first)))
        chosen: set[int] = set()
        for turn in range(_LINES_OF_A_STEP + 1):
            for hashes in hashes_by_step:
                if turn < len(hashes) and len(chosen) < _MAX_HASHES:
                    chosen.add(hashes[turn])
        return struct.pack(f"<{len(chosen)}I", *sorted(chosen))


def explain(failure: Failure, green_line_hashes: bytes) -> Failure:
    """Return the failure with the lines that the green log lacks as its text.

    A failure that has a known cause, or no such lines, is returned as it is.
    """
    excerpt = failure.excerpt
    if failure.cause is not Cause.UNKNOWN or excerpt is None or not green_line_hashes:
        return failure
    green_hashes = set(struct.unpack_from(f"<{len(green_line_hashes) // 4}I", green_line_hashes))
    step_lines = _lines_of_step(excerpt.text.split("\n"), excerpt.cause_line - excerpt.first_line)
    output = _printed_lines(step_lines)
    new_lines = []
    for line, line_hash in zip(output, _hash_lines(_compared_parts(output)), strict=True):
        if line_hash not in green_hashes:
            new_lines.append(line.removeprefix("##[error]"))
    if not new_lines:
        return failure
    new_lines = new_lines[-_MAX_SHOWN_LINES:]
    message = shorten(last_error_line(new_lines).strip(), 1000)
    return replace(failure, text="\n".join(new_lines), message=message)


def _lines_of_step(lines: list[str], cause_index: int) -> list[str]:
    """Return the lines of an excerpt that belong to the step which holds the cause, without its heading."""
    start = 0
    stop = len(lines)
    starts_with_heading = False
    for index, line in enumerate(lines):
        if not line.startswith(("##[group]Run ", "Post job cleanup.")):
            continue
        if index > cause_index:
            stop = index
            break
        start = index
        starts_with_heading = True
    lines = lines[start:stop]
    if "##[endgroup]" in lines:
        end_of_group = lines.index("##[endgroup]")
        # The excerpt may start in the middle of the heading.
        if starts_with_heading or any(line.startswith("shell: ") for line in lines[:end_of_group]):
            return lines[end_of_group:]
    return lines


def _printed_lines(step_lines: list[str]) -> list[str]:
    """Return what the step itself printed: no blank lines, and none of the runner's."""
    printed = []
    for line in step_lines:
        if is_exit_line(line.removeprefix("##[error]")) or line == "Cleaning up orphan processes":
            break
        if line.strip() and (line.startswith("##[error]") or not line.startswith("##[")):
            printed.append(line)
    return printed


def _compared_parts(lines: list[str]) -> list[str]:
    return [line[:_COMPARED_CHARACTERS] for line in lines]


def _hash_lines(lines: list[str]) -> list[int]:
    if not lines:
        return []
    text = "\n".join(lines).encode(errors="replace")
    text = _TEMPORARY_PATH.sub(b"", text).translate(None, _IGNORED_BYTES)
    return list(map(zlib.crc32, text.split(b"\n")))
