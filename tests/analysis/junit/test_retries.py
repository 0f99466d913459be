import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from analysis.junit import read_report

SAMPLE = Path(__file__).parents[2] / "fixtures" / "reports"
LETTERS = "PFSR"  # by the outcome's value

GRADLE = (
    'name="shop.CartTest" tests="0" skipped="0" failures="0" errors="0" timestamp="" hostname="" time="0"'
)
GOTESTSUM = 'tests="0" failures="0" time="0" name="example.com/shop" timestamp=""'
GO_JUNIT_REPORT = 'name="example.com/shop" tests="0" id="0"'


def cases(letters, name="total()", classname="shop.CartTest"):
    bodies = {"P": "", "F": "<failure>try {}</failure>", "S": "<skipped/>"}
    return "".join(
        f'<testcase classname="{classname}" name="{name}">{bodies[letter].format(number)}</testcase>'
        for number, letter in enumerate(letters, 1)
    )


def go(letters, name="TestTotal"):
    return cases(letters, name, "example.com/shop")


def read(suite, body):
    xml = f"<testsuites><testsuite {suite}>{body}</testsuite></testsuites>"
    return read_report(io.BytesIO(xml.encode()))


def summary(reading, title=None):
    """The tries as letters, and for each failure whether it passed on retry and how often it failed."""
    tries = zip(reading.tests, reading.outcomes, strict=True)
    return (
        "".join(LETTERS[outcome] for test, outcome in tries if title in (None, test.title)),
        [(f.passed_on_retry, f.failed_tries) for f in reading.failures if title in (None, f.test.title)],
    )


@pytest.fixture(scope="module")
def real_pytest(tmp_path_factory):
    folder = shutil.copytree(SAMPLE, tmp_path_factory.mktemp("run") / "sample")
    command = [sys.executable, "-m", "pytest", "-p", "pytest_rerunfailures", "--junitxml=report.xml"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False, timeout=120)
    with (folder / "report.xml").open("rb") as stream:
        return read_report(stream)


@pytest.mark.parametrize(
    ("title", "tries", "failures"),
    [
        ("test_passes", "P", []),
        ("test_passes_on_retry", "RP", [(True, 1)]),
        ("test_sets_up_on_retry", "RP", [(True, 1)]),
        ("test_never_passes", "RRF", [(False, 3)]),
        ("test_fails_and_leaks", "F", [(False, 1)]),
        ("test_passes_and_leaks", "F", [(False, 1)]),
        ("test_retried_and_leaks", "RF", [(False, 2)]),
    ],
)
def test_a_real_pytest_run_with_reruns(real_pytest, title, tries, failures):
    assert summary(real_pytest, title) == (tries, failures)


def test_parameters_that_are_masked_alike_are_no_twins(real_pytest):
    tries = zip(real_pytest.tests, real_pytest.outcomes, strict=True)
    assert [LETTERS[outcome] for test, outcome in tries if test.key.endswith("[<uuid>]")] == ["P", "P"]


def test_failures_come_before_flakes(real_pytest):
    assert [failure.passed_on_retry for failure in real_pytest.failures] == [False] * 5 + [True] * 2


@pytest.mark.parametrize(
    ("body", "expected", "text"),
    [
        ("<flakyFailure><stackTrace>a</stackTrace></flakyFailure>", ("RP", [(True, 1)]), "a"),
        ("<flakyError/><flakyError>a<system-out>b</system-out></flakyError>", ("RRP", [(True, 2)]), "a"),
        ("<failure>a</failure><rerunFailure>b</rerunFailure><rerunError/>", ("RRF", [(False, 3)]), "a"),
        ("<flakyFailure>b</flakyFailure><error>a</error>", ("RF", [(False, 2)]), "a"),
    ],
)
def test_surefire_writes_every_try_in_one_case(body, expected, text):
    reading = read('name="shop"', f'<testcase classname="shop.Cart" name="total">{body}</testcase>')
    assert (summary(reading), reading.failures[0].text) == (expected, text)


