"""Finds the failed tries that were run again, and decides how each retried test ended."""

from collections import defaultdict
from math import nan
from typing import NamedTuple

from analysis.logs.collector import Invocation, ResultCollector
from analysis.logs.steps import Step
from analysis.results import Outcome


class _Repeat(NamedTuple):
    """The invocations of one run of a command, and those of the run that repeated it."""

    earlier: list[Invocation]
    later: list[Invocation]


def resolve_open_retries(collector: ResultCollector) -> None:
    """Decide each test whose last recorded try is RETRIED, because the runner didn't name the next.

    The next try passed if the runner reached its summary with unnamed passes. Otherwise the test failed.
    """
    for failed_test in collector.failed_tests.values():
        key = failed_test.test.key
        position, invocation = failed_test.tries[-1]
        if collector.outcomes[position] != Outcome.RETRIED or invocation.last_try[key] != position:
            continue
        if invocation.is_complete and invocation.unnamed_passes:
            invocation.record(failed_test.test, Outcome.PASSED, nan, invocation.line_number)
        else:
            collector.outcomes[position] = Outcome.FAILED


def mark_repeated_tries(collector: ResultCollector, *, job_failed: bool) -> set[Step]:
    """Mark as RETRIED the failed tries that a later invocation ran again.

    Return the failed steps that a later step repeated in full.
    """
    repeated_steps = set()
    invocations = collector.invocations
    for repeat in _find_declared_retries(invocations) + _find_repeated_commands(invocations):
        if _ran_in_other_folders(repeat):
            continue  # two services, each with the same command
        earlier_step = repeat.earlier[0].step
        later_step = repeat.later[0].step
        is_another_step = later_step is not earlier_step
        if job_failed and is_another_step and not later_step.failure_line:
            continue  # the job's conclusion says that the first one counted
        _mark_retried(collector, repeat)
        if is_another_step and _all_complete(repeat.later):
            repeated_steps.add(earlier_step)
    return repeated_steps


def _ran_in_other_folders(repeat: _Repeat) -> bool:
    earlier_roots = {invocation.root for invocation in repeat.earlier if invocation.root}
    later_roots = {invocation.root for invocation in repeat.later if invocation.root}
    return bool(earlier_roots and later_roots) and earlier_roots.isdisjoint(later_roots)


def _find_declared_retries(invocations: list[Invocation]) -> list[_Repeat]:
    """Return the invocations that say that they run the same runner's last failures again."""
    repeats = []
    previous_by_runner: dict[str, Invocation] = {}
    for invocation in invocations:
        previous = previous_by_runner.get(invocation.runner)
        if invocation.is_retry and previous and previous.step.job == invocation.step.job:
            repeats.append(_Repeat([previous], [invocation]))
        previous_by_runner[invocation.runner] = invocation
    return repeats


def _find_repeated_commands(invocations: list[Invocation]) -> list[_Repeat]:
    """Return the further attempts of a retrying action, and the steps that repeat a failed one exactly."""
    by_attempt: defaultdict[tuple[Step, int], list[Invocation]] = defaultdict(list)
    for invocation in invocations:
        by_attempt[invocation.step, invocation.attempt].append(invocation)

    repeats = []
    previous_by_command: dict[tuple[int, str, int], list[Invocation]] = {}
    for later in by_attempt.values():
        step = later[0].step
        command = (step.job, step.name, step.heading_checksum)
        earlier = previous_by_command.get(command)
        # Two steps that both passed may be one command in two working directories.
        if earlier and (earlier[0].step is step or earlier[0].step.failure_line):
            repeats.append(_Repeat(earlier, later))
        previous_by_command[command] = later
    return repeats


def _mark_retried(collector: ResultCollector, repeat: _Repeat) -> None:
    """Mark each earlier failed try whose test ran again, and record the pass if that went unnamed."""
    named_later = set()
    ran_later = set()
    for invocation in repeat.later:
        for key, position in invocation.last_try.items():
            named_later.add(key)
            if collector.outcomes[position] != Outcome.SKIPPED:
                ran_later.add(key)
    has_unnamed_passes = any(invocation.unnamed_passes for invocation in repeat.later)
    unnamed_tests_passed = has_unnamed_passes and _all_complete(repeat.later)

    last = repeat.later[-1]
    for invocation in repeat.earlier:
        for key, position in invocation.last_failed_try.items():
            if collector.outcomes[position] != Outcome.FAILED:
                continue
            if key in ran_later:
                collector.outcomes[position] = Outcome.RETRIED
            elif key not in named_later and unnamed_tests_passed:
                last.record(collector.tests[position], Outcome.PASSED, nan, last.line_number)
                collector.outcomes[position] = Outcome.RETRIED


def _all_complete(invocations: list[Invocation]) -> bool:
    return all(invocation.is_complete for invocation in invocations)
