"""Collects what the runners report: every try, and the sections of the tests that failed."""

from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple

from analysis.logs.folders import FolderFinder
from analysis.logs.sections import Section, Sections
from analysis.logs.steps import Step
from analysis.results import Outcome, TestName, Unreadable
from analysis.roots import TOP

# These keep memory bounded. Once one of the next three limits is reached, further passes count as unnamed.
_MAX_TESTS = 60_000
_MAX_KEY_CHARACTERS = 5_000_000  # in all the tests' keys together
_MAX_TRIES = 500_000
_MAX_INVOCATIONS = 20_000
_MAX_FAILED_TESTS = 25_000
_MAX_RUNNING_TESTS = 1_000
_MAX_SECTIONS_OF_A_TEST = 6

# These don't say where they run, but the package manager that starts them may.
_RUN_BY_PACKAGE_SCRIPTS = frozenset({"ava", "jasmine", "jest", "mocha", "node", "playwright", "tap"})
# These name their tests alike from any folder, or are started in a build's own.
_NAMED_FROM_NO_FOLDER = frozenset({"cargo", "ctest", "go", "gtest", "nextest"})
_FAILED_OUTCOMES = (Outcome.FAILED, Outcome.RETRIED)


class FailedTryInLog(NamedTuple):
    position: int  # in the collector's lists of tries
    invocation: "Invocation"


class PrintedFailure(NamedTuple):
    """One section that a runner printed about a test."""

    section: Section
    invocation: "Invocation"
    after_tries: int  # how many of the test's tries had failed when it was printed


class RunningTest(NamedTuple):
    test: TestName
    line_number: int  # where it started


@dataclass(slots=True)
class FailedTest:
    test: TestName
    tries: list[FailedTryInLog] = field(default_factory=list)  # those that were FAILED or RETRIED
    printed: list[PrintedFailure] = field(default_factory=list)


class ResultCollector:
    """The results of one log. A try is one position in `tests`, `outcomes` and `seconds`."""

    def __init__(self, step: Step) -> None:
        self.step = step  # the one being read
        self.sections = Sections()
        self.folders = FolderFinder()
        self.tests: list[TestName] = []
        self.outcomes = bytearray()
        self.seconds: list[float] = []
        self.failed_tests: dict[TestName, FailedTest] = {}  # by its name in `tests`
        self.invocations: list[Invocation] = []
        self.has_room = True  # for passes
        self.overflowed = False  # something other than a pass went unrecorded
        self._tests_by_key: dict[str, TestName] = {}  # the latest, if several roots have the key
        self._namesakes: dict[tuple[str, str], TestName] = {}  # the others, by key and root
        self._key_characters = 0

    def begin(self, runner: str, line_number: int, *, is_retry: bool = False) -> "Invocation":
        """Return a new invocation of the named runner in the current step."""
        invocation = Invocation(self, runner, self.step, self.step.attempt, line_number, is_retry)
        invocation.first_line = line_number
        if runner in _RUN_BY_PACKAGE_SCRIPTS:
            invocation.root = self.folders.root_of_script(self._end_of_last_invocation(), line_number)
        if not invocation.root and runner not in _NAMED_FROM_NO_FOLDER:
            invocation.root = self.folders.root_of_step(self.step)
        if len(self.invocations) < _MAX_INVOCATIONS:
            self.invocations.append(invocation)
        else:
            self.overflowed = True
        return invocation

    def _end_of_last_invocation(self) -> int:
        if self.invocations:
            return max(self.invocations[-1].line_number, self.step.first_line)
        return self.step.first_line

    def add_try(self, test: TestName, outcome: Outcome, seconds: float, root: str) -> int | None:
        """Add a try and return its position, or None if there is no room for it."""
        known_test = self._tests_by_key.get(test.key)
        if root and known_test and known_test.root not in ("", root):
            self._namesakes[test.key, known_test.root] = known_test
            known_test = self._namesakes.get((test.key, root))
            if known_test:
                self._tests_by_key[test.key] = known_test
        is_full = len(self.tests) >= _MAX_TRIES
        if known_test is None and not is_full:
            is_full = len(self._tests_by_key) >= _MAX_TESTS or self._key_characters >= _MAX_KEY_CHARACTERS
        if is_full:
            self.has_room = False
            if outcome is Outcome.SKIPPED:
                self.overflowed = True
            if outcome not in _FAILED_OUTCOMES:
                return None
            if len(self.tests) >= _MAX_TRIES + 4 * _MAX_FAILED_TESTS:
                raise Unreadable(f"The log tells of more than the limit of {_MAX_TRIES:,} tries.")
        if known_test is None:
            known_test = test._replace(root=root) if root else test
            self._tests_by_key[test.key] = known_test
            self._key_characters += len(test.key)
        self.tests.append(known_test)
        self.outcomes.append(outcome)
        self.seconds.append(seconds)
        return len(self.tests) - 1

    def get_or_add_failed_test(self, test: TestName) -> FailedTest:
        if test not in self.failed_tests:
            if len(self.failed_tests) >= _MAX_FAILED_TESTS:
                raise Unreadable(f"The log names more than the limit of {_MAX_FAILED_TESTS:,} failed tests.")
            self.failed_tests[test] = FailedTest(test)
        return self.failed_tests[test]

    def finished_runners(self) -> set[str]:
        """Return the names of the runners that reached their summary."""
        return {invocation.runner for invocation in self.invocations if invocation.finished}

    def unretried_tries(self, failed_test: FailedTest) -> list[FailedTryInLog]:
        """Return the test's tries that stand as FAILED: no retry followed them."""
        unretried = []
        for failed_try in failed_test.tries:
            if self.outcomes[failed_try.position] == Outcome.FAILED:
                unretried.append(failed_try)
        return unretried


