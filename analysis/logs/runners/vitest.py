"""Reads Vitest's default, verbose and dot reporters.

For example:

     RUN  v3.2.4 /home/runner/work/shop/shop
     ❯ test/cart.test.js (2 tests | 1 failed) 25ms
       × Cart > applies a discount 14ms

    ⎯⎯⎯⎯⎯⎯ Failed Tests 1 ⎯⎯⎯⎯⎯⎯⎯
     FAIL  test/cart.test.js > Cart > applies a discount
    AssertionError: expected 10 to be 9
    ⎯⎯⎯⎯⎯⎯[1/1]⎯

     Test Files  1 failed (1)
          Tests  1 failed | 1 passed (2)
"""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Section
from analysis.logs.runners.rules import PatternRunner, on, parse_counts, parse_duration
from analysis.results import Outcome, TestName

# test/cart.test.js:11:3
_LOCATION = re.compile(r"(?P<file>.+\.(?:[cm]?[jt]sx?|vue|svelte))(?::\d++){0,2}")
# The end of: adds prices 14ms (retry x1) 12 MB heap used
_STATISTICS = re.compile(r"(?: {1,2}(?:[\d.]++m?s|\((?:retry|repeat) x\d++\)|\d++ MB heap used)){1,4}$")
_MAX_STATISTICS_LENGTH = 80
# (retry x1)
_RETRIES = re.compile(r"\(retry x(?P<count>\d\d?)\)")
_OUTCOMES = {"✓": Outcome.PASSED, "↓": Outcome.SKIPPED, "×": Outcome.FAILED}
_UNHANDLED_HEADINGS = (" Unhandled Rejection", " Uncaught Exception", " Unhandled Error ")
_MAX_OPEN_SECTIONS = 200
_MAX_LISTED_FAILURES = 2000


