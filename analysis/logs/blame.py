"""Turns a scanned log into failures: which tests and steps are to blame for the job's result."""

from math import nan

from analysis.logs import commands, gate_step
from analysis.logs.causes import Diagnosis, diagnose
from analysis.logs.collector import FailedTest, Invocation, ResultCollector
from analysis.logs.outside_tests import find_error_outside_tests
from analysis.logs.retries import mark_repeats, settle_retried
from analysis.logs.scan import Scan
from analysis.logs.steps import Step
from analysis.logs.window import LINES_AFTER, LINES_BEFORE, Window, excerpt, kept_text, shorten
from analysis.results import ALSO, Cause, Failure, Outcome
from analysis.traces import Role, find_traces

_LINES_OF_A_HANG = 2000
_LONGEST_TRACE = 300  # lines, in an excerpt
_STOPPED = {
    Cause.TIMEOUT: "The job ran out of time.",
    Cause.RUNNER: "The runner was lost.",
    Cause.CANCELLED: "The job was cancelled.",
}
_HUNG = "The test was still running when time ran out."
_CRASHED = "The test was running when its process ended."
_UNEXPLAINED = "The job failed, and its log does not say why."


def blame(scan: Scan, *, stopped: Cause | None, failed: bool | None) -> list[Failure]:
    """The main failure comes first. Tries that turn out not to count are corrected in the collector."""
    collector = scan.collector
    settle_retried(collector)
    repeated = mark_repeats(collector, job_failed=bool(failed))
    steps = [] if failed is False else _suspects(scan, repeated, stopped=stopped, failed=failed)
    with_tests = {
        invocation.step
        for test in collector.failed_tests.values()
        for at, invocation in test.tries
        if collector.outcomes[at] == Outcome.FAILED
    }
    own = {step: _Inquiry(collector, step, step in with_tests).failure(stopped, failed) for step in steps}
    counted = set(steps)
    # A step may swallow its tests' result, and leave it to a later one to fail the job.
    if with_tests.isdisjoint(steps) and any(_leaves_open(step, failure) for step, failure in own.items()):
        counted |= with_tests
    tests = _test_failures(collector, counted, scan.window)
    if any(not failure.passed_on_retry for failure in tests):
        own = {step: failure for step, failure in own.items() if not commands.only_passes_on(step)}
    _drop_gate_steps(own, tests)
    others = {(f.cause, f.message): f for f in reversed(own.values()) if f}
    return sorted([*tests, *reversed(others.values())], key=_rank)


def _drop_gate_steps(step_failures: dict[Step, Failure | None], test_failures: list[Failure]) -> None:
    """Remove our own action's failure where it only repeats what had failed before it."""
    earlier = [failure for failure in test_failures if not failure.passed_on_retry]
    for step, failure in list(step_failures.items()):
        if step.is_our_gate and gate_step.only_repeats(step, earlier):
            del step_failures[step]
        elif failure:
            earlier.append(failure)


def _rank(failure: Failure) -> tuple[bool, ...]:
    return (
        failure.passed_on_retry,
        failure.cause is Cause.CANCELLED,
        failure.test is None,
        failure.test is not None and failure.cause is not Cause.TIMEOUT,
        failure.test is not None and not failure.text,
    )


def _suspects(scan: Scan, repeated: set[Step], *, stopped: Cause | None, failed: bool | None) -> list[Step]:
    """The steps that failed. The last one stands in where the log doesn't say which."""
    steps = [step for step in scan.failed_steps if step not in repeated]
    last = scan.last_working_step
    if stopped and not any(step.stop for step in steps):
        if last.ending:  # it had already failed by itself
            last = Step(last.name, last.last_line, last.last_line, window=last.window)
        last.stop_cause = stopped
        return [*steps, last]
    return [last] if not steps and (failed or not scan.reached_clean_up) else steps


def _leaves_open(step: Step, failure: Failure | None) -> bool:
    return (
        not step.ending or commands.only_passes_on(step) or bool(failure and failure.cause is Cause.UNKNOWN)
    )


