"""Reads the output of one Go package's tests, for `go.py`.

For example, with -v:

    === RUN   TestHolds
    === RUN   TestHolds/one_item
        cart_test.go:30: got 0 items, want 1
    --- FAIL: TestHolds (0.00s)
        --- FAIL: TestHolds/one_item (0.00s)
"""

import re
from dataclasses import dataclass
from math import nan

from analysis.logs.runners.ginkgo import FailedSpec, GinkgoReader
from analysis.logs.runners.rules import BufferedOutput, can_buffer
from analysis.results import Outcome
from analysis.subtests import lines_printed_by_test, parents_of

OUTCOMES = {"PASS": Outcome.PASSED, "FAIL": Outcome.FAILED, "SKIP": Outcome.SKIPPED}
CRASH_PREFIXES = ("panic: ", "fatal error: ", "SIGSEGV: ", "SIGQUIT: ")
# What gotestsum's report calls a package that fails outside its tests.
WHOLE_PACKAGE = "TestMain"

# --- FAIL: TestHolds/one_item (0.00s)
# It may follow output that lacked a line end.
_RESULT = re.compile(
    r"--- (?P<status>PASS|FAIL|SKIP): (?P<name>\S++) \((?P<seconds>-?\d{1,9}\.\d++)(?:s| seconds)\)$"
)
# === CONT  TestHolds/one_item
_TEST_SWITCH = re.compile(r"=== (?P<event>RUN|PAUSE|CONT|NAME) ++(?P<name>\S*+)$")
# In a timeout's panic, under "running tests:" and after two tabs: TestWaitsForPayment (10m0s)
_TIMED_OUT_TEST = re.compile(r"\t++(?P<name>(?:Test|Fuzz|Example)\S*+) \([\dhms.]++\)")
_MAX_NAME_LENGTH = 2000
_MAX_OUTPUTS = 30_000  # more than a log may have failures


@dataclass(slots=True)
class Result:
    """One try of a test."""

    name: str
    outcome: Outcome
    seconds: float = nan
    output: BufferedOutput | None = None


