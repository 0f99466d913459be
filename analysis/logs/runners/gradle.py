"""Reads Gradle's test logging, with short or full exceptions, and that of the test-logger plugin.

For example:

    > Task :web:test FAILED

    CartTest > appliesADiscount() FAILED
        org.opentest4j.AssertionFailedError at CartTest.java:21

    8 tests completed, 1 failed

    BUILD FAILED in 2m 27s
"""

import re

from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on, parse_counts, parse_duration
from analysis.results import Outcome, TestName

_OUTCOMES = {"PASSED": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
# Gradle Test Executor 3
_WORKER_NAME = re.compile(r"Gradle (?:Test Run|Test Executor|suite|test)\b")
# shop.CartTest.addsPrices[jvm]
# shop.CartTest addsPrices
_QUALIFIED_NAME = re.compile(r"(?P<class_name>(?>[a-z_]\w*+\.)++[A-Z][\w$]*+)(?:\.| Test | )(?P<title>.+)")
# holds(int)
_METHOD_NAME = re.compile(r"[a-z_]\w*+(?:\([^()]*+\))?")
# How the name ends when a class fails as a whole, and so runs none of its tests.
_CLASS_FAILURES = (" classMethod", " initializationError")


class Gradle(PatternRunner):
    name = "gradle"
    markers = ("> Task :", "\n:test", " tests completed, ", " test completed, ")
    lookback = 2000

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._class_heading = ""  # the test-logger plugin prints a class once, above its tests
        self._after_blank = False
        self._after_caused_by = False
        self._reset_build()

    def _reset_build(self) -> None:
        self._task = ""
        self._projects: set[str] = set()
        self._failed_tasks: set[str] = set()
        self._failed_names: set[tuple[str, str]] = set()  # the task, and the test's name as printed
        self._passes_after_failure: list[tuple[str, TestName]] = []  # the task, and the test
        self._last_plugin_result: tuple[str, Outcome] | None = None  # the title, and its outcome
        self._ran_tests = False
        self._passes_in_summaries: int | None = None  # None if no task printed a summary
        self._last_summary_line = 0
        self._last_result_line = 0

    def read_unmatched(self, line: str) -> None:
        if line[:1] in " \t":  # indented or empty
            self._read_exception(line)
        else:
            self.section = None
            if self._after_blank:
                self._class_heading = line
        self._after_blank = not line

    @on(r"(?:> Task )?(:[\w:.-]++)(?: ([A-Z-]++))? *+", "> Task :web:test FAILED", ":test")
    def _on_task(self, task: str, state: str) -> None:
        self.section = None
        self._task = task
        project, _, task_name = task.rpartition(":")
        if project != ":buildSrc":
            self._projects.add(project)
        if state == "FAILED":
            self._failed_tasks.add(task)
        # In any other state, such as UP-TO-DATE, the task didn't run.
        if state in ("", "FAILED") and (task_name == "test" or task_name.endswith("Test")):
            self._ran_tests = True

    @on(r"\d++ tests? completed, \d++ failed.*", "8 tests completed, 5 failed, 1 skipped")
    def _on_task_summary(self) -> None:
        totals = parse_counts(self.line)
        completed = totals.get("tests") or totals.get("test", 0)
        passed = completed - totals.get("failed", 0) - totals.get("skipped", 0)
        self.section = None
        self._passes_in_summaries = (self._passes_in_summaries or 0) + passed
        self._last_summary_line = self.line_number

    @on(r"BUILD (SUCCESSFUL|FAILED)(?: in .*)?", "BUILD FAILED in 2m 27s")
    def _on_build_end(self, status: str) -> None:
        self._record_passes_after_failure(build_has_ended=True)
        if self._ran_tests or self._passes_in_summaries is not None:
            self.begin_if_finished()
            # Only a task with failures prints a summary. Without one, some test is taken to have passed.
            passed = self._passes_in_summaries or 1
            last_line = 0
            if self._last_summary_line:
                last_line = max(self._last_summary_line, self._last_result_line)
            stopped_early = self._may_have_skipped_tests(build_failed=status == "FAILED")
            self.finish(
                unnamed_passes=passed > self.recorded_passes, stopped_early=stopped_early, at=last_line
            )
        self._reset_build()

    @on(r" ++Test (\S.*) (PASSED|FAILED|SKIPPED)(?: \(([\dms. ]++)\))?", "  Test addsPrices() PASSED (1.2s)")
    def _on_plugin_result(self, title: str, status: str, elapsed: str) -> None:
        test = self.make_test(self._class_heading, title)
        self._record_result(f"{self._class_heading} {title}", test, _OUTCOMES[status], elapsed, indent=2)
        self._last_plugin_result = (title, _OUTCOMES[status])

    @on(
        r"  ([\w.$]*+) ++✘ (\S.*?)(?: \(([\dms. ]++)\))?",
        "    ✘ addsPrices() (1.2s)",
        "  shop.CartTest ✘ addsPrices()",
    )
    def _on_plugin_mocha_theme_failure(self, class_name: str, title: str, elapsed: str) -> None:
        test = self.make_test(class_name or self._class_heading, title)
        self._record_result(test.name, test, Outcome.FAILED, elapsed, indent=6)
        self._last_plugin_result = (title, Outcome.FAILED)

    @on(r"  ((?>[a-z_]\w*+\.)++[A-Z][\w$]*+)", "  shop.CartTest")
    def _on_plugin_class_heading(self, class_name: str) -> None:
        if self._after_blank and not class_name.endswith(("Error", "Exception")):
            self.section = None
            self._class_heading = class_name
        self.read_unmatched(self.line)

    @on(
        r"(?=.*ED)([^\s>].*) (PASSED|FAILED|SKIPPED|STARTED)(?: \(([\dms. ]++)\))? ?",
        "CartTest > WhenEmpty > costsNothing() FAILED",
    )
    def _on_test_event(self, name: str, status: str, elapsed: str) -> None:
        self.section = None
        test = self._identify(name)
        if test is None:
            return
        if status == "STARTED":
            self.begin_if_finished()
            self.mark_running(test)
        elif self._last_plugin_result != (test.title, _OUTCOMES[status]):
            self._record_result(name, test, _OUTCOMES[status], elapsed, indent=4)
        elif status == "FAILED" and self.last_outcome(test) is Outcome.FAILED:
            self.open_failure(test, indent=4)  # the plugin has told of this try, so only its text is new

    def end(self) -> None:
        self._record_passes_after_failure(build_has_ended=False)

    def _may_have_skipped_tests(self, *, build_failed: bool) -> bool:
        # After a failed task, those of other projects may never start.
        if build_failed and (len(self._projects) > 1 or self._passes_in_summaries is None):
            return True
        return any(name.endswith(_CLASS_FAILURES) for _, name in self._failed_names)

    def _read_exception(self, line: str) -> None:
        """Adds a line to the open failure, laid out as in a report.

        Gradle gives "Caused by:" a line of its own, after an empty one. The JVM and reports don't.
        """
        if self.section is None or not line:
            return
        text = line.removeprefix(self.section_indent)
        if self._after_caused_by:
            text = f"Caused by: {text.lstrip()}"
        elif self._after_blank and text.strip() != "Caused by:":
            self.section.add("")
        self._after_caused_by = text.strip() == "Caused by:"
        if not self._after_caused_by:
            self.section.add(text)

    def _record_result(self, name: str, test: TestName, outcome: Outcome, elapsed: str, indent: int) -> None:
        self.begin_if_finished()
        self.section = None
        self._ran_tests = True
        self._last_result_line = self.line_number
        failed_before = (self._task, name) in self._failed_names
        if outcome is Outcome.FAILED:
            if failed_before:
                self.mark_retried(test)
            self._failed_names.add((self._task, name))
            self.record(test, outcome, parse_duration(elapsed))
            self.open_failure(test, indent=indent)
        elif outcome is Outcome.PASSED and failed_before:
            self._passes_after_failure.append((self._task, test))
        else:
            self.record(test, outcome, parse_duration(elapsed))

    def _record_passes_after_failure(self, *, build_has_ended: bool) -> None:
        """Records each pass that followed a failure of the same name, as a retry if it surely was one.

        The retry plugin marks nothing, and without its package a name may be that of two tests.
        """
        for task, test in self._passes_after_failure:
            is_name_unique = "." in test.classname and _METHOD_NAME.fullmatch(test.title)
            task_succeeded = build_has_ended and task and task not in self._failed_tasks
            if is_name_unique or task_succeeded:
                self.mark_retried(test)
            self.record(test, Outcome.PASSED)
        self._passes_after_failure = []

    def _identify(self, name: str) -> TestName | None:
        """Returns the test that a name such as "CartTest > addsPrices()" stands for, if it is one."""
        parts = [part for part in name.split(" > ") if not _WORKER_NAME.match(part)]
        if len(parts) == 1:
            qualified = _QUALIFIED_NAME.fullmatch(parts[0])
            if qualified:
                return self.make_test(qualified["class_name"], qualified["title"])
        if len(parts) < 2 or "::" in parts[0]:  # the latter is pytest, with " > " in a parameter
            return None

        containers = parts[:-1]
        title = parts[-1]
        # A report leaves out the method that holds parameterised tests, so the key must too.
        classes = [containers[0]]
        for container in containers[1:]:
            if not _METHOD_NAME.fullmatch(container):
                classes.append(container)
        test = self.make_test(" > ".join(classes), title)
        if len(classes) < len(containers):
            with_method = self.make_test(" > ".join(containers), title)  # which people need in the name
            return test._replace(name=with_method.name)
        return test
