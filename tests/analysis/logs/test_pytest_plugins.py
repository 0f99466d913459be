"""pytest's output as plugins change it, or with other tools' inside. Written, not captured from a run."""

import pytest

from analysis.grouping import compute_signature
from tests.analysis.logs.jobs import EXIT, blamed, job, read, session, step, tries

START = "=== test session starts ==="
BODY = "tests/test_cart.py:9: in test_pay\n    pay()\nE   OSError: declined"
RESULTS = "Results (0.25s):\n         1 failed\n         2 passed"
INNER = (
    f"{'=' * 70}\nERROR: test_inner (inner.Tests)\n{'-' * 70}\nKeyError: 1\n{'-' * 70}\n"
    "Ran 1 test in 0.1s\nFAILED (errors=1)\n--- FAIL: TestInner (0.00s)"
)


def red(*lines):
    return read(job(step("./ci", *lines, EXIT)))


@pytest.mark.parametrize(
    "lines",
    [
        (
            "Test session starts (platform: linux)",
            "――― test_pay ―――",
            BODY,
            " tests/test_cart.py ✓ 9%",
            RESULTS,
        ),
        (START, "=== FAILURES ===", "___ test_pay ___", BODY, "   Summary of Failures", "│ tests │", RESULTS),
        (START, "___ test_pay ___", BODY, "tests/test_cart.py ..", "=== 1 failed, 2 passed in 0.1s ==="),
    ],
    ids=["sugar", "pretty", "instafail"],
)
def test_a_plugin_changes_neither_the_test_nor_its_text(lines):
    reading, [plain] = red(*lines), red(session(failed=["test_pay"])).failures

    assert [(f.test, f.text) for f in reading.failures] == [(plain.test, plain.text)]
    assert reading.others_passed


def test_results_may_come_with_their_times():
    node_id = "test_cart.py::TestCart::test_pay"
    reading = red(
        START,
        f"{node_id} ('RERUN', {{'yellow': True}}) [0.0100s] [ 50%]",
        f"{node_id} FAILED [0.0100s] [ 50%]",
        "=== short test summary info ===",
        f"FAILED [0.0100s] {node_id} - OSError: declined",
    )
    assert (tries(reading), reading.failures[0].message) == (
        {"test_pay": "RETRIED FAILED"},
        "OSError: declined",
    )


@pytest.mark.parametrize("node_id", ["my tests/test_cart.py::test_pay", "docs/cart.ipynb::Cell 3"])
def test_a_node_id_may_have_spaces(node_id):
    [failure] = red("=== short test summary info ===", f"FAILED {node_id} - OSError: declined").failures
    assert (failure.test.name, failure.message) == (node_id, "OSError: declined")


def test_too_little_coverage_is_the_steps_failure():
    said = "FAIL Required test coverage of 90% not reached. Total coverage: 60.00%"
    [failure] = red(START, said, "=== 3 passed in 0.10s ===").failures
    assert (failure.test, failure.message, compute_signature(failure).is_generic) == (None, said, False)


def test_what_a_test_printed_names_no_tests():
    captured = f"E   OSError: declined\n--- Captured stdout call ---\n{INNER}\n"
    assert blamed(red(session(failed=["test_pay"]).replace("E   OSError: declined\n", captured))) == [
        ("test_pay", "test")
    ]


def test_a_runner_that_comes_after_pytest_is_read():
    captured = "E   OSError: declined\n--- Captured stdout call ---\npaying\n"
    reading = red(session(failed=["test_pay"]).replace("E   OSError: declined\n", captured), INNER)
    assert tries(reading).keys() == {"test_pay", "test_inner", "TestInner"}


def test_under_ctest_only_its_own_tests_are_named():
    inner = "\n".join([session(failed=["test_pay"]), *["waiting"] * 10_000, INNER])
    ctest = ["Test project /build", "    Start 1: py", "1/1 Test #1: py ....***Failed  0.4 sec", inner]
    reading = red(*ctest, "0% tests passed, 1 tests failed out of 1", session(passed=["test_after"]))
    assert tries(reading) == {"py": "FAILED", "test_after": "PASSED"}


def test_an_error_in_collecting_the_session_belongs_to_its_folder():
    error = ["=== ERRORS ===", "___ ERROR collecting test session ___", BODY]
    [failure] = red(
        START, *error, "=== short test summary info ===", "ERROR tests - OSError: declined"
    ).failures
    assert (failure.test.name, failure.text) == ("tests", BODY)
