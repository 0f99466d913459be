"""Turns a scanned log into failures: which tests and steps are to blame for the job's result."""

import re

from analysis.logs.causes import Diagnosis, diagnose
from analysis.logs.retries import mark_repeats, settle_retried
from analysis.logs.scan import Scan
from analysis.logs.steps import Step
from analysis.logs.tally import FailedTest, Invocation
from analysis.logs.window import LINES_AFTER, LINES_BEFORE, excerpt, kept_text, shorten
from analysis.results import Cause, Failure, Outcome
from analysis.traces import find_traces

_LINES_OF_A_HANG = 2000
_STOPPED = {
    Cause.TIMEOUT: "The job ran out of time.",
    Cause.RUNNER: "The runner was lost.",
    Cause.CANCELLED: "The job was cancelled.",
}
_HUNG = "The test was still running when time ran out."
_CRASHED = "The test was running when its process ended."
_UNEXPLAINED = "The job failed, and its log does not say why."
# Steps that fail only to pass on the tests' result.
_REPORTER = re.compile(
    r"(?i)test-report|junit-report|test-result|surefire-report|test-summary|pytest-results"
)
_PASSES_ON = re.compile(r"(?:\s*+(?:echo\b[^\n]*+|exit \d++|false|#[^\n]*+))++\s*+")


def blame(scan: Scan, *, stopped: Cause | None, failed: bool | None) -> list[Failure]:
    """The main failure comes first. Tries that turn out not to count are corrected in the tally."""
    tally = scan.tally
    settle_retried(tally)
    repeated = mark_repeats(tally, job_failed=bool(failed))
    steps = [] if failed is False else [step for step in scan.failed_steps if step not in repeated]
    last = scan.last_working_step
    is_excerpt = failed is None and not scan.reached_clean_up
    if failed is not False and not steps and (failed or stopped or is_excerpt):
        steps = [last]
    if stopped and steps and not any(step.stop for step in steps):
        steps = steps if last in steps or scan.reached_clean_up else [*steps, last]
        steps[-1].stop_cause = stopped

    with_tests = {i.step for test in tally.failed.values() for at, i in test.tries if _failed(scan, at)}
    own = {step: _step_failure(scan, step, stopped, has_tests=step in with_tests) for step in steps}
    if steps and not steps[0].ending and not (failed or stopped) and not scan.is_framed:
        counted = with_tests
    else:
        counted = _steps_whose_tests_count(steps, own, with_tests)
    tests = [f for test in tally.failed.values() if (f := _test_failure(scan, test, counted | set(steps)))]
    tests.sort(
        key=lambda failure: (failure.passed_on_retry, failure.cause is not Cause.TIMEOUT, not failure.text)
    )
    named = any(not failure.passed_on_retry for failure in tests)
    others = [f for step, f in own.items() if f and not (named and _only_passes_on(step))]
    if steps and not named and not others and (failed or stopped or steps[0].ending):
        others = [_failure(steps[0], _generic(steps[0]))]
    others.sort(key=lambda failure: failure.cause is Cause.CANCELLED)
    return sorted([*tests, *others], key=lambda failure: failure.passed_on_retry)


def _failed(scan: Scan, index: int) -> bool:
    return scan.tally.outcomes[index] == Outcome.FAILED


def _steps_whose_tests_count(
    steps: list[Step], own: dict[Step, Failure | None], with_tests: set[Step]
) -> set[Step]:
    """A step may swallow its tests' result and leave it to a later one to fail the job."""
    unexplained = [step for step in steps if _only_passes_on(step) or not step.ending]
    unexplained += [step for step, failure in own.items() if failure and failure.cause is Cause.UNKNOWN]
    return with_tests if unexplained and with_tests.isdisjoint(steps) else set()


def _only_passes_on(step: Step) -> bool:
    if step.stop_cause:
        return False
    if step.is_action:
        return bool(_REPORTER.search(step.name))
    return bool(_PASSES_ON.fullmatch(step.script.partition("\nshell: ")[0]))


