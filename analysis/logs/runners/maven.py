"""Reads Maven Surefire and Failsafe, versions 2 and 3, around JUnit or TestNG.

A module prints each failure's details as it happens, and lists them again in its results:

    [INFO]  T E S T S
    [INFO] Running shop.CartTest
    [ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s - in shop.CartTest
    [ERROR] shop.CartTest.appliesADiscount -- Time elapsed: 0.012 s <<< FAILURE!
    org.opentest4j.AssertionFailedError: expected: <9> but was: <10>

    [ERROR] Failures:
    [ERROR]   CartTest.appliesADiscount:21 expected: <9> but was: <10>
    [ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0
"""

import re

from analysis.limits import NAME_CHARACTERS
from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on, parse_duration
from analysis.results import Outcome, TestName

# The start of: 08:12:35,775 [ERROR] Tests run: 8, Failures: 2, Errors: 3, Skipped: 1
_LOG_LEVEL = re.compile(
    r"(?:[\d:.,TZ -]{0,32}+(?:\[[\w.-]++\] )??\[(?:INFO|WARN|WARNING|ERROR)\] ?|Error:  )"
)
# holds[2 items](shop.HoldsTest)
_METHOD_THEN_CLASS = re.compile(
    r"(?P<method>.+)\((?P<class_name>(?>[\w$]++\.)++[\w$]++|[\w$]*(?:Tests?|IT))\)"
)
# shop.HoldsTest.holds(int)[2]
_CLASS_THEN_METHOD = re.compile(r"(?P<class_name>(?>[\w$]++\.)++)(?P<method>.*)")
# TestCart, CartTest or CartIT
_TEST_CLASS_NAME = re.compile(r"^Test[A-Z]|(?:Tests?|IT)$")
# org.apache.maven.plugins:maven-surefire-plugin:3.2.5:test
_TEST_GOAL = re.compile(r":maven-(?:surefire|failsafe)-plugin:")
# There was a timeout in the fork
_FORK_TROUBLE = re.compile(r"(?:the|starting) fork")
# HoldsTest>Base.holds:19->check:40 too many items
_RESULTS_ENTRY = re.compile(
    r"(?P<class_name>[\w$.]+?)(?:>[\w$]++)?[.#](?P<method>[\w$]++)(?::\d++\S*+)?(?: (?:» )?(?P<message>.*))?"
)
_MAX_CLASSES = 20_000


