"""Reads GoogleTest, when it isn't run by CTest.

For example:

    [==========] Running 2 tests from 1 test suite.
    [ RUN      ] Cart.AppliesADiscount
    cart_test.cc:13: Failure
    [  FAILED  ] Cart.AppliesADiscount (0 ms)
    [  PASSED  ] 1 test.
"""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import BufferedOutput, PatternRunner, on, parse_duration
from analysis.results import Outcome, TestName

_OUTCOMES = {"OK": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
# ./test.sh: line 3:  2412 Segmentation fault      (core dumped) ./cart_test
_CRASH = re.compile(
    r"Segmentation fault|core dumped|Sanitizer: |terminate called|Assertion .{0,200} failed|Abort"
)


class GoogleTest(PatternRunner):
    name = "gtest"
    markers = ("[==========] ",)
    lookback = 500  # --gtest_brief prints no heading

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._running_test: TestName | None = None
        self._output = BufferedOutput(0)  # since the last test started or ended

    def read_unmatched(self, line: str) -> None:
        if not self.finished:
            self._output.add(line)

    @on(r"\[={10}\] Running .*", "[==========] Running 6 tests from 2 test suites.")
    def _on_binary_start(self) -> None:
        self._fail_crashed_test()
        self.begin()

    @on(r"\[ RUN      \] (\S++)", "[ RUN      ] Few/Holds.Items/0")
    def _on_test_start(self, name: str) -> None:
        self.begin_if_finished()
        self._running_test = self._identify(name)
        self._output = BufferedOutput(self.line_number + 1)
        self.mark_running(self._running_test)

    @on(
        r"[^\[]*+\[ ++(OK|FAILED|SKIPPED) ++\] ([^\s,]++)(?:, where .*)? \((\d++ ms)\)",
        "[       OK ] Cart.AddsPrices (0 ms)",
        "[  FAILED  ] Few/Holds.Items/1, where GetParam() = 2 (0 ms)",
    )
    def _on_test_result(self, status: str, name: str, elapsed: str) -> None:
        self.begin_if_finished()
        test = self._identify(name)
        self.record(test, _OUTCOMES[status], parse_duration(elapsed))
        if status == "FAILED":
            self.add_buffered_failure(test, self._output)
        self._running_test = None
        self._output = BufferedOutput(self.line_number + 1)

    @on(
        r"\[  FAILED  \] ([^\s:]++): SetUpTestSuite or .*",
        "[  FAILED  ] Tax: SetUpTestSuite or TearDownTestSuite",
    )
    def _on_suite_failure(self, suite: str) -> None:
        self.add_failure(self.make_test(suite, "")).message = self.line

    @on(r"\[  PASSED  \] (\d{1,9}) tests?\.", "[  PASSED  ] 2 tests.")
    def _on_summary(self, passed: str) -> None:
        self._running_test = None
        self.finish(unnamed_passes=int(passed) > self.recorded_passes)

    def end(self) -> None:
        self._fail_crashed_test()

    def _fail_crashed_test(self) -> None:
        """Fails the running test if its output shows a crash. A test that ends the process has no result."""
        if self._running_test and any(_CRASH.search(line) for line in self._output.lines):
            self.add_buffered_failure(self._running_test, self._output)
            self.note_aborted()
        self._running_test = None

    def _identify(self, name: str) -> TestName:
        suite, _, title = name.partition(".")
        return self.make_test(suite, title)
