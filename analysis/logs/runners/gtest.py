"""GoogleTest, when it isn't run by CTest."""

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
        self._started: TestName | None = None
        self._output = BufferedOutput(0)

    def read_unmatched(self, line: str) -> None:
        if not self.finished:
            self._output.add(line)

    @on(r"\[={10}\] Running .*", "[==========] Running 6 tests from 2 test suites.")
    def _binary_started(self) -> None:
        self.end()
        self.begin()

    @on(r"\[ RUN      \] (\S++)", "[ RUN      ] Few/Holds.Items/0")
    def _test_started(self, name: str) -> None:
        self.begin_if_finished()
        self._started, self._output = self._identify(name), BufferedOutput(self.line_number + 1)
        self.mark_running(self._started)

    @on(
        r"[^\[]*+\[ ++(OK|FAILED|SKIPPED) ++\] ([^\s,]++)(?:, where .*)? \((\d++ ms)\)",
        "[       OK ] Cart.AddsPrices (0 ms)",
        "[  FAILED  ] Few/Holds.Items/1, where GetParam() = 2 (0 ms)",
    )
    def _test_ended(self, verdict: str, name: str, elapsed: str) -> None:
        self.begin_if_finished()
        test = self._identify(name)
        self.record(test, _OUTCOMES[verdict], parse_duration(elapsed))
        if verdict == "FAILED":
            self.add_buffered_failure(test, self._output)
        self._started, self._output = None, BufferedOutput(self.line_number + 1)

    @on(
        r"\[  FAILED  \] ([^\s:]++): SetUpTestSuite or .*",
        "[  FAILED  ] Tax: SetUpTestSuite or TearDownTestSuite",
    )
    def _suite_failed(self, name: str) -> None:
        self.add_failure(self.make_test(name, "")).message = self.line

    @on(r"\[  PASSED  \] (\d{1,9}) tests?\.", "[  PASSED  ] 2 tests.")
    def _counted(self, passed: str) -> None:
        self._started = None
        self.finish(unnamed_passes=int(passed) > self.recorded_passes)

    def end(self) -> None:
        """A test that took the process down has no result."""
        if self._started and any(map(_CRASH.search, self._output.lines)):
            self.add_buffered_failure(self._started, self._output)
        self._started = None

    def _identify(self, name: str) -> TestName:
        suite, _, title = name.partition(".")
        return self.make_test(suite, title)
