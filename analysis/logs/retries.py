"""Finds the failed tries that were run again by another invocation, and settles how each test ended."""

from collections import defaultdict
from math import nan

from analysis.logs.collector import Invocation, ResultCollector
from analysis.logs.steps import Step
from analysis.results import Outcome

_Round = list[Invocation]


def mark_repeats(collector: ResultCollector, *, job_failed: bool) -> set[Step]:
    """Marks the tries that a repeat made up for. Returns the failed steps that were run again."""
    repeated = set()
    for earlier, later in _repeats(collector.invocations):
        if job_failed and earlier[0].step is not later[0].step and not later[0].step.ending:
            continue  # the job's conclusion says that the first one counted
        _mark(collector, earlier, later)
        if earlier[0].step is not later[0].step and all(invocation.is_complete for invocation in later):
            repeated.add(earlier[0].step)
    return repeated


def settle_retried(collector: ResultCollector) -> None:
    """A try was retried, but the next one went unnamed: a pass, if the runner reached its summary."""
    for key, failed in collector.failed_tests.items():
        index, invocation = failed.tries[-1]
        is_open = collector.outcomes[index] == Outcome.RETRIED and invocation.last_try[key] == index
        if is_open and invocation.is_complete and invocation.unnamed_passes:
            invocation.record(failed.test, Outcome.PASSED, nan, invocation.line_number)
        elif is_open:
            collector.outcomes[index] = Outcome.FAILED


def _repeats(invocations: list[Invocation]) -> list[tuple[_Round, _Round]]:
    rounds: defaultdict[tuple[Step, int], _Round] = defaultdict(list)
    previous: dict[str, Invocation] = {}
    repeats = []
    for invocation in invocations:
        rounds[invocation.step, invocation.attempt].append(invocation)
        if invocation.is_retry and invocation.runner in previous:
            repeats.append(([previous[invocation.runner]], [invocation]))
        previous[invocation.runner] = invocation
    by_command: dict[tuple[str, int], _Round] = {}
    for (step, _), later in rounds.items():
        earlier = by_command.get((step.name, step.checksum))
        # Two steps that both passed may be one command in two working directories.
        if earlier and (earlier[0].step is step or earlier[0].step.ending):
            repeats.append((earlier, later))
        by_command[step.name, step.checksum] = later
    return repeats


def _mark(collector: ResultCollector, earlier: _Round, later: _Round) -> None:
    named = {key for invocation in later for key in invocation.last_try}
    ran = {
        key
        for i in later
        for key, index in i.last_try.items()
        if collector.outcomes[index] != Outcome.SKIPPED
    }
    vouches = all(invocation.is_complete for invocation in later) and any(i.unnamed_passes for i in later)
    for invocation in earlier:
        for key, index in invocation.last_failed_try.items():
            if collector.outcomes[index] != Outcome.FAILED:
                continue
            if key not in named and vouches:
                later[-1].record(collector.tests[index], Outcome.PASSED, nan, later[-1].line_number)
            elif key not in ran:
                continue
            collector.outcomes[index] = Outcome.RETRIED
