"""Our own gate's step is a failure only when it blocked for something that the log doesn't show."""

import pytest

from analysis.results import Cause
from tests.analysis.logs.jobs import EXIT, blamed, job, read, session, step
from verdicts.gate import HOW_TO_SEND_THE_LOG, STOPPED_EARLY

RED = session(passed=["test_add"], failed=["test_pay"])
TESTS = step("pytest", RED, EXIT)
PAY = ("test_pay", Cause.TEST)
UNKNOWN = (None, Cause.UNKNOWN)
ONE_BLOCKS = "1 failure blocks the build."


def our_action(output):
    """The action as it was first released, after a test step of the workflow's."""
    return step("acme/flakeboard@main", step('bash "$GITHUB_ACTION_PATH/action/send.sh"', output, EXIT))


def our_action_running(test_output, output):
    """The action with its `run` input."""
    return step(
        "acme/flakeboard@main",
        step('sh "$GITHUB_ACTION_PATH/action/run-tests.sh"', test_output, EXIT),
        step('sh "$GITHUB_ACTION_PATH/action/start.sh" action/send.sh', output, EXIT),
    )


def gives_up(reason):
    return f"##[error]{reason} The test step's failure stands."


def blocks(reason, *titles):
    lines = ["::stop-commands::***", f"Flakeboard: {reason}"]
    for title in titles:
        lines += ["", f"BLOCKS  tests/test_cart.py::{title}", "  error: OSError: Connection timed out"]
    return "\n".join([*lines, "::***::", gives_up("The gate lets nothing through: see the reasons above.")])


@pytest.mark.parametrize(
    "output",
    [
        blocks(ONE_BLOCKS, "test_pay"),
        blocks("Dry run: the gate would pass. 1 failure let through, and nothing else failed."),
        gives_up("The gate wasn't asked."),
        gives_up("The test command failed."),
    ],
)
def test_a_gate_that_blocks_for_the_failed_tests_adds_no_failure(output):
    for log in (job(TESTS, our_action(output)), job(our_action_running(RED, output))):
        assert blamed(read(log, failed=True)) == [PAY]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (blocks(f"{ONE_BLOCKS} Only 2 of the usual 90 tests ran.", "test_pay"), "Only 2 of the usual"),
        (blocks("2 failures block the build.", "test_pay", "test_refund"), "2 failures block"),
        (blocks(ONE_BLOCKS, "test_other_test_pay"), ONE_BLOCKS),
        (blocks("201 failures block the build.", "test_pay"), "201 failures block"),
        (blocks("b.xml: The file is cut off."), "cut off"),
        (gives_up("A report is missing."), "A report is missing"),
        (gives_up("The server can't be reached."), "can't be reached"),
        (gives_up("The server answered 401."), "answered 401"),
    ],
)
def test_any_other_reason_to_block_is_a_failure(output, message):
    for log in (job(TESTS, our_action(output)), job(our_action_running(RED, output))):
        reading = read(log, failed=True)
        assert blamed(reading) == [PAY, UNKNOWN]
        assert message in reading.failures[1].message


@pytest.mark.parametrize(
    "output",
    [
        blocks(STOPPED_EARLY),
        blocks(f"Only 2 tests ran, where 90 are usual. {STOPPED_EARLY}"),
        blocks(f"{ONE_BLOCKS} Only 2 tests ran, where 1,090 are usual.", "test_pay"),
    ],
)
def test_a_gate_that_blocks_for_a_stop_adds_no_failure_if_the_log_shows_the_stop(output):
    stopped = RED.replace("=== 1 failed", "!!! stopping after 1 failures !!!\n=== 1 failed")
    assert blamed(read(job(our_action_running(stopped, output)), failed=True)) == [PAY]
    assert blamed(read(job(our_action_running(RED, output)), failed=True)) == [PAY, UNKNOWN]


def test_a_gate_that_only_lacked_the_log_adds_no_failure_to_that_log():
    output = blocks(
        f"The test step failed, and a report of pytest can leave out a failure. {HOW_TO_SEND_THE_LOG}"
    )
    assert blamed(read(job(TESTS, our_action(output)), failed=True)) == [PAY]
    other_runner = output.replace("of pytest", "of vitest")
    assert blamed(read(job(TESTS, our_action(other_runner)), failed=True)) == [PAY, UNKNOWN]


def test_a_gate_is_a_failure_when_the_log_shows_no_other():
    log = read(job(step("pytest > out.txt"), our_action(blocks(ONE_BLOCKS, "test_pay"))))
    assert blamed(log) == [UNKNOWN]


def test_a_failure_with_another_cause_does_not_stand_for_the_gates_tests():
    download = step("./fetch", "curl: (6) Could not resolve host: example.com", EXIT)
    log = read(job(download, our_action(blocks(ONE_BLOCKS, "test_pay"))))
    assert blamed(log) == [(None, Cause.NETWORK), UNKNOWN]


def test_the_step_of_a_runner_that_we_do_not_read_stands_for_the_gates_tests():
    log = read(job(step("sbt test", "[error] Failed: Total 2", EXIT), our_action(blocks(ONE_BLOCKS, "pays"))))
    assert [failure.step for failure in log.failures] == ["Run sbt test"]


def test_the_command_that_our_action_runs_is_read_like_a_step():
    compiler = "cart.c:3:1: error: expected ';'"
    log = read(job(our_action_running(compiler, gives_up("A report is missing."))))
    assert blamed(log) == [(None, Cause.BUILD), UNKNOWN]
    assert log.failures[0].message == compiler


def test_a_request_that_the_test_command_makes_is_not_infrastructure():
    output = "Error: getaddrinfo ENOTFOUND api.example.com"
    assert blamed(read(job(our_action_running(output, gives_up("The test command failed."))))) == [UNKNOWN]


def test_another_step_cannot_pass_for_the_gate():
    log = read(job(TESTS, step("./ci", blocks(ONE_BLOCKS, "test_pay"), EXIT)))
    assert len(log.failures) == 2
