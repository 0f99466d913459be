"""Decides what one repeat shows. A pass must be seen: a skipped test exits with 0 too."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from analysis.files import read_file
from analysis.limits import KB
from analysis.logs import read_log
from analysis.results import Cause, Failure, Outcome, ParsedFile, Unreadable

# With these, the code never got as far as its tests.
_CAUSES_BEFORE_TESTS = (Cause.BUILD, Cause.DEPENDENCY)
# With no test to run, pytest -q, Jest, Vitest and Playwright print too little for our readers to know them.
_NO_TESTS = re.compile(
    rb"^(?:no tests ran in |\d++ deselected in |Tests: ++\d++ skipped, \d++ total"
    rb"|No tests found|No test files found|Error: No tests found)",
    re.MULTILINE,
)
_SEARCHED_FOR_NO_TESTS = 64 * KB
_UNNAMED_RETRY = "The runner retried a test that it doesn't name."


class Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_RUN = "not_run"  # the test was skipped, not found or not built
    UNREAD = "unread"  # the command succeeded, and its output doesn't tell whether the test ran


@dataclass(frozen=True)
class Execution:
    """One finished run of the command."""

    log: Path
    exit_status: int  # negative if a signal ended it
    ended_because: str = ""  # why we ended it, as a sentence; empty if it ended by itself
    reports: Sequence[Path] = ()  # the JUnit reports that it wrote


@dataclass(frozen=True)
class WantedTest:
    """The one test that the repeats are about."""

    keys: Collection[str]  # as named from its own folder, and from the repository's top
    # True if the command runs nothing else, so that a pass with no name must be this test's.
    runs_alone: bool = False


class RepeatReading(NamedTuple):
    result: Result  # of the wanted test, or else of the whole command
    failures: list[Failure]  # other tests' too


def read_repeat(execution: Execution, wanted: WantedTest | None = None) -> RepeatReading:
    log = _read_log(execution)
    files = [*_read_reports(execution.reports), log]
    failures = _find_failures(execution, files)
    if execution.ended_because:
        return RepeatReading(Result.FAILED, failures)
    saw_tests = any(file.tests or _has_unnamed_passes(file) for file in files)
    if not saw_tests and _shows_that_no_test_ran(execution, files, failures):
        return RepeatReading(Result.NOT_RUN, [failure for failure in failures if _says_why(failure)])
    if _has_failed(failures, wanted):
        return RepeatReading(Result.FAILED, failures)
    if _has_passed(files, wanted):
        return RepeatReading(Result.PASSED, failures)
    if execution.exit_status == 0 and _may_have_passed(files, wanted):
        return RepeatReading(Result.UNREAD, failures)
    return RepeatReading(Result.NOT_RUN, failures)


def _read_log(execution: Execution) -> ParsedFile:
    stopped = Cause.TIMEOUT if execution.ended_because else None
    # Never False, which would hide the failed tests of a command that ends in `|| true`.
    failed = True if execution.exit_status and not stopped else None
    try:
        with execution.log.open("rb") as stream:
            return read_log(stream, stopped=stopped, failed=failed)
    except Unreadable:
        return ParsedFile()


def _read_reports(paths: Sequence[Path]) -> list[ParsedFile]:
    reports = []
    for path in paths:
        with path.open("rb") as stream:
            for result in read_file(path.name, stream, reports_only=True):
                if result.reading:
                    reports.append(result.reading)
    return reports


def _find_failures(execution: Execution, files: list[ParsedFile]) -> list[Failure]:
    """Return each failed test once, and the command's own failures. There is one if the command failed."""
    has_succeeded = execution.exit_status == 0 and not execution.ended_because
    by_test: dict[str, Failure] = {}
    own_failures = []
    for file in files:
        for failure in file.failures:
            if failure.test:
                by_test.setdefault(failure.test.key, failure)
            elif not has_succeeded and _says_why(failure):
                own_failures.append(failure)
        if file.log and file.log.unnamed_retries:
            own_failures.append(Failure(None, Cause.TEST, "", _UNNAMED_RETRY))

    failures = [*by_test.values(), *own_failures]
    if execution.ended_because:
        if not any(failure.cause is Cause.TIMEOUT for failure in failures):
            failures.append(Failure(None, Cause.TIMEOUT, "", execution.ended_because))
    elif not has_succeeded and all(failure.passed_on_retry for failure in failures):
        failures.append(Failure(None, Cause.UNKNOWN, "", _describe_exit(execution.exit_status)))
    return failures


def _says_why(failure: Failure) -> bool:
    """False for what the log reader makes up when a log shows no cause. Its words are about a CI job."""
    return bool(failure.text) or failure.cause not in (Cause.UNKNOWN, Cause.TIMEOUT)


def _describe_exit(status: int) -> str:
    if status < 0:
        return f"The command was ended by signal {-status}."
    return f"The command exited with status {status}, and we can't read why."


def _shows_that_no_test_ran(execution: Execution, files: list[ParsedFile], failures: list[Failure]) -> bool:
    """For output that shows no test: True if none ran, and False if we merely can't read it."""
    if any(file.runners for file in files):
        return True
    if any(failure.cause in _CAUSES_BEFORE_TESTS for failure in failures):
        return True
    with execution.log.open("rb") as stream:
        return bool(_NO_TESTS.search(stream.read(_SEARCHED_FOR_NO_TESTS)))


def _has_failed(failures: list[Failure], wanted: WantedTest | None) -> bool:
    for failure in failures:
        # One with no test, such as a crash or a leak after the last of them, may be any test's doing.
        if wanted is None or failure.test is None or failure.test.key in wanted.keys:
            return True
    return False


def _has_passed(files: list[ParsedFile], wanted: WantedTest | None) -> bool:
    outcomes = _named_outcomes(files, wanted)
    has_unnamed_passes = any(map(_has_unnamed_passes, files))
    if wanted is None:
        return Outcome.PASSED in outcomes or has_unnamed_passes
    if outcomes:
        return outcomes == {Outcome.PASSED}
    return wanted.runs_alone and has_unnamed_passes


def _may_have_passed(files: list[ParsedFile], wanted: WantedTest | None) -> bool:
    if _named_outcomes(files, wanted):
        return False
    has_results = any(file.runners or file.tests for file in files)
    return not has_results or any(map(_has_unnamed_passes, files))


def _named_outcomes(files: list[ParsedFile], wanted: WantedTest | None) -> set[Outcome]:
    outcomes = set()
    for file in files:
        for test, outcome in zip(file.tests, file.outcomes, strict=True):
            if wanted is None or test.key in wanted.keys:
                outcomes.add(Outcome(outcome))
    return outcomes


def _has_unnamed_passes(file: ParsedFile) -> bool:
    return bool(file.log and file.log.unnamed_passes)
