"""The latest megabyte of a log, from which lines can be taken by their numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from analysis.limits import MB

_WINDOW_CHARACTERS = MB


class Lines(NamedTuple):
    """Consecutive lines of a log."""

    first_line: int  # the number of the first, counting from 1
    lines: list[str]


@dataclass
class _Block:
    text: str  # a newline precedes each line
    first_line: int
    next_line: int  # the number of the first line of the next block

    @cached_property
    def lines(self) -> list[str]:
        return self.text[1:].split("\n")


@dataclass(frozen=True)
class LogWindow:
    """It is immutable and cheap, so a step that may need its lines later simply keeps a reference to one."""

    blocks: tuple[_Block, ...] = ()

    @property
    def first_line(self) -> int:
        if not self.blocks:
            return 1
        return self.blocks[0].first_line

    @property
    def next_line(self) -> int:
        if not self.blocks:
            return 1
        return self.blocks[-1].next_line

    def with_block(self, text: str) -> "LogWindow":
        """Return a window that ends with this block, and lacks the oldest blocks if it would be too large."""
        blocks = list(self.blocks)
        blocks.append(_Block(text, self.next_line, self.next_line + text.count("\n")))
        # The first and the last block don't count, so a whole megabyte always precedes the newest one.
        size = sum(len(block.text) for block in blocks[1:-1])
        while size > _WINDOW_CHARACTERS:
            del blocks[0]
            size -= len(blocks[0].text)
        return LogWindow(tuple(blocks))

    def contains(self, text: str) -> bool:
        """Return True if any line has this text. That is much quicker than looking at each."""
        return any(text in block.text for block in self.blocks)

    def between(self, first: int, last: int) -> Lines:
        """Return the lines from `first` to `last`, both included, as far as the window has them."""
        first = max(first, self.first_line)
        lines: list[str] = []
        for block in self.blocks:
            if block.first_line <= last and first < block.next_line:
                start = max(first - block.first_line, 0)
                stop = last + 1 - block.first_line
                lines += block.lines[start:stop]
        return Lines(first, lines)
