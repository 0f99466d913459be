"""Reads cargo-nextest.

For example:

        Starting 2 tests across 1 binary
            PASS [   0.007s] shop tests::adds_prices
      TRY 1 FAIL [   0.110s] shop::stock reserves_stock
      stderr ───
        thread 'reserves_stock' panicked at tests/stock.rs:14:5:
      TRY 2 PASS [   0.008s] shop::stock reserves_stock
    ────────────
         Summary [   0.445s] 2 tests run: 2 passed (1 flaky)
"""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on, parse_counts, parse_duration
from analysis.results import Outcome, TestName

#     Starting 5 tests across 2 binaries
RUN_START = r" ++Starting \d++ tests? across \d++ binar.*"

_PASSED_STATUSES = frozenset({"PASS", "LEAK", "FLAKY", "TMPASS", "TIMEOUT-PASS"})
_RUNNING_STATUSES = frozenset({"START", "SLOW", "TERMINATING", "TRMNTG", "RETRY", "DELAY"})
# FAIL, TIMEOUT, SIGSEGV, or their short forms after "TRY 1"
_FAILED_STATUS = re.compile(r"FAIL|FL\+LK|TIMEOUT|TMT|ABO?RT|SIG|SEGV|KILL|TERM|BUS|ILL|FPE")
# What Rust's harness prints around every test, such as: test result: FAILED. 0 passed; 1 failed
_HARNESS_LINE = re.compile(
    r"running 1 test$|failures:$|test result: |test \S++ (?:- should panic )?\.\.\. FAILED$"
)


class Nextest(PatternRunner):
    name = "nextest"
    markers = (" tests across ", " test across ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._test_name = ""  # of the test whose output is being read
        self._summary: str | None = None
        self._last_line_of_run = 0

    def read_unmatched(self, line: str) -> None:
        if not self.section:
            return
        text = line.strip()
        if text != self._test_name and not _HARNESS_LINE.match(text):
            super().read_unmatched(line)
            self._last_line_of_run = self.line_number

    @on(RUN_START, "    Starting 5 tests across 2 binaries (1 test skipped)")
    def _on_run_start(self) -> None:
        self._finish_run()
        self.begin()

    @on(
        r" *+(?:TRY (\d{1,4}) )?([A-Z][A-Z+-]++(?: \+ LEAK| SIG \d++)?)(?: (\d{1,4})/\d++)?"
        r" \[([ >]*+(?:[\d.]++s)?)\]"
        r" (?:\([^()]*+\) )? *+(\S++) ++(\S.*)",
        "        PASS [   0.007s] (1/5) shop tests::adds_prices",
        "  TRY 1 FAIL [   0.110s] shop::stock reserves_stock",
        "   FLAKY 2/2 [   0.008s] (5/5) shop::stock reserves_stock",
    )
    def _on_status(
        self, try_number: str, status: str, tries_needed: str, elapsed: str, binary: str, name: str
    ) -> None:
        self.section = None
        self._test_name = name
        self._last_line_of_run = self.line_number
        test = self.make_test(binary, name)
        if status in _RUNNING_STATUSES:
            self.mark_running(test)
        elif status == "SKIP":
            if self.last_outcome(test) is None:
                self.record(test, Outcome.SKIPPED)
        elif status in _PASSED_STATUSES:
            self._record_pass(test, int(try_number or tries_needed or 1), parse_duration(elapsed))
        elif _FAILED_STATUS.search(status):
            # After the summary, failures are only listed again.
            if int(try_number or 1) > 1 and self._summary is None:
                self.mark_retried(test)
            section = self.open_failure(test, parse_duration(elapsed), indent=4)
            if "FAIL" not in status:
                section.message = status  # such as "TIMEOUT" or "SIGSEGV"

    @on(
        r" *+(?:std(?:out|err)|output) ───.*|(?:---|────) (?:TRY \d++ )?(?:STDOUT|STDERR|OUTPUT):.*",
        "  stderr ───",
        "--- STDOUT:              shop tests::adds_prices ---",
    )
    def _on_stream_heading(self) -> None:
        """Drops the heading. Both streams go into the open section."""

    @on(
        r"─{12}|-{12}| *+Cancell?ing due to .*|error: test run failed",
        "────────────",
        "error: test run failed",
    )
    def _on_output_end(self) -> None:
        self.section = None

    @on(
        r" ++Summary \[[^\]]*+\] (.*)", "     Summary [   0.445s] 4/5 tests run: 3 passed (1 flaky), 1 failed"
    )
    def _on_summary(self, summary: str) -> None:
        # The lines after it may be the first to tell of a flake, so the invocation stays open.
        self.section = None
        self._summary = summary
        self._last_line_of_run = self.line_number

    def end(self) -> None:
        self._finish_run()

    def _record_pass(self, test: TestName, try_number: int, seconds: float) -> None:
        if self._summary is not None and self.last_outcome(test) is Outcome.PASSED:
            return  # it is only listed again
        if try_number > 1:
            if self.last_outcome(test) is None:
                self.record(test, Outcome.RETRIED)  # its failed tries were not shown
            else:
                self.mark_retried(test)
        self.record(test, Outcome.PASSED, seconds)

    def _finish_run(self) -> None:
        """Finishes the invocation, if it has reached its summary."""
        if self._summary is None:
            return
        passed = parse_counts(self._summary).get("passed", 0)
        stopped_early = "/" in self._summary  # 4/5 tests run
        if stopped_early:
            self.note_aborted()
        self.finish(
            unnamed_passes=passed > self.recorded_passes,
            stopped_early=stopped_early,
            at=self._last_line_of_run,
        )
        self._summary = None
