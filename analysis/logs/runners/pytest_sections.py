"""Reads what stands under pytest's FAILURES and ERRORS banners, for `pytest.py`.

For example:

    ______________________ TestCart.test_total ______________________
    tests/test_cart.py:21: in test_total
        assert total("tea") == 9
    E   assert 10 == 9
    ---------------------- Captured stdout call ----------------------
    loading prices
"""

import re
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from analysis.child_errors import MAX_STDERR_LINES, STDERR_HEADING, find_child_error, is_about_a_process
from analysis.logs.sections import Section

# ______ TestCart.test_total ______
HEADING = re.compile(r"[_―]++ (?!_ |coverage: )(?P<title>.+) [_―]++ *+$")

# ------ Captured stdout call ------
_CAPTURED_HEADING = re.compile(r"-++ (?:Captured |generated |coverage: |benchmark)|-{10,}+ .+ -{10,}+$")
# [gw0] linux -- Python 3.11.7 /usr/bin/python
_WORKER_LINE = re.compile(r"\[gw\d++\] \w++ -- Python ")
# With --tb=line: /src/tests/test_cart.py:21: assert 10 == 9
_ONE_LINE_FAILURE = re.compile(r"(?:[A-Za-z]:)?[^\s:]++:\d++: (?P<message>.*)")
_MAX_MESSAGE_LINES = 12
_MAX_MESSAGE_LINE_LENGTH = 1000


class FailureBlock(NamedTuple):
    """A failure's section. Its heading names the test but not the file, so its node id isn't known yet."""

    heading: str  # empty under --tb=line
    section: Section

    @property
    def is_error(self) -> bool:
        """True for an error in collection, set-up or teardown, and False for the test's own failure."""
        return self.heading.startswith("ERROR ")


class SectionReader:
    def __init__(self, new_section: Callable[[], Section]) -> None:
        self.failures: list[FailureBlock] = []
        self._new_section = new_section
        self._stderr: deque[str] = deque(maxlen=MAX_STDERR_LINES)  # what the failed test's process printed
        self.close()

    def close(self) -> None:
        """Ends the failure that is being read."""
        if self._stderr:
            self._add_child_error()
        self._is_stderr = False
        self.is_captured = False  # within a test's own output, which its report leaves out
        self._current: FailureBlock | None = None
        self._has_text = False
        self._error_lines: list[str] = []  # the run of "E" lines being read

    def read(self, line: str) -> None:
        # For speed, a line's first character decides which pattern is tried.
        first = line[:1]
        if first in ("_", "―"):
            heading = HEADING.match(line)
            if heading:
                self._start(heading["title"])
                return
        if first == "-" and _CAPTURED_HEADING.match(line):
            self.is_captured = True
            self._is_stderr = STDERR_HEADING in line
        elif first == " " and line.strip() == "Summary of Failures":  # pytest-pretty's table
            self.close()
        elif first == "[" and _WORKER_LINE.match(line):
            return
        elif self._current is None or not self._current.heading:
            self._read_without_heading(line)
        elif not self.is_captured:
            self._add_line(self._current.section, line)
        elif self._is_stderr:
            self._stderr.append(line)

    def _add_child_error(self) -> None:
        if self._current and is_about_a_process(self._current.section.message, self._current.section.text):
            error = find_child_error(list(self._stderr))
            if error:
                self._current.section.add_next_failure(error)
        self._stderr.clear()

    def _start(self, heading: str) -> FailureBlock:
        self.close()
        self._current = FailureBlock(heading, self._new_section())
        self.failures.append(self._current)
        return self._current

    def _add_line(self, section: Section, line: str) -> None:
        """Adds a line to the section. The last run of lines marked "E" also becomes its message."""
        if not self._has_text:  # the report strips the first line's indentation
            line = line.lstrip()
            self._has_text = bool(line)
        section.add(line)
        if line[:2] not in ("E ", "E"):
            self._error_lines = []
        elif len(self._error_lines) < _MAX_MESSAGE_LINES:
            self._error_lines.append(line[1:_MAX_MESSAGE_LINE_LENGTH])
            first_line = self._error_lines[0]
            indent = len(first_line) - len(first_line.lstrip())
            section.message = "\n".join(error_line[indent:] for error_line in self._error_lines)

    def _read_without_heading(self, line: str) -> None:
        """Reads --tb=line, where a failure has no heading and ends with "path:line: message"."""
        last_line = _ONE_LINE_FAILURE.match(line)
        if last_line:
            failure = self._current or self._start(heading="")
            failure.section.message = last_line["message"]
            if not failure.section.text:  # older versions print nothing else
                failure.section.add(line)
            self.close()
        elif self._current and not self.is_captured:
            self._current.section.add(line)
        elif self._is_stderr:
            self._stderr.append(line)
        elif self._current is None and line.startswith("E "):
            self._start(heading="").section.add(line)
