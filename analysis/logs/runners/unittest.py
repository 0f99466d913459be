"""Reads Python's unittest, and the runners built on it: Django's and nose.

For example, with -v:

    test_total (shop.tests.CartTests.test_total) ... FAIL

    ======================================================================
    FAIL: test_total (shop.tests.CartTests.test_total)
    ----------------------------------------------------------------------
    Traceback (most recent call last):

    ----------------------------------------------------------------------
    Ran 1 test in 0.001s

    FAILED (failures=1)
"""

import re

from analysis.identity import from_parts
from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Runner, Section
from analysis.results import Outcome, TestName

_THICK_DIVIDER = "=" * 70
_THIN_DIVIDER = "-" * 70
_MAX_LINES_TO_HEADING = 50  # what tests print to the other stream can land between a divider and its heading
_OUTCOMES = {
    "ok": Outcome.PASSED,
    "FAIL": Outcome.FAILED,
    "ERROR": Outcome.FAILED,
    "unexpected success": Outcome.FAILED,
    "expected failure": Outcome.SKIPPED,
}
# test_total (shop.tests.CartTests)
# test_total (shop.tests.CartTests.test_total)          (since Python 3.11)
_TEST_NAME = re.compile(r"(?P<method>[\w.]++) \((?P<container>[A-Za-z_][\w.]*+)\)(?= |$)")
# shop.tests.CartTests.test_total ... ok
_NOSE_TEST_NAME = re.compile(r"(?P<container>(?>\w++\.)++)(?P<method>\w++(?:\(.*\))?)(?= \.\.\. |$)")
# FAIL: test_total (shop.tests.CartTests)
_FAILURE_HEADING = re.compile(r"(?:ERROR|FAIL|UNEXPECTED SUCCESS)(?: \[[\d.]++s\])?: (?P<description>.+)")
# Found 12 test(s).
_DJANGO_FOUND = re.compile(r"Found (?P<count>\d{1,9}) test\(s\)\.")
# Ran 12 tests in 0.051s
_RAN = re.compile(r"Ran (?P<count>\d{1,9}) tests? in [\d.]++s")
# FAILED (failures=1, expected failures=2)
_SUMMARY = re.compile(r"(?:OK|FAILED|NO TESTS RAN)(?: \((?P<totals>.*)\))?$")
# expected failures=2
_TOTAL = re.compile(r"([a-zA-Z][a-zA-Z ]{0,30})=(\d{1,9})")
# In the step's script: python -m unittest -vf
_FAIL_FAST_OPTION = re.compile(r" --failfast\b|unittest\b[^\n]{0,200} -\w?f\w?\b| --stop\b")
_CAPTURED_OUTPUT_HEADINGS = ("Stdout:", "Stderr:", "-------------------- >> begin captured")