@pytest.mark.parametrize(
    ("suite", "body", "expected", "text"),
    [
        (GRADLE, cases("FFP"), ("RRP", [(True, 2)]), "try 2"),
        (GRADLE, cases("FFF"), ("RRF", [(False, 3)]), "try 3"),
        (GRADLE, cases("F") + cases("P", "tax()") + cases("P"), ("RPP", [(True, 1)]), "try 1"),
        (GOTESTSUM, go("FP"), ("RP", [(True, 1)]), "try 1"),
    ],
)
def test_gradle_and_gotestsum_write_a_case_for_each_try(suite, body, expected, text):
    reading = read(suite, body)
    assert (summary(reading), reading.failures[0].text) == (expected, text)


@pytest.mark.parametrize(
    ("suite", "body"),
    [
        pytest.param('name="Surefire suite"', cases("FP", "total"), id="TestNG"),
        pytest.param('name="minitest"', cases("FP", "test_a", "Minitest::Result"), id="minitest"),
        pytest.param('name="Cart"', cases("FP", "Cart adds", "Cart adds"), id="one title twice"),
        pytest.param(GRADLE, cases("FP", "[1] apple"), id="Gradle display names"),
        pytest.param(GRADLE, cases("PF"), id="Gradle, a pass first"),
        pytest.param(GRADLE, cases("FS"), id="Gradle, never passed"),
        pytest.param(GO_JUNIT_REPORT, go("FP"), id="go-junit-report"),
        pytest.param(GOTESTSUM, go("FPP"), id="go test -count=3"),
        pytest.param(GOTESTSUM, go("FP") + go("PP", "TestTax"), id="go test -count=2"),
        pytest.param('name="pytest"', cases("FP", "test_a"), id="pytest, a real failure first"),
        pytest.param(
            'name="pytest" tests="4"', cases("PP", "test_a") + cases("PF", "test_b"), id="--dist each"
        ),
        pytest.param(
            'name="pytest"', cases("P") + '</testsuite><testsuite name="pytest">' + cases("F"), id="merged"
        ),
    ],
)
def test_other_repeats_are_no_retries_and_excuse_nothing(suite, body):
    tries, failures = summary(read(suite, body))
    assert "R" not in tries
    assert failures == [(False, 1)]


def test_a_failure_in_one_browser_is_no_flake():
    browser = (
        '<testsuite name="a.spec.ts" timestamp="" hostname="{}" tests="1" failures="0" skipped="0" time="0" '
    )
    suites = "".join(
        browser.format(name) + f'errors="0">{cases(letter, "loads", "a.spec.ts")}</testsuite>'
        for name, letter in (("webkit", "F"), ("chromium", "P"))
    )
    reading = read("", suites)
    assert (reading.tests[0].runner, summary(reading)) == ("playwright", ("FP", [(False, 1)]))


def test_a_flake_does_not_hide_a_failure_of_the_same_name():
    flaky = '<testcase classname="shop.CartTest" name="total"><flakyFailure>flake</flakyFailure></testcase>'
    (failure,) = read('name="shop"', flaky + cases("F", "total")).failures
    assert (failure.passed_on_retry, failure.text) == (False, "try 1")


@pytest.mark.parametrize(
    ("suite", "expected"),
    [('failures="1" flakes="1"', ("RRP", [(True, 2)])), ('failures="1"', ("F", [(False, 1)]))],
)
def test_flank_marks_a_case_that_passed_in_the_end_and_leaves_it_out_of_the_failures(suite, expected):
    case = '<testcase classname="Cart" name="total" flaky="true"><failure/><failure/></testcase>'
    assert summary(read(suite, case)) == expected


TEARDOWN = (
    '<testcase classname="shop.CartTest" name="test_a"><error message="failed on teardown"/></testcase>'
)


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        pytest.param(cases("P", "test_b"), ("RP", [(True, 1)]), id="the rest ran once"),
        pytest.param(cases("PP", "test_b") + cases("P", "test_c"), ("FP", [(False, 1)]), id="a pass too"),
    ],
)
def test_a_failure_its_teardown_and_a_pass_are_a_retry_if_pytest_repeated_only_failures(others, expected):
    body = cases("F", "test_a") + TEARDOWN + others + cases("P", "test_a")
    assert summary(read('name="pytest"', body), "test_a") == expected
