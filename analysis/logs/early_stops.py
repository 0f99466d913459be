"""Decides whether a log's test runner stopped before it had run every test."""

import re
from collections import defaultdict

from analysis.logs.collector import Invocation, ResultCollector
from analysis.logs.commands import count_test_commands
from analysis.logs.steps import Step
from analysis.logs.task_runners import find_tasks_left_out
from analysis.results import EarlyStop

# These runners print an ordinary summary when they stop at a failure, so only the command tells.
# A pattern's group, if it has one, is the number of failures at which the runner stops.
_FAIL_FAST_OPTIONS = {
    "ava": re.compile(r" --fail-fast(?![\w=-])"),
    "go": re.compile(r"[ =\"']--?(?:test\.)?failfast(?:=true)?(?![\w=-])"),
    "gradle": re.compile(r" --fail-fast(?![\w=-])"),
    "gtest": re.compile(r" --gtest_fail_fast(?![\w=-])|GTEST_FAIL_FAST(?:=|: )(?:1|true)\b"),
    "jasmine": re.compile(r" --fail-fast(?![\w=-])"),
    "maven": re.compile(r"skipAfterFailureCount=([1-9]\d{0,8})"),
    "minitest": re.compile(r" --fail-fast(?![\w=-])|rails test[^\n;&|]{0,200}(?<= )-f(?![\w=-])"),
    "mocha": re.compile(r" --bail(?![\w=-])|mocha [^\n]{0,200}(?<= )-b(?![\w=-])"),
    "phpunit": re.compile(r" --stop-on-(?:failure|error|defect)(?![\w=-])"),
    "rspec": re.compile(r" --fail-fast(?:[= ]([1-9]\d{0,8}))?(?![\w=-])"),
    "unittest": re.compile(r" --failfast(?![\w=-])|unittest [^\n]{0,200}(?<= )-v?fv?(?![\w=-])"),
}


def apply_fail_fast_options(collector: ResultCollector) -> None:
    """Marks each invocation that had as many failures as its step's command told it to stop at."""
    for invocation in collector.invocations:
        pattern = _FAIL_FAST_OPTIONS.get(invocation.runner)
        if pattern is None or not invocation.last_failed_try:
            continue
        option = pattern.search(invocation.step.heading)
        if option is None:
            continue
        limit = 1
        if option.lastindex:
            limit = int(option[1])
        if invocation.count_failed_tests() >= limit:
            invocation.note_aborted()


def note_tests_left_out_by_steps(collector: ResultCollector) -> None:
    """Marks the invocations whose failure may have kept their step from starting other tests.

    Call it once retries have been marked. Those in an invocation that is marked here still stand.
    """
    by_step: defaultdict[Step, list[Invocation]] = defaultdict(list)
    for invocation in collector.invocations:
        by_step[invocation.step].append(invocation)

    for step, invocations in by_step.items():
        failed = [invocation for invocation in invocations if invocation.count_failed_tests()]
        if not failed or not step.failure_line:
            continue
        left_out = find_tasks_left_out(step)
        if left_out is EarlyStop.CERTAIN:
            failed[-1].note_aborted()
        # A script ends at its first failed command, as in: pytest unit && pytest integration
        elif left_out is EarlyStop.POSSIBLE or len(invocations) < count_test_commands(step):
            failed[-1].stopped_early = True


def find_early_stop(collector: ResultCollector) -> EarlyStop:
    """Returns how sure it is that some tests never ran. Call it once retries have been marked.

    Only a step with a failed test counts. Any other that failed is a failure of its own.
    """
    # A build that gives up says so after its last module, which needn't be the one that failed.
    failed_steps = set()
    for invocation in collector.invocations:
        if invocation.count_failed_tests():
            failed_steps.add((invocation.step, invocation.attempt))

    early_stop = EarlyStop.NO
    for invocation in collector.invocations:
        if invocation.is_complete or (invocation.step, invocation.attempt) not in failed_steps:
            continue
        if invocation.aborted:
            return EarlyStop.CERTAIN
        early_stop = EarlyStop.POSSIBLE
    return early_stop
