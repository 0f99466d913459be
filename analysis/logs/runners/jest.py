"""Jest's default, verbose and GitHub Actions reporters."""

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Section
from analysis.logs.runners.rules import PatternRunner, SuiteStack, on, parse_counts, parse_duration
from analysis.results import Outcome, TestName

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
        self._file = ""
        self._file_failed = self._in_recap = self._stopped = False
        self._outline: SuiteStack | None = None  # while a file's tests are being listed
        self._retried_name = ""
        self._retries: list[tuple[str, Section]] = []  # printed before their file's name
        self._awaited: list[TestName] = []  # retried, and passed unless we hear otherwise

    def read_unmatched(self, line: str) -> None:
        if line[:1] not in " \t":
            self.section = self._outline = None
        elif self._outline is None:
            super().read_unmatched(line)
        elif title := line.lstrip():
            self._outline.enter(line[: -len(title)], title)
        else:
            self._outline = None

    @on(
        r" ?(PASS|FAIL) (.*\.(?:[cm]?[jt]sx?|coffee|vue))((?: \([^()]*+\))?)",
        "PASS test/cart.test.js",
        " FAIL   web  test/cart.test.ts (40.3 s, 212 MB heap size)",
    )
    def _file_ended(self, verdict: str, place: str, _measures: str) -> None:
        # A project's name may come first. Vitest's lines have the test's name after the file.
        if " > " not in place:
            self._enter_file(place.split()[-1], has_failed=verdict == "FAIL")
            self._outline = SuiteStack()

    @on(r"(?:##\[group\]|::group::)?Errors thrown in (.+)", "Errors thrown in test/cart.test.js")
    def _errors_grouped(self, file: str) -> None:
        self._enter_file(file, has_failed=True)

    @on(
        r"(  ++)([✓√✕×]|○ skipped|✎ todo) (.+?)(?: \(([\d.]++ ?m?s)\))?",
        "    ✓ adds prices (13 ms)",
        "    ○ skipped ships abroad",
    )
    def _listed(self, indent: str, mark: str, title: str, elapsed: str) -> None:
        if self._outline is None:
            self.read_unmatched(self.line)
            return
        outcome = Outcome.PASSED if mark in "✓√" else Outcome.FAILED if mark in "✕×" else Outcome.SKIPPED
        if outcome is Outcome.PASSED and not self.has_room:
            return
        self.record(
            self.make_test(self._outline.path_at(indent), title, self._file), outcome, parse_duration(elapsed)
        )

    @on(r"  ● (\S.*)", "  ● Cart › when empty › costs nothing", "  ● Test suite failed to run")
    def _failure_shown(self, name: str) -> None:
        self.section = self._outline = None
        # Some reporters name no files.
        is_failure = self._file_failed or (" › " in name and not self._file and not self.finished)
        if not is_failure or (name.startswith(_NOTICES) and " › " not in name):
            return
        if name.strip() == "Test suite failed to run":
            self._stopped = True
            test = self.make_test("", self._file, self._file)
        else:
            test = self._identify(name, " › ")
        if self._in_recap:
            self.section, self.section_indent = self.add_failure(test), "    "
        else:
            self.open_failure(test, indent=4)

    @on(r" ?LOGGING RETRY ERRORS ++(.+)", " LOGGING RETRY ERRORS  Stock > is reserved")
    def _retries_follow(self, name: str) -> None:
        self.section, self._outline, self._retried_name = None, None, name

    @on(r" ?RETRY \d++ ?", " RETRY 1 ")
    def _retry_shown(self) -> None:
        if self._retried_name:
            self.section, self.section_indent = self.new_section(), "    "
            self._retries.append((self._retried_name, self.section))

    @on(r"Summary of all failing tests", "Summary of all failing tests")
    def _recap_started(self) -> None:
        self.section, self._in_recap = None, True

    @on(r"Test Suites: (.*)", "Test Suites: 1 failed, 1 of 3 total")
    def _files_counted(self, summary: str) -> None:
        said = parse_counts(summary)
        finished_files = said.get("failed", 0) + said.get("skipped", 0) + said.get("passed", 0)
        if finished_files < said.get("total", 0):
            self.begin_if_finished()
            self.note_aborted()
        self.section = None

    @on(r"Tests: ++(.*\d total)", "Tests:       3 failed, 1 skipped, 3 passed, 7 total")
    def _tests_counted(self, summary: str) -> None:
        self.begin_if_finished()
        for test in self._awaited:
            if self.last_outcome(test) is Outcome.RETRIED:
                self.record(test, Outcome.PASSED)
        self.finish(
            unnamed_passes=parse_counts(summary).get("passed", 0) > self.recorded_passes,
            stopped_early=self._stopped,
        )
        self._file, self._awaited = "", []
        self._file_failed = self._in_recap = self._stopped = False

    def _enter_file(self, file: str, *, has_failed: bool) -> None:
        self.begin_if_finished()
        self._file, self._file_failed = file, has_failed
        for name, text in self._retries:
            test = self._identify(name, " > ")
            self.record(test, Outcome.RETRIED)
            self.add_failure(test, text)
            self._awaited.append(test)
        self._retries, self._retried_name = [], ""
        self.section = self._outline = None

    def _identify(self, name: str, separator: str) -> TestName:
        suites, _, title = name.rpartition(separator)
        return self.make_test(suites.replace(separator, " › "), title, self._file)
