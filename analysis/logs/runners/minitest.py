"""Reads Minitest and Rails, plain or verbose, and the spec and progress styles of minitest-reporters.

For example, with --verbose:

    Run options: --verbose --seed 1
    CartTest#test_applies_a_discount = 0.00 s = F

      1) Failure:
    CartTest#test_applies_a_discount [test/cart_test.rb:19]:
    Expected: 9

    1 runs, 1 assertions, 1 failures, 0 errors, 0 skips
"""

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on, parse_counts, parse_duration
from analysis.results import Outcome

# Any other status is a failure.
_OUTCOMES = {".": Outcome.PASSED, "PASS": Outcome.PASSED, "S": Outcome.SKIPPED, "SKIP": Outcome.SKIPPED}


class Minitest(PatternRunner):
    name = "minitest"
    markers = ("\nRun options: -", "Started with run options ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._failure_heading_line: int | None = None  # of the last "Failure:" or "Error:"
        self._class_name = ""  # the spec style prints a class once, above its tests
        self._stopped_early = False

    def read_unmatched(self, line: str) -> None:
        # Only minitest-reporters indents a failure's text, and may label it: "Minitest::Assertion: …"
        if self.section and self.section_indent:
            if line.startswith("Minitest::"):
                line = line.partition(": ")[2]
            elif line[:1] not in " \t":  # neither indented nor empty
                self.section = None
        super().read_unmatched(line)
        if not self.section and line[:1].isupper():
            self._class_name = line

    @on(r"(?:Run options:|Started with run options) -.*", "Run options: --seed 1")
    def _on_run_start(self) -> None:
        self.begin_parallel_run()
        self._stopped_early = False

    @on(r"(?: *+\d++\) )?(Failure|Error|Skipped):", "  1) Failure:", "Error:")
    def _on_heading(self, kind: str) -> None:
        self.section = None
        self._failure_heading_line = None if kind == "Skipped" else self.line_number

    @on(
        r"([A-Z][^#]*+)#(.+?) =(?: ([\d.]++ s) = ([.SFE])| ?)",
        "CartTest#test_adds_prices = 0.00 s = .",
        "CartTest#test_waits_for_payment = ",
    )
    def _on_verbose_line(self, class_name: str, title: str, elapsed: str, status: str) -> None:
        self.section = None
        test = self.make_test(class_name, title)
        if status:
            self.record(test, _OUTCOMES.get(status, Outcome.FAILED), parse_duration(elapsed))
        else:
            self.mark_running(test)

    @on(r"([^\s#][^#]*+)#(.+):", "CartTest#test_applies_a_discount [test/cart_test.rb:19]:")
    def _on_failed_test_name(self, class_name: str, rest: str) -> None:
        if self._failure_heading_line != self.line_number - 1:
            self.read_unmatched(self.line)
        elif rest.endswith("]") and " [" in rest:
            title = rest.rpartition(" [")[0]
            section = self.open_failure(self.make_test(class_name, title))
            section.add(self.line)  # an assertion has no backtrace, so only this line says where it is
        else:
            self.open_failure(self.make_test(class_name, rest))

    @on(
        r"  (\S.*?)(?<! ) *+(PASS|SKIP|FAIL|ERROR) \(([\d.]++s)\)",
        "  test_applies_a_discount                    FAIL (0.00s)",
    )
    def _on_spec_style_result(self, title: str, status: str, elapsed: str) -> None:
        self._record_result(self._class_name, title, status, elapsed)

    @on(r" ?(SKIP|FAIL|ERROR) ([^#]++)#(.+) \(([\d.]++s)\)", " FAIL CartTest#test_applies_a_discount (0.01s)")
    def _on_progress_style_result(self, status: str, class_name: str, title: str, elapsed: str) -> None:
        self._record_result(class_name, title, status, elapsed)

    @on(
        r"(?:bin/)?rails test \S++|Finished in \d.*|[.SFE]*+(Interrupted)\. Exiting.*",
        "bin/rails test test/cart_test.rb:18",
        "..FInterrupted. Exiting...",
    )
    def _on_failure_end(self, interrupted: str) -> None:
        self.section = None
        if interrupted:
            self._stopped_early = True
            self.note_aborted()

    @on(
        r"\d++ (?:runs|tests), \d++ assertions, \d++ failures.*",
        "4 runs, 2 assertions, 1 failures, 1 errors, 1 skips",
    )
    def _on_summary(self) -> None:
        totals = parse_counts(self.line)
        ran = totals.get("runs", totals.get("tests", 0))
        passed = ran - totals.get("failures", 0) - totals.get("errors", 0) - totals.get("skips", 0)
        self.finish_parallel_run(
            unnamed_passes=passed > self.recorded_passes, stopped_early=self._stopped_early
        )

    def _record_result(self, class_name: str, title: str, status: str, elapsed: str) -> None:
        self.section = None
        test = self.make_test(class_name, title)
        if status in _OUTCOMES:
            self.record(test, _OUTCOMES[status], parse_duration(elapsed))
        else:
            self.open_failure(test, parse_duration(elapsed), indent=8)
