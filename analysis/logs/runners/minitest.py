"""Minitest and Rails, plain or verbose, and the spec and progress styles of minitest-reporters."""

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on, parse_counts, parse_duration
from analysis.results import Outcome

_OUTCOMES = {".": Outcome.PASSED, "PASS": Outcome.PASSED, "S": Outcome.SKIPPED, "SKIP": Outcome.SKIPPED}


class Minitest(PatternRunner):
    name = "minitest"
    markers = ("\nRun options: -", "Started with run options ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._heading_at = -1  # the line of the last "Failure:"
        self._class = ""
        self._stopped = False

    def read_unmatched(self, line: str) -> None:
        if self.section_indent and line[:1] not in " \t" and not line.startswith("Minitest::"):
            self.section = None
        if self.section and self.section_indent and line.startswith("Minitest::"):
            line = line.partition(": ")[2]
        super().read_unmatched(line)
        if not self.section and line[:1].isupper():
            self._class = line

    @on(r"(?:Run options:|Started with run options) -.*", "Run options: --seed 1")
    def _started(self) -> None:
        self.begin_parallel_run()
        self._stopped = False

    @on(r"(?: *+\d++\) )?(Failure|Error|Skipped):", "  1) Failure:", "Error:")
    def _heading(self, kind: str) -> None:
        self.section, self._heading_at = None, -1 if kind == "Skipped" else self.line_number

    @on(
        r"([A-Z][^#]*+)#(.+?) = (?:([\d.]++ s) = ([.SFE]))?",
        "CartTest#test_adds_prices = 0.00 s = .",
        "CartTest#test_waits_for_payment = ",
    )
    def _listed(self, owner: str, title: str, elapsed: str, mark: str) -> None:
        self.section = None
        if mark:
            self.record(
                self.make_test(owner, title), _OUTCOMES.get(mark, Outcome.FAILED), parse_duration(elapsed)
            )
        else:
            self.mark_running(self.make_test(owner, title))

    @on(r"([^\s#][^#]*+)#(.+):", "CartTest#test_applies_a_discount [test/cart_test.rb:19]:")
    def _failure_shown(self, owner: str, rest: str) -> None:
        if self._heading_at != self.line_number - 1:
            self.read_unmatched(self.line)
            return
        has_place = rest.endswith("]") and " [" in rest
        section = self.open_failure(self.make_test(owner, rest.rpartition(" [")[0] if has_place else rest))
        if has_place:  # an assertion has no backtrace
            section.add(self.line)

    @on(
        r"  (\S.*?)(?<! ) *+(PASS|SKIP|FAIL|ERROR) \(([\d.]++s)\)",
        "  test_applies_a_discount                    FAIL (0.00s)",
    )
    def _listed_as_spec(self, title: str, verdict: str, elapsed: str) -> None:
        self._reported(self._class, title, verdict, elapsed)

    @on(r" ?(SKIP|FAIL|ERROR) ([^#]++)#(.+) \(([\d.]++s)\)", " FAIL CartTest#test_applies_a_discount (0.01s)")
    def _listed_as_progress(self, verdict: str, owner: str, title: str, elapsed: str) -> None:
        self._reported(owner, title, verdict, elapsed)

    @on(
        r"(?:bin/)?rails test \S++|Finished in \d.*|(Interrupted)\. Exiting.*",
        "bin/rails test test/cart_test.rb:18",
    )
    def _text_ended(self, interrupted: str) -> None:
        self.section = None
        if interrupted:
            self._stopped = True
            self.note_aborted()

    @on(
        r"\d++ (?:runs|tests), \d++ assertions, \d++ failures.*",
        "4 runs, 2 assertions, 1 failures, 1 errors, 1 skips",
    )
    def _counted(self) -> None:
        said = parse_counts(self.line)
        passed = said.get("runs", said.get("tests", 0)) - sum(
            said.get(w, 0) for w in ("failures", "errors", "skips")
        )
        self.finish_parallel_run(unnamed_passes=passed > self.recorded_passes, stopped_early=self._stopped)

    def _reported(self, owner: str, title: str, verdict: str, elapsed: str) -> None:
        test, self.section = self.make_test(owner, title), None
        if verdict in _OUTCOMES:
            self.record(test, _OUTCOMES[verdict], parse_duration(elapsed))
        else:
            self.open_failure(test, parse_duration(elapsed), indent=8)
