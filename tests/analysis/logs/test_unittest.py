"""unittest and Django's runner are really run."""

import pytest

from analysis.grouping import compute_signature
from analysis.junit import read_report
from analysis.results import Cause
from tests.analysis.logs.jobs import CANCELLED, EXIT, blamed, job, read, run_in_shop, step, tries

DJANGO = "django test --settings settings"
FAILED = {"test_documented": "FAILED", "test_sizes": "FAILED", "test_unknown_item": "FAILED"}


@pytest.fixture
def run(tmp_path):
    return lambda command: read(job(step(command, run_in_shop(tmp_path, *command.split()), EXIT)))


@pytest.mark.parametrize("command", ["unittest", "unittest -b", DJANGO])
def test_dots_name_the_failures_and_vouch_for_the_rest(run, command):
    log = run(f"{command} tests.classic.CartTests")
    assert tries(log) == FAILED
    assert log.others_passed
    texts = {failure.test.title: failure.text for failure in log.failures}
    assert texts["test_documented"].startswith("Traceback")
    assert texts["test_documented"].endswith("AssertionError: 3 != 4")


@pytest.mark.parametrize("command", ["unittest -v", f"{DJANGO} -v 2"])
def test_a_verbose_run_names_every_test_once(run, command):
    log = run(f"{command} tests.classic.CartTests")
    passed = {"test_empty": "PASSED", "test_noisy": "PASSED"}
    assert tries(log) == FAILED | passed | {"test_coupon": "SKIPPED", "test_rounding": "SKIPPED"}
    assert not log.others_passed


def test_a_failure_is_the_same_as_in_pytests_report(run, tmp_path):
    [logged] = run("unittest tests.classic.CartTests.test_unknown_item").failures
    run_in_shop(tmp_path, "pytest", "--junitxml=report.xml", "tests/classic.py::CartTests::test_unknown_item")
    with (tmp_path / "report.xml").open("rb") as stream:
        [reported] = read_report(stream).failures
    assert logged.test.key == reported.test.key
    assert compute_signature(logged).fingerprint == compute_signature(reported).fingerprint


@pytest.mark.parametrize(
    "command",
    [
        "unittest tests.classic",  # a class's set-up fails
        "unittest tests.broken tests.classic.CartTests",
        "unittest -f tests.classic.CartTests.test_empty tests.classic.CartTests",
        f"{DJANGO} --failfast tests.classic.CartTests",
    ],
)
def test_a_run_that_left_tests_out_vouches_for_none(run, command):
    log = run(command)
    assert log.failures[0].test
    assert not log.others_passed


def test_spaces_at_the_ends_of_lines_change_nothing(tmp_path):
    output = run_in_shop(tmp_path, "unittest", "tests.classic.CartTests")
    padded = read(output.replace("\n", " \n"))
    assert (tries(padded), padded.others_passed) == (FAILED, True)


def test_a_hang_blames_the_test_that_was_announced():
    output = "test_a (shop.tests.Cart.test_a) ... ok\ntest_b (shop.tests.Cart.test_b)\nPays twice. ... "
    log = read(job(step("python -m unittest -v", output, CANCELLED)), stopped=Cause.TIMEOUT)
    assert blamed(log) == [("test_b", Cause.TIMEOUT)]


def test_other_tools_progress_is_no_test():
    output = "Building wheel for cart (setup.py) ... done\nchecking for gcc (cached) ... ok\n" + "=" * 70
    assert read(job(step("./configure", output))).tests == []


@pytest.mark.parametrize("rule", ["=" * 80, ".F" + "=" * 70, "=" * 70 + "\npaying\nERROR: could not pay"])
def test_a_failure_is_found_below_a_rule_that_is_longer_or_has_output_around_it(rule):
    details = (
        f"FAIL: test_total (shop.Tests)\n{'-' * 70}\nAssertionError: no\n{'-' * 70}\nRan 2 tests in 0.1s"
    )
    reading = read(job(step("./ci", rule, details, "FAILED (failures=1)", EXIT)))
    assert [(f.test.title, f.text) for f in reading.failures] == [("test_total", "AssertionError: no")]
