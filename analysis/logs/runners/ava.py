"""Reads AVA's default reporter, from version 5.

It lists the failures, and then prints the details of each under its title, in the same order:

      ✘ [fail]: costs nothing Error thrown in test
      ─

      costs nothing

      Error thrown in test:
      › file://test/cart.js:12:5
      ─

      1 test failed
"""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on
from analysis.results import Outcome

_MAX_LISTED_FAILURES = 1000
#   › file://test/cart.js:12:5
# This prefix is replaced by "at", so that the trace reader takes the line for a frame.
_LOCATION_PREFIX = re.compile(r"^  › (?:file://)?(?=\S+:\d++:\d++$)")


class Ava(PatternRunner):
    name = "ava"
    markers = ("✘ [fail]: ",)
    lookback = 20_000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        # The failures whose details are still to come. Each is a title, perhaps with a message after it.
        self._listed_failures: list[str] = []
        self._in_details = False
        self._after_blank = False

    def read_unmatched(self, line: str) -> None:
        title = line[2:]
        if self._in_details and self._after_blank and self._is_next_failure(title):
            del self._listed_failures[0]
            self.open_failure(self.make_test("", title), indent=2)
        else:
            super().read_unmatched(_LOCATION_PREFIX.sub("      at ", line))
        self._after_blank = not line

    @on(r"  ✘ \[fail\]: (.+)", "  ✘ [fail]: costs nothing Error thrown in test")
    def _on_failure(self, title_and_message: str) -> None:
        self.begin_if_finished()
        self._in_details = False
        if len(self._listed_failures) < _MAX_LISTED_FAILURES:
            self._listed_failures.append(title_and_message)

    @on(r"  ─", "  ─")
    def _on_divider(self) -> None:
        self.section = None
        self._in_details = True

    @on(r"  \d++ tests? failed", "  2 tests failed")
    def _on_summary(self) -> None:
        self._record_failures_without_details()
        self.finish(unnamed_passes=False)

    @on(
        r"  `--fail-fast` is on\. .*skipped.*|  ✘ Timed out while running tests",
        "  `--fail-fast` is on. At least 1 test was skipped.",
        "  ✘ Timed out while running tests",
    )
    def _on_early_stop(self) -> None:
        self.note_aborted()

    def end(self) -> None:
        self._record_failures_without_details()

    def _record_failures_without_details(self) -> None:
        for title_and_message in self._listed_failures:
            self.record(self.make_test("", title_and_message), Outcome.FAILED)
        self._listed_failures = []

    def _is_next_failure(self, title: str) -> bool:
        if not title or not self._listed_failures:
            return False
        listed = self._listed_failures[0]
        return listed == title or listed.startswith(f"{title} ")
