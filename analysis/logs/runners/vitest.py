"""Vitest's default, verbose and dot reporters."""

import re
from math import nan

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.base import Section
from analysis.logs.runners.rules import PatternRunner, on, parse_counts, parse_duration
from analysis.results import Outcome, TestName

# test/cart.test.js:11:3
_PLACE = re.compile(r"(.+\.(?:[cm]?[jt]sx?|vue|svelte))(?::\d++){0,2}")
# adds prices 14ms (retry x1) 12 MB heap used
_MEASURES = re.compile(r"(?: {1,2}(?:[\d.]++m?s|\((?:retry|repeat) x\d++\)|\d++ MB heap used)){1,4}$")
_RETRIES = re.compile(r"\(retry x(\d\d?)\)")
_MOST_SHARING = 200
_MOST_CROSSED = 2000


class Vitest(PatternRunner):
    name = "vitest"
    markers = (" RUN  v", "⎯ Failed ", "⎯ Unhandled ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._file = ""  # whose tests are being listed
        self._crossed: dict[TestName, float] = {}  # listed as failed, and not yet explained
        self._sharing: list[Section] = []  # tests that failed alike get one error between them
        self._unhandled: Section | None = None
        self._stopped = False

    def read_unmatched(self, line: str) -> None:
        if self._unhandled:
            self._unhandled.add(line)
        for section in self._sharing:
            section.add(line)
        self.section = None
        if not line.startswith(" "):
            self._file = ""

    @on(r" ++RUN  v\d.*", " RUN  v3.2.4 /home/runner/work/shop/shop")
    def _started(self) -> None:
        self.begin_parallel_run()
        self._stopped = False

    @on(r" [✓❯↓×] (.+) \(\d++ tests?\b[^()]*+\).{0,40}", " ❯ test/cart.test.js (6 tests | 3 failed) 25ms")
    def _file_listed(self, place: str) -> None:
        self._file = _file_in(place)

    @on(
        r"( |   )([✓↓×]) (.+)",
        "   × Cart > applies a discount 14ms",
        " ✓ |unit| test/cart.test.js > Cart > adds prices 3ms (retry x1)",
    )
    def _test_listed(self, indent: str, mark: str, rest: str) -> None:
        measures = _MEASURES.search(rest, max(0, len(rest) - 80))
        name, measured = (rest[: measures.start()], measures[0]) if measures else (rest, "")
        test = self._identify(name) if " > " in name else None
        if test is None and indent != " " and self._file:
            test = self.make_test("", name, self._file)
        if test is None or self._sharing or self.finished:
            self.read_unmatched(self.line)
            return
        if mark == "×":
            if len(self._crossed) < _MOST_CROSSED:
                self._crossed[test] = parse_duration(measured)
            else:
                self.record(test, Outcome.FAILED, parse_duration(measured))
            return
        retries = _RETRIES.search(measured)
        for _ in range(int(retries[1]) if retries else 0):
            self.record(test, Outcome.RETRIED)
        self.record(test, Outcome.PASSED if mark == "✓" else Outcome.SKIPPED, parse_duration(measured))

    @on(
        r" FAIL  (.+)",
        " FAIL  test/cart.test.js > Cart > applies a discount",
        " FAIL  test/tax.test.js [ test/tax.test.js ]",
    )
    def _failure_shown(self, name: str) -> None:
        if " > " in name:
            test = self._identify(name)
        else:
            file = _file_in(name.rpartition(" [ ")[0])
            test = self.make_test("", file, file) if file else None
        if test:
            if self.section is None:
                self._sharing = []
            section = self.open_failure(test, self._crossed.pop(test, nan))
            if len(self._sharing) < _MOST_SHARING:
                self._sharing.append(section)

    @on(r"⎯++([^⎯]*+)⎯*+", "⎯⎯⎯⎯⎯⎯ Failed Suites 1 ⎯⎯⎯⎯⎯⎯⎯", "⎯⎯⎯⎯⎯⎯[1/4]⎯")
    def _rule_drawn(self, heading: str) -> None:
        self.section, self._sharing, self._file = None, [], ""
        self._stopped |= "Failed Suites" in heading
        self.extend_to_this_line()
        is_unhandled = heading.startswith(
            (" Unhandled Rejection", " Uncaught Exception", " Unhandled Error ")
        )
        self._keep_unhandled("Unhandled errors")
        self._unhandled = self.new_section() if is_unhandled else None

    @on(r'This error originated in "([^"]++)" test file.*', 'This error originated in "a.test.js" test file.')
    def _unhandled_traced(self, file: str) -> None:
        self._keep_unhandled(file, file)

    @on(r" ❯ .*:\d++", " ❯ total src/cart.js:3:11")
    def _frame_shown(self) -> None:
        self.extend_to_this_line()  # annotations repeat the errors after the summary
        self.read_unmatched(self.line)

    @on(r" ++Test Files  (.*)", " Test Files  2 failed | 1 passed (3)")
    def _files_counted(self, summary: str) -> None:
        # It goes to another stream than the errors, and can land among them.
        if _falls_short(summary):
            self.note_aborted()

    @on(r" ++(?:Start at|Duration)  .*", "   Start at  08:12:35")
    def _timed(self) -> None:
        """No part of an error."""

    @on(r" ++Tests  (\d.*|no tests)", "      Tests  3 failed | 3 passed | 1 skipped (7)")
    def _tests_counted(self, summary: str) -> None:
        self._crossed.clear()
        if _falls_short(summary):
            self.note_aborted()
        self.finish_parallel_run(
            unnamed_passes=parse_counts(summary).get("passed", 0) > self.recorded_passes,
            stopped_early=self._stopped,
        )

    def end(self) -> None:
        """Errors are printed last, so a run that was cut short has only the list."""
        for test, seconds in self._crossed.items():
            self.open_failure(test, seconds)
        super().end()

    def _keep_unhandled(self, title: str, file: str = "") -> None:
        """An error outside any test fails the run, so it must not hide behind a test that flaked."""
        if self._unhandled:
            self.add_failure(self.make_test("", title, file), self._unhandled)
        self._unhandled = None

    def _identify(self, name: str) -> TestName | None:
        place, _, titles = name.partition(" > ")
        file = _file_in(place)
        return self.make_test("", titles, file) if file else None


def _file_in(place: str) -> str:
    found = _PLACE.fullmatch(place.strip().rpartition(" ")[2])
    return found[1] if found else ""


def _falls_short(summary: str) -> bool:
    """Whether the parts of "1 failed | 3 passed (20)" leave some of the total out."""
    total = summary.rstrip(") ").rpartition("(")[2]
    return total.isdecimal() and sum(parse_counts(summary).values()) < int(total[:9])