@dataclass(slots=True, eq=False)
class Invocation:
    """One run of a test tool. `Runner` has methods of the same names, and documents them."""

    collector: ResultCollector
    runner: str
    step: Step
    attempt: int  # of the step, where an action retries its command
    line_number: int  # where it began or, once finished, where it ended
    is_retry: bool
    first_line: int = 0
    root: str = ""  # see `analysis.roots`
    has_named_folder: bool = False
    has_several_roots: bool = False  # it is the mingled output of runs in different folders
    finished: bool = False
    stopped_early: bool = False  # some tests may never have run
    aborted: bool = False  # the tool certainly gave up, as after --bail or a crash
    unnamed_passes: int = 0  # at least so many
    unnamed_retries: int = 0
    recorded_passes: int = 0
    recorded_retries: int = 0
    # These three are by the test's key. The first two give a position in the collector's lists.
    last_try: dict[str, int] = field(default_factory=dict)
    last_failed_try: dict[str, int] = field(default_factory=dict)
    running: dict[str, RunningTest] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Whether it ran all of its tests and reached its summary."""
        return self.finished and not self.stopped_early

    def record(self, test: TestName, outcome: Outcome, seconds: float, line_number: int) -> None:
        if self.running:
            self.running.pop(test.key, None)
        position = self.collector.add_try(test, outcome, seconds, self.root)
        if position is None:
            self.unnamed_passes += 1
            return
        # The collector's copy of the key, so that a test that runs many times keeps one string.
        self.last_try[self.collector.tests[position].key] = position
        if outcome is Outcome.PASSED:
            self.recorded_passes += 1
        elif outcome is not Outcome.SKIPPED:
            self._add_failed_try(test, position, line_number)
            if outcome is Outcome.RETRIED:
                self.recorded_retries += 1

    def correct_outcome(self, test: TestName, outcome: Outcome, line_number: int) -> None:
        previous_outcome = self.last_outcome(test)
        if previous_outcome is None:
            self.record(test, outcome, nan, line_number)
            return
        self.running.pop(test.key, None)
        position = self.last_try[test.key]
        self.collector.outcomes[position] = outcome
        if previous_outcome not in _FAILED_OUTCOMES:
            self._add_failed_try(test, position, line_number)

    def mark_retried(self, test: TestName) -> None:
        if self.last_outcome(test) is Outcome.FAILED:
            self.collector.outcomes[self.last_try[test.key]] = Outcome.RETRIED

    def add_failure(self, test: TestName, section: Section) -> Section:
        if test.key not in self.last_failed_try:
            self.record(test, Outcome.FAILED, nan, section.line_number)
        failed_test = self.collector.failed_tests[self.collector.tests[self.last_failed_try[test.key]]]
        if len(failed_test.printed) >= _MAX_SECTIONS_OF_A_TEST:
            del failed_test.printed[_MAX_SECTIONS_OF_A_TEST // 2]  # the first and the last tell most
        failed_test.printed.append(PrintedFailure(section, self, len(failed_test.tries)))
        return section

    def last_outcome(self, test: TestName) -> Outcome | None:
        position = self.last_try.get(test.key)
        if position is None:
            return None
        return Outcome(self.collector.outcomes[position])

    def count_failed_tests(self) -> int:
        """Return how many tests have a failed try that no retry followed."""
        failed = 0
        for position in self.last_failed_try.values():
            if self.collector.outcomes[position] == Outcome.FAILED:
                failed += 1
        return failed

    def mark_running(self, test: TestName | None, line_number: int) -> None:
        if test is None or len(self.running) >= _MAX_RUNNING_TESTS:
            self.running.clear()
        if test is not None:
            self.running.pop(test.key, None)
            self.running[test.key] = RunningTest(test, line_number)

    def finish(self, line_number: int, *, unnamed_passes: int, stopped_early: bool) -> None:
        self.finished = True
        self.line_number = line_number
        self.unnamed_passes = max(self.unnamed_passes, int(unnamed_passes))
        if stopped_early:
            self.stopped_early = True
        else:
            self.running.clear()

    def note_folder(self, folder: str) -> None:
        root = self.collector.folders.root_of(folder)
        if root == TOP and self.runner == "pytest":
            # Services may share a configuration at the top, but tests are named from where pytest started.
            root = self.collector.folders.root_of_step(self.step) or TOP
        if self.has_named_folder and root != self.root:
            self.has_several_roots = True
        self.has_named_folder = True
        self.root = root

    def note_aborted(self) -> None:
        self.aborted = True
        self.stopped_early = True

    def _add_failed_try(self, test: TestName, position: int, line_number: int) -> None:
        self.last_failed_try[test.key] = position
        failed_test = self.collector.get_or_add_failed_test(self.collector.tests[position])
        failed_test.tries.append(FailedTryInLog(position, self))
        if not failed_test.printed:
            # So that it has an excerpt even if nothing more is printed about it.
            section = self.collector.sections.open(line_number)
            failed_test.printed.append(PrintedFailure(section, self, 0))
