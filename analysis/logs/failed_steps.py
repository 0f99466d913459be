"""Finds what went wrong in a failed step besides the tests that its runners reported as failed."""

from math import nan

from analysis.logs import gate_step
from analysis.logs.causes import diagnose
from analysis.logs.collector import Invocation, ResultCollector, RunningTest
from analysis.logs.diagnosis import Diagnosis
from analysis.logs.excerpts import LINES_AFTER, LINES_BEFORE, make_excerpt, redact_and_cut, shorten
from analysis.logs.outside_tests import find_error_outside_tests
from analysis.logs.steps import Step
from analysis.results import Cause, Failure, Outcome
from analysis.traces import Role, Trace, find_traces

_LINES_SEARCHED_AFTER_A_HANG = 2000
_MAX_TRACE_LINES_IN_EXCERPT = 300
_STOP_MESSAGES = {
    Cause.TIMEOUT: "The job ran out of time.",
    Cause.RUNNER: "The runner was lost.",
    Cause.CANCELLED: "The job was cancelled.",
}
_HUNG = "The test was still running when time ran out."
_CRASHED = "The test was running when its process ended."
_UNEXPLAINED = "The job failed, and its log does not say why."


class StepExaminer:
    """Examines one failed step."""

    def __init__(self, collector: ResultCollector, step: Step, *, has_failed_tests: bool) -> None:
        self._collector = collector
        self._step = step
        self._has_failed_tests = has_failed_tests
        self._invocations = [invocation for invocation in collector.invocations if invocation.step is step]
        self._unfinished = [invocation for invocation in self._invocations if not invocation.finished]

    def find_failure(self, stopped: Cause | None, job_failed: bool | None) -> Failure | None:
        """Return the step's own failure, or None if its tests explain why it failed.

        If a test hung or crashed, this records a failed try of that test in the collector.
        """
        step = self._step
        diagnosis = None
        if step.stop_cause is Cause.CANCELLED and stopped:
            diagnosis = self._diagnose_stop(stopped)  # the log says "canceled" whatever the reason was
        elif step.stop_cause:
            diagnosis = self._diagnose_stop(step.stop_cause)
        else:
            if step.is_our_gate:
                diagnosis = gate_step.diagnose_block(step)
            if diagnosis is None:
                diagnosis = self._diagnose_exit(failed=bool(job_failed or step.failure_line))
        if diagnosis is None:
            return None
        return _build_failure(step, diagnosis)

    def _diagnose_stop(self, cause: Cause) -> Diagnosis | None:
        """Diagnose a step that GitHub stopped."""
        step = self._step
        if cause is Cause.TIMEOUT and self._fail_running_test(self._invocations, cause):
            return None
        if step.stop_line and cause is step.stop_cause:
            return Diagnosis(cause, step.end_line, step.stop_line.text)
        return Diagnosis(cause, step.end_line, _STOP_MESSAGES.get(cause, _UNEXPLAINED))

    def _diagnose_exit(self, *, failed: bool) -> Diagnosis | None:
        """Diagnose a step that ended by itself. Without `failed`, nothing says that it went wrong."""
        step = self._step
        # What tests logged, or printed about their failures, is not the step's own error.
        summarised = self._summarised_invocations()
        summary_line = max((invocation.line_number for invocation in summarised), default=0)
        has_running_test = any(invocation.running for invocation in self._unfinished)
        if self._has_failed_tests and not summary_line and not has_running_test:
            return None
        another_run_crashed = self._has_crashed_run_beside(summarised)

        diagnosis = diagnose(step, summary_line + 1, failed=failed)
        cause = diagnosis.cause if diagnosis else Cause.UNKNOWN
        if failed and cause is not Cause.RUNNER:
            test_cause = cause if cause in (Cause.OOM, Cause.TIMEOUT) else Cause.TEST
            if self._fail_running_test(self._unfinished, test_cause):
                return None

        if self._has_failed_tests and not another_run_crashed:
            # The failed tests explain the exit code, so it takes a certain error to add a failure.
            if not summary_line:
                return None
            if diagnosis and diagnosis.is_certain:
                return diagnosis
            return find_error_outside_tests(step, summary_line)

        if diagnosis and cause is Cause.NETWORK and self._was_running_tests():
            return diagnosis._replace(cause=Cause.UNKNOWN)  # some test made that request
        if diagnosis or not failed:
            return diagnosis
        if step.failure_line:
            return Diagnosis(Cause.UNKNOWN, step.end_line, step.failure_line.text)
        return Diagnosis(Cause.UNKNOWN, step.end_line, _UNEXPLAINED)

    def _summarised_invocations(self) -> list[Invocation]:
        """Return those that reached their summary. One that stopped early counts only if tests failed."""
        summarised = []
        for invocation in self._invocations:
            if invocation.is_complete or (invocation.finished and self._has_failed_tests):
                summarised.append(invocation)
        return summarised

    def _has_crashed_run_beside(self, summarised: list[Invocation]) -> bool:
        """Return True if one of these runners also has an invocation that broke off with no failed test.

        That happens under tox, where one environment's tests fail and another's never end.
        """
        runners = {invocation.runner for invocation in summarised}
        for invocation in self._unfinished:
            if invocation.runner in runners and not invocation.last_failed_try:
                return True
        return False

    def _was_running_tests(self) -> bool:
        return any(invocation.last_try or invocation.running for invocation in self._unfinished)

    def _fail_running_test(self, invocations: list[Invocation], cause: Cause) -> bool:
        """Record a failed try of the test that started last and never ended. Return False if none did."""
        latest: RunningTest | None = None
        latest_invocation = None
        for invocation in invocations:
            for running in invocation.running.values():
                if latest is None or running.line_number > latest.line_number:
                    latest = running
                    latest_invocation = invocation
        if latest is None or latest_invocation is None:
            return False
        self._record_cut_short(latest_invocation, latest, cause)
        return True

    def _record_cut_short(self, invocation: Invocation, running: RunningTest, cause: Cause) -> None:
        step = self._step
        invocation.record(running.test, Outcome.FAILED, nan, running.line_number)
        section = self._collector.sections.open(max(running.line_number, step.end_line - LINES_AFTER))
        invocation.add_failure(running.test, section)
        section.cause = cause
        section.message = _HUNG if cause is Cause.TIMEOUT else _CRASHED

        output = step.output(max(running.line_number, step.end_line - _LINES_SEARCHED_AFTER_A_HANG))
        trace = _last_trace_of_running_test(output.lines, invocation)
        if trace:
            section.line_number = output.first_line + trace.first_line
            section.message = output.lines[trace.error_line].strip()
            for line in output.lines[trace.first_line : trace.last_line + 1]:
                section.add(line)
        section.take_excerpt(step.window)


def _last_trace_of_running_test(lines: list[str], invocation: Invocation) -> Trace | None:
    for trace in reversed(find_traces("\n".join(lines))):
        if trace.is_cleanup or trace.exception == "KeyboardInterrupt":
            continue
        # An interrupted runner goes on to print its other tests' failures.
        if invocation.finished and trace.role is Role.REPORTED:
            continue
        return trace
    return None


def _build_failure(step: Step, diagnosis: Diagnosis) -> Failure:
    cause_line = diagnosis.line_number
    lines_of_text = min(diagnosis.text.count("\n"), _MAX_TRACE_LINES_IN_EXCERPT)
    first_line = cause_line - LINES_BEFORE - lines_of_text
    last_line = min(cause_line + LINES_AFTER, step.last_line)
    return Failure(
        test=None,
        cause=diagnosis.cause,
        text=redact_and_cut(diagnosis.text),
        message=redact_and_cut(shorten(diagnosis.message.strip(), 1000)),
        step=step.name,
        excerpt=make_excerpt(step.window.between(first_line, last_line), cause_line),
    )
