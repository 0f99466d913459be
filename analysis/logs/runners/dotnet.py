"""dotnet test, on VSTest or Microsoft.Testing.Platform, around xUnit, NUnit or MSTest."""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on, parse_duration
from analysis.results import Outcome, TestName

_OUTCOMES = {"passed": Outcome.PASSED, "√": Outcome.PASSED, "skipped": Outcome.SKIPPED, "!": Outcome.SKIPPED}
# Shop.Tests.CartTests.Holds(count: 2)
_QUALIFIED = re.compile(r"((?:[\w+`]++\.)++)(\w++(?: ?[(<].*)?)")


class Dotnet(PatternRunner):
    name = "dotnet"
    markers = ("Test run for ", "Starting test execution", "Running tests from ", "Test run summary: ")
    lookback = 2000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._in_frames = self._crash_follows = False

    def read_unmatched(self, line: str) -> None:
        text = line.strip()
        if self._crash_follows:
            self._crash_follows = bool(text)
            if text:
                self.add_failure(self._identify(text)).message = "Test host process crashed"
        elif self._in_frames and not text.startswith(("at ", "--")):
            self.section, self._in_frames = None, False
        else:
            super().read_unmatched(line)

    @on(
        r"  (Passed|Failed|Skipped|√|X|!) (.+) \[((?:< )?\d[\d hms]*+)\]|  (Skipped) (\S++)",
        "  Failed Shop.Tests.CartTests.Holds(count: 2) [1 m 2 s]",
        "  Skipped ShipsAbroad",
    )
    def _ended(self, verdict: str, name: str, elapsed: str, skipped: str, skipped_name: str) -> None:
        self._report(verdict or skipped, name or skipped_name, elapsed)

    @on(
        r"(passed|failed|skipped) (?:\(canceled\) )?([^\s(]++(?: ?\(.*\))?) \((\d[\d hms]*+)\)",
        "failed Shop.Tests.CartTests.AppliesADiscount (1s 012ms)",
    )
    def _ended_on_platform(self, verdict: str, name: str, elapsed: str) -> None:
        self._report(verdict, name, elapsed)

    @on(r" *+(?:Error Message:|(Stack Trace:)|from \S++ \(net.*)", "  Error Message:", "  Stack Trace:")
    def _part_started(self, trace: str) -> None:
        self._in_frames = bool(trace)

    @on(r" *+Standard (?:Output|Error)(?: Messages:)?|Results File: .*", "  Standard Output Messages:")
    def _text_ended(self) -> None:
        self.section = None

    @on(r"\[xUnit\.net [\d:.]++\] .*", "[xUnit.net 00:00:00.21]     Shop.Tests.CartTests.Holds [FAIL]")
    def _told_by_xunit(self) -> None:
        """VSTest reports the same."""

    @on(r"The active test run was aborted.*|Test Run (?:Aborted|Canceled).*", "Test Run Aborted.")
    def _aborted(self) -> None:
        self.note_aborted()
        self.finish(unnamed_passes=False, stopped_early=True)

    @on(r"The tests? running when the crash occurred: ?", "The test running when the crash occurred: ")
    def _crash_traced(self) -> None:
        self._crash_follows = True

    @on(
        r"(?:Passed|Failed)! ++- Failed: ++\d++, Passed: ++(\d{1,9}),.*| ++(?:Passed|succeeded): (\d{1,9})",
        "Failed!  - Failed:     3, Passed:     2, Skipped:     1, Total:     6, Duration: 1 m 2 s",
        "     Passed: 2",
    )
    def _counted(self, *passed: str) -> None:
        self.finish(unnamed_passes=int("".join(passed)) > self.recorded_passes)

    @on(r"Test Run (?:Failed|Successful)\.|Test run summary: .*", "Test Run Failed.")
    def _summary_started(self) -> None:
        self.finish(unnamed_passes=False)

    def _report(self, verdict: str, name: str, elapsed: str) -> None:
        self.begin_if_finished()
        test, outcome = self._identify(name), _OUTCOMES.get(verdict.lower(), Outcome.FAILED)
        self.section, self._in_frames = None, False
        self.record(test, outcome, parse_duration(elapsed))
        if outcome is Outcome.FAILED:
            self.open_failure(test, indent=2)

    def _identify(self, name: str) -> TestName:
        qualified = _QUALIFIED.fullmatch(name)
        return self.make_test(qualified[1][:-1], qualified[2]) if qualified else self.make_test("", name)
