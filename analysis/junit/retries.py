"""Tells which repeated cases are retries.

A repeat may as well be another browser, another test of the same name, or `go test -count`. Calling
that a retry would excuse a real failure, so it takes a runner known to write retries as repeats,
and repeats in just the shape that it gives them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from analysis.identity import Parts
from analysis.junit.document import Document, Stretch
from analysis.junit.names import Names
from analysis.results import Outcome

_Repeats = list[list[int]]  # for each test, the positions of its cases

# Unlike a display name such as "[1] apple", a method's name is unique in its class.
_METHOD = re.compile(r"[^\W\d]\w*+(?:\(.*\))?(?:\[.*\])?|.*\(\)")


class Retries(NamedTuple):
    retried: set[int]  # the positions of tries that failed and were run again
    last_tries: set[int]  # of the tries that followed those
    teardowns: set[int]  # of cases that only add an error to the case before


def find_retries(document: Document, stretch: Stretch, tests: Names) -> Retries:
    found = Retries(set(), set(), set())
    *_, runner = tests.parts_at(0)
    if not (_repeats_retries(stretch, runner) and tests.may_repeat()):
        return found
    repeats = _find_repeats(stretch, tests)
    all_repeat = len(repeats) > 1 and sum(map(len, repeats)) == len(tests)
    if runner == "pytest":
        found.teardowns.update(_teardowns(document, repeats))
        repeats = [[case for case in cases if case not in found.teardowns] for cases in repeats]
        retries = _empty_twins(document, stretch, repeats, all_repeat)
    else:
        retries = _failed_tries(document, repeats, runner, all_repeat)
    for *earlier, last in retries:
        found.retried.update(earlier)
        found.last_tries.add(last)
    return found


def _repeats_retries(stretch: Stretch, runner: str) -> bool:
    if runner == "go":  # gotestsum reruns; go-junit-report, which numbers its suites, doesn't
        return "id" not in stretch.suite.layout.split()
    return runner in ("gradle", "pytest")


def _find_repeats(stretch: Stretch, tests: Names) -> _Repeats:
    """By the names as written: tests whose parameters are masked alike share a key, yet are no repeats."""
    hashes = list(map(hash, tests.parts()))  # far smaller than the parts themselves
    if len(set(hashes)) == len(hashes):
        return []
    counts = Counter(hashes)
    positions: defaultdict[Parts, list[int]] = defaultdict(list)
    for case, parts, hashed in zip(stretch.cases, tests.parts(), hashes, strict=True):
        if counts[hashed] > 1:
            positions[parts].append(case)
    return [cases for cases in positions.values() if len(cases) > 1]


def _teardowns(document: Document, repeats: _Repeats) -> Iterator[int]:
    """A test that fails and then fails to tear down gets a second case from pytest."""
    for cases in repeats:
        for before, case in pairwise(cases):
            problems = document.problems.get(case)
            is_teardown = problems and problems[0].message.startswith(("failed on teardown", "test teardown"))
            if is_teardown and document.outcomes[before] == Outcome.FAILED:
                yield case


def _empty_twins(
    document: Document, stretch: Stretch, repeats: _Repeats, all_repeat: bool
) -> Iterator[list[int]]:
    """pytest-rerunfailures leaves an empty case, which looks like a pass, for each try that it reruns."""
    # The header leaves those out. If it counts every case, the tests may just have been run twice.
    header_counts_all = stretch.suite.declared_tests == str(len(stretch.cases))
    for *earlier, last in repeats:
        if not earlier or any(document.outcomes[case] != Outcome.PASSED for case in earlier):
            continue
        are_adjacent = last - earlier[0] == len(earlier)
        if not header_counts_all or (are_adjacent and not all_repeat):
            yield [*earlier, last]


def _failed_tries(
    document: Document, repeats: _Repeats, runner: str, all_repeat: bool
) -> Iterator[list[int]]:
    """Gradle and gotestsum write a case for each try, and stop at the first pass."""
    outcomes = document.outcomes
    if all_repeat and any(outcomes[cases[0]] != Outcome.FAILED for cases in repeats):
        return  # the whole suite was run several times, passes and all
    for *earlier, last in repeats:
        if runner == "gradle" and not _METHOD.fullmatch(document.names[last][:1000]):
            continue
        if outcomes[last] != Outcome.SKIPPED and all(outcomes[case] == Outcome.FAILED for case in earlier):
            yield [*earlier, last]
