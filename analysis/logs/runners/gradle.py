"""Gradle's test logging, with short or full exceptions, and that of the test-logger plugin."""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on, parse_counts, parse_duration
from analysis.results import Outcome, TestName

_OUTCOMES = {"PASSED": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
# Gradle Test Executor 3
_WORKER = re.compile(r"Gradle (?:Test Run|Test Executor|suite|test)\b")
# shop.CartTest.addsPrices[jvm], or with a space before the method
_QUALIFIED = re.compile(r"((?:[a-z_]\w*+\.)++[A-Z][\w$]*+)(?:\.| Test | )(.+)")
# holds(int)
_METHOD = re.compile(r"[a-z_]\w*+(?:\([^()]*+\))?")


class Gradle(PatternRunner):
    name = "gradle"
    markers = ("> Task :", "\n:test", " tests completed, ", " test completed, ")
    lookback = 2000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._heading = ""  # the test-logger plugin prints a class once, above its tests
        self._after_blank = self._cause_follows = False
        self._forget_build()

    def _forget_build(self) -> None:
        self._task = ""
        self._projects: set[str] = set()
        self._failed_tasks: set[str] = set()
        self._failed: set[tuple[str, str]] = set()  # the task, and the name as printed
        self._second_chances: list[tuple[str, TestName]] = []
        self._from_plugin: tuple[str, Outcome] | None = None
        self._ran_tests = False
        self._counted_passes: int | None = None
        self._counted_at = self._reported_at = 0

    def read_unmatched(self, line: str) -> None:
        if line[:1] in " \t":
            self._read_exception(line)
        else:
            self.section = None
            if self._after_blank:
                self._heading = line
        self._after_blank = not line

    @on(r"(?:> Task )?(:[\w:.-]++)(?: ([A-Z-]++))? *+", "> Task :web:test FAILED", ":test")
    def _task_shown(self, task: str, state: str) -> None:
        self.section, self._task = None, task
        project, _, verb = task.rpartition(":")
        if project != ":buildSrc":
            self._projects.add(project)
        if state == "FAILED":
            self._failed_tasks.add(task)
        if state in ("", "FAILED") and (verb == "test" or verb.endswith("Test")):
            self._ran_tests = True

    @on(r"\d++ tests? completed, \d++ failed.*", "8 tests completed, 5 failed, 1 skipped")
    def _task_counted(self) -> None:
        said = parse_counts(self.line)
        total = said.get("tests") or said.get("test", 0)
        passed = total - said.get("failed", 0) - said.get("skipped", 0)
        self.section, self._counted_passes = None, (self._counted_passes or 0) + passed
        self._counted_at = self.line_number

    @on(r"BUILD (SUCCESSFUL|FAILED)(?: in .*)?", "BUILD FAILED in 2m 27s")
    def _build_ended(self, verdict: str) -> None:
        self._settle_second_chances(has_ended=True)
        if self._ran_tests or self._counted_passes is not None:
            self.begin_if_finished()
            # After a failed task, those of other projects may never start.
            stopped = verdict == "FAILED" and (len(self._projects) > 1 or self._counted_passes is None)
            stopped |= any(
                name.endswith((" classMethod", " initializationError")) for _, name in self._failed
            )
            unnamed = (self._counted_passes or 1) > self.recorded_passes
            last_line = max(self._counted_at, self._reported_at) if self._counted_at else 0
            self.finish(unnamed_passes=unnamed, stopped_early=stopped, at=last_line)
        self._forget_build()

    @on(r" ++Test (\S.*) (PASSED|FAILED|SKIPPED)(?: \(([\dms. ]++)\))?", "  Test addsPrices() PASSED (1.2s)")
    def _logged_by_plugin(self, title: str, verdict: str, elapsed: str) -> None:
        test = self.make_test(self._heading, title)
        self._test_ended(f"{self._heading} {title}", test, _OUTCOMES[verdict], elapsed, margin=2)
        self._from_plugin = title, _OUTCOMES[verdict]

    @on(
        r"  ([\w.$]*+) ++✘ (\S.*?)(?: \(([\dms. ]++)\))?",
        "    ✘ addsPrices() (1.2s)",
        "  shop.CartTest ✘ addsPrices()",
    )
    def _crossed_by_plugin(self, owner: str, title: str, elapsed: str) -> None:
        """Its mocha themes."""
        test = self.make_test(owner or self._heading, title)
        self._test_ended(test.name, test, Outcome.FAILED, elapsed, margin=6)
        self._from_plugin = title, Outcome.FAILED

    @on(r"  ((?:[a-z_]\w*+\.)++[A-Z][\w$]*+)", "  shop.CartTest")
    def _class_shown_by_plugin(self, name: str) -> None:
        if self._after_blank and not name.endswith(("Error", "Exception")):
            self.section, self._heading = None, name
        self.read_unmatched(self.line)

    @on(
        r"(?=.*ED)([^\s>].*) (PASSED|FAILED|SKIPPED|STARTED)(?: \(([\dms. ]++)\))? ?",
        "CartTest > WhenEmpty > costsNothing() FAILED",
    )
    def _logged(self, name: str, verdict: str, elapsed: str) -> None:
        self.section = None
        test = self._identify(name)
        if test is None:
            return
        if verdict == "STARTED":
            self.begin_if_finished()
            self.mark_running(test)
        elif self._from_plugin != (test.title, _OUTCOMES[verdict]):
            self._test_ended(name, test, _OUTCOMES[verdict], elapsed, margin=4)
        elif verdict == "FAILED" and self.last_outcome(test) is Outcome.FAILED:
            self.open_failure(test, indent=4)

    def end(self) -> None:
        self._settle_second_chances(has_ended=False)

    def _read_exception(self, line: str) -> None:
        """Gradle gives "Caused by:" a line of its own, after an empty one. The JVM and reports don't."""
        if self.section is None or not line:
            return
        text = line.removeprefix(self.section_indent)
        if self._cause_follows:
            text = f"Caused by: {text.lstrip()}"
        elif self._after_blank and text.strip() != "Caused by:":
            self.section.add("")
        self._cause_follows = text.strip() == "Caused by:"
        if not self._cause_follows:
            self.section.add(text)

    def _test_ended(self, name: str, test: TestName, outcome: Outcome, elapsed: str, margin: int) -> None:
        self.begin_if_finished()
        self.section, self._ran_tests, self._reported_at = None, True, self.line_number
        failed_before = (self._task, name) in self._failed
        if outcome is Outcome.FAILED:
            if failed_before:
                self.mark_retried(test)
            self._failed.add((self._task, name))
            self.record(test, outcome, parse_duration(elapsed))
            self.open_failure(test, indent=margin)
        elif outcome is Outcome.PASSED and failed_before:
            self._second_chances.append((self._task, test))
        else:
            self.record(test, outcome, parse_duration(elapsed))

    def _settle_second_chances(self, *, has_ended: bool) -> None:
        """The retry plugin marks nothing, and without its package a name may be that of two tests."""
        for task, test in self._second_chances:
            is_unique = "." in test.classname and _METHOD.fullmatch(test.title)
            if is_unique or (has_ended and task and task not in self._failed_tasks):
                self.mark_retried(test)
            self.record(test, Outcome.PASSED)
        self._second_chances = []

    def _identify(self, name: str) -> TestName | None:
        parts = [part for part in name.split(" > ") if not _WORKER.match(part)]
        if len(parts) == 1 and (qualified := _QUALIFIED.fullmatch(parts[0])):
            return self.make_test(qualified[1], qualified[2])
        if len(parts) < 2 or "::" in parts[0]:  # pytest, with " > " in a parameter
            return None
        # A report leaves out the method that holds parameterised tests. People need it.
        classes = [parts[0], *(part for part in parts[1:-1] if not _METHOD.fullmatch(part))]
        test = self.make_test(" > ".join(classes), parts[-1])
        if len(classes) < len(parts) - 1:
            return test._replace(name=self.make_test(" > ".join(parts[:-1]), parts[-1]).name)
        return test
