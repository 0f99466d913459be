"""Reads `cargo test`, and other users of Rust's built-in test harness.

For example:

         Running unittests src/lib.rs (target/debug/deps/shop-507999230d6984fa)
    running 2 tests
    test tests::adds_prices ... ok
    test tests::applies_a_discount ... FAILED

    ---- tests::applies_a_discount stdout ----
    thread 'tests::applies_a_discount' panicked at src/lib.rs:21:9:

    test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured
"""

import re
from typing import NamedTuple

from analysis.logs.collector import ResultCollector
from analysis.logs.runners import nextest
from analysis.logs.runners.rules import BufferedOutput, PatternRunner, on, parse_counts
from analysis.results import Outcome, TestName

_OUTCOMES = {"ok": Outcome.PASSED, "FAILED": Outcome.FAILED, "ignored": Outcome.SKIPPED}
# The end of a doc test's name: src/lib.rs - total (line 12)
_DOC_TEST_LINE = re.compile(r" ?\(line \d++\)$")


class _PrintingTest(NamedTuple):
    """A test whose output comes between its name and its result, as with --nocapture."""

    test: TestName
    output: BufferedOutput


class Cargo(PatternRunner):
    name = "cargo"
    markers = ("\nrunning ", "\ntest result: ", " tests across ", " test across ")
    lookback = 5

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        # Cargo names a test binary on another stream than the tests use, so a little early or late.
        self._binary = ""
        self._next_binary = ""
        self._in_binary = False
        self._in_nextest = False
        self._skipped_later_binaries = False
        self._printing: _PrintingTest | None = None

    def read_unmatched(self, line: str) -> None:
        if self._printing:
            self._printing.output.add(line)
        else:
            super().read_unmatched(line)

    @on(nextest.RUN_START, "    Starting 5 tests across 2 binaries")
    def _on_nextest_start(self) -> None:
        """nextest shows the harness's output for tests that it has already reported, so that is ignored."""
        self._in_nextest = True

    @on(
        r" ++(?:Running (?:[^()]*+\()?\S*[/\\]([\w-]+)-[0-9a-f]{16}(?:\.exe)?\)?|(Doc-tests \S++))",
        "     Running unittests src/lib.rs (target/debug/deps/shop-507999230d6984fa)",
        "   Doc-tests shop",
    )
    def _on_binary_name(self, binary: str, doc_tests: str) -> None:
        self._in_nextest = False
        self._next_binary = binary or doc_tests.split()[1]
        if self._in_binary and not self._binary:
            self._use_next_binary()

    @on(r"running \d++ tests?", "running 5 tests")
    def _on_binary_start(self) -> None:
        if self._in_nextest or self.section:
            return
        self.begin()
        self._in_binary = True
        self._printing = None
        self._use_next_binary()

    @on(
        r"test (\S.*?) \.\.\.(?: (ok|FAILED|ignored)(?:, .*| <[\d.]++s>)?| (.*))?",
        "test tests::ships_abroad ... ignored, no carrier",
        "test tests::applies_a_discount ... discount: 10%",
    )
    def _on_test(self, name: str, status: str, output: str) -> None:
        if not self._in_binary or self.section:
            self.read_unmatched(self.line)
        elif status:
            if status != "ok" or self.has_room:
                self.record(self._identify(name), _OUTCOMES[status])
        elif not output.startswith("bench:"):
            self._printing = _PrintingTest(self._identify(name), BufferedOutput(self.line_number))
            self._printing.output.add(output)
            self.mark_running(self._printing.test)

    @on(r"(ok|FAILED)", "FAILED")
    def _on_status_after_output(self, status: str) -> None:
        if self._printing is None:
            self.read_unmatched(status)
            return
        self.record(self._printing.test, _OUTCOMES[status])
        if status == "FAILED":
            self.add_buffered_failure(self._printing.test, self._printing.output)
        self._printing = None

    @on(r"test (\S++) has been running for over .*", "test tests::waits has been running for over 60 seconds")
    def _on_slow_test(self, name: str) -> None:
        if self._in_binary:
            self.mark_running(self._identify(name))

    @on(r"---- (.+) stdout ----", "---- tests::applies_a_discount stdout ----")
    def _on_output_heading(self, name: str) -> None:
        self.section = None
        self._printing = None
        test = self._identify(name)
        # --show-output prints the same heading for tests that passed.
        if self._in_binary and self.last_outcome(test) is not Outcome.PASSED:
            self.open_failure(test)

    @on(r"(?:failures|successes):", "failures:")
    def _on_list_heading(self) -> None:
        self.section = None
        self._printing = None

    @on(
        r"thread '([^']++)'(?: \(\d++\))? has overflowed its stack",
        "thread 'tests::nests' has overflowed its stack",
    )
    def _on_stack_overflow(self, thread: str) -> None:
        # A test's thread is named after the test.
        if self._in_binary and not self.section and thread not in ("main", "<unknown>"):
            self._printing = None
            self.add_failure(self._identify(thread)).add(self.line)
        else:
            self.read_unmatched(self.line)

    @on(r"test result: \w++\. (.*)", "test result: FAILED. 2 passed; 2 failed; 1 ignored; 0 measured")
    def _on_summary(self, summary: str) -> None:
        if self._in_binary and not self.section:
            self._in_binary = False
            self.finish(unnamed_passes=parse_counts(summary).get("passed", 0) > self.recorded_passes)

    @on(r"error: (?:doc)?test failed, to rerun .*", "error: test failed, to rerun pass `--lib`")
    def _on_binary_failed(self) -> None:
        """The binaries after a failed one don't run. A test that has no result by now has crashed."""
        if self._printing:
            self.add_buffered_failure(self._printing.test, self._printing.output)
        self._printing = None
        self._skipped_later_binaries = True

    @on(r"error: \d++ targets? failed:", "error: 3 targets failed:")
    def _on_failed_binaries_list(self) -> None:
        """With --no-fail-fast, cargo goes on after a failed binary and lists them all at the end."""
        self._skipped_later_binaries = False

    def end(self) -> None:
        if self._skipped_later_binaries:
            self.note_aborted()
            self.mark_stopped_early()

    def _use_next_binary(self) -> None:
        self._binary = self._next_binary
        self._next_binary = ""

    def _identify(self, name: str) -> TestName:
        name = name.removesuffix(" - should panic").removesuffix(" - compile fail").removesuffix(" - compile")
        test = self.make_test(self._binary, name)
        # A doc test stays the same test when lines are added above it, so its key has no line number.
        if name.endswith(")"):
            without_line = self.make_test(self._binary, _DOC_TEST_LINE.sub("", name))
            return test._replace(key=without_line.key)
        return test
