"""Reads Mocha's spec, dot and list reporters, and tools built on them, such as Cypress and Hardhat.

The failures come after the summary:

      Cart
        ✔ adds prices (45ms)
        1) applies a discount

      1 passing (20ms)
      1 failing

      1) Cart
           applies a discount:
         AssertionError: expected 10 to equal 9
          at Context.<anonymous> (test/cart.js:21:5)
"""

import re
from collections import deque
from math import nan
from typing import NamedTuple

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
from analysis.results import Outcome

# What tests print may be indented like a suite's title, but it tends to be a frame or to look like code:
# "items": [
_NOT_A_TITLE = re.compile(r"at |[\"'{}\[\]]|.*[,{\[]$")
_MAX_HEADING_LINES = 50
_HEADING_INDENT = " " * 7  # of each line but the first in a failure's heading


class _Try(NamedTuple):
    suites: str
    title: str
    outcome: Outcome
    seconds: float

    def is_same_test(self, other: "_Try") -> bool:
        return self.suites == other.suites and self.title == other.title


class Mocha(PatternRunner):
    name = "mocha"
    markers = (" passing (",)
    lookback = 20_000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        # Other tools print ticks too, so tries are recorded only once Mocha's summary has come.
        self._listed_tries: deque[_Try] = deque(maxlen=MAX_BUFFERED_RESULTS)
        self._possible_skips: list[_Try] = []
        self._last_test_failed = True
        self._in_stack_trace = False
        self._after_blank = False
        self._reset_run()

    def _reset_run(self) -> None:
        self._listed_tries.clear()
        self._suites = SuiteStack()
        self._failures_in_summary = 0
        self._failures_read = 0
        self._heading_titles: list[str] | None = None  # set while a failure's heading is being read

    def read_unmatched(self, line: str) -> None:
        if self._heading_titles is not None:
            if _continues_heading(self._heading_titles, line):
                self._heading_titles.append(line.strip())
                return
            self._start_failure(self._heading_titles)
        if self.section:
            self._read_error(self.section, line)
        elif line.startswith("  "):
            self._read_suite_title_or_dots(line)

    @on(
        r"(  ++)([✓✔√-]) (.+?)(?: \((\d++m?s)\))?",
        "    ✔ adds prices (45ms)",
        "    - ships abroad",
    )
    def _on_pass_or_skip(self, indent: str, mark: str, title: str, elapsed: str) -> None:
        if self.section or self._heading_titles is not None:
            self.read_unmatched(self.line)
            return
        outcome = Outcome.SKIPPED if mark == "-" else Outcome.PASSED
        suites = self._suites.path_at(indent)
        if len(suites) + len(title) <= NAME_CHARACTERS:
            self._listed_tries.append(_Try(suites, title, outcome, parse_duration(elapsed)))
        self._last_test_failed = False

    @on(r"(  ++)\(Attempt \d++ of \d++\) (.{1,500})", "    (Attempt 1 of 3) reserves stock")
    def _on_cypress_retry(self, indent: str, title: str) -> None:
        self._listed_tries.append(_Try(self._suites.path_at(indent), title, Outcome.RETRIED, nan))

    @on(r"(  ++)(\d{1,9})\)(?: (.*))?", "    1) applies a discount", "  1) Cart")
    def _on_numbered_line(self, indent: str, number: str, title: str) -> None:
        """Before the summary such a line lists a failed test. After it, it starts a failure's heading."""
        more_failures_follow = self._failures_read < self._failures_in_summary
        if indent == "  " and more_failures_follow and int(number) == self._failures_read + 1:
            self._failures_read += 1
            self.section = None
            self._heading_titles = [title.strip()]
        elif self.section:
            self.read_unmatched(self.line)
        else:
            self._last_test_failed = True

    @on(r"  (\d{1,9}) passing \([\d.]++[a-z]++\) *+", "  2 passing (20ms)")
    def _on_pass_count(self, count: str) -> None:
        self.begin()
        self._possible_skips = []
        for listed in self._tries_of_this_run(passes=int(count)):
            if listed.outcome is Outcome.SKIPPED:
                self._possible_skips.append(listed)
            else:
                self.record(self.make_test(listed.suites, listed.title), listed.outcome, listed.seconds)
        self.finish(unnamed_passes=int(count) > self.recorded_passes)
        self._reset_run()

    @on(r"  (\d{1,9}) pending *+", "  1 pending")
    def _on_skip_count(self, count: str) -> None:
        # A dash also starts the lines of diffs and of lists, so only as many as Mocha counts are skips.
        surplus = len(self._possible_skips) - int(count)
        if self.finished and surplus >= 0:
            for skip in self._possible_skips[surplus:]:
                self.record(self.make_test(skip.suites, skip.title), Outcome.SKIPPED)
            self.finish(unnamed_passes=False)

    @on(r"  (\d{1,9}) failing *+", "  4 failing")
    def _on_failure_count(self, count: str) -> None:
        self._failures_in_summary = int(count)
        # The only sign of --bail is a single failure in last place.
        if self._failures_in_summary == 1 and self._last_test_failed:
            self.mark_stopped_early()

    def _read_suite_title_or_dots(self, line: str) -> None:
        text = line.strip()
        if not text:
            return
        if not text.strip(".․,!"):  # the dot reporter, where "!" is a failure
            self._last_test_failed = text.endswith("!")
            return
        indent = line.removesuffix(line.lstrip())
        if len(indent) % 2 == 0 and not _NOT_A_TITLE.match(text):
            self._suites.enter(indent, text)

    def _tries_of_this_run(self, passes: int) -> list[_Try]:
        """Returns the listed tries, counting back from the summary until its passes are accounted for."""
        latest_first: list[_Try] = []
        for listed in reversed(self._listed_tries):
            if listed.outcome is Outcome.PASSED:
                if passes == 0:
                    break
                passes -= 1
            elif listed.outcome is Outcome.RETRIED:
                is_listed_again = bool(latest_first) and latest_first[-1].is_same_test(listed)
                if not is_listed_again:
                    continue  # it failed in the end, and is recorded with its error
            latest_first.append(listed)
        return list(reversed(latest_first))

    def _start_failure(self, titles: list[str]) -> None:
        test = self.make_test(join_titles(titles[:-1]), titles[-1].removesuffix(":"))
        if '" hook' in test.title:  # a failed hook keeps the rest of its suite from running
            self.mark_stopped_early()
        self._heading_titles = None
        self._in_stack_trace = False
        self._after_blank = False
        self.section = self.add_failure(test)

    def _read_error(self, section: Section, line: str) -> None:
        """Adds a line to a failure. It ends with its frames, or with the two blank lines after the last."""
        if (self._in_stack_trace and not line.startswith("   ")) or (self._after_blank and not line):
            self.section = None
            return
        self._in_stack_trace = line.lstrip().startswith("at ")
        self._after_blank = not line and self._failures_read == self._failures_in_summary
        section.add(line.removeprefix("      "))
        self.extend_to_this_line()


def _continues_heading(titles: list[str], line: str) -> bool:
    """True if the line belongs to a failure's heading.

    A heading has a line for each suite, and then the test's, which ends with a colon. Mocha 3 uses one line.
    """
    if len(titles) >= _MAX_HEADING_LINES:
        return False
    return line.startswith(_HEADING_INDENT) or not titles[-1].endswith(":")
