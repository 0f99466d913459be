"""Reads Ginkgo 1 and 2, which run a whole suite inside one Go test. Its failed specs become subtests.

Ginkgo prints a block for each failed spec, and gives their full names in a summary:

    • [FAILED] [0.001 seconds]
    Cart [It] applies a discount

      [FAILED] Expected 10 to equal 9
      In [It] at: /home/runner/work/shop/shop/cart_test.go:17 @ 01/06/26 08:12:35.775
    ------------------------------
    Summarizing 1 Failure:
      [FAIL] Cart [It] applies a discount
"""

import re
from typing import NamedTuple

from analysis.logs.runners.rules import BufferedOutput

# • [FAILED] [1.014 seconds]
# • Failure [0.001 seconds]          (version 1)
_BLOCK_START = re.compile(
    r"(?:•[!.]*+ )?(?:Failure|Panic|Timeout|\[(?:FAILED|PANICKED|TIMEDOUT)\]).* seconds\]"
    r"|\[\w++\] \[FAILED\].*"
)
_BLOCK_END = "-" * 30
#   [FAIL] Cart [It] applies a discount
_SUMMARY_ENTRY = re.compile(
    r" *+\[(?:FAIL|Fail|PANICKED!|Panic!|TIMEDOUT|Timeout\.\.\.|INTERRUPTED)\] (?P<name>.+)"
)
#   In [It] at: /home/runner/work/shop/shop/cart_test.go:17 @ 01/06/26 08:12:35.775
_LOCATION = re.compile(r"  (?:In \[[^\]]*+\] at: )?(?:\S*/)?(?P<file_and_line>[^\s/:]++:\d++)(?: @ .*)?")
_MAX_BLOCKS = 1000


class FailedSpec(NamedTuple):
    name: str
    output: BufferedOutput | None


class GinkgoReader:
    """Is shown what a Go package's tests print, and collects the specs that failed."""

    def __init__(self) -> None:
        self.saw_suite = False
        self._reset()

    def _reset(self) -> None:
        self._blocks: list[BufferedOutput] = []
        self._open_block: BufferedOutput | None = None
        self._in_summary = False
        self._failed_names: list[str] = []

    def read(self, line: str, line_number: int) -> None:
        if self._open_block:
            if line == _BLOCK_END:
                self._open_block = None
            else:
                self._open_block.add(line)
        elif line.startswith(("•", "[")) and _BLOCK_START.fullmatch(line) and len(self._blocks) < _MAX_BLOCKS:
            self._open_block = BufferedOutput(line_number + 1)
            self._blocks.append(self._open_block)
        elif line.startswith("Running Suite: "):
            self.saw_suite = True
        elif line.startswith("Summarizing "):
            self._in_summary = True
            self._failed_names = []
        elif self._in_summary:
            entry = _SUMMARY_ENTRY.fullmatch(line)
            if entry:
                self._failed_names.append(entry["name"].replace("[It] ", "").strip())

    def pop_failed_specs(self) -> list[FailedSpec]:
        """Returns the specs that failed since the last call."""
        names = self._failed_names
        blocks = self._blocks
        self._reset()
        # Names and blocks both come in the order that the specs ran, and nothing else links them.
        if len(names) != len(blocks):
            return [FailedSpec(name, output=None) for name in names]
        specs = []
        for name, block in zip(names, blocks, strict=True):
            _trim_to_failure(block)
            specs.append(FailedSpec(name, block))
        return specs


def _trim_to_failure(block: BufferedOutput) -> None:
    """Drops the spec's name and timeline from its block, and lays the rest out as t.Errorf would."""
    start = _find_failure_start(block.lines)
    block.line_number += start
    block.lines = _as_go_check(block.lines[start:])


def _find_failure_start(lines: list[str]) -> int:
    for index in reversed(range(len(lines))):
        if lines[index].startswith(("  [FAILED] ", "  [PANICKED] ")):
            return index
    # Version 1 has no label. There, a blank line follows the spec's name.
    if "" in lines:
        return lines.index("") + 1
    return 0


def _as_go_check(lines: list[str]) -> list[str]:
    """Moves the failure's location in front of its message: "cart_test.go:17: Expected 10 to equal 9"."""
    for index in range(1, len(lines)):
        location = _LOCATION.fullmatch(lines[index])
        if location:
            opening = lines[0].strip().removeprefix("[FAILED] ")
            check = [f"    {location['file_and_line']}: {opening}"]
            for line in lines[1:index] + lines[index + 1 :]:
                check.append(f"      {line}")
            return check
    return lines
