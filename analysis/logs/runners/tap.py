"""Reads TAP without subtests, as tape, QUnit and Bats print it. TAP with subtests is for `node.py`.

For example:

    TAP version 13
    ok 1 Cart > adds prices
    not ok 2 Cart > applies a discount
      ---
      message: failed
      ...
    1..2
"""

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on
from analysis.results import Outcome


class Tap(PatternRunner):
    name = "tap"
    markers = ("\nTAP version ", "\n1..")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._has_subtests = False
        self._version_line = 0
        self._reset_run()

    def _reset_run(self) -> None:
        self._planned_results = 0
        self._results_read = 0
        # tape names each test in a comment, and gives a result for each of its assertions.
        self._is_tape = False
        self._tape_title = ""

    def read_unmatched(self, line: str) -> None:
        if not line.startswith(" "):
            self.section = None
        elif line.strip() not in ("---", "...", "severity: failed"):
            super().read_unmatched(line.replace("  message: ", "  ", 1))

    @on(r"TAP version \d++", "TAP version 13")
    def _on_run_start(self) -> None:
        self._has_subtests = False
        self._version_line = self.line_number
        self._reset_run()

    @on(r" *+# Subtest\b.*", "# Subtest: Cart")
    def _on_subtest_start(self) -> None:
        self._has_subtests = True

    @on(r"# (.+)", "# applies a discount")
    def _on_comment(self, text: str) -> None:
        if self.line_number == self._version_line + 1:
            self._is_tape = True
        if self._is_tape:
            self.section = None
            self._tape_title = text
        elif self.section:
            self.section.add(text)

    @on(r"(not )?ok \d++ (?:- )?(.+)", "not ok 2 Cart > applies a discount", "ok 3 - ships # skip no carrier")
    def _on_result(self, not_ok: str, rest: str) -> None:
        if self._has_subtests:
            return
        self.begin_if_finished()
        self.section = None
        self._results_read += 1
        description, _, directive = rest.partition(" # ")
        test = self.make_test("", self._tape_title or description)
        # In tape, the test may already have an outcome from its earlier assertions.
        outcome_so_far = self.last_outcome(test) if self._is_tape else None
        if directive.upper().startswith(("SKIP", "TODO")):
            self.record(test, Outcome.SKIPPED)
        elif not_ok:
            if outcome_so_far is Outcome.PASSED:
                self.correct_outcome(test, Outcome.FAILED)
            self.open_failure(test, indent=2)
        elif outcome_so_far is None:
            self.record(test, Outcome.PASSED)
        self._finish_if_complete()

    @on(r"1\.\.(\d{1,9})", "1..2")
    def _on_plan(self, count: str) -> None:
        self.section = None
        self._planned_results = int(count)
        self._finish_if_complete()

    def _finish_if_complete(self) -> None:
        """Finishes the invocation once every planned result is in. The plan may come first or last."""
        is_complete = self._planned_results > 0 and self._results_read == self._planned_results
        if is_complete and self.in_progress:
            section = self.section
            self.finish(unnamed_passes=False)
            self.section = section  # the last result's details are still to come
            self._reset_run()
