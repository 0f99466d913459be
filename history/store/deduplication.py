"""Decides which of a job's stored failures are duplicates.

A job's log and its JUnit report often describe the same failure. Both descriptions are stored, and only
the better one is counted.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from django.db.models import QuerySet

from analysis.grouping.parts import only_adds_errors
from analysis.results import Cause
from history.expressions import Among
from history.models import Failure, Report

_TEST_COMMAND = re.compile(r"test|spec|e2e", re.IGNORECASE)  # Run npm run e2e
# A step that ran the tests prints nearly every failed test's name, so looking for a few is enough.
MOST_NAMES_SOUGHT = 20


class ReportedFailure(NamedTuple):
    """A failure as one file describes it: the columns of `Failure` that are needed to count it."""

    pk: int
    job_id: int
    report_id: int | None
    test_id: int | None
    cause: str
    passed_on_retry: bool
    is_counted: bool
    is_generic: bool
    fingerprint_key: str
    exception: str
    parts: list[list[str]]  # of its fingerprint


def load_reported_failures(failures: QuerySet[Failure]) -> list[ReportedFailure]:
    rows = failures.values_list(
        "pk",
        "job_id",
        "report_id",
        "test_id",
        "cause",
        "passed_on_retry",
        "is_counted",
        "fingerprint__is_generic",
        "fingerprint__key",
        "fingerprint__exception",
        "fingerprint__parts",
    )
    return [ReportedFailure._make(row) for row in rows]


def distinct_failure_ids(reports: Collection[Report]) -> list[int]:
    """Return the ids of the failures in these files of one job, with the duplicates left out.

    The job's other files play no part, so the result can include failures that are not `counted()`.
    """
    report_ids = [report.pk for report in reports]
    failures = load_reported_failures(Failure.objects.filter(Among("report_id", report_ids)))
    log_ids = {report.pk for report in reports if report.is_log}
    return sorted(failure.pk for failure in deduplicate(failures, log_ids))


def deduplicate(failures: Collection[ReportedFailure], log_ids: set[int]) -> list[ReportedFailure]:
    """Return the best description of each distinct failure. `log_ids` says which files are logs.

    One test can keep several, as when it fails differently in two tox environments.
    """
    by_test: defaultdict[int | str, list[ReportedFailure]] = defaultdict(list)
    for failure in failures:
        # Failures without a test can be duplicates only if they have the same fingerprint.
        by_test[failure.test_id or failure.fingerprint_key].append(failure)

    distinct = []
    for descriptions in by_test.values():
        distinct.extend(_deduplicate_one_test(descriptions, log_ids))

    failed_step = _step_explained_by_reports(failures, distinct, log_ids)
    if failed_step and failed_step in distinct:
        distinct.remove(failed_step)
    return distinct


def _deduplicate_one_test(descriptions: list[ReportedFailure], log_ids: set[int]) -> list[ReportedFailure]:
    if len(descriptions) == 1:
        return descriptions
    # Only pytest's log has a child process's error, unless `junit_logging` puts it in the report too.
    if len(descriptions) == 2:
        for failure, other in (descriptions, reversed(descriptions)):
            if not failure.passed_on_retry and only_adds_errors(failure.parts, other.parts):
                return [failure]

    def best_first(failure: ReportedFailure) -> tuple[bool, bool, bool, str]:
        is_from_log = failure.report_id in log_ids
        return failure.passed_on_retry, failure.is_generic, is_from_log, failure.fingerprint_key

    kept: list[ReportedFailure] = []
    for failure in sorted(_without_retried(descriptions, log_ids), key=best_first):
        if not any(_is_duplicate(failure, better, log_ids) for better in kept):
            kept.append(failure)
    return kept


def _without_retried(descriptions: list[ReportedFailure], log_ids: set[int]) -> list[ReportedFailure]:
    """Leave out a report's failure if the log shows that very error passing on a retry.

    In `pytest --junitxml=report.xml || pytest --lf`, the report knows only of the first try.
    """
    retried_keys = set()
    for failure in descriptions:
        if failure.report_id in log_ids:
            if not failure.passed_on_retry or failure.is_generic:
                return descriptions
            retried_keys.add(failure.fingerprint_key)
    return [
        failure
        for failure in descriptions
        if failure.passed_on_retry or failure.fingerprint_key not in retried_keys
    ]


def _is_duplicate(failure: ReportedFailure, better: ReportedFailure, log_ids: set[int]) -> bool:
    """Return whether `failure` adds nothing to a better description of the same test's failure."""
    if failure.passed_on_retry or failure.is_generic:
        return True
    if failure.fingerprint_key == better.fingerprint_key:
        return True
    if failure.report_id not in log_ids or better.report_id in log_ids:
        return False
    # A log may print less of a failure than its report does, but not another exception.
    in_log = _class_name(failure.exception)
    in_report = _class_name(better.exception)
    return not in_log or not in_report or in_log == in_report


def _class_name(exception: str) -> str:
    """Return `AssertionError` for `java.lang.AssertionError`."""
    return exception.rpartition(".")[2]


def _step_explained_by_reports(
    failures: Iterable[ReportedFailure], distinct: list[ReportedFailure], log_ids: set[int]
) -> ReportedFailure | None:
    """Return the log's only failure, if it is a bare "exit code 1" that the reports' failed tests explain.

    That happens when we can read a test runner's report but not its log.
    """
    from_logs = []
    for failure in failures:
        if failure.report_id in log_ids and not failure.passed_on_retry:
            from_logs.append(failure)
    if len(from_logs) != 1:
        return None
    failed_step = from_logs[0]
    if failed_step.test_id or failed_step.cause != Cause.UNKNOWN:
        return None
    failed_tests = [failure for failure in distinct if failure.test_id and not failure.passed_on_retry]
    if failed_tests and _step_ran_tests(failed_step, failed_tests):
        return failed_step
    return None


def _step_ran_tests(failed_step: ReportedFailure, failed_tests: list[ReportedFailure]) -> bool:
    """Return whether the step's command looks like a test command, or it printed a failed test's name."""
    step = Failure.objects.get(pk=failed_step.pk).as_read
    if _TEST_COMMAND.search(step.step):
        return True
    printed = step.excerpt.text if step.excerpt else step.text
    failure_ids = sorted(failure.pk for failure in failed_tests)[:MOST_NAMES_SOUGHT]
    titles = Failure.objects.filter(pk__in=failure_ids).values_list("test__title", flat=True)
    return any(title and title in printed for title in titles)
