"""Retries that a runner or its command states, and the look-alikes that are none."""

from pathlib import Path

import pytest

from analysis.grouping import compute_signature
from analysis.results import Outcome
from tests.analysis.logs.jobs import EXIT, job, read, session, step
from tests.analysis.logs.runners.samples import failed, flaked, green, red

FIXTURES = Path(__file__).parents[2] / "fixtures" / "retries"


def printed(name):
    return (FIXTURES / name).read_text(encoding="utf-8")


def outcomes(reading):
    """For each failure's title, how often it failed and whether it then passed."""
    return {f.test.title: (f.failed_tries, f.passed_on_retry) for f in reading.failures}


STOCK_SPEC = {
    "Stock orders never restocks": (2, False),
    "Stock when locked reserves": (2, True),
    "Stock orders releases": (1, True),
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ginkgo.log", {"TestCart/Cart applies a discount": (3, False), "TestCart/Cart reserves": (2, True)}),
        ("rspec-documentation.log", STOCK_SPEC),
        ("rspec-no-errors.log", STOCK_SPEC),
        (
            "rspec-progress.log",
            {
                "Stock orders never restocks": (2, False),
                "example at ./spec/stock_spec.rb:13": (2, True),
                "example at ./spec/stock_spec.rb:23": (1, True),
            },
        ),
        (
            "vitest-3.log",
            {
                "Stock > never restocks": (2, False),
                "Stock > when locked > reserves": (2, True),
                "Slow > waits": (1, True),
            },
        ),
        (
            "vitest-4.log",
            {"Stock > never restocks": (1, False), "… > reserves": (2, True), "… > waits": (1, True)},
        ),
        (
            "vitest-4-verbose.log",
            {
                "Stock > never restocks": (2, False),
                "Stock > when locked > reserves": (2, True),
                "Slow > fast": (1, True),
                "Slow > waits": (1, True),
            },
        ),
    ],
)
def test_real_runs_with_retries(name, expected):
    assert outcomes(red(printed(name))) == expected


def test_rspec_keeps_the_error_of_the_last_failed_try():
    texts = {f.test.title: f.text for f in red(printed("rspec-documentation.log")).failures}
    assert texts["Stock orders releases"] == "the lock is gone"
    assert "got: 2" in texts["Stock when locked reserves"]


def test_an_rspec_run_that_breaks_off_has_no_pass_on_retry():
    assert flaked(red(printed("rspec-progress.log").partition("\nFailures:")[0])) == []


# Ginkgo 2, written after its reporter's source.
DIVIDER = "-" * 30
SUITE = "Running Suite: Order Book Suite - /src/shop\nWill run 2 of 2 specs"
HEADING = "↺ [FLAKEY TEST - TOOK 2 ATTEMPTS TO PASS] [0.012 seconds]"
SPEC = "Cart reserves\n/src/shop/cart_test.go:24"
ERROR = (
    "Expected\n      <int>: 1\n  to equal\n      <int>: 2\n  In [It] at: /src/shop/cart_test.go:26 @ 01/06/26"
)
PASSED = "SUCCESS! -- 2 Passed | 0 Failed | 1 Flaked | 0 Pending | 0 Skipped\nPASS"


def ginkgo(block, ending="Ginkgo ran 1 suite in 1.2s\nTest Suite Passed", suite=SUITE):
    return "\n".join([suite, DIVIDER, block, DIVIDER, PASSED, ending])


@pytest.mark.parametrize(
    "output",
    [
        pytest.param(ginkgo(f"{HEADING}\n{SPEC}"), id="default"),
        pytest.param(ginkgo(f"{SPEC}\n  Attempt #1 Failed.  Retrying ↺\n{HEADING}"), id="-v"),
        pytest.param(ginkgo(f"{HEADING}\nCart\n/src/c.go:9\n  reserves\n  /src/c.go:24"), id="-vv -p"),
        pytest.param(ginkgo(f"{HEADING}\n{SPEC}", suite="[17] Order Book Suite - 2/2 specs •"), id="-r"),
        pytest.param(
            ginkgo(
                f"{HEADING}\n{SPEC}",
                "--- PASS: TestOrderBook (0.1s)",
                suite="=== RUN   TestOrderBook\nRunning Suite: Another name",
            ),
            id="go test -v",
        ),
    ],
)
def test_ginkgos_flaky_specs(output):
    assert outcomes(green(output)) == {"TestOrderBook/Cart reserves": (1, True)}