class Maven(PatternRunner):
    name = "maven"
    markers = (" T E S T S", "Tests run: ")
    lookback = 200  # with -q, the list of failures may come first

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._classes_by_simple_name: dict[str, str] = {}
        self._class_name = ""  # of the last class to start or end
        self._results_heading = ""  # such as "Flakes", while that part of the results is being read
        self._results_test: TestName | None = None  # the test whose runs the results are listing
        self._has_details = False  # False if the failures' details went to files
        self._in_stack_trace = False
        self._skipped_a_class = False
        self._has_failures = False  # in any module so far

    def read(self, line: str) -> None:
        if "] " in line[:64] or line.startswith(("[", "Error:  ")):
            level = _LOG_LEVEL.match(line)
            if level:
                self.section = None  # a failure's details are printed without a level
                line = line[level.end() :]
        super().read(line)

    def read_unmatched(self, line: str) -> None:
        if self.section:
            if not line and self._in_stack_trace:
                self.section = None
                return
            self._in_stack_trace = line.startswith("\t")
            self.section.add(line)
        elif self._results_heading:
            self._read_results(line)

    @on(r" T E S T S", " T E S T S")
    def _on_module_start(self) -> None:
        if not self.parallel_runs:
            self._results_heading = ""
            self._has_details = False
            self._skipped_a_class = False
        self.begin_parallel_run()

    @on(r"Running ([\w$.]{1,300}+)", "Running shop.CartTest")
    def _on_class_start(self, name: str) -> None:
        looks_like_class = "." in name or name.endswith(("Test", "Tests", "IT", "Suite"))
        if self.parallel_runs and looks_like_class:
            self._enter_class(name)
            self.mark_running(self.make_test(name, ""))

    @on(
        r"Tests run: \d++, Failures: \d++, Errors: \d++, Skipped: \d++,(?: Flakes: \d++,)? Time elapsed(.*)",
        "Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s - in shop.CartTest",
    )
    def _on_class_summary(self, rest: str) -> None:
        class_name = rest.partition("- in ")[2].strip()
        self._enter_class(class_name or self._class_name)
        self.mark_running(None)

    @on(
        r"Tests run: (\d{1,9}), Failures: (\d{1,9}), Errors: (\d{1,9}), Skipped: (\d{1,9})(?:, Flakes.*)?",
        "Tests run: 5, Failures: 1, Errors: 1, Skipped: 1, Flakes: 1",
    )
    def _on_module_summary(self, run: str, failures: str, errors: str, skipped: str) -> None:
        self._results_heading = ""
        if self.failed_test_count > 0:
            self._has_failures = True
        passed = int(run) - int(failures) - int(errors) - int(skipped)
        self.finish_parallel_run(
            unnamed_passes=passed > self.recorded_passes, stopped_early=self._skipped_a_class
        )

    @on(
        r"(\S.*)Time elapsed: ([\d.,]++ s)(?:ec)? *+(<<< (?:FAILURE|ERROR)! *+)?",
        "appliesADiscount(shop.CartTest)  Time elapsed: 0.017 sec  <<< FAILURE!",
        "shop.CartTest.appliesADiscount -- Time elapsed: 0.012 s <<< ERROR!",
        "shop.CartTest.addsPrices -- Time elapsed: 0.012 s",
    )
    def _on_test_result(self, name: str, elapsed: str, failure_mark: str) -> None:
        if "Tests run: " in name:  # a class's summary, after output that lacked a line end
            return
        self.begin_if_finished()
        test = self._identify(name.removesuffix(" -- "))
        seconds = _parse_seconds(elapsed)
        if not failure_mark:
            self.section = None
            if (
                self.last_outcome(test) is not Outcome.FAILED
            ):  # else the results will say whether it was a retry
                self.record(test, Outcome.PASSED, seconds)
            return
        self.mark_retried(test)
        self.open_failure(test, seconds)
        self._has_details = True
        self._in_stack_trace = False
        # A class that fails as a whole runs none of its tests.
        if not test.classname or test.title == "initializationError":
            self._skipped_a_class = True

    @on(
        r"(Failures|Errors|Flakes|Failed tests|Tests in error|Flaked tests|Crashed tests):(?: *+|   (\S.*))",
        "Failures: ",
        "Failed tests:   appliesADiscount(shop.CartTest): expected:<9> but was:<10>",
    )
    def _on_results_heading(self, heading: str, first_entry: str) -> None:
        if self.section:
            self.read_unmatched(self.line)
            return
        self._results_heading = heading
        self._results_test = None
        self._read_results(f"  {first_entry}")

    @on(r" ++Run \d++: (.*)", "  Run 1: CartTest.reservesStock:32 the stock is locked", "  Run 2: PASS")
    def _on_rerun_result(self, result: str) -> None:
        test = self._results_test
        if test is None or self.finished:
            return
        is_flake = self._results_heading.startswith("Flake")
        if result.strip() == "PASS":
            if is_flake and self.last_outcome(test) is Outcome.FAILED:
                self.mark_retried(test)
                self.record(test, Outcome.PASSED)
        elif self.last_outcome(test) is None and (is_flake or not self._has_details):
            message = result
            entry = _RESULTS_ENTRY.fullmatch(result)
            if entry:
                message = entry["message"] or ""
            self.add_failure(test).add(message)

    @on(
        r"Failed to execute goal (.*)|The forked VM terminated .*|(?=.*SKIPPED)[^\t].{0,80}? \.++ ?SKIPPED",
        "Failed to execute goal org.apache.maven.plugins:maven-surefire-plugin:3.2.5:test on project shop",
        "shop-web ........................................... SKIPPED",
    )
    def _on_build_stop(self, failed_goal: str) -> None:
        reason = failed_goal.partition(" on project ")[2]
        is_only_test_failure = _TEST_GOAL.search(failed_goal) and not _FORK_TROUBLE.search(reason)
        # If no test failed, the step itself is blamed, and then no unnamed test counts as passed anyway.
        if self._has_failures and not is_only_test_failure:
            self.note_aborted()
            self.mark_stopped_early()

    def _read_results(self, line: str) -> None:
        """Reads a line of a module's results, which are all there is when the details went to files."""
        entry = line.strip()
        if not entry:
            return
        if self._results_heading == "Crashed tests":
            self._read_crashed_class(entry)
        elif not line.startswith("  "):
            self._results_test = self._identify(entry)  # its runs follow
        elif not self._has_details:
            self._read_failure_entry(entry)

    def _read_crashed_class(self, entry: str) -> None:
        if " " in entry:  # no class's name, so the list is over
            self._results_heading = ""
            return
        self.add_failure(self.make_test(entry, "")).message = "The forked VM terminated"
        self.note_aborted()
        self.finish(unnamed_passes=False, stopped_early=True)

    def _read_failure_entry(self, entry: str) -> None:
        name, _, message = entry.partition(": ")
        if _METHOD_THEN_CLASS.fullmatch(name):
            self.add_failure(self._identify(name)).add(message)
            return
        match = _RESULTS_ENTRY.fullmatch(entry)
        if not match:
            return
        known_class = self._known_class(match["class_name"])
        if known_class or _TEST_CLASS_NAME.search(match["class_name"]):
            test = self.make_test(known_class or match["class_name"], match["method"])
            self.add_failure(test).add(match["message"] or "")

    def _known_class(self, name: str) -> str:
        """Returns the full name of the class that ran with this simple name, or "" if none did."""
        return self._classes_by_simple_name.get(name.rpartition(".")[2], "")

    def _enter_class(self, name: str) -> None:
        self.begin_if_finished()
        self.section = None
        if len(self._classes_by_simple_name) >= _MAX_CLASSES:
            self._classes_by_simple_name.clear()
        name = name[:NAME_CHARACTERS]
        self._class_name = name
        self._classes_by_simple_name[name.rpartition(".")[2]] = name

    def _identify(self, name: str) -> TestName:
        name = name.strip().removesuffix(".")
        if name == self._class_name or self._known_class(name) == name:
            return self.make_test(name, "")  # the class failed as a whole
        method_first = None
        if name.endswith(")"):  # the pattern is slow to fail
            method_first = _METHOD_THEN_CLASS.fullmatch(name)
        class_first = _CLASS_THEN_METHOD.fullmatch(name)
        # In shop.HoldsTest.holds(java.lang.String), what looks like the class is a parameter's type.
        if method_first and (not class_first or name.startswith(method_first["class_name"] + ".")):
            return self.make_test(method_first["class_name"], method_first["method"])
        if self._class_name and name.startswith(f"{self._class_name}."):
            return self.make_test(self._class_name, name)
        if class_first:
            return self.make_test(class_first["class_name"].removesuffix("."), class_first["method"])
        return self.make_test(self._class_name, name)  # Surefire 2.22 gives only the method of a JUnit 5 test


def _parse_seconds(elapsed: str) -> float:
    """Reads "1,234.5 s", and also "0,012 s" from a machine whose locale has a decimal comma."""
    if "." in elapsed:
        return parse_duration(elapsed.replace(",", ""))
    return parse_duration(elapsed.replace(",", "."))