def _step_failure(scan: Scan, step: Step, stopped: Cause | None, *, has_tests: bool) -> Failure | None:
    """What went wrong in the step besides its failed tests. A test that it cut short is failed here."""
    invocations = [invocation for invocation in scan.tally.invocations if invocation.step is step]
    if step.stop_cause:
        cause = stopped if stopped and step.stop_cause is Cause.CANCELLED else step.stop_cause
        if cause is Cause.TIMEOUT and _blame_running(scan, step, invocations, cause):
            return None
        line = step.stop.text if step.stop and cause is step.stop_cause else _STOPPED.get(cause, _UNEXPLAINED)
        return _failure(step, Diagnosis(cause, step.end_line, line, ""))
    ended = max((i.line_number for i in invocations if i.finished), default=0)
    if has_tests and not any(invocation.started for invocation in invocations):
        return _failure_after_tests(step, ended) if ended else None
    # What passing tests logged is not why the step failed.
    diagnosis = diagnose(step, ended + 1 if ended and all(i.is_whole for i in invocations) else 0)
    cause = diagnosis.cause if diagnosis else Cause.UNKNOWN
    if step.ending and cause is not Cause.RUNNER:
        if _blame_running(
            scan, step, invocations, cause if cause in (Cause.OOM, Cause.TIMEOUT) else Cause.TEST
        ):
            return None
    if has_tests:
        return None
    if diagnosis and cause is Cause.NETWORK and any(not i.finished for i in invocations):
        diagnosis = diagnosis._replace(cause=Cause.UNKNOWN)  # a test, if unnamed, made that request
    return _failure(step, diagnosis or _generic(step)) if diagnosis or step.ending else None


def _failure_after_tests(step: Step, ended: int) -> Failure | None:
    """A step such as `tox` goes on to lint after its tests have failed."""
    diagnosis = diagnose(step, ended + 1)
    return _failure(step, diagnosis) if diagnosis and diagnosis.cause is Cause.LINT else None


def _blame_running(scan: Scan, step: Step, invocations: list[Invocation], cause: Cause) -> bool:
    running = [(line, test, i) for i in invocations for test, line in i.started.values()]
    if not running:
        return False
    line_number, test, invocation = max(running, key=lambda entry: entry[0])
    output = step.output(max(line_number, step.end_line - _LINES_OF_A_HANG))
    traces = [trace for trace in find_traces("\n".join(output.lines)) if not trace.is_cleanup]
    invocation.record(test, Outcome.FAILED, float("nan"), line_number)
    section = invocation.failure(test, scan.tally.sections.open(line_number))
    section.cause = cause
    if traces:
        for line in output.lines[traces[-1].first_line : traces[-1].last_line + 1]:
            section.add(line)
        section.line_number = output.first_line + traces[-1].first_line
        section.message = output.lines[traces[-1].error_line].strip()
    else:
        section.line_number = max(line_number, step.end_line - LINES_AFTER)
        section.message = _HUNG if cause is Cause.TIMEOUT else _CRASHED
    section.take_excerpt(step.window)
    return True


def _test_failure(scan: Scan, failed: FailedTest, counted: set[Step]) -> Failure | None:
    outcomes = scan.tally.outcomes
    lasting = [(at, invocation) for at, invocation in failed.tries if outcomes[at] == Outcome.FAILED]
    for at, invocation in lasting:
        if invocation.step not in counted:
            outcomes[at] = Outcome.SKIPPED
    if lasting and all(invocation.step not in counted for _, invocation in lasting):
        scan.tally.disregarded.add(failed.test.key)
        return None
    notes = [note for note in failed.notes if not lasting or note.invocation.step in counted] or failed.notes
    notes.sort(key=lambda note: (not note.section.text, not note.section.message, -note.after_tries))
    best = min(notes, key=lambda note: (not note.section.text, -note.after_tries, failed.notes.index(note)))
    sections = [best.section, *(note.section for note in notes)]
    keep = scan.tally.sections.keep
    return Failure(
        test=failed.test,
        cause=best.section.cause,
        text=kept_text(best.section.text),
        message=keep(next((section.message for section in sections if section.message), "")),
        exception=keep(next((section.exception for section in sections if section.exception), "")),
        passed_on_retry=not lasting,
        failed_tries=sum(outcomes[at] != Outcome.SKIPPED for at, _ in failed.tries),
        step=best.invocation.step.name,
        excerpt=best.section.take_excerpt(scan.window),
    )


def _generic(step: Step) -> Diagnosis:
    return Diagnosis(Cause.UNKNOWN, step.end_line, step.ending.text if step.ending else _UNEXPLAINED, "")


def _failure(step: Step, diagnosis: Diagnosis) -> Failure:
    at = diagnosis.line_number
    first = at - LINES_BEFORE - min(diagnosis.text.count("\n"), 300)
    around = step.window.between(first, min(at + LINES_AFTER, step.last_line))
    return Failure(
        test=None,
        cause=diagnosis.cause,
        text=kept_text(diagnosis.text),
        message=kept_text(shorten(diagnosis.message.strip(), 1000)),
        step=step.name,
        excerpt=excerpt(around, at),
    )
