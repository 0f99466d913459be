"""Reads the step in which Flakeboard's own action acts as the gate.

When tests fail, the gate's step fails too. That is no second failure, as long as the log shows
everything that the gate blocked for. The wording here is that of `action/send.sh`, and of the text that
the gate's route answers with.
"""

import re
from dataclasses import dataclass, field

from analysis.logs.collector import ResultCollector
from analysis.logs.diagnosis import Diagnosis
from analysis.logs.early_stops import find_early_stop
from analysis.logs.steps import Step, is_exit_line
from analysis.results import Cause, EarlyStop, Failure

_BLOCKED = "The gate lets nothing through"
# There was no token, as on a fork, or the action ran the tests and only uploads their reports.
_NOT_ASKED_ERRORS = ("The gate wasn't asked", "The test command failed.")
# Flakeboard: 2 failures block the build.
# Any other reason to block, such as too few tests having run, makes the line longer.
_ONLY_FAILURES = re.compile(
    r"(?:Dry run: the gate would pass\. )?(?P<count>\d[\d,]{0,12}) failures? "
    r"(?:blocks? the build|let through, and nothing else failed)\."
)
# What the gate says of a runner that stopped early. A log that shows the stop says as much.
_STOPPED_EARLY = re.compile(
    r"Only [\d,]++ tests? ran, where [\d,]++ are usual\."
    r"|The test runner stopped before it had run every test\..*"
)
# The gate wasn't sent the runner's output, which the job's log may well hold.
_LACKED_THE_LOG = re.compile(
    r"The test step failed, and a report of (?P<runner>\w++) can leave out a failure\..*"
)
# BLOCKS  tests/test_cart.py::test_pay
_BLOCKING_TEST = "BLOCKS  "
_ANSWER_STARTS = "::stop-commands::"


@dataclass
class _Answer:
    """What the server answered when it blocked the build."""

    reason: str = ""
    line_number: int = 0  # of the reason
    blocking_tests: list[str] = field(default_factory=list)


def only_repeats(step: Step, failures: list[Failure], collector: ResultCollector) -> bool:
    """Return True if our action's step failed only for these failures, and what else the log shows."""
    if not failures or step.stop_cause:
        return False
    errors = _own_errors(step)
    if len(errors) != 1:
        return False
    if errors[0].startswith(_NOT_ASKED_ERRORS):
        return True
    answer = _read_answer(step)
    if answer is None:
        return False
    answer.reason = _without_what_the_log_settles(answer.reason, collector)
    if not answer.reason:
        return any(failure.test for failure in failures)
    return _is_shown_by(answer, failures)


def diagnose_block(step: Step) -> Diagnosis | None:
    """Return the gate's reason for blocking as the step's failure, or None if it gave no answer."""
    answer = _read_answer(step)
    if answer is None:
        return None
    text = "\n".join([answer.reason, *answer.blocking_tests])
    return Diagnosis(Cause.UNKNOWN, answer.line_number, answer.reason, text)


def _own_errors(step: Step) -> list[str]:
    errors = []
    for line in step.output().lines:
        if line.startswith("##[error]"):
            error = line.removeprefix("##[error]")
            if not is_exit_line(error):
                errors.append(error)
    return errors


def _read_answer(step: Step) -> _Answer | None:
    errors = _own_errors(step)
    if not errors or not errors[-1].startswith(_BLOCKED):
        return None
    answer = _Answer()
    output = step.output()
    previous_line = ""
    for line_number, line in enumerate(output.lines, output.first_line):
        if previous_line.startswith(_ANSWER_STARTS) or line.startswith("Flakeboard: "):
            answer = _Answer(line, line_number)
        elif line.startswith(_BLOCKING_TEST):
            answer.blocking_tests.append(line.removeprefix(_BLOCKING_TEST))
        previous_line = line
    if not answer.reason:
        return None
    return answer


def _without_what_the_log_settles(reason: str, collector: ResultCollector) -> str:
    """Return the gate's reason without the sentences that add nothing to this log."""
    reason = reason.removeprefix("Flakeboard: ")
    if find_early_stop(collector) is EarlyStop.CERTAIN:
        reason = _STOPPED_EARLY.sub("", reason).strip()
    lacked = _LACKED_THE_LOG.fullmatch(reason)
    if lacked and lacked["runner"] in collector.finished_runners():
        return ""
    return reason


def _is_shown_by(answer: _Answer, failures: list[Failure]) -> bool:
    """Return True if the gate blocked only for failed tests, and they are among these failures."""
    reason = _ONLY_FAILURES.fullmatch(answer.reason)
    if reason is None:
        return False
    titles = []
    for failure in failures:
        if failure.test:
            titles.append(" ".join(failure.test.title.split()))
    if not titles:
        # We don't read this runner's output, so the test step is an unexplained failure already.
        return any(failure.cause is Cause.UNKNOWN for failure in failures)
    count = int(reason["count"].replace(",", ""))
    if len(answer.blocking_tests) < count and len(failures) < count:
        return False
    return all(_names_any(name, titles) for name in answer.blocking_tests)


def _names_any(name: str, titles: list[str]) -> bool:
    """Return True if a test's full name, as the gate prints it, ends with one of these titles."""
    for title in titles:
        if name.endswith(title):
            before = name.removesuffix(title)[-1:]
            if not (before.isalnum() or before == "_"):
                return True
    return False
