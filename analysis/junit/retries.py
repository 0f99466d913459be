"""Tells which repeated cases are retries.

A repeat may as well be another browser, another test of the same name, or `go test -count`. Calling
that a retry would excuse a real failure, so it takes a runner known to write retries as repeats,
and repeats in just the shape that it gives them.
"""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from analysis.identity import NameParts
from analysis.junit.document import CaseRange, Document
from analysis.junit.names import LazyTestNames
from analysis.results import Outcome

_Repeats = list[list[int]]  # for each test that is repeated, the indexes of its cases

# total, total(int), total()[2]. Unlike a display name such as "[1] apple", it is unique in its class.
_METHOD_NAME = re.compile(r"[^\W\d]\w*+(?:\(.*\))?(?:\[.*\])?|.*\(\)")
_MAX_METHOD_NAME = 1000  # characters that the pattern looks at, which bounds its backtracking
_TEARDOWN_MESSAGES = ("failed on teardown", "test teardown")


class Retries(NamedTuple):
    """The indexes of the cases that belong to a retry, or only look like one."""

    retried: set[int]  # tries that failed and were run again
    last_tries: set[int]  # the tries that followed those
    teardowns: set[int]  # cases that only add an error to the case before


def find_retries(document: Document, case_range: CaseRange, tests: LazyTestNames) -> Retries:
    """Finds the retries among the cases of `case_range`, whose names are `tests`."""
    retries = Retries(set(), set(), set())
    runner = tests.runners[0]
    if not _writes_retries_as_repeats(case_range, runner) or not tests.has_repeated_names():
        return retries

    repeats = _find_repeats(case_range, tests)
    every_test_repeats = len(repeats) > 1 and sum(map(len, repeats)) == len(tests)
    if runner == "pytest":
        retries.teardowns.update(_find_teardowns(document, repeats))
        repeats = _without_cases(repeats, retries.teardowns)
        retried_tests = _find_pytest_retries(document, case_range, repeats, every_test_repeats)
        retried_tests += _find_pytest_failures_then_pass(
            document, repeats, len(tests) - len(retries.teardowns)
        )
    else:
        retried_tests = _find_failed_then_repeated(document, repeats, runner, every_test_repeats)
    for cases in retried_tests:
        retries.retried.update(cases[:-1])
        retries.last_tries.add(cases[-1])
    return retries


def _writes_retries_as_repeats(case_range: CaseRange, runner: str) -> bool:
    if runner == "go":  # gotestsum reruns; go-junit-report, which numbers its suites, doesn't
        return "id" not in case_range.suite.layout.split()
    return runner in ("gradle", "pytest")


def _find_repeats(case_range: CaseRange, tests: LazyTestNames) -> _Repeats:
    """Groups the cases whose names are written the same.

    Keys won't do: tests whose parameters are masked alike share a key, yet they are different tests.
    """
    hashes = list(map(hash, tests.parts()))  # far smaller than the parts themselves
    if len(set(hashes)) == len(hashes):
        return []
    hash_counts = Counter(hashes)
    cases_by_name: defaultdict[NameParts, list[int]] = defaultdict(list)
    for case, parts, parts_hash in zip(case_range.cases, tests.parts(), hashes, strict=True):
        if hash_counts[parts_hash] > 1:
            cases_by_name[parts].append(case)
    return [cases for cases in cases_by_name.values() if len(cases) > 1]


def _without_cases(repeats: _Repeats, unwanted: set[int]) -> _Repeats:
    remaining = []
    for cases in repeats:
        remaining.append([case for case in cases if case not in unwanted])
    return remaining


def _find_teardowns(document: Document, repeats: _Repeats) -> list[int]:
    """Returns the second cases that pytest writes when a test fails and then its teardown fails too."""
    teardowns = []
    for cases in repeats:
        for previous_case, case in pairwise(cases):
            elements = document.case_failures.get(case)
            if not elements or not elements[0].message.startswith(_TEARDOWN_MESSAGES):
                continue
            if document.outcomes[previous_case] == Outcome.FAILED:
                teardowns.append(case)
    return teardowns


def _find_pytest_retries(
    document: Document, case_range: CaseRange, repeats: _Repeats, every_test_repeats: bool
) -> _Repeats:
    """Returns the repeats that pytest-rerunfailures made.

    For each try that it reruns it leaves an empty case, which looks like a pass.
    """
    # The suite's count leaves those out. If it counts every case, the tests may just have run twice.
    suite_counts_every_case = case_range.suite.declared_tests == str(len(case_range.cases))
    retried_tests = []
    for cases in repeats:
        earlier_cases = cases[:-1]
        if not earlier_cases or not _all_have_outcome(document, earlier_cases, Outcome.PASSED):
            continue
        are_adjacent = cases[-1] - cases[0] == len(earlier_cases)
        if not suite_counts_every_case or (are_adjacent and not every_test_repeats):
            retried_tests.append(cases)
    return retried_tests


def _find_pytest_failures_then_pass(document: Document, repeats: _Repeats, case_count: int) -> _Repeats:
    """Returns the retries of the plugins that keep each failed try: fail, fail, pass.

    Only what failed is run again. If a pass is repeated too, or every test is, they were just run twice.
    """
    repeats = [cases for cases in repeats if len(cases) > 1]
    if sum(map(len, repeats)) == case_count:
        return []
    retried_tests = []
    for cases in repeats:
        if not _all_have_outcome(document, cases[:-1], Outcome.FAILED):
            return []
        if document.outcomes[cases[-1]] == Outcome.PASSED:
            retried_tests.append(cases)
    return retried_tests


def _find_failed_then_repeated(
    document: Document, repeats: _Repeats, runner: str, every_test_repeats: bool
) -> _Repeats:
    """Returns the retries of Gradle and gotestsum, which write a case for each try and stop at a pass."""
    if every_test_repeats:
        first_cases = [cases[0] for cases in repeats]
        if not _all_have_outcome(document, first_cases, Outcome.FAILED):
            return []  # the whole suite was run several times, passes and all
    retried_tests = []
    for cases in repeats:
        last_case = cases[-1]
        if runner == "gradle" and not _METHOD_NAME.fullmatch(document.names[last_case][:_MAX_METHOD_NAME]):
            continue
        if document.outcomes[last_case] == Outcome.SKIPPED:
            continue
        if _all_have_outcome(document, cases[:-1], Outcome.FAILED):
            retried_tests.append(cases)
    return retried_tests


def _all_have_outcome(document: Document, cases: list[int], outcome: Outcome) -> bool:
    return all(document.outcomes[case] == outcome for case in cases)
