"""Reads node:test's spec and TAP reporters. Both give a suite a result too, after all that is in it.

The spec reporter prints:

    ▶ Cart
      ✖ applies a discount (11.139517ms)
    ✖ Cart (12.5ms)
    ℹ tests 1

    ✖ failing tests:
    ✖ applies a discount (11.139517ms)
      AssertionError [ERR_ASSERTION]: 10 == 9

The TAP reporter prints:

    # Subtest: Cart
        # Subtest: applies a discount
        not ok 1 - applies a discount
          ---
          error: '10 == 9'
          ...
    not ok 1 - Cart
    # tests 1
"""

import re
from collections import deque
from typing import NamedTuple

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import BufferedOutput, PatternRunner, SuiteStack, on, parse_duration
from analysis.results import Outcome, TestName

# test/cart.test.mjs
_SCRIPT_FILE = re.compile(r"\S+\.[cm]?[jt]s")
_MAX_RECENT_LINES = 40
_SPEC_OUTCOMES = {"✔": Outcome.PASSED, "✖": Outcome.FAILED}  # any other mark is that of a skipped test


class _NodeReporter(PatternRunner):
    """What the two reporters have in common."""

    name = "node"

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._suites = SuiteStack()
        self._recent_output: deque[str] = deque(maxlen=_MAX_RECENT_LINES)  # printed since the last result
        self._stopped_early = False

    def _add_file_failure(self, test: TestName) -> None:
        """Gives a file that failed outside its tests the output above it. Node says only "test failed"."""
        self._stopped_early = True
        section = self.add_failure(test)
        for line in self._recent_output:
            section.add(line)

    def _finish_run(self) -> None:
        self.finish(unnamed_passes=False, stopped_early=self._stopped_early)
        self._suites = SuiteStack()
        self._stopped_early = False


class NodeSpec(_NodeReporter):
    markers = ("ℹ tests ",)
    lookback = 20_000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        # By title and duration. The closing list leaves out the suites, but a duration in nanoseconds is as
        # good as an id.
        self._failed_tests: dict[tuple[str, str], TestName] = {}
        self._in_failure_list = False

    def read_unmatched(self, line: str) -> None:
        if self.section and (not line or line.startswith(self.section_indent)):
            super().read_unmatched(line)
            self.extend_to_this_line()
        else:
            self.section = None
            self._recent_output.append(line)

    @on(
        r"( *+)([✔✖﹣⚠▶]) (.+?) \((\d++\.\d++ms)\)( # .*)?",
        "  ✖ applies a discount (11.139517ms)",
        "  ﹣ ships abroad (0.189565ms) # SKIP",
    )
    def _on_result(self, indent: str, mark: str, title: str, elapsed: str, skip_note: str) -> None:
        self.section = None
        if self._in_failure_list and (title, elapsed) in self._failed_tests:
            self.open_failure(self._failed_tests[title, elapsed], indent=2)
        elif not skip_note:
            self._record_result(indent, title, _SPEC_OUTCOMES.get(mark, Outcome.SKIPPED), elapsed)
        elif not self._in_failure_list:  # that list repeats a failed test that is marked TODO
            self._record_result(indent, title, Outcome.SKIPPED, elapsed)
        self._recent_output.clear()

    @on(r"( *+)▶ (.+)", "  ▶ when empty")
    def _on_suite_start(self, indent: str, title: str) -> None:
        self.section = None
        self._suites.enter(indent, title)

    @on(r"ℹ tests \d++", "ℹ tests 7")
    def _on_summary(self) -> None:
        self._finish_run()

    @on(r"✖ failing tests:", "✖ failing tests:")
    def _on_failure_list(self) -> None:
        self._in_failure_list = True

    def _record_result(self, indent: str, title: str, outcome: Outcome, elapsed: str) -> None:
        self.begin_if_finished()
        self._in_failure_list = False
        is_suite = self._suites.close(indent) == title
        test = self.make_test(self._suites.path_at(indent), title)
        if outcome is Outcome.FAILED:
            self._failed_tests[title, elapsed] = test
        if is_suite:
            return
        self.record(test, outcome, parse_duration(elapsed))
        if outcome is Outcome.FAILED:
            if _is_file(test):
                self._add_file_failure(test)
            self.open_failure(test, indent=len(indent) + 2)


