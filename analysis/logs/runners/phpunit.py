"""Reads PHPUnit and ParaTest, with the default printer or TestDox.

For example:

    PHPUnit 9.6.7 by Sebastian Bergmann.
    .F.      3 / 3 (100%)

    There was 1 failure:
    1) CartTest::testAppliesADiscount
    Failed asserting that 10 is identical to 9.

    FAILURES!
    Tests: 3, Assertions: 3, Failures: 1.
"""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on

# testHolds with data set "a dozen" (12)
_DATA_SET = re.compile(r'\w++ with data set (?:#\d++|".*?"(?= \(|$))')
# As PHPUnit 11 has it:
# testHolds#1 with data (2)
# testHolds@a dozen with data (12)
_SHORT_DATA_SET = re.compile(r"(?P<method>\w++)(?:(?P<number>#\d++)|@(?P<label>.+?)) with data \(")
# Errors: 1
_NOT_PASSED_COUNT = re.compile(r"(?:Errors|Failures|Skipped|Incomplete): (\d{1,9})")
# TestDox draws a box around a failure's text.
_TESTDOX_BORDERS = ("   │", "   ├", "   ┐", "   ┴", "   ╵")
_TESTDOX_BORDER_WIDTH = 5  # with the space after it


class PHPUnit(PatternRunner):
    name = "phpunit"
    markers = (" by Sebastian Bergmann", "\nThere was 1 ", "\nThere were ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._ran_every_test = False
        self._in_failure_list = False  # and not in a list of warnings, say
        self._entries_read = 0  # of that list
        self._testdox_class = ""

    def read_unmatched(self, line: str) -> None:
        if self.section_indent:  # only TestDox indents
            if line.startswith(_TESTDOX_BORDERS):
                super().read_unmatched(line[_TESTDOX_BORDER_WIDTH:])
                return
            self.section = None
        if not self.section and line[:1].isupper():  # "Cart", or "Cart (Shop\Cart)"
            self._testdox_class = line.removesuffix(")").rpartition(" (")[2]
        super().read_unmatched(line)

    @on(r"(?:PHPUnit|ParaTest) \S++ .{0,40}by Sebastian Bergmann.*", "PHPUnit 9.6.7 by Sebastian Bergmann.")
    def _on_run_start(self) -> None:
        self.begin_parallel_run()
        self._in_failure_list = False
        self._ran_every_test = False

    @on(
        r"Configuration: ++(.+)[/\\]phpunit[.\w]{4,9}",
        "Configuration: /home/runner/work/shop/shop/phpunit.xml",
    )
    def _on_configuration(self, folder: str) -> None:
        if self.parallel_runs:
            self.note_folder(folder)

    @on(r"[.FEWRSIDN]*+ ++\d++ / \d++ \(100%\)", ".SFE.FF      7 / 7 (100%)")
    def _on_progress_complete(self) -> None:
        self._ran_every_test = True

    @on(r"There (?:was 1|were \d++) (.+):|\d++ tests? triggered .*:", "There were 3 failures:")
    def _on_list_heading(self, kind: str) -> None:
        self.section = None
        self._entries_read = 0
        self._in_failure_list = kind in ("error", "errors", "failure", "failures")

    @on(r"(\d{1,9})\) ([\w\\]++)(?:::(.+))?", "2) Shop\\CartTest::testHolds with data set #1 (2)")
    def _on_list_entry(self, number: str, class_name: str, name: str) -> None:
        if self._in_failure_list and int(number) == self._entries_read + 1:
            self._entries_read += 1
            self.begin_if_finished()
            self.open_failure(self.make_test(class_name, _name_in_report(name)))
        else:
            self.read_unmatched(self.line)

    @on(r" ✘ (.+?)(?:  ?[\d.]++ ms| \[[\d.]++ ms\])?", " ✘ Applies a discount")
    def _on_testdox_failure(self, title: str) -> None:
        if self.parallel_runs:
            self.open_failure(self.make_test(self._testdox_class, title), indent=3)

    @on(r"--|FAILURES!|ERRORS!", "FAILURES!")
    def _on_list_end(self) -> None:
        self.section = None

    @on(
        r"Tests: (\d{1,9}), Assertions: .*|OK \((\d{1,9}) tests?, .*",
        "Tests: 7, Assertions: 5, Errors: 1, Failures: 3, Skipped: 1.",
        "OK (7 tests, 5 assertions)",
    )
    def _on_summary(self, total: str, total_if_ok: str) -> None:
        passed = int(total or total_if_ok)
        for count in _NOT_PASSED_COUNT.findall(self.line):
            passed -= int(count)
        has_failed = "Errors: " in self.line or "Failures: " in self.line
        self.finish_parallel_run(
            unnamed_passes=passed > 0, stopped_early=has_failed and not self._ran_every_test
        )
        self._in_failure_list = False


def _name_in_report(name: str) -> str:
    """Returns the test's name as the XML report gives it: with its data set's label, but not its values."""
    short = _SHORT_DATA_SET.match(name)
    if short:
        data_set = short["number"] or f'"{short["label"]}"'
        return f"{short['method']} with data set {data_set}"
    with_data_set = _DATA_SET.match(name)
    if with_data_set:
        return with_data_set[0]
    return name