def test_a_flaky_spec_is_the_same_test_and_error_as_when_it_fails():
    timeline = f"\n  [FAILED] Failure recorded during attempt 1:\n  {ERROR}\n\n  Attempt #2 Passed"
    retried = green(ginkgo(f"{HEADING}\n{SPEC}\n{timeline}"))
    block = f"• [FAILED] [0.1 seconds]\n{SPEC}\n\n  [FAILED] {ERROR}"
    summary = "Summarizing 1 Failure:\n  [FAIL] Cart [It] reserves\n--- FAIL: TestOrderBook (0.1s)"
    (failure,) = red("\n".join([SUITE, DIVIDER, block, DIVIDER, summary])).failures

    assert retried.others_passed
    assert retried.failures[0].test == failure.test
    assert compute_signature(retried.failures[0]).fingerprint == compute_signature(failure).fingerprint


def test_a_flaky_spec_does_not_hide_a_suite_that_failed_outside_its_specs():
    reading = red(ginkgo(f"{HEADING}\n{SPEC}", "--- FAIL: TestOrderBook (0.1s)\nFAIL⇥shop⇥0.1s"))
    assert (failed(reading), flaked(reading)) == (
        ["shop TestOrderBook"],
        ["shop TestOrderBook/Cart reserves"],
    )


# pytest -q
FIRST = """\
.F                                                                       [100%]
=== short test summary info ===
FAILED tests/test_cart.py::test_pay - OSError: declined
1 failed, 1 passed in 0.80s"""
SECOND = ".                                                                        [100%]\n1 passed in 0.23s"
PAY = ["tests.test_cart test_pay"]


@pytest.mark.parametrize(
    "script",
    [
        "pytest -q || pytest -q --lf",
        "cd api && python -m pytest -q -n 4 tests --junitxml a.xml || python -m pytest -q -n 0 --last-failed",
        "pip install pytest\nif ! DB=pg pytest -q -m 'not slow'; then\n  DB=pg pytest -q --lf\nfi",
        "uv run pytest -q --db=pg \\\n  --cov=shop || (sleep 5; uv run pytest -q --lf --db=pg)",
    ],
)
def test_a_quiet_run_of_the_last_failures_is_a_retry(script):
    assert flaked(read(job(step(script, FIRST, SECOND)))) == PAY


@pytest.mark.parametrize(
    ("script", "second"),
    [
        ("pytest -q || pytest -q", SECOND),
        ("pytest -q unit; pytest -q api || pytest -q --lf", SECOND),
        ("pytest -q || DB=sqlite pytest -q --lf", SECOND),
        ("pytest -q --db=pg || pytest -q --lf", SECOND),
        ("pytest -q --db pg || pytest -q --lf --db sqlite", SECOND),
        ("pytest -q; cd ../api; pytest -q --lf", SECOND),
        ("pytest -q unit || pytest -q --lf api", SECOND),
        ("python3.11 -m pytest -q || python3.12 -m pytest -q --lf", SECOND),
        ("pytest -q || pytest -q --lf", SECOND.replace("1 passed", "40 passed")),
        ("pytest -q || DB=sqlite pytest --lf", f"run-last-failure: rerun previous 1 failure\n{SECOND}"),
    ],
)
def test_a_run_with_other_settings_or_tests_is_no_retry(script, second):
    reading = read(job(step(script, FIRST, second, EXIT)))
    assert (failed(reading), flaked(reading)) == (PAY, [])


@pytest.mark.parametrize(("env", "expected"), [("DB: pg", PAY), ("DB: sqlite", [])])
def test_the_last_failures_may_run_in_a_step_of_their_own(env, expected):
    log = job(step("pytest -q", FIRST, EXIT, env="DB: pg"), step("pytest -q --lf", SECOND, env=env))
    assert flaked(read(log)) == expected


def test_a_test_that_fails_again_under_last_failed_has_failed_twice():
    again = FIRST.replace(", 1 passed", "")
    assert outcomes(read(job(step("pytest -q || pytest -q --lf", FIRST, again, EXIT)))) == {
        "test_pay": (2, False)
    }


@pytest.mark.parametrize(("named", "unnamed"), [("", 1), ("RERUN tests/test_cart.py::test_pay\n", 0)])
def test_reruns_that_pytest_only_counts_are_counted(named, unnamed):
    reading = green(f"{named}2 passed, 1 rerun in 0.02s")
    assert (reading.log.unnamed_retries, reading.others_passed) == (unnamed, True)


def test_two_jobs_in_one_text_are_no_retry():
    first = job(step("pytest", session(failed=["test_pay"]), EXIT))
    reading = read(first + job(step("pytest", session(passed=["test_pay"]))))
    assert (failed(reading), list(reading.outcomes)) == (PAY, [Outcome.FAILED, Outcome.PASSED])