class Package:
    def __init__(self) -> None:
        self.running_test = ""  # of the tests that have no result, the last to start or continue
        self.has_crashed = False  # known once `results` has been called
        self._results: list[Result] = []
        self._has_unnamed_passes = False
        self._found_no_tests = False
        self._running_tests: dict[str, None] = {}  # a set, in the order that they started or continued
        self._printing_test = ""  # the test that output belongs to
        self._outputs: dict[str, BufferedOutput] = {}  # of the tests that are running or have failed
        self._unowned_output: BufferedOutput | None = None  # which belongs to no known test
        self._crash_output: BufferedOutput | None = None
        self._crashed_test = ""
        self._timed_out_tests: list[str] = []
        self._ginkgo = GinkgoReader()

    @property
    def names_every_pass(self) -> bool:
        """True if no test passed unnamed. Without -v none is named, and Ginkgo never names its passes."""
        if self._found_no_tests and not self._results:
            return True
        is_verbose = any(result.outcome is not Outcome.FAILED for result in self._results)
        return is_verbose and not self._has_unnamed_passes and not self._ginkgo.saw_suite

    @property
    def has_panicked(self) -> bool:
        """Whether a panic ended the package's process. It is known once `results` has been called."""
        return self.has_crashed and self._crash_output is not None

    def read(self, line: str, line_number: int) -> None:
        if "--- " in line:
            result = _RESULT.search(line)
            if result and not self._is_logged_result(line, result["name"]):
                outcome = OUTCOMES[result["status"]]
                self._end_test(result["name"], outcome, float(result["seconds"]), line_number)
                return
        if "=== " in line:
            switch = _TEST_SWITCH.search(line)
            if switch:
                self._switch_test(switch["event"], switch["name"], line_number)
                return
        if line == "testing: warning: no tests to run":
            self._found_no_tests = True
        if line not in ("FAIL", "PASS") and not line.startswith(("exit status ", "coverage: ")):
            self._read_output(line, line_number)

    def results(self, *, has_failed: bool) -> list[Result]:
        """Returns every try, except those of tests that failed only because a subtest did."""
        results = list(self._results)
        self._ginkgo.end_suite()
        for test_name, specs in self._ginkgo.passed_suites:
            results += _tries_of_specs(test_name, specs)
        if has_failed:
            results += self._fail_unfinished_tests()
        failed = {result.name: result for result in results if result.outcome is Outcome.FAILED}
        if has_failed and not failed:
            results.append(Result(WHOLE_PACKAGE, Outcome.FAILED, output=self._unowned_output))
            self.has_crashed = True

        parents = merge_parents_into_subtests(failed)
        kept = []
        for result in results:
            if result.outcome is not Outcome.FAILED or result.name not in parents:
                kept.append(result)
        return kept

    def _is_logged_result(self, line: str, name: str) -> bool:
        """True if the result was only logged, by a test that ran `go test` itself.

        Of the real results, only a subtest's is indented.
        """
        if "/" in name or not line.startswith("    "):
            return False
        return bool(self._printing_test) and name not in self._running_tests

    def _switch_test(self, event: str, name: str, line_number: int) -> None:
        self._printing_test = name
        self._crash_output = None  # the tests go on, so what looked like a panic was only output
        if len(name) > _MAX_NAME_LENGTH:
            return
        if len(self._outputs) >= _MAX_OUTPUTS and name not in self._outputs:
            return
        if event == "RUN":
            self._outputs[name] = BufferedOutput(line_number + 1)
        if event != "NAME":
            self._set_running(name, is_running=event != "PAUSE")

    def _set_running(self, name: str, *, is_running: bool) -> None:
        self._running_tests.pop(name, None)
        if is_running:
            self._running_tests[name] = None
        self.running_test = next(reversed(self._running_tests), "")

    def _end_test(self, name: str, outcome: Outcome, seconds: float, line_number: int) -> None:
        self._set_running(name, is_running=False)
        self._crash_output = None
        self._printing_test = ""
        output = self._outputs.pop(name, None)
        if outcome is Outcome.PASSED and self._ginkgo.saw_suite:
            self._results += _tries_of_specs(name, self._ginkgo.pop_failed_specs())
        if outcome is Outcome.FAILED:
            if output is None or not output.lines:
                output = self._race_report() or BufferedOutput(line_number + 1)
            self._add_failure(name, seconds, output)
        elif can_buffer(self._results, name):
            self._results.append(Result(name, outcome, seconds))
        else:
            self._has_unnamed_passes = True
        self._unowned_output = None

    def _add_failure(self, name: str, seconds: float, output: BufferedOutput) -> None:
        # Without -v, a test's output comes after its result.
        self._outputs[name] = output
        self._printing_test = name
        specs = self._ginkgo.pop_failed_specs()
        self._results += _tries_of_specs(name, specs)
        if any(not spec.passed_on_retry for spec in specs):
            self._results.append(Result(name, Outcome.FAILED, seconds))  # its output is all the specs'
        else:
            self._results.append(Result(name, Outcome.FAILED, seconds, output))

    def _race_report(self) -> BufferedOutput | None:
        """Returns the race detector's report, if any. Without -v, it comes before the test's name."""
        if self._unowned_output and "WARNING: DATA RACE" in self._unowned_output.lines:
            return self._unowned_output
        return None

    def _read_output(self, line: str, line_number: int) -> None:
        self._ginkgo.read(line, line_number)
        if self._crash_output is None and line.startswith(CRASH_PREFIXES):
            self._crash_output = BufferedOutput(line_number)
            self._crashed_test = self._printing_test
            self._timed_out_tests = []
        if self._crash_output:
            self._crash_output.add(line)
            if line.startswith("\t"):
                timed_out = _TIMED_OUT_TEST.fullmatch(line)
                if timed_out:
                    self._timed_out_tests.append(timed_out["name"])
            return

        test = self._printing_test
        # Once a test has its result, only indented lines are still its own.
        if test in self._outputs and (test in self._running_tests or line.startswith((" ", "\t"))):
            self._outputs[test].add(line)
        else:
            if self._unowned_output is None:
                self._unowned_output = BufferedOutput(line_number)
            self._unowned_output.add(line)

    def _fail_unfinished_tests(self) -> list[Result]:
        """Returns a failure for each test that a panic, a timeout or an exit left without a result."""
        crash = self._crash_output
        self.has_crashed = bool(crash or self._running_tests)
        if crash and self._add_crash_to_failed_test(crash):
            return []

        if self._timed_out_tests:
            names = self._timed_out_tests
        elif self.running_test:
            # Subtests get their results only when their parent ends, so the earlier ones may have passed.
            names = [self.running_test]
        elif crash:
            names = [WHOLE_PACKAGE]
        else:
            names = []
        return [Result(name, Outcome.FAILED, output=crash or self._outputs.get(name)) for name in names]

    def _add_crash_to_failed_test(self, crash: BufferedOutput) -> bool:
        """Adds a panic to the output of the test that raised it, and returns whether there is such a test.

        Go recovers from a test's panic, reports the test as failed, and then panics again.
        """
        output = self._outputs.get(self._crashed_test)
        if output is None or self._crashed_test in self._running_tests:
            return False
        if not any("[recovered" in line for line in crash.lines):
            return False
        for line in crash.lines:
            output.add(line)
        return True


def _tries_of_specs(test_name: str, specs: list[FailedSpec]) -> list[Result]:
    """Returns the tries of Ginkgo's specs, as subtests of the Go test that ran them."""
    results = []
    for spec in specs:
        name = f"{test_name}/{spec.name}"
        for _ in range(spec.failed_tries - 1):
            results.append(Result(name, Outcome.RETRIED))
        if spec.passed_on_retry:
            results.append(Result(name, Outcome.RETRIED, output=spec.output))
            results.append(Result(name, Outcome.PASSED))
        else:
            results.append(Result(name, Outcome.FAILED, output=spec.output))
    return results


def merge_parents_into_subtests(failed: dict[str, Result]) -> set[str]:
    """Adds to each failed subtest's output what its parents printed. Returns the parents' names."""
    parents: set[str] = set()
    outputs: dict[str, BufferedOutput] = {}
    for name, result in failed.items():
        parents.update(parents_of(name))
        if result.output:
            outputs[name] = result.output

    parent_lines = {name: lines_printed_by_test(outputs[name].lines) for name in parents & outputs.keys()}
    for name in outputs.keys() - parents:
        for parent in parents_of(name):
            # After a timeout, parent and subtest share one output.
            if parent in parent_lines and outputs[parent] is not outputs[name]:
                for line in parent_lines[parent]:
                    outputs[name].add(line)
    return parents
