"""Runners that stopped before their last test, and errors outside any test."""

import io
import random
from pathlib import Path

import pytest

from analysis.junit import read_report
from analysis.results import Cause, EarlyStop, Outcome
from tests.analysis.logs.jobs import EXIT, job, read, session, step
from tests.builders import SKIP, TIMEOUT, junit
from tests.flaky_suite import run_suite

FIXTURES = Path(__file__).parents[1] / "fixtures"


def printed(name):
    return (FIXTURES / name).read_text(encoding="utf-8")


def read_red_step(output, command="make test"):
    return read(job(step(command, output, EXIT)))


def read_xml(body):
    return read_report(io.BytesIO(body.encode() if isinstance(body, str) else body))


@pytest.mark.parametrize(
    "name",
    [
        "incomplete/cargo-stops.log",
        "incomplete/go-panic.log",
        "incomplete/playwright-max-failures.log",
        "incomplete/vitest-bail.log",
        "runners/go/gotestsum.log",
    ],
)
def test_a_log_says_that_its_runner_stopped(name):
    reading = read_red_step(printed(name))
    assert reading.early_stop is EarlyStop.CERTAIN
    assert not reading.others_passed
    assert all(failure.test for failure in reading.failures)


@pytest.mark.parametrize(
    ("name", "whole", "stopped"),
    [
        ("incomplete/jest-coverage.log", "1 passed, 2 total", "1 of 2 total"),
        ("runners/cargo/nextest.log", "5 tests run", "5/9 tests run"),
    ],
)
def test_a_summary_that_leaves_tests_out_is_a_stop(name, whole, stopped):
    assert read_red_step(printed(name)).early_stop is EarlyStop.NO
    assert read_red_step(printed(name).replace(whole, stopped)).early_stop is EarlyStop.CERTAIN


@pytest.mark.parametrize(
    "name",
    ["incomplete/cargo-no-fail-fast.log", "incomplete/vitest-flake.log", "runners/playwright/list.log"],
)
def test_a_whole_run_with_failures_is_no_stop(name):
    assert read_red_step(printed(name)).early_stop is EarlyStop.NO


def test_pytest_says_when_it_stops():
    assert read(run_suite("flake", "-x").log).early_stop is EarlyStop.CERTAIN
    assert read(run_suite("flake", "--maxfail=2").log).early_stop is EarlyStop.NO


@pytest.mark.parametrize(
    ("name", "command", "is_certain"),
    [
        ("incomplete/go-failfast.log", "go test -failfast ./...", True),
        ("incomplete/go-failfast.log", "go test -failfast=false ./...", False),
        ("incomplete/mocha-bail.log", "npm test -- --bail", True),
        ("incomplete/mocha-bail.log", "npx mocha -b", True),
        ("incomplete/mocha-bail.log", "npx mocha --no-bail", False),
        ("runners/rspec/progress.log", "rspec --fail-fast", True),
        ("runners/rspec/progress.log", "rspec --fail-fast=3", True),
        ("runners/rspec/progress.log", "rspec --fail-fast=20", False),
        ("runners/rspec/progress.log", "rspec --no-fail-fast", False),
        ("runners/maven/default.log", "mvn test -Dsurefire.skipAfterFailureCount=1", True),
        ("runners/maven/default.log", "mvn test -Dsurefire.skipAfterFailureCount=0", False),
        ("runners/phpunit/stop.log", "phpunit --stop-on-failure", True),
    ],
)
def test_the_command_tells_where_the_output_does_not(name, command, is_certain):
    reading = read_red_step(printed(name), command)
    assert (reading.early_stop is EarlyStop.CERTAIN) == is_certain
    if is_certain:
        assert not reading.others_passed


def test_a_failure_in_last_place_only_may_be_a_stop():
    assert read_red_step(printed("incomplete/mocha-bail.log")).early_stop is EarlyStop.POSSIBLE
    assert read_xml(run_suite("flake", "-x").report).early_stop is EarlyStop.POSSIBLE
    assert read_xml(printed("incomplete/playwright-max-failures.xml")).early_stop is EarlyStop.POSSIBLE


def test_a_stop_that_a_repeat_of_the_step_made_up_for_does_not_count():
    stopped = session(failed=["test_pay"]).replace(
        "=== 1 failed", "!!! stopping after 1 failures !!!\n=== 1 failed"
    )
    first = step("pytest -x", stopped, EXIT)
    assert read(job(first)).early_stop is EarlyStop.CERTAIN
    repeat = step("pytest -x", session(passed=["test_pay", "test_ship"]))
    assert read(job(first, repeat)).early_stop is EarlyStop.NO


@pytest.mark.parametrize("name", ["pytest-exit.xml", "vitest-bail.xml"])
def test_a_case_that_never_ran_is_no_pass(name):
    reading = read_xml(printed(f"incomplete/{name}"))
    assert reading.early_stop is EarlyStop.CERTAIN
    assert list(reading.outcomes) == [Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED]


def test_an_older_vitests_quick_test_still_passed():
    cases = '<testcase name="pays" time="0.003"><failure/></testcase><testcase name="ships" time="0"/>'
    reading = read_xml(f'<testsuites name="vitest tests"><testsuite>{cases}</testsuite></testsuites>')
    assert (reading.early_stop, reading.outcomes[-1]) == (EarlyStop.NO, Outcome.PASSED)


def test_a_report_tells_of_a_go_panic_and_of_surefires_limit():
    assert read_xml(printed("runners/go/report.xml")).early_stop is EarlyStop.CERTAIN
    for limit, wanted in [(1, EarlyStop.CERTAIN), (2, EarlyStop.NO), (0, EarlyStop.NO), ("x", EarlyStop.NO)]:
        setting = (
            f'<properties><property name="surefire.skipAfterFailureCount" value="{limit}"/></properties>'
        )
        cases = '<testcase name="pays"><failure/></testcase><testcase name="ships"/>'
        assert read_xml(f"<testsuite>{setting}{cases}</testsuite>").early_stop is wanted


def test_any_report_that_is_cut_after_a_failure_may_have_stopped():
    generator = random.Random(7)
    for _ in range(100):
        results = generator.choices([None, SKIP, TIMEOUT], k=generator.randrange(8))
        cut = {f"test_{number}": result for number, result in enumerate([*results, TIMEOUT])}
        assert read_xml(junit(cut)).early_stop is EarlyStop.POSSIBLE
        assert read_xml(junit(cut | {"test_last": None})).early_stop is EarlyStop.NO


TOO_LITTLE = "FAIL Required test coverage of 90% not reached. Total coverage: 60.00%"
C8 = "ERROR: Coverage for lines (60%) does not meet global threshold (90%)"


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (printed("incomplete/jest-coverage.log"), "coverage threshold for functions"),
        (printed("incomplete/mocha-late-error.log"), "Node.js v20"),
        (printed("incomplete/mocha-bail.log") + C8, C8),
        (
            printed("runners/playwright/list.log") + "  1 error was not a part of any test, see above",
            "1 error",
        ),
        (session(failed=["test_pay"]).replace("=== short", f"{TOO_LITTLE}\n=== short"), TOO_LITTLE),
    ],
    ids=["jest", "mocha", "c8", "playwright", "pytest-cov"],
)
def test_an_error_outside_the_tests_does_not_hide_behind_a_failed_test(output, message):
    failures = read_red_step(output).failures
    assert any(failure.test for failure in failures)
    others = [failure for failure in failures if failure.test is None]
    assert [failure.cause for failure in others] == [Cause.UNKNOWN]
    assert message in others[0].message
