"""TAP without subtests, as tape, QUnit and Bats print it. With them it is node:test's."""

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on
from analysis.results import Outcome


class Tap(PatternRunner):
    name = "tap"
    markers = ("\nTAP version ", "\n1..")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._has_subtests = False
        self._planned = self._results = self._version_at = 0
        # tape names each test in a comment, and numbers its assertions.
        self._is_tape = False
        self._title = ""

    def read_unmatched(self, line: str) -> None:
        if not line.startswith(" "):
            self.section = None
        elif line.strip() not in ("---", "...", "severity: failed"):
            super().read_unmatched(line.replace("  message: ", "  ", 1))

    @on(r"TAP version \d++", "TAP version 13")
    def _started(self) -> None:
        self._has_subtests = self._is_tape = False
        self._planned = self._results = 0
        self._title, self._version_at = "", self.line_number

    @on(r" *+# Subtest\b.*", "# Subtest: Cart")
    def _subtest_started(self) -> None:
        self._has_subtests = True

    @on(r"# (.+)", "# applies a discount")
    def _comment(self, text: str) -> None:
        self._is_tape |= self.line_number == self._version_at + 1
        if self._is_tape:
            self.section, self._title = None, text
        elif self.section:
            self.section.add(text)

    @on(r"(not )?ok \d++ (?:- )?(.+)", "not ok 2 Cart > applies a discount", "ok 3 - ships # skip no carrier")
    def _result(self, negation: str, rest: str) -> None:
        if self._has_subtests:
            return
        self.begin_if_finished()
        description, _, note = rest.partition(" # ")
        test, self.section = self.make_test("", self._title or description), None
        self._results += 1
        if note.upper().startswith(("SKIP", "TODO")):
            self.record(test, Outcome.SKIPPED)
        elif negation:
            if self._is_tape and self.last_outcome(test) is Outcome.PASSED:
                self.correct_outcome(test, Outcome.FAILED)
            self.open_failure(test, indent=2)
        elif not (self._is_tape and self.last_outcome(test) is not None):
            self.record(test, Outcome.PASSED)
        self._end_if_complete()

    @on(r"1\.\.(\d{1,9})", "1..2")
    def _planned_for(self, count: str) -> None:
        self.section, self._planned = None, int(count)
        self._end_if_complete()

    def _end_if_complete(self) -> None:
        if 0 < self._planned == self._results and self.in_progress:
            section = self.section  # the last result's details are still to come
            self.finish(unnamed_passes=False)
            self.section, self._is_tape, self._title = section, False, ""
            self._planned = self._results = 0
