"""cargo, nextest, CTest and GoogleTest, beyond the fixtures. Written, not captured from a run."""

from analysis.results import Cause
from tests.analysis.logs.jobs import blamed, tries
from tests.analysis.logs.runners.samples import failed, flaked, green, hung, printed, red

BINARY = "     Running tests/stock.rs (target/debug/deps/stock-4bcf5cc09968830d)\n\nrunning 2 tests\n"


def test_a_doc_example_keeps_its_key_when_it_moves():
    log = printed("cargo/default.log")

    assert failed(red(log)) == failed(red(log.replace("(line 1)", "(line 40)")))


def test_output_shown_for_a_rust_test_that_passed_is_no_failure():
    reading = red(
        f"{BINARY}test a ... ok\nsuccesses:\n---- a stdout ----\nhello\nsuccesses:\ntest result: ok. 1 passed"
    )

    assert tries(reading) == {"a": "PASSED"}


def test_cargos_own_lines_may_overtake_those_of_the_tests():
    log = printed("cargo/default.log")
    early = log[log.index("error: test failed") : log.index("\nrunning 1 test")]
    overtaken = log.replace(early, "").replace("test tests::costs", f"{early}test tests::costs", 1)

    assert overtaken != log
    assert [(f.test, f.text) for f in red(overtaken).failures] == [
        (f.test, f.text) for f in red(log).failures
    ]


def test_a_stack_overflow_fails_its_rust_test():
    crash = "thread 'nests' has overflowed its stack\nerror: test failed, to rerun pass `--test stock`"

    assert failed(red(BINARY + crash)) == ["stock nests"]


def test_a_hang_blames_the_rust_test_that_was_slow():
    reading = hung(f"{BINARY}test a ... ok\ntest waits has been running for over 60 seconds")

    assert blamed(reading) == [("waits", Cause.TIMEOUT)]


def test_older_nextest_shows_the_harness_unindented_and_it_is_not_counted_again():
    reading = red("""
            Starting 3 tests across 1 binary
                FAIL [   0.110s] shop tests::adds

        --- STDOUT:              shop tests::adds ---

        running 1 test
        test tests::adds ... FAILED
        test result: FAILED. 0 passed; 1 failed

        --- STDERR:              shop tests::adds ---
        thread 'tests::adds' panicked at 'no prices', src/lib.rs:5:9

             SIGSEGV [   0.110s] shop tests::nests
        ------------
             Summary [   0.445s] 2/3 tests run: 0 passed, 2 failed, 0 skipped
                FAIL [   0.110s] shop tests::adds
        error: test run failed""")

    assert tries(reading) == {"tests::adds": "FAILED", "tests::nests": "FAILED"}
    assert reading.failures[0].text == "thread 'tests::adds' panicked at 'no prices', src/lib.rs:5:9"


def test_nextest_may_tell_of_a_flake_only_after_its_summary():
    reading = green("""
            Starting 9 tests across 1 binary
          TRY 1 FAIL [   0.144s] shop reserves
         WARN [12:00:01] stock is low
             Summary [   0.445s] 9 tests run: 9 passed (1 flaky), 0 skipped
           FLAKY 2/3 [   0.008s] shop reserves
        Done""")

    assert (tries(reading), flaked(reading)) == ({"reserves": "RETRIED PASSED"}, ["shop reserves"])
    assert reading.others_passed


def test_a_hang_blames_the_test_that_nextest_called_slow():
    reading = hung("make\n    Starting 9 tests across 1 binary\n        SLOW [> 60.000s] shop waits")

    assert blamed(reading) == [("waits", Cause.TIMEOUT)]


def test_ctest_fails_what_could_not_run_but_not_what_is_disabled():
    reading = red("""
        Test project /shop/build
         1/10 Test  #1: missing ..........***Not Run   0.00 sec
         2/10 Test  #2: off ..............***Not Run (Disabled)   0.00 sec
         3/10 Test  #3: Cart adds 1.5 ....***Exception: SegFault  0.10 sec
        0% tests passed, 2 tests failed out of 2""")

    assert tries(reading) == {"missing": "FAILED", "off": "SKIPPED", "Cart adds 1.5": "FAILED"}
    assert [failure.message for failure in reading.failures] == ["Not Run", "Exception: SegFault"]


def test_ctest_fails_a_test_whose_output_lacks_a_pattern():
    result = (
        "1/1 Test #1: greets ....***Failed  Required regular expression not found. Regex=[hi\n]  0.00 sec"
    )

    assert failed(red(f"Test project /shop/build\n{result}")) == ["greets"]


def test_a_hang_blames_ctests_test_and_not_the_one_inside_it():
    reading = hung(
        "Test project /shop\n    Start 1: unit\n[==========] Running 1 test\n[ RUN      ] Cart.Waits"
    )

    assert blamed(reading) == [("unit", Cause.TIMEOUT)]


def test_a_googletest_crash_fails_the_running_test():
    reading = red("[==========] Running 2 tests\n[ RUN      ] Cart.Nests\nSegmentation fault (core dumped)")

    assert failed(reading) == ["Cart Nests"]
    assert reading.failures[0].text == "Segmentation fault (core dumped)"


def test_googletests_brief_output_leaves_passes_unnamed():
    reading = red("""
        cart_test.cc:13: Failure
        Value of: Total({})
        [  FAILED  ] Cart.Adds (2 ms)
        [==========] 6 tests from 2 test suites ran. (3 ms total)
        [  PASSED  ] 5 tests.""")

    assert failed(reading) == ["Cart Adds"]
    assert reading.failures[0].text.endswith("Value of: Total({})")
    assert reading.others_passed
