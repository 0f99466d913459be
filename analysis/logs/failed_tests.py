"""Builds one failure for each test that failed, from all the sections that were printed about it."""

from analysis.logs.collector import FailedTest, Invocation, PrintedFailure, ResultCollector
from analysis.logs.excerpts import redact_and_cut
from analysis.logs.steps import Step
from analysis.logs.window import LogWindow
from analysis.results import ERROR_SEPARATOR, Failure, Outcome


def build_test_failures(
    collector: ResultCollector, counted_steps: set[Step], window: LogWindow
) -> list[Failure]:
    """Return the failures of the tests that failed in a counted step, or passed on retry.

    A try that failed in any other step didn't fail the job. It is neither a failure nor a pass, so its
    outcome is changed to SKIPPED.
    """
    failures = []
    ignored_tests = set()
    for failed_test in collector.failed_tests.values():
        unretried = collector.unretried_tries(failed_test)
        fails_the_job = False
        for position, invocation in unretried:
            if invocation.step in counted_steps:
                fails_the_job = True
            else:
                collector.outcomes[position] = Outcome.SKIPPED
        if fails_the_job:
            printed = [entry for entry in failed_test.printed if entry.invocation.step in counted_steps]
            failures.append(_build_failure(collector, failed_test, printed or failed_test.printed, window))
        elif unretried:
            ignored_tests.add(failed_test.test)
        else:
            failures.append(_build_failure(collector, failed_test, failed_test.printed, window))

    if ignored_tests:
        for position, test in enumerate(collector.tests):
            if test in ignored_tests:
                collector.outcomes[position] = Outcome.SKIPPED
    return failures


def _build_failure(
    collector: ResultCollector, failed_test: FailedTest, printed: list[PrintedFailure], window: LogWindow
) -> Failure:
    printed = sorted(printed, key=_best_first)
    best = printed[0]
    message = ""
    exception = ""
    for entry in printed:
        message = message or entry.section.message
        exception = exception or entry.section.exception

    failed_tries = 0
    for failed_try in failed_test.tries:
        if collector.outcomes[failed_try.position] != Outcome.SKIPPED:
            failed_tries += 1
    red_invocations = {failed_try.invocation for failed_try in collector.unretried_tries(failed_test)}
    return Failure(
        test=failed_test.test,
        cause=best.section.cause,
        text=redact_and_cut(_join_texts(printed, red_invocations)),
        message=collector.sections.keep(message),
        exception=collector.sections.keep(exception),
        passed_on_retry=not red_invocations,
        failed_tries=failed_tries,
        step=best.invocation.step.name,
        excerpt=best.section.take_excerpt(window),
    )


def _best_first(entry: PrintedFailure) -> tuple[bool, int]:
    """Return a sort key: sections with text come first, and of those, the ones about the latest try."""
    return not entry.section.text, -entry.after_tries


def _join_texts(printed: list[PrintedFailure], red_invocations: set[Invocation]) -> str:
    """Return the best text, and then each different one from another invocation in which the test failed.

    A test may fail in another way there, as under a second version of Python.
    """
    best_by_invocation: dict[Invocation, PrintedFailure] = {}
    for entry in reversed(printed):  # so that the best is set last
        if entry.invocation in red_invocations:
            best_by_invocation[entry.invocation] = entry
    texts = [printed[0].section.text]
    for entry in best_by_invocation.values():
        text = entry.section.text
        if text and text not in texts:
            texts.append(text)
    return ERROR_SEPARATOR.join(texts)
