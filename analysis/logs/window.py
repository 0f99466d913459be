"""The latest part of a log, by line number, and the text that we keep of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from analysis.limits import FAILURE_CHARACTERS, KB, MB, cut_middle
from analysis.redaction import redact, redact_start
from analysis.results import Excerpt

LINES_BEFORE = 60
LINES_AFTER = 40

_WINDOW_CHARACTERS = MB
_EXCERPT_LINE_CHARACTERS = KB


@dataclass
class _Block:
    text: str
    first_line: int
    next_line: int

    @cached_property
    def lines(self) -> list[str]:
        return self.text[1:].split("\n")


class Lines(NamedTuple):
    first_line: int
    lines: list[str]


@dataclass(frozen=True)
class Window:
    """Immutable and cheap, so a step that may need its lines later simply holds on to one."""

    blocks: tuple[_Block, ...] = ()

    @property
    def first_line(self) -> int:
        return self.blocks[0].first_line if self.blocks else 1

    @property
    def next_line(self) -> int:
        return self.blocks[-1].next_line if self.blocks else 1

    def moved_over(self, text: str) -> "Window":
        blocks = [*self.blocks, _Block(text, self.next_line, self.next_line + text.count("\n"))]
        size = sum(len(block.text) for block in blocks[1:-1])
        while size > _WINDOW_CHARACTERS:
            del blocks[0]
            size -= len(blocks[0].text)
        return Window(tuple(blocks))

    def between(self, first: int, last: int) -> Lines:
        """Those of the lines from `first` to `last` that are in view."""
        first = max(first, self.first_line)
        lines: list[str] = []
        for block in self.blocks:
            if block.first_line <= last and first < block.next_line:
                lines += block.lines[max(first - block.first_line, 0) : last + 1 - block.first_line]
        return Lines(first, lines)


def excerpt(source: Lines, cause_line: int, characters: int = FAILURE_CHARACTERS) -> Excerpt:
    """The lines nearest to `cause_line` that fit in about so many characters, redacted."""
    at = max(0, min(cause_line - source.first_line, len(source.lines) - 1))
    before = _fitting(source.lines[:at][::-1], characters // 2)[::-1]
    after = _fitting(source.lines[at:], characters // 2)
    # Redacted apart, since a private key's lines become one and the cause must keep its number.
    above = redact("".join(f"{line}\n" for line in _without_end_of_key(before)))
    cause_line = source.first_line + at
    # With its line end, even one last line of a private key is known for one.
    below = redact("\n".join(after) + "\n").removesuffix("\n")
    return Excerpt(above + below, cause_line - above.count("\n"), cause_line)


def kept_text(text: str, characters: int = FAILURE_CHARACTERS) -> str:
    """Redacted, with its middle cut out if it is too long."""
    return cut_middle(redact(text), characters)


def shorten(line: str, characters: int) -> str:
    """Cut a long line between words. It is redacted first, since half a secret may not look like one."""
    if len(line) <= characters:
        return line
    line = redact_start(line, characters)
    return line[: max(line.rfind(" ", 0, characters), min(characters, 16))] + " …"


def _fitting(lines: list[str], characters: int) -> list[str]:
    kept = []
    longest = min(characters, _EXCERPT_LINE_CHARACTERS)
    for line in lines:
        if characters <= 0:
            break
        kept.append(line if len(line) <= longest else shorten(line, longest))
        characters -= len(kept[-1]) + 1
    return kept


def _without_end_of_key(lines: list[str]) -> list[str]:
    """Redaction knows a private key by its first line, which may be out of view."""
    for at, line in enumerate(lines):
        if "PRIVATE KEY" in line:
            return lines[at:] if "-----END" in line and "-----BEGIN" not in line else lines
    return lines
