"""node:test's spec and TAP reporters."""

import re
from collections import deque

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import BufferedOutput, PatternRunner, SuiteStack, on, parse_duration
from analysis.results import Outcome, TestName

_SCRIPT = re.compile(r"\S+\.[cm]?[jt]s")
_LOOSE_LINES = 40


class _Node(PatternRunner):
    """Both reporters end a suite as they end a test, after all that is in it."""

    name = "node"

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._outline = SuiteStack()
        self._loose: deque[str] = deque(maxlen=_LOOSE_LINES)  # what tests printed since the last result
        self._stopped = False

    def _explain_crash(self, test: TestName) -> bool:
        """A file that fails outside its tests says only "test failed". The reason was printed before."""
        if test.classname or not _SCRIPT.fullmatch(test.title):
            return False
        self._stopped = True
        section = self.add_failure(test)
        for line in self._loose:
            section.add(line)
        return bool(self._loose)

    def _summed_up(self) -> None:
        self.finish(unnamed_passes=False, stopped_early=self._stopped)
        self._outline, self._stopped = SuiteStack(), False


class NodeSpec(_Node):
    markers = ("ℹ tests ",)
    lookback = 20_000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        # The closing list leaves out the suites, but a duration in nanoseconds is as good as an id.
        self._crossed: dict[tuple[str, str], TestName] = {}
        self._in_recap = False

    def read_unmatched(self, line: str) -> None:
        if self.section and line.startswith(self.section_indent if line else ""):
            super().read_unmatched(line)
            self.extend_to_this_line()
        else:
            self.section = None
            self._loose.append(line)

    @on(
        r"( *+)([✔✖﹣⚠▶]) (.+?) \((\d++\.\d++ms)\)( # .*)?",
        "  ✖ applies a discount (11.139517ms)",
        "  ﹣ ships abroad (0.189565ms) # SKIP",
    )
    def _ended(self, indent: str, mark: str, title: str, elapsed: str, note: str) -> None:
        self.section = None
        if self._in_recap and (test := self._crossed.get((title, elapsed))):
            self.open_failure(test, indent=2)
        elif not (self._in_recap and note):
            self.begin_if_finished()
            self._in_recap = False
            is_suite = self._outline.close(indent) == title
            test = self.make_test(self._outline.path_at(indent), title)
            if mark == "✖" and not note:
                self._crossed[title, elapsed] = test
            if not is_suite:
                self._record(test, "﹣" if note else mark, elapsed, indent)
        self._loose.clear()

    @on(r"( *+)▶ (.+)", "  ▶ when empty")
    def _suite_started(self, indent: str, title: str) -> None:
        self.section = None
        self._outline.enter(indent, title)

    @on(r"ℹ tests \d++", "ℹ tests 7")
    def _counted(self) -> None:
        self._summed_up()

    @on(r"✖ failing tests:", "✖ failing tests:")
    def _recap_started(self) -> None:
        self._in_recap = True

    def _record(self, test: TestName, mark: str, elapsed: str, indent: str) -> None:
        if mark == "✖":
            self.record(test, Outcome.FAILED, parse_duration(elapsed))
            self._explain_crash(test)
            self.open_failure(test, indent=len(indent) + 2)
        else:
            self.record(test, Outcome.PASSED if mark == "✔" else Outcome.SKIPPED, parse_duration(elapsed))


class NodeTap(_Node):
    markers = ("\nTAP version ", "\n# Subtest: ")

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._result: tuple[TestName, Outcome, bool] | None = None  # and whether it is a suite's
        self._details = BufferedOutput(0)
        self._indent = ""  # of the last result
        self._is_node = False  # TAP from other tools has no subtests

    def read_unmatched(self, line: str) -> None:
        if self._result and (not line or line.startswith(f"{self._indent}  ")):
            self._details.add(line[len(self._indent) + 2 :])
            return
        self.end()
        if line.startswith("# "):
            self._loose.append(line[2:])

    @on(r"( *+)# Subtest: (.+)", "    # Subtest: adds prices")
    def _started(self, indent: str, title: str) -> None:
        self.end()
        self.begin_if_finished()
        self._is_node = True
        self._outline.enter(indent, _unescaped(title))

    @on(r"( *+)(not )?ok \d++ - (.+)", "    not ok 3 - applies a discount", "ok 2 - ships abroad # SKIP")
    def _ended(self, indent: str, negation: str, rest: str) -> None:
        self.end()
        title, _, note = rest.partition(" # ")
        outcome = Outcome.FAILED if negation else Outcome.PASSED
        if note.startswith(("SKIP", "TODO")):
            outcome = Outcome.SKIPPED
        if self._is_node:
            test = self.make_test(self._outline.path_at(indent), _unescaped(title))
            self._result = test, outcome, len(self._indent) > len(indent)
            self._indent, self._details = indent, BufferedOutput(self.line_number)

    @on(r"# tests \d++", "# tests 7")
    def _counted(self) -> None:
        self.end()
        if self._is_node:
            self._summed_up()

    def end(self) -> None:
        """Records the last result, now that its details have been read."""
        if self._result is None:
            return
        (test, outcome, is_suite), self._result = self._result, None
        details = _fields(self._details.lines)
        has_own_failure = outcome is Outcome.FAILED and details.get("failureType") not in (
            None,
            "subtestsFailed",
        )
        if not is_suite or has_own_failure:
            self.record(test, outcome, parse_duration(details.get("duration_ms", "") + "ms"))
            if outcome is Outcome.FAILED and not self._explain_crash(test):
                self._details.lines = _as_trace(details)
                self.add_buffered_failure(test, self._details)
        self._loose.clear()


def _unescaped(title: str) -> str:
    return title.replace("\\#", "#").replace("\\\\", "\\")


def _fields(yaml: list[str]) -> dict[str, str]:
    """The top-level scalars of a result's details, which is all of YAML that they need."""
    fields: dict[str, list[str]] = {}
    value: list[str] = []
    for line in yaml:
        if line.startswith("  ") or not line:
            value.append(line[2:])
        else:
            key, _, inline = line.partition(": ")
            value = fields[key] = [] if inline == "|-" else [inline[1:-1] if inline[:1] in "'\"`" else inline]
    return {key: "\n".join(lines) for key, lines in fields.items()}


def _as_trace(details: dict[str, str]) -> list[str]:
    error = f"{details.get('name', 'Error')}: {details.get('error', '')}"
    return [*error.split("\n"), *(f"    at {frame}" for frame in details.get("stack", "").splitlines())]
