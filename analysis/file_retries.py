"""Finds the retries that take more than one file to see, since each try wrote a report of its own.

Two reports of one test may as well come from two versions of Python. Calling that a retry would excuse a
real failure, so it takes Bazel's own names for the files, or the exact shape that `pytest --lf` leaves.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter, itemgetter

from analysis.results import Failure, Outcome, ParsedFile

# bazel-testlogs/cart/cart_test/test.xml, and beside it test_attempts/attempt_1.xml. Both have a .log too.
_BAZEL_FILE = re.compile(r"(?:^|/)(?:test|test_attempts/attempt_(?P<attempt>\d{1,3}))\.(?:xml|log)$")
_LONGEST_BAZEL_NAME = 40


def mark_retries(files: Iterable[tuple[str, ParsedFile]]) -> None:
    """Changes one job's files, given with their names, so that they show which failures were run again.

    Calling it again, with these files or with more, does no harm.
    """
    files = list(files)
    if len(files) < 2 or not any(_has_lasting_failure(parsed) for _, parsed in files):
        return
    _mark_bazel_attempts(files)
    _mark_last_failed_runs([parsed for _, parsed in files])


def _mark_bazel_attempts(files: list[tuple[str, ParsedFile]]) -> None:
    """Bazel runs a whole target again, and moves the files of each failed attempt to test_attempts/."""
    attempts: defaultdict[str, list[tuple[int, ParsedFile]]] = defaultdict(list)  # by the target's folder
    last_attempt: defaultdict[str, list[ParsedFile]] = defaultdict(list)
    for name, parsed in files:
        path = name.replace("\\", "/")
        match = _BAZEL_FILE.search(path, max(len(path) - _LONGEST_BAZEL_NAME, 0))
        if match is None:
            continue
        folder = path[: match.start()]
        if match["attempt"]:
            attempts[folder].append((int(match["attempt"]), parsed))
        else:
            last_attempt[folder].append(parsed)

    for folder, numbered in attempts.items():
        earlier_files = [parsed for _, parsed in sorted(numbered, key=itemgetter(0))]
        last_files = last_attempt[folder]
        for is_log in (False, True):
            tries = [parsed for parsed in earlier_files + last_files if (parsed.log is not None) == is_log]
            for earlier, later in pairwise(tries):
                _carry_failures(earlier, later)
        has_passed = any(parsed.cases.passed for parsed in last_files)
        if has_passed and not any(map(_has_lasting_failure, last_files)):
            # A crash is named after the target or has no test at all, so no pass has its name.
            for earlier in earlier_files:
                _mark_all_passed(earlier)


def _mark_last_failed_runs(files: list[ParsedFile]) -> None:
    """Finds `pytest || pytest --lf`: the next report holds the tests that failed, and none that passed."""
    reports = []
    for parsed in files:
        if parsed.runners == {"pytest"} and parsed.log is None and parsed.started_at:
            reports.append(parsed)
    reports.sort(key=lambda report: (report.started_at, -len(report.tests)))

    is_in_retry = False
    for earlier, later in pairwise(reports):
        # If nothing else ran, the whole suite ran twice, perhaps in two environments.
        ran_other_tests = earlier.cases.passed > 0 or is_in_retry
        is_in_retry = ran_other_tests and later.host == earlier.host and _holds_the_failures(later, earlier)
        if is_in_retry:
            _carry_failures(earlier, later)


def _holds_the_failures(later: ParsedFile, earlier: ParsedFile) -> bool:
    """Returns whether the later file's tests are exactly those that failed in the earlier."""
    failed_keys = _failed_keys(earlier)
    return bool(failed_keys) and {test.key for test in later.tests} == failed_keys


def _carry_failures(earlier: ParsedFile, later: ParsedFile) -> None:
    """Marks the earlier file's failed tests that the later one ran again. Each is left with one failure."""
    failed_keys = _failed_keys(earlier)
    ran_again = set()
    for test, outcome in zip(later.tests, later.outcomes, strict=True):
        if outcome != Outcome.SKIPPED and test.key in failed_keys:
            ran_again.add(test.key)
    _mark_tries(earlier, ran_again)

    later_positions = {}
    for position, failure in enumerate(later.failures):
        later_positions[_key_of(failure)] = position
    kept = []
    for failure in earlier.failures:
        key = _key_of(failure)
        if key not in ran_again:
            kept.append(failure)
        elif key in later_positions:
            next_failure = later.failures[later_positions[key]]
            failed_tries = failure.failed_tries + next_failure.failed_tries
            later.failures[later_positions[key]] = replace(next_failure, failed_tries=failed_tries)
        else:
            kept.append(replace(failure, passed_on_retry=True))
    _set_failures(earlier, kept)


def _mark_all_passed(parsed: ParsedFile) -> None:
    _mark_tries(parsed, _failed_keys(parsed))
    _set_failures(parsed, [replace(failure, passed_on_retry=True) for failure in parsed.failures])


def _mark_tries(parsed: ParsedFile, keys: set[str]) -> None:
    for position, outcome in enumerate(parsed.outcomes):
        if outcome == Outcome.FAILED and parsed.tests[position].key in keys:
            parsed.outcomes[position] = Outcome.RETRIED


def _set_failures(parsed: ParsedFile, failures: list[Failure]) -> None:
    parsed.failures = sorted(failures, key=attrgetter("passed_on_retry"))
    if parsed.log:
        parsed.log.red = _has_lasting_failure(parsed)


def _has_lasting_failure(parsed: ParsedFile) -> bool:
    return any(not failure.passed_on_retry for failure in parsed.failures)


def _failed_keys(parsed: ParsedFile) -> set[str]:
    """Returns the keys of the tests that failed, and didn't pass on a retry."""
    return {failure.test.key for failure in parsed.failures if failure.test and not failure.passed_on_retry}


def _key_of(failure: Failure) -> str:
    if failure.test is None:
        return ""
    return failure.test.key
