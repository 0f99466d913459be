"""Reads `dotnet test`, on VSTest or Microsoft.Testing.Platform, around xUnit, NUnit or MSTest.

For example:

    Starting test execution, please wait...
      Failed Shop.Tests.CartTests.AppliesADiscount [12 ms]
      Error Message:
       Assert.Equal() Failure
      Stack Trace:
         at Shop.Tests.CartTests.AppliesADiscount() in /src/CartTests.cs:line 21

    Failed!  - Failed:     1, Passed:     2, Skipped:     0, Total:     3, Duration: 40 ms
"""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on, parse_duration
from analysis.results import Outcome, TestName

# Any other status is a failure.
_OUTCOMES = {"passed": Outcome.PASSED, "√": Outcome.PASSED, "skipped": Outcome.SKIPPED, "!": Outcome.SKIPPED}
# Shop.Tests.CartTests.Holds(count: 2)
_QUALIFIED_NAME = re.compile(r"(?P<class_name>(?>[\w+`]++\.)++)(?P<method>\w++(?: ?[(<].*)?)")


class Dotnet(PatternRunner):
    name = "dotnet"
    markers = ("Test run for ", "Starting test execution", "Running tests from ", "Test run summary: ")
    lookback = 2000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._in_stack_trace = False
        self._in_crashed_tests = False  # a list of the tests that were running when the process crashed

    def read_unmatched(self, line: str) -> None:
        text = line.strip()
        if self._in_crashed_tests:
            if text:
                self.add_failure(self._identify(text)).message = "Test host process crashed"
            else:
                self._in_crashed_tests = False
        elif self._in_stack_trace and not text.startswith(("at ", "--")):
            self.section = None
            self._in_stack_trace = False
        else:
            super().read_unmatched(line)

    @on(
        r"  (Passed|Failed|Skipped|√|X|!) (.+) \[((?:< )?\d[\d hms]*+)\]|  Skipped (\S++)",
        "  Failed Shop.Tests.CartTests.Holds(count: 2) [1 m 2 s]",
        "  Skipped ShipsAbroad",
    )
    def _on_vstest_result(self, status: str, name: str, elapsed: str, untimed_skip: str) -> None:
        if untimed_skip:
            self._record_result("Skipped", untimed_skip, elapsed="")
        else:
            self._record_result(status, name, elapsed)

    @on(
        r"(passed|failed|skipped) (?:\(canceled\) )?([^\s(]++(?: ?\(.*\))?) \((\d[\d hms]*+)\)",
        "failed Shop.Tests.CartTests.AppliesADiscount (1s 012ms)",
    )
    def _on_testing_platform_result(self, status: str, name: str, elapsed: str) -> None:
        self._record_result(status, name, elapsed)

    @on(r" *+(?:Error Message:|(Stack Trace:)|from \S++ \(net.*)", "  Error Message:", "  Stack Trace:")
    def _on_label(self, stack_trace_label: str) -> None:
        self._in_stack_trace = bool(stack_trace_label)

    @on(r" *+Standard (?:Output|Error)(?: Messages:)?|Results File: .*", "  Standard Output Messages:")
    def _on_failure_end(self) -> None:
        self.section = None

    @on(r"\[xUnit\.net [\d:.]++\] .*", "[xUnit.net 00:00:00.21]     Shop.Tests.CartTests.Holds [FAIL]")
    def _on_xunit_line(self) -> None:
        """Ignores xUnit's own lines, because VSTest reports the same."""

    @on(r"The active test run was aborted.*|Test Run (?:Aborted|Canceled).*", "Test Run Aborted.")
    def _on_abort(self) -> None:
        self.note_aborted()
        self.finish(unnamed_passes=False, stopped_early=True)

    @on(r"The tests? running when the crash occurred: ?", "The test running when the crash occurred: ")
    def _on_crashed_tests_heading(self) -> None:
        self._in_crashed_tests = True

    @on(
        r"(?:Passed|Failed)! ++- Failed: ++\d++, Passed: ++(\d{1,9}),.*| ++(?:Passed|succeeded): (\d{1,9})",
        "Failed!  - Failed:     3, Passed:     2, Skipped:     1, Total:     6, Duration: 1 m 2 s",
        "     Passed: 2",
    )
    def _on_pass_count(self, count_in_summary: str, count_on_own_line: str) -> None:
        passed = int(count_in_summary or count_on_own_line)
        self.finish(unnamed_passes=passed > self.recorded_passes)

    @on(r"Test Run (?:Failed|Successful)\.|Test run summary: .*", "Test Run Failed.")
    def _on_summary_heading(self) -> None:
        self.finish(unnamed_passes=False)

    def _record_result(self, status: str, name: str, elapsed: str) -> None:
        self.begin_if_finished()
        self.section = None
        self._in_stack_trace = False
        test = self._identify(name)
        outcome = _OUTCOMES.get(status.lower(), Outcome.FAILED)
        self.record(test, outcome, parse_duration(elapsed))
        if outcome is Outcome.FAILED:
            self.open_failure(test, indent=2)

    def _identify(self, name: str) -> TestName:
        qualified = _QUALIFIED_NAME.fullmatch(name)
        if qualified:
            return self.make_test(qualified["class_name"].removesuffix("."), qualified["method"])
        return self.make_test("", name)