class Unittest(Runner):
    name = "unittest"
    markers = (
        f"\n{_THICK_DIVIDER}\n",
        "==\nFAIL: ",
        "==\nERROR: ",
        f"\n{_THICK_DIVIDER} ",
        "-----\nRan ",
        "---- \nRan ",
        ") ... ",
        " test(s).",
    )
    lookback = 200  # a test with a docstring is named a line before its result

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._may_fail_fast = bool(_FAIL_FAST_OPTION.search(collector.step.script))
        self._previous_line = ""
        self._thick_divider_line = -_MAX_LINES_TO_HEADING
        self._in_heading = False
        # The last test that was named on a line of its own, as one with a docstring is.
        self._named_test: TestName | None = None
        self._named_test_line = 0
        self._reset_run()

    def _reset_run(self) -> None:
        self._running_test: TestName | None = None
        self._last_failed_test: TestName | None = None
        self._last_failure_section: Section | None = None
        self._headings_read = 0
        self._tests_found = 0  # only Django says
        self._tests_ran: int | None = None  # set by the line above the summary
        self._some_tests_never_ran = False

    def read(self, line: str) -> None:
        line = line.rstrip()
        previous_line = self._previous_line
        self._previous_line = line
        if line.endswith(_THICK_DIVIDER):
            self._thick_divider_line = self.line_number
            return
        if self.line_number - self._thick_divider_line <= _MAX_LINES_TO_HEADING:
            heading = _FAILURE_HEADING.match(line)
            if heading and self._is_real_heading(heading["description"]):
                self._start_failure(heading["description"])
                return
        if previous_line.endswith(_THIN_DIVIDER):
            ran = _RAN.match(line)
            if ran:
                self._tests_ran = int(ran["count"])
                self.section = None
                return
        if self._tests_ran is not None:
            summary = _SUMMARY.match(line)
            if summary:
                self._finish_run(self._tests_ran, summary["totals"] or "")
                return

        if self.section:
            self._read_failure_text(self.section, line)
        elif self._running_test or " ... " in line or line.endswith((")", "...", "(s).")):
            self._read_progress(line)

    def _is_real_heading(self, description: str) -> bool:
        """True if the heading is right below its divider, or else names a test. Tests print "ERROR: " too."""
        return self.line_number == self._thick_divider_line + 1 or bool(_TEST_NAME.match(description))

    def _start_failure(self, description: str) -> None:
        test = self._identify(description) or from_parts("", description, runner=self.name)
        self._running_test = None
        self._in_heading = True
        self._headings_read += 1
        self.mark_running(None)
        if self._last_failure_section and test == self._last_failed_test:  # another of its subtests
            self.section = self._last_failure_section
            self.section.add_next_failure()
        else:
            self.section = self.add_failure(test)
            self._last_failed_test = test
            self._last_failure_section = self.section

    def _read_failure_text(self, section: Section, line: str) -> None:
        if self._in_heading:  # which may go on with the test's docstring
            self._in_heading = not line.endswith(_THIN_DIVIDER)
        elif line.startswith(_CAPTURED_OUTPUT_HEADINGS):
            self.section = None
        elif not line.startswith(_THIN_DIVIDER):
            section.add(line)

    def _read_progress(self, line: str) -> None:
        """Reads "NAME ... STATUS". If the test prints something, its status comes on a later line."""
        description, dots, status = f"{line} ".partition(" ... ")
        if dots:
            status = status.strip()
            test = self._starting_test(description, status)
            if test:
                self._running_test = test
                self.mark_running(test)
        else:
            status = line.strip()
            self._read_line_without_dots(line)

        outcome = _parse_status(status)
        if self._running_test and outcome is not None:
            # A subtest's line is indented, and a test counts as failed only once.
            is_further_subtest = (
                line.startswith("  ") and self.last_outcome(self._running_test) is Outcome.FAILED
            )
            if not is_further_subtest:
                self.record(self._running_test, outcome)
            self._running_test = None

    def _read_line_without_dots(self, line: str) -> None:
        found = _DJANGO_FOUND.fullmatch(line)
        if found:
            self._tests_found = int(found["count"])
            self.begin()
        elif _TEST_NAME.fullmatch(line):
            test = self._identify(line)
            if test:
                self._named_test = test
                self._named_test_line = self.line_number

    def _starting_test(self, description: str, status: str) -> TestName | None:
        """Returns the test that a line with " ... " is about, or None if another tool printed it."""
        if self._named_test and self._named_test_line == self.line_number - 1:
            return self._named_test  # the description is its docstring
        if description.startswith("  ") and _TEST_NAME.match(description.lstrip()):  # a subtest
            return self._identify(description.lstrip())
        if _TEST_NAME.fullmatch(description) or (status in _OUTCOMES and "test" in description.lower()):
            return self._identify(description)
        return None

    def _identify(self, description: str) -> TestName | None:
        """Returns the test that the text names, and notes if the name shows that others never ran."""
        name = _TEST_NAME.match(description)
        if name is None:
            nose_name = _NOSE_TEST_NAME.match(description)
            if nose_name is None:
                return None
            return from_parts(nose_name["container"].removesuffix("."), nose_name["method"], runner=self.name)

        method = name["method"]
        container = name["container"]
        if container.startswith("unittest.loader."):  # the "method" is a module that could not be imported
            self._some_tests_never_ran = True
            return from_parts("", method, runner=self.name)
        if method in ("setUpClass", "setUpModule"):
            self._some_tests_never_ran = True
        if "." in container or method.startswith(("test", "setUp", "tearDown")):
            return from_parts(container.removesuffix(f".{method}"), method, runner=self.name)
        return None

    def _finish_run(self, tests_ran: int, totals_text: str) -> None:
        self.mark_running(None)
        totals = {word: int(count) for word, count in _TOTAL.findall(totals_text)}
        failures = totals.pop("failures", 0) + totals.pop("errors", 0)
        # The summary counts each failed subtest, so failed tests are counted from their headings instead.
        passed = tests_ran - sum(totals.values()) - self.failed_test_count
        stopped_early = (
            self._some_tests_never_ran
            or tests_ran == 0
            or tests_ran < self._tests_found
            or failures > self._headings_read
            or (failures > 0 and self._may_fail_fast)
        )
        self.finish(unnamed_passes=passed > self.recorded_passes, stopped_early=stopped_early)
        self._reset_run()


def _parse_status(status: str) -> Outcome | None:
    status = status.partition(" (")[0]  # some runners add the time
    if status.startswith(("skipped ", "SKIP")):
        return Outcome.SKIPPED
    return _OUTCOMES.get(status)
