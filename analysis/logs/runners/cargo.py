"""cargo test, and other users of Rust's built-in test harness."""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.nextest import RUN_STARTED
from analysis.logs.runners.rules import BufferedOutput, PatternRunner, on, parse_counts
from analysis.results import Outcome, TestName

_OUTCOMES = {"ok": Outcome.PASSED, "FAILED": Outcome.FAILED, "ignored": Outcome.SKIPPED}
# src/lib.rs - total (line 12)
_DOC_LINE = re.compile(r" ?\(line \d++\)$")


class Cargo(PatternRunner):
    name = "cargo"
    markers = ("\nrunning ", "\ntest result: ", " tests across ", " test across ")
    lookback = 5

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        # Cargo writes to another stream than the tests, so its lines can come a little early or late.
        self._binary = self._next_binary = ""
        self._gave_up = False
        self._in_nextest = self._in_binary = False
        self._uncaptured: tuple[TestName, BufferedOutput] | None = (
            None  # a test that prints before its result
        )

    def read_unmatched(self, line: str) -> None:
        if self._uncaptured:
            self._uncaptured[1].add(line)
        else:
            super().read_unmatched(line)

    @on(RUN_STARTED, "    Starting 5 tests across 2 binaries")
    def _nextest_started(self) -> None:
        """nextest shows the harness's output for each test that it has already reported."""
        self._in_nextest = True

    @on(
        r" ++(?:Running (?:[^()]*+\()?\S*[/\\]([\w-]+)-[0-9a-f]{16}(?:\.exe)?\)?|(Doc-tests \S++))",
        "     Running unittests src/lib.rs (target/debug/deps/shop-507999230d6984fa)",
        "   Doc-tests shop",
    )
    def _binary_named(self, binary: str, docs: str) -> None:
        self._next_binary, self._in_nextest = binary or docs.split()[1], False
        if self._in_binary and not self._binary:
            self._binary, self._next_binary = self._next_binary, ""

    @on(r"running \d++ tests?", "running 5 tests")
    def _started(self) -> None:
        if not self._in_nextest and not self.section:
            self.begin()
            self._in_binary, self._uncaptured = True, None
            self._binary, self._next_binary = self._next_binary, ""

    @on(
        r"test (\S.*?) \.\.\.(?: (ok|FAILED|ignored)(?:, .*| <[\d.]++s>)?| (.*))?",
        "test tests::ships_abroad ... ignored, no carrier",
        "test tests::applies_a_discount ... discount: 10%",
    )
    def _listed(self, name: str, verdict: str, output: str) -> None:
        if not self._in_binary or self.section:
            self.read_unmatched(self.line)
        elif verdict:
            if verdict != "ok" or self.has_room:
                self.record(self._identify(name), _OUTCOMES[verdict])
        elif not output.startswith("bench:"):
            self._uncaptured = self._identify(name), BufferedOutput(self.line_number)
            self._uncaptured[1].add(output)
            self.mark_running(self._uncaptured[0])

    @on(r"(ok|FAILED)", "FAILED")
    def _uncaptured_ended(self, verdict: str) -> None:
        if self._uncaptured is None:
            self.read_unmatched(verdict)
            return
        (test, text), self._uncaptured = self._uncaptured, None
        self.record(test, _OUTCOMES[verdict])
        if verdict == "FAILED":
            self.add_buffered_failure(test, text)

    @on(r"test (\S++) has been running for over .*", "test tests::waits has been running for over 60 seconds")
    def _slow(self, name: str) -> None:
        if self._in_binary:
            self.mark_running(self._identify(name))

    @on(r"---- (.+) stdout ----", "---- tests::applies_a_discount stdout ----")
    def _output_shown(self, name: str) -> None:
        test = self._identify(name)
        # --show-output prints the same heading for tests that passed.
        self.section = self._uncaptured = None
        if self._in_binary and self.last_outcome(test) is not Outcome.PASSED:
            self.open_failure(test)

    @on(r"(?:failures|successes):", "failures:")
    def _list_started(self) -> None:
        self.section = self._uncaptured = None

    @on(
        r"thread '([^']++)'(?: \(\d++\))? has overflowed its stack",
        "thread 'tests::nests' has overflowed its stack",
    )
    def _overflowed(self, name: str) -> None:
        if self._in_binary and not self.section and name not in ("main", "<unknown>"):
            self._uncaptured = None
            self.add_failure(self._identify(name)).add(self.line)
        else:
            self.read_unmatched(self.line)

    @on(r"test result: \w++\. (.*)", "test result: FAILED. 2 passed; 2 failed; 1 ignored; 0 measured")
    def _counted(self, summary: str) -> None:
        if self._in_binary and not self.section:
            self._in_binary = False
            self.finish(unnamed_passes=parse_counts(summary).get("passed", 0) > self.recorded_passes)

    @on(r"error: (?:doc)?test failed, to rerun .*", "error: test failed, to rerun pass `--lib`")
    def _binary_failed(self) -> None:
        """The binaries after a failed one don't run. One that ends without a result has crashed."""
        if self._uncaptured:
            self.add_buffered_failure(*self._uncaptured)
        self._gave_up, self._uncaptured = True, None

    @on(r"error: \d++ targets? failed:", "error: 3 targets failed:")
    def _ran_every_binary(self) -> None:
        """With --no-fail-fast, cargo goes on after a failed binary and lists them all at the end."""
        self._gave_up = False

    def end(self) -> None:
        if self._gave_up:
            self.note_aborted()
            self.mark_stopped_early()

    def _identify(self, name: str) -> TestName:
        name = name.removesuffix(" - should panic").removesuffix(" - compile fail").removesuffix(" - compile")
        test = self.make_test(self._binary, name)
        # An example in the docs stays the same test when lines are added above it.
        if name.endswith(")"):
            return test._replace(key=self.make_test(self._binary, _DOC_LINE.sub("", name)).key)
        return test
