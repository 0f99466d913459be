"""Mocha's spec, dot and list reporters, and tools built on them, such as Cypress and Hardhat."""

import re
from collections import deque
from math import nan

from analysis.limits import NAME_CHARACTERS
from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Section
from analysis.logs.runners.rules import (
    MAX_BUFFERED_RESULTS,
    PatternRunner,
    SuiteStack,
    join_titles,
    on,
    parse_duration,
)
from analysis.results import Outcome, TestName

# What tests print is indented at times, but it ends like code or is a frame.
_NOT_A_TITLE = re.compile(r"at |[\"'{}\[\]]|.*[,{\[]$")
_DEEPEST = 50


class Mocha(PatternRunner):
    name = "mocha"
    markers = (" passing (",)
    lookback = 20_000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._outline = SuiteStack()
        # Other tools print ticks too, so these wait for Mocha's summary.
        self._listed: deque[tuple[str, str, Outcome, float]] = deque(maxlen=MAX_BUFFERED_RESULTS)
        self._pending: list[tuple[str, str]] = []
        self._ended_on_failure = True
        self._to_explain = self._explained = 0
        self._titles: list[str] | None = None  # of a failure whose heading is being read
        self._in_frames = self._after_blank = False

    def read_unmatched(self, line: str) -> None:
        title = line.strip()
        if self._titles is not None and self._read_heading(self._titles, line):
            return
        if self.section:
            self._read_error(self.section, line)
        elif line.startswith("  ") and title:
            indent = line[: len(line) - len(line.lstrip())]
            if not title.strip(".․,!"):  # the dot reporter
                self._ended_on_failure = title.endswith("!")
            elif len(indent) % 2 == 0 and not _NOT_A_TITLE.match(title):
                self._outline.enter(indent, title)

    @on(
        r"(  ++)([✓✔√-]) (.+?)(?: \((\d++m?s)\))?",
        "    ✔ adds prices (45ms)",
        "    - ships abroad",
    )
    def _test_listed(self, indent: str, mark: str, title: str, elapsed: str) -> None:
        if self.section or self._titles is not None:
            self.read_unmatched(self.line)
            return
        outcome = Outcome.SKIPPED if mark == "-" else Outcome.PASSED
        suites = self._outline.path_at(indent)
        if len(suites) + len(title) <= NAME_CHARACTERS:
            self._listed.append((suites, title, outcome, parse_duration(elapsed)))
        self._ended_on_failure = False

    @on(r"(  ++)\(Attempt \d++ of \d++\) (.{1,500})", "    (Attempt 1 of 3) reserves stock")
    def _attempt_listed(self, indent: str, title: str) -> None:
        self._listed.append((self._outline.path_at(indent), title, Outcome.RETRIED, nan))

    @on(r"(  ++)(\d{1,9})\)(?: (.*))?", "    1) applies a discount", "  1) Cart")
    def _numbered(self, indent: str, number: str, title: str) -> None:
        if indent == "  " and self._explained < self._to_explain and int(number) == self._explained + 1:
            self._explained += 1
            self.section, self._titles = None, [title.strip()]
        elif self.section:
            self.read_unmatched(self.line)
        else:
            self._ended_on_failure = True

    @on(r"  (\d{1,9}) passing \([\d.]++[a-z]++\) *+", "  2 passing (20ms)")
    def _passes_counted(self, count: str) -> None:
        self.begin()
        self._pending = []
        for suites, title, outcome, seconds in self._own_lines(int(count)):
            if outcome is Outcome.SKIPPED:
                self._pending.append((suites, title))
            else:
                self.record(self.make_test(suites, title), outcome, seconds)
        self.finish(unnamed_passes=int(count) > self.recorded_passes)
        self._listed.clear()
        self._outline, self._titles, self._to_explain, self._explained = SuiteStack(), None, 0, 0

    @on(r"  (\d{1,9}) pending *+", "  1 pending")
    def _pending_counted(self, count: str) -> None:
        # A dash also starts the lines of diffs and of lists.
        if self.finished and len(self._pending) >= int(count):
            for suites, title in self._pending[len(self._pending) - int(count) :]:
                self.record(self.make_test(suites, title), Outcome.SKIPPED)
            self.finish(unnamed_passes=False)

    @on(r"  (\d{1,9}) failing *+", "  4 failing")
    def _failures_counted(self, count: str) -> None:
        self._to_explain = int(count)
        # --bail leaves no sign but this.
        if self._to_explain == 1 and self._ended_on_failure:
            self.mark_stopped_early()

    def _own_lines(self, passes: int) -> list[tuple[str, str, Outcome, float]]:
        """Those from the summary back to its first pass. A test that failed in the end is told of later."""
        own: list[tuple[str, str, Outcome, float]] = []
        for listed in reversed(self._listed):
            passes -= listed[2] is Outcome.PASSED
            if passes < 0:
                break
            if listed[2] is not Outcome.RETRIED or (own and own[-1][:2] == listed[:2]):
                own.append(listed)
        return own[::-1]

    def _read_error(self, section: Section, line: str) -> None:
        """It ends with its frames or, if it has none, with the empty lines that close the list."""
        if (self._in_frames and not line.startswith("   ")) or (self._after_blank and not line):
            self.section = None
            return
        self._in_frames = line.lstrip().startswith("at ")
        self._after_blank = not line and self._explained == self._to_explain
        section.add(line.removeprefix("      "))
        self.extend_to_this_line()

    def _read_heading(self, titles: list[str], line: str) -> bool:
        """A line for each suite and then the test's, which ends with a colon. Mocha 3 has them on one.

        Returns whether the line belongs to it.
        """
        if len(titles) < _DEEPEST and (line.startswith(" " * 7) or not titles[-1].endswith(":")):
            titles.append(line.strip())
            return True
        test = self.make_test(join_titles(titles[:-1]), titles[-1].removesuffix(":"))
        if _is_hook(test):
            self.mark_stopped_early()
        self._titles, self._in_frames, self._after_blank = None, False, False
        self.section = self.add_failure(test)
        return False


def _is_hook(test: TestName) -> bool:
    """A failed hook keeps the rest of its suite from running."""
    return '" hook' in test.title
