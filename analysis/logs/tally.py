"""Collects what the runners report: every try, and the sections of the tests that failed."""

from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple

from analysis.logs.sections import Section, Sections
from analysis.logs.steps import Step
from analysis.results import Outcome, TestName, Unreadable

# Passes beyond these count as unnamed, which keeps memory bounded.
_MOST_TESTS = 60_000
_MOST_CHARACTERS = 5_000_000  # in their keys
_MOST_TRIES = 500_000
_MOST_INVOCATIONS = 20_000
_MOST_FAILED_TESTS = 25_000
_MOST_RUNNING = 1_000
_MOST_NOTES = 6

BAD = (Outcome.FAILED, Outcome.RETRIED)


class Note(NamedTuple):
    section: Section
    invocation: "Invocation"
    after_tries: int  # how many of the test's tries had failed when it was printed


@dataclass(slots=True)
class FailedTest:
    test: TestName
    tries: list[tuple[int, "Invocation"]] = field(default_factory=list)  # the bad ones, by index
    notes: list[Note] = field(default_factory=list)


class Tally:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.sections = Sections()
        self.tests: list[TestName] = []
        self.outcomes = bytearray()
        self.seconds: list[float] = []
        self.failed: dict[str, FailedTest] = {}
        self.invocations: list[Invocation] = []
        self.has_room = True  # for passes
        self.overflowed = False  # something other than a pass went unrecorded
        self._known: dict[str, TestName] = {}
        self._characters = 0

    def begin(self, runner: str, line_number: int, *, is_retry: bool = False) -> "Invocation":
        invocation = Invocation(self, runner, self.step, self.step.attempt, line_number, is_retry)
        if len(self.invocations) < _MOST_INVOCATIONS:
            self.invocations.append(invocation)
        else:
            self.overflowed = True
        return invocation

    def add(self, test: TestName, outcome: Outcome, seconds: float) -> int | None:
        """The index of the new try, or None if there is no room for it."""
        known = self._known.get(test.key)
        is_full = known is None and (len(self._known) >= _MOST_TESTS or self._characters >= _MOST_CHARACTERS)
        if is_full or len(self.tests) >= _MOST_TRIES:
            self.has_room = False
            if outcome is Outcome.SKIPPED:
                self.overflowed = True
            if outcome not in BAD:
                return None
            if len(self.tests) >= _MOST_TRIES + 4 * _MOST_FAILED_TESTS:
                raise Unreadable(f"The log tells of more than the limit of {_MOST_TRIES:,} tries.")
        if known is None:
            known = self._known[test.key] = test
            self._characters += len(test.key)
        self.tests.append(known)
        self.outcomes.append(outcome)
        self.seconds.append(seconds)
        return len(self.tests) - 1

    def failed_test(self, test: TestName) -> FailedTest:
        if test.key not in self.failed:
            if len(self.failed) >= _MOST_FAILED_TESTS:
                raise Unreadable(f"The log names more than the limit of {_MOST_FAILED_TESTS:,} failed tests.")
            self.failed[test.key] = FailedTest(test)
        return self.failed[test.key]


@dataclass(slots=True, eq=False)
class Invocation:
    """One run of a test tool. `Runner` documents these methods."""

    tally: Tally
    runner: str
    step: Step
    attempt: int
    line_number: int  # where it began or, once finished, where it ended
    is_retry: bool
    finished: bool = False
    stopped_early: bool = False  # some tests may never have run
    aborted: bool = False  # the tool certainly gave up, as after --bail or a crash
    unnamed_passes: int = 0  # at least so many
    passes: int = 0
    last_try: dict[str, int] = field(default_factory=dict)
    last_bad_try: dict[str, int] = field(default_factory=dict)
    started: dict[str, tuple[TestName, int]] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return self.finished and not self.stopped_early

    def note_aborted(self) -> None:
        self.aborted = self.stopped_early = True

    def record(self, test: TestName, outcome: Outcome, seconds: float, line_number: int) -> None:
        if self.started:
            self.started.pop(test.key, None)
        index = self.tally.add(test, outcome, seconds)
        if index is None:
            self.unnamed_passes += 1
            return
        self.last_try[self.tally.tests[index].key] = index
        if outcome is Outcome.PASSED:
            self.passes += 1
        elif outcome is not Outcome.SKIPPED:
            self._went_bad(test, index, line_number)

    def correct(self, test: TestName, outcome: Outcome, line_number: int) -> None:
        before = self.outcome(test)
        if before is None:
            self.record(test, outcome, nan, line_number)
            return
        self.started.pop(test.key, None)
        self.tally.outcomes[self.last_try[test.key]] = outcome
        if before not in BAD:
            self._went_bad(test, self.last_try[test.key], line_number)

    def retrying(self, test: TestName) -> None:
        if self.outcome(test) is Outcome.FAILED:
            self.tally.outcomes[self.last_try[test.key]] = Outcome.RETRIED

    def failure(self, test: TestName, section: Section) -> Section:
        if test.key not in self.last_bad_try:
            self.record(test, Outcome.FAILED, nan, section.line_number)
        failed = self.tally.failed[test.key]
        if len(failed.notes) >= _MOST_NOTES:
            del failed.notes[_MOST_NOTES // 2]
        failed.notes.append(Note(section, self, len(failed.tries)))
        return section

    def outcome(self, test: TestName) -> Outcome | None:
        index = self.last_try.get(test.key)
        return None if index is None else Outcome(self.tally.outcomes[index])

    def start(self, test: TestName | None, line_number: int) -> None:
        if test is None or len(self.started) >= _MOST_RUNNING:
            self.started.clear()
        if test is not None:
            self.started.pop(test.key, None)
            self.started[test.key] = test, line_number

    def finish(self, line_number: int, *, unnamed_passes: int, stopped_early: bool) -> None:
        self.finished, self.line_number = True, line_number
        self.unnamed_passes = max(self.unnamed_passes, int(unnamed_passes))
        self.stopped_early |= stopped_early
        if not stopped_early:
            self.started.clear()

    def _went_bad(self, test: TestName, index: int, line_number: int) -> None:
        self.last_bad_try[test.key] = index
        failed = self.tally.failed_test(test)
        failed.tries.append((index, self))
        if not failed.notes:
            # So that it has an excerpt even if nothing more is printed about it.
            failed.notes.append(Note(self.tally.sections.open(line_number), self, 0))
