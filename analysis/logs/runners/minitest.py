"""Minitest and Rails, plain or verbose, and the spec and progress styles of minitest-reporters."""

from analysis.logs.runners.rules import RuledRunner, counts, duration, on
from analysis.logs.tally import Tally
from analysis.results import Outcome

_OUTCOMES = {".": Outcome.PASSED, "PASS": Outcome.PASSED, "S": Outcome.SKIPPED, "SKIP": Outcome.SKIPPED}


class Minitest(RuledRunner):
    name = "minitest"
    markers = ("\nRun options: -", "Started with run options ")

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._heading_at = -1  # the line of the last "Failure:"
        self._class = ""
        self._stopped = False

    def other(self, line: str) -> None:
        if self.margin and line[:1] not in " \t" and not line.startswith("Minitest::"):
            self.section = None
        if self.section and self.margin and line.startswith("Minitest::"):
            line = line.partition(": ")[2]
        super().other(line)
        if not self.section and line[:1].isupper():
            self._class = line

    @on(r"(?:Run options:|Started with run options) -.*", "Run options: --seed 1")
    def _started(self) -> None:
        self.announce()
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
            self.record(self.test(owner, title), _OUTCOMES.get(mark, Outcome.FAILED), duration(elapsed))
        else:
            self.running(self.test(owner, title))

    @on(r"([^\s#][^#]*+)#(.+):", "CartTest#test_applies_a_discount [test/cart_test.rb:19]:")
    def _failure_shown(self, owner: str, rest: str) -> None:
        if self._heading_at != self.line_number - 1:
            self.other(self.line)
            return
        has_place = rest.endswith("]") and " [" in rest
        section = self.fail(self.test(owner, rest.rpartition(" [")[0] if has_place else rest))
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
        said = counts(self.line)
        passed = said.get("runs", said.get("tests", 0)) - sum(
            said.get(w, 0) for w in ("failures", "errors", "skips")
        )
        self.sum_up(unnamed_passes=passed > self.passes, stopped_early=self._stopped)

    def _reported(self, owner: str, title: str, verdict: str, elapsed: str) -> None:
        test, self.section = self.test(owner, title), None
        if verdict in _OUTCOMES:
            self.record(test, _OUTCOMES[verdict], duration(elapsed))
        else:
            self.fail(test, duration(elapsed), margin=8)
