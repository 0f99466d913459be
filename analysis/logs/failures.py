"""Turns a scanned log into failures: which tests and steps are to blame for the job's result."""

from analysis.logs import commands, gate_step
from analysis.logs.collector import ResultCollector
from analysis.logs.failed_steps import StepExaminer
from analysis.logs.failed_tests import build_test_failures
from analysis.logs.retries import mark_repeated_tries, resolve_open_retries
from analysis.logs.scan import Scan
from analysis.logs.steps import Step
from analysis.results import Cause, Failure


def find_failures(scan: Scan, *, stopped: Cause | None, failed: bool | None) -> list[Failure]:
    """Return the log's failures, the main one first. The arguments are those of `read_log`.

    This also corrects the outcomes in the scan's collector, for tries that were retried or don't count.
    """
    collector = scan.collector
    resolve_open_retries(collector)
    repeated_steps = mark_repeated_tries(collector, job_failed=bool(failed))
    failed_steps = _find_failed_steps(scan, repeated_steps, stopped=stopped, failed=failed)
    steps_with_failed_tests = _steps_with_failed_tests(collector)

    step_failures: dict[Step, Failure | None] = {}
    for step in failed_steps:
        examiner = StepExaminer(collector, step, has_failed_tests=step in steps_with_failed_tests)
        step_failures[step] = examiner.find_failure(stopped, failed)

    counted_steps = set(failed_steps)
    # A step may ignore its tests' result, and leave it to a later one to fail the job.
    if steps_with_failed_tests.isdisjoint(failed_steps):
        for step, failure in step_failures.items():
            if _may_have_failed_for_earlier_tests(step, failure):
                counted_steps |= steps_with_failed_tests

    test_failures = build_test_failures(collector, counted_steps, scan.window)
    failures = test_failures + _own_failures_of_steps(step_failures, test_failures, collector)
    return sorted(failures, key=_main_failure_first)


def _find_failed_steps(
    scan: Scan, repeated_steps: set[Step], *, stopped: Cause | None, failed: bool | None
) -> list[Step]:
    """Return the steps that failed. Where the log doesn't say which, the last working step is taken."""
    if failed is False:
        return []
    steps = [step for step in scan.failed_steps if step not in repeated_steps]
    last = scan.last_working_step
    if stopped and not any(step.stop_line for step in steps):
        if last.failure_line:
            # It had already failed by itself, so the stop gets a step of its own, at its last line.
            last = Step(last.name, last.last_line, last.last_line, window=last.window)
        last.stop_cause = stopped
        steps.append(last)
    elif not steps and (failed or not scan.reached_clean_up):
        steps.append(last)
    return steps


def _steps_with_failed_tests(collector: ResultCollector) -> set[Step]:
    steps = set()
    for failed_test in collector.failed_tests.values():
        for failed_try in collector.unretried_tries(failed_test):
            steps.add(failed_try.invocation.step)
    return steps


def _may_have_failed_for_earlier_tests(step: Step, failure: Failure | None) -> bool:
    if not step.failure_line or commands.only_reports_test_result(step):
        return True
    return failure is not None and failure.cause is Cause.UNKNOWN


def _own_failures_of_steps(
    step_failures: dict[Step, Failure | None], test_failures: list[Failure], collector: ResultCollector
) -> list[Failure]:
    """Return the steps' failures, without those that only repeat a test's or an earlier step's."""
    failed_tests = [failure for failure in test_failures if not failure.passed_on_retry]
    own_failures: list[Failure] = []
    for step, failure in step_failures.items():
        if failure is None:
            continue
        if failed_tests and commands.only_reports_test_result(step):
            continue
        if step.is_our_gate and gate_step.only_repeats(step, failed_tests + own_failures, collector):
            continue
        own_failures.append(failure)

    # Of several with one cause and message, the first is kept, in the position of the last.
    distinct: dict[tuple[Cause, str], Failure] = {}
    for failure in own_failures:
        key = (failure.cause, failure.message)
        first = distinct.pop(key, failure)
        distinct[key] = first
    return list(distinct.values())


def _main_failure_first(failure: Failure) -> tuple[bool, ...]:
    """Return a sort key. Each True moves the failure back, and an earlier one counts for more."""
    is_test = failure.test is not None
    return (
        failure.passed_on_retry,
        failure.cause is Cause.CANCELLED,
        not is_test,
        is_test and failure.cause is not Cause.TIMEOUT,
        is_test and not failure.text,
    )