class _TapResult(NamedTuple):
    test: TestName
    outcome: Outcome
    is_suite: bool
    details: BufferedOutput  # the block of YAML below it


class NodeTap(_NodeReporter):
    markers = ("\nTAP version ", "\n# Subtest: ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._pending_result: _TapResult | None = None  # whose details are being read
        self._last_result_indent = ""
        self._is_node = False  # TAP from other tools has no subtests

    def read_unmatched(self, line: str) -> None:
        if self._pending_result:
            details_indent = f"{self._last_result_indent}  "
            if not line or line.startswith(details_indent):
                self._pending_result.details.add(line.removeprefix(details_indent))
                return
            self._record_pending_result()
        if line.startswith("# "):
            self._recent_output.append(line.removeprefix("# "))

    @on(r"( *+)# Subtest: (.+)", "    # Subtest: adds prices")
    def _on_subtest_start(self, indent: str, title: str) -> None:
        self._record_pending_result()
        self.begin_if_finished()
        self._is_node = True
        self._suites.enter(indent, _unescape(title))

    @on(r"( *+)(not )?ok \d++ - (.+)", "    not ok 3 - applies a discount", "ok 2 - ships abroad # SKIP")
    def _on_result(self, indent: str, not_ok: str, rest: str) -> None:
        self._record_pending_result()
        if not self._is_node:
            return
        title, _, directive = rest.partition(" # ")
        if directive.startswith(("SKIP", "TODO")):
            outcome = Outcome.SKIPPED
        elif not_ok:
            outcome = Outcome.FAILED
        else:
            outcome = Outcome.PASSED
        self._pending_result = _TapResult(
            test=self.make_test(self._suites.path_at(indent), _unescape(title)),
            outcome=outcome,
            is_suite=len(self._last_result_indent) > len(indent),
            details=BufferedOutput(self.line_number),
        )
        self._last_result_indent = indent

    @on(r"# tests \d++", "# tests 7")
    def _on_summary(self) -> None:
        self._record_pending_result()
        if self._is_node:
            self._finish_run()

    def end(self) -> None:
        self._record_pending_result()

    def _record_pending_result(self) -> None:
        """Records the last result, once its details have been read."""
        result = self._pending_result
        if result is None:
            return
        self._pending_result = None
        fields = _parse_details(result.details.lines)
        has_failed = result.outcome is Outcome.FAILED
        # A suite counts only if it failed for a reason of its own, such as a hook.
        has_own_failure = has_failed and fields.get("failureType") not in (None, "subtestsFailed")
        if not result.is_suite or has_own_failure:
            self.record(result.test, result.outcome, parse_duration(fields.get("duration_ms", "") + "ms"))
            if has_failed:
                self._add_failure_text(result, fields)
        self._recent_output.clear()

    def _add_failure_text(self, result: _TapResult, fields: dict[str, str]) -> None:
        if _is_file(result.test):
            self._add_file_failure(result.test)
            if self._recent_output:
                return
        result.details.lines = _as_stack_trace(fields)
        self.add_buffered_failure(result.test, result.details)


def _is_file(test: TestName) -> bool:
    """True if the result is that of a whole file, and not of a test in it."""
    return not test.classname and bool(_SCRIPT_FILE.fullmatch(test.title))


def _unescape(title: str) -> str:
    return title.replace("\\#", "#").replace("\\\\", "\\")


def _parse_details(yaml_lines: list[str]) -> dict[str, str]:
    """Returns the top-level fields of a result's details, as text. They need no more of YAML than this."""
    fields: dict[str, list[str]] = {}
    value_lines: list[str] = []  # of the field being read
    for line in yaml_lines:
        if line.startswith("  ") or not line:
            value_lines.append(line[2:])
            continue
        key, _, value = line.partition(": ")
        if value == "|-":  # the value is on the lines below
            value_lines = []
        elif value.startswith(("'", '"', "`")):
            value_lines = [value[1:-1]]
        else:
            value_lines = [value]
        fields[key] = value_lines
    return {key: "\n".join(lines) for key, lines in fields.items()}


def _as_stack_trace(fields: dict[str, str]) -> list[str]:
    """Lays the error out as Node prints it elsewhere, so that the trace reader finds it."""
    error = f"{fields.get('name', 'Error')}: {fields.get('error', '')}"
    lines = error.split("\n")
    for frame in fields.get("stack", "").splitlines():
        lines.append(f"    at {frame}")
    return lines
