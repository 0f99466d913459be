"""Reads Jest's default, verbose and GitHub Actions reporters.

For example, with --verbose:

    FAIL test/cart.test.js
      Cart
        ✓ adds prices (13 ms)
        ✕ applies a discount (2 ms)

      ● Cart › applies a discount

        expect(received).toBe(expected)

    Test Suites: 1 failed, 1 total
    Tests:       1 failed, 1 passed, 2 total
"""

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Section
from analysis.logs.runners.rules import PatternRunner, SuiteStack, on, parse_counts, parse_duration
from analysis.results import Outcome, TestName

# Any other mark is that of a skipped test.
_OUTCOMES = {"✓": Outcome.PASSED, "√": Outcome.PASSED, "✕": Outcome.FAILED, "×": Outcome.FAILED}
# These headings look like a failed test's.
_NOTICES = ("Console", "Cannot log after", "Deprecation Warning", "Validation Warning", "process.exit called")


class Jest(PatternRunner):
    name = "jest"
    markers = (
        "\nFAIL ",
        "\nPASS ",
        "\n FAIL ",
        "\n PASS ",
        "LOGGING RETRY ERRORS",
        "Errors thrown in ",
        "\n  ● ",
    )

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._suites: SuiteStack | None = None  # set while a file's tests are being listed
        # A retry's error is printed before its file is named, so it waits here with its test's name.
        self._retried_name = ""
        self._retry_errors: list[tuple[str, Section]] = []
        self._reset_run()

    def _reset_run(self) -> None:
        self._file = ""
        self._file_failed = False
        self._retried_tests: list[TestName] = []  # each passed in the end, unless it is shown as failed
        self._in_failure_summary = False
        self._stopped_early = False
        self._last_failure: tuple[TestName, Section] | None = None

    def read_unmatched(self, line: str) -> None:
        if line[:1] not in " \t":  # neither indented nor empty
            self.section = None
            self._suites = None
        elif self._suites is None:
            super().read_unmatched(line)
        else:
            title = line.lstrip()
            if title:
                indent = line.removesuffix(title)
                self._suites.enter(indent, title)
            else:
                self._suites = None

    @on(
        r" ?(PASS|FAIL) (.*\.(?:[cm]?[jt]sx?|coffee|vue))(?: \([^()]*+\))?",
        "PASS test/cart.test.js",
        " FAIL   web  test/cart.test.ts (40.3 s, 212 MB heap size)",
    )
    def _on_file_result(self, status: str, project_and_file: str) -> None:
        if " > " in project_and_file:
            return  # Vitest's line, which has a test's name after the file
        self._enter_file(project_and_file.split()[-1], has_failed=status == "FAIL")
        self._suites = SuiteStack()

    @on(r"(?:##\[group\]|::group::)?Errors thrown in (.+)", "Errors thrown in test/cart.test.js")
    def _on_github_error_group(self, file: str) -> None:
        self._enter_file(file, has_failed=True)

    @on(
        r"(  ++)([✓√✕×]|○ skipped|✎ todo) (.+?)(?: \(([\d.]++ ?m?s)\))?",
        "    ✓ adds prices (13 ms)",
        "    ○ skipped ships abroad",
    )
    def _on_test_result(self, indent: str, mark: str, title: str, elapsed: str) -> None:
        if self._suites is None:
            self.read_unmatched(self.line)
            return
        outcome = _OUTCOMES.get(mark, Outcome.SKIPPED)
        if outcome is Outcome.PASSED and not self.has_room:
            return
        test = self.make_test(self._suites.path_at(indent), title, self._file)
        self.record(test, outcome, parse_duration(elapsed))

    @on(r"  ● (\S.*)", "  ● Cart › when empty › costs nothing", "  ● Test suite failed to run")
    def _on_heading(self, heading: str) -> None:
        self.section = None
        self._suites = None
        if not self._is_failure_heading(heading):
            return
        if heading.strip() == "Test suite failed to run":
            self._stopped_early = True
            test = self.make_test("", self._file, self._file)
        else:
            test = self._identify(heading, separator=" › ")
        if self._last_failure and self._last_failure[0] == test:  # a second error, as from `afterEach`
            self.section = self._last_failure[1]
            self.section.add_next_failure()
        elif self._in_failure_summary:  # which repeats failures, so this is no new try
            self.section = self.add_failure(test)
            self.section_indent = "    "
        else:
            self.section = self.open_failure(test, indent=4)
        self._last_failure = (test, self.section)

    @on(r" ?LOGGING RETRY ERRORS ++(.+)", " LOGGING RETRY ERRORS  Stock > is reserved")
    def _on_retried_test(self, name: str) -> None:
        self.section = None
        self._suites = None
        self._retried_name = name

    @on(r" ?RETRY \d++ ?", " RETRY 1 ")
    def _on_retry_error(self) -> None:
        if self._retried_name:
            self.section = self.new_section()
            self.section_indent = "    "
            self._retry_errors.append((self._retried_name, self.section))

    @on(r"Summary of all failing tests", "Summary of all failing tests")
    def _on_failure_summary(self) -> None:
        self.section = None
        self._in_failure_summary = True
        self._last_failure = None

    @on(r"Test Suites: (.*)", "Test Suites: 1 failed, 1 of 3 total")
    def _on_file_totals(self, summary: str) -> None:
        totals = parse_counts(summary)
        finished_files = totals.get("failed", 0) + totals.get("skipped", 0) + totals.get("passed", 0)
        if finished_files < totals.get("total", 0):
            self.begin_if_finished()
            self.note_aborted()
        self.section = None

    @on(r"Tests: ++(.*\d total)", "Tests:       3 failed, 1 skipped, 3 passed, 7 total")
    def _on_test_totals(self, summary: str) -> None:
        self.begin_if_finished()
        for test in self._retried_tests:
            if self.last_outcome(test) is Outcome.RETRIED:
                self.record(test, Outcome.PASSED)
        passed = parse_counts(summary).get("passed", 0)
        self.finish(unnamed_passes=passed > self.recorded_passes, stopped_early=self._stopped_early)
        self._reset_run()

    def _is_failure_heading(self, heading: str) -> bool:
        has_suite = " › " in heading
        if heading.startswith(_NOTICES) and not has_suite:
            return False
        if self._file_failed:
            return True
        # Some reporters name no files.
        return has_suite and not self._file and not self.finished

    def _enter_file(self, file: str, *, has_failed: bool) -> None:
        self.begin_if_finished()
        self._file = file
        self._file_failed = has_failed
        self._last_failure = None
        for name, section in self._retry_errors:
            test = self._identify(name, separator=" > ")
            self.record(test, Outcome.RETRIED)
            self.add_failure(test, section)
            self._retried_tests.append(test)
        self._retry_errors = []
        self._retried_name = ""
        self.section = None
        self._suites = None

    def _identify(self, name: str, separator: str) -> TestName:
        suites, _, title = name.rpartition(separator)
        return self.make_test(suites.replace(separator, " › "), title, self._file)
