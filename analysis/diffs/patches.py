"""One file's part of a diff, while we still have its text."""

import re
from dataclasses import dataclass, field

from analysis import limits
from analysis.diffs.model import FileStatus

# @@ -12,7 +12,8 @@ def total(cart):
_SECTION_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)")


@dataclass(slots=True)
class Section:
    """The lines under one `@@` header: some edits, and the unchanged lines around them."""

    old_start: int
    new_start: int
    heading: str  # git's guess at the function that the section starts in
    lines: list[str] = field(default_factory=list)  # each starts with "-", "+" or a space


@dataclass(slots=True)
class Patch:
    path: str
    old_path: str
    status: FileStatus
    sections: list[Section] | None  # None if we don't know which lines changed


class SectionReader:
    """Collects one file's sections, a line at a time."""

    def __init__(self, most_lines: int = limits.PATCH_LINES) -> None:
        self.line_count = 0
        self._most_lines = most_lines
        self._sections: list[Section] = []
        self._old_lines_left = 0
        self._new_lines_left = 0

    @property
    def is_inside_section(self) -> bool:
        """True if the last header promised more lines than have come."""
        return bool(self._old_lines_left or self._new_lines_left)

    @property
    def sections(self) -> list[Section] | None:
        """None if the patch is cut off, damaged or too long."""
        if self.is_inside_section or self.line_count > self._most_lines:
            return None
        return self._sections

    def take(self, line: str) -> bool:
        """Take the line if it belongs to a section, and return whether it did."""
        if line.startswith("\\"):  # \ No newline at end of file
            return True
        if not self.is_inside_section:
            return self._start_section(line)

        line = line or " "  # editors and mail strip the space of an unchanged empty line
        if line[0] not in " -+":
            return False
        old_lines_left = self._old_lines_left
        new_lines_left = self._new_lines_left
        if line[0] != "+":
            old_lines_left -= 1
        if line[0] != "-":
            new_lines_left -= 1
        if old_lines_left < 0 or new_lines_left < 0:
            return False  # the header promised fewer
        self._old_lines_left = old_lines_left
        self._new_lines_left = new_lines_left
        self.line_count += 1
        if self.line_count <= self._most_lines:
            self._sections[-1].lines.append(line)
        return True

    def _start_section(self, line: str) -> bool:
        header = _SECTION_HEADER.match(line)
        if not header:
            return False
        self._old_lines_left = int(header[2] or 1)
        self._new_lines_left = int(header[4] or 1)
        # For a side with no lines, the header names the line before.
        old_start = int(header[1]) if self._old_lines_left else int(header[1]) + 1
        new_start = int(header[3]) if self._new_lines_left else int(header[3]) + 1
        self.line_count += 1
        if self.line_count <= self._most_lines:
            self._sections.append(Section(old_start, new_start, header[5]))
        return True
