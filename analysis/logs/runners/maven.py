"""Maven Surefire and Failsafe, versions 2 and 3, around JUnit or TestNG."""

import re

from analysis.limits import NAME_CHARACTERS
from analysis.logs.collector import ResultCollector
from analysis.logs.runners.rules import PatternRunner, on, parse_duration
from analysis.results import Outcome, TestName

# 08:12:35,775 [ERROR] Tests run: 8, Failures: 2, Errors: 3, Skipped: 1
_LEVEL = re.compile(r"(?:[\d:.,TZ -]{0,32}+(?:\[[\w.-]++\] )??\[(?:INFO|WARN|WARNING|ERROR)\] ?|Error:  )")
# holds[2 items](shop.HoldsTest)
_CLASS_LAST = re.compile(r"(.+)\(((?:[\w$]++\.)++[\w$]++|[\w$]*(?:Tests?|IT))\)")
# shop.HoldsTest.holds(int)[2]
_CLASS_FIRST = re.compile(r"((?:[\w$]++\.)++)(.*)")
_TEST_CLASS = re.compile(r"^Test[A-Z]|(?:Tests?|IT)$")
_MOST_CLASSES = 20_000
_TEST_GOAL = re.compile(r":maven-(?:surefire|failsafe)-plugin:")
# HoldsTest>Base.holds:19->check:40 too many items
_RECAP = re.compile(r"([\w$.]+?)(?:>[\w$]++)?[.#]([\w$]++)(?::\d++\S*+)?(?: (?:» )?(.*))?")


