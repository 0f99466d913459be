"""RSpec, Minitest, PHPUnit and dotnet test, beyond the fixtures. Written, not captured from a run."""

import pytest

from analysis.results import Cause
from tests.analysis.logs.jobs import blamed, tries
from tests.analysis.logs.runners.samples import failed, hung, printed, red


def test_rspec_may_have_failed_fast_if_a_failure_came_last():
    log = printed("rspec/progress.log")

    assert not red(log).others_passed
    assert red(log.replace(".*F.FF", ".*FFF.")).others_passed


def test_rspec_examples_with_one_description_are_told_apart_by_their_files():
    reading = red("""
        Failures:

          1) Cart is valid
             Failure/Error: first

          2) Cart is valid
             Failure/Error: second

        2 examples, 2 failures

        rspec ./spec/a_spec.rb:3 # Cart is valid
        rspec './spec/b_spec.rb[1:1]' # Cart is valid""")

    assert {f.test.file: f.text for f in reading.failures} == {
        "spec/a_spec.rb": "Failure/Error: first",
        "spec/b_spec.rb": "Failure/Error: second",
    }


RAILS = """\
Run options: --seed 1

.F

Failure:
Shop::CartTest#test_adds_[1] [test/cart_test.rb:19]:
Expected false to be truthy.

bin/rails test test/cart_test.rb:18

..{}
4 runs, 4 assertions, 1 failures, 0 errors, 0 skips"""


def test_rails_explains_a_failure_among_the_dots():
    reading = red(RAILS.format(""))

    assert failed(reading) == ["Shop.CartTest test_adds_[1]"]
    assert reading.failures[0].text.endswith("Expected false to be truthy.")
    assert reading.others_passed


def test_tests_after_rails_failed_fast_did_not_pass():
    assert not red(RAILS.format("\nInterrupted. Exiting...")).others_passed


def test_minitests_progress_reporter_names_failures():
    reading = red("""
        Started with run options --seed 1

        ERROR CartTest#test_adds (0.25s)
        Minitest::UnexpectedError:         ArgumentError: no prices
                    lib/cart.rb:3:in 'Cart.total'

        4 tests, 2 assertions, 0 failures, 1 errors, 0 skips""")

    assert failed(reading) == ["CartTest test_adds"]
    assert reading.failures[0].text.startswith("ArgumentError: no prices")


def test_verbose_minitest_names_the_running_test():
    reading = hung("Run options: -v\nCartTest#test_adds = 0.00 s = .\nCartTest#test_waits = ")

    assert blamed(reading) == [("test_waits", Cause.TIMEOUT)]


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("testHolds#1 with data (2)", "testHolds with data set #1"),
        ("testHolds@a dozen with data (12)", 'testHolds with data set "a dozen"'),
        ("testHolds with data set \"a (big) box\" ('x', 2)", 'testHolds with data set "a (big) box"'),
    ],
)
def test_phpunit_fails_only_errors_and_failures_under_their_reports_names(name, title):
    reading = red(f"""
        PHPUnit 11.5.3 by Sebastian Bergmann and contributors.

        .FR     3 / 3 (100%)

        There was 1 failure:

        1) Shop\\CartTest::{name}
        Failed asserting that false is true.

        --

        There was 1 risky test:

        1) Shop\\CartTest::testNothing

        FAILURES!
        Tests: 3, Assertions: 2, Failures: 1, Risky: 1.""")

    assert tries(reading) == {title: "FAILED"}
    assert reading.failures[0].text == "Failed asserting that false is true."


def test_dotnet_durations_have_several_units():
    assert red(printed("dotnet/normal.log")).seconds[-1] == 62


def test_older_vstest_marks_failures_with_a_cross():
    reading = red(
        "Starting test execution, please wait...\n  X Adds [12ms]\n  Error Message:\n   no\nTest Run Failed."
    )

    assert (failed(reading), reading.failures[0].text.strip()) == (["Adds"], "no")


def test_a_crashed_test_host_fails_the_test_that_was_running():
    reading = red("""
        Test run for /shop/Shop.Tests.dll (.NETCoreApp,Version=v8.0)
        The active test run was aborted. Reason: Test host process crashed
        Passed!  - Failed:     0, Passed:     2, Skipped:     0, Total:     2, Duration: 1 s
        Test Run Aborted.
        The test running when the crash occurred:
        Shop.Tests.CartTests.Nests

        This test may, or may not be the source of the crash.""")

    assert failed(reading) == ["Shop.Tests.CartTests Nests"]
    assert not reading.others_passed


def test_microsoft_testing_platform_is_read():
    reading = red("""
        failed to connect (3s)
        failed Shop.Tests.CartTests.Holds(count: 2) (1s 012ms)
          too many items
            at Shop.Tests.CartTests.Holds(Int32 count) in /shop/CartTests.cs:26

        Test run summary: Failed! - /shop/Shop.Tests.dll (net9.0|x64)
          total: 6
          failed: 1
          succeeded: 5""")

    assert (failed(reading), reading.seconds) == (["Shop.Tests.CartTests Holds(count: 2)"], [1.012])
    assert reading.others_passed