class _Inquiry:
    """What went wrong in one step besides its failed tests. A test that it cut short is failed here."""

    def __init__(self, collector: ResultCollector, step: Step, has_failed_tests: bool) -> None:
        self._collector, self._step, self._has_failed_tests = collector, step, has_failed_tests
        self._invocations = [invocation for invocation in collector.invocations if invocation.step is step]
        self._unfinished = [invocation for invocation in self._invocations if not invocation.finished]

    def failure(self, stopped: Cause | None, job_failed: bool | None) -> Failure | None:
        step = self._step
        if step.stop_cause:
            diagnosis = self._stop(
                stopped if stopped and step.stop_cause is Cause.CANCELLED else step.stop_cause
            )
        else:
            diagnosis = gate_step.diagnose_block(step) if step.is_our_gate else None
            diagnosis = diagnosis or self._exit(failed=bool(job_failed or step.ending))
        return _failure(step, diagnosis) if diagnosis else None

    def _stop(self, cause: Cause) -> Diagnosis | None:
        step = self._step
        if cause is Cause.TIMEOUT and self._blame_running(self._invocations, cause):
            return None
        said = step.stop.text if step.stop and cause is step.stop_cause else _STOPPED.get(cause, _UNEXPLAINED)
        return Diagnosis(cause, step.end_line, said)

    def _exit(self, *, failed: bool) -> Diagnosis | None:
        step = self._step
        # What tests logged, or printed about their failures, is not the step's own trouble.
        settled = [i for i in self._invocations if i.is_complete or (i.finished and self._has_failed_tests)]
        ended = max((invocation.line_number for invocation in settled), default=0)
        crashed = [invocation for invocation in self._unfinished if not invocation.last_failed_try]
        if self._has_failed_tests and not ended and not any(i.running for i in self._unfinished):
            return None
        diagnosis = diagnose(step, ended + 1, failed=failed)
        cause = diagnosis.cause if diagnosis else Cause.UNKNOWN
        blamed_for = cause if cause in (Cause.OOM, Cause.TIMEOUT) else Cause.TEST
        if failed and cause is not Cause.RUNNER and self._blame_running(self._unfinished, blamed_for):
            return None
        # As under tox, where one environment's tests fail and another's never end.
        also_crashed = {i.runner for i in crashed} & {i.runner for i in settled}
        if self._has_failed_tests and not also_crashed:
            if not ended:
                return None
            if diagnosis and diagnosis.is_certain:
                return diagnosis
            return find_error_outside_tests(step, ended)
        if diagnosis and cause is Cause.NETWORK and any(i.last_try or i.running for i in self._unfinished):
            return diagnosis._replace(cause=Cause.UNKNOWN)  # some test made that request
        if diagnosis is None and failed:
            return Diagnosis(Cause.UNKNOWN, step.end_line, step.ending.text if step.ending else _UNEXPLAINED)
        return diagnosis

    def _blame_running(self, invocations: list[Invocation], cause: Cause) -> bool:
        running = [(line, test, each) for each in invocations for test, line in each.running.values()]
        if not running:
            return False
        step = self._step
        started, test, invocation = max(running, key=lambda entry: entry[0])
        output = step.output(max(started, step.end_line - _LINES_OF_A_HANG))
        traces = [
            trace
            for trace in find_traces("\n".join(output.lines))
            # An interrupted runner goes on to print its other tests' failures.
            if not (trace.is_cleanup or trace.exception == "KeyboardInterrupt")
            and not (invocation.finished and trace.role is Role.REPORTED)
        ]
        invocation.record(test, Outcome.FAILED, nan, started)
        section = invocation.add_failure(
            test, self._collector.sections.open(max(started, step.end_line - LINES_AFTER))
        )
        section.cause = cause
        section.message = _HUNG if cause is Cause.TIMEOUT else _CRASHED
        if traces:
            section.line_number = output.first_line + traces[-1].first_line
            section.message = output.lines[traces[-1].error_line].strip()
            for line in output.lines[traces[-1].first_line : traces[-1].last_line + 1]:
                section.add(line)
        section.take_excerpt(step.window)
        return True


def _test_failures(collector: ResultCollector, counted: set[Step], window: Window) -> list[Failure]:
    """A try that failed without failing the job is neither a failure nor a pass: it becomes SKIPPED."""
    failures, disregarded = [], set()
    for key, failed in collector.failed_tests.items():
        lasting = {
            at: each.step in counted for at, each in failed.tries if collector.outcomes[at] == Outcome.FAILED
        }
        for at in (at for at, counts in lasting.items() if not counts):
            collector.outcomes[at] = Outcome.SKIPPED
        if lasting and not any(lasting.values()):
            disregarded.add(key)
        else:
            failures.append(_test_failure(collector, failed, counted if lasting else None, window))
    if disregarded:
        for at in (at for at, test in enumerate(collector.tests) if test.key in disregarded):
            collector.outcomes[at] = Outcome.SKIPPED
    return failures


def _test_failure(
    collector: ResultCollector, failed: FailedTest, counted: set[Step] | None, window: Window
) -> Failure:
    """`counted` is None for a test that passed on retry."""
    notes = [note for note in failed.printed if counted and note.invocation.step in counted] or failed.printed
    notes = sorted(notes, key=lambda note: (not note.section.text, -note.after_tries))
    sections = [note.section for note in notes]
    # It may have failed in another way in another invocation, as under a second version of Python.
    lasting = {each for at, each in failed.tries if collector.outcomes[at] == Outcome.FAILED}
    best = {note.invocation: note.section.text for note in reversed(notes) if note.invocation in lasting}
    texts = dict.fromkeys([sections[0].text, *filter(None, best.values())])
    return Failure(
        test=failed.test,
        cause=sections[0].cause,
        text=kept_text(ALSO.join(texts)),
        message=collector.sections.keep(next((each.message for each in sections if each.message), "")),
        exception=collector.sections.keep(next((each.exception for each in sections if each.exception), "")),
        passed_on_retry=counted is None,
        failed_tries=sum(collector.outcomes[at] != Outcome.SKIPPED for at, _ in failed.tries),
        step=notes[0].invocation.step.name,
        excerpt=sections[0].take_excerpt(window),
    )


def _failure(step: Step, diagnosis: Diagnosis) -> Failure:
    at = diagnosis.line_number
    first = at - LINES_BEFORE - min(diagnosis.text.count("\n"), _LONGEST_TRACE)
    return Failure(
        test=None,
        cause=diagnosis.cause,
        text=kept_text(diagnosis.text),
        message=kept_text(shorten(diagnosis.message.strip(), 1000)),
        step=step.name,
        excerpt=excerpt(step.window.between(first, min(at + LINES_AFTER, step.last_line)), at),
    )
