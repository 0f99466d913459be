"""Merges the failure of a Go test into the failures of its subtests. See `analysis.subtests`."""

from dataclasses import replace
from typing import NamedTuple

from analysis.limits import FAILURE_CHARACTERS, cut_middle
from analysis.results import Failure
from analysis.subtests import lines_printed_by_test, parents_of


class _FailedGoTest(NamedTuple):
    key: str
    passed_on_retry: bool
    output_lines: list[str]


def merge_parent_failures(failures: list[Failure]) -> tuple[list[Failure], set[str]]:
    """Adds each failed parent's output to its subtests' failures, and drops the parent's failure.

    Returns the failures that remain, and the keys of the parents that were dropped.
    """
    go_tests = _index_go_tests(failures)
    parent_keys: set[str] = set()
    if not go_tests:
        return failures, parent_keys

    merged = []
    for failure in failures:
        text = failure.text
        for parent in _find_failed_parents(failure, go_tests):
            parent_keys.add(parent.key)
            text = cut_middle("\n".join([text, *parent.output_lines]), FAILURE_CHARACTERS)
        if text != failure.text:
            failure = replace(failure, text=text)
        merged.append(failure)

    remaining = []
    for failure in merged:
        if failure.test is None or failure.test.key not in parent_keys:
            remaining.append(failure)
    return remaining, parent_keys


def _index_go_tests(failures: list[Failure]) -> dict[tuple[str, str], _FailedGoTest]:
    """Returns the failed Go tests by their package and title."""
    go_tests = {}
    for failure in failures:
        test = failure.test
        if test is not None and test.runner == "go":
            output_lines = lines_printed_by_test(failure.text.splitlines())
            go_tests[test.classname, test.title] = _FailedGoTest(
                test.key, failure.passed_on_retry, output_lines
            )
    return go_tests


def _find_failed_parents(
    failure: Failure, go_tests: dict[tuple[str, str], _FailedGoTest]
) -> list[_FailedGoTest]:
    """Returns the parents whose failure this subtest's failure explains, outermost first."""
    if failure.test is None:
        return []
    parents = []
    for title in parents_of(failure.test.title):
        parent = go_tests.get((failure.test.classname, title))
        if parent is None:
            continue
        # A parent that went on failing after its subtest had passed has a failure of its own.
        if failure.passed_on_retry and not parent.passed_on_retry:
            continue
        parents.append(parent)
    return parents
