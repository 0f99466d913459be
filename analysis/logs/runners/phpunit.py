"""PHPUnit and ParaTest, with the default printer or TestDox."""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on

# testHolds#1 with data (2), or testHolds@a dozen with data (12), as PHPUnit 11 has it
_SHORT_DATA_SET = re.compile(r"(\w++)(?:(#\d++)|@(.+?)) with data \(")
# testHolds with data set "a dozen" (12)
_DATA_SET = re.compile(r'\w++ with data set (?:#\d++|".*?"(?= \(|$))')
# Errors: 1
_NOT_PASSED = re.compile(r"(?:Errors|Failures|Skipped|Incomplete): (\d{1,9})")


class PHPUnit(PatternRunner):
    name = "phpunit"
    markers = (" by Sebastian Bergmann", "\nThere was 1 ", "\nThere were ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._in_failures = self._ran_all = False
        self._listed = 0
        self._class = ""  # as TestDox words it

    def read_unmatched(self, line: str) -> None:
        if self.section_indent:  # TestDox draws a box around the text
            if line.startswith(("   │", "   ├", "   ┐", "   ┴", "   ╵")):
                super().read_unmatched(line[5:])
                return
            self.section = None
        if not self.section and line[:1].isupper():
            self._class = line.removesuffix(")").rpartition(" (")[2]
        super().read_unmatched(line)

    @on(r"(?:PHPUnit|ParaTest) \S++ .{0,40}by Sebastian Bergmann.*", "PHPUnit 9.6.7 by Sebastian Bergmann.")
    def _started(self) -> None:
        self.begin_parallel_run()
        self._in_failures = self._ran_all = False

    @on(r"[.FEWRSIDN]*+ ++\d++ / \d++ \(100%\)", ".SFE.FF      7 / 7 (100%)")
    def _reached_the_last(self) -> None:
        self._ran_all = True

    @on(r"There (?:was 1|were \d++) (.+):|\d++ tests? triggered .*:", "There were 3 failures:")
    def _list_started(self, kind: str) -> None:
        self.section, self._listed = None, 0
        self._in_failures = kind.removesuffix("s") in ("error", "failure")

    @on(r"(\d{1,9})\) ([\w\\]++)(?:::(.+))?", "2) Shop\\CartTest::testHolds with data set #1 (2)")
    def _failure_shown(self, number: str, owner: str, name: str) -> None:
        if self._in_failures and int(number) == self._listed + 1:
            self._listed += 1
            self.begin_if_finished()
            self.open_failure(self.make_test(owner, _without_values(name)))
        else:
            self.read_unmatched(self.line)

    @on(r" ✘ (.+?)(?:  ?[\d.]++ ms| \[[\d.]++ ms\])?", " ✘ Applies a discount")
    def _crossed(self, title: str) -> None:
        if self.parallel_runs:
            self.open_failure(self.make_test(self._class, title), indent=3)

    @on(r"--|FAILURES!|ERRORS!", "FAILURES!")
    def _list_ended(self) -> None:
        self.section = None

    @on(
        r"Tests: (\d{1,9}), Assertions: .*|OK \((\d{1,9}) tests?, .*",
        "Tests: 7, Assertions: 5, Errors: 1, Failures: 3, Skipped: 1.",
        "OK (7 tests, 5 assertions)",
    )
    def _counted(self, total: str, all_passed: str) -> None:
        passed = int(total or all_passed) - sum(map(int, _NOT_PASSED.findall(self.line)))
        has_failed = "Errors: " in self.line or "Failures: " in self.line
        self.finish_parallel_run(unnamed_passes=passed > 0, stopped_early=has_failed and not self._ran_all)
        self._in_failures = False


def _without_values(name: str) -> str:
    """The name that the report gives."""
    if short := _SHORT_DATA_SET.match(name):
        return f"{short[1]} with data set " + (short[2] or f'"{short[3]}"')
    return found[0] if (found := _DATA_SET.match(name)) else name
