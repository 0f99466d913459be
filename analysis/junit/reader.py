"""Turns the cases of a report into tries and failures."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import BinaryIO

from analysis.identity import NameParts, from_report
from analysis.junit import producers
from analysis.junit.document import CaseRange, Document, FailureElement, Suite
from analysis.junit.early_stops import find_early_stop
from analysis.junit.names import LazyTestNames
from analysis.junit.retries import Retries, find_retries
from analysis.junit.scanner import scan
from analysis.junit.subtests import merge_parent_failures
from analysis.limits import FAILURE_CHARACTERS, cut_middle
from analysis.results import ERROR_SEPARATOR, Cases, Cause, Failure, Outcome, ParsedFile, TestName

# Go's converters write a package that didn't compile as a test with one of these names.
_GO_BUILD_FAILURES = frozenset({"[build failed]", "[setup failed]"})


def read_report(stream: BinaryIO) -> ParsedFile:
    """Reads a JUnit report.

    Raises `Unreadable` for a report that is broken or past a limit, and `NotTestOutput` for other XML.
    """
    return _Reader(scan(stream)).read()


@dataclass(slots=True)
class _FailedTest:
    """Collects what went wrong with one test, over all its cases."""

    test: TestName
    final_failures: list[FailureElement] = field(default_factory=list)  # of tries that weren't run again
    last_retried_failure: FailureElement | None = None
    failed_tries: int = 0
    has_passed: bool = False
    is_untitled: bool = False

    def to_failure(self) -> Failure:
        elements = self.final_failures
        if not elements:
            elements = [self.last_retried_failure or FailureElement()]
        distinct_texts = dict.fromkeys(element.text for element in elements if element.text)
        test: TestName | None = self.test
        cause = Cause.TEST
        if self.test.title in _GO_BUILD_FAILURES:
            test = None
            cause = Cause.BUILD
        return Failure(
            test=test,
            cause=cause,
            text=cut_middle(ERROR_SEPARATOR.join(distinct_texts), FAILURE_CHARACTERS),
            message=elements[0].message,
            exception=elements[0].exception,
            passed_on_retry=not self.final_failures,
            failed_tries=self.failed_tries,
            is_untitled=self.is_untitled,
        )


class _Reader:
    """Reads one document. A `case` is the index of a `<testcase>` in the document's columns."""

    def __init__(self, document: Document) -> None:
        self._document = document
        counts = Cases(
            passed=document.outcomes.count(Outcome.PASSED),
            failed=document.outcomes.count(Outcome.FAILED),
            skipped=document.outcomes.count(Outcome.SKIPPED),
        )
        self._result = ParsedFile(cases=counts, started_at=document.started_at, host=document.host)
        self._tests = LazyTestNames([], [], [], [])  # one for each try in the result
        self._cases_with_failures = sorted(document.case_failures)
        self._failed_tests: dict[str, _FailedTest] = {}  # by the test's key

    def read(self) -> ParsedFile:
        document = self._document
        result = self._result
        runners = [self._detect_runner(case_range) for case_range in document.case_ranges]
        result.runners = set(runners)
        result.early_stop = find_early_stop(document, result.runners)
        for case_range, runner in zip(document.case_ranges, runners, strict=True):
            self._read_range(case_range, runner)
        for suite, elements in document.suite_failures.items():
            self._read_suite_failure(suite, elements)

        failures = []
        for failed_test in self._failed_tests.values():
            if failed_test.final_failures or failed_test.has_passed:
                failures.append(failed_test.to_failure())
        failures, parent_keys = merge_parent_failures(failures)
        if parent_keys:
            self._keep_only_passes_of(parent_keys)
        result.failures = sorted(failures, key=lambda failure: failure.passed_on_retry)
        result.tests = self._tests.to_list_if_small()
        return result

    def _keep_only_passes_of(self, keys: set[str]) -> None:
        """Removes the failed and skipped tries of the tests with these keys."""
        result = self._result
        keep = []
        for index, outcome in enumerate(result.outcomes):
            keep.append(outcome == Outcome.PASSED or self._tests[index].key not in keys)
        self._tests = self._tests.filtered(keep)
        result.outcomes = bytearray(compress(result.outcomes, keep))
        result.seconds = list(compress(result.seconds, keep))

    def _detect_runner(self, case_range: CaseRange) -> str:
        """Returns the runner that wrote these cases, or "" if nothing tells."""
        first_case = case_range.cases.start
        classname = self._document.classnames[first_case]
        name = self._document.names[first_case]
        return producers.detect_runner(case_range.suite, classname, name)

    def _read_range(self, case_range: CaseRange, runner: str) -> None:
        start = case_range.cases.start
        stop = case_range.cases.stop
        tests = self._names_of(case_range, runner)
        retries = find_retries(self._document, case_range, tests)

        # Only failures and retries need a closer look. The cases between them are copied in bulk.
        first = bisect_left(self._cases_with_failures, start)
        last = bisect_left(self._cases_with_failures, stop)
        special_cases = set(self._cases_with_failures[first:last]) | retries.retried | retries.last_tries
        next_case = start
        for case in sorted(special_cases):
            self._copy_cases(tests, case_range, next_case, case)
            self._read_case(tests.parts_at(case - start), case, case_range.suite, retries)
            next_case = case + 1
        self._copy_cases(tests, case_range, next_case, stop)

    def _names_of(self, case_range: CaseRange, runner: str) -> LazyTestNames:
        """Returns the cases' names. A missing class or file is filled in from the suite."""
        classnames = self._document.classnames
        names = self._document.names
        files = self._document.files
        if len(case_range.cases) != len(names):  # a report with only one suite needs no copies
            span = slice(case_range.cases.start, case_range.cases.stop)
            classnames = classnames[span]
            names = names[span]
            files = files[span]
        classnames = producers.complete_classnames(case_range.suite, runner, classnames, names)
        suite_file = producers.suite_file(case_range.suite)
        if suite_file:
            files = [file or suite_file for file in files]
        return LazyTestNames(classnames, names, files, [runner] * len(names))

    def _copy_cases(self, tests: LazyTestNames, case_range: CaseRange, start: int, stop: int) -> None:
        """Adds one try for each case from `start` up to `stop`. `tests` names all of `case_range`."""
        offset = case_range.cases.start
        self._tests.extend(tests, start - offset, stop - offset)
        self._result.outcomes += self._document.outcomes[start:stop]
        self._result.seconds += self._document.seconds[start:stop]

    def _read_case(self, parts: NameParts, case: int, suite: Suite, retries: Retries) -> None:
        """Adds the tries of a case that failed or was retried, and records its failures."""
        failed_test = self._get_failed_test(parts)
        elements = self._document.case_failures.get(case, [])
        failures = [element for element in elements if not element.is_retry]
        if case in retries.teardowns:
            if failed_test.final_failures:  # if not, the try that it belongs to was run again
                failed_test.final_failures += failures
            return

        for element in elements:
            if element.is_retry:
                self._add_try(parts, Outcome.RETRIED)
                failed_test.last_retried_failure = element
                failed_test.failed_tries += 1

        outcome = Outcome(self._document.outcomes[case])
        if case in retries.retried:
            outcome = Outcome.RETRIED
        self._add_try(parts, outcome, self._document.seconds[case])
        if outcome is Outcome.FAILED:
            failed_test.final_failures += _with_suite_output(failures, suite)
            failed_test.failed_tries += 1
        elif outcome is Outcome.RETRIED:
            failed_test.last_retried_failure = failures[0] if failures else None
            failed_test.failed_tries += 1
        elif outcome is Outcome.PASSED:
            failed_test.has_passed = True

    def _read_suite_failure(self, suite: Suite, elements: list[FailureElement]) -> None:
        """Adds a failed test named after the suite, as when its class failed to load and no test ran."""
        runner = producers.detect_runner(suite, "", "")
        parts = (suite.name, "", producers.suite_file(suite), runner)
        self._add_try(parts, Outcome.FAILED)
        failed_test = self._get_failed_test(parts)
        failed_test.final_failures += _with_suite_output(elements, suite)
        failed_test.failed_tries += 1

    def _get_failed_test(self, parts: NameParts) -> _FailedTest:
        test = from_report(*parts)
        # RSpec joins a group's description and an example's with a space, even if the latter is empty.
        is_untitled = test.runner == "rspec" and parts[1].endswith(" ")
        return self._failed_tests.setdefault(test.key, _FailedTest(test, is_untitled=is_untitled))

    def _add_try(self, parts: NameParts, outcome: Outcome, seconds: float = math.nan) -> None:
        if from_report(*parts).title in _GO_BUILD_FAILURES:
            return
        self._tests.append(parts)
        self._result.outcomes.append(outcome)
        self._result.seconds.append(seconds)


def _with_suite_output(elements: list[FailureElement], suite: Suite) -> list[FailureElement]:
    """Returns at least one element. If the first has no text, it gets the suite's output.

    Bazel leaves the failure empty, and puts the log in the suite.
    """
    if not elements:
        return [FailureElement(text=suite.output)]
    if elements[0].text:
        return elements
    return [replace(elements[0], text=suite.output), *elements[1:]]