class Maven(PatternRunner):
    name = "maven"
    markers = (" T E S T S", "Tests run: ")
    lookback = 200  # with -q, the list of failures may come first

    def __init__(self, collector: ResultCollector) -> None:
        super().__init__(collector)
        self._classes: dict[str, str] = {}  # by simple name
        self._class = ""  # the last to start or end
        self._heading = ""  # of the part of the results being read
        self._recapped: TestName | None = None  # the test whose runs the results are listing
        self._has_details = self._in_frames = self._skipped_some = self._has_failures = False

    def read(self, line: str) -> None:
        if "] " in line[:64] or line.startswith(("[", "Error:  ")):
            level = _LEVEL.match(line)
            if level:
                self.section, line = None, line[level.end() :]
        super().read(line)

    def read_unmatched(self, line: str) -> None:
        if self.section:
            if not line and self._in_frames:
                self.section = None
                return
            self._in_frames = line.startswith("\t")
            self.section.add(line)
        elif self._heading:
            self._read_results(line)

    @on(r" T E S T S", " T E S T S")
    def _module_started(self) -> None:
        if not self.parallel_runs:
            self._heading, self._has_details, self._skipped_some = "", False, False
        self.begin_parallel_run()

    @on(r"Running ([\w$.]{1,300}+)", "Running shop.CartTest")
    def _class_started(self, name: str) -> None:
        if self.parallel_runs and ("." in name or name.endswith(("Test", "Tests", "IT", "Suite"))):
            self._note_class(name)
            self.mark_running(self.make_test(name, ""))

    @on(
        r"Tests run: \d++, Failures: \d++, Errors: \d++, Skipped: \d++,(?: Flakes: \d++,)? Time elapsed(.*)",
        "Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s - in shop.CartTest",
    )
    def _class_ended(self, rest: str) -> None:
        self._note_class(rest.partition("- in ")[2].strip() or self._class)
        self.mark_running(None)

    @on(
        r"Tests run: (\d{1,9}), Failures: (\d{1,9}), Errors: (\d{1,9}), Skipped: (\d{1,9})(?:, Flakes.*)?",
        "Tests run: 5, Failures: 1, Errors: 1, Skipped: 1, Flakes: 1",
    )
    def _module_ended(self, run: str, *not_passed: str) -> None:
        self._heading = ""
        self._has_failures |= self.failed_test_count > 0
        passed = int(run) - sum(map(int, not_passed))
        self.finish_parallel_run(
            unnamed_passes=passed > self.recorded_passes, stopped_early=self._skipped_some
        )

    @on(
        r"(\S.*)Time elapsed: ([\d.,]++ s)(?:ec)? *+(<<< (?:FAILURE|ERROR)! *+)?",
        "appliesADiscount(shop.CartTest)  Time elapsed: 0.017 sec  <<< FAILURE!",
        "shop.CartTest.appliesADiscount -- Time elapsed: 0.012 s <<< ERROR!",
        "shop.CartTest.addsPrices -- Time elapsed: 0.012 s",
    )
    def _test_ended(self, name: str, elapsed: str, verdict: str) -> None:
        if "Tests run: " in name:  # a class's line, after output that lacked a line end
            return
        self.begin_if_finished()
        test = self._identify(name.removesuffix(" -- "))
        seconds = parse_duration(elapsed.replace(",", "" if "." in elapsed else "."))
        if not verdict:
            self.section = None
            if self.last_outcome(test) is not Outcome.FAILED:  # the results will say whether it was a retry
                self.record(test, Outcome.PASSED, seconds)
            return
        self.mark_retried(test)
        self.open_failure(test, seconds)
        self._has_details, self._in_frames = True, False
        # A class that fails as a whole runs none of its tests.
        self._skipped_some |= not test.classname or test.title == "initializationError"

    @on(
        r"(Failures|Errors|Flakes|Failed tests|Tests in error|Flaked tests|Crashed tests):(?: *+|   (\S.*))",
        "Failures: ",
        "Failed tests:   appliesADiscount(shop.CartTest): expected:<9> but was:<10>",
    )
    def _results_heading(self, heading: str, first_entry: str) -> None:
        if self.section:
            self.read_unmatched(self.line)
            return
        self._heading, self._recapped = heading, None
        self._read_results(f"  {first_entry}")

    @on(r" ++Run \d++: (.*)", "  Run 1: CartTest.reservesStock:32 the stock is locked", "  Run 2: PASS")
    def _run_listed(self, result: str) -> None:
        test = self._recapped
        if test is None or self.finished:
            return
        if result.strip() != "PASS":
            if self.last_outcome(test) is None and (
                self._heading.startswith("Flake") or not self._has_details
            ):
                recap = _RECAP.fullmatch(result)
                self.add_failure(test).add(recap[3] or "" if recap else result)
        elif self._heading.startswith("Flake") and self.last_outcome(test) is Outcome.FAILED:
            self.mark_retried(test)
            self.record(test, Outcome.PASSED)

    @on(
        r"Failed to execute goal (.*)|The forked VM terminated .*|(?=.*SKIPPED)[^\t].{0,80}? \.++ ?SKIPPED",
        "Failed to execute goal org.apache.maven.plugins:maven-surefire-plugin:3.2.5:test on project shop",
        "shop-web ........................................... SKIPPED",
    )
    def _build_stopped(self, reason: str) -> None:
        # Without a failed test, the step is blamed, and then it vouches for nothing.
        is_routine = _TEST_GOAL.search(reason) and "fork" not in reason.partition(" on project ")[2]
        if self._has_failures and not is_routine:
            self.note_aborted()
            self.mark_stopped_early()

    def _read_results(self, line: str) -> None:
        """The list of failures after a module, which is all there is when the details went to files."""
        entry = line.strip()
        if self._heading == "Crashed tests":
            if entry and " " not in entry:
                self.add_failure(self.make_test(entry, "")).message = "The forked VM terminated"
                self.note_aborted()
                self.finish(unnamed_passes=False, stopped_early=True)
            elif entry:
                self._heading = ""
        elif not line.startswith("  "):
            self._recapped = self._identify(entry) if entry else self._recapped
        elif entry and not self._has_details:
            self._read_recap(entry)

    def _read_recap(self, entry: str) -> None:
        name, _, message = entry.partition(": ")
        if _CLASS_LAST.fullmatch(name):
            self.add_failure(self._identify(name)).add(message)
        elif (recap := _RECAP.fullmatch(entry)) and (self._owner(recap[1]) or _TEST_CLASS.search(recap[1])):
            self.add_failure(self.make_test(self._owner(recap[1]) or recap[1], recap[2])).add(recap[3] or "")

    def _owner(self, name: str) -> str:
        return self._classes.get(name.rpartition(".")[2], "")

    def _note_class(self, name: str) -> None:
        self.begin_if_finished()
        self.section = None
        if len(self._classes) >= _MOST_CLASSES:
            self._classes.clear()
        name = name[:NAME_CHARACTERS]
        self._class = self._classes[name.rpartition(".")[2]] = name

    def _identify(self, name: str) -> TestName:
        name = name.strip().removesuffix(".")
        if name == self._class or self._owner(name) == name:
            return self.make_test(name, "")
        last, first = _CLASS_LAST.fullmatch(name), _CLASS_FIRST.fullmatch(name)
        if last and (not first or name.startswith(f"{last[2]}.")):
            return self.make_test(last[2], last[1])
        if self._class and name.startswith(f"{self._class}."):
            return self.make_test(self._class, name)
        if first:
            return self.make_test(first[1][:-1], first[2])
        return self.make_test(self._class, name)  # 2.22 gives only the method of a JUnit 5 test
