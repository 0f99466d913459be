"""cargo-nextest."""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on, parse_counts, parse_duration
from analysis.results import Outcome, TestName

RUN_STARTED = r" ++Starting \d++ tests? across \d++ binar.*"

_PASSED = frozenset({"PASS", "LEAK", "FLAKY", "TMPASS", "TIMEOUT-PASS"})
_FAILED = re.compile(r"FAIL|FL\+LK|TIMEOUT|TMT|ABO?RT|SIG|SEGV|KILL|TERM|BUS|ILL|FPE")
_STILL_GOING = frozenset({"START", "SLOW", "TERMINATING", "TRMNTG", "RETRY", "DELAY"})
# What Rust's harness prints around every test, such as: test result: FAILED. 0 passed; 1 failed
_HARNESS = re.compile(
    r"running 1 test$|failures:$|test result: |test \S++ (?:- should panic )?\.\.\. FAILED$"
)


class Nextest(PatternRunner):
    name = "nextest"
    markers = (" tests across ", " test across ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._title = ""  # of the test whose output is being read
        self._summary: str | None = None
        self._last_line = 0

    def read_unmatched(self, line: str) -> None:
        if self.section and not _HARNESS.match(text := line.strip()) and text != self._title:
            super().read_unmatched(line)
            self._last_line = self.line_number

    @on(RUN_STARTED, "    Starting 5 tests across 2 binaries (1 test skipped)")
    def _started(self) -> None:
        self._summed_up()
        self.begin()

    @on(
        r" *+(?:TRY (\d{1,4}) )?([A-Z][A-Z+-]++(?: \+ LEAK| SIG \d++)?)(?: (\d{1,4})/\d++)?"
        r" \[([ >]*+(?:[\d.]++s)?)\]"
        r" (?:\([^()]*+\) )? *+(\S++) ++(\S.*)",
        "        PASS [   0.007s] (1/5) shop tests::adds_prices",
        "  TRY 1 FAIL [   0.110s] shop::stock reserves_stock",
        "   FLAKY 2/2 [   0.008s] (5/5) shop::stock reserves_stock",
    )
    def _status(self, attempt: str, status: str, tries: str, elapsed: str, binary: str, name: str) -> None:
        test = self.make_test(binary, name)
        self.section, self._title, self._last_line = None, name, self.line_number
        if status in _STILL_GOING:
            self.mark_running(test)
        elif status == "SKIP":
            if self.last_outcome(test) is None:
                self.record(test, Outcome.SKIPPED)
        elif status in _PASSED:
            self._passed(test, int(attempt or tries or 1), parse_duration(elapsed))
        elif _FAILED.search(status):
            if int(attempt or 1) > 1 and self._summary is None:
                self.mark_retried(test)
            self.open_failure(test, parse_duration(elapsed), indent=4).message = (
                status if "FAIL" not in status else ""
            )

    @on(
        r" *+(?:std(?:out|err)|output) ───.*|(?:---|────) (?:TRY \d++ )?(?:STDOUT|STDERR|OUTPUT):.*",
        "  stderr ───",
        "--- STDOUT:              shop tests::adds_prices ---",
    )
    def _stream_started(self) -> None:
        """Both streams go into the open section."""

    @on(
        r"─{12}|-{12}| *+Cancell?ing due to .*|error: test run failed",
        "────────────",
        "error: test run failed",
    )
    def _output_ended(self) -> None:
        self.section = None

    @on(
        r" ++Summary \[[^\]]*+\] (.*)", "     Summary [   0.445s] 4/5 tests run: 3 passed (1 flaky), 1 failed"
    )
    def _counted(self, summary: str) -> None:
        # The lines after it may be the first to tell of a flake, so the invocation stays open.
        self.section, self._summary, self._last_line = None, summary, self.line_number

    def end(self) -> None:
        self._summed_up()

    def _passed(self, test: TestName, attempt: int, seconds: float) -> None:
        if self._summary is not None and self.last_outcome(test) is Outcome.PASSED:
            return
        if attempt > 1 and self.last_outcome(test) is None:
            self.record(test, Outcome.RETRIED)
        elif attempt > 1:
            self.mark_retried(test)
        self.record(test, Outcome.PASSED, seconds)

    def _summed_up(self) -> None:
        if self._summary is not None:
            passed = parse_counts(self._summary).get("passed", 0)
            stopped = "/" in self._summary  # 4/5 tests run
            if stopped:
                self.note_aborted()
            self.finish(
                unnamed_passes=passed > self.recorded_passes, stopped_early=stopped, at=self._last_line
            )
        self._summary = None
