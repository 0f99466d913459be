"""Reads what stands under pytest's FAILURES and ERRORS banners."""

import re
from collections.abc import Callable
from typing import NamedTuple

from analysis.logs.sections import Section

HEADING = re.compile(r"[_―]++ (?!_ |coverage: )(.+) [_―]++ *+$")

_CAPTURED = re.compile(r"-++ (?:Captured |generated |coverage: |benchmark)|-{10,}+ .+ -{10,}+$")
_WORKER = re.compile(r"\[gw\d++\] \w++ -- Python ")
_LAST_LINE = re.compile(r"(?:[A-Za-z]:)?[^\s:]++:\d++: (.*)")
_MESSAGE_LINES = 12


class Draft(NamedTuple):
    """A failure's section. Its heading names the test, but not the file."""

    heading: str  # empty under --tb=line
    section: Section

    @property
    def is_error(self) -> bool:
        return self.heading.startswith("ERROR ")


class SectionReader:
    def __init__(self, new_section: Callable[[], Section]) -> None:
        self.drafts: list[Draft] = []
        self.is_captured = False  # within a test's own output, which its report leaves out
        self._new_section = new_section
        self._open: Draft | None = None
        self._has_text = False
        self._error: list[str] = []  # the "E" lines being read

    def close(self) -> None:
        self._open, self._error = None, []
        self.is_captured = self._has_text = False

    def read(self, line: str) -> None:
        first = line[:1]
        if first in "_―" and (heading := HEADING.match(line)):
            self._start(heading[1])
        elif first == "-" and _CAPTURED.match(line):
            self.is_captured = True
        elif first == " " and line.strip() == "Summary of Failures":  # pytest-pretty's table
            self.close()
        elif first == "[" and _WORKER.match(line):
            return
        elif self._open is None or not self._open.heading:
            self._read_line_style(line)
        elif not self.is_captured:
            self._add(self._open.section, line)

    def _start(self, heading: str) -> Draft:
        self.close()
        self._open = Draft(heading, self._new_section())
        self.drafts.append(self._open)
        return self._open

    def _add(self, section: Section, line: str) -> None:
        if not self._has_text:  # the report strips the first line's indentation
            line = line.lstrip()
            self._has_text = bool(line)
        section.add(line)
        if not line.startswith("E "):
            self._error = []
        elif len(self._error) < _MESSAGE_LINES:
            self._error.append(line[1:1000])
            margin = len(self._error[0]) - len(self._error[0].lstrip())
            section.message = "\n".join(part[margin:] for part in self._error)

    def _read_line_style(self, line: str) -> None:
        """Under --tb=line a section has no heading, and ends with "path:line: message"."""
        if last := _LAST_LINE.match(line):
            section = (self._open or self._start("")).section
            section.message = last[1]
            if not section.text:  # older versions print nothing else
                section.add(line)
            self.close()
        elif self._open and not self.is_captured:
            self._open.section.add(line)
        elif self._open is None and line.startswith("E "):
            self._start("").section.add(line)
