"""Makes tries and failures of a report's cases."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import BinaryIO

from analysis.identity import Parts, from_report
from analysis.junit import producers
from analysis.junit.document import Document, Problem, Stretch, Suite
from analysis.junit.early_stops import find_early_stop
from analysis.junit.names import Names
from analysis.junit.retries import Retries, find_retries
from analysis.junit.scanner import scan
from analysis.junit.subtests import fold_parents
from analysis.limits import FAILURE_CHARACTERS, cut_middle
from analysis.results import ALSO, Cases, Cause, Failure, Outcome, ParsedFile, TestName

_GO_BUILD_FAILURES = frozenset({"[build failed]", "[setup failed]"})


def read_report(stream: BinaryIO) -> ParsedFile:
    """Raises `Unreadable` for a report that is broken or past a limit, and `NotTestOutput` for other XML."""
    return _Reader(scan(stream)).read()


@dataclass(slots=True)
class _Failing:
    """What went wrong with one test, over all its cases."""

    test: TestName
    final: list[Problem] = field(default_factory=list)  # of the tries that were not run again
    last_retried: Problem | None = None
    failed_tries: int = 0
    passed_at_last: bool = False

    def failure(self) -> Failure:
        problems = self.final or [self.last_retried or Problem()]
        texts = dict.fromkeys(problem.text for problem in problems if problem.text)
        is_build = self.test.title in _GO_BUILD_FAILURES
        return Failure(
            test=None if is_build else self.test,
            cause=Cause.BUILD if is_build else Cause.TEST,
            text=cut_middle(ALSO.join(texts), FAILURE_CHARACTERS),
            message=problems[0].message,
            exception=problems[0].exception,
            passed_on_retry=not self.final,
            failed_tries=self.failed_tries,
        )


class _Reader:
    def __init__(self, document: Document) -> None:
        self._document = document
        outcomes = document.outcomes
        cases = Cases(*map(outcomes.count, (Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED)))
        self._reading = ParsedFile(cases=cases, started_at=document.started_at)
        self._tests = Names([], [], [], [])
        self._troubled = sorted(document.problems)
        self._failing: dict[str, _Failing] = {}

    def read(self) -> ParsedFile:
        runners = [self._recognise(stretch) for stretch in self._document.stretches]
        self._reading.runners = set(runners)
        self._reading.early_stop = find_early_stop(self._document, self._reading.runners)
        for stretch, runner in zip(self._document.stretches, runners, strict=True):
            self._read_stretch(stretch, runner)
        for suite, problems in self._document.suite_problems.items():
            self._read_suite_error(suite, problems)
        failures = [
            found.failure() for found in self._failing.values() if found.final or found.passed_at_last
        ]
        failures, parents = fold_parents(failures)
        self._reading.failures = sorted(failures, key=lambda failure: failure.passed_on_retry)
        if parents:
            self._drop(parents)
        self._reading.tests = self._tests.settled()
        return self._reading

    def _drop(self, keys: set[str]) -> None:
        """Takes out all these tests' tries but the passes."""
        reading, tests = self._reading, self._tests
        kept = [
            each == Outcome.PASSED or tests[at].key not in keys for at, each in enumerate(reading.outcomes)
        ]
        self._tests = tests.only(kept)
        reading.outcomes = bytearray(compress(reading.outcomes, kept))
        reading.seconds = list(compress(reading.seconds, kept))

    def _recognise(self, stretch: Stretch) -> str:
        """Returns the runner that wrote these cases, or "" if nothing tells."""
        document, first = self._document, stretch.cases.start
        return producers.recognise(stretch.suite, document.classnames[first], document.names[first])

    def _read_stretch(self, stretch: Stretch, runner: str) -> None:
        start, stop = stretch.cases.start, stretch.cases.stop
        tests = self._names(stretch, runner)
        retries = find_retries(self._document, stretch, tests)
        # Only these cases need a closer look. Those between them are copied in bulk.
        troubled = self._troubled[bisect_left(self._troubled, start) : bisect_left(self._troubled, stop)]
        copied = start
        for case in sorted({*troubled, *retries.retried, *retries.last_tries}):
            self._copy(tests, stretch, copied, case)
            self._read_case(tests.parts_at(case - start), case, stretch, retries)
            copied = case + 1
        self._copy(tests, stretch, copied, stop)

    def _names(self, stretch: Stretch, runner: str) -> Names:
        document, suite, span = self._document, stretch.suite, slice(stretch.cases.start, stretch.cases.stop)
        columns = document.classnames, document.names, document.files
        is_everything = len(stretch.cases) == len(document.names)  # then spare the copies
        classnames, names, files = columns if is_everything else (column[span] for column in columns)
        classnames = producers.containers(suite, runner, classnames, names)
        if suite_file := producers.suite_file(suite):
            files = [file or suite_file for file in files]
        return Names(classnames, names, files, [runner] * len(names))

    def _copy(self, tests: Names, stretch: Stretch, start: int, stop: int) -> None:
        self._tests.extend(tests, start - stretch.cases.start, stop - stretch.cases.start)
        self._reading.outcomes += self._document.outcomes[start:stop]
        self._reading.seconds += self._document.seconds[start:stop]

    def _read_case(self, parts: Parts, case: int, stretch: Stretch, retries: Retries) -> None:
        document, test = self._document, from_report(*parts)
        problems = document.problems.get(case, [])
        failures = [problem for problem in problems if not problem.is_retry]
        outcome = Outcome.RETRIED if case in retries.retried else Outcome(document.outcomes[case])
        failing = self._failing.setdefault(test.key, _Failing(test))
        if case in retries.teardowns:
            failing.final += failures
            return
        for problem in problems:
            if problem.is_retry:
                self._add_try(parts, Outcome.RETRIED)
                failing.last_retried = problem
                failing.failed_tries += 1
        self._add_try(parts, outcome, document.seconds[case])
        if outcome is Outcome.FAILED:
            failing.final += _with_output(failures, stretch.suite)
            failing.failed_tries += 1
        elif outcome is Outcome.RETRIED:
            failing.last_retried = failures[0] if failures else None
            failing.failed_tries += 1
        elif outcome is Outcome.PASSED:
            failing.passed_at_last = True

    def _read_suite_error(self, suite: Suite, problems: list[Problem]) -> None:
        """Such as a class that failed to load. The suite stands in for the tests that never ran."""
        parts = suite.name, "", producers.suite_file(suite), producers.recognise(suite, "", "")
        test = from_report(*parts)
        self._add_try(parts, Outcome.FAILED)
        failing = self._failing.setdefault(test.key, _Failing(test))
        failing.final += _with_output(problems, suite)
        failing.failed_tries += 1

    def _add_try(self, parts: Parts, outcome: Outcome, seconds: float = math.nan) -> None:
        if from_report(*parts).title not in _GO_BUILD_FAILURES:
            self._tests.append(parts)
            self._reading.outcomes.append(outcome)
            self._reading.seconds.append(seconds)


def _with_output(problems: list[Problem], suite: Suite) -> list[Problem]:
    """Bazel leaves the failure empty, and puts the log in the suite."""
    first, *others = problems or [Problem()]
    return [first if first.text else replace(first, text=suite.output), *others]
