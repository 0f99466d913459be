"""Ginkgo 1 and 2, which run a whole suite inside one Go test. Its failed specs become subtests."""

import re

from analysis.logs.runners.rules import BufferedOutput

# • [FAILED] [1.014 seconds], or in version 1: • Failure [0.001 seconds]
_BLOCK = re.compile(
    r"(?:•[!.]*+ )?(?:Failure|Panic|Timeout|\[(?:FAILED|PANICKED|TIMEDOUT)\]).* seconds\]"
    r"|\[\w++\] \[FAILED\].*"
)
#   [FAIL] Cart [It] applies a discount
_LISTED = re.compile(r" *+\[(?:FAIL|Fail|PANICKED!|Panic!|TIMEDOUT|Timeout\.\.\.|INTERRUPTED)\] (.+)")
#   In [It] at: /home/runner/work/shop/shop/cart_test.go:17 @ 01/06/26 08:12:35.775
_PLACE = re.compile(r"  (?:In \[[^\]]*+\] at: )?(?:\S*/)?([^\s/:]++:\d++)(?: @ .*)?")
_RULE = "-" * 30
_MOST_BLOCKS = 1000


class Specs:
    def __init__(self) -> None:
        self.have_run = False
        self._blocks: list[BufferedOutput] = []
        self._open: BufferedOutput | None = None
        self._failed: list[str] | None = None  # once the summary has started

    def read(self, line: str, number: int) -> None:
        if self._open:
            if line == _RULE:
                self._open = None
            else:
                self._open.add(line)
        elif line.startswith(("•", "[")) and _BLOCK.fullmatch(line) and len(self._blocks) < _MOST_BLOCKS:
            self._open = BufferedOutput(number + 1)
            self._blocks.append(self._open)
        elif line.startswith("Running Suite: "):
            self.have_run = True
        elif line.startswith("Summarizing "):
            self._failed = []
        elif self._failed is not None and (listed := _LISTED.fullmatch(line)):
            self._failed.append(listed[1].replace("[It] ", "").strip())

    def take_failed(self) -> list[tuple[str, BufferedOutput | None]]:
        """The failed specs since the last call, with their text. Both come in the order that they ran."""
        names, blocks = self._failed or [], self._blocks
        self._failed, self._blocks, self._open = None, [], None
        if len(names) != len(blocks):
            return [(name, None) for name in names]
        return [(name, _failure_in(block)) for name, block in zip(names, blocks, strict=True)]


def _failure_in(block: BufferedOutput) -> BufferedOutput:
    """The failure as t.Errorf would print it, without the spec's name and its timeline."""
    marked = [n for n, line in enumerate(block.lines) if line.startswith(("  [FAILED] ", "  [PANICKED] "))]
    start = marked[-1] if marked else block.lines.index("") + 1 if "" in block.lines else 0
    lines = block.lines[start:]
    block.line_number += start
    for end, line in enumerate(lines):
        if end and (place := _PLACE.fullmatch(line)):
            first, *rest = lines[:end]
            opening = first.strip().removeprefix("[FAILED] ")
            lines = [f"    {place[1]}: {opening}", *(f"      {more}" for more in rest + lines[end + 1 :])]
            break
    block.lines = lines
    return block
