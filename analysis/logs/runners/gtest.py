"""GoogleTest, when it isn't run by CTest."""

import re

from analysis.logs.runners.rules import Held, RuledRunner, duration, on
from analysis.logs.tally import Tally
from analysis.results import Outcome, TestName

_OUTCOMES = {"OK": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
# ./test.sh: line 3:  2412 Segmentation fault      (core dumped) ./cart_test
_CRASH = re.compile(
    r"Segmentation fault|core dumped|Sanitizer: |terminate called|Assertion .{0,200} failed|Abort"
)


class GoogleTest(RuledRunner):
    name = "gtest"
    markers = ("[==========] ",)
    lookback = 500  # --gtest_brief prints no heading

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._started: TestName | None = None
        self._output = Held(0)

    def other(self, line: str) -> None:
        if not self.finished:
            self._output.add(line)

    @on(r"\[={10}\] Running .*", "[==========] Running 6 tests from 2 test suites.")
    def _binary_started(self) -> None:
        self.end()
        self.begin()

    @on(r"\[ RUN      \] (\S++)", "[ RUN      ] Few/Holds.Items/0")
    def _test_started(self, name: str) -> None:
        self.resume()
        self._started, self._output = self._identify(name), Held(self.line_number + 1)
        self.running(self._started)

    @on(
        r"[^\[]*+\[ ++(OK|FAILED|SKIPPED) ++\] ([^\s,]++)(?:, where .*)? \((\d++ ms)\)",
        "[       OK ] Cart.AddsPrices (0 ms)",
        "[  FAILED  ] Few/Holds.Items/1, where GetParam() = 2 (0 ms)",
    )
    def _test_ended(self, verdict: str, name: str, elapsed: str) -> None:
        self.resume()
        test = self._identify(name)
        self.record(test, _OUTCOMES[verdict], duration(elapsed))
        if verdict == "FAILED":
            self.explain(test, self._output)
        self._started, self._output = None, Held(self.line_number + 1)

    @on(
        r"\[  FAILED  \] ([^\s:]++): SetUpTestSuite or .*",
        "[  FAILED  ] Tax: SetUpTestSuite or TearDownTestSuite",
    )
    def _suite_failed(self, name: str) -> None:
        self.failure(self.test(name, "")).message = self.line

    @on(r"\[  PASSED  \] (\d{1,9}) tests?\.", "[  PASSED  ] 2 tests.")
    def _counted(self, passed: str) -> None:
        self._started = None
        self.finish(unnamed_passes=int(passed) > self.passes)

    def end(self) -> None:
        """A test that took the process down has no result."""
        if self._started and any(map(_CRASH.search, self._output.lines)):
            self.explain(self._started, self._output)
        self._started = None

    def _identify(self, name: str) -> TestName:
        suite, _, title = name.partition(".")
        return self.test(suite, title)