class Vitest(PatternRunner):
    name = "vitest"
    markers = (" RUN  v", "⎯ Failed ", "⎯ Unhandled ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._file = ""  # whose tests are being listed
        self._in_listed_error = False  # in that list, where an error's further lines aren't indented
        self._listed_failures: dict[TestName, str] = {}  # with their statistics, until their errors come
        self._open_sections: list[Section] = []  # tests that failed alike get one error between them
        self._section_of: dict[TestName, Section] = {}  # a test's further errors come under more headings
        self._unhandled_error: Section | None = None
        self._stopped_early = False

    def read_unmatched(self, line: str) -> None:
        if self._unhandled_error:
            self._unhandled_error.add(line)
        for section in self._open_sections:
            section.add(line)
        self.section = None
        if line.startswith("     → "):
            self._in_listed_error = True
        elif not line.startswith(" ") and not self._in_listed_error:
            self._file = ""

    @on(r" ++RUN  v\d\S*+(.*)", " RUN  v3.2.4 /home/runner/work/shop/shop")
    def _on_run_start(self, folder: str) -> None:
        self.begin_parallel_run()
        self._section_of = {}
        self.note_folder(folder)
        self._stopped_early = False

    @on(r" [✓❯↓×] (.+) \(\d++ tests?\b[^()]*+\).{0,40}", " ❯ test/cart.test.js (6 tests | 3 failed) 25ms")
    def _on_file_result(self, location: str) -> None:
        self._file = _parse_file(location)
        self._in_listed_error = False

    @on(
        r"( |   )([✓↓×]) (.+)",
        "   × Cart > applies a discount 14ms",
        " ✓ |unit| test/cart.test.js > Cart > adds prices 3ms (retry x1)",
    )
    def _on_test_result(self, indent: str, mark: str, rest: str) -> None:
        name, statistics = _split_off_statistics(rest)
        test = self._identify(name)
        if test is None and indent != " " and self._file:  # it is listed below its file
            test = self.make_test("", name, self._file)
        if test is None or self._open_sections or self.finished:
            self.read_unmatched(self.line)
            return

        self._in_listed_error = False
        if mark == "×" and len(self._listed_failures) < _MAX_LISTED_FAILURES:
            self._listed_failures[test] = statistics
        else:
            self._record_retries(test, statistics)
            self.record(test, _OUTCOMES[mark], parse_duration(statistics))

    @on(r" {5,}+✓ (.+ \(retry x\d++\).{0,40})", "       ✓ reserves 9ms (retry x2)")
    def _on_nested_retry(self, rest: str) -> None:
        """Reads the default reporter of Vitest 4, which indents a test in place of naming its suites."""
        if not self._file or self._open_sections or self.finished:
            self.read_unmatched(self.line)
            return
        title, statistics = _split_off_statistics(rest)
        test = self.make_test("", f"… > {title}", self._file)
        self._record_retries(test, statistics)
        self.record(test, Outcome.PASSED, parse_duration(statistics))

    @on(
        r" FAIL  (.+)",
        " FAIL  test/cart.test.js > Cart > applies a discount",
        " FAIL  test/tax.test.js [ test/tax.test.js ]",
    )
    def _on_failure_heading(self, name: str) -> None:
        test = self._identify(name) if " > " in name else self._identify_whole_file(name)
        if test is None:
            return
        if self.section is None:  # it is set only if no text has come since the last heading
            self._open_sections = []
        section = self._section_of.get(test)
        if section is None:
            section = self._open_listed_failure(test, self._listed_failures.pop(test, ""))
            self._section_of[test] = section
        elif section in self._open_sections:
            return
        else:
            section.add_next_failure()
            self.section = section
        if len(self._open_sections) < _MAX_OPEN_SECTIONS:
            self._open_sections.append(section)

    @on(r"⎯++([^⎯]*+)⎯*+", "⎯⎯⎯⎯⎯⎯ Failed Suites 1 ⎯⎯⎯⎯⎯⎯⎯", "⎯⎯⎯⎯⎯⎯[1/4]⎯")
    def _on_divider(self, heading: str) -> None:
        self.section = None
        self._open_sections = []
        self._file = ""
        if "Failed Suites" in heading:
            self._stopped_early = True
        self.extend_to_this_line()
        self._record_unhandled_error("Unhandled errors")
        if heading.startswith(_UNHANDLED_HEADINGS):
            self._unhandled_error = self.new_section()

    @on(r'This error originated in "([^"]++)" test file.*', 'This error originated in "a.test.js" test file.')
    def _on_unhandled_error_origin(self, file: str) -> None:
        self._record_unhandled_error(title=file, file=file)

    @on(r" ❯ .*:\d++", " ❯ total src/cart.js:3:11")
    def _on_frame(self) -> None:
        self.extend_to_this_line()  # annotations repeat the errors after the summary
        self.read_unmatched(self.line)

    @on(r" ++Test Files  (.*)", " Test Files  2 failed | 1 passed (3)")
    def _on_file_totals(self, summary: str) -> None:
        # It goes to another stream than the errors, and can land among them, so it closes no section.
        if _is_incomplete(summary):
            self.note_aborted()

    @on(r" ++(?:Start at|Duration)  .*", "   Start at  08:12:35")
    def _on_timing(self) -> None:
        """Drops the line, which can land inside an error and is no part of it."""

    @on(r" ++Tests  (\d.*|no tests)", "      Tests  3 failed | 3 passed | 1 skipped (7)")
    def _on_test_totals(self, summary: str) -> None:
        self._listed_failures.clear()
        if _is_incomplete(summary):
            self.note_aborted()
        passed = parse_counts(summary).get("passed", 0)
        self.finish_parallel_run(
            unnamed_passes=passed > self.recorded_passes, stopped_early=self._stopped_early
        )

    def end(self) -> None:
        # Errors are printed last, so a run that was cut short has only listed its failures.
        for test, statistics in self._listed_failures.items():
            self._open_listed_failure(test, statistics)
        super().end()

    def _open_listed_failure(self, test: TestName, statistics: str) -> Section:
        self._record_retries(test, statistics)
        return self.open_failure(test, parse_duration(statistics))

    def _record_retries(self, test: TestName, statistics: str) -> None:
        retries = _RETRIES.search(statistics)
        if retries:
            for _ in range(int(retries["count"])):
                self.record(test, Outcome.RETRIED)

    def _record_unhandled_error(self, title: str, file: str = "") -> None:
        """Records an error outside any test as a failure, so that it can't hide behind a flaky test."""
        if self._unhandled_error:
            test = self.make_test("", title, file)
            if test in self._section_of:
                self._section_of[test].add_next_failure(self._unhandled_error.text)
            else:
                self._section_of[test] = self.add_failure(test, self._unhandled_error)
        self._unhandled_error = None

    def _identify(self, name: str) -> TestName | None:
        """Returns the test in "test/cart.test.js > Cart > adds prices", or None if no file is named."""
        location, separator, titles = name.partition(" > ")
        if not separator:
            return None
        file = _parse_file(location)
        if not file:
            return None
        return self.make_test("", titles, file)

    def _identify_whole_file(self, name: str) -> TestName | None:
        """Returns a test that stands for the file in "test/tax.test.js [ test/tax.test.js ]"."""
        file = _parse_file(name.rpartition(" [ ")[0])
        if not file:
            return None
        return self.make_test("", file, file)


def _split_off_statistics(text: str) -> tuple[str, str]:
    """Splits "adds prices 14ms (retry x1)" into the test's name and the rest."""
    statistics = _STATISTICS.search(text, max(0, len(text) - _MAX_STATISTICS_LENGTH))
    if not statistics:
        return text, ""
    return text[: statistics.start()], statistics[0]


def _parse_file(location: str) -> str:
    """Returns the file in "|unit| test/cart.test.js:11:3", or "" if there is none."""
    last_word = location.strip().rpartition(" ")[2]
    match = _LOCATION.fullmatch(last_word)
    if not match:
        return ""
    return match["file"]


def _is_incomplete(summary: str) -> bool:
    """True if the parts of "1 failed | 3 passed (20)" add up to less than its total."""
    total = summary.rstrip(") ").rpartition("(")[2]
    return total.isdecimal() and sum(parse_counts(summary).values()) < int(total[:9])
